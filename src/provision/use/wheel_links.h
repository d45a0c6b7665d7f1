/* NVIDIA's wheels have libcublas.so.13 and no libcublas.so, so -lcublas and an extension's -lcudart find nothing. */
#ifndef BERTH_PROVISION_USE_WHEEL_LINKS_H
#define BERTH_PROVISION_USE_WHEEL_LINKS_H

#include "provision/use/activation.h"

/* The links that the linker needs, each a path and its target. Empty unless CUDA_HOME is made of wheels. */
variable_list wheel_links_needed(struct arena *arena, const struct activation *activation);
/* Only for an environment that berth is making. */
bool wheel_links_make(struct arena *arena, const struct activation *activation, struct error *error);

#endif
