/* Text and JSON output. */
#include "cli/output.h"

#include "base/quote.h"
#include "base/secret.h"
#include "cli/command.h"
#include "provision/install/runner.h"

#include <errno.h>
#include <unistd.h>

#define SCHEMA 1

/* stdio remembers that a write failed, and not why. */
static int stdout_failure;
static bool stdout_is_used;

static void note_written(FILE *stream)
{
    stdout_is_used |= stream == stdout;
    if (!stdout_failure && ferror(stdout))
        stdout_failure = errno ? errno : EIO;
}

bool output_flush(void)
{
    fflush(stdout);
    note_written(NULL);
    return !stdout_failure;
}

bool output_finish(struct output *output)
{
    /* NFS tells of a full disk only at a close. What a job has written there is the job's affair. */
    int twin = output_flush() && stdout_is_used ? dup(STDOUT_FILENO) : -1;
    if (twin >= 0 && close(twin) != 0)
        stdout_failure = errno;
    if (stdout_failure)
        tell(output, "cannot write the output: %s", strerror(stdout_failure));
    return !stdout_failure;
}

struct output *output_new(struct arena *arena, environment variables)
{
    struct output *output = NEW(arena, struct output);
    *output = (struct output){
        .arena = arena,
        .stream = stdout,
        .ascii = text_matches(environment_get(variables, "LC_ALL"), "C POSIX"),
        .may_colour = !text_or(environment_get(variables, "NO_COLOR"), NULL) &&
                      !text_is(environment_get(variables, "TERM"), "dumb"),
        .secrets = secrets_in(arena, variables),
    };
    return output;
}

static const char *printable(const struct output *output, struct arena *arena, const char *text)
{
    return quote_terminal(arena, secrets_hidden(arena, text, output->secrets), output->ascii);
}

PRINTF(3, 0) static void write_text(struct output *output, enum style style, const char *format, va_list arguments)
{
    static const char *const codes[] = {NULL, "1", "2", "32", "33", "1;31"};
    const char *text = printable(output, output->arena, text_vformat(output->arena, format, arguments));
    if (style != STYLE_PLAIN && output->may_colour && isatty(fileno(output->stream)))
        fprintf(output->stream, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, output->stream);
    note_written(output->stream);
}

void say(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_text(output, STYLE_PLAIN, format, arguments);
    va_end(arguments);
}

void say_in(struct output *output, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_text(output, style, format, arguments);
    va_end(arguments);
}

void say_file(struct output *output, const char *text)
{
    fputs(isatty(fileno(output->stream)) ? printable(output, output->arena, text) : text, output->stream);
    note_written(output->stream);
}

void say_log(struct output *output, FILE *stream, const char *bytes, size_t length)
{
    fwrite(bytes, 1, length, stream);
    fflush(stream);
    note_written(stream);
    if (length && (stream == stderr || isatty(fileno(stream))))
        output->is_in_line = bytes[length - 1] != '\n';
}

void tell(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    output_flush();
    if (output->is_in_line)
        fputc('\n', stderr);
    output->is_in_line = false;
    fprintf(stderr, "berth: %s\n", printable(output, output->arena, text_vformat(output->arena, format, arguments)));
    va_end(arguments);
}

int refuse(struct output *output, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_vformat(output->arena, format, arguments);
    va_end(arguments);
    tell(output, "%s", message);
    if (output->json) {
        json_t *document = document_new(false);
        json_object_set_new(document, "error", json_text(message));
        document_print(output, document, false);
    }
    return code;
}

static void show_child(void *listener, enum news news, const char *text)
{
    static const char *const leads[] = {[NEWS_STEP] = "berth: ", [NEWS_COMMAND] = "  $ ", [NEWS_LINE] = "    "};
    const struct output *output = listener;
    bool redraws = output->may_colour && isatty(STDERR_FILENO);
    struct arena scratch = {0}; /* a build can print millions of lines */
    output_flush();
    if (news != NEWS_PROGRESS)
        fprintf(stderr, "%s%s%s\n", redraws ? "\r\033[K" : "", leads[news], printable(output, &scratch, text));
    else if (redraws)
        fprintf(stderr, "\r\033[K%s", printable(output, &scratch, text));
    arena_free(&scratch);
}

struct runner *output_runner(struct output *output, environment variables, bool is_dry)
{
    struct runner *runner = NEW(output->arena, struct runner);
    *runner = (struct runner){
        .arena = output->arena, .variables = variables, .is_dry = is_dry, .show = show_child, .listener = output};
    return runner;
}

json_t *document_new(bool ok)
{
    return json_pack("{si sb}", "schema", SCHEMA, "ok", ok);
}

static void hide_secrets(const struct output *output, json_t *value)
{
    if (json_is_string(value))
        json_string_set(
            value, quote_utf8(output->arena, secrets_hidden(output->arena, json_string_value(value), output->secrets)));
    for (size_t i = 0; i < json_array_size(value); i++)
        hide_secrets(output, json_array_get(value, i));
    for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member))
        hide_secrets(output, json_object_iter_value(member));
}

static void dump(const struct output *output, json_t *document, FILE *stream, bool on_one_line)
{
    hide_secrets(output, document);
    json_dumpf(document, stream,
               (on_one_line ? JSON_COMPACT : JSON_INDENT(2)) | JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER |
                   JSON_REAL_PRECISION(12));
    fputc('\n', stream);
    note_written(stream);
    json_decref(document);
}

void document_print(struct output *output, json_t *document, bool on_one_line)
{
    dump(output, document, stdout, on_one_line);
}

int document_finish(struct output *output, json_t *document)
{
    int code = json_is_true(json_object_get(document, "ok")) ? EXIT_FINE : EXIT_FAULT;
    if (output->json)
        document_print(output, document, false);
    else
        json_decref(document);
    return code;
}

void document_write(struct output *output, json_t *document, FILE *file)
{
    dump(output, document, file, false);
}

/* A character counts as one column. */
static int width_of(const struct output *output, const char *cell)
{
    int width = 0;
    for (const char *at = printable(output, output->arena, cell); *at; at++)
        width += ((unsigned char)*at & 0xc0) != 0x80;
    return width;
}

void say_table(struct output *output, rows table)
{
    int *widths = arena_alloc(output->arena, table.count ? table.items[0].count : 0, sizeof(int));
    EACH (row, table) {
        for (size_t i = 0; row->count > 1 && i < row->count; i++) {
            int width = width_of(output, row->items[i]);
            widths[i] = width > widths[i] ? width : widths[i];
        }
    }
    EACH (row, table) {
        struct buffer line = {.arena = output->arena};
        for (size_t i = 0; i < row->count; i++)
            buffer_format(&line, "%s%*s", row->items[i],
                          i + 1 < row->count ? widths[i] + 2 - width_of(output, row->items[i]) : 0, "");
        while (line.length && line.bytes[line.length - 1] == ' ')
            line.length--;
        say_in(output, row == table.items ? STYLE_BOLD : STYLE_PLAIN, "%.*s", (int)line.length, buffer_text(&line));
        say(output, "\n");
    }
}
