/* What the parts of the PTX parser share. A refusal jumps out to ptx_load, which frees whatever hangs from here. */
#ifndef PRETEND_PTX_PARSER_H
#define PRETEND_PTX_PARSER_H

#include "code.h"

enum {
    SYMBOL_BUCKETS = 4096
};

enum role {
    REGISTER,
    REGISTER_RANGE,
    VARIABLE,
    UNPLACED_SHARED, /* declared outside the kernels: each that uses it finds it a place */
    LABEL,
};

struct symbol {
    struct word name;
    int scope, next;
    enum role role;
    enum space space;
    int bits;
    uint64_t value; /* a slot, a count of registers, an address, a size, or an instruction's index */
    size_t alignment;
};

struct jump {
    struct word label;
    int scope, instruction;
};

struct parser {
    const char *at;
    struct word token; /* the next to be taken: a word with its dots, a string or one sign. Empty at the end. */
    int line, target;
    struct ptx_module *module;
    struct ptx_kernel *kernel;
    struct symbol *symbols;
    struct jump *jumps;
    int *outer_scopes;
    int symbol_count, jump_count, scope_count, scope, kernel_scope;
    int buckets[SYMBOL_BUCKETS]; /* these and `next` count from 1 */
    char *message;
    int result;
    jmp_buf refused;
};

/* tokens.c */
_Noreturn void refuse(struct parser *parser, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Makes room for one more, in an array that only this has sized. */
void *grow(struct parser *parser, void *array, int count, size_t size);
bool word_is(struct word word, const char *text);
struct word take(struct parser *parser);
bool take_if(struct parser *parser, const char *text);
void expect(struct parser *parser, const char *text);
bool at_number(const struct parser *parser);
/* A literal's bits, as that type holds it. */
uint64_t take_number(struct parser *parser, struct type type);
int64_t take_integer(struct parser *parser);
bool find_type(struct word name, struct type *type);

/* symbols.c. A symbol's address lasts until the next is declared. */
void open_scope(struct parser *parser);
void close_scope(struct parser *parser);
struct symbol *declare(struct parser *parser, int scope, struct symbol symbol);
/* NULL where neither that scope nor one around it has the name. */
const struct symbol *look_up(struct parser *parser, int scope, struct word name);
/* Adds to the `used` bytes of a state space, and gives the offset. */
size_t place(size_t *used, size_t size, size_t alignment);

/* decode.c */
void parse_instruction(struct parser *parser, struct word first);

#endif
