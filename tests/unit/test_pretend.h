/* What the tests that call the pretend driver directly share. */
#ifndef BERTH_TEST_PRETEND_H
#define BERTH_TEST_PRETEND_H

#include "dynlib/cuda.h"
#include "support/pretend/controls.h"
#include "test_asserts.h"

#include <ftw.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define assert_done(call) assert_int_equal(call, CUDA_SUCCESS)

static struct cuda cuda;
static char jit_log[512], fact_folder[PATH_MAX];
static const struct pretend_controls *pretend;

/* `name` is such as "card1/mapping". */
static inline void set_fact(const char *name, const char *value)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fact_folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(value, file);
    assert_int_equal(fclose(file), 0);
}

/* A group's set-up. */
static inline int pretend_two_cards(void **state)
{
    (void)state;
    if (!(pretend = find_pretend_controls()))
        fail_msg("this test needs the pretend driver on LD_LIBRARY_PATH, as ctest puts it");
    const char *temporary = getenv("TMPDIR");
    snprintf(fact_folder, sizeof fact_folder, "%s/berth-pretend-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(fact_folder));
    for (int card = 0; card < 2; card++) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/card%d", fact_folder, card);
        assert_int_equal(mkdir(path, 0700), 0);
    }
    set_fact("cards", "2");
    unsetenv("CUDA_VISIBLE_DEVICES");
    return setenv("PRETEND_DRIVER", fact_folder, 1);
}

static inline int remove_fact(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static inline int stop_pretending(void **state)
{
    (void)state;
    return nftw(fact_folder, remove_fact, 4, FTW_DEPTH | FTW_PHYS);
}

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
