/* What a site already has, made part of an environment: its CUDA toolkit, a cuDNN archive, another glibc.
 *
 * Each has a `read`, which changes nothing, is quick, and comes before solving; and a step that writes, always inside
 * a folder that the caller owns. Nothing of the site's is ever copied or changed. Paths in the structs are absolute.
 */
#ifndef BERTH_PROVISION_SITE_SITE_H
#define BERTH_PROVISION_SITE_SITE_H

#include "compat/version.h"

/* Where these go in an environment's folder. The first is the environment's CUDA_HOME: bin, include, lib64, nvvm. */
#define SITE_TOOLKIT_FOLDER "cuda"
#define SITE_PYTHON_FOLDER "base-python"

struct site_toolkit {
    const char *root;
    struct version cuda;  /* major and minor: the solver must choose this one */
    struct version cudnn; /* that lies in it, or unknown */
};

/* Fails where `folder` is not a CUDA toolkit for this processor. */
bool site_toolkit_read(struct arena *arena, const char *folder, struct site_toolkit *toolkit, struct error *error);
/* Makes `destination`, which must not exist, a toolkit of links to the site's. It may be renamed afterwards. */
bool site_toolkit_link(struct arena *arena, const struct site_toolkit *toolkit, const char *destination,
                       struct error *error);

struct site_cudnn {
    const char *archive;
    struct version version;
    struct version cuda; /* that it was built for: a major alone where it serves all of that major */
};

/* Goes by the name that NVIDIA gave the archive, or its top folder. Refuses one for another processor. */
bool site_cudnn_read(struct arena *arena, const char *archive, struct site_cudnn *cudnn, struct error *error);
/* Fails, naming both, where the archive is for another CUDA. */
bool site_cudnn_fits(struct arena *arena, const struct site_cudnn *cudnn, struct version cuda, struct error *error);
/* Puts its headers in `destination`/include and its libraries in `destination`/lib64, in place of any cuDNN there.
 * `destination` is a toolkit of links, or does not exist yet. A damaged archive leaves it as it was. */
bool site_cudnn_lay(struct arena *arena, const struct site_cudnn *cudnn, const char *destination, struct error *error);

struct site_glibc {
    const char *folder; /* that holds libc.so.6 */
    const char *loader;
    struct version version; /* for the solver, in place of the machine's */
};

/* `folder` is the glibc's prefix or its library folder. Fails where its loader cannot serve. */
bool site_glibc_read(struct arena *arena, const char *folder, struct site_glibc *glibc, struct error *error);
/* Makes `destination`, which must not exist and must not be moved, a Python installation that is `python` under that
 * glibc. Returns its interpreter, from which to make the venv; NULL on failure. */
const char *site_glibc_python(struct arena *arena, const struct site_glibc *glibc, const char *python,
                              const char *destination, struct error *error);
/* Puts the Python of a conda prefix, which is the environment's own, under that glibc where it stands. */
bool site_glibc_adopt(struct arena *arena, const struct site_glibc *glibc, const char *prefix, struct error *error);

#endif
