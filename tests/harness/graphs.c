/* Random graphs of operators.
 *
 * A graph is first run a step at a time with codegen=off, and each step is compared with the reference on the operands
 * that it really had, so errors do not add up. Then it is built again whole, for the planner to fuse, and must give the
 * same bits. That holds for sums too, because they are only taken of small whole numbers.
 */
#include "judge.h"
#include "reference.h"

#include <math.h>
#include <stdio.h>

enum {
    NODES_MOST = 640
};

enum node_kind {
    NODE_INPUT,
    NODE_NUMBER,
    NODE_OPERATION,
    NODE_SELECT,
    NODE_CAST,
    NODE_REDUCTION,
    NODE_REVERSE,
    NODE_TRANSPOSE,
    NODE_ASSIGN, /* its value is its target */
};

struct node {
    enum node_kind kind;
    int which; /* the operation, type or reduction */
    int axis;
    int inputs[3], input_count;
    struct array *data; /* of an input or a number */
    berth_tensor stepped, fused;
    bool dull; /* nearly all NaN or one value, so that it would hide what it is combined with */
};

struct graph {
    struct node nodes[NODES_MOST];
    int count, tip; /* the tip is the latest node that is worth building on */
    berth_shape shape;
    berth_type type;
};

/* How often each kind of step is drawn. */
struct style {
    const char *name;
    int steps, quick_count, full_count;
    int inputs, numbers, reductions, views, assignments, others;
    bool chained; /* every step builds on the one before */
};

static const struct style styles[] = {
    {"maps", 14, 10, 30, 2, 2, 0, 1, 0, 12},
    {"reductions", 12, 14, 50, 1, 1, 5, 1, 0, 8},
    {"assignments", 16, 12, 30, 1, 1, 2, 3, 4, 8},
    /* Each of these outgrows one of the bounds on a program. */
    {"many steps", 150, 1, 3, 0, 0, 0, 0, 0, 1, true},
    {"many inputs", 40, 1, 3, 3, 0, 0, 0, 0, 1, true},
    {"many scalars", 60, 1, 3, 0, 3, 0, 0, 0, 1, true},
    {"many reductions", 24, 1, 4, 0, 0, 3, 0, 0, 1, true},
};

static struct array *number_again(const struct array *number)
{
    return number->kind == ARRAY_SCALAR ? array_scalar((double)number->values[0])
                                        : array_integer((int64_t)number->values[0]);
}

/* Makes the node from these operands, in the context that is bound. */
static struct array *make(const struct node *node, struct array *const x[3])
{
    switch (node->kind) {
    case NODE_INPUT:
        return array_place(node->data, node->data->layout);
    case NODE_NUMBER:
        return number_again(node->data);
    case NODE_OPERATION:
        return apply((enum operation)node->which, x[0], x[1]);
    case NODE_SELECT:
        return apply_select(x[0], x[1], x[2]);
    case NODE_CAST:
        return apply_cast(x[0], (berth_type)node->which);
    case NODE_REDUCTION:
        return apply_reduction((enum reduction)node->which, x[0], node->axis);
    case NODE_REVERSE:
        return array_slice(x[0], node->axis, x[0]->shape.lengths[node->axis] - 1, -1, -1);
    case NODE_TRANSPOSE:
        return array_swap(x[0], BERTH_COLUMNS, BERTH_ROWS);
    default: {
        struct array *stored = array_broadcast(apply_cast(x[1], x[0]->type), x[0]->shape);
        case_succeeds(berth_assign(x[0]->tensor, x[1]->tensor), "berth_assign");
        stored->tensor = x[0]->tensor;
        return stored;
    }
    }
}

/* The same calls, with no reference, and no handle left over to keep a result alive. */
static berth_tensor call(const struct node *node, const berth_tensor x[3])
{
    switch (node->kind) {
    case NODE_OPERATION:
        return operation_call((enum operation)node->which, x[0], x[1]);
    case NODE_SELECT:
        return berth_select(x[0], x[1], x[2]);
    case NODE_CAST:
        return berth_cast(x[0], (berth_type)node->which);
    case NODE_REDUCTION:
        return reduction_call((enum reduction)node->which, x[0], node->axis);
    case NODE_REVERSE:
        return berth_slice_step(x[0], node->axis, berth_length(x[0], node->axis) - 1, -1, -1);
    case NODE_TRANSPOSE:
        return berth_transpose(x[0]);
    case NODE_ASSIGN:
        case_succeeds(berth_assign(x[0], x[1]), "berth_assign");
        return x[0];
    case NODE_NUMBER:
        return number_again(node->data)->tensor;
    default:
        return array_place(node->data, node->data->layout)->tensor;
    }
}

static bool is_dull(const struct array *x)
{
    int64_t lively = 0;
    for (int64_t i = 0; i < x->count; i++)
        lively += isfinite(x->values[i]) && (i == 0 || x->values[i] != x->values[i - 1]);
    return lively * 5 < x->count;
}

static struct array *value_now(const struct graph *graph, int index)
{
    const struct node *node = &graph->nodes[index];
    return node->kind == NODE_NUMBER ? number_again(node->data) : array_read(node->stepped);
}

/* Runs and checks a step, and returns its index. An operation that does not take these operands becomes a product. */
static int add(struct graph *graph, struct node node)
{
    struct array *operands[3] = {0};
    for (int i = 0; i < node.input_count; i++)
        operands[i] = value_now(graph, node.inputs[i]);
    if (case_has_failed() || graph->count == NODES_MOST)
        return graph->tip;
    if (node.kind == NODE_OPERATION && !operation_takes((enum operation)node.which, operands[0], operands[1]))
        node.which = MULTIPLY;
    case_note("node %d, by itself", graph->count);
    struct array *result = make(&node, operands);
    node.stepped = result->tensor;
    node.dull = node.kind == NODE_NUMBER || is_dull(result);
    if (node.kind != NODE_NUMBER)
        expect(result, LAYOUT_PLAIN);
    graph->nodes[graph->count] = node;
    return graph->count++;
}

static int add_operation(struct graph *graph, enum operation operation, int a, int b)
{
    return add(graph, (struct node){NODE_OPERATION, (int)operation, .inputs = {a, b}, operation < FIRST_UNARY ? 2 : 1});
}

static int add_cast(struct graph *graph, int x, berth_type type)
{
    return add(graph, (struct node){NODE_CAST, (int)type, .inputs = {x}, 1});
}

static int add_number(struct graph *graph, struct array *number)
{
    return add(graph, (struct node){NODE_NUMBER, .data = number});
}

static berth_type draw_type(const struct graph *graph)
{
    return draw(0, 3) ? graph->type : (berth_type)draw(BERTH_BOOL, BERTH_F64);
}

static int add_input(struct graph *graph, bool whole)
{
    berth_shape shape = graph->shape;
    for (int axis = 0; axis < shape.rank && !whole; axis++)
        shape.lengths[axis] = draw(0, 3) ? shape.lengths[axis] : 1;
    struct array *data = data_new(draw_type(graph), shape, DATA_PLAIN);
    data->layout = draw(0, 2) ? LAYOUT_DENSE : draw_layout();
    return add(graph, (struct node){NODE_INPUT, .data = data});
}

static int draw_node(const struct graph *graph)
{
    int index = graph->tip;
    for (int tries = 0; tries < 8 && (tries == 0 || graph->nodes[index].dull); tries++)
        index = (int)draw(0, graph->count - 1);
    return graph->nodes[index].dull ? graph->tip : index;
}

static berth_shape shape_of(const struct graph *graph, int index)
{
    return berth_shape_of(graph->nodes[index].stepped);
}

static enum operation draw_arithmetic(void)
{
    static const enum operation usual[] = {ADD, ADD, SUBTRACT, SUBTRACT, MULTIPLY, MULTIPLY, DIVIDE};
    return DRAW_FROM(usual);
}

static int add_reduction(struct graph *graph, int x)
{
    enum reduction reduction = (enum reduction)draw(0, REDUCTION_COUNT - 1);
    int rank = shape_of(graph, x).rank, reduced = x;
    int axis = rank <= 0 || draw(0, 5) == 0 ? BERTH_ALL : draw(0, 1) ? BERTH_ROWS : (int)draw(0, rank - 1);
    berth_type type = berth_type_of(graph->nodes[x].stepped);
    if (reduction == MEAN || (reduction == SUM && is_float(type)))
        reduced = add_cast(graph, add_cast(graph, x, BERTH_U8), type);
    reduced = add(graph, (struct node){NODE_REDUCTION, (int)reduction, axis, {reduced}, 1});
    /* Adding 0 settles the sign of a zero, which a reduction leaves open. */
    reduced = add_operation(graph, ADD, reduced, add_number(graph, array_integer(0)));
    return draw(0, 4) ? add_operation(graph, draw_arithmetic(), x, reduced) : reduced;
}

static int add_view(struct graph *graph, int x)
{
    int rank = graph->shape.rank;
    if (shape_of(graph, x).rank != rank)
        return x;
    if (rank > 1 && graph->shape.lengths[rank - 1] == graph->shape.lengths[rank - 2] && draw(0, 1))
        return add(graph, (struct node){NODE_TRANSPOSE, .inputs = {x}, 1});
    return add(graph, (struct node){NODE_REVERSE, .axis = (int)draw(0, rank - 1), {x}, 1});
}

static int add_assignment(struct graph *graph, int x)
{
    int target = draw_node(graph);
    if (!same_shape(shape_of(graph, target), graph->shape))
        target = 0;
    add(graph, (struct node){NODE_ASSIGN, .inputs = {target, x}, 2});
    return add_operation(graph, draw_arithmetic(), x, draw_node(graph));
}

static int add_other(struct graph *graph, int x)
{
    int other = draw_node(graph);
    switch (draw(0, 9)) {
    case 0:
        return add_cast(graph, x, draw_type(graph));
    case 1: {
        int condition = add_operation(graph, (enum operation)draw(LESS, GREATER_EQUAL), x, other);
        return add(graph, (struct node){NODE_SELECT, .inputs = {condition, x, draw_node(graph)}, 3});
    }
    case 2:
    case 3:
    case 4:
    case 5:
        return add_operation(graph, (enum operation)draw(0, OPERATION_COUNT - 1), x, other);
    default:
        return add_operation(graph, draw_arithmetic(), x, other);
    }
}

static int add_step(struct graph *graph, const struct style *style)
{
    int x = style->chained || draw(0, 3) ? graph->tip : draw_node(graph);
    int64_t lot = draw(0, style->inputs + style->numbers + style->reductions + style->views + style->assignments +
                              style->others - 1);
    if ((lot -= style->inputs) < 0) {
        int other = add_input(graph, false);
        return add_operation(graph, draw_arithmetic(), x, other);
    }
    if ((lot -= style->numbers) < 0) {
        int number =
            add_number(graph, draw(0, 3) ? array_scalar((double)draw_between(0.5, 1.5)) : array_integer(draw(1, 5)));
        return add_operation(graph, draw_arithmetic(), x, number);
    }
    if ((lot -= style->reductions) < 0)
        return add_reduction(graph, x);
    if ((lot -= style->views) < 0)
        return add_view(graph, x);
    return lot < style->assignments ? add_assignment(graph, x) : add_other(graph, x);
}

static void print_graph(const struct graph *graph)
{
    static const char *const kinds[] = {"input", "number", "", "select", "cast", "", "reverse", "transpose", "assign"};
    for (int i = 0; i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        const char *text = node->kind == NODE_OPERATION   ? operator_name((enum operation)node->which)
                           : node->kind == NODE_REDUCTION ? reduction_name((enum reduction)node->which)
                                                          : kinds[node->kind];
        for (int j = 0; j < node->input_count; j++)
            text = case_text("%s %d", text, node->inputs[j]);
        if (node->kind == NODE_REDUCTION || node->kind == NODE_REVERSE)
            text = case_text("%s, axis %d", text, node->axis);
        printf("  %d = %s: %s%s\n", i, text, berth_type_name(berth_type_of(node->stepped)),
               shape_text(shape_of(graph, i)));
    }
}

/* Builds the graph whole. Most handles are freed after their last use, as a scope would, and the rest are checked. */
static void check_fused(struct graph *graph, bool chained)
{
    int last_use[NODES_MOST] = {0};
    for (int i = 0; i < graph->count; i++)
        for (int j = 0; j < graph->nodes[i].input_count; j++)
            last_use[graph->nodes[i].inputs[j]] = i;
    bool checked[NODES_MOST] = {0}, freeing = draw(0, 1);
    for (int i = 0; i < graph->count; i++) {
        struct node *node = &graph->nodes[i];
        const berth_tensor operands[3] = {graph->nodes[node->inputs[0]].fused, graph->nodes[node->inputs[1]].fused,
                                          graph->nodes[node->inputs[2]].fused};
        case_note("node %d, fused", i);
        node->fused = call(node, operands);
        checked[i] =
            node->kind != NODE_NUMBER && (i == graph->tip || node->kind == NODE_ASSIGN || draw(0, graph->count) < 2);
        if (node->kind == NODE_ASSIGN)
            checked[node->inputs[0]] = true;
        if (!chained && node->kind != NODE_NUMBER && draw(0, 20) == 0)
            case_succeeds(berth_compute(node->fused), "berth_compute");
        for (int j = 0; j < i && freeing; j++)
            if (last_use[j] == i && !checked[j])
                berth_free(graph->nodes[j].fused);
    }
    for (int i = graph->count - 1; i >= 0; i--) {
        if (!checked[i])
            continue;
        struct array *wanted = array_read(graph->nodes[i].stepped);
        wanted->function = "the same with codegen=off";
        wanted->tensor = graph->nodes[i].fused;
        case_note("node %d, fused", i);
        expect(wanted, draw(0, 1) ? LAYOUT_DENSE : draw_layout());
    }
}

static void check_graph(const struct style *style)
{
    static const berth_type types[] = {BERTH_F32, BERTH_F32, BERTH_F32, BERTH_F16, BERTH_BF16, BERTH_F64, BERTH_I32};
    struct graph *graph = case_memory(1, sizeof(*graph));
    int rank = draw(0, 1) ? 2 : (int)draw(1, 4);
    graph->type = DRAW_FROM(types);
    graph->shape = draw_shape(rank, style->chained ? by_size(150, 1500) : by_size(400, 6000));
    if (rank > 1 && draw(0, 1)) {
        int64_t *last = &graph->shape.lengths[rank - 2];
        last[0] = last[1] = (int64_t)sqrt((double)(last[0] * last[1]));
    }

    case_succeeds(berth_bind(job.unfused), "berth_bind");
    berth_scope scope = berth_scope_begin();
    graph->tip = add_input(graph, true);
    for (int i = 0; i < style->steps && !case_has_failed(); i++) {
        int node = add_step(graph, style);
        if (!graph->nodes[node].dull)
            graph->tip = node;
    }
    berth_bind(job.context);
    if (!case_has_failed())
        check_fused(graph, style->chained);
    if (case_has_failed() && options.verbose)
        print_graph(graph);
    berth_bind(job.unfused);
    berth_scope_end(scope);
    berth_bind(job.context);
}

void family_graphs(void)
{
    for (int i = 0; i < COUNT(styles); i++)
        for (int j = 0; j < by_size(styles[i].quick_count, styles[i].full_count); j++)
            CASE ("%s %d", styles[i].name, j)
                check_graph(&styles[i]);
}
