/* What NVML says of one card, in memory that a child shares with its parent. */
#ifndef BERTH_INSPECT_MACHINE_SURVEY_H
#define BERTH_INSPECT_MACHINE_SURVEY_H

#include "dynlib/nvml.h"
#include "inspect/machine/machine.h"

#define MOST_CARDS 64
#define MOST_SLICES 16
#define MOST_PROCESSES 512

struct readings {
    char uuid[96];
    int64_t memory_total, memory_used;
    bool processes_known;
    unsigned process_count;
    struct gpu_process processes[MOST_PROCESSES];
};

struct card {
    int result, slice_count;
    char name[96], bus[32];
    int minor, brand, sm, load, temperature, watts, watt_limit, compute_mode;
    bool has_mig;
    int slice_numbers[MOST_SLICES];
    struct readings whole, slices[MOST_SLICES];
};

/* Who uses the card and how much: its mode, load, memory, processes and slices. It may be read again and again. */
void card_read_use(const struct nvml *nvml, nvml_device device, struct card *card);
/* Puts that in place of what `gpu` had. */
void card_merge_use(struct arena *arena, struct gpu *gpu, const struct card *card);

#endif
