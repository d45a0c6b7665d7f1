/* An ELF file, read in place. Every offset is checked against the file, so a hostile one can only be refused. */
#ifndef BERTH_INSPECT_BINARY_ELF_H
#define BERTH_INSPECT_BINARY_ELF_H

#include "base/text.h"
#include "compat/version.h"

#include <elf.h>

enum elf_state {
    ELF_SOUND,
    ELF_ABSENT,  /* also where it may not be read: the loader passes over it */
    ELF_LOOP,    /* a loop of links */
    ELF_FOREIGN, /* for another processor or word size: the loader passes over it */
    ELF_NOT_ELF, /* the loader stops at it, as at a damaged one */
    ELF_DAMAGED,
    ELF_UNMAPPED, /* berth had no address space for it, and knows nothing of it */
};

struct elf_version_need {
    const char *file, *name;
    unsigned index;
    bool weak;
};

struct elf {
    enum elf_state state;
    const char *trouble; /* in words, unless it is sound: "is cut short" */
    const unsigned char *bytes;
    size_t size;
    const char *path; /* by which it was first opened */
    int descriptor;   /* kept only for a member of an archive; else -1 */
    bool setuid, on_noexec_mount;
    bool lacks_end; /* it is cut short after the last byte that the loader reads */

    bool is_program, is_dynamic, binds_now, no_default_paths, wants_executable_stack, refuses_dlopen;
    const char *interpreter, *soname, *rpath, *runpath;
    strings needed;
    LIST(struct elf_version_need) version_needs;
    LIST(const char *) version_names; /* of its own versions, by index; NULL for a gap */

    struct elf_tables {
        const char *strings;
        size_t strings_size;
        const Elf64_Sym *symbols;
        const Elf64_Half *symbol_versions;
        size_t symbol_room; /* how many of both fit in the file */
        const uint32_t *gnu_hash, *sysv_hash;
        size_t hash_words;                /* how many lie between the table's start and its segment's end */
        const Elf64_Rela *relocations[2]; /* the eager ones, and the PLT's */
        size_t relocation_counts[2];
    } tables;

    /* Filled in on demand, and kept for the next analysis. */
    struct gpu_code *gpu_code;
    LIST(const struct elf *) providers; /* these define all that it imports */
    bool providers_known;
};

/* Fills in `elf` from its `bytes` and `size`. */
void elf_parse(struct arena *arena, struct elf *elf);
/* NULL unless `size` bytes lie in the file at `offset`, aligned as asked. */
const void *elf_bytes(const struct elf *elf, uint64_t offset, uint64_t size, size_t alignment);
/* The bytes at a load address, and how many follow in that segment. */
const unsigned char *elf_at_address(const struct elf *elf, uint64_t address, size_t *available);
const Elf64_Shdr *elf_section(const struct elf *elf, const char *name);
const char *elf_string(const struct elf *elf, uint64_t offset);

bool elf_defines_version(const struct elf *elf, const char *name);
/* The highest of the versions whose names start with `prefix`, such as "GLIBC_". */
struct version elf_newest_version(const struct elf *elf, const char *prefix);

#endif
