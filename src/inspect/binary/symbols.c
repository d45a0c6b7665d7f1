/* Symbol look-up. elf_parse has checked that the hash tables' fixed parts lie in the file. */
#include "inspect/binary/symbols.h"

#if defined(__x86_64__)
#define COPY_RELOCATION R_X86_64_COPY
#else
#define COPY_RELOCATION R_AARCH64_COPY
#endif

#define VERSION_HIDDEN 0x8000U

struct symbol symbol_named(const char *name)
{
    uint32_t hash = 5381;
    for (const unsigned char *letter = (const unsigned char *)name; *letter; letter++)
        hash = 33 * hash + *letter;
    return (struct symbol){.name = name, .hash = hash};
}

static bool version_matches(const struct elf *elf, size_t index, const struct symbol *symbol)
{
    if (!elf->tables.symbol_versions)
        return true;
    unsigned version = elf->tables.symbol_versions[index] & ~VERSION_HIDDEN;
    bool hidden = elf->tables.symbol_versions[index] & VERSION_HIDDEN;
    if (!symbol->version)
        return version < 3 || !hidden; /* the oldest version, or the default one */
    if (version <= VER_NDX_GLOBAL)
        return !hidden;
    if (version < elf->version_names.count && elf->version_names.items[version])
        return text_is(elf->version_names.items[version], symbol->version->name);
    /* A program's copy of a library's variable carries the version that the program needs. */
    EACH (need, elf->version_needs)
        if (need->index == version)
            return text_is(need->name, symbol->version->name);
    return false;
}

static const Elf64_Sym *matching(const struct elf *elf, size_t index, const struct symbol *symbol)
{
    const Elf64_Sym *entry = &elf->tables.symbols[index];
    bool defined = entry->st_shndx != SHN_UNDEF && ELF64_ST_BIND(entry->st_info) != STB_LOCAL;
    return defined && text_is(elf_string(elf, entry->st_name), symbol->name) && version_matches(elf, index, symbol)
               ? entry
               : NULL;
}

static const Elf64_Sym *find_by_gnu_hash(const struct elf *elf, const struct symbol *symbol)
{
    const uint32_t *table = elf->tables.gnu_hash, hash = symbol->hash;
    uint32_t buckets = table[0], first = table[1], filter_words = table[2], shift = table[3] & 31;
    uint64_t word, bits = (uint64_t)1 << (hash % 64) | (uint64_t)1 << ((hash >> shift) % 64);
    memcpy(&word, table + 4 + 2 * (size_t)((hash / 64) & (filter_words - 1)), sizeof(word));
    if (!buckets || (word & bits) != bits)
        return NULL;
    size_t chains = 4 + 2 * (size_t)filter_words + buckets, index = table[chains - buckets + hash % buckets];
    for (;
         index && index >= first && index < elf->tables.symbol_room && chains + index - first < elf->tables.hash_words;
         index++) {
        uint32_t link = table[chains + index - first];
        const Elf64_Sym *entry = (link | 1) == (hash | 1) ? matching(elf, index, symbol) : NULL;
        if (entry || (link & 1))
            return entry;
    }
    return NULL;
}

static const Elf64_Sym *find_by_sysv_hash(const struct elf *elf, const struct symbol *symbol)
{
    const uint32_t *table = elf->tables.sysv_hash;
    uint32_t buckets = table[0], count = table[1], hash = 0;
    for (const unsigned char *letter = (const unsigned char *)symbol->name; *letter; letter++) {
        hash = (hash << 4) + *letter;
        hash = (hash ^ (hash & 0xf0000000U) >> 24) & 0x0fffffffU;
    }
    size_t index = buckets ? table[2 + hash % buckets] : 0;
    for (size_t steps = 0; index && index < count && index < elf->tables.symbol_room && steps < count; steps++) {
        const Elf64_Sym *entry = matching(elf, index, symbol);
        if (entry)
            return entry;
        index = table[2 + (size_t)buckets + index];
    }
    return NULL;
}

const Elf64_Sym *elf_find_symbol(const struct elf *elf, const struct symbol *symbol)
{
    if (elf->state != ELF_SOUND)
        return NULL;
    return elf->tables.gnu_hash    ? find_by_gnu_hash(elf, symbol)
           : elf->tables.sysv_hash ? find_by_sysv_hash(elf, symbol)
                                   : NULL;
}

/* One past the last symbol that can be an import. */
static size_t imports_end(const struct elf *elf)
{
    const struct elf_tables *tables = &elf->tables;
    size_t end = tables->sysv_hash ? tables->sysv_hash[1] : tables->gnu_hash ? tables->gnu_hash[1] : 0;
    /* A library's imports come before its hashed symbols. A program's may not, nor those of a file that exports none.
     */
    if (!tables->sysv_hash && (elf->is_program || end <= 1))
        for (size_t kind = 0; kind < COUNT(tables->relocations); kind++)
            for (size_t i = 0; i < tables->relocation_counts[kind]; i++)
                if (ELF64_R_SYM(tables->relocations[kind][i].r_info) >= end)
                    end = ELF64_R_SYM(tables->relocations[kind][i].r_info) + 1;
    return end < tables->symbol_room ? end : tables->symbol_room;
}

static bool describe_import(const struct elf *elf, size_t index, struct symbol *symbol)
{
    const Elf64_Sym *entry = &elf->tables.symbols[index];
    const char *name = elf_string(elf, entry->st_name);
    if (ELF64_ST_BIND(entry->st_info) != STB_GLOBAL || !name || !*name)
        return false;
    *symbol = symbol_named(name);
    symbol->index = index;
    unsigned version = elf->tables.symbol_versions ? elf->tables.symbol_versions[index] & ~VERSION_HIDDEN : 0;
    EACH (need, elf->version_needs)
        if (need->index == version)
            symbol->version = need;
    return true;
}

bool elf_next_import(const struct elf *elf, struct import_cursor *cursor, struct symbol *symbol)
{
    if (!cursor->next)
        *cursor = (struct import_cursor){.next = 1, .end = imports_end(elf)};
    while (cursor->next < cursor->end) {
        size_t index = cursor->next++;
        if (elf->tables.symbols[index].st_shndx == SHN_UNDEF && describe_import(elf, index, symbol))
            return true;
    }
    /* A program defines the variables that it copies from a library, and still needs the library's. */
    while (elf->is_program && cursor->next_relocation < elf->tables.relocation_counts[0]) {
        uint64_t info = elf->tables.relocations[0][cursor->next_relocation++].r_info;
        if (ELF64_R_TYPE(info) == COPY_RELOCATION && ELF64_R_SYM(info) < elf->tables.symbol_room &&
            describe_import(elf, ELF64_R_SYM(info), symbol))
            return true;
    }
    return false;
}

const unsigned char *elf_import_bindings(struct arena *arena, const struct elf *elf)
{
    unsigned char *bindings = arena_alloc(arena, elf->tables.symbol_room, 1);
    for (size_t kind = 0; kind < COUNT(elf->tables.relocations); kind++) {
        for (size_t i = 0; i < elf->tables.relocation_counts[kind]; i++) {
            size_t index = ELF64_R_SYM(elf->tables.relocations[kind][i].r_info);
            if (index < elf->tables.symbol_room && bindings[index] == BOUND_NEVER)
                bindings[index] = kind == 0 || elf->binds_now ? BOUND_AT_LOAD : BOUND_AT_FIRST_CALL;
        }
    }
    return bindings;
}
