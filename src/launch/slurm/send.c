/* Sends a job, and finds out what became of it where the answer is lost. */
#include "launch/slurm/send.h"

#include "base/file.h"
#include "base/file_draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define RECORD_FORMAT "1 "
#define DIGITS "0123456789"
/* sbatch would stay until the end of a job with `#SBATCH --wait`, and no option undoes that. */
#define LIMIT_WHERE_SBATCH_WAITS 10.0

static const char *new_mark(struct arena *arena)
{
    struct timespec now;
    char host[256] = "";
    clock_gettime(CLOCK_REALTIME, &now);
    gethostname(host, sizeof(host) - 1);
    const char *unique = text_format(arena, "%s %d %lld %ld", host, getpid(), (long long)now.tv_sec, now.tv_nsec);
    return text_format(arena, "berth-%016" PRIx64, text_hash(unique, 0));
}

static const char *record_path(const struct slurm *slurm, const struct submission *submission)
{
    struct arena *arena = slurm->arena;
    const char *state = environment_folder(arena, slurm->variables, "XDG_STATE_HOME", ".local/state");
    uint64_t hash = text_hash(submission->text, text_hash(path_absolute(arena, "."), 0));
    EACH (directive, submission->request->directives)
        hash = text_hash(text_format(arena, "%s\n", directive->written), hash);
    EACH (argument, submission->arguments)
        hash = text_hash(text_format(arena, "%zu %s", strlen(*argument), *argument), hash);
    return state ? text_format(arena, "%s/berth/unanswered/%016" PRIx64, state, hash) : NULL;
}

/* The open record, or -1 where there can be none, or the same submission is under way beside this one. */
static int hold_record(struct arena *arena, const char *path, enum hold *hold)
{
    int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, file = open(path, flags, 0600);
    if (file < 0 && errno == ENOENT) {
        for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
            mkdir(text_slice(arena, path, (size_t)(slash - path)), 0700);
        file = open(path, flags, 0600);
    }
    if (file < 0 || (*hold = file_hold(file, path)) != HOLD_REFUSED)
        return file;
    close(file);
    return -1;
}

/* Every mark is of one length, so it covers the one before. */
static bool keep_mark(struct arena *arena, int record, const char *mark)
{
    const char *line = text_format(arena, RECORD_FORMAT "%s\n", mark);
    return pwrite(record, line, strlen(line), 0) == (ssize_t)strlen(line);
}

/* Returns whether the controller answered. `job` is left alone where no job has the mark. */
static bool seek_mark(const struct slurm *slurm, const struct submission *submission, const char *mark,
                      const char **job, struct error *error)
{
    struct arena *arena = slurm->arena;
    const char *clusters = batch_value(submission->request, "clusters");
    strings words = text_words(arena, "squeue --noheader --all --states=all --sort=i --format=%F|%k", " ");
    PUSH(arena, words, text_format(arena, "--user=%u", getuid()));
    if (clusters)
        PUSH(arena, words, text_format(arena, "--clusters=%s", clusters));
    const char *listing = slurm_ask(slurm, words, error);
    strings lines = text_words(arena, listing, "\n");
    EACH (line, lines)
        if (!*job && text_is(text_after(*line, "|"), mark))
            *job = text_slice(arena, *line, strspn(*line, DIGITS));
    return listing != NULL;
}

/* "12" or "12;cluster". A site's wrapper may print lines of its own, or drop --parsable. */
static void read_number(struct arena *arena, const char *output, struct receipt *receipt)
{
    strings lines = text_words(arena, output, "\n");
    EACH (line, lines) {
        const char *wordy = text_after(*line, "Submitted batch job "), *start = wordy ? wordy : *line;
        size_t digits = strspn(start, DIGITS);
        if (digits && (wordy || !start[digits] || start[digits] == ';')) {
            receipt->job = text_slice(arena, start, digits);
            receipt->cluster = text_after(start, wordy ? " on cluster " : ";");
        }
    }
}

/* Whether the job cannot have been queued. sbatch itself tries again only after such a refusal. */
static bool is_refusal(const struct slurm_call *call)
{
    static const char *const losses[] = {"timed out",          "Zero Bytes",       "receive failure",  "send failure",
                                         "Unexpected message", "Connection reset", "shutdown failure", "Broken pipe"};
    if (call->end == SLURM_ANSWERED || call->end == SLURM_SILENT)
        return false;
    for (size_t i = 0; i < COUNT(losses); i++)
        if (text_has(call->complaint, losses[i]))
            return false;
    return call->end != SLURM_REFUSED || *call->complaint; /* one that was killed says nothing */
}

static struct slurm_call call_sbatch(const struct slurm *slurm, const struct submission *submission, const char *mark)
{
    struct arena *arena = slurm->arena;
    struct slurm_call call = {.words = text_words(arena, "sbatch --parsable", " "),
                              .input = submission->path ? NULL : submission->text,
                              .input_length = submission->path ? 0 : submission->length,
                              .keeps_variables = true,
                              .time_limit = submission->time_limit};
    if (batch_value(submission->request, "wait") && mark && call.time_limit > LIMIT_WHERE_SBATCH_WAITS)
        call.time_limit = LIMIT_WHERE_SBATCH_WAITS;
    if (mark)
        PUSH(arena, call.words, text_format(arena, "--comment=%s", mark));
    strings_append(arena, &call.words, submission->options);
    /* sbatch seeks a bare name on PATH too, and takes one with a dash for an option. */
    if (submission->path)
        PUSH(arena, call.words, path_absolute(arena, submission->path));
    strings_append(arena, &call.words, submission->arguments);
    slurm_run(slurm, &call, NULL);
    return call;
}

/* `record` is open, or -1. */
static struct receipt send_once(const struct slurm *slurm, const struct submission *submission, const char *mark,
                                int record, enum hold hold)
{
    struct arena *arena = slurm->arena;
    struct receipt receipt = {RECEIPT_FOUND_EARLIER, .remarks = ""};
    struct error error;
    char kept[128] = "";
    if (record >= 0 && read(record, kept, sizeof(kept) - 1) > 0 && text_starts(kept, RECORD_FORMAT)) {
        if (!seek_mark(slurm, submission, text_trim(arena, kept + strlen(RECORD_FORMAT)), &receipt.job, &error))
            return (struct receipt){
                RECEIPT_IN_DOUBT,
                .trouble = text_format(arena, "the last try may have queued this job, so it was not sent again: %s",
                                       error.message)};
        if (receipt.job)
            return receipt;
    }

    /* Without a lock, the same submission beside this one would take it for one that was killed. */
    if (record >= 0 && hold == HOLD_TAKEN)
        keep_mark(arena, record, mark);
    struct slurm_call call = call_sbatch(slurm, submission, mark);
    read_number(arena, call.output, &receipt);
    receipt.kind = RECEIPT_QUEUED;
    receipt.remarks = call.complaint;
    if (receipt.job)
        return receipt;
    if (is_refusal(&call))
        return (struct receipt){RECEIPT_REFUSED, .trouble = call.trouble};

    receipt.kind = RECEIPT_FOUND;
    if (mark && seek_mark(slurm, submission, mark, &receipt.job, &error) && receipt.job)
        return receipt;
    bool is_kept = record >= 0 && keep_mark(arena, record, mark);
    if (call.end == SLURM_SILENT && text_has(call.complaint, "retrying"))
        call.trouble = "SLURM takes no more jobs for now, and sbatch was still trying when its time was up";
    const char *trouble =
        text_format(arena, "%s. The job may be queued all the same, so it was not sent again. %s",
                    text_or(call.trouble, "sbatch named no job"),
                    is_kept ? "The same command again looks for it first, and sends it only if it is not there"
                            : "Look at `squeue -u $USER` before you try again");
    return (struct receipt){RECEIPT_IN_DOUBT, .trouble = trouble};
}

struct receipt submission_send(const struct slurm *slurm, const struct submission *submission)
{
    const char *mark = batch_value(submission->request, "comment") ? NULL : new_mark(slurm->arena);
    const char *path = mark ? record_path(slurm, submission) : NULL;
    enum hold hold = HOLD_REFUSED;
    int record = path ? hold_record(slurm->arena, path, &hold) : -1;
    struct receipt receipt = send_once(slurm, submission, mark, record, hold);
    receipt.record = record >= 0 ? path : NULL;
    receipt.hold = record;
    return receipt;
}

void receipt_settle(const struct receipt *receipt)
{
    if (!receipt->record)
        return;
    if (receipt->kind != RECEIPT_IN_DOUBT)
        unlink(receipt->record);
    close(receipt->hold);
}

enum slurm_end submission_try(const struct slurm *slurm, const struct submission *submission)
{
    struct slurm_call call = {.words = SLURM_WORDS("sbatch", "--test-only"),
                              .input = submission->text,
                              .input_length = submission->length,
                              .keeps_variables = true};
    slurm_run(slurm, &call, NULL);
    return call.end;
}
