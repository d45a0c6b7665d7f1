/* The programs that fill an environment.
 *
 * An environment is a conda prefix or a venv. Where conda has a part it goes first, and makes the folder with Python,
 * pip and all that comes from conda-forge; pip or uv then adds the rest. Every command goes through the runner, so a
 * dry run lists them; in one, nothing else may be written either.
 */
#ifndef BERTH_PROVISION_INSTALL_INSTALLER_H
#define BERTH_PROVISION_INSTALL_INSTALLER_H

#include "provision/install/runner.h"
#include "provision/solver/solver.h"
#include "provision/store/manifest.h"

struct installer {
    const char *name;    /* "uv", "pip", "micromamba", "mamba" or "conda" */
    const char *program; /* its path; for pip, NULL */
};

enum transfer {
    TRANSFER_ONLINE,
    TRANSFER_DOWNLOAD, /* install as usual, and leave in `bundle` all that TRANSFER_OFFLINE needs */
    TRANSFER_OFFLINE,  /* touch no network and no index */
};

struct conda_job {
    struct runner *runner;
    struct installer installer;
    const char *folder;                /* absolute; it does not exist yet, and is never moved */
    strings specifications;            /* "python=3.12", "pip", "cudatoolkit=10.1", "name=version=build" */
    const struct build_target *target; /* for CONDA_OVERRIDE_CUDA and CONDA_OVERRIDE_GLIBC */
    const struct solution *solution; /* to check what was picked against; NULL for build tools, or a manifest's list */
    enum transfer transfer;
    const char *bundle; /* a folder of this job's own, which may not exist yet */
};

/* The first of micromamba, mamba and conda that is at hand, or only the one named. */
bool conda_find(struct arena *arena, environment variables, const char *name, struct installer *installer);
/* Makes the prefix from conda-forge, or from the user's mirror of it. The caller deletes it after a failure. */
bool conda_create(const struct conda_job *job, struct error *error);
/* Adds what a prefix holds to manifest->conda_packages. */
bool conda_list(struct arena *arena, const char *folder, struct manifest *manifest, struct error *error);

#endif
