/* PTX's loads, stores, atomics and asynchronous copies, and the checks that each access must pass. */
#include "code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEVERAL_WARPS = 63, /* a stamp is a phase times 64, plus a warp or this */
};

static bool within(uint64_t address, size_t size, uint64_t start, uint64_t length)
{
    return address - start < length && size <= length - (address - start);
}

static const struct ptx_span *find_span(struct block *block, uint64_t address)
{
    for (int i = 0; i < SPANS_KEPT; i++)
        if (within(address, 1, block->spans[i].start, block->spans[i].size))
            return &block->spans[i];
    const struct ptx_module *module = block->launch->kernel->module;
    for (int i = 0; i < module->variable_count; i++)
        if (within(address, 1, module->variables[i].start, module->variables[i].size))
            return &module->variables[i];
    struct ptx_span *span = &block->spans[block->spans_found++ % SPANS_KEPT];
    return block->launch->reach(block->launch->owner, address, span) ? span : NULL;
}

static inline uint32_t by_another(uint32_t stamp, uint32_t ours)
{
    return (stamp ^ ours) - 1 < SEVERAL_WARPS;
}

/* Stamps some bytes. Bit 0 of the result says that another warp has written one, and bit 1 that it has read one. */
static inline uint32_t stamp(uint32_t *restrict written, uint32_t *restrict read, int count, uint32_t ours,
                             bool writing)
{
    uint32_t others = 0;
    for (int i = 0; i < count; i++) {
        uint32_t was_read = by_another(read[i], ours);
        others |= by_another(written[i], ours) | was_read << 1;
        if (writing)
            written[i] = ours;
        else
            read[i] = ours | (-was_read & SEVERAL_WARPS);
    }
    return others;
}

static void check_race(struct warp *warp, unsigned lane, uint64_t address, size_t size, bool writing)
{
    struct block *block = warp->block;
    uint32_t ours = block->phase << 6 | (uint32_t)warp->index, others = 0;
    /* Constant counts let the compiler use vectors. */
    for (uint64_t at = address; at < address + size; at += size < 4 ? 1 : 4) {
        uint32_t *written = block->written + at, *read = block->read + at;
        others |= size < 4  ? stamp(written, read, 1, ours, writing)
                  : writing ? stamp(written, read, 4, ours, true)
                            : stamp(written, read, 4, ours, false);
    }
    if (others & 1 || (writing && others))
        fault(warp, lane, PTX_LAUNCH_FAILED,
              "a race: it %s shared address 0x%" PRIx64 ", which another warp has %s since the last barrier",
              writing ? "writes" : "reads", address, others & 1 ? "written" : "read");
}

/* NULL where it is out of bounds. */
static char *find_bytes(struct warp *warp, unsigned lane, enum space space, uint64_t address, size_t size, bool writing)
{
    const struct ptx_launch *launch = warp->block->launch;
    const struct ptx_kernel *kernel = launch->kernel;
    if (space == SHARED) {
        bool inside = within(address, size, STATIC_SHARED_START, kernel->shared_bytes) ||
                      within(address, size, DYNAMIC_SHARED_START, launch->shared_bytes);
        if (inside && !(warp->in->flags & VOLATILE) && !warp->in->operation)
            check_race(warp, lane, address, size, writing);
        return inside ? warp->block->shared + address : NULL;
    }
    if (space == LOCAL)
        return within(address, size, 0, kernel->local_bytes) ? warp->local + lane * kernel->local_bytes + address
                                                             : NULL;
    if (space == PARAMETER)
        return within(address, size, 0, kernel->parameter_bytes) && !writing ? (char *)launch->parameters + address
                                                                             : NULL;
    const struct ptx_span *span = find_span(warp->block, address);
    bool allowed = span && within(address, size, span->start, span->size) && !(writing && span->read_only);
    return allowed ? (char *)(uintptr_t)address : NULL;
}

static char *locate_aligned(struct warp *warp, int operand, unsigned lane, enum space space, size_t size,
                            size_t alignment, bool writing)
{
    static const char *const names[] = {"generic", "global", "const", "shared", "local", "param"};
    const struct operand *from = &warp->in->operands[operand];
    uint64_t address = get(warp, operand, 0, lane) + (uint64_t)from->offset;
    for (enum space other = SHARED; space == GENERIC && other <= PARAMETER; other++)
        if (address >> 48 << 48 == window(other))
            space = other;
    if (space >= SHARED)
        address &= UINT32_MAX;
    bool misaligned = address & (alignment - 1);
    char *bytes = misaligned ? NULL : find_bytes(warp, lane, space, address, size, writing);
    if (!bytes)
        fault(warp, lane, misaligned ? PTX_MISALIGNED_ADDRESS : PTX_ILLEGAL_ADDRESS,
              "%s of %zu bytes at %s address 0x%" PRIx64 " is %s", writing ? "a write" : "a read", size, names[space],
              address, misaligned ? "misaligned" : "out of bounds");
    return bytes;
}

char *locate(struct warp *warp, int operand, unsigned lane, enum space space, size_t size, bool writing)
{
    return locate_aligned(warp, operand, lane, space, size, size, writing);
}

const char *locate_shared_line(struct warp *warp, uint64_t address)
{
    const char *bytes = find_bytes(warp, 0, SHARED, address, 16, false);
    if (!bytes)
        fault(warp, 0, PTX_ILLEGAL_ADDRESS, "a read of 16 bytes at shared address 0x%" PRIx64 " is out of bounds",
              address);
    return bytes;
}

/* Each size has its own copy, which the compiler makes one move. */
static inline void copy_element(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

static void load(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    size_t size = (size_t)type_bytes(in->type);
    EACH (lane, lanes) {
        const char *bytes = locate(warp, 1, lane, in->space, size * in->vector, false);
        for (int i = 0; i < in->vector; i++) {
            uint64_t value = 0;
            copy_element(&value, bytes + i * size, size);
            put(warp, i, lane, in->type.kind == SIGNED ? extend(in->type, value) : value);
        }
    }
}

static void store(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    size_t size = (size_t)type_bytes(in->type);
    EACH (lane, lanes) {
        char *bytes = locate(warp, 0, lane, in->space, size * in->vector, true);
        for (int i = 0; i < in->vector; i++)
            copy_element(bytes + i * size, &(uint64_t){get(warp, 1, i, lane)}, size);
    }
}

static uint64_t atomic_sum(const struct instruction *in, uint64_t a, uint64_t b)
{
    /* In global memory, f32 is flushed. */
    struct instruction sum = {.type = in->type, .flags = in->type.bits == 32 && in->space != SHARED ? FLUSH : 0};
    uint64_t result = 0;
    for (int shift = 0; shift <= 16 * in->type.pair; shift += 16)
        result |= real_result(&sum, real_input(&sum, in->type, a >> shift) + real_input(&sum, in->type, b >> shift))
                  << shift;
    return result;
}

/* atom, and red, which has no result. */
static void update(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    int address = !in->operands[0].is_address;
    size_t size = (size_t)type_bytes(in->type);
    EACH (lane, lanes) {
        char *bytes = locate(warp, address, lane, in->space, size, true);
        uint64_t old = 0, value = get(warp, address + 1, 0, lane);
        copy_element(&old, bytes, size);
        if (in->operation == COMPARE_AND_SWAP)
            value = old == extend(in->type, value) ? get(warp, address + 2, 0, lane) : old;
        else
            value = in->type.kind & REAL ? atomic_sum(in, old, value) : combine(in->operation, in->type, old, value);
        copy_element(bytes, &value, size);
        if (address)
            put(warp, 0, lane, old);
    }
}

static uint64_t convert_address(const struct lane *x)
{
    return x->in->flags & TO_SPACE ? x->a - window(x->in->space) : x->a + window(x->in->space);
}

/* Until the wait, the destination holds garbage. */
static void start_copy(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    EACH (lane, lanes) {
        uint32_t size = (uint32_t)get(warp, 2, 0, lane), filled = size;
        if (in->operand_count > 3 && in->operands[3].bits == 1)
            filled = get_predicate(warp, 3, lane) ? 0 : size;
        else if (in->operand_count > 3)
            filled = (uint32_t)get(warp, 3, 0, lane);
        if ((size != 4 && size != 8 && size != 16) || filled > size)
            fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "it copies %u bytes of %u", filled, size);
        if (warp->copy_count == warp->copy_room) {
            warp->copy_room = 2 * warp->copy_room + LANES;
            struct late_copy *larger = realloc(warp->copies, warp->copy_room * sizeof *larger);
            if (!larger)
                fault(warp, lane, PTX_OUT_OF_MEMORY, "the host is out of memory");
            warp->copies = larger;
        }
        char *to = locate(warp, 0, lane, SHARED, size, true);
        const char *from = filled ? locate_aligned(warp, 1, lane, GLOBAL, filled, size, false) : to;
        memset(to, PTX_GARBAGE, size);
        warp->copies[warp->copy_count++] = (struct late_copy){to, from, warp->groups[lane], lane, size, filled};
    }
}

static void commit_copies(struct warp *warp, uint32_t lanes)
{
    EACH (lane, lanes)
        warp->groups[lane]++;
}

static void await_copies(struct warp *warp, uint32_t lanes)
{
    size_t kept = 0;
    if (!warp->in->operand_count)
        commit_copies(warp, lanes);
    for (size_t i = 0; i < warp->copy_count; i++) {
        struct late_copy copy = warp->copies[i];
        uint64_t spared = warp->in->operand_count ? get(warp, 0, 0, copy.lane) : 0;
        if (!(lanes >> copy.lane & 1) || copy.group + spared >= warp->groups[copy.lane]) {
            warp->copies[kept++] = copy;
            continue;
        }
        check_race(warp, copy.lane, (uint64_t)(copy.to - warp->block->shared), copy.size, true);
        memset(copy.to, 0, copy.size);
        memcpy(copy.to, copy.from, copy.filled);
    }
    warp->copy_count = kept;
}

#define SPACES "global const shared shared::cta local param "
#define ORDERS "weak volatile relaxed acquire release acq_rel sc cta gpu sys "
#define PREFETCHES "L2::64B L2::128B L2::256B L2::cache_hint "
#define HINTS                                                                                                 \
    PREFETCHES "ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last " \
               "L1::no_allocate "
#define UPDATES "and or xor add min max inc dec noftz "

const struct opcode memory_opcodes[] = {
    {"ld", "raV", INTEGER | IEEE, SPACES "v2 v4 " ORDERS HINTS, .warp = load},
    {"ldu", "ra", INTEGER | IEEE, "global v2 v4", .warp = load},
    {"st", "avV", INTEGER | IEEE, SPACES "v2 v4 " ORDERS HINTS, .warp = store},
    {"atom", "ravV", INTEGER | REAL, SPACES ORDERS UPDATES "exch cas", .warp = update},
    {"red", "av", INTEGER | REAL, SPACES ORDERS UPDATES, .warp = update},
    {"cvta", "rv", UNSIGNED, SPACES "to", convert_address},
    {"cp.async.commit_group", "", 0, "", .warp = commit_copies, .sm = 80},
    {"cp.async.wait_group", "v", 0, "", .warp = await_copies, .sm = 80},
    {"cp.async.wait_all", "", 0, "", .warp = await_copies, .sm = 80},
    {"cp.async", "aavVV", 0, "ca cg shared shared::cta global " PREFETCHES, .warp = start_copy, .sm = 80},
    {"prefetch", "a", 0, "global local L1 L2 L2::evict_last L2::evict_normal"},
    {"membar", "", 0, "cta gl sys"},
    {"fence.proxy.async", "", 0, "global shared::cta", .sm = 90},
    {"fence", "", 0, ORDERS, .sm = 70},
    {0},
};
