/* The pretend libcuda's stream capture: one at a time. It records no work, and a graph only owns its user objects. */
#include "compute.h"

#include <stdlib.h>

struct cuda_user_object {
    struct cuda_user_object *next;
    void (*destroy)(void *user);
    void *user;
};

struct cuda_graph {
    cuda_stream stream;
    struct cuda_user_object *objects;
};

static struct cuda_graph *capture;

int check_capture(cuda_stream stream)
{
    if (!capture || (stream && stream != capture->stream))
        return 0;
    return complain(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture is spoiled", stream);
}

#ifndef PRETEND_OLD_DRIVER
PRETEND_API int cuStreamBeginCapture_v2(cuda_stream stream, int mode)
{
    ENTER(IN_CONTEXT);
    if (capture || !is_handle(HANDLE_STREAM, stream) || mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return INVALID_VALUE;
    if (!(capture = calloc(1, sizeof *capture)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    capture->stream = stream;
    return 0;
}

PRETEND_API int cuStreamEndCapture(cuda_stream stream, cuda_graph *graph)
{
    ENTER(IN_CONTEXT);
    if (!capture || capture->stream != stream)
        return INVALID_VALUE;
    *graph = capture;
    capture = NULL;
    return 0;
}

void destroy_captured(cuda_graph graph)
{
    for (struct cuda_user_object *object = graph->objects, *next; object; object = next) {
        next = object->next;
        object->destroy(object->user);
        free(object);
    }
    free(graph);
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    static _Thread_local int present;
    int former = present;
    present = *mode;
    *mode = former;
    return 0;
}

int cuStreamIsCapturing(cuda_stream stream, int *status)
{
    ENTER(IN_CONTEXT);
    *status = capture && capture->stream == stream;
    return queue_of(stream) ? 0 : INVALID_HANDLE;
}

int cuStreamGetCaptureInfo_v2(cuda_stream stream, int *status, unsigned long long *id, cuda_graph *graph,
                              const void **nodes, size_t *count)
{
    ENTER(IN_CONTEXT);
    if (id || nodes || count)
        return NOT_SUPPORTED;
    *status = capture && capture->stream == stream;
    *graph = *status ? capture : NULL;
    return 0;
}

int cuUserObjectCreate(cuda_user_object *object, void *user, void (*destroy)(void *user), unsigned references,
                       unsigned flags)
{
    if (references != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
        return INVALID_VALUE;
    if (!(*object = malloc(sizeof **object)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    **object = (struct cuda_user_object){NULL, destroy, user};
    return 0;
}

int cuGraphRetainUserObject(cuda_graph graph, cuda_user_object object, unsigned references, unsigned flags)
{
    ENTER(ANY_CONTEXT);
    if (references != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE)
        return INVALID_VALUE;
    object->next = graph->objects;
    graph->objects = object;
    return 0;
}
#endif
