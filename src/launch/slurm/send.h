/* Hands a job to sbatch, once.
 *
 * An answer can be lost after the controller has taken the job, so a job without a comment of its own gets a mark as
 * its comment, and is then sought in the queue by that. From before sbatch starts until the user has been told what
 * became of the job, the mark is kept in $XDG_STATE_HOME/berth/unanswered/HASH, as the line "1 MARK" (the format, and
 * the mark). The same submission made again looks for it first, unless the first still runs and so holds the file.
 */
#ifndef BERTH_LAUNCH_SLURM_SEND_H
#define BERTH_LAUNCH_SLURM_SEND_H

#include "inspect/slurm/client.h"
#include "inspect/slurm/script.h"

struct submission {
    const char *path; /* of the user's script; NULL for one that goes to sbatch as input */
    const char *text;
    size_t length;
    strings options, arguments;          /* before and after the script's name */
    const struct batch_request *request; /* that all of them make together */
    double time_limit;
};

enum receipt_kind {
    RECEIPT_REFUSED, /* nothing is queued */
    RECEIPT_IN_DOUBT,
    RECEIPT_QUEUED,
    RECEIPT_FOUND,        /* sbatch did not name the job, and it is in the queue */
    RECEIPT_FOUND_EARLIER /* nothing was sent: the last try, which was in doubt, did queue it */
};

struct receipt {
    enum receipt_kind kind;
    const char *job;     /* its number; NULL for the first two kinds, which have `trouble` */
    const char *cluster; /* where --clusters sent it, or NULL */
    const char *trouble;
    const char *remarks; /* that sbatch printed although it took the job; may be empty */
    const char *record;  /* where the mark is kept, or NULL */
    int hold;            /* on that */
};

struct receipt submission_send(const struct slurm *slurm, const struct submission *submission);
/* To be called once the user has been told. Forgets the mark, unless the job is in doubt. */
void receipt_settle(const struct receipt *receipt);
/* What `sbatch --test-only` says to one that has no path. It queues nothing. */
enum slurm_end submission_try(const struct slurm *slurm, const struct submission *submission);

#endif
