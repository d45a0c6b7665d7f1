/* Prints what following a job brings. */
#include "cli/submit_wait.h"

#include <signal.h>

static void show_log(void *listener, enum log_stream stream, const char *bytes, size_t length)
{
    struct output *output = listener;
    say_log(output, stream == LOG_ERROR || output->json ? stderr : output->stream, bytes, length);
}

static void tell_news(void *listener, const char *line)
{
    tell(listener, "%s", line);
}

static json_t *log_json(const struct log *log)
{
    return json_text(log ? log->path : NULL);
}

static void add_outcome(json_t *document, const struct follower *follower, int code)
{
    json_t *tasks = json_array();
    EACH (each, follower->tasks) {
        const struct followed *followed = *each;
        const struct ending *ending = &followed->ending;
        json_array_append_new(tasks,
                              json_pack("{so so so so so si so so}", "job", json_text(followed->task.id), "state",
                                        json_text(followed->task.state), "outcome", json_text(ending->outcome),
                                        "exit_code", json_reading(ending->outcome ? ending->exit_code : -1), "nodes",
                                        json_text(text_or(followed->task.nodes, NULL)), "restarts",
                                        followed->task.restarts, "output", log_json(followed->logs[LOG_OUTPUT]),
                                        "error", log_json(followed->logs[LOG_ERROR])));
    }
    json_object_set_new(document, "ok", json_boolean(code == EXIT_FINE));
    json_object_set_new(document, "outcome", json_text(follower->ending.outcome));
    json_object_set_new(document, "exit_code", json_integer(code));
    json_object_set_new(document, "tasks", tasks);
}

bool wait_follow(struct output *output, struct follower *follower, const char *job, struct error *error)
{
    struct arena *arena = output->arena;
    const char *number = text_slice(arena, job, strcspn(job, ";")), *cluster = text_after(job, ";");
    follower->logs.show = show_log;
    follower->logs.listener = output;
    follower->tell = tell_news;
    return follower_run(follower, number, cluster, error) ||
           fail(error, "%s. The job goes on; to cancel it: scancel %s%s", error->message,
                cluster ? text_format(arena, "--clusters=%s ", cluster) : "", number);
}

int wait_exit(const struct follower *follower, int code)
{
    if (follower->signal) { /* a shell leaves its loop only if its child died of Ctrl-C */
        output_flush();
        raise(follower->signal);
    }
    return code;
}

int wait_for_job(const struct invocation *invocation, struct follower *follower, const char *job, json_t *document)
{
    struct output *output = invocation->output;
    struct error error;
    int code = EXIT_FAULT;
    if (wait_follow(output, follower, job, &error)) {
        code = follower->ending.exit_code;
        fail(&error, "job %s %s", follower->job, follower->ending.words);
    } else if (follower->signal) {
        code = 128 + follower->signal;
    }
    tell(output, "%s", error.message);
    add_outcome(document, follower, code);
    if (code != EXIT_FINE)
        json_object_set_new(document, "error", json_text(error.message));
    document_finish(output, document);
    return wait_exit(follower, code);
}
