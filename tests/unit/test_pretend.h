/* What the tests that call the pretend driver directly share. */
#ifndef BERTH_TEST_PRETEND_H
#define BERTH_TEST_PRETEND_H

#include "dynlib/cuda.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define assert_done(call) assert_int_equal(call, CUDA_SUCCESS)

static struct cuda cuda;
static char jit_log[512];

static inline int open_card(int device, cuda_context *context)
{
    struct error error;
    if (!cuda.cuInit && !cuda_open_compute(&cuda, &error))
        return -1;
    return cuda.cuInit(0) || cuda.cuDevicePrimaryCtxRetain(context, device) || cuda.cuCtxSetCurrent(*context);
}

static inline int load_text(const char *text, cuda_module *module)
{
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {jit_log, (void *)sizeof jit_log};
    return cuda.cuModuleLoadDataEx(module, text, 2, options, values);
}

/* Loads a kernel, `test`, around the body. %data is its one parameter, and %mine is 8 bytes on for each thread. */
static inline int load_body(const char *body, cuda_module *module)
{
    char text[4096];
    snprintf(text, sizeof text,
             ".version 8.0\n.target sm_90\n.address_size 64\n"
             ".extern .shared .align 16 .b8 dynamic[];\n"
             ".const .u32 table[3] = {5, 6, 7};\n"
             ".visible .entry test(.param .u64 data)\n{\n"
             ".reg .pred %%p<3>; .reg .b16 %%h<3>; .reg .b32 %%r<12>, %%thread; .reg .b64 %%d<3>, %%data, %%mine;\n"
             "ld.param.u64 %%data, [data]; mov.u32 %%thread, %%tid.x; mad.wide.u32 %%mine, %%thread, 8, %%data;\n"
             "%s\n}\n",
             body);
    return load_text(text, module);
}

#endif
