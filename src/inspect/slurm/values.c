/* Reads and writes SLURM's values. */
#include "inspect/slurm/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define DIGITS "0123456789"
#define MOST_HOSTS 1000000
/* Numbers stop here, so that sums and small multiples of them cannot overflow. */
#define LARGEST ((int64_t)1 << 44)

static int64_t take_number(const char **at)
{
    int64_t number = 0;
    for (; isdigit((unsigned char)**at); (*at)++)
        number = number < LARGEST ? 10 * number + (**at - '0') : number;
    return number < LARGEST ? number : LARGEST;
}

bool slurm_minutes(const char *text, int64_t *minutes)
{
    if (!text)
        return false;
    if (text_is(text, "-1") || strcasecmp(text, "INFINITE") == 0 || strcasecmp(text, "UNLIMITED") == 0) {
        *minutes = SLURM_UNLIMITED;
        return true;
    }
    int64_t days = -1, parts[3] = {0};
    int count = 0;
    for (const char *at = text;; at++) {
        if (!*at && days >= 0 && !count) /* "2-" */
            break;
        if (!isdigit((unsigned char)*at) || count == 3)
            return false;
        int64_t number = take_number(&at);
        if (*at == '-' && days < 0 && !count)
            days = number;
        else if (*at == ':' || !*at)
            parts[count++] = number;
        else
            return false;
        if (!*at)
            break;
    }
    int64_t seconds = days >= 0 || count == 3 ? 3600 * parts[0] + 60 * parts[1] + parts[2] : 60 * parts[0] + parts[1];
    *minutes = (days > 0 ? days * 1440 : 0) + (seconds + 59) / 60;
    return true;
}

const char *slurm_minutes_text(struct arena *arena, int64_t minutes)
{
    if (minutes == SLURM_UNLIMITED)
        return "UNLIMITED";
    const char *clock = text_format(arena, "%02d:%02d:00", (int)(minutes / 60 % 24), (int)(minutes % 60));
    return minutes < 1440 ? clock : text_format(arena, "%lld-%s", (long long)(minutes / 1440), clock);
}

bool slurm_megabytes(const char *text, int64_t *megabytes)
{
    static const char units[] = "KMGT";
    const char *at = text_or(text, "");
    at += *at == '+';
    if (!isdigit((unsigned char)*at))
        return false;
    int64_t number = take_number(&at);
    const char *unit = *at ? strchr(units, toupper((unsigned char)*at)) : units + 1;
    if (!unit || (*at && at[1] && strcasecmp(at + 1, "B") != 0))
        return false;
    for (const char *smaller = units + 1; smaller < unit; smaller++)
        number = number < LARGEST / 1024 ? number * 1024 : LARGEST;
    *megabytes = unit == units ? (number + 1023) / 1024 : number;
    return true;
}

const char *slurm_megabytes_text(struct arena *arena, int64_t megabytes)
{
    bool is_whole = megabytes && megabytes % 1024 == 0;
    return text_format(arena, "%lld%c", (long long)(is_whole ? megabytes / 1024 : megabytes), is_whole ? 'G' : 'M');
}

bool slurm_node_range(const char *text, int64_t *least, int64_t *most)
{
    *least = *most = -1;
    for (const char *at = text + (*text == '+');; at++) {
        bool is_step = at > text && at[-1] == ':';
        if (!isdigit((unsigned char)*at))
            return at > text && at[-1] == '-' && !*at; /* "2-" */
        int64_t number = take_number(&at);
        number <<= *at == 'k' || *at == 'K' ? 10 : 0;
        at += *at == 'k' || *at == 'K';
        if (!is_step && number < *most)
            return false;
        *least = *least < 0 ? number : *least;
        *most = is_step ? *most : number;
        if (!*at || !strchr("-,:", *at))
            return !*at;
    }
}

bool slurm_array_end(const char *text, int64_t *highest)
{
    *highest = 0;
    for (const char *at = text;; at++) {
        at += strspn(at, "[ ");
        if (!isdigit((unsigned char)*at))
            return at > text && !*at;
        int64_t first = take_number(&at), last = first, step = 1;
        if (*at == '-') {
            at++;
            last = take_number(&at);
        }
        if (*at == ':') {
            at++;
            step = take_number(&at);
        }
        if (last < first || !step)
            return false;
        *highest = last > *highest ? last : *highest;
        at += *at == ']';
        if (*at != ',')
            return !*at || *at == '%';
    }
}

/* `rest` to `end` is what is left of one name, and may hold further ranges. */
static bool expand_host(struct arena *arena, const char *done, const char *rest, const char *end, strings *names)
{
    const char *open = memchr(rest, '[', (size_t)(end - rest));
    if (!open) {
        PUSH(arena, *names, text_format(arena, "%s%.*s", done, (int)(end - rest), rest));
        return names->count <= MOST_HOSTS;
    }
    const char *close = memchr(open, ']', (size_t)(end - open));
    if (!close || strlen(done) > 255)
        return false;
    for (const char *at = open + 1; at <= close; at++) {
        int width = (int)strspn(at, DIGITS);
        int64_t first = take_number(&at), last = first;
        if (*at == '-') {
            at++;
            last = take_number(&at);
        }
        if (!width || last < first || last - first > MOST_HOSTS || (*at != ',' && at != close))
            return false;
        for (int64_t number = first; number <= last; number++) {
            const char *name =
                text_format(arena, "%s%.*s%0*lld", done, (int)(open - rest), rest, width, (long long)number);
            if (!expand_host(arena, name, close + 1, end, names))
                return false;
        }
    }
    return true;
}

/* The end of an item in a list whose commas do not count between brackets. */
static const char *item_end(const char *at, const char *separators)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(separators, *at)); at++)
        depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
    return at;
}

bool slurm_hosts(struct arena *arena, const char *text, strings *names)
{
    *names = (strings){0};
    for (const char *at = text_or(text, ""), *end; *at; at = end + (*end != '\0')) {
        end = item_end(at, ", \t\n");
        if (end > at && !expand_host(arena, "", at, end, names))
            return false;
    }
    return true;
}

/* "4", "16K", or accounting's "62.50G". Memory counts in megabytes. */
static bool read_amount(const char *text, bool is_memory, int64_t *amount)
{
    static const char units[] = "KMGTP";
    size_t length = strspn(text, DIGITS ".");
    const char *unit = text[length] ? strchr(units, toupper((unsigned char)text[length])) : NULL;
    if (!isdigit((unsigned char)*text) || (text[length] && (!unit || text[length + 1])))
        return false;
    double number = strtod(text, NULL) / (unit && is_memory ? 1024 * 1024 : 1);
    for (const char *smaller = units; unit && smaller <= unit; smaller++)
        number *= 1024;
    *amount = number < (double)LARGEST ? (int64_t)number : LARGEST;
    return true;
}

gres_list slurm_gres(struct arena *arena, const char *text)
{
    gres_list list = {0};
    for (const char *at = text_or(text, ""), *end; *at; at = end + (*end != '\0')) {
        end = item_end(at, ",");
        const char *item = text_replace(arena, text_slice(arena, at, (size_t)(end - at)), ":(null)", "");
        item += text_starts(item, "gres/") || text_starts(item, "gres:") ? strlen("gres/") : 0;
        strings parts = text_words(arena, text_slice(arena, item, strcspn(item, "(")), ":=");
        if (!parts.count || text_is(item, "N/A"))
            continue;
        struct gres gres = {parts.items[0], NULL, 1};
        if (parts.count > 1 && read_amount(parts.items[parts.count - 1], text_is(gres.name, "mem"), &gres.count))
            parts.count--;
        if (parts.count > 1 && !text_is(parts.items[1], "no_consume"))
            gres.type = parts.items[1];
        PUSH(arena, list, gres);
    }
    return list;
}

int64_t gres_count(gres_list list, const char *name, const char *type)
{
    int64_t count = 0;
    EACH (gres, list)
        if (text_is(gres->name, name) && (!type || text_is(gres->type, type)))
            count += gres->count;
    return count;
}

const char *slurm_field(struct arena *arena, const char *line, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = line; at && (at = strstr(at, key)); at++) {
        if ((at == line || isspace((unsigned char)at[-1])) && at[length] == '=') {
            const char *value = text_slice(arena, at + length + 1, strcspn(at + length + 1, " \t\n"));
            return text_is(value, "(null)") || text_is(value, "N/A") ? NULL : value;
        }
    }
    return NULL;
}
