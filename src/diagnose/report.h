/* Findings, and the repairs that rules propose for them. */
#ifndef BERTH_DIAGNOSE_REPORT_H
#define BERTH_DIAGNOSE_REPORT_H

#include "diagnose/faults.h"
#include "inspect/loader/process.h"

/* An error will fail, on evidence; a warning may; a note is worth knowing. */
enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR
};

/* What the fault is in the way of. This is what decides whether it stops `run`. */
enum scope {
    SCOPE_GPU,     /* any use of the GPU, or the program's own use of it */
    SCOPE_START,   /* the program's start */
    SCOPE_PACKAGE, /* a package, which the job may never import */
};

enum edit_kind {
    EDIT_SET,    /* NULL unsets */
    EDIT_FIRST,  /* puts an entry first in a list with colons */
    EDIT_DROP,   /* takes an entry out of such a list */
    EDIT_APPEND, /* adds a word after a space */
};

/* In an edit's value, this stands for the folder of links. */
#define LINK_FOLDER "\x01"

struct edit {
    enum edit_kind kind;
    const char *name, *value;
};

/* A change to one command's environment. A link named "bin/..." goes on PATH, and one with a plain name on
 * LD_LIBRARY_PATH. */
struct repair {
    const char *summary;
    links links;
    LIST(struct edit) edits;
    const char *preload; /* the link to preload, if the search path alone does not win; or NULL */
    bool preloaded;      /* set by the check, once it has found that it does not */
    bool overrides;      /* its links replace earlier repairs' of the same name, as a compat driver does the host's */
};

struct fix {
    const char *text, *command;
    bool needs_root;
};

/* Where in a batch script a finding lies, and how that line should read. */
struct script_place {
    bool is_of_script;
    const char *file;
    int line;           /* from 1; 0 where the finding has no line */
    const char *text;   /* NULL where the line is yet to be added */
    const char *mended; /* "" where the line should go; NULL where no change to it would help */
    int mended_before;  /* the line above which the mended one belongs; 0 where it stays in its place */
};

struct finding {
    enum fault fault;
    enum severity severity;
    enum scope scope;
    enum layer layer;
    const char *subject, *summary;
    strings evidence;
    struct fix fix;
    struct script_place place;
    struct repair *repair; /* proposed; or NULL */
    bool automatic;        /* a second analysis has shown that the repairs remove it */

    const char *library;         /* the name of the library at fault, or NULL */
    const struct gpu *gpu;       /* the one card that it concerns, or NULL */
    const struct finding *cause; /* of which it is a consequence, or NULL */
    struct arena *arena;
};

struct report {
    struct arena *arena;
    LIST(struct finding *) findings;
};

struct finding *report_add(struct report *report, enum severity severity, enum fault fault, const char *subject);
#define report_error(report, fault, subject) report_add((report), SEVERITY_ERROR, (fault), (subject))
#define report_warning(report, fault, subject) report_add((report), SEVERITY_WARNING, (fault), (subject))
#define report_note(report, fault, subject) report_add((report), SEVERITY_NOTE, (fault), (subject))

PRINTF(2, 3) void finding_summary(struct finding *finding, const char *format, ...);
PRINTF(2, 3) void finding_evidence(struct finding *finding, const char *format, ...);
PRINTF(2, 3) void finding_fix(struct finding *finding, const char *format, ...);
/* What goes into a command must have been through quote_shell. One with "sudo" in it needs root. */
PRINTF(2, 3) void finding_command(struct finding *finding, const char *format, ...);
PRINTF(2, 3) struct repair *finding_repair(struct finding *finding, const char *format, ...);
void finding_edit(struct finding *finding, enum edit_kind kind, const char *name, const char *value);
void finding_links(struct finding *finding, links more);

/* The first finding of this kind and at least this severity, or NULL. */
struct finding *report_find(const struct report *report, enum fault fault, enum severity least);
/* The first error in the way of the GPU as a whole, in `layer` or below; or NULL. */
struct finding *report_blocker(const struct report *report, enum layer layer);
/* The same fault in another analysis's report, or NULL. */
struct finding *report_twin(const struct report *report, const struct finding *finding);
bool report_has_error(const struct report *report);
/* The worst first and, among equals, causes before consequences and the lowest layer first. */
void report_sort(struct report *report);
const char *severity_name(enum severity severity);

#endif
