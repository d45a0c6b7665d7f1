/* One thread's interpreter. */
#ifndef BERTH_RUNTIME_CPU_FUSE_MACHINE_H
#define BERTH_RUNTIME_CPU_FUSE_MACHINE_H

#include "runtime/cpu/fuse/code.h"

struct machine {
    const struct code *code; /* NULL until it is started */
    const struct space *space;
    const struct vector_loops *loops;
    char *buffers;
    int64_t shaped_rows; /* those of the tile for which WHEN_RESHAPED last ran */
    /* By operand: where its latest tile lay, if it was dense, and where the next is likely to. */
    struct stream {
        uintptr_t latest, next;
    } streams[PROGRAM_OPERANDS];
    const void *values[]; /* by instruction: in its buffer, or in an operand */
};

/* The bytes of a machine with its buffers: a multiple of CACHE_LINE, to which it must be aligned. */
size_t machine_size(const struct code *code);
void machine_start(struct machine *machine, const struct code *code, const struct space *space,
                   const struct vector_loops *loops);
/* Runs the instructions that are due at any of those times. With `afresh`, folds start from nothing. */
void machine_run(struct machine *machine, uint32_t when, const struct tile *tile, bool afresh);

/* Where a fold keeps its results for the rows of a tile. `places` is NULL where it has none. */
struct totals {
    char *values;
    int64_t *places;
};

struct totals machine_totals(const struct machine *machine, const struct fold *fold);
/* Readies them for `rows` rows, of which `first` is the first place to come. */
void totals_clear(struct totals totals, const struct fold *fold, int64_t rows, int64_t first,
                  const struct vector_loops *loops);

#endif
