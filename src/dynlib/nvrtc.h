/* NVRTC, the compiler of CUDA source, by our own prototypes. */
#ifndef BERTH_DYNLIB_NVRTC_H
#define BERTH_DYNLIB_NVRTC_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    NVRTC_SUCCESS = 0
};

typedef struct nvrtc_program *nvrtc_program;

/* X(required, name, parameters). Each returns an nvrtcResult. Those that are not required came with CUDA 11.2. */
#define NVRTC_FUNCTIONS(X)                                                                                   \
    X(true, nvrtcVersion, (int *major, int *minor))                                                          \
    X(false, nvrtcGetNumSupportedArchs, (int *count))                                                        \
    X(false, nvrtcGetSupportedArchs, (int *architectures))                                                   \
    X(true, nvrtcCreateProgram,                                                                              \
      (nvrtc_program * program, const char *source, const char *name, int count, const char *const *headers, \
       const char *const *names))                                                                            \
    X(true, nvrtcDestroyProgram, (nvrtc_program * program))                                                  \
    X(true, nvrtcAddNameExpression, (nvrtc_program program, const char *name))                               \
    X(true, nvrtcCompileProgram, (nvrtc_program program, int count, const char *const *options))             \
    X(true, nvrtcGetProgramLogSize, (nvrtc_program program, size_t * size))                                  \
    X(true, nvrtcGetProgramLog, (nvrtc_program program, char *log))                                          \
    X(true, nvrtcGetLoweredName, (nvrtc_program program, const char *name, const char **symbol))             \
    X(true, nvrtcGetPTXSize, (nvrtc_program program, size_t * size))                                         \
    X(true, nvrtcGetPTX, (nvrtc_program program, char *ptx))                                                 \
    X(false, nvrtcGetCUBINSize, (nvrtc_program program, size_t * size))                                      \
    X(false, nvrtcGetCUBIN, (nvrtc_program program, char *cubin))

struct nvrtc {
#define X(required, name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    NVRTC_FUNCTIONS(X)
#undef X
    const char *(*nvrtcGetErrorString)(int result);
    int architecture;       /* the newest that it compiles for and the card runs */
    char headers[PATH_MAX]; /* the folder with cuda_fp16.h that came with it, or "" */
};

/* Opens the newest that suits the driver, whose version is such as 12040, and the card. */
bool nvrtc_open(struct nvrtc *nvrtc, int driver_version, int sm);

#endif
