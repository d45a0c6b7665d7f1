/* The table of targets, and what they share. */
#include "fuzz.h"

#include "base/path.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TARGET_ROW(name) {#name, fuzz_##name},
static const struct target {
    const char *name;
    void (*run)(struct input input);
} targets[] = {FUZZ_TARGETS(TARGET_ROW)}, *chosen;

void fuzz_choose(const char *name)
{
    for (chosen = targets; chosen < targets + COUNT(targets); chosen++)
        if (text_is(name, chosen->name))
            return;
    fputs("The targets are:", stderr);
    for (size_t i = 0; i < COUNT(targets); i++)
        fprintf(stderr, " %s", targets[i].name);
    fputs("\n", stderr);
    exit(2);
}

static char working_folder[4096];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_working_folder(void)
{
    nftw(working_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void enter_working_folder(void)
{
    snprintf(working_folder, sizeof(working_folder), "%s/berth-fuzz-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    REQUIRE(mkdtemp(working_folder) && chdir(working_folder) == 0);
    atexit(remove_working_folder);
}

void fuzz_once(const unsigned char *bytes, size_t size)
{
    if (!*working_folder)
        enter_working_folder();
    struct arena arena = {0};
    unsigned char *exact = arena_alloc(&arena, size, 1);
    if (size)
        memcpy(exact, bytes, size);
    chosen->run((struct input){&arena, exact, size});
    arena_free(&arena);
}

void fuzz_broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void fuzz_read(const char *text)
{
    static volatile size_t total;
    total += text ? strlen(text) : 0;
    (void)total;
}

void fuzz_read_all(strings texts)
{
    EACH (text, texts)
        fuzz_read(*text);
}

int fuzz_descriptor(struct input input)
{
    static int descriptor = -1;
    if (descriptor < 0)
        descriptor = (int)syscall(SYS_memfd_create, "input", 0);
    REQUIRE(pwrite(descriptor, input.bytes, input.size, 0) == (ssize_t)input.size);
    REQUIRE(ftruncate(descriptor, (off_t)input.size) == 0);
    return descriptor;
}

void fuzz_read_report(const struct report *report)
{
    EACH (entry, report->findings) {
        const struct finding *finding = *entry;
        REQUIRE(finding->summary && *finding->summary);
        const char *texts[] = {finding->subject,     finding->summary,    finding->fix.text,
                               finding->fix.command, finding->place.text, finding->place.mended};
        fuzz_read_all((strings){texts, COUNT(texts)});
        fuzz_read_all(finding->evidence);
    }
}

char *fuzz_text(struct input input)
{
    return text_slice(input.arena, (const char *)input.bytes, input.size);
}

struct input fuzz_take_part(struct input *input)
{
    const unsigned char *end = memchr(input->bytes, '\f', input->size);
    struct input part = {input->arena, input->bytes, end ? (size_t)(end - input->bytes) : input->size};
    input->bytes += part.size + (end != NULL);
    input->size -= part.size + (end != NULL);
    return part;
}

const char *fuzz_file(struct input input, const char *name)
{
    int file = open(name, O_WRONLY | O_CLOEXEC);
    for (const char *slash = name; file < 0 && (slash = strchr(slash + 1, '/'));)
        mkdir(text_slice(input.arena, name, (size_t)(slash - name)), 0700);
    file = file < 0 ? open(name, O_WRONLY | O_CREAT | O_CLOEXEC, text_has(name, "bin/") ? 0700 : 0600) : file;
    REQUIRE(write(file, input.bytes, input.size) == (ssize_t)input.size && ftruncate(file, (off_t)input.size) == 0);
    close(file);
    return name;
}

struct input fuzz_input_of(struct arena *arena, const char *text)
{
    return (struct input){arena, (const unsigned char *)text, strlen(text)};
}

environment fuzz_variables(struct arena *arena)
{
    environment variables = {0};
    PUSH(arena, variables, text_format(arena, "HOME=%s", working_folder));
    PUSH(arena, variables, text_format(arena, "PATH=%s", path_join(arena, working_folder, "bin")));
    PUSH(arena, variables, "USER=ada");
    return variables;
}
