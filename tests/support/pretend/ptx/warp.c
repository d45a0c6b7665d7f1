/* The PTX instructions that a warp's lanes do together: shuffles, votes and reductions. */
#include "code.h"

#include <string.h>

/* The lanes that take part with this one. */
static uint32_t members(const struct warp *warp, unsigned lane, uint32_t lanes)
{
    return warp->in->flags & SYNC ? lanes & (uint32_t)get(warp, warp->in->operand_count - 1, 0, lane) : lanes;
}

static void shuffle(struct warp *warp, uint32_t lanes)
{
    uint64_t values[LANES];
    memcpy(values, slot_values(warp, warp->in->operands[1].slot), sizeof values);
    EACH (lane, lanes) {
        int operation = warp->in->operation, self = (int)lane;
        int b = (int)(get(warp, 2, 0, lane) & 31), c = (int)(get(warp, 3, 0, lane) & 0x1f1f), segment = c >> 8;
        int limit = (self & segment) | (c & 31 & ~segment);
        int from = operation == UP          ? self - b
                   : operation == DOWN      ? self + b
                   : operation == BUTTERFLY ? self ^ b
                                            : (self & segment) | (b & ~segment);
        bool in_range = operation == UP ? from >= limit : from <= limit;
        from = in_range ? from : self;
        put(warp, 0, lane, members(warp, lane, lanes) >> from & 1 ? values[from] : UINT64_MAX);
        if (warp->in->operands[0].count == 2)
            put(warp, 1, lane, in_range);
    }
}

static void vote(struct warp *warp, uint32_t lanes)
{
    uint32_t ballot = 0;
    EACH (lane, lanes)
        ballot |= (uint32_t)get_predicate(warp, 1, lane) << lane;
    EACH (lane, lanes) {
        uint32_t voters = members(warp, lane, lanes), ayes = ballot & voters;
        int operation = warp->in->operation;
        bool all = ayes == voters;
        put(warp, 0, lane,
            operation == BALLOT ? ayes
            : operation == AND  ? all
            : operation == OR   ? !!ayes
                                : all || !ayes);
    }
}

static void reduce(struct warp *warp, uint32_t lanes)
{
    uint64_t values[LANES];
    memcpy(values, slot_values(warp, warp->in->operands[1].slot), sizeof values);
    EACH (lane, lanes) {
        uint64_t result = values[lane];
        uint32_t others = members(warp, lane, lanes) & ~(1U << lane);
        for (int other = 0; other < LANES; other++)
            if (others >> other & 1)
                result = combine(warp->in->operation, warp->in->type, result, values[other]);
        put(warp, 0, lane, result);
    }
}

static void active_mask(struct warp *warp, uint32_t lanes)
{
    EACH (lane, lanes)
        put(warp, 0, lane, lanes);
}

const struct opcode warp_opcodes[] = {
    {"shfl", "rvvvV", BITS, "sync up down bfly idx", .warp = shuffle, MEMBERS},
    {"vote", "rvV", BITS | PREDICATE, "sync all any uni ballot", .warp = vote, MEMBERS},
    {"redux", "rvv", INTEGER, "sync add min max and or xor", .warp = reduce, MEMBERS, 80},
    {"bar.warp", "v", 0, "sync", .control = MEMBERS},
    {"activemask", "r", BITS, "", .warp = active_mask},
    {0},
};
