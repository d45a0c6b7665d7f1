/* berth explain */
#include "base/file.h"
#include "base/limit.h"
#include "base/quote.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "cli/findings.h"
#include "cli/partition.h"
#include "cli/subject.h"
#include "diagnose/explanation.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_SHOWN 160
#define UNSEEN_SHOWN 5
#define OVERLAP 512
#define LARGEST_LOG MEBIBYTES(1024)

struct log {
    char bytes[4096];
    size_t at, length;
    size_t total;
    int64_t middle; /* the bytes of a file that are past the limit, and still to be skipped */
};

/* An even number, to keep in step with UTF-16. A pipe's length is not known, so it has none. */
static int64_t bytes_past_limit(void)
{
    struct stat file;
    bool is_file = fstat(STDIN_FILENO, &file) == 0 && S_ISREG(file.st_mode);
    int64_t excess = is_file ? file.st_size - ftello(stdin) - (int64_t)LARGEST_LOG : 0;
    return excess > 0 ? excess + excess % 2 : 0;
}

/* Whether any bytes are left. Then all those of the next character are at hand. */
static bool fill(struct log *log)
{
    if (log->length - log->at < ENCODING_LONGEST && !feof(stdin) && !ferror(stdin) && log->total <= LARGEST_LOG) {
        if (log->middle && log->total >= LARGEST_LOG / 2 && fseeko(stdin, log->middle, SEEK_CUR) == 0)
            log->middle = 0;
        memmove(log->bytes, log->bytes + log->at, log->length -= log->at);
        size_t got = fread(log->bytes + log->length, 1, sizeof(log->bytes) - log->length, stdin);
        log->length += got;
        log->total += got;
        log->at = 0;
    }
    return log->at < log->length;
}

/* A log whose writer was cut off on a network may have a hole of gigabytes. */
static void skip_zeros(struct log *log)
{
    static const char zeros[64];
    while (log->length - log->at >= sizeof(zeros) && memcmp(log->bytes + log->at, zeros, sizeof(zeros)) == 0)
        log->at += sizeof(zeros);
}

/* The program that unpacks it, or NULL. */
static const char *unpacker_of(const struct log *log)
{
    static const char *const kinds[][2] = {
        {"\x1f\x8b", "zcat"}, {"\xfd\x37zXZ", "xzcat"}, {"BZh9", "bzcat"}, {"\x28\xb5\x2f\xfd", "zstdcat"}};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_starts(log->bytes, kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

/* A long line is read in pieces that overlap, so that a log takes no more memory than one piece. */
static bool read_log(struct explanation *explanation, struct output *output, struct error *error)
{
    int64_t excess = bytes_past_limit();
    struct log log = {.middle = excess};
    char line[4096];
    size_t length = 0;
    if (fill(&log) && unpacker_of(&log))
        return fail(error, "that log is compressed: %s FILE | berth explain -", unpacker_of(&log));
    enum encoding encoding = encoding_of(log.bytes, log.length);
    for (bool has_more = true; has_more;) {
        uint32_t code = '\n';
        if ((has_more = fill(&log)))
            log.at += encoding_read(encoding, log.bytes + log.at, log.length - log.at, &code);
        if (!code)
            skip_zeros(&log);
        bool ends = code == '\n' || code == '\r';
        if (!ends && code && code != 0xfeff) /* without its NULs, UTF-16 that was added to another log reads too */
            length += utf8_write(line + length, code);
        if (!length || (!ends && length + ENCODING_LONGEST < sizeof(line)))
            continue;
        line[length] = '\0';
        size_t kept = explanation_read_line(explanation, line) || ends ? 0 : OVERLAP;
        memmove(line, line + length - kept, kept);
        length = kept;
    }
    if (!within_size("the log", (int64_t)log.total + excess, LARGEST_LOG, error))
        tell(output, "%s, so only its start %s", error->message,
             excess ? "and its end were read" : "was read; `tail` gives its end");
    return !ferror(stdin) || fail(error, "cannot read the log: %s", strerror(errno));
}

/* The part around the message. Secrets go first: one that is cut in half would no longer be recognised. */
static const char *shown_line(struct output *output, const struct message *message)
{
    const char *line = secrets_hidden(output->arena, message->line, output->secrets);
    size_t place = strlen(line) > LINE_SHOWN ? message_place(output->arena, message, line) : 0;
    size_t skipped = place > LINE_SHOWN / 2 ? place - LINE_SHOWN / 4 : 0;
    return text_format(output->arena, "%s%.*s%s", skipped ? "..." : "", LINE_SHOWN, line + skipped,
                       strlen(line + skipped) > LINE_SHOWN ? "..." : "");
}

/* What to put after `berth run`. */
static const char *command_of(const struct invocation *invocation, const struct check *check)
{
    const struct target *target = check ? check->target : NULL;
    return subject_command(invocation, target && !target->is_default && target->run_as ? target->run_as : "COMMAND");
}

static void print_json(struct output *output, const struct explanation *explanation, const struct report *seen,
                       const char *command)
{
    json_t *document = document_new(true), *messages = json_array(), *causes = json_array();
    EACH (message, explanation->messages)
        json_array_append_new(messages, json_pack("{so ss sb sI}", "line", json_text(shown_line(output, message)),
                                                  "meaning", cell(message->row, "meaning"), "harmless",
                                                  message_is_harmless(message), "count", (json_int_t)message->count));
    EACH (cause, explanation->causes)
        json_array_append_new(causes, json_pack("{ss sb ss ss}", "id", fault_kinds[cause->fault].id, "seen",
                                                cause->finding != NULL, "meaning", fault_kinds[cause->fault].meaning,
                                                "advice", fault_kinds[cause->fault].advice));
    json_object_set_new(document, "messages", messages);
    json_object_set_new(document, "causes", causes);
    json_object_set_new(document, "findings", findings_json(output->arena, seen, command));
    document_print(output, document, false);
}

static void print_text(struct output *output, const struct explanation *explanation, const struct report *seen,
                       const struct check *check, const char *command)
{
    EACH (message, explanation->messages) {
        say_in(output, STYLE_BOLD, "> %s", shown_line(output, message));
        say(output, "%s\n  %s%s\n",
            message->count > 1 ? text_format(output->arena, " (%zu times)", message->count) : "",
            message_is_harmless(message) ? "Harmless. " : "", cell(message->row, "meaning"));
    }
    if (!explanation->messages.count && explanation->causes.items)
        say(output, "%s: %s\n", fault_kinds[explanation->causes.items[0].fault].id,
            fault_kinds[explanation->causes.items[0].fault].meaning);
    if (!check)
        return;
    const char *place = text_format(output->arena, "%s machine%s", check->machine->is_local ? "this" : "that",
                                    check->target ? text_format(output->arena, " and %s", check->target->name) : "");
    if (seen->findings.count) {
        say(output, "\nWhat berth sees on %s:\n", place);
        say_findings(output, seen, command);
    }
    size_t shown = 0;
    EACH (cause, explanation->causes) {
        if (cause->finding || shown >= UNSEEN_SHOWN)
            continue;
        if (!shown++)
            say(output,
                seen->findings.count          ? "\nOther causes, not seen on %s:\n"
                : explanation->messages.count ? "\nNone of its causes is seen on %s. The usual ones:\n"
                                              : "\nIt is not seen on %s.\n",
                place);
        if (explanation->messages.count)
            say(output, "  %s: %s\n", fault_kinds[cause->fault].id, fault_kinds[cause->fault].meaning);
        say(output, "      %s\n", fault_kinds[cause->fault].advice);
    }
    if (!seen->findings.count && (!check->target || check->target->is_default))
        say(output, "\nTo check the program itself, add --for PROGRAM.\n");
}

/* Returns 0 if something was recognised, and else the exit code. */
static int read_question(struct invocation *invocation, struct explanation *explanation)
{
    const char *text = text_trim(invocation->arena, strings_join(invocation->arena, invocation->operands, " "));
    bool from_stdin = text_is(text, "-") || (!invocation->operands.count && !isatty(STDIN_FILENO));
    if (from_stdin) {
        struct error error;
        if (!read_log(explanation, invocation->output, &error))
            return refuse(invocation->output, EXIT_FAULT, "%s", error.message);
    } else if (!*text) {
        return refuse(invocation->output, EXIT_USAGE,
                      "give a finding's id, an error's number or text, or - to read a log from stdin");
    } else if (fault_named(text) != FAULT_COUNT) {
        explanation_add_cause(explanation, fault_named(text), 1);
    } else if (!explanation_read_number(explanation, text)) {
        strings lines = text_words(invocation->arena, text, "\r\n");
        EACH (line, lines)
            explanation_read_line(explanation, *line);
    }
    if (explanation->messages.count || explanation->causes.count)
        return EXIT_FINE;
    if (!from_stdin && file_is_regular(text))
        return refuse(invocation->output, EXIT_USAGE, "%s is a file; to have it read: berth explain - < %s", text,
                      quote_shell(invocation->arena, text));
    strings ids = {0};
    for (size_t i = 0; i < FAULT_COUNT; i++)
        PUSH(invocation->arena, ids, fault_kinds[i].id);
    if (text_matches(text, "[a-z]*-*") && !strchr(text, ' '))
        return refuse(invocation->output, EXIT_USAGE, "unknown finding '%s'%s", text,
                      text_guess(invocation->arena, ids, text, "; `man berth-findings` lists them"));
    return refuse(invocation->output, EXIT_FAULT, "%s; `berth doctor -- COMMAND` checks the job itself",
                  from_stdin ? "no line of that log is a GPU error that berth knows"
                             : "that is not a GPU error that berth knows");
}

static int run(struct invocation *invocation)
{
    struct explanation explanation = {.arena = invocation->arena};
    struct report seen = {.arena = invocation->arena};
    struct check *check = NULL;
    struct error error;
    int code = partition_as_machine(invocation);
    if (code || (code = read_question(invocation, &explanation)))
        return code;
    if (explanation.causes.count) {
        if (!(check = subject_check(invocation, option_values(invocation, "for"), false, &error)))
            return refuse(invocation->output, EXIT_USAGE, "%s", error.message);
        if (check->target)
            strings_append(invocation->arena, &invocation->output->secrets, check->target->secrets);
        explanation_rank(&explanation, &check->report);
        EACH (cause, explanation.causes)
            EACH (finding, check->report.findings)
                if ((*finding)->fault == cause->fault)
                    PUSH(invocation->arena, seen.findings, *finding);
    }
    if (invocation->output->json)
        print_json(invocation->output, &explanation, &seen, command_of(invocation, check));
    else
        print_text(invocation->output, &explanation, &seen, check, command_of(invocation, check));
    if (check)
        check_end(check);
    return EXIT_FINE;
}

const struct command command_explain = {
    .name = "explain",
    .question = "what does this finding, error line or log mean on this machine?",
    .usage = "[options] ID | NUMBER | TEXT | -",
    .description =
        "Says what a finding, a CUDA error number, an error line or a whole log (- reads stdin) means, and ranks\n"
        "its causes by what berth sees on this machine and in the python3 on PATH. Exits with 1 if it knows none of "
        "it.",
    .examples = "  berth explain wrong-libcuda\n"
                "  berth explain 803\n"
                "  berth explain 'no kernel image is available for execution on the device' --for ./a.out\n"
                "  berth explain - < slurm-1234.out\n",
    .options = (const struct option[]){{"for", "TARGET", "the program that failed, as `berth doctor` takes it"},
                                       ENV_OPTION,
                                       MACHINE_OPTIONS,
                                       PARTITION_OPTION,
                                       {NULL}},
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT),
    .operands = "FINDING",
    .most_operands = ANY_NUMBER,
    .run = run,
};
