/* A target gives any bytes to one parser, and the result to the code that uses it. It returns, or it has found a fault.
 */
#ifndef BERTH_TESTS_FUZZ_H
#define BERTH_TESTS_FUZZ_H

#include "base/environment.h"
#include "diagnose/report.h"

/* `bytes` is a heap block of exactly `size`, so that the sanitizer sees a read past its end. */
struct input {
    struct arena *arena;
    const unsigned char *bytes;
    size_t size;
};

#define FUZZ_TARGETS(X) \
    X(elf)              \
    X(fatbin)           \
    X(loader_cache)     \
    X(batch_script)     \
    X(startup_file)     \
    X(npy)              \
    X(leases)           \
    X(slurm_replies)    \
    X(trace_record)     \
    X(kernel_name)      \
    X(requirements) X(values) X(shell_words) X(log) X(settings) X(profile) X(python_files) X(java_files) X(notebook)

#define DECLARE_TARGET(name) void fuzz_##name(struct input input);
FUZZ_TARGETS(DECLARE_TARGET)

/* Ends the process, with a list of the targets, unless there is one of this name. */
void fuzz_choose(const char *name);
void fuzz_once(const unsigned char *bytes, size_t size);

/* For what must hold of any result. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_broken(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_broken(const char *condition, const char *file, int line);

/* Reads a string to its end, as its user would. NULL will do. */
void fuzz_read(const char *text);
void fuzz_read_all(strings texts);
/* A descriptor of a file in memory that holds the input, until the next call. */
int fuzz_descriptor(struct input input);
void fuzz_read_report(const struct report *report);
/* The input with a NUL after it. */
char *fuzz_text(struct input input);
/* What comes before the next form feed, which is then taken off `input`. For a target that needs several texts. */
struct input fuzz_take_part(struct input *input);
/* Writes a file, and the folders above it, under the working folder, which is the process's own. Returns `name`. */
const char *fuzz_file(struct input input, const char *name);
struct input fuzz_input_of(struct arena *arena, const char *text);
/* HOME is the working folder, and PATH its bin. */
environment fuzz_variables(struct arena *arena);

#endif
