/* The pretend libcuda's graphs that are built by hand: kernels in one line, each after the one before. */
#include "compute.h"

#include <stdlib.h>
#include <string.h>

#ifndef PRETEND_OLD_DRIVER

enum {
    MOST_NODES = 256,
    MOST_PARAMETER_BYTES = 4096,
};

struct cuda_graph_node {
    struct cuda_kernel_node kernel;
    char *parameter;
};

/* A graph that can be run is a copy of one that was planned. */
struct line {
    const struct line *plan;
    int count;
    struct cuda_graph_node nodes[MOST_NODES];
};

static int set_node(struct cuda_graph_node *node, const struct cuda_kernel_node *kernel)
{
    size_t size = 0;
    int result = check_launch(kernel, &size);
    if (result || size > MOST_PARAMETER_BYTES)
        return result ? result : INVALID_VALUE;
    char *copy = malloc(size);
    if (!copy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(copy, kernel->parameters[0], size);
    free(node->parameter);
    *node = (struct cuda_graph_node){*kernel, copy};
    node->kernel.parameters = (void **)&node->parameter;
    return 0;
}

static int destroy(enum handle_kind kind, struct line *graph)
{
    if (!is_handle(kind, graph))
        return complain(INVALID_HANDLE, "no such graph to destroy", graph);
    for (int i = 0; i < graph->count; i++)
        free(graph->nodes[i].parameter);
    free_handle(kind, graph);
    return 0;
}

int cuGraphCreate(cuda_graph *graph, unsigned flags)
{
    ENTER(IN_CONTEXT);
    if (flags)
        return INVALID_VALUE;
    *graph = new_handle(HANDLE_GRAPH, sizeof(struct line));
    return *graph ? 0 : CUDA_ERROR_OUT_OF_MEMORY;
}

int cuGraphAddKernelNode(cuda_graph_node *node, cuda_graph plan, const cuda_graph_node *after, size_t count,
                         const struct cuda_kernel_node *kernel)
{
    ENTER(IN_CONTEXT);
    struct line *graph = (struct line *)plan;
    if (!is_handle(HANDLE_GRAPH, graph) || graph->count == MOST_NODES)
        return INVALID_VALUE;
    if (count != (graph->count > 0) || (count && *after != &graph->nodes[graph->count - 1]))
        return complain(NOT_SUPPORTED, "a graph's kernel does not follow the one before", graph);
    int result = set_node(&graph->nodes[graph->count], kernel);
    if (!result)
        *node = &graph->nodes[graph->count++];
    return result;
}

int cuGraphInstantiateWithFlags(cuda_graph_run *run, cuda_graph plan, unsigned long long flags)
{
    ENTER(IN_CONTEXT);
    struct line *graph = (struct line *)plan;
    if (!is_handle(HANDLE_GRAPH, graph) || flags)
        return INVALID_VALUE;
    struct line *copy = new_handle(HANDLE_GRAPH_RUN, sizeof *copy);
    if (!copy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    copy->plan = graph;
    int result = 0;
    for (; copy->count < graph->count && !result; copy->count++)
        result = set_node(&copy->nodes[copy->count], &graph->nodes[copy->count].kernel);
    if (result)
        destroy(HANDLE_GRAPH_RUN, copy);
    else
        *run = (cuda_graph_run)copy;
    return result;
}

int cuGraphExecKernelNodeSetParams(cuda_graph_run run, cuda_graph_node node, const struct cuda_kernel_node *kernel)
{
    ENTER(IN_CONTEXT);
    struct line *graph = (struct line *)run;
    if (!is_handle(HANDLE_GRAPH_RUN, graph) || !is_handle(HANDLE_GRAPH, graph->plan))
        return complain(INVALID_HANDLE, "a graph is changed after it or its plan was destroyed", graph);
    for (int i = 0; i < graph->count; i++)
        if (node == &graph->plan->nodes[i])
            return set_node(&graph->nodes[i], kernel);
    return complain(INVALID_VALUE, "the node is of another graph", node);
}

int cuGraphLaunch(cuda_graph_run run, cuda_stream stream)
{
    ENTER(IN_CONTEXT);
    const struct line *graph = (struct line *)run;
    if (!is_handle(HANDLE_GRAPH_RUN, graph))
        return complain(INVALID_HANDLE, "no such graph to launch", graph);
    for (int i = 0; i < graph->count; i++)
        if (!is_handle(HANDLE_FUNCTION, graph->nodes[i].kernel.function))
            return complain(INVALID_HANDLE, "a graph is launched after its kernel was unloaded", graph);
    int result = 0;
    for (int i = 0; i < graph->count && !result; i++)
        result = queue_launch(&graph->nodes[i].kernel, stream);
    return result;
}

int cuGraphExecDestroy(cuda_graph_run run)
{
    ENTER(GIVES_BACK);
    return destroy(HANDLE_GRAPH_RUN, (struct line *)run);
}

int cuGraphDestroy(cuda_graph graph)
{
    {
        ENTER(GIVES_BACK);
        if (is_handle(HANDLE_GRAPH, graph))
            return destroy(HANDLE_GRAPH, (struct line *)graph);
    }
    destroy_captured(graph);
    return 0;
}

#endif
