/* The state of the shell on the way through a script, for the files that read its commands. */
#ifndef BERTH_INSPECT_SLURM_WALK_H
#define BERTH_INSPECT_SLURM_WALK_H

#include "inspect/program/shell_words.h"
#include "inspect/slurm/body.h"

struct walk {
    struct arena *arena;
    const struct body_start *start;
    struct script_body *body;

    environment variables, exported; /* the first has the shell's own too */
    const char *folder;              /* NULL once it is not known */
    strings made_folders, written_files, tested_paths, functions;
    const char *conda;           /* a path in the bin folder of the installation that the script names */
    const char *modules_program; /* once it has been sought */
    LIST(struct gap) loads;      /* modules yet to be loaded, each as the gap that it would be */
    bool has_module_function, has_conda_function, exports_all, has_ended;
    bool may_have_files;       /* a command has run that may have made some */
    const char *doubt;         /* about the variables or the programs, from some earlier line on */
    const char *modules_doubt; /* the same, where it bears on which modules there are */
    int depth;                 /* of `source` */
    size_t words_read;         /* in the script and all that it sources */
    size_t files_sourced;

    /* The statement at hand. */
    int line;
    strings written, words; /* as they stand, and expanded; without redirections */
    bool is_conditional, is_tolerated;
};

static inline bool is_known(const char *text)
{
    return text && !text_has(text, WALK_UNKNOWN);
}

/* walk_words.c */
const char *walk_expand(struct walk *walk, const char *word);
/* Fills in `written` and `words`. An unquoted variable may make several words, which then share the written one. */
void walk_take_words(struct walk *walk, strings written);
void walk_set(struct walk *walk, const char *name, const char *value, bool exports);
/* Takes the exported variables that a module or an environment has made. */
void walk_adopt(struct walk *walk, environment exported);
/* Absolute; NULL where it cannot be told. */
const char *walk_path(const struct walk *walk, const char *path);
struct gap walk_gap(const struct walk *walk, enum gap_kind kind, size_t word);
/* The pointer holds until the next one is added. */
struct gap *walk_add_gap(struct walk *walk, enum gap_kind kind, size_t word);
void walk_add_missing_path(struct walk *walk, enum gap_kind kind, size_t word);
/* Whether an earlier line makes this folder, which is absolute and tidy. */
bool walk_makes_folder(const struct walk *walk, const char *path);
/* Notes that from here on the variables may be other than they seem. */
void walk_lose_track(struct walk *walk, const char *what);

/* walk_statements.c */
void walk_text(struct walk *walk, const char *text);
/* body.c. A simple command, without the keywords and brackets round it. */
void walk_command(struct walk *walk, strings written);
/* walk_setup.c. Returns whether the statement was one of its own. */
bool walk_setup(struct walk *walk);
void walk_load_modules(struct walk *walk);
/* walk_programs.c */
void walk_program(struct walk *walk, environment variables);
/* Notes what the commands in a word's $(...) may do. */
void walk_substitutions(struct walk *walk, const char *word);

#endif
