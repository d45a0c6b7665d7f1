/* Parses a PTX module: its header, declarations and kernels. */
#include "parser.h"

#include <stdlib.h>
#include <string.h>

struct declaration {
    struct word name;
    struct type type;
    size_t alignment, element_size, size; /* the size is 0 for name[] */
};

static void *checked(struct parser *parser, void *allocated)
{
    if (!allocated) {
        parser->result = PTX_OUT_OF_MEMORY;
        refuse(parser, "out of memory");
    }
    return allocated;
}

static struct type take_type(struct parser *parser)
{
    struct word word = take(parser);
    struct type type;
    if (word.start[0] != '.' || !find_type((struct word){word.start + 1, word.length - 1}, &type))
        refuse(parser, "'%.*s' is not a known type", word.length, word.start);
    return type;
}

static void parse_registers(struct parser *parser)
{
    struct type type = take_type(parser);
    do {
        struct symbol symbol = {take(parser), .role = REGISTER, .bits = type.bits << type.pair};
        if (take_if(parser, "<")) {
            symbol.role = REGISTER_RANGE;
            symbol.value = (uint64_t)take_integer(parser);
            expect(parser, ">");
        }
        declare(parser, parser->scope, symbol);
    } while (take_if(parser, ","));
    expect(parser, ";");
}

static struct declaration parse_declaration(struct parser *parser)
{
    struct declaration made = {.alignment = take_if(parser, ".align") ? (size_t)take_integer(parser) : 0};
    size_t vector = take_if(parser, ".v4") ? 4 : take_if(parser, ".v2") ? 2 : 1;
    made.type = take_type(parser);
    made.element_size = (size_t)type_bytes(made.type);
    made.size = made.element_size * vector;
    if (!made.size)
        refuse(parser, "a predicate must be a register");
    if (made.alignment < made.size)
        made.alignment = made.size;
    /* What a pointer parameter says of its target: .ptr .global .align 16 */
    while (parser->token.start[0] == '.' || at_number(parser))
        take(parser);
    made.name = take(parser);
    while (take_if(parser, "[")) {
        made.size *= word_is(parser->token, "]") ? 0 : (size_t)take_integer(parser);
        expect(parser, "]");
    }
    return made;
}

/* Gives the bytes that the values take, and stores them unless `bytes` is NULL. */
static size_t parse_values(struct parser *parser, const struct declaration *variable, char *bytes)
{
    size_t size = 0;
    while (!word_is(parser->token, ";")) {
        if (take_if(parser, "{") || take_if(parser, "}") || take_if(parser, ","))
            continue;
        uint64_t value = take_number(parser, variable->type);
        if (bytes)
            memcpy(bytes + size, &value, variable->element_size);
        size += variable->element_size;
    }
    return size;
}

static uint64_t allocate_variable(struct parser *parser, struct declaration *variable, enum space space)
{
    bool initialised = take_if(parser, "=");
    const char *at = parser->at;
    struct word token = parser->token;
    int line = parser->line;
    size_t given = initialised ? parse_values(parser, variable, NULL) : 0;
    size_t size = variable->size ? variable->size : given, end = size;
    if (!size || given > size)
        refuse(parser, "%zu bytes of values for a variable of %zu", given, size);

    struct ptx_module *module = parser->module;
    module->variables = grow(parser, module->variables, module->variable_count, sizeof *module->variables);
    char *bytes = checked(parser, aligned_alloc(variable->alignment, place(&end, 0, variable->alignment)));
    module->variables[module->variable_count++] = (struct ptx_span){(uintptr_t)bytes, size, space == CONSTANT};
    memset(bytes, 0, size);
    if (initialised) {
        parser->at = at;
        parser->token = token;
        parser->line = line;
        parse_values(parser, variable, bytes);
    }
    return (uintptr_t)bytes;
}

static bool parse_variable(struct parser *parser, struct word directive)
{
    static const char *const names[] = {
        [GLOBAL] = ".global", [CONSTANT] = ".const", [SHARED] = ".shared", [LOCAL] = ".local"};
    enum space space = GLOBAL;
    while (space <= LOCAL && !word_is(directive, names[space]))
        space++;
    if (space > LOCAL || (space == LOCAL && !parser->kernel))
        return false;
    struct declaration variable = parse_declaration(parser);
    struct symbol symbol = {variable.name, .role = VARIABLE, .space = space, .alignment = variable.alignment};
    if (space == LOCAL) {
        symbol.value = place(&parser->kernel->local_bytes, variable.size, variable.alignment);
    } else if (space != SHARED) {
        symbol.value = allocate_variable(parser, &variable, space);
    } else if (!variable.size) {
        symbol.value = DYNAMIC_SHARED_START;
    } else if (parser->kernel) {
        symbol.value = STATIC_SHARED_START + place(&parser->kernel->shared_bytes, variable.size, variable.alignment);
    } else {
        symbol.role = UNPLACED_SHARED;
        symbol.value = variable.size;
    }
    declare(parser, parser->scope, symbol);
    expect(parser, ";");
    return true;
}

/* Those that mean nothing here. */
static bool skip_directive(struct parser *parser, struct word directive)
{
    if (word_is(directive, ".pragma")) {
        while (!take_if(parser, ";"))
            take(parser);
        return true;
    }
    if (word_is(directive, ".loc") || word_is(directive, ".file")) {
        const char *end = directive.start + strcspn(directive.start, "\n");
        while (parser->token.start < end)
            take(parser);
        return true;
    }
    return word_is(directive, ".visible") || word_is(directive, ".extern") || word_is(directive, ".weak");
}

static void parse_block(struct parser *parser)
{
    open_scope(parser);
    while (!take_if(parser, "}")) {
        struct word first = take(parser);
        if (word_is(first, "{"))
            parse_block(parser);
        else if (word_is(first, ".reg"))
            parse_registers(parser);
        else if (take_if(parser, ":"))
            declare(parser, parser->scope,
                    (struct symbol){first, .role = LABEL, .value = (uint64_t)parser->kernel->length});
        else if (!parse_variable(parser, first) && !skip_directive(parser, first))
            parse_instruction(parser, first);
    }
    close_scope(parser);
}

static void parse_parameters(struct parser *parser)
{
    struct ptx_kernel *kernel = parser->kernel;
    if (!take_if(parser, "(") || take_if(parser, ")"))
        return;
    do {
        expect(parser, ".param");
        struct declaration parameter = parse_declaration(parser);
        size_t offset = place(&kernel->parameter_bytes, parameter.size, parameter.alignment);
        if (kernel->parameter_count == PTX_MAX_PARAMETERS || kernel->parameter_bytes > PTX_PARAMETER_BYTES)
            refuse(parser, "the parameters take too much space");
        kernel->parameters[kernel->parameter_count].offset = offset;
        kernel->parameters[kernel->parameter_count++].size = parameter.size;
        declare(parser, parser->scope,
                (struct symbol){parameter.name, .role = VARIABLE, .space = PARAMETER, .value = offset});
    } while (take_if(parser, ","));
    expect(parser, ")");
}

static unsigned take_product(struct parser *parser)
{
    unsigned product = 1;
    do
        product *= (unsigned)take_integer(parser);
    while (take_if(parser, ","));
    return product;
}

static void resolve_jumps(struct parser *parser)
{
    for (int i = 0; i < parser->jump_count; i++) {
        const struct jump *jump = &parser->jumps[i];
        struct instruction *in = &parser->kernel->code[jump->instruction];
        const struct symbol *label = look_up(parser, jump->scope, jump->label);
        if (!label || label->role != LABEL) {
            parser->line = in->line;
            refuse(parser, "there is no such label");
        }
        in->target = (int)label->value;
    }
    parser->jump_count = 0;
}

static void parse_kernel(struct parser *parser)
{
    struct word name = take(parser);
    struct ptx_kernel *kernel = checked(parser, calloc(1, sizeof *kernel));
    kernel->next = parser->module->kernels;
    parser->module->kernels = parser->kernel = kernel;
    kernel->module = parser->module;
    kernel->name = checked(parser, strndup(name.start, (size_t)name.length));
    kernel->slot_count = SLOT_FIRST_FREE;
    declare(parser, parser->scope, (struct symbol){name, .role = LABEL});
    open_scope(parser);
    parser->kernel_scope = parser->scope;
    parse_parameters(parser);
    while (!take_if(parser, "{")) {
        struct word directive = take(parser);
        if (word_is(directive, ".maxntid"))
            kernel->most_threads = take_product(parser);
        else if (word_is(directive, ".reqntid"))
            kernel->required_threads = take_product(parser);
        else if (word_is(directive, ".minnctapersm") || word_is(directive, ".maxnreg"))
            take_integer(parser);
        else if (!skip_directive(parser, directive))
            refuse(parser, "unknown directive");
    }
    parse_block(parser);
    resolve_jumps(parser);
    if (kernel->shared_bytes > PTX_STATIC_SHARED_BYTES)
        refuse(parser, "%s uses too much shared data (%zu bytes)", kernel->name, kernel->shared_bytes);
    close_scope(parser);
    parser->kernel = NULL;
}

static void parse_header(struct parser *parser, int sm, int newest_version)
{
    /* The PTX version that brought each target. */
    static const int versions[][2] = {{120, 87}, {100, 86}, {89, 78}, {87, 74}, {86, 71}, {80, 70},
                                      {75, 63},  {70, 60},  {60, 50}, {53, 42}, {52, 41}, {0, 0}};
    expect(parser, ".version");
    int version = (int)(10 * strtod(take(parser).start, NULL) + 0.5);
    if (version > newest_version) {
        parser->result = PTX_UNSUPPORTED_VERSION;
        refuse(parser, "the newest version that this driver takes is %d.%d", newest_version / 10, newest_version % 10);
    }
    expect(parser, ".target");
    struct word target = take(parser);
    parser->target = strncmp(target.start, "sm_", 3) == 0 ? (int)strtol(target.start + 3, NULL, 10) : 0;
    bool exact = target.start[target.length - 1] == 'a';
    if (!parser->target || parser->target > sm || (exact && parser->target != sm))
        refuse(parser, "the card is sm_%d", sm);
    size_t i = 0;
    while (versions[i][0] > parser->target)
        i++;
    if (version < versions[i][1])
        refuse(parser, "this target needs .version %d.%d", versions[i][1] / 10, versions[i][1] % 10);
    while (take_if(parser, ","))
        take(parser);
    expect(parser, ".address_size");
    expect(parser, "64");
}

static void parse_module(struct parser *parser, int sm, int version)
{
    if (setjmp(parser->refused))
        return;
    take(parser);
    open_scope(parser);
    parse_header(parser, sm, version);
    while (parser->token.length) {
        struct word directive = take(parser);
        if (word_is(directive, ".entry"))
            parse_kernel(parser);
        else if (!parse_variable(parser, directive) && !skip_directive(parser, directive))
            refuse(parser, "unknown directive");
    }
}

int ptx_load(const char *text, int sm, int version, struct ptx_module **module, char message[PTX_MESSAGE_SIZE])
{
    struct parser parser = {.line = 1, .scope = -1, .message = message, .module = calloc(1, sizeof **module)};
    message[0] = '\0';
    if (!parser.module)
        return PTX_OUT_OF_MEMORY;
    parser.at = parser.module->text = strdup(text);
    if (parser.at)
        parse_module(&parser, sm, version);
    else
        parser.result = PTX_OUT_OF_MEMORY;
    free(parser.symbols);
    free(parser.jumps);
    free(parser.outer_scopes);
    if (parser.result)
        ptx_unload(parser.module);
    else
        *module = parser.module;
    return parser.result;
}

void ptx_unload(struct ptx_module *module)
{
    while (module->kernels) {
        struct ptx_kernel *kernel = module->kernels;
        module->kernels = kernel->next;
        free(kernel->name);
        free(kernel->code);
        free(kernel->constants);
        free(kernel->elements);
        free(kernel);
    }
    for (int i = 0; i < module->variable_count; i++)
        free((void *)(uintptr_t)module->variables[i].start);
    free(module->variables);
    free(module->text);
    free(module);
}
