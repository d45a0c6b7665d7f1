/* The CUDA toolkits and CUDA modules that a site offers, read from names and a few headers. Nothing is run. */
#ifndef BERTH_INSPECT_MACHINE_TOOLKITS_H
#define BERTH_INSPECT_MACHINE_TOOLKITS_H

#include "base/environment.h"
#include "compat/version.h"

struct toolkit {
    const char *root; /* without links */
    const char *via;  /* the variable that leads to it, or NULL for one of the usual places */
    struct version cuda, cudnn;
    bool has_nvcc;
};
typedef LIST(struct toolkit) toolkit_list;

struct cuda_module {
    const char *name, *file;
    bool is_loaded;
};
typedef LIST(struct cuda_module) cuda_module_list;

toolkit_list toolkits_find(struct arena *arena, environment variables);
/* Those on MODULEPATH that are named for CUDA, cuDNN or NVIDIA's HPC SDK. */
cuda_module_list cuda_modules_find(struct arena *arena, environment variables);

/* The start of one of the toolkit's headers, or NULL. */
const char *toolkit_header(struct arena *arena, const char *root, const char *name);
/* Major and minor, or unknown. */
struct version toolkit_cuda(struct arena *arena, const char *root);
struct version toolkit_cudnn(struct arena *arena, const char *root);

#endif
