/* The rules about a batch script. Each file judges one side of it. */
#ifndef BERTH_DIAGNOSE_SLURM_RULES_H
#define BERTH_DIAGNOSE_SLURM_RULES_H

#include "diagnose/report.h"
#include "inspect/slurm/body.h"
#include "inspect/slurm/cluster.h"
#include "inspect/slurm/grammar.h"
#include "inspect/slurm/paths.h"

typedef LIST(const struct cluster_node *) node_list;

struct batch_facts {
    struct arena *arena;
    const char *name; /* NULL for a script that berth wrote */
    const struct batch_script *script;
    const struct cluster *cluster; /* or NULL */
    const char *sbatch_help;       /* read only for an option that the table lacks; or NULL */
    environment variables;
    struct job_paths paths;
    struct script_body body;
    struct grammar_fault grammar;
};

struct batch_verdict {
    struct report report;
    bool is_unreadable;                    /* it has no lines to judge */
    LIST(const struct directive *) spoilt; /* already reported, so that later rules leave them be */
    /* Of the job's first part. */
    const char *partition; /* the first that can take it, or NULL */
    node_list nodes;       /* that it may be given */
    bool asks_for_gpus;
    const char *gpu_type;
};

struct batch_verdict diagnose_batch(const struct batch_facts *facts);
/* Adds sbatch's own refusal, unless an error has been found that may be its cause. */
void diagnose_refusal(const struct batch_facts *facts, const struct slurm_call *trial, struct report *report);

typedef void batch_rule(const struct batch_facts *facts, struct batch_verdict *verdict);
batch_rule diagnose_script_text, diagnose_placeholders, diagnose_directives, diagnose_job_paths, diagnose_body,
    diagnose_requests, diagnose_steps;

/* What the rules share: findings at a line, and mended lines. */

struct finding *report_line(const struct batch_facts *facts, struct report *report, enum severity severity,
                            enum fault fault, int line);
/* `directive` may be NULL, or come from a variable or the command line. It counts as spoilt from here on. */
struct finding *report_directive(const struct batch_facts *facts, struct batch_verdict *verdict, enum severity severity,
                                 enum fault fault, const struct directive *directive);
bool is_spoilt(const struct batch_verdict *verdict, const struct directive *directive);
/* The one that holds for this option, unless it is spoilt. */
const struct directive *sound_directive(const struct batch_verdict *verdict, const struct batch_request *request,
                                        const char *name);
/* Puts `text` in place of a stretch of the finding's line. A directive that is left empty goes altogether. */
void mend_span(struct finding *finding, size_t start, size_t end, const char *text);
/* The same for the first place where `old` is a whole word, if there is one. */
void mend_word(struct finding *finding, const char *old, const char *text);
/* Gives the directive this value in its own spelling, or with NULL takes it away. */
void mend_value(struct finding *finding, const struct directive *directive, const char *value);
/* Adds a directive with these options to this part of the job. */
void mend_by_adding(const struct batch_facts *facts, struct finding *finding, size_t part, const char *options);
/* A doubt makes the finding a warning, and is added to its evidence. NULL does nothing. */
void finding_doubt(struct finding *finding, const char *doubt);

#endif
