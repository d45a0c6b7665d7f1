/* SLURM's ways of writing times, sizes, lists of hosts, resources and records. Nothing here runs a command. */
#ifndef BERTH_INSPECT_SLURM_VALUES_H
#define BERTH_INSPECT_SLURM_VALUES_H

#include "base/environment.h"

#define SLURM_UNLIMITED INT64_MAX

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up to minutes. UNLIMITED, INFINITE and -1 are SLURM_UNLIMITED. */
bool slurm_minutes(const char *text, int64_t *minutes);
/* "00:20:00", "1-00:00:00" or "UNLIMITED". */
const char *slurm_minutes_text(struct arena *arena, int64_t minutes);
/* A whole number of megabytes, or of K, M, G or T. */
bool slurm_megabytes(const char *text, int64_t *megabytes);
/* "500M" or "32G". */
const char *slurm_megabytes_text(struct arena *arena, int64_t megabytes);
/* "2", "2-4" or "1k"; from SLURM 23.02 on also "1,2,4" and "2-8:2". */
bool slurm_node_range(const char *text, int64_t *least, int64_t *most);
/* The highest index of "0-15:4,20%2". */
bool slurm_array_end(const char *text, int64_t *highest);
/* The names in "n[01-03,7],login". Fails on a malformed list, or one of over a million. */
bool slurm_hosts(struct arena *arena, const char *text, strings *names);

/* A generic resource: "gpu:a100:4". */
struct gres {
    const char *name, *type; /* `type` may be NULL */
    int64_t count;
};
typedef LIST(struct gres) gres_list;
/* Reads a node's or a job's list, such as "gpu:a100:4(S:0-1),mps:400" or "gres/gpu=2". NULL and "(null)" are empty. */
gres_list slurm_gres(struct arena *arena, const char *text);
/* How many of `name` there are of this type, or with NULL of any. */
int64_t gres_count(gres_list list, const char *name, const char *type);

/* The value of `key` in one line of `scontrol --oneliner show`, up to the next space; NULL where there is none, or
 * where it is "(null)" or "N/A". */
const char *slurm_field(struct arena *arena, const char *line, const char *key);

#endif
