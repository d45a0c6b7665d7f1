/* What an ELF file imports, and looking a symbol up through the file's own hash table. */
#ifndef BERTH_INSPECT_BINARY_SYMBOLS_H
#define BERTH_INSPECT_BINARY_SYMBOLS_H

#include "inspect/binary/elf.h"

struct symbol {
    const char *name;
    const struct elf_version_need *version; /* NULL where any will do */
    uint32_t hash;
    size_t index; /* in the importer's table */
};

struct symbol symbol_named(const char *name);
/* The definition that the loader would bind to, or NULL. */
const Elf64_Sym *elf_find_symbol(const struct elf *elf, const struct symbol *symbol);

/* Steps through the symbols that another file must define. Start from a zeroed `cursor`. */
struct import_cursor {
    size_t next, end;
    size_t next_relocation;
};
bool elf_next_import(const struct elf *elf, struct import_cursor *cursor, struct symbol *symbol);

enum binding {
    BOUND_NEVER,
    BOUND_AT_FIRST_CALL,
    BOUND_AT_LOAD
};
/* When the loader looks each import up, by its `index`. It reads every relocation, so ask only once one is missing. */
const unsigned char *elf_import_bindings(struct arena *arena, const struct elf *elf);

#endif
