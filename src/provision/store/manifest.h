/* An environment's record of how it was made and what is in it: enough to make it again. See docs/formats.md. */
#ifndef BERTH_PROVISION_STORE_MANIFEST_H
#define BERTH_PROVISION_STORE_MANIFEST_H

#include "base/json.h"
#include "inspect/python/own_environment.h"

#define MANIFEST_FORMAT 1

/* What the solver chose. */
struct manifest_choice {
    const char *name, *version, *variant; /* the last may be NULL */
};

/* A distribution that pip or uv installed. */
struct manifest_wheel {
    const char *name, *version;
    const char *url; /* where it came from no index, without credentials; else NULL */
    bool is_built;   /* from source, against the environment's torch */
    bool is_editable;
};

struct manifest_conda_package {
    const char *name, *version, *build;
};

/* Any text may be NULL, and none holds a secret. */
struct manifest {
    const char *name, *created; /* the second as 2025-01-31T12:00:00Z */
    const char *installer;      /* "uv", "pip", "micromamba", "mamba" or "conda" */
    strings requested;          /* the requirements as they were given, a line each */
    strings requested_constraints;
    bool is_for_cpu;
    const char *machine; /* the text of the profile that it was planned for */

    const char *python; /* "3.12.4" */
    const char *cuda, *cudnn;
    LIST(struct manifest_choice) choices;
    LIST(struct manifest_wheel) wheels;
    LIST(struct manifest_conda_package) conda_packages;
    strings indexes;     /* beside the user's own */
    strings pip_options; /* from requirement files */

    /* How to build those wheels with is_built. */
    strings build_variables, build_tools;
    const char *build_gcc; /* the majors that serve: "9-14" */

    /* What it takes from the site. */
    const char *toolkit, *cudnn_archive, *private_glibc;
    strings modules;
    bool has_system_site_packages;

    /* Relative to the environment's folder, or NULL: where bin/nvcc is, to be CUDA_HOME. */
    const char *cuda_home;

    strings made; /* the names at the top of the folder when it was finished */
};

/* `path` is the file, or an environment's folder. A newer format is refused. */
bool manifest_read(struct arena *arena, const char *path, struct manifest *manifest, struct error *error);
/* The caller owns the result. */
json_t *manifest_json(const struct manifest *manifest);
bool manifest_write(struct arena *arena, const char *folder, const struct manifest *manifest, struct error *error);

#endif
