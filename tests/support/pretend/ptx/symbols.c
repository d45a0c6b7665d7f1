/* The names in a PTX module, by scope. Scope 0 is the module. A register of a range gets its slot when first used. */
#include "parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void open_scope(struct parser *parser)
{
    parser->outer_scopes = grow(parser, parser->outer_scopes, parser->scope_count, sizeof(int));
    parser->outer_scopes[parser->scope_count] = parser->scope;
    parser->scope = parser->scope_count++;
}

void close_scope(struct parser *parser)
{
    parser->scope = parser->outer_scopes[parser->scope];
}

static int *bucket(struct parser *parser, int scope, struct word name)
{
    unsigned hash = (unsigned)scope;
    for (int i = 0; i < name.length; i++)
        hash = hash * 31 + (unsigned char)name.start[i];
    return &parser->buckets[hash % SYMBOL_BUCKETS];
}

static const struct symbol *find(struct parser *parser, int scope, struct word name, bool range)
{
    for (int at = *bucket(parser, scope, name); at; at = parser->symbols[at - 1].next) {
        const struct symbol *symbol = &parser->symbols[at - 1];
        if (symbol->scope == scope && (symbol->role == REGISTER_RANGE) == range && symbol->name.length == name.length &&
            memcmp(symbol->name.start, name.start, (size_t)name.length) == 0)
            return symbol;
    }
    return NULL;
}

struct symbol *declare(struct parser *parser, int scope, struct symbol symbol)
{
    if (find(parser, scope, symbol.name, symbol.role == REGISTER_RANGE))
        refuse(parser, "'%.*s' is declared twice", symbol.name.length, symbol.name.start);
    if (symbol.role == REGISTER)
        symbol.value = (uint64_t)parser->kernel->slot_count++;
    int *first = bucket(parser, scope, symbol.name);
    symbol.scope = scope;
    symbol.next = *first;
    parser->symbols = grow(parser, parser->symbols, parser->symbol_count, sizeof symbol);
    parser->symbols[parser->symbol_count++] = symbol;
    *first = parser->symbol_count;
    return &parser->symbols[parser->symbol_count - 1];
}

static const struct symbol *find_in_range(struct parser *parser, int scope, struct word name)
{
    for (int stem = name.length - 1; stem > 0 && isdigit((unsigned char)name.start[stem]); stem--) {
        const struct symbol *range = find(parser, scope, (struct word){name.start, stem}, true);
        if (range && strtoull(name.start + stem, NULL, 10) < range->value)
            return declare(parser, scope, (struct symbol){name, .role = REGISTER, .bits = range->bits});
    }
    return NULL;
}

size_t place(size_t *used, size_t size, size_t alignment)
{
    size_t offset = (*used + alignment - 1) / alignment * alignment;
    *used = offset + size;
    return offset;
}

const struct symbol *look_up(struct parser *parser, int scope, struct word name)
{
    const struct symbol *found = NULL;
    for (; !found && scope >= 0; scope = parser->outer_scopes[scope]) {
        found = find(parser, scope, name, false);
        if (!found)
            found = find_in_range(parser, scope, name);
    }
    if (!found || found->role != UNPLACED_SHARED)
        return found;
    size_t address = STATIC_SHARED_START + place(&parser->kernel->shared_bytes, found->value, found->alignment);
    return declare(parser, parser->kernel_scope,
                   (struct symbol){name, .role = VARIABLE, .space = SHARED, .value = address});
}
