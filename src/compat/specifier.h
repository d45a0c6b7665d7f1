/* Versions of Python packages and the specifiers that select them, as PEP 440 has them. */
#ifndef BERTH_COMPAT_SPECIFIER_H
#define BERTH_COMPAT_SPECIFIER_H

#include "compat/version.h"

struct package_version {
    struct version release;
    int64_t stage; /* 0 for a final release, negative before it (rc1, dev2) and positive after it (post1) */
};

/* Both ends count. An unknown end is no limit, so a zeroed span holds every version. */
struct span {
    struct package_version low, high;
};

struct specifier {
    const char *text;
    struct span span;
    LIST(struct span) excluded;
    const char *local; /* "cu124" of "==2.6.0+cu124", or NULL */
};

/* `local` may be NULL. It gets what follows "+", or NULL. */
bool package_version_parse(const char *text, struct package_version *version, const char **local);
int package_version_compare(struct package_version left, struct package_version right);

/* Takes "" and NULL for any version. */
bool specifier_parse(struct arena *arena, const char *text, struct specifier *specifier);
bool specifier_allows(const struct specifier *specifier, struct package_version version);
/* Whether some version could satisfy both. */
bool specifiers_meet(const struct specifier *left, const struct specifier *right);

/* From `first` to the last version that starts with `last`. */
struct span span_through(struct version first, struct version last);
struct span span_common(struct span left, struct span right);
bool span_is_empty(struct span span);
bool span_has(struct span span, struct package_version version);
bool span_has_release(struct span span, struct version release);
bool span_is_one_version(struct span span);

#endif
