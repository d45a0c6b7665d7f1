/* Requirements as people type them, and as they save them in requirements files. */
#ifndef BERTH_PROVISION_SOLVER_REQUIREMENT_H
#define BERTH_PROVISION_SOLVER_REQUIREMENT_H

#include "base/environment.h"

struct requirement {
    const char *text;      /* as pip reads it in a file, without -e and hashes; a local path is made absolute */
    const char *name;      /* in lower case with "-" for "_" and "."; NULL for a bare URL or folder */
    strings extras;        /* in lower case */
    const char *specifier; /* such as ">=2.4,<3" or "==2.6.0+cu124"; "" for any version */
    const char *marker;    /* what follows ";", or NULL */
    const char *url;       /* a URL or an absolute path, or NULL */
    bool editable;
    strings hashes;     /* "sha256:..." */
    const char *origin; /* "requirements.txt:12", or NULL for an argument */
};
typedef LIST(struct requirement) requirement_list;

/* A zeroed struct is empty. */
struct requirements {
    requirement_list wanted, constraints;
    /* The files' options for pip as an argument vector, in their long forms: "--index-url", URL, "--pre". A URL can
     * hold a password. */
    strings options;
};

/* Adds one argument of the command line. It takes conda's `cuda=12.4` too. */
bool requirements_add(struct arena *arena, struct requirements *requirements, const char *text, struct error *error);
/* Adds a file and those that it names with -r and -c. ${NAME} is taken from `variables`, as pip does. */
bool requirements_read(struct arena *arena, struct requirements *requirements, const char *path, bool as_constraints,
                       environment variables, struct error *error);

/* Reads one requirement of PEP 508, a URL or a path. A relative path starts at the working folder. */
bool requirement_parse(struct arena *arena, const char *text, struct requirement *requirement, struct error *error);
/* The line for a requirements file, with -e and hashes. */
const char *requirement_line(struct arena *arena, const struct requirement *requirement);
/* The name as indexes compare it. */
const char *requirement_name(struct arena *arena, const char *name);

#endif
