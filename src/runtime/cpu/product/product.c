/* Cuts a product into pieces for the CPU's threads, and has OpenBLAS or our own kernel do each.
 *
 * Where the result is small and the sums are long, they are cut too, into parts that are then added in order. Only
 * cuts that leave the order of every sum alone may depend on the number of threads.
 */
#include "dynlib/openblas.h"
#include "runtime/counts.h"
#include "runtime/cpu/product/piece.h"

enum {
    TASK_TERMS = 512 * 1024, /* the least that is worth a task */
    LIBRARY_TERMS = 64 * 64 * 64,
    SMALL_RESULT = 64 * 1024, /* elements */
    PART_TERMS = 1024,        /* the least in each sum of a part */
    MOST_PARTS = 64,
    COLUMN_GRAIN = 64, /* the widest patch */
};

/* Pieces start at the largest size, and are halved towards the smallest until there are enough. */
struct route {
    const char *name;
    int64_t most_rows, most_columns, fewest_rows, fewest_columns, row_grain;
    int64_t most_inner;
};

static const struct route own_route = {"own kernel", 192, 1024, 48, 64, PATCH_ROWS, INT64_MAX};
/* OpenBLAS packs both operands anew for each piece, so its pieces are larger. */
static const struct route library_route = {"OpenBLAS", 1024, 1024, 128, 128, 16, 1 << 30};

struct job {
    const struct product *work;
    const struct vector_loops *loops;
    const struct route *route;
    int64_t size, sum_size; /* of an operand's element, and of a sum */
    bool narrows;
    int64_t batches, rows, inner, columns; /* the most in a task */
    int64_t parts;
    char *memory, *partial; /* each thread's; the sums by part, batch, row and column */
    int64_t thread_bytes;
};

/* Takes 64 bytes at a time. */
static char *carve(char **memory, int64_t bytes)
{
    char *start = *memory;
    *memory += rounded_up(bytes, 64);
    return start;
}

static struct matrix matrix_from(const struct matrix *whole, int64_t batch, int64_t row, int64_t column, int64_t size)
{
    return (struct matrix){element_at(whole, row, column, size) + batch * whole->batch_stride * size, whole->transposed,
                           whole->leading};
}

static struct matrix widened(const struct job *job, struct matrix halves, int64_t rows, int64_t columns, char **memory)
{
    int64_t lines = halves.transposed ? columns : rows, width = halves.transposed ? rows : columns;
    float *floats = (float *)carve(memory, lines * width * job->sum_size);
    for (int64_t line = 0; line < lines; line++)
        job->loops->widen[job->work->type]((size_t)width, floats + line * width,
                                           (uint16_t *)halves.address + line * halves.leading, NULL, NULL);
    return (struct matrix){floats, halves.transposed, width};
}

static struct openblas_matrix for_library(const struct matrix *matrix)
{
    return (struct openblas_matrix){matrix->address, matrix->transposed, (int32_t)matrix->leading};
}

static void multiply(const struct job *job, const struct piece *piece, char *memory)
{
    if (job->route == &own_route)
        piece_multiply(piece, memory, job->loops);
    else
        openblas_multiply(&(struct openblas_product){
            piece->size == sizeof(double), piece->adds, (int32_t)piece->rows, (int32_t)piece->inner,
            (int32_t)piece->columns, for_library(&piece->a), for_library(&piece->b), for_library(&piece->c)});
}

static void store_row(const struct job *job, const void *sums, int64_t batch, int64_t row, int64_t column,
                      int64_t count)
{
    void *to = matrix_from(&job->work->c, batch, row, column, job->narrows ? job->size : job->sum_size).address;
    if (job->narrows)
        job->loops->narrow[job->work->type]((size_t)count, to, sums, NULL, NULL);
    else
        memcpy(to, sums, (size_t)(count * job->sum_size));
}

static struct matrix partial_sums(const struct job *job, int64_t part, int64_t batch, int64_t row, int64_t column)
{
    const struct product *work = job->work;
    struct matrix all = {job->partial, false, work->columns, work->rows * work->columns};
    return matrix_from(&all, part * work->batches + batch, row, column, job->sum_size);
}

static void run_piece(const struct job *job, int64_t part, int64_t batch, int64_t row, int64_t column, char *memory)
{
    const struct product *work = job->work;
    struct piece piece = {.size = job->sum_size,
                          .rows = least(job->rows, work->rows - row),
                          .columns = least(job->columns, work->columns - column)};
    if (job->parts > 1)
        piece.c = partial_sums(job, part, batch, row, column);
    else if (job->narrows)
        piece.c = (struct matrix){carve(&memory, piece.rows * piece.columns * piece.size), false, piece.columns};
    else
        piece.c = matrix_from(&work->c, batch, row, column, piece.size);

    bool halves = type_is_half(work->type);
    int64_t end = least((part + 1) * job->inner, work->inner);
    for (int64_t k = part * job->inner; k < end; k += piece.inner) {
        char *rest = memory;
        piece.inner = least(halves ? PIECE_DEPTH : job->route->most_inner, end - k);
        piece.a = matrix_from(&work->a, batch, row, k, job->size);
        piece.b = matrix_from(&work->b, batch, k, column, job->size);
        if (halves) {
            piece.a = widened(job, piece.a, piece.rows, piece.inner, &rest);
            piece.b = widened(job, piece.b, piece.inner, piece.columns, &rest);
        }
        multiply(job, &piece, rest);
        piece.adds = true;
    }
    for (int64_t i = 0; job->narrows && job->parts == 1 && i < piece.rows; i++)
        store_row(job, element_at(&piece.c, i, 0, piece.size), batch, row + i, column, piece.columns);
}

static int64_t thread_bytes(const struct job *job)
{
    int64_t bytes = job->route == &own_route ? piece_memory(job->rows, job->sum_size) : 0;
    if (type_is_half(job->work->type))
        bytes += (job->rows * job->columns + (job->rows + job->columns) * PIECE_DEPTH) * job->sum_size + 3 * 64;
    return rounded_up(bytes, 64);
}

static int64_t task_count(const struct job *job)
{
    const struct product *work = job->work;
    return job->parts * divide_up(work->batches, job->batches) * divide_up(work->rows, job->rows) *
           divide_up(work->columns, job->columns);
}

static void run_task(void *user, size_t index, int thread)
{
    const struct job *job = user;
    const struct product *work = job->work;
    int64_t across = divide_up(work->columns, job->columns), down = divide_up(work->rows, job->rows);
    int64_t column = (int64_t)index % across * job->columns, rest = (int64_t)index / across;
    int64_t row = rest % down * job->rows, part = rest / down % job->parts;
    int64_t first = rest / down / job->parts * job->batches;
    for (int64_t batch = first; batch < least(first + job->batches, work->batches); batch++)
        run_piece(job, part, batch, row, column, job->memory + thread * job->thread_bytes);
}

static void add_parts(const struct job *job)
{
    const struct product *work = job->work;
    map_loop *add = job->loops->maps[OP_ADD][type_working(work->type)];
    size_t count = (size_t)(work->batches * work->rows * work->columns);
    for (int64_t part = 1; part < job->parts; part++)
        add(count, job->partial, job->partial, partial_sums(job, part, 0, 0, 0).address, NULL);
    for (int64_t batch = 0; batch < work->batches; batch++)
        for (int64_t row = 0; row < work->rows; row++)
            store_row(job, partial_sums(job, 0, batch, row, 0).address, batch, row, 0, work->columns);
}

static int64_t piece_terms(const struct job *job)
{
    return job->rows * job->columns * least(job->inner, TASK_TERMS);
}

static void divide_job(struct job *job, int64_t wanted)
{
    const struct product *work = job->work;
    const struct route *route = job->route;
    int64_t elements = work->batches * work->rows * work->columns;
    int64_t shortest = greatest(PART_TERMS, TASK_TERMS / elements);
    int64_t parts = elements > SMALL_RESULT ? 1 : least(work->inner / shortest, MOST_PARTS);
    parts = least(parts, 4 * SMALL_RESULT / elements);
    job->inner = rounded_up(divide_up(work->inner, greatest(parts, 1)), PIECE_DEPTH);
    job->parts = divide_up(work->inner, job->inner);
    job->inner = least(job->inner, work->inner);

    job->batches = 1;
    job->rows = even_piece(work->rows, route->most_rows, route->row_grain);
    job->columns = even_piece(work->columns, route->most_columns, COLUMN_GRAIN);
    while (task_count(job) < wanted && piece_terms(job) >= 2 * TASK_TERMS) {
        int64_t rows = even_piece(work->rows, divide_up(job->rows, 2), route->row_grain);
        int64_t columns = even_piece(work->columns, divide_up(job->columns, 2), COLUMN_GRAIN);
        if (columns < job->columns && columns >= route->fewest_columns &&
            (job->columns >= job->rows || rows < route->fewest_rows))
            job->columns = columns;
        else if (rows < job->rows && rows >= route->fewest_rows)
            job->rows = rows;
        else
            break;
    }
    /* However small a matrix is, it costs about as much as a patch of 64 terms. */
    job->batches = divide_up(TASK_TERMS, greatest(piece_terms(job), PATCH_ROWS * 16 * 64));
}

static bool suits_library(const struct product *work)
{
    int64_t leading = greatest(work->a.leading, greatest(work->b.leading, work->c.leading));
    return leading <= INT32_MAX && work->rows * work->columns >= divide_up(LIBRARY_TERMS, work->inner);
}

berth_status cpu_product(struct device *device, const struct product *work)
{
    device->route = own_route.name;
    if (work->rows == 1 || work->columns == 1)
        return multiply_vector(device, work);

    bool by_library = device->options.libraries && suits_library(work) && openblas_usable();
    struct job job = {.work = work,
                      .loops = ((struct cpu_state *)device->state)->loops,
                      .route = by_library ? &library_route : &own_route,
                      .size = (int64_t)type_size(work->type),
                      .sum_size = (int64_t)type_size(type_working(work->type)),
                      .narrows = type_is_half(work->type) && !work->wide};
    device->route = job.route->name;
    /* The order of OpenBLAS's sums may depend on a piece's shape. */
    divide_job(&job, by_library ? 64 : device->processors > 1 ? 4 * (int64_t)device->processors : 1);

    int64_t tasks = task_count(&job), threads = tasks > 1 ? device->processors : 1;
    int64_t partials = job.parts > 1 ? job.parts * work->batches * work->rows * work->columns : 0;
    job.thread_bytes = thread_bytes(&job);
    TRY(cpu_workspace(device, (size_t)(threads * job.thread_bytes + partials * job.sum_size), &job.memory));
    job.partial = job.memory + threads * job.thread_bytes;
    cpu_parallel(device, (size_t)tasks, run_task, &job);
    if (job.parts > 1)
        add_parts(&job);
    return BERTH_OK;
}
