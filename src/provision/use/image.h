/* How to make an environment again inside a container image, whichever program builds that. */
#ifndef BERTH_PROVISION_USE_IMAGE_H
#define BERTH_PROVISION_USE_IMAGE_H

#include "provision/use/export.h"

#define IMAGE_PREFIX "/opt/env"

struct image_plan {
    const char *base;
    LIST(strings) commands;
    variable_list settings, firsts; /* as in an activation, but nothing is unset */
    bool uses_gpu;
};

/* From the manifest, or from the folder's own records where it has none. Notes in `job` what an image cannot have. */
bool image_plan_make(struct export_job *job, struct image_plan *image, struct error *error);

#endif
