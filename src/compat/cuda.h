/* Which CUDA a driver runs, and which cards a CUDA or a driver supports. */
#ifndef BERTH_COMPAT_CUDA_H
#define BERTH_COMPAT_CUDA_H

#include "compat/table.h"

/* ANSWER_PROBABLY_NOT rests on an unverified value, and supports no more than a warning. */
enum answer {
    ANSWER_YES,
    ANSWER_PROBABLY_NOT,
    ANSWER_NO
};

/* What a driver can do. */
struct driver_level {
    struct version driver;
    struct version cuda; /* the newest CUDA that it knows: the one that nvidia-smi prints */
    struct version ptx;  /* the newest PTX that it compiles */
    bool at_least;       /* the driver is newer than the tables, or the tables are unsure: it may do more */
};

/* `stated_cuda` is what the driver says of itself, where that is known. It beats the tables. */
struct driver_level driver_level(struct version driver, struct version stated_cuda);
/* `runtime` may be a major alone. */
enum answer driver_runs(struct driver_level level, struct version runtime);
/* The oldest driver that starts this runtime, as text, or NULL. */
const char *driver_needed_for(struct version runtime);
/* The CUDA release that first wrote this PTX version, and the driver that came with a release. */
struct version cuda_of_ptx(struct version ptx);
const char *driver_paired_with(struct version cuda);
/* The CUDA release that brought a driver call, for the few that programs link to by name. */
struct version cuda_of_driver_call(const char *symbol);

/* The row of data/gpus.tsv, or NULL. */
const struct row *family_of_sm(int sm);
/* The compute capability as major * 10 + minor, or 0. A PCI id gives only a good guess. */
int sm_of_pci_id(int device, bool *verified);
/* Takes sm_86, 8.6, 86, A100, "RTX 4090" or a name as the driver gives it. */
int sm_of_name(struct arena *arena, const char *name);
strings gpu_names(struct arena *arena);
/* Whether this CUDA release has dropped the card. */
bool cuda_dropped(struct version cuda, int sm);
/* Whether the driver is past the card's last branch. */
bool driver_dropped(struct version driver, int sm);
/* This supports no more than a warning: a card's first driver can be a little older than its first CUDA. */
bool driver_predates(struct driver_level level, int sm);

#endif
