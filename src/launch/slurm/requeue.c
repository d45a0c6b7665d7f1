/* SLURM warns the script alone, which passes the warning on. Only so does it learn of it, and outlive it. */
#include "launch/slurm/requeue.h"

#include "base/units.h"
#include "inspect/slurm/values.h"
#include "launch/slurm/warning.h"

#define USUAL_REQUEUES 5
#define MOST_REQUEUES 1000
#define USUAL_WARNING 120
#define LONGEST_WARNING 65535 /* SLURM keeps it in 16 bits */

static const char *given(variable_list options, const char *name)
{
    const char *value = NULL;
    EACH (option, options)
        value = text_is(option->name, name) ? option->value : value;
    return value;
}

static bool read_warning(const char *text, const char *time_limit, int *warning, struct error *error)
{
    int64_t minutes = 0;
    bool is_limited = time_limit && slurm_minutes(time_limit, &minutes) && minutes > 0 && minutes != SLURM_UNLIMITED;
    double limit = 60 * (double)minutes, seconds = is_limited && limit / 4 < USUAL_WARNING ? limit / 4 : USUAL_WARNING;
    if (text && !duration_parse(text, &seconds, error))
        return fail(error, "--warn-before: %s", error->message);
    if (seconds < 1 || seconds > LONGEST_WARNING)
        return fail(error, "--warn-before: '%s' is not between 1s and 18h, which is what SLURM allows", text);
    if (is_limited && seconds >= limit)
        return fail(error, "--warn-before %s leaves the job no time to work, as its limit is %lld minute%s", text,
                    (long long)minutes, plural((size_t)minutes));
    *warning = (int)seconds;
    return true;
}

static bool read_signal(struct arena *arena, const char *text, const char **signal, struct error *error)
{
    strings names = warning_signal_names(arena);
    const char *wanted = text_lower(arena, text ? text : names.items[0]);
    wanted += text_starts(wanted, "sig") ? strlen("sig") : 0;
    EACH (name, names) {
        *signal = *name;
        if (text_is(text_lower(arena, *name), wanted))
            return true;
    }
    return fail(error, "--warn-signal: '%s' is not one of: %s", text, strings_join(arena, names, ", "));
}

bool requeue_read(struct arena *arena, variable_list options, const char *time_limit, struct requeue *requeue,
                  struct error *error)
{
    *requeue = (struct requeue){0};
    if (!given(options, "requeue-on-timeout")) {
        EACH (option, options)
            if (text_matches(option->name, "max-requeues warn-signal warn-before"))
                return fail(error, "--%s needs --requeue-on-timeout", option->name);
        return true;
    }
    const char *most = given(options, "max-requeues");
    long long count = USUAL_REQUEUES;
    if (most && (!text_to_integer(most, &count) || count < 1 || count > MOST_REQUEUES))
        return fail(error, "--max-requeues: '%s' is not a number from 1 to %d", most, MOST_REQUEUES);
    requeue->most = (int)count;
    return read_signal(arena, given(options, "warn-signal"), &requeue->signal, error) &&
           read_warning(given(options, "warn-before"), time_limit, &requeue->warning, error);
}

strings requeue_directives(struct arena *arena, const struct requeue *requeue)
{
    const char *words = text_format(arena, "--requeue --open-mode=append --signal=B:USR1@%d", requeue->warning);
    return text_words(arena, requeue->most ? words : NULL, " ");
}

/* Bash runs a trap only between commands, so the program goes in the background, where it would ignore INT and QUIT.
 * The script outlives TERM, or SLURM would give the program no time to end. Without Incomplete, scontrol would requeue
 * a job that has just been cancelled. It takes the number of an array's last task for the whole array. */
const char *requeue_script(struct arena *arena, const struct requeue *requeue, const char *command)
{
    return text_format(
        arena,
        "# The program gets %1$s at least %2$d s before the time limit. When it ends, or after %2$d s, the job is\n"
        "# queued again, at most %3$d time%4$s.\n"
        "export " WARNING_VARIABLE "=%1$s\n"
        "berth_job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}\n"
        "berth_timer= berth_status=0\n"
        "berth_requeue() {\n"
        "    [[ $(scontrol show job \"$berth_job\") == *JobState=RUNNING* ]] || return 0\n"
        "    if ((${SLURM_RESTART_COUNT:-0} < %3$d)); then\n"
        "        echo \"berth: queueing the job again, $((${SLURM_RESTART_COUNT:-0} + 1)) of %3$d\" >&2\n"
        "        scontrol requeue Incomplete \"$berth_job\" && return\n"
        "    fi\n"
        "    echo \"" REQUEUE_LAST_WORDS "\" >&2\n"
        "}\n"
        "berth_warn() {\n"
        "    [[ -z $berth_timer ]] || return 0\n"
        "    echo \"berth: the time limit is near; sending %1$s to the program\" >&2\n"
        "    kill -URG \"$berth_program\" || true  # `berth run` turns URG into %1$s\n"
        "    scancel --signal=URG \"$berth_job\" || true\n"
        "    { sleep %2$d && berth_requeue; } &\n"
        "    berth_timer=$!\n"
        "}\n"
        "(\n"
        "    trap - INT QUIT\n"
        "    exec %5$s\n"
        ") <&0 &\n"
        "berth_program=$!\n"
        "trap berth_warn USR1\n"
        "trap : TERM\n"
        "while kill -0 \"$berth_program\" 2>/dev/null; do wait \"$berth_program\" || true; done\n"
        "wait \"$berth_program\" || berth_status=$?\n"
        "[[ -n $berth_timer ]] || exit \"$berth_status\"\n"
        "kill \"$berth_timer\" 2>/dev/null || true\n"
        "berth_requeue\n"
        "exit 124\n",
        requeue->signal, requeue->warning, requeue->most, plural((size_t)requeue->most), command);
}
