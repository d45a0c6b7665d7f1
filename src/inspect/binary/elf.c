/* The headers and the dynamic section of an ELF file. */
#include "inspect/binary/elf.h"

#include "base/limit.h"
#include "base/platform.h"

#include <stdalign.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#error "berth knows the loaders of x86-64 and aarch64"
#endif

/* Far above any real file, and low enough that a hostile one ends quickly. */
#define MOST_NEEDED 4096
#define MOST_VERSIONS 4096
#define MOST_SYMBOLS 4000000
#define MOST_RELOCATIONS 8000000 /* that may name a symbol */

const void *elf_bytes(const struct elf *elf, uint64_t offset, uint64_t size, size_t alignment)
{
    return offset <= elf->size && size <= elf->size - offset && offset % alignment == 0 ? elf->bytes + offset : NULL;
}

static const Elf64_Phdr *elf_segments(const struct elf *elf, size_t *count)
{
    const Elf64_Ehdr *header = (const void *)elf->bytes;
    const Elf64_Phdr *segments =
        elf_bytes(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), alignof(Elf64_Phdr));
    *count = segments ? header->e_phnum : 0;
    return segments;
}

const unsigned char *elf_at_address(const struct elf *elf, uint64_t address, size_t *available)
{
    size_t count;
    const Elf64_Phdr *segments = elf_segments(elf, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t into = address - segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && address >= segments[i].p_vaddr && into < segments[i].p_filesz) {
            *available = segments[i].p_filesz - into;
            return elf_bytes(elf, segments[i].p_offset + into, *available, 1);
        }
    }
    *available = 0;
    return NULL;
}

const Elf64_Shdr *elf_section(const struct elf *elf, const char *name)
{
    const Elf64_Ehdr *header = (const void *)elf->bytes;
    const Elf64_Shdr *sections =
        elf_bytes(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), alignof(Elf64_Shdr));
    if (!sections || header->e_shstrndx >= header->e_shnum)
        return NULL;
    const Elf64_Shdr *table = &sections[header->e_shstrndx];
    const char *names = elf_bytes(elf, table->sh_offset, table->sh_size, 1);
    size_t size = strlen(name) + 1;
    for (size_t i = 0; names && i < header->e_shnum; i++)
        if (sections[i].sh_type != SHT_NOBITS && sections[i].sh_name + size <= table->sh_size &&
            memcmp(names + sections[i].sh_name, name, size) == 0)
            return &sections[i];
    return NULL;
}

const char *elf_string(const struct elf *elf, uint64_t offset)
{
    return offset < elf->tables.strings_size ? elf->tables.strings + offset : NULL;
}

static bool refuse(struct elf *elf, enum elf_state state, const char *trouble)
{
    elf->state = state;
    elf->trouble = trouble;
    return false;
}

static bool is_within(struct arena *arena, struct elf *elf, size_t count, size_t most, const char *things)
{
    return count <= most ||
           refuse(elf, ELF_DAMAGED, text_format(arena, "has more than %zu %s" THE_LIMIT, most, things));
}

static const char *processor_name(unsigned machine)
{
    switch (machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_AARCH64:
        return "aarch64";
    case EM_PPC64:
        return "ppc64";
    case EM_RISCV:
        return "RISC-V";
    case EM_CUDA:
        return "a GPU";
    default:
        return "another processor";
    }
}

static bool read_header(struct arena *arena, struct elf *elf)
{
    if (elf->size < SELFMAG || memcmp(elf->bytes, ELFMAG, SELFMAG) != 0)
        return refuse(elf, ELF_NOT_ELF, elf->size ? "is not an ELF file" : "is empty");
    const Elf64_Ehdr *header = elf_bytes(elf, 0, sizeof(*header), 1);
    if (!header)
        return refuse(elf, ELF_DAMAGED, "is cut short");
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return refuse(elf, ELF_FOREIGN, "is a 32-bit file");
    if (header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_machine != OWN_MACHINE)
        return refuse(elf, ELF_FOREIGN,
                      text_format(arena, "is built for %s, and this machine is %s", processor_name(header->e_machine),
                                  processor_name(OWN_MACHINE)));
    if (header->e_type != ET_DYN && header->e_type != ET_EXEC)
        return refuse(elf, ELF_DAMAGED, "is neither a program nor a shared library");
    if (header->e_ident[EI_VERSION] != EV_CURRENT || header->e_phentsize != sizeof(Elf64_Phdr) || !header->e_phnum)
        return refuse(elf, ELF_DAMAGED, "has a damaged header");
    elf->is_program = elf->refuses_dlopen = header->e_type == ET_EXEC;
    elf->lacks_end = header->e_shnum && !elf_bytes(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), 1);
    return true;
}

static bool read_segments(struct arena *arena, struct elf *elf, const Elf64_Phdr **dynamic)
{
    size_t count, loads = 0;
    const Elf64_Phdr *segments = elf_segments(elf, &count);
    if (!segments)
        return refuse(elf, ELF_DAMAGED, "is cut short or has a damaged header");
    /* On x86-64 a file that does not say is taken to want one. */
    elf->wants_executable_stack = OWN_MACHINE == EM_X86_64;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        const char *content = elf_bytes(elf, segment->p_offset, segment->p_filesz, 1);
        if (segment->p_type == PT_LOAD && segment->p_filesz && !content)
            return refuse(elf, ELF_DAMAGED,
                          text_format(arena, "is cut short: it has %zu bytes and needs at least %llu", elf->size,
                                      (unsigned long long)segment->p_offset + segment->p_filesz));
        /* Many aarch64 machines have pages of 64 KiB, and tools that rewrite a file may count on 4. */
        if (segment->p_type == PT_LOAD && (segment->p_vaddr - segment->p_offset) % (unsigned)getpagesize())
            return refuse(
                elf, ELF_DAMAGED,
                text_format(arena, "is not laid out for this machine's pages of %d KiB", getpagesize() >> 10));
        loads += segment->p_type == PT_LOAD;
        if (segment->p_type == PT_DYNAMIC)
            *dynamic = segment;
        if (segment->p_type == PT_GNU_STACK)
            elf->wants_executable_stack = segment->p_flags & PF_X;
        if (segment->p_type == PT_INTERP) {
            if (!content || segment->p_filesz < 2 || content[segment->p_filesz - 1])
                return refuse(elf, ELF_DAMAGED, "has a damaged loader name");
            elf->interpreter = content;
        }
    }
    return loads || refuse(elf, ELF_DAMAGED, "has nothing to load");
}

/* `count` gets how many items of this size there is room for. */
static const void *table_at(const struct elf *elf, uint64_t address, size_t size, size_t alignment, size_t *count)
{
    const unsigned char *table = address ? elf_at_address(elf, address, count) : NULL;
    if (!table || (uintptr_t)table % alignment || *count < size) {
        *count = 0;
        return NULL;
    }
    *count /= size;
    return table;
}

#define ITEM_AT(elf, address, type, count) \
    ((const type *)table_at((elf), (address), sizeof(type), alignof(type), (count)))

static bool read_version_needs(struct arena *arena, struct elf *elf, uint64_t address)
{
    size_t room;
    while (address) {
        const Elf64_Verneed *file = ITEM_AT(elf, address, Elf64_Verneed, &room);
        if (!file || !elf_string(elf, file->vn_file))
            return false;
        for (uint64_t at = address + file->vn_aux; at;) {
            const Elf64_Vernaux *need = ITEM_AT(elf, at, Elf64_Vernaux, &room);
            if (!need || !elf_string(elf, need->vna_name) ||
                !is_within(arena, elf, elf->version_needs.count + 1, MOST_VERSIONS, "symbol versions"))
                return false;
            PUSH(arena, elf->version_needs,
                 {elf_string(elf, file->vn_file), elf_string(elf, need->vna_name), need->vna_other & 0x7fffU,
                  need->vna_flags & VER_FLG_WEAK});
            at = need->vna_next ? at + need->vna_next : 0;
        }
        address = file->vn_next ? address + file->vn_next : 0;
    }
    return true;
}

static bool read_version_names(struct arena *arena, struct elf *elf, uint64_t address)
{
    size_t room;
    for (size_t seen = 1; address; seen++) {
        const Elf64_Verdef *version = ITEM_AT(elf, address, Elf64_Verdef, &room);
        const Elf64_Verdaux *name = version ? ITEM_AT(elf, address + version->vd_aux, Elf64_Verdaux, &room) : NULL;
        if (!name || !elf_string(elf, name->vda_name) ||
            !is_within(arena, elf, version->vd_ndx > seen ? version->vd_ndx : seen, MOST_VERSIONS, "symbol versions"))
            return false;
        while (elf->version_names.count <= version->vd_ndx)
            PUSH(arena, elf->version_names, NULL);
        elf->version_names.items[version->vd_ndx] = elf_string(elf, name->vda_name);
        address = version->vd_next ? address + version->vd_next : 0;
    }
    return true;
}

struct dynamic {
    const Elf64_Dyn *entries;
    size_t count;
};

static uint64_t value_of(struct dynamic dynamic, int64_t tag)
{
    for (size_t i = 0; i < dynamic.count; i++)
        if (dynamic.entries[i].d_tag == tag)
            return dynamic.entries[i].d_un.d_val;
    return 0;
}

static bool read_tables(struct arena *arena, struct elf *elf, struct dynamic dynamic)
{
    struct elf_tables *tables = &elf->tables;
    size_t room;
    tables->strings = ITEM_AT(elf, value_of(dynamic, DT_STRTAB), char, &room);
    tables->strings_size = value_of(dynamic, DT_STRSZ) < room ? value_of(dynamic, DT_STRSZ) : room;
    /* Every string must end inside the table. */
    while (tables->strings_size && tables->strings[tables->strings_size - 1])
        tables->strings_size--;

    tables->symbols = ITEM_AT(elf, value_of(dynamic, DT_SYMTAB), Elf64_Sym, &tables->symbol_room);
    tables->symbol_versions = ITEM_AT(elf, value_of(dynamic, DT_VERSYM), Elf64_Half, &room);
    if (tables->symbol_versions && room < tables->symbol_room)
        tables->symbol_room = room;
    if (tables->symbol_room > MOST_SYMBOLS)
        tables->symbol_room = MOST_SYMBOLS;
    tables->gnu_hash = ITEM_AT(elf, value_of(dynamic, DT_GNU_HASH), uint32_t, &tables->hash_words);
    if (!tables->gnu_hash)
        tables->sysv_hash = ITEM_AT(elf, value_of(dynamic, DT_HASH), uint32_t, &tables->hash_words);

    static const int64_t tags[2][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t i = 0; i < COUNT(tags); i++) {
        size_t count = value_of(dynamic, tags[i][1]) / sizeof(Elf64_Rela);
        tables->relocations[i] = ITEM_AT(elf, value_of(dynamic, tags[i][0]), Elf64_Rela, &room);
        if (count > room)
            return false;
        /* The relative ones come first, and name no symbol. */
        size_t relative = i == 0 && value_of(dynamic, DT_RELACOUNT) <= count ? value_of(dynamic, DT_RELACOUNT) : 0;
        tables->relocation_counts[i] = count - relative;
        if (!is_within(arena, elf, count - relative, MOST_RELOCATIONS, "relocations"))
            return false;
        if (relative)
            tables->relocations[i] += relative;
    }

    const uint32_t *hash = tables->gnu_hash;
    if (hash && (tables->hash_words < 4 || !hash[2] || 4 + 2 * (uint64_t)hash[2] + hash[0] > tables->hash_words))
        return false;
    hash = tables->sysv_hash;
    if (hash && (tables->hash_words < 2 || 2 + (uint64_t)hash[0] + hash[1] > tables->hash_words))
        return false;
    const uint32_t *either = hash ? hash : tables->gnu_hash;
    return tables->strings_size && tables->symbols &&
           (!either || is_within(arena, elf, either[1], MOST_SYMBOLS, "symbols"));
}

static bool read_dynamic(struct arena *arena, struct elf *elf, const Elf64_Phdr *segment)
{
    struct dynamic dynamic = {0};
    size_t room;
    dynamic.entries = ITEM_AT(elf, segment->p_vaddr, Elf64_Dyn, &room);
    while (dynamic.count < room && dynamic.entries[dynamic.count].d_tag != DT_NULL)
        if (!is_within(arena, elf, ++dynamic.count, (size_t)2 * MOST_NEEDED, "entries in its dynamic section"))
            return false;
    if (!read_tables(arena, elf, dynamic))
        return false;
    for (const Elf64_Dyn *entry = dynamic.entries; entry < dynamic.entries + dynamic.count; entry++) {
        const char *text = elf_string(elf, entry->d_un.d_val);
        if (entry->d_tag == DT_NEEDED &&
            (!text || !is_within(arena, elf, elf->needed.count + 1, MOST_NEEDED, "needed libraries")))
            return false;
        if (entry->d_tag == DT_NEEDED)
            PUSH(arena, elf->needed, text);
        elf->soname = entry->d_tag == DT_SONAME ? text : elf->soname;
        elf->rpath = entry->d_tag == DT_RPATH ? text : elf->rpath;
        elf->runpath = entry->d_tag == DT_RUNPATH ? text : elf->runpath;
        elf->binds_now |= entry->d_tag == DT_BIND_NOW;
    }
    if (elf->runpath)
        elf->rpath = NULL; /* as the loader has it */
    uint64_t flags = value_of(dynamic, DT_FLAGS_1);
    elf->binds_now |= (flags & DF_1_NOW) || (value_of(dynamic, DT_FLAGS) & DF_BIND_NOW);
    elf->no_default_paths = flags & DF_1_NODEFLIB;
    elf->refuses_dlopen |= (flags & DF_1_PIE) != 0;
    elf->is_program |= (flags & DF_1_PIE) || (elf->interpreter && !elf->soname);
    elf->is_dynamic = true;
    return read_version_needs(arena, elf, value_of(dynamic, DT_VERNEED)) &&
           read_version_names(arena, elf, value_of(dynamic, DT_VERDEF));
}

void elf_parse(struct arena *arena, struct elf *elf)
{
    const Elf64_Phdr *dynamic = NULL;
    if (!read_header(arena, elf) || !read_segments(arena, elf, &dynamic))
        return;
    if (dynamic && !read_dynamic(arena, elf, dynamic)) {
        elf->needed.count = 0;
        refuse(elf, ELF_DAMAGED, text_or(elf->trouble, "has a damaged dynamic section"));
    }
}

bool elf_defines_version(const struct elf *elf, const char *name)
{
    EACH (defined, elf->version_names)
        if (text_is(*defined, name))
            return true;
    return false;
}

struct version elf_newest_version(const struct elf *elf, const char *prefix)
{
    struct version newest = {0};
    EACH (name, elf->version_names) {
        struct version version = version_parse(text_starts(*name, prefix) ? *name + strlen(prefix) : NULL);
        if (version_compare(version, newest) > 0)
            newest = version;
    }
    return newest;
}
