/* write_ptx DIR: writes the checks' kernels as DIR/NAME.ptx, for ptxas to judge, and as DIR/TARGET/NAME.ptx generated
 * ones that have every operation and every way of writing a program. */
#include "runtime/gpu/fuse/form.h"
#include "runtime/gpu/ptx.h"
#include "support/sketch.h"
#include "verify/kernels.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool save(const char *folder, const char *name, const char *text)
{
    char *path = NULL;
    if (asprintf(&path, "%s/%s.ptx", folder, name) < 0)
        return false;
    FILE *file = fopen(path, "we");
    bool saved = file && fputs(text, file) >= 0;
    if (file && fclose(file) != 0)
        saved = false;
    if (!saved)
        perror(path);
    free(path);
    return saved;
}

#define FUNCTIONS "exp expm1 log log1p tanh sigmoid erf sin cos rsqrt sqrt floor ceil round b pow c divide "
#define ARITHMETIC "b add b subtract b multiply b minimum b maximum negate abs "

static const struct sketch sketches[] = {
    {"a " FUNCTIONS ARITHMETIC ":bf16 tanh exp :f16 exp :i64 :u8", "01 01 10 0", 2, 0, BERTH_F32},
    {"a " FUNCTIONS ARITHMETIC ":u8 :bool", "0 0 0 -", 1, 0, BERTH_F64},
    {"a " ARITHMETIC "b quotient b remainder :i64 take:c :i64 index:d quotient 1 random:bf16", "0 0 0 0 0", 1, 0,
     BERTH_I32},
    {"a b less a b less_equal and a b equal or a b not_equal or not a c:u8 :f16 select", "0 0 0 0", 1, 0, BERTH_F16},
    {"a =x argmax x min :i64 add", "0 120", 1, 2, BERTH_F64},
    {"a =x x argmin :f64 subtract =y y sum divide :bf16", "01 01", 1, 1, BERTH_F64},
    {"a =x x max subtract b add", "01 01 1", 1, 1, BERTH_BF16},
};

static bool write_kernel(const char *folder, const char *name, const struct kernel *kernel)
{
    char *text = NULL;
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) {
        perror(folder);
        return false;
    }
    if (ptx_write_kernel(kernel, &text) != BERTH_OK) {
        fprintf(stderr, "%s\n", berth_last_error());
        return false;
    }
    bool saved = save(folder, name, text);
    free(text);
    return saved;
}

static bool write_programs(const char *parent, int target)
{
    char *folder = NULL, name[32];
    if (asprintf(&folder, "%s/%d", parent, target) < 0)
        return false;
    bool written = true;
    for (size_t i = 0; written && i < sizeof(sketches) / sizeof(*sketches); i++) {
        struct fused work = {.lengths = {9, 9, 9}};
        struct form form;
        int64_t spans[PROGRAM_OPERANDS];
        int order[SPACE_AXES];
        sketch_work(&sketches[i], 1, &work, spans);
        form_choose(&work, &form, order);
        struct kernel kernel = form_kernel(&form, target);
        snprintf(name, sizeof(name), "%s-%zu", kernel.name, i);
        written = write_kernel(folder, name, &kernel);
    }
    free(folder);
    return written;
}

int main(int count, char **arguments)
{
    static const int targets[] = {0, 70, 80, 90};
    if (count != 2) {
        fputs("usage: write_ptx DIR\n", stderr);
        return 2;
    }
    for (int i = 0; i < KERNEL_COUNT; i++)
        if (!write_kernel(arguments[1], verify_kernels[i].name, &verify_kernels[i]))
            return 1;
    for (size_t i = 0; i < sizeof(targets) / sizeof(*targets); i++)
        if (!write_programs(arguments[1], targets[i]))
            return 1;
    return 0;
}
