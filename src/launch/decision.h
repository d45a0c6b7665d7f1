/* What `run` decides before it starts a job: whether to go on, with which repairs, and on which cards. */
#ifndef BERTH_LAUNCH_DECISION_H
#define BERTH_LAUNCH_DECISION_H

#include "check/check.h"
#include "launch/choose.h"

struct run_request {
    strings command;           /* empty where the wish is for a running process */
    struct wish wish;          /* as far as the flags say it */
    bool wants_gpu, wants_cpu; /* --backend; neither is "auto" */
    bool force, no_lease, dry_run;
    bool may_wait;
    struct arena *lasting;        /* for what must outlast the check; NULL where nothing does */
    struct applicant *has_waited; /* as in struct means */
};

enum verdict {
    VERDICT_GO,
    VERDICT_STOP,
    VERDICT_WAIT, /* if it may, the choice has the applicant to wait with */
    VERDICT_NOT_FOUND,
    VERDICT_NOT_EXECUTABLE,
};

struct decision {
    enum verdict verdict;
    strings lines;          /* each repair or choice that the user should know of, and last the reason for a refusal */
    struct report blockers; /* the findings that stop the job, or would but for --force */
    strings command;        /* the job's */
    environment variables;  /* likewise */
    struct choice choice;
};

/* Makes the repairs' links and takes the lease, unless it is a dry run. It never calls cuInit. */
struct decision decide_run(struct check *check, const struct run_request *request);
/* A line for each: its summary and its id. */
strings decision_blockers(struct arena *arena, const struct decision *decision);

#endif
