/* Puts our functions in the loader's tables: in a library's symbols for those who bind later, and in the offset tables
 * of those who have. */
#include "trace/divert.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define IS_BINDING(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_BINDING(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

enum {
    MOST_BINDINGS = 128
};

struct diversion {
    const char *name;
    void *ours;
    void *theirs; /* NULL: whatever the name is bound to */
};

struct hunt {
    const struct diversion *diversions;
    bool (*wants)(const char *object);
    struct {
        const char *object;
        uintptr_t *place;
        void *ours;
    } found[MOST_BINDINGS];
    size_t count;
};

struct page {
    uintptr_t start, size, address;
    int protection;
};

static int find_protection(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct page *page = user;
    bool is_sealed = false;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        if (page->address < start || page->address >= end)
            continue;
        if (part->p_type == PT_LOAD)
            page->protection =
                PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) | (part->p_flags & PF_X ? PROT_EXEC : 0);
        is_sealed |= part->p_type == PT_GNU_RELRO && page->start + page->size <= end;
    }
    if (is_sealed)
        page->protection = PROT_READ;
    return page->protection;
}

static void overwrite(uintptr_t *place, uintptr_t value)
{
    uintptr_t size = (uintptr_t)getpagesize();
    struct page page = {(uintptr_t)place & -size, size, (uintptr_t)place};
    if (!dl_iterate_phdr(find_protection, &page) || mprotect((void *)page.start, size, page.protection | PROT_WRITE))
        return;
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
    mprotect((void *)page.start, size, page.protection);
}

static uintptr_t entry_of(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            for (const Elf64_Dyn *entry = (void *)(object->dlpi_addr + part->p_vaddr); entry->d_tag; entry++)
                if (entry->d_tag == tag)
                    return entry->d_un.d_val;
    return 0;
}

/* The loader makes these absolute, unless the section is read-only. */
static const void *table_of(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    uintptr_t address = entry_of(object, tag);
    return (const void *)(address && address < object->dlpi_addr ? object->dlpi_addr + address : address);
}

static void hunt_in(struct hunt *hunt, const struct dl_phdr_info *object, const Elf64_Rela *table, size_t first,
                    size_t bytes)
{
    const Elf64_Sym *symbols = table_of(object, DT_SYMTAB);
    const char *names = table_of(object, DT_STRTAB);
    for (size_t i = first; table && symbols && names && i < bytes / sizeof(*table); i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        if (!IS_BINDING(ELF64_R_TYPE(table[i].r_info)) || symbol->st_shndx != SHN_UNDEF)
            continue;
        uintptr_t *place = (uintptr_t *)(object->dlpi_addr + table[i].r_offset);
        for (const struct diversion *wanted = hunt->diversions; wanted->name; wanted++)
            if ((!wanted->theirs || *place == (uintptr_t)wanted->theirs) && hunt->count < MOST_BINDINGS &&
                strcmp(names + symbol->st_name, wanted->name) == 0)
                hunt->found[hunt->count++] = (__typeof__(*hunt->found)){object->dlpi_name, place, wanted->ours};
    }
}

static int hunt_in_object(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct hunt *hunt = user;
    if (hunt->wants && !hunt->wants(object->dlpi_name))
        return 0;
    hunt_in(hunt, object, table_of(object, DT_JMPREL), 0, entry_of(object, DT_PLTRELSZ));
    hunt_in(hunt, object, table_of(object, DT_RELA), entry_of(object, DT_RELACOUNT), entry_of(object, DT_RELASZ));
    return 0;
}

static void rebind(const struct diversion *diversions, bool (*wants)(const char *object))
{
    struct hunt hunt = {diversions, wants};
    dl_iterate_phdr(hunt_in_object, &hunt);
    for (size_t i = 0; i < hunt.count; i++) {
        /* This waits for a thread that is still loading the object. */
        void *object = dlopen(*hunt.found[i].object ? hunt.found[i].object : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (object) {
            overwrite(hunt.found[i].place, (uintptr_t)hunt.found[i].ours);
            dlclose(object);
        }
    }
}

#define PROFILER_CALLS(X)                     \
    X(cuptiSubscribe)                         \
    X(cuptiSubscribe_v2)                      \
    X(cuptiActivityRegisterCallbacks)         \
    X(cuptiActivityRegisterCallbacks_v2)      \
    X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiActivitySetAttribute)              \
    X(cuptiActivitySetAttribute_v2)           \
    X(cuptiActivityEnable)                    \
    X(cuptiProfilerInitialize)                \
    X(cuptiFinalize)

static void (*before_profiler)(void), (*before_exit)(void);

/* None has more than six arguments, and all those are passed in the integer registers. */
#define X(name)                                                                                           \
    static int (*their_##name)(void *, void *, void *, void *, void *, void *);                           \
    static int our_##name(void *first, void *second, void *third, void *fourth, void *fifth, void *sixth) \
    {                                                                                                     \
        before_profiler();                                                                                \
        return their_##name(first, second, third, fourth, fifth, sixth);                                  \
    }
PROFILER_CALLS(X)
#undef X

void divert_profilers(const char *cupti_path, void (*before)(void))
{
    void *library = dlopen(cupti_path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    before_profiler = before;
#define X(name) their_##name = (__typeof__(their_##name))dlsym(library, #name);
    PROFILER_CALLS(X)
#undef X
#define X(name) {#name, (void *)our_##name, (void *)their_##name},
    struct diversion all[] = {PROFILER_CALLS(X){NULL}}, *kept = all;
#undef X
    for (const struct diversion *call = all; call->name; call++) {
        Dl_info found;
        Elf64_Sym *symbol = NULL;
        if (!call->theirs)
            continue;
        if (dladdr1(call->theirs, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
            strcmp(found.dli_sname, call->name) == 0)
            overwrite(&symbol->st_value, symbol->st_value + (uintptr_t)call->ours - (uintptr_t)call->theirs);
        *kept++ = *call;
    }
    kept->name = NULL;
    rebind(all, NULL);
    dlclose(library);
}

static void our_exit(int status)
{
    before_exit();
    _exit(status);
}

static bool is_program_or_python(const char *object)
{
    return !*object || strstr(object, "/libpython3");
}

void divert_exit(void (*before)(void))
{
    before_exit = before;
    rebind((const struct diversion[]){{"_exit", (void *)our_exit}, {"_Exit", (void *)our_exit}, {NULL}},
           is_program_or_python);
}
