/* Evaluates a marker while it reads it, by recursive descent. */
#include "provision/solver/marker.h"

#include <ctype.h>

#define DEPTH_LIMIT 32

struct parser {
    struct arena *arena;
    const char *next;
    const struct marker_facts *facts;
    bool failed;
};

static bool take(struct parser *parser, const char *token)
{
    parser->next += strspn(parser->next, " \t");
    if (!text_starts(parser->next, token))
        return false;
    const char *after = parser->next + strlen(token);
    if (isalpha((unsigned char)*token) && (isalnum((unsigned char)*after) || *after == '_'))
        return false;
    parser->next = after;
    return true;
}

static const char *take_value(struct parser *parser)
{
    static const char *const constants[][2] = {
        {"sys_platform", "linux"},
        {"platform_system", "Linux"},
        {"os_name", "posix"},
        {"platform_python_implementation", "CPython"},
        {"implementation_name", "cpython"},
        {"platform_release", ""},
        {"platform_version", ""},
    };
    const struct marker_facts *facts = parser->facts;
    for (size_t i = 0; i < COUNT(constants); i++)
        if (take(parser, constants[i][0]))
            return constants[i][1];
    if (take(parser, "platform_machine"))
        return text_or(facts->processor, "x86_64");
    if (take(parser, "extra"))
        return text_or(facts->extra, "");
    if (take(parser, "python_version"))
        return text_format(parser->arena, "%d.%d", facts->python.part[0], facts->python.part[1]);
    /* The patch is not known yet, and is most likely a late one. */
    if (take(parser, "python_full_version") || take(parser, "implementation_version"))
        return text_format(parser->arena, "%d.%d.99", facts->python.part[0], facts->python.part[1]);
    const char *start = parser->next, *end = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    parser->failed |= !end;
    parser->next = end ? end + 1 : start;
    return end ? text_slice(parser->arena, start + 1, (size_t)(end - start - 1)) : "";
}

static bool take_comparison(struct parser *parser)
{
    static const char *const signs[] = {"===", "==", "!=", "<=", ">=", "~=", "<", ">", "in", "not"};
    const char *left = take_value(parser), *sign = NULL;
    for (size_t i = 0; i < COUNT(signs) && !sign; i++)
        sign = take(parser, signs[i]) ? signs[i] : NULL;
    if (!sign || (text_is(sign, "not") && !take(parser, "in"))) {
        parser->failed = true;
        return false;
    }
    const char *right = take_value(parser);
    if (isalpha((unsigned char)*sign))
        return text_has(right, left) == text_is(sign, "in");
    struct package_version version;
    struct specifier specifier;
    if (package_version_parse(left, &version, NULL) &&
        specifier_parse(parser->arena, text_format(parser->arena, "%s%s", sign, right), &specifier))
        return specifier_allows(&specifier, version);
    int order = strcmp(left, right);
    if (*sign == '!')
        return order != 0;
    return strchr(sign, order < 0 ? '<' : order > 0 ? '>' : '=') != NULL;
}

static bool take_condition(struct parser *parser, int depth)
{
    bool any = false;
    do {
        bool all = true;
        do {
            if (depth < DEPTH_LIMIT && take(parser, "(")) {
                all &= take_condition(parser, depth + 1);
                parser->failed |= !take(parser, ")");
            } else {
                all &= take_comparison(parser);
            }
        } while (!parser->failed && take(parser, "and"));
        any |= all;
    } while (!parser->failed && take(parser, "or"));
    return any;
}

bool marker_evaluate(struct arena *arena, const char *text, const struct marker_facts *facts, bool *holds)
{
    struct parser parser = {arena, text, facts};
    *holds = take_condition(&parser, 0);
    return !parser.failed && !*parser.next;
}

python_set marker_pythons(struct arena *arena, const char *text, const char *processor)
{
    python_set pythons = 0;
    bool holds = true, varies = text_has(text, "_version");
    for (int bit = 0; bit < 64; bit++) {
        if (text && (varies || !bit))
            marker_evaluate(arena, text, &(struct marker_facts){python_of_bit(bit), processor}, &holds);
        pythons |= (python_set)holds << bit;
    }
    return pythons;
}
