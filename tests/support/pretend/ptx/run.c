/* Runs a kernel: its blocks one by one, and a block's warps each as far as the next barrier.
 *
 * Of a warp's lanes, those that are furthest behind go first, so lanes that have parted meet again where they can.
 */
#include "code.h"

#include <fenv.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_STEPS_IN_A_BLOCK = 1 << 27
};

static void thread_index(const struct warp *warp, unsigned lane, unsigned index[3])
{
    const unsigned *size = warp->block->launch->block;
    unsigned thread = (unsigned)warp->index * LANES + lane;
    index[0] = thread % size[0];
    index[1] = thread / size[0] % size[1];
    index[2] = thread / size[0] / size[1];
}

void fault(const struct warp *warp, unsigned lane, int result, const char *format, ...)
{
    struct block *block = warp->block;
    const struct ptx_kernel *kernel = block->launch->kernel;
    char reason[PTX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    unsigned thread[3];
    thread_index(warp, lane, thread);
    struct word line = source_line(kernel->module->text, warp->in->line);
    fprintf(stderr, "pretend driver: kernel %s, block (%u, %u, %u), thread (%u, %u, %u): %s\n    line %d: %.*s\n",
            kernel->name, block->index[0], block->index[1], block->index[2], thread[0], thread[1], thread[2], reason,
            warp->in->line, line.length, line.start);
    block->result = result;
    longjmp(block->failed, 1);
}

static void run_lanes(struct warp *warp, uint32_t lanes)
{
    static const int modes[] = {[TO_ZERO] = FE_TOWARDZERO, [DOWNWARD] = FE_DOWNWARD, [UPWARD] = FE_UPWARD};
    const struct instruction *in = warp->in;
    const struct operand *operands = in->operands;
    const uint64_t *a = slot_values(warp, operands[1].slot), *b = slot_values(warp, operands[2].slot);
    const uint64_t *c = slot_values(warp, operands[3].slot), *d = slot_values(warp, operands[4].slot);
    uint64_t *results = warp->slots + (size_t)operands[0].slot * LANES, mask = low_bits(operands[0].bits);
    /* Logic on predicates may negate them. setp and selp see to their own. */
    uint64_t flip_a = operands[1].negated, flip_b = operands[2].negated;
    bool directed = in->rounding != NEAREST && in->rounding != NEAREST_AWAY, paired = operands[0].count == 2;
    if (directed)
        fesetround(modes[in->rounding]);
    EACH (lane, lanes) {
        struct lane x = {in,      a[lane] ^ flip_a, b[lane] ^ flip_b,
                         c[lane], d[lane],          &warp->slots[SLOT_CARRY * LANES + lane]};
        uint64_t result = in->opcode->lane(&x);
        results[lane] = result & mask;
        if (paired)
            put(warp, 1, lane, result >> 1);
    }
    if (directed)
        fesetround(FE_TONEAREST);
}

static void run_quickly(struct warp *warp, uint32_t lanes)
{
    const struct operand *operands = warp->in->operands;
    uint64_t all[LANES], *results = warp->slots + (size_t)operands[0].slot * LANES;
    uint64_t mask = low_bits(operands[0].bits);
    warp->in->quick(all, slot_values(warp, operands[1].slot), slot_values(warp, operands[2].slot),
                    slot_values(warp, operands[3].slot));
    if (lanes == UINT32_MAX) {
        for (int lane = 0; lane < LANES; lane++)
            results[lane] = all[lane] & mask;
    } else {
        EACH (lane, lanes)
            results[lane] = all[lane] & mask;
    }
}

static uint32_t pass_guard(const struct warp *warp, uint32_t lanes)
{
    const uint64_t *guard = slot_values(warp, warp->in->guard);
    uint32_t set = 0;
#pragma GCC unroll 32
    for (int lane = 0; lane < LANES; lane++)
        set |= (uint32_t)(guard[lane] & 1) << lane;
    return lanes & (warp->in->guard_negated ? ~set : set);
}

static void send(struct warp *warp, uint32_t lanes, int next)
{
    EACH (lane, lanes)
        warp->next[lane] = next;
}

/* The lanes that a collective needs, and that are not among those running it. */
static uint32_t absent_lanes(const struct warp *warp, uint32_t lanes)
{
    if (warp->in->opcode->control == WHOLE_WARP)
        return ~lanes;
    uint32_t named = 0;
    EACH (lane, warp->in->flags & SYNC ? lanes : 0) {
        uint32_t mask = (uint32_t)get(warp, warp->in->operand_count - 1, 0, lane);
        if (!(mask >> lane & 1))
            fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "the lane is not in its own mask, 0x%08x", mask);
        named |= mask;
    }
    return named & warp->alive & ~lanes;
}

/* Runs lanes that are at one instruction until they part, wait or end, or reach `limit`, where others are. */
static void run_together(struct warp *warp, uint32_t together, int at, int limit)
{
    const struct ptx_kernel *kernel = warp->block->launch->kernel;
    while (at < limit && at < kernel->length) {
        const struct instruction *in = warp->in = &kernel->code[at++];
        enum control control = in->opcode->control;
        uint32_t lanes = in->guarded ? pass_guard(warp, together) : together;
        if (++warp->block->steps > MOST_STEPS_IN_A_BLOCK)
            fault(warp, (unsigned)__builtin_ctz(together), PTX_TIMEOUT, "the block does not seem to end");
        if (!lanes)
            continue;
        if (control == BRANCH && lanes == together) {
            at = in->target;
            continue;
        }
        if (control == BRANCH || control == EXIT || control == BARRIER || (control && absent_lanes(warp, lanes))) {
            send(warp, together, at);
            send(warp, lanes, control == BRANCH ? in->target : control == EXIT ? kernel->length : at - 1);
            warp->at_barrier |= control == BARRIER ? lanes : 0;
            warp->parked |= control >= MEMBERS ? lanes : 0;
            return;
        }
        if (in->quick)
            run_quickly(warp, lanes);
        else if (in->opcode->lane)
            run_lanes(warp, lanes);
        else if (in->opcode->warp)
            in->opcode->warp(warp, lanes);
    }
    send(warp, together, at);
}

static const struct instruction *next_instruction(const struct warp *warp, uint32_t lanes)
{
    return &warp->block->launch->kernel->code[warp->next[__builtin_ctz(lanes)]];
}

static void run_warp(struct warp *warp)
{
    for (uint32_t ready; (ready = warp->alive & ~warp->at_barrier & ~warp->parked);) {
        int first = INT_MAX, second = INT_MAX;
        uint32_t together = 0;
        EACH (lane, ready)
            first = warp->next[lane] < first ? warp->next[lane] : first;
        EACH (lane, warp->alive & ~warp->at_barrier) {
            if (warp->next[lane] == first)
                together |= 1U << lane;
            else if (warp->next[lane] > first && warp->next[lane] < second)
                second = warp->next[lane];
        }
        warp->parked &= ~together;
        if (first < warp->block->launch->kernel->length) {
            run_together(warp, together, first, second);
        } else {
            warp->alive &= ~together;
            warp->parked = 0; /* they may have been waiting for these */
        }
    }
    if (warp->parked) {
        warp->in = next_instruction(warp, warp->parked);
        fault(warp, (unsigned)__builtin_ctz(warp->parked), PTX_ILLEGAL_INSTRUCTION,
              "a divergent collective: lanes 0x%08x wait for others that never come", warp->parked);
    }
}

/* Threads that have ended count as having arrived, as on a card. False once all have ended. */
static bool pass_barrier(struct block *block)
{
    const struct instruction *barrier = NULL;
    struct warp *end = block->warps + block->warp_count;
    uint64_t votes = 0, voters = 0;
    for (struct warp *warp = block->warps; warp < end; warp++) {
        EACH (lane, warp->alive) {
            warp->in = next_instruction(warp, 1U << lane);
            if (barrier && warp->in != barrier)
                fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "a divergent barrier: other threads wait at line %d",
                      barrier->line);
            barrier = warp->in;
            voters++;
            votes += barrier->operation && get_predicate(warp, 2, lane);
        }
    }
    for (struct warp *warp = block->warps; barrier && warp < end; warp++) {
        EACH (lane, warp->alive) {
            if (barrier->operation)
                put(warp, 0, lane,
                    barrier->operation == COUNT ? votes
                    : barrier->operation == OR  ? votes > 0
                                                : votes == voters);
            warp->next[lane]++;
        }
        warp->at_barrier = 0;
    }
    block->phase++;
    return barrier;
}

static void start_warp(struct warp *warp, unsigned threads)
{
    const struct ptx_launch *launch = warp->block->launch;
    warp->alive = (uint32_t)low_bits((int)threads - warp->index * LANES);
    warp->copy_count = 0;
    warp->product_count = 0;
    memset(warp->next, 0, sizeof warp->next);
    memset(warp->local, PTX_GARBAGE, LANES * launch->kernel->local_bytes);
    for (int axis = 0; axis < 3; axis++)
        for (int lane = 0; lane < LANES; lane++)
            warp->slots[(SLOT_BLOCK + axis) * LANES + lane] = warp->block->index[axis];
}

static void run_blocks(struct block *block, unsigned threads, uint64_t *steps)
{
    const struct ptx_launch *launch = block->launch;
    const unsigned *grid = launch->grid;
    for (uint64_t number = 0; number < (uint64_t)grid[0] * grid[1] * grid[2]; number++) {
        block->index[0] = (unsigned)(number % grid[0]);
        block->index[1] = (unsigned)(number / grid[0] % grid[1]);
        block->index[2] = (unsigned)(number / grid[0] / grid[1]);
        block->steps = 0;
        memset(block->shared + STATIC_SHARED_START, PTX_GARBAGE, launch->kernel->shared_bytes);
        memset(block->shared + DYNAMIC_SHARED_START, PTX_GARBAGE, launch->shared_bytes);
        for (int i = 0; i < block->warp_count; i++)
            start_warp(&block->warps[i], threads);
        do {
            for (int i = 0; i < block->warp_count; i++)
                run_warp(&block->warps[i]);
        } while (pass_barrier(block));
        *steps += block->steps;
    }
}

static bool make_warp(struct block *block, int index)
{
    const struct ptx_launch *launch = block->launch;
    size_t slot_bytes = (size_t)launch->kernel->slot_count * LANES * sizeof(uint64_t);
    struct warp *warp = &block->warps[index];
    *warp = (struct warp){block, malloc(slot_bytes + LANES * launch->kernel->local_bytes), launch->kernel->constants,
                          launch->kernel->elements, .index = index};
    if (!warp->slots)
        return false;
    warp->local = (char *)warp->slots + slot_bytes;
    memset(warp->slots, PTX_GARBAGE, slot_bytes);
    for (unsigned lane = 0; lane < LANES; lane++) {
        uint64_t *column = warp->slots + lane;
        unsigned thread[3];
        thread_index(warp, lane, thread);
        column[SLOT_LANE * LANES] = lane;
        column[SLOT_WARP * LANES] = (uint64_t)index;
        column[SLOT_DYNAMIC_SHARED * LANES] = launch->shared_bytes;
        for (int axis = 0; axis < 3; axis++) {
            column[(SLOT_THREAD + axis) * LANES] = thread[axis];
            column[(SLOT_THREADS + axis) * LANES] = launch->block[axis];
            column[(SLOT_BLOCKS + axis) * LANES] = launch->grid[axis];
        }
    }
    return true;
}

static void run_until_fault(struct block *block, unsigned threads, uint64_t *steps)
{
    if (!setjmp(block->failed))
        run_blocks(block, threads, steps);
}

int ptx_run(const struct ptx_launch *launch, uint64_t *steps)
{
    unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
    size_t shared_end = launch->shared_bytes ? DYNAMIC_SHARED_START + launch->shared_bytes
                                             : STATIC_SHARED_START + launch->kernel->shared_bytes;
    struct block block = {launch, .warp_count = (int)(threads + LANES - 1) / LANES, .phase = 1};
    block.shared = malloc(DYNAMIC_SHARED_START + launch->shared_bytes);
    block.written = calloc(shared_end, sizeof *block.written);
    block.read = calloc(shared_end, sizeof *block.read);
    bool made = block.shared && block.written && block.read;
    for (int i = 0; made && i < block.warp_count; i++)
        made = make_warp(&block, i);
    *steps = 0;
    if (made)
        run_until_fault(&block, threads, steps);
    for (int i = 0; i < block.warp_count; i++) {
        free(block.warps[i].slots);
        free(block.warps[i].copies);
    }
    free(block.shared);
    free(block.written);
    free(block.read);
    return made ? block.result : PTX_OUT_OF_MEMORY;
}

static void trap(struct warp *warp, uint32_t lanes)
{
    fault(warp, (unsigned)__builtin_ctz(lanes), PTX_LAUNCH_FAILED, "a trap");
}

/* A barrier is always the whole block's: none takes a count of threads. */
const struct opcode control_opcodes[] = {
    {"bra", "l", 0, "uni", .control = BRANCH},
    {"ret", "", 0, "uni", .control = EXIT},
    {"exit", "", 0, "", .control = EXIT},
    {"bar", "v", 0, "cta sync", .control = BARRIER},
    {"barrier", "v", 0, "cta sync aligned", .control = BARRIER},
    {"bar", "rvv", UNSIGNED | PREDICATE, "cta red popc and or", .control = BARRIER},
    {"barrier", "rvv", UNSIGNED | PREDICATE, "cta red popc and or aligned", .control = BARRIER},
    {"trap", "", 0, "", .warp = trap},
    {"nanosleep", "v", UNSIGNED, "", .sm = 70},
    {0},
};
