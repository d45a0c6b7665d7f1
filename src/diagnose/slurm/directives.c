/* Rules about options and values that sbatch itself would refuse. */
#include "base/units.h"
#include "diagnose/slurm/rules.h"

/* What a word processor or a web page makes of "-" and "--". */
static const char *const dashes[] = {"\xe2\x80\x93", "\xe2\x80\x94", "\xe2\x88\x92", "\xe2\x80\x90", "\xe2\x80\x91"};

static struct finding *report_syntax(const struct batch_facts *facts, struct batch_verdict *verdict,
                                     const struct directive *directive)
{
    return report_directive(facts, verdict, SEVERITY_ERROR, FAULT_SLURM_SCRIPT_SYNTAX, directive);
}

static strings option_names(const struct batch_facts *facts, const char *start)
{
    int release = facts->cluster ? facts->cluster->release : 0;
    strings names = {0};
    for (const struct sbatch_option *option = sbatch_options; option->name; option++)
        if (text_starts(option->name, start) && sbatch_option_named(option->name, release) == option)
            PUSH(facts->arena, names, option->name);
    return names;
}

static void check_unknown(const struct batch_facts *facts, struct batch_verdict *verdict,
                          const struct directive *directive)
{
    struct arena *arena = facts->arena;
    const char *written = directive->written, *bare = written + strspn(written, "-");
    const char *name = text_slice(arena, bare, strcspn(bare, "= \t")), *like = NULL;
    const struct sbatch_option *elsewhen = sbatch_option_named(name, 0);
    struct finding *found = report_syntax(facts, verdict, directive);
    finding_summary(found, "sbatch has no option %.*s", (int)(bare - written + (ptrdiff_t)strlen(name)), written);
    if (directive->mistake == SBATCH_AMBIGUOUS) {
        like = strings_nearest(option_names(facts, name), name);
        finding_summary(found, "--%s is short for several of sbatch's options", name);
        finding_evidence(found, "it could be --%s", strings_join(arena, option_names(facts, name), ", --"));
    } else {
        like = text_is(name, "workdir")
                   ? "chdir"
                   : name_most_like(arena, option_names(facts, ""), text_replace(arena, name, "_", "-"));
        like = elsewhen && elsewhen->since ? NULL : like;
        finding_evidence(found, "sbatch refuses a script with an option that it does not know");
        if (elsewhen && facts->cluster)
            finding_evidence(found, "other releases have it, and this cluster runs SLURM %s",
                             text_or(facts->cluster->version, "?"));
    }
    finding_fix(found, "%s",
                like ? text_format(arena, "write --%s", like) : "take it out; `sbatch --help` lists the options");
    mend_span(found, directive->start, directive->end,
              like ? text_format(arena, "--%s%s", like, bare + strlen(name)) : "");
    /* Plugins add options, and only sbatch's help knows them. */
    if (!facts->sbatch_help && directive->mistake == SBATCH_UNKNOWN && text_starts(written, "--"))
        finding_doubt(found, "a plugin of this site may add it");
}

/* The option that a word would be with plain dashes, or NULL. */
static const char *with_plain_dashes(struct arena *arena, const char *word)
{
    const char *plain = word;
    for (size_t i = 0; i < COUNT(dashes); i++)
        plain = text_replace(arena, plain, dashes[i], "-");
    plain = text_replace(arena, plain, "\xc2\xa0", "");
    const char *bare = plain + strspn(plain, "-"), *name = text_slice(arena, bare, strcspn(bare, "= "));
    const struct sbatch_option *option = sbatch_option_named(name, 0);
    if (option && text_is(option->name, name))
        return text_format(arena, "--%s", bare);
    return *plain == '-' && !text_is(plain, word) ? plain : NULL;
}

static void check_stray(const struct batch_facts *facts, struct batch_verdict *verdict,
                        const struct batch_request *request, const struct directive *directive)
{
    struct arena *arena = facts->arena;
    const struct directive *before = directive > request->directives.items ? directive - 1 : NULL, *last = directive;
    const struct directive *end = request->directives.items + request->directives.count;
    while (last + 1 < end && last[1].mistake == SBATCH_STRAY && last[1].line == directive->line)
        PUSH(arena, verdict->spoilt, ++last);
    before = before && before->line == directive->line ? before : NULL;
    if (before && is_spoilt(verdict, before))
        return;
    struct finding *found = report_syntax(facts, verdict, directive);
    const char *option = with_plain_dashes(arena, directive->written), *line = found->place.text;
    finding_summary(found, "sbatch refuses the word %s, which belongs to no option", directive->written);
    finding_evidence(found, "a value ends at a space unless it is in quotes, and a comment starts with #");
    if (option) {
        bool has_space = text_starts(directive->written, NO_BREAK_SPACE);
        finding_fix(found, has_space ? "put a plain space in place of the no-break space before it"
                                     : "start the option with plain hyphens");
        mend_span(found, directive->start, directive->end, text_format(arena, "%s%s", has_space ? " " : "", option));
    } else if (line && before && before->option && before->value &&
               text_matches(before->option->name, "job-name comment output error chdir input")) {
        struct directive whole = *before;
        whole.end = last->end;
        finding_fix(found, "put the whole value in quotes");
        mend_value(found, &whole,
                   text_format(arena, "%s%.*s", before->value, (int)(last->end - before->end), line + before->end));
    } else if (before && before->option && before->option->value == SBATCH_SIZE &&
               text_matches(directive->value, "[KMGT] [KMGT]B")) {
        finding_fix(found, "join the unit to its number");
        mend_span(found, before->end, directive->start, "");
    } else if (before && before->option && before->value && text_ends(before->value, ",")) {
        finding_fix(found, "leave out the space after the comma");
        mend_span(found, before->end, directive->start, "");
    } else {
        finding_fix(found, "take it out, or make it a comment");
        mend_span(found, directive->start, last->end, "");
    }
}

/* What a person most likely meant by a value that sbatch cannot read, or NULL. */
static const char *value_meant(struct arena *arena, const struct directive *directive)
{
    struct error unused;
    int64_t bytes;
    double seconds;
    const char *value = directive->value;
    strings parts = text_split(arena, value, ":");
    if (*value == '=' && value[1]) /* "-t=10" */
        return value + 1;
    if (directive->option->value == SBATCH_SIZE && size_parse(value, &bytes, &unused))
        return slurm_megabytes_text(arena, (bytes >> 20) + (bytes % (1 << 20) != 0));
    if (directive->option->value == SBATCH_TIME && parts.count == 4)
        return text_format(arena, "%s-%s", parts.items[0], text_after(value, ":"));
    if (directive->option->value == SBATCH_TIME && duration_parse(value, &seconds, &unused) && seconds < 1e12)
        return slurm_minutes_text(arena, ((int64_t)seconds + 59) / 60);
    return NULL;
}

static bool is_mail_type(struct arena *arena, const char *value)
{
    strings types = text_words(arena, text_lower(arena, value), ",");
    EACH (type, types)
        if (text_matches(*type, "none begin end fail requeue all invalid_depend stage_out time_limit* array_tasks"))
            return true;
    return false;
}

/* The form that the value should have had, or NULL where it has. */
static const char *form_lacked(struct arena *arena, const struct directive *directive)
{
    const char *value = directive->value, *name = directive->option->name;
    int64_t number, most;
    long long count;
    if (directive->option->value == SBATCH_TIME && !slurm_minutes(value, &number))
        return "a time is MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS";
    if (directive->option->value == SBATCH_SIZE && !slurm_megabytes(value, &number))
        return "a size is a whole number, with K, M, G or T after it";
    /* Older releases take 2k for 2048. */
    if (directive->option->value == SBATCH_COUNT && !text_matches(value, "[0-9]*[kK]") &&
        (!text_to_integer(value + (*value == '+'), &count) ||
         count < (text_matches(name, "ntasks cpus-per-task") ? 1 : 0)))
        return "it must be a whole number above 0";
    if (text_is(name, "nodes") && !slurm_node_range(value, &number, &most))
        return "it must be a number, or a range such as 2-4";
    if (text_is(name, "array") && !slurm_array_end(value, &number))
        return "an array is written as 0-15, 1,3,7, 0-15:4 or 0-99%10";
    if (text_is(name, "mail-type") && !is_mail_type(arena, value))
        return "the types are BEGIN, END, FAIL, REQUEUE, TIME_LIMIT, ALL and NONE";
    return NULL;
}

static void check_value(const struct batch_facts *facts, struct batch_verdict *verdict,
                        const struct batch_request *request, const struct directive *directive)
{
    struct arena *arena = facts->arena;
    const char *name = directive->option->name, *value = directive->value;
    const struct directive *next =
        directive + 1 < request->directives.items + request->directives.count ? directive + 1 : NULL;
    next = next && next->line == directive->line && next->mistake == SBATCH_STRAY ? next : NULL;
    bool swallows = directive->value_line && *value == '-';
    const char *form = value ? form_lacked(arena, directive) : NULL;
    /* "-mem=4G" is -m with the value "em=4G". */
    const char *whole =
        directive->line && !text_starts(directive->written, "--") ? with_plain_dashes(arena, directive->written) : NULL;
    whole = text_starts(whole, "--") && !directive->is_foreign ? whole : NULL;
    bool is_spaced = next && (text_is(value, "=") || text_is(value, ""));
    if (!directive->mistake && !swallows && !form && !whole && !is_spaced)
        return;
    if (form && text_is(name, "array") && batch_directive(request, name) != directive)
        return;
    struct finding *found = report_syntax(facts, verdict, directive);
    if (whole) {
        finding_summary(found, "sbatch takes %s for -%c, since it has one hyphen", directive->written,
                        directive->option->letter);
        finding_evidence(found, "a long option starts with two");
        finding_fix(found, "add a hyphen");
        mend_span(found, directive->start, directive->end, whole);
        finding_doubt(found, form || next || text_matches(name, "distribution partition") ? NULL : "it may be meant");
    } else if (is_spaced) {
        finding_summary(found, "--%s has a space beside its =, which sbatch refuses", name);
        finding_evidence(found, "it takes \"%s\" for the value", value);
        finding_fix(found, "leave out the spaces");
        mend_span(found, directive->start, next->start, text_format(arena, "--%s=", name));
    } else if (directive->mistake == SBATCH_TAKES_NO_VALUE) {
        finding_summary(found, "--%s takes no value", name);
        finding_evidence(found, "sbatch refuses %s", directive->written);
        finding_fix(found, "give it alone");
        mend_span(found, directive->start, directive->end, text_format(arena, "--%s", name));
    } else if (directive->mistake || swallows) {
        finding_summary(found, "--%s has no value", name);
        finding_evidence(found, "%s",
                         swallows
                             ? text_format(arena, "sbatch takes %s, of line %d, for it", value, directive->value_line)
                             : "sbatch refuses that");
        finding_fix(found, "give it one, or do without the option");
        mend_value(found, directive, NULL);
    } else {
        finding_summary(found, "sbatch refuses \"%s\" for --%s", value, name);
        finding_evidence(found, "%s", form);
        finding_fix(found, "write it so");
        mend_value(found, directive, value_meant(arena, directive));
        finding_doubt(found, directive->is_variable || directive->is_foreign ? "sbatch may pass over it there" : NULL);
    }
}

static void check_memory_forms(const struct batch_facts *facts, struct batch_verdict *verdict,
                               const struct batch_request *request)
{
    static const char *const forms[] = {"mem", "mem-per-cpu", "mem-per-gpu"};
    const struct directive *first = NULL;
    for (size_t i = 0; i < COUNT(forms); i++) {
        const struct directive *given = sound_directive(verdict, request, forms[i]);
        if (!given || given->is_variable)
            continue;
        if (first) {
            const struct directive *extra = given->line ? given : first;
            struct finding *found = report_syntax(facts, verdict, extra);
            finding_summary(found, "memory is asked for in two ways, which sbatch refuses");
            finding_evidence(found, "%s and %s exclude each other", first->written, given->written);
            finding_fix(found, "keep one");
            mend_value(found, extra, NULL);
            finding_doubt(found, facts->cluster && facts->cluster->release < 1905 ? "an old sbatch keeps one" : NULL);
        }
        first = first ? first : given;
    }
}

/* Only what sbatch's help lists as a whole word counts. */
static bool is_plugin_option(const struct batch_facts *facts, const struct directive *directive)
{
    const char *name = text_slice(facts->arena, directive->written, strcspn(directive->written, "= \t"));
    for (const char *at = facts->sbatch_help; at && (at = strstr(at, name)); at++)
        if (strchr("=[, \n", at[strlen(name)]) && text_starts(name, "--"))
            return true;
    return false;
}

void diagnose_directives(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    if (facts->script->open_quote) {
        struct finding *found =
            report_line(facts, &verdict->report, SEVERITY_ERROR, FAULT_SLURM_SCRIPT_SYNTAX, facts->script->open_quote);
        const char *closed = text_format(facts->arena, "%s\"", found->place.text);
        finding_summary(found, "a quote in this directive is never closed, so sbatch refuses the script");
        finding_evidence(found, "a quotation cannot go on to the next line");
        finding_fix(found, "close it");
        found->place.mended = directive_words_of(facts->arena, closed, strlen("#"), 0, &(directive_words){0})
                                  ? closed
                                  : text_format(facts->arena, "%s'", found->place.text);
    }
    EACH (request, facts->script->parts) {
        EACH (directive, request->directives) {
            if (is_spoilt(verdict, directive))
                continue;
            if (directive->mistake == SBATCH_STRAY)
                check_stray(facts, verdict, request, directive);
            else if (directive->option)
                check_value(facts, verdict, request, directive);
            else if (!is_plugin_option(facts, directive))
                check_unknown(facts, verdict, directive);
        }
        check_memory_forms(facts, verdict, request);
    }
}
