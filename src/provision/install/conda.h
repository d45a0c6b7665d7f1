/* What the parts of the conda installer share. installer.h has what the others call. */
#ifndef BERTH_PROVISION_INSTALL_CONDA_H
#define BERTH_PROVISION_INSTALL_CONDA_H

#include "provision/install/installer.h"

/* The records in a prefix's conda-meta, without their lists of files, as an array that the caller owns. NULL on
 * failure. */
json_t *conda_records(struct arena *arena, const char *folder, struct error *error);
/* NULL where it has no such text. */
const char *conda_field(const json_t *record, const char *key);
/* Whether the prefix has the CUDA, the Python and the kind of each build that the solver chose. */
bool conda_check_choice(const struct conda_job *job, struct error *error);

/* Makes `bundle` a channel with all that the prefix has, from the archives in the package cache. */
bool conda_bundle_fill(const struct conda_job *job, struct error *error);
/* Whether `bundle` is such a channel, with every archive. */
bool conda_bundle_check(const struct conda_job *job, struct error *error);
/* Makes it the only channel of a step. */
void conda_bundle_use(const struct conda_job *job, struct step *step);

/* The processor as conda spells it. */
#if defined(__x86_64__)
#define CONDA_PLATFORM "linux-64"
#else
#define CONDA_PLATFORM "linux-aarch64"
#endif

#endif
