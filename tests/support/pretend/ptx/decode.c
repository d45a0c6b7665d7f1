/* Parses one PTX instruction: its opcode, modifiers and operands. */
#include "parser.h"

#include <ctype.h>
#include <string.h>

/* A modifier that an opcode takes, and that is not here, is a hint. */
static const struct modifier {
    const char *name;
    unsigned flags;
    uint8_t space, rounding, outcomes, operation, vector;
} modifiers[] = {
    {"global", .space = GLOBAL},
    {"const", .space = CONSTANT},
    {"shared", .space = SHARED},
    {"shared::cta", .space = SHARED},
    {"local", .space = LOCAL},
    {"param", .space = PARAMETER},
    {"rz", .rounding = TO_ZERO},
    {"rm", .rounding = DOWNWARD},
    {"rp", .rounding = UPWARD},
    {"rna", .rounding = NEAREST_AWAY},
    {"rni", INTEGRAL},
    {"rzi", INTEGRAL, .rounding = TO_ZERO},
    {"rmi", INTEGRAL, .rounding = DOWNWARD},
    {"rpi", INTEGRAL, .rounding = UPWARD},
    {"eq", .outcomes = EQUAL},
    {"ne", .outcomes = LESS | GREATER},
    {"lt", .outcomes = LESS},
    {"le", .outcomes = LESS | EQUAL},
    {"gt", .outcomes = GREATER},
    {"ge", .outcomes = GREATER | EQUAL},
    {"lo", LOW, .outcomes = LESS},
    {"ls", .outcomes = LESS | EQUAL},
    {"hi", HIGH, .outcomes = GREATER},
    {"hs", .outcomes = GREATER | EQUAL},
    {"equ", .outcomes = UNORDERED | EQUAL},
    {"neu", .outcomes = UNORDERED | LESS | GREATER},
    {"ltu", .outcomes = UNORDERED | LESS},
    {"leu", .outcomes = UNORDERED | LESS | EQUAL},
    {"gtu", .outcomes = UNORDERED | GREATER},
    {"geu", .outcomes = UNORDERED | GREATER | EQUAL},
    {"num", .outcomes = LESS | EQUAL | GREATER},
    {"nan", .outcomes = UNORDERED},
    {"finite", .outcomes = IS_NORMAL | IS_SUBNORMAL},
    {"infinite", .outcomes = IS_INFINITE},
    {"number", .outcomes = IS_NORMAL | IS_SUBNORMAL | IS_INFINITE},
    {"notanumber", .outcomes = IS_NAN},
    {"normal", .outcomes = IS_NORMAL},
    {"subnormal", .outcomes = IS_SUBNORMAL},
    {"and", .operation = AND},
    {"all", .operation = AND},
    {"or", .operation = OR},
    {"any", .operation = OR},
    {"xor", .operation = XOR},
    {"add", .operation = ADD},
    {"min", .operation = MINIMUM},
    {"max", .operation = MAXIMUM},
    {"inc", .operation = INCREMENT},
    {"dec", .operation = DECREMENT},
    {"exch", .operation = EXCHANGE},
    {"cas", .operation = COMPARE_AND_SWAP},
    {"popc", .operation = COUNT},
    {"up", .operation = UP},
    {"down", .operation = DOWN},
    {"bfly", .operation = BUTTERFLY},
    {"idx", .operation = INDEX},
    {"uni", .operation = UNIFORM},
    {"ballot", .operation = BALLOT},
    {"v2", .vector = 2},
    {"v4", .vector = 4},
    {"x2", .vector = 2},
    {"x4", .vector = 4},
    {"ftz", FLUSH},
    {"sat", SATURATE},
    {"satfinite", SATURATE_FINITE},
    {"relu", RECTIFY},
    {"approx", APPROXIMATE},
    {"NaN", KEEP_NAN},
    {"wide", WIDE},
    {"cc", CARRY_OUT},
    {"l", LEFT},
    {"clamp", CLAMP},
    {"shiftamt", SHIFT_AMOUNT},
    {"to", TO_SPACE},
    {"trans", TRANSPOSE},
    {"volatile", VOLATILE},
    {"relaxed", VOLATILE},
    {"acquire", VOLATILE},
    {"release", VOLATILE},
    {"sync", SYNC},
};

static void apply_modifier(struct instruction *in, struct word word)
{
    for (const struct modifier *at = modifiers; at < modifiers + sizeof modifiers / sizeof *modifiers; at++) {
        if (at->name[0] != word.start[0] || !word_is(word, at->name))
            continue;
        in->flags |= at->flags;
        in->space = at->space ? at->space : in->space;
        in->vector = at->vector ? at->vector : in->vector;
        in->rounding |= at->rounding;
        in->outcomes |= at->outcomes;
        in->operation |= at->operation;
        return;
    }
}

/* wgmma has too many shapes to list. Its registers tell which it is. */
static bool is_group_shape(const struct opcode *opcode, struct word word)
{
    return strcmp(opcode->modifiers, "m64nNk16") == 0 && strncmp(word.start, "m64n", 4) == 0 &&
           strncmp(word.start + word.length - 3, "k16", 3) == 0;
}

static bool decode_as(const struct opcode *opcode, struct word name, struct instruction *in)
{
    size_t length = strlen(opcode->name);
    const char *at = name.start + length, *end = name.start + name.length;
    if (length > (size_t)name.length || memcmp(name.start, opcode->name, length) != 0 || (at < end && *at != '.'))
        return false;
    *in = (struct instruction){opcode, .vector = 1};
    for (int count = 0; at < end;) {
        const char *dot = memchr(at + 1, '.', (size_t)(end - at - 1));
        struct word word = {at + 1, (int)((dot ? dot : end) - at - 1)};
        if (count < 4 && find_type(word, &in->source))
            in->types[count++] = in->source;
        else if (is_listed(opcode->modifiers, word) || is_group_shape(opcode, word))
            apply_modifier(in, word);
        else
            return false;
        at = word.start + word.length;
    }
    in->type = in->types[0];
    return opcode->kinds ? in->type.kind & opcode->kinds : !in->type.kind;
}

static void decode(struct parser *parser, struct word name, struct instruction *in)
{
    static const struct opcode *const tables[] = {integer_opcodes, real_opcodes,   convert_opcodes, memory_opcodes,
                                                  warp_opcodes,    matrix_opcodes, control_opcodes, NULL};
    for (size_t i = 0; tables[i]; i++) {
        for (const struct opcode *opcode = tables[i]; opcode->name; opcode++) {
            if (opcode->name[0] != name.start[0] || !decode_as(opcode, name, in))
                continue;
            bool ampere = (in->types[0].kind | in->types[1].kind) & (BRAIN | TENSOR) || in->flags & KEEP_NAN;
            int sm = ampere && opcode->sm < 80 ? 80 : opcode->sm;
            if (parser->target < sm)
                refuse(parser, "this needs .target sm_%d", sm);
            return;
        }
    }
    refuse(parser, "unknown instruction '%.*s'", name.length, name.start);
}

static int constant_slot(struct parser *parser, uint64_t value)
{
    struct ptx_kernel *kernel = parser->kernel;
    for (int i = 0; i < kernel->constant_count; i++)
        if (kernel->constants[(size_t)i * LANES] == value)
            return ~i;
    kernel->constants = grow(parser, kernel->constants, kernel->constant_count, LANES * sizeof value);
    for (int lane = 0; lane < LANES; lane++)
        kernel->constants[(size_t)kernel->constant_count * LANES + lane] = value;
    return ~kernel->constant_count++;
}

/* SLOT_SINK where it is none. */
static int special_slot(struct word name)
{
    static const char *const names[SLOT_FIRST_FREE] = {
        [SLOT_LANE] = "%laneid",
        "%warpid",
        "%dynamic_smem_size",
        "%tid.x",
        "%tid.y",
        "%tid.z",
        "%ntid.x",
        "%ntid.y",
        "%ntid.z",
        "%ctaid.x",
        "%ctaid.y",
        "%ctaid.z",
        "%nctaid.x",
        "%nctaid.y",
        "%nctaid.z",
    };
    for (int slot = SLOT_LANE; slot < SLOT_FIRST_FREE; slot++)
        if (word_is(name, names[slot]))
            return slot;
    return SLOT_SINK;
}

static int64_t parse_offset(struct parser *parser)
{
    int64_t offset = 0;
    while (take_if(parser, "+") || word_is(parser->token, "-"))
        offset += take_integer(parser);
    return offset;
}

static int parse_value(struct parser *parser, const struct instruction *in, struct operand *operand, bool is_result)
{
    if (is_result && take_if(parser, "_"))
        return SLOT_SINK;
    if (!is_result && at_number(parser))
        return constant_slot(parser, take_number(parser, in->source));
    if (!is_result && take_if(parser, "WARP_SZ"))
        return constant_slot(parser, LANES);
    struct word name = take(parser);
    const struct symbol *symbol = look_up(parser, parser->scope, name);
    if (symbol && symbol->role == REGISTER) {
        /* The predicate of a value|predicate pair does not narrow the value. */
        if (symbol->bits > 1 || operand->count == 0)
            operand->bits = (uint8_t)symbol->bits;
        return (int)symbol->value;
    }
    if (!is_result && symbol && symbol->role == VARIABLE) {
        uint64_t address = symbol->value + (operand->is_address && !in->space ? window(symbol->space) : 0);
        return constant_slot(parser, address + (uint64_t)parse_offset(parser));
    }
    if (is_result || !special_slot(name))
        refuse(parser, "'%.*s' is not a declared register", name.length, name.start);
    return special_slot(name);
}

static void parse_operand(struct parser *parser, struct instruction *in, int letter)
{
    struct operand *operand = &in->operands[in->operand_count++];
    struct ptx_kernel *kernel = parser->kernel;
    *operand = (struct operand){.first = kernel->element_count, .bits = 64};
    if (letter == 'l') {
        parser->jumps = grow(parser, parser->jumps, parser->jump_count, sizeof *parser->jumps);
        parser->jumps[parser->jump_count++] = (struct jump){take(parser), parser->scope, kernel->length};
        return;
    }
    operand->is_address = letter == 'a';
    if (operand->is_address)
        expect(parser, "[");
    bool braced = !operand->is_address && take_if(parser, "{");
    operand->negated = take_if(parser, "!");
    do {
        if (operand->count == MAX_ELEMENTS)
            refuse(parser, "the vector is too long");
        int slot = parse_value(parser, in, operand, letter == 'r');
        kernel->elements = grow(parser, kernel->elements, kernel->element_count, sizeof slot);
        kernel->elements[kernel->element_count++] = slot;
        if (operand->count++ == 0)
            operand->slot = slot;
    } while (take_if(parser, braced ? "," : "|"));
    if (braced)
        expect(parser, "}");
    if (operand->is_address) {
        operand->offset = parse_offset(parser);
        expect(parser, "]");
    }
}

void parse_instruction(struct parser *parser, struct word first)
{
    struct instruction in;
    struct operand guard = {0};
    int line = parser->line;
    if (word_is(first, "@")) {
        guard.negated = take_if(parser, "!");
        guard.slot = parse_value(parser, NULL, &guard, true);
        if (guard.bits != 1)
            refuse(parser, "the guard is not a predicate");
        first = take(parser);
    }
    decode(parser, first, &in);
    in.line = line;
    in.guarded = guard.bits;
    in.guard = guard.slot;
    in.guard_negated = guard.negated;
    for (const char *letter = in.opcode->operands; *letter; letter++) {
        if (isupper((unsigned char)*letter) && word_is(parser->token, ";"))
            break;
        if (in.operand_count)
            expect(parser, ",");
        parse_operand(parser, &in, tolower((unsigned char)*letter));
    }
    expect(parser, ";");
    if (in.vector > 1 && in.operands[in.operands[0].is_address].count != in.vector)
        refuse(parser, "the vector should have %d elements", in.vector);
    in.quick = find_quick_form(first, &in);
    struct ptx_kernel *kernel = parser->kernel;
    kernel->code = grow(parser, kernel->code, kernel->length, sizeof in);
    kernel->code[kernel->length++] = in;
}
