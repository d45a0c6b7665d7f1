/* ELF files, their fatbins, and the loader's cache. */
#include "../fuzz.h"
#include "inspect/binary/fatbin.h"
#include "inspect/binary/loader_cache.h"
#include "inspect/binary/symbols.h"

static void judge_gpu_code(struct arena *arena, const struct gpu_code *code)
{
    if (!code)
        return;
    fuzz_read(code->damage);
    fuzz_read(gpu_code_text(arena, code));
    fuzz_read(version_text(arena, code->runtime));
    (void)gpu_code_is_empty(code);
    static const int cards[] = {52, 86, 90, 103, 120};
    for (size_t i = 0; i < COUNT(cards); i++) {
        struct version ptx = {0};
        struct jit_rules rules = {.no_ptx = i == 0, .only_ptx = i == 1, .no_compiler = i == 3};
        struct driver_level level = driver_level(i % 2 ? VERSION(470, 57) : VERSION(580, 65), (struct version){0});
        REQUIRE(gpu_code_fit(code, cards[i], level, rules, &ptx) <= FIT_CUBIN);
    }
}

static void bind_imports(struct arena *arena, const struct elf *elf)
{
    const unsigned char *bindings = elf_import_bindings(arena, elf);
    struct import_cursor cursor = {0};
    for (struct symbol symbol; elf_next_import(elf, &cursor, &symbol);) {
        const Elf64_Sym *found = elf_find_symbol(elf, &symbol);
        REQUIRE(!found || text_is(elf_string(elf, found->st_name), symbol.name));
        REQUIRE(bindings[symbol.index] <= BOUND_AT_LOAD);
    }
    /* The names that the seeds define, with no version and with each that the file knows. */
    static const char *const names[] = {"first", "second", "shared"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct symbol symbol = symbol_named(names[i]);
        const Elf64_Sym *found = elf_find_symbol(elf, &symbol);
        size_t available;
        const unsigned char *value = found ? elf_at_address(elf, found->st_value, &available) : NULL;
        REQUIRE(!value || (value >= elf->bytes && available <= (size_t)(elf->bytes + elf->size - value)));
        symbol.version = &(struct elf_version_need){.file = "libone.so.1", .name = "ONE_1.0"};
        (void)elf_find_symbol(elf, &symbol);
    }
}

void fuzz_elf(struct input input)
{
    struct elf elf = {.bytes = input.bytes, .size = input.size, .path = "input"};
    elf_parse(input.arena, &elf);
    REQUIRE((elf.state == ELF_SOUND) == !elf.trouble);
    if (elf.state != ELF_SOUND)
        return;
    fuzz_read(elf.interpreter);
    fuzz_read(elf.soname);
    fuzz_read(elf.rpath);
    fuzz_read(elf.runpath);
    fuzz_read_all(elf.needed);
    EACH (need, elf.version_needs) {
        fuzz_read(need->file);
        (void)elf_defines_version(&elf, need->name);
    }
    (void)elf_newest_version(&elf, "ONE_");
    bind_imports(input.arena, &elf);
    if (elf_has_gpu_code(&elf)) {
        elf.descriptor = fuzz_descriptor(input);
        judge_gpu_code(input.arena, elf_gpu_code(input.arena, &elf));
    }
}

/* The input is the section alone, at the end of a sound file, so that no change is spent on the file around it. */
void fuzz_fatbin(struct input input)
{
    struct start {
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        char names[48];
    };
    static const char names[] = "\0.nv_fatbin\0__nv_relfatbin\0.text";
    size_t size = sizeof(struct start) + input.size;
    struct start *file = arena_alloc(input.arena, size, 1);
    file->header = (Elf64_Ehdr){.e_shoff = offsetof(struct start, sections), .e_shnum = COUNT(file->sections)};
    file->sections[0] = (Elf64_Shdr){.sh_offset = offsetof(struct start, names), .sh_size = sizeof(names)};
    memcpy(file->names, names, sizeof(names));
    for (size_t i = 1, name = 1; i < COUNT(file->sections); i++, name += strlen(names + name) + 1)
        file->sections[i] =
            (Elf64_Shdr){.sh_name = (Elf64_Word)name, .sh_offset = sizeof(*file), .sh_size = input.size};
    /* Files with an odd last byte have no second section, for they are the usual ones. */
    if (input.size && input.bytes[input.size - 1] % 2)
        file->sections[2].sh_type = SHT_NOBITS;
    memcpy(file + 1, input.bytes, input.size);
    struct elf elf = {.bytes = (const unsigned char *)file, .size = size};
    elf.descriptor = fuzz_descriptor((struct input){input.arena, elf.bytes, size});
    const struct gpu_code *code = elf_gpu_code(input.arena, &elf);
    REQUIRE(code);
    judge_gpu_code(input.arena, code);
}

void fuzz_loader_cache(struct input input)
{
    struct loader_cache cache = loader_cache_parse(input.arena, input.bytes, input.size);
    strings levels = text_words(input.arena, "x86-64-v3 x86-64-v2", " ");
    EACH (entry, cache.entries) {
        fuzz_read(entry->name);
        fuzz_read(entry->path);
        const char *path = loader_cache_find(&cache, entry->name, levels);
        REQUIRE(path || text_has(entry->path, "/glibc-hwcaps/"));
    }
}
