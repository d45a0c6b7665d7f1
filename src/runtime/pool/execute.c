/* Runs the caller's work in one context, or in all of a pool's as a team. */
#include "runtime/pool/pool.h"
#include "runtime/pool/team.h"

struct job {
    berth_work work;
    void *user;
    const void *executor;
    struct team team;
    struct kept_failure failure; /* the first, under the team's lock */
};

struct member {
    struct job *job;
    struct context *context;
    int rank;
    pthread_t thread;
};

/* The failure is kept before the others can learn of the absence, so that the cause is reported and not its echo. */
static void leave_team(const struct member *member, berth_status status)
{
    struct team *team = &member->job->team;
    pthread_mutex_lock(&team->lock);
    failure_keep(&member->job->failure, status);
    if (team->absent < 0)
        team->absent = member->rank;
    pthread_cond_broadcast(&team->met);
    pthread_mutex_unlock(&team->lock);
}

static berth_status do_work(const struct job *job)
{
    /* Work that fails without a word must not be blamed for an older failure. */
    runtime_set_error("%s", "");
    berth_status status = job->work(job->user);
    if (status != BERTH_OK && !*berth_last_error())
        runtime_set_error("the work returned %d: %s", (int)status, berth_status_text(status));
    return status;
}

static void take_part(const struct member *member)
{
    struct context *context = member->context;
    berth_context handle;
    berth_status status = context_lease(context, true, &handle);
    if (status != BERTH_OK) {
        leave_team(member, status);
        return;
    }
    context_lock(context);
    context->team = &member->job->team;
    context->rank = member->rank;
    context_unlock(context);

    uint64_t former = context_rebind(0);
    status = berth_bind(handle);
    leave_team(member, status == BERTH_OK ? do_work(member->job) : status);
    context_rebind(former);
    /* The work may have forked, and its child come back here. */
    struct call call = call_begin_at("berth_execute", handle.id, HANDLE_CONTEXT);
    if (call_ok(&call))
        call.status = context_end_lease(context);
    call_leave(&call);
    leave_team(member, call.status);
}

static void *run_member(void *argument)
{
    const struct member *member = argument;
    adopt_executor(member->job->executor);
    take_part(member);
    return NULL;
}

/* The first member works on the calling thread. */
static void run_team(struct member *members, int size)
{
    int started = 1;
    while (started < size && pthread_create(&members[started].thread, NULL, run_member, &members[started]) == 0)
        started++;
    if (started < size)
        leave_team(&members[started],
                   RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "cannot start a thread for each context"));
    else
        take_part(&members[0]);
    while (--started > 0)
        pthread_join(members[started].thread, NULL);
}

static berth_status execute(berth_pool pool, berth_work work, void *user, int size)
{
    if (!work)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "the work is NULL");
    struct job job = {work, user, current_executor(),
                      .team = {size, calloc((size_t)size, sizeof(struct offer)), PTHREAD_MUTEX_INITIALIZER,
                               PTHREAD_COND_INITIALIZER, .absent = -1}};
    struct member *members = calloc((size_t)size, sizeof(*members));
    struct context **contexts = (struct context **)calloc((size_t)size, sizeof(struct context *));
    berth_status status = members && contexts && job.team.offers ? pool_take(pool, BERTH_FOREVER, true, contexts, size)
                                                                 : NO_HOST_MEMORY("a team");
    if (status == BERTH_OK) {
        for (int i = 0; i < size; i++)
            members[i] = (struct member){&job, contexts[i], i};
        run_team(members, size);
        for (int i = 0; i < size; i++)
            pool_give(contexts[i]);
        status = failure_restore(&job.failure);
    }
    free((void *)contexts);
    free(members);
    free(job.team.offers);
    return status;
}

berth_status berth_execute(berth_pool pool, berth_work work, void *user)
{
    return call_without_context(__func__, execute(pool, work, user, 1));
}

berth_status berth_execute_all(berth_pool pool, berth_work work, void *user)
{
    berth_status status = pool_check(pool.id);
    int size = status == BERTH_OK ? berth_pool_size(pool) : 0;
    return call_without_context(__func__, status == BERTH_OK ? execute(pool, work, user, size > 0 ? size : 1) : status);
}

void team_meet(struct call *call)
{
    struct context *context = call->context;
    struct team *team = context->team;
    context_unlock(context);
    pthread_mutex_lock(&team->lock);
    uint64_t meeting = team->meetings;
    if (!call_ok(call))
        team->failing = failure_handle(call->name, call->status);
    if (team->absent < 0 && ++team->arrived == team->size) {
        team->failed = team->failing;
        team->failing = 0;
        team->arrived = 0;
        team->meetings++;
        pthread_cond_broadcast(&team->met);
    }
    while (team->meetings == meeting && team->absent < 0)
        pthread_cond_wait(&team->met, &team->lock);
    if (call_ok(call) && team->meetings == meeting)
        call->status = RUNTIME_FAIL(BERTH_ERROR_PROGRAM, "member %d of the team has ended its work", team->absent);
    else if (call_ok(call) && team->failed)
        call->status = failure_recall(team->failed);
    pthread_mutex_unlock(&team->lock);
    context_lock(context);
}

int berth_team_rank(void)
{
    struct call call = call_begin(__func__);
    int rank = call_ok(&call) ? call.context->rank : 0;
    call_end(&call);
    return rank;
}

int berth_team_size(void)
{
    struct call call = call_begin(__func__);
    int size = call_ok(&call) && call.context->team ? call.context->team->size : 1;
    call_end(&call);
    return size;
}
