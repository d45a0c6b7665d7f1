/* Sizes and durations. */
#include "base/units.h"

#include <ctype.h>
#include <stdlib.h>

struct unit {
    const char *names; /* separated by spaces, with one at each end */
    double factor;
};

static bool quantity_parse(const char *text, const struct unit *units, size_t count, double *value)
{
    text += strspn(text, " \t");
    size_t digits = strspn(text, "0123456789.");
    char number[32] = "", name[16] = " ", *end;
    if (!digits || digits >= sizeof(number))
        return false;
    *value = strtod(memcpy(number, text, digits), &end);
    text += digits + strspn(text + digits, " \t");
    size_t length = strcspn(text, " \t");
    if (*end || length > sizeof(name) - 3 || text[length + strspn(text + length, " \t")])
        return false;
    for (size_t i = 0; i < length; i++)
        name[i + 1] = (char)tolower((unsigned char)text[i]);
    name[length + 1] = ' ';
    for (size_t i = 0; i < count; i++) {
        if (!length || strstr(units[i].names, name)) {
            *value *= units[i].factor;
            return true;
        }
    }
    return false;
}

bool size_parse(const char *text, int64_t *bytes, struct error *error)
{
    static const struct unit units[] = {
        {" b bytes ", 1},          {" k ki kb kib ", 0x1p10}, {" m mi mb mib ", 0x1p20},
        {" g gi gb gib ", 0x1p30}, {" t ti tb tib ", 0x1p40},
    };
    double value;
    if (!quantity_parse(text, units, COUNT(units), &value))
        return fail(error, "'%s' is not a size: give a number and K, M, G or T, such as 6G or 512M", text);
    if (value >= 0x1p62)
        return fail(error, "'%s' is too large a size", text);
    *bytes = (int64_t)value;
    return true;
}

/* "1h30m", as duration_text writes it. Where there are several parts, each has its unit. */
static bool sum_parse(const char *text, const struct unit *units, size_t count, double *sum)
{
    static const char digits[] = "0123456789.";
    if (quantity_parse(text, units, count, sum))
        return true;
    *sum = 0;
    do {
        size_t number = strspn(text, digits), length = number + strcspn(text + number, digits);
        char part[64] = "";
        double value;
        if (length >= sizeof(part) || !isalpha((unsigned char)text[number + strspn(text + number, " ")]) ||
            !quantity_parse(memcpy(part, text, length), units, count, &value))
            return false;
        *sum += value;
        text += length;
    } while (*text);
    return true;
}

bool duration_parse(const char *text, double *seconds, struct error *error)
{
    static const struct unit units[] = {
        {" s sec secs second seconds ", 1}, {" ms ", 1e-3},          {" m min mins minute minutes ", 60},
        {" h hr hour hours ", 3600},        {" d day days ", 86400},
    };
    if (!sum_parse(text, units, COUNT(units), seconds) || *seconds <= 0 || *seconds > 1e9)
        return fail(error, "'%s' is not a duration: give a number above 0 and ms, s, m, h or d, such as 60s", text);
    return true;
}

const char *size_text(struct arena *arena, int64_t bytes)
{
    if (bytes < 0)
        return "?";
    if (bytes >= 1 << 30)
        return text_format(arena, "%.1f GiB", (double)bytes / 0x1p30);
    if (bytes >= 1 << 20 || !bytes)
        return text_format(arena, "%.0f MiB", (double)bytes / 0x1p20);
    return text_format(arena, "%lld bytes", (long long)bytes);
}

const char *duration_text(struct arena *arena, double seconds)
{
    long whole = (long)seconds;
    if (whole < 10)
        return text_format(arena, "%.2gs", seconds);
    if (whole < 120)
        return text_format(arena, "%lds", whole);
    if (whole < 3600)
        return text_format(arena, "%ldm", whole / 60);
    if (whole < 86400)
        return text_format(arena, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    return text_format(arena, "%ldd%02ldh", whole / 86400, whole / 3600 % 24);
}
