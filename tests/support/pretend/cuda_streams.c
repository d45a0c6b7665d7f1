/* The pretend libcuda's streams and events: queues of work that is done only when something waits for it. */
#include "compute.h"

#include <stdlib.h>

enum {
    LONGEST_QUEUE = 1024,    /* the real driver blocks too when its queue is full */
    QUERIES_REFUSED = 16,    /* so that polling ends */
    LAST_DEFAULT_STREAM = 2, /* CU_STREAM_PER_THREAD */
};

struct cuda_stream {
    struct queue *queue, own;
};

/* One recording of an event. Those who wait for it keep it when the event is recorded again. */
struct mark {
    int references, queries;
    struct queue *queue; /* NULL once it has passed */
    double time;
};

struct cuda_event {
    struct cuda_context *context;
    struct mark *mark;
    bool timed;
};

struct marked_work {
    struct work work;
    struct mark *mark;
};

static void do_first(struct queue *queue)
{
    struct cuda_context *context = queue->context;
    struct work *work = queue->first;
    queue->first = work->next;
    queue->length--;
    context->clock += work->seconds;
    if (work->run && !context->fault)
        context->fault = work->run(work, context);
    if (work->finish)
        work->finish(work, context);
    free(work);
}

int drain(struct queue *queue)
{
    while (queue->first)
        do_first(queue);
    return queue->context->fault;
}

void drain_context(struct cuda_context *context)
{
    drain(&context->joint);
    for (struct queue *queue = &context->queue; queue; queue = queue->next)
        drain(queue);
}

int submit(struct queue *queue, struct work *work)
{
    if (!work)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (work->seconds > 0)
        work->seconds *= fact_or("slowdown", 1);
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    if (++queue->length > LONGEST_QUEUE)
        do_first(queue);
    if (pretend_number(PRETEND_DRIVER, "eager"))
        drain(queue);
    return 0;
}

static struct queue *any_queue_of(cuda_stream stream)
{
    if ((uintptr_t)stream <= LAST_DEFAULT_STREAM)
        return current && current->references ? &current->queue : NULL;
    return is_handle(HANDLE_STREAM, stream) ? stream->queue : NULL;
}

struct queue *queue_of(cuda_stream stream)
{
    struct queue *queue = any_queue_of(stream);
    return queue && queue->context == current ? queue : NULL;
}

int cuStreamCreate(cuda_stream *stream, unsigned flags)
{
    ENTER(IN_CONTEXT);
    if (flags > CU_STREAM_NON_BLOCKING)
        return INVALID_VALUE;
    struct cuda_stream *made = new_handle(HANDLE_STREAM, sizeof *made);
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    made->queue = flags ? &made->own : &current->queue;
    made->own = (struct queue){current->queue.next, current};
    current->queue.next = &made->own;
    *stream = made;
    return 0;
}

static int wait_for_stream(cuda_stream stream)
{
    ENTER(GIVES_BACK);
    struct queue *queue = any_queue_of(stream);
    return queue ? drain(queue) : INVALID_HANDLE;
}

/* No real wait fails and leaves the work running. */
int cuStreamSynchronize(cuda_stream stream)
{
    int result = wait_for_stream(stream);
    ENTER(ANY_CONTEXT);
    return result;
}

int cuStreamDestroy_v2(cuda_stream stream)
{
    ENTER(GIVES_BACK);
    if (!is_handle(HANDLE_STREAM, stream))
        return complain(INVALID_HANDLE, "no such stream to destroy", stream);
    drain(&stream->own);
    struct queue *before = &stream->own.context->queue;
    while (before->next != &stream->own)
        before = before->next;
    before->next = stream->own.next;
    free_handle(HANDLE_STREAM, stream);
    return 0;
}

static void drop_mark(struct mark *mark)
{
    if (mark && --mark->references == 0)
        free(mark);
}

static void reach_mark(const struct mark *mark)
{
    while (mark && mark->queue)
        do_first(mark->queue);
}

static void finish_record(struct work *work, struct cuda_context *context)
{
    struct mark *mark = ((struct marked_work *)work)->mark;
    mark->queue = NULL;
    mark->time = context->clock;
    drop_mark(mark);
}

static void finish_wait(struct work *work, struct cuda_context *context)
{
    struct mark *mark = ((struct marked_work *)work)->mark;
    (void)context;
    reach_mark(mark);
    drop_mark(mark);
}

int cuEventCreate(cuda_event *event, unsigned flags)
{
    ENTER(IN_CONTEXT);
    if (flags & ~CU_EVENT_DISABLE_TIMING)
        return INVALID_VALUE;
    struct cuda_event *made = new_handle(HANDLE_EVENT, sizeof *made);
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *made = (struct cuda_event){current, .timed = !flags};
    *event = made;
    return 0;
}

static int record_in(struct queue *queue, cuda_event event)
{
    struct mark *mark = malloc(sizeof *mark);
    struct marked_work *record = mark ? malloc(sizeof *record) : NULL;
    if (!record) {
        free(mark);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *mark = (struct mark){.references = 2, .queue = queue};
    *record = (struct marked_work){{.finish = finish_record}, mark};
    drop_mark(event->mark);
    event->mark = mark;
    return submit(queue, &record->work);
}

static int wait_in(struct queue *queue, cuda_event event)
{
    if (!event->mark)
        return 0;
    struct marked_work *wait = malloc(sizeof *wait);
    if (!wait)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *wait = (struct marked_work){{.finish = finish_wait}, event->mark};
    event->mark->references++; /* NOLINT(clang-analyzer-unix.Malloc): the event holds a reference of its own */
    return submit(queue, &wait->work);
}

int cuEventRecord(cuda_event event, cuda_stream stream)
{
    ENTER(IN_CONTEXT);
    struct queue *queue = queue_of(stream);
    if (!queue || !is_handle(HANDLE_EVENT, event) || event->context != current)
        return INVALID_HANDLE;
    return record_in(queue, event);
}

int cuStreamWaitEvent(cuda_stream stream, cuda_event event, unsigned flags)
{
    ENTER(IN_CONTEXT);
    struct queue *queue = queue_of(stream);
    if (flags || !queue || !is_handle(HANDLE_EVENT, event))
        return flags ? INVALID_VALUE : INVALID_HANDLE;
    int result = stream ? check_capture(stream) : 0;
    return result ? result : wait_in(queue, event);
}

int cuCtxSynchronize(void)
{
    ENTER(IN_CONTEXT);
    int result = check_capture(NULL);
    if (result == 0)
        drain_context(current);
    return result ? result : current->fault;
}

#ifndef PRETEND_OLD_DRIVER
int cuCtxRecordEvent(cuda_context context, cuda_event event)
{
    ENTER(ANY_CONTEXT);
    struct queue *queue = &context->queue, *joint = &context->joint;
    int result = is_handle(HANDLE_EVENT, event) && event->context == context ? check_capture(NULL) : INVALID_HANDLE;
    while (result == 0 && (result = record_in(queue, event)) == 0 && (result = wait_in(joint, event)) == 0)
        if (!(queue = queue->next))
            return record_in(joint, event);
    return result;
}

/* The real one holds back streams that are made later too. */
int cuCtxWaitEvent(cuda_context context, cuda_event event)
{
    ENTER(ANY_CONTEXT);
    int result = is_handle(HANDLE_EVENT, event) ? check_capture(NULL) : INVALID_HANDLE;
    for (struct queue *queue = &context->queue; queue && result == 0; queue = queue->next)
        result = wait_in(queue, event);
    return result;
}
#endif

int cuEventQuery(cuda_event event)
{
    ENTER(ANY_CONTEXT);
    if (!is_handle(HANDLE_EVENT, event))
        return INVALID_HANDLE;
    if (!event->context->fault && event->mark && event->mark->queue && event->mark->queries++ < QUERIES_REFUSED)
        return CUDA_ERROR_NOT_READY;
    reach_mark(event->mark);
    return event->context->fault;
}

static int wait_for_event(cuda_event event)
{
    ENTER(GIVES_BACK);
    if (!is_handle(HANDLE_EVENT, event))
        return INVALID_HANDLE;
    reach_mark(event->mark);
    return event->context->fault;
}

int cuEventSynchronize(cuda_event event)
{
    int result = wait_for_event(event);
    ENTER(ANY_CONTEXT);
    return result;
}

static bool has_time(cuda_event event)
{
    return is_handle(HANDLE_EVENT, event) && event->timed && event->mark;
}

int cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event stop)
{
    ENTER(IN_CONTEXT);
    if (!has_time(start) || !has_time(stop) || start->context != stop->context)
        return INVALID_HANDLE;
    if (start->mark->queue || stop->mark->queue)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(1e3 * (stop->mark->time - start->mark->time));
    return 0;
}

int cuEventDestroy_v2(cuda_event event)
{
    ENTER(GIVES_BACK);
    if (!is_handle(HANDLE_EVENT, event))
        return complain(INVALID_HANDLE, "no such event to destroy", event);
    drop_mark(event->mark);
    free_handle(HANDLE_EVENT, event);
    return 0;
}
