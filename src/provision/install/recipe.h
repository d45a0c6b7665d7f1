/* From what a user asks for (an order) to how it will be made (a recipe), and making it. */
#ifndef BERTH_PROVISION_INSTALL_RECIPE_H
#define BERTH_PROVISION_INSTALL_RECIPE_H

#include "provision/install/installer.h"
#include "provision/install/python.h"
#include "provision/site/site.h"

/* Any text may be NULL. */
struct order {
    const char *name;
    struct requirements requirements;
    const struct machine *machine;
    bool is_for_cpu;
    const char *installer, *python;
    const char *torch_index; /* a mirror of PyTorch's, or "none" */

    const char *toolkit, *cudnn, *private_glibc;
    strings modules;
    bool has_system_site_packages;

    enum transfer transfer;
    const char *bundle; /* absolute */

    const struct manifest *earlier; /* to repeat, or with `base` to add to */
    const char *base;               /* the real folder of the environment to add to */
};

enum python_source {
    PYTHON_AT_HAND,
    PYTHON_FROM_UV,
    PYTHON_FROM_CONDA
};

struct recipe {
    const struct order *order;
    struct build_target target;
    const struct solution *solution; /* NULL where a manifest is repeated */
    struct manifest manifest;        /* its lists of what is installed are filled in as that is done */
    strings notes;
    const char *lack; /* a program that this machine lacks, and how to get it: only a dry run can go on */

    struct site_toolkit toolkit; /* each is zeroed where it is not used */
    struct site_cudnn cudnn;
    struct site_glibc glibc;

    struct installer uv, conda; /* `program` is NULL where it is not at hand, or may not be used */
    struct version python;
    enum python_source python_source;
    const struct interpreter *interpreter; /* with PYTHON_AT_HAND */
    strings conda_specifications;          /* but for Python and pip */
    bool clones_base;

    /* In the order in which they are installed. The pinned ones come without their dependencies. */
    requirement_list pinned, wanted, pinned_builds, wanted_builds;
    strings constraints, options;
    const char *build; /* in words: the compilers, the jobs and the architectures, once recipe_make has found them */
};

enum recipe_outcome {
    RECIPE_READY,
    RECIPE_BAD_ORDER,
    RECIPE_NOTHING_FITS /* `solution` says why */
};

/* Changes nothing, though it may fetch a release that the tables lack into a folder that it then deletes. */
enum recipe_outcome recipe_choose(struct runner *runner, const struct order *order, struct recipe *recipe,
                                  struct error *error);
/* For order->earlier. */
enum recipe_outcome recipe_repeat(struct runner *runner, const struct order *order, struct recipe *recipe,
                                  struct error *error);

/* About what it will take on the disk. */
int64_t recipe_size(struct arena *arena, const struct recipe *recipe);
/* `folder` need not exist. */
bool recipe_has_room(struct runner *runner, const struct recipe *recipe, const char *folder, struct error *error);
/* The runner's variables, with `scratch` in place of a /tmp or a cache that lies on too small a disk. */
environment recipe_spare_small_disks(struct runner *runner, const struct recipe *recipe, const char *scratch);
/* Makes the environment in `folder`, with its manifest. The caller deletes that after a failure. */
bool recipe_make(struct runner *runner, struct recipe *recipe, const char *folder, struct error *error);

#endif
