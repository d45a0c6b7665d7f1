/* Opens OpenBLAS, and keeps its threads out of our products. */
#include "dynlib/openblas.h"

#include "dynlib/dynlib.h"
#include "dynlib/search.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    ROW_MAJOR = 101,
    AS_IT_IS = 111,
    TRANSPOSED = 112,
    WITH_PTHREADS = 1, /* from openblas_get_parallel */
    WITH_OPENMP = 2,
    FEWEST_BUFFERS = 25,
};

/* A build takes sizes of 32 bits or of 64. On both of our architectures either fills the same register or place on
 * the stack, so a small int64_t suits both. */
#define GEMM_PARAMETERS(T)                                                                                 \
    (int order, int a_form, int b_form, int64_t rows, int64_t columns, int64_t inner, T alpha, const T *a, \
     int64_t lda, const T *b, int64_t ldb, T beta, void *c, int64_t ldc)

/* X(required, result, name, parameters). OpenMP's are found through the library's dependencies. */
#define OPENBLAS_FUNCTIONS(X)                            \
    X(true, void, cblas_sgemm, GEMM_PARAMETERS(float))   \
    X(true, void, cblas_dgemm, GEMM_PARAMETERS(double))  \
    X(true, const char *, openblas_get_config, (void))   \
    X(true, int, openblas_get_parallel, (void))          \
    X(true, int, openblas_get_num_threads, (void))       \
    X(true, void, openblas_set_num_threads, (int count)) \
    X(false, int, omp_get_max_threads, (void))           \
    X(false, void, omp_set_num_threads, (int count))

/* Written once, under `sought`. */
static struct openblas {
#define X(required, result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    OPENBLAS_FUNCTIONS(X)
#undef X
    bool found, has_openmp;
    long most_callers;
} blas;
static pthread_once_t sought = PTHREAD_ONCE_INIT;

static struct callers {
    pthread_mutex_t lock;
    pthread_cond_t left;
    int count, former_threads;
} callers = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool take(const char *way, void *user)
{
    static const struct dynlib_symbol symbols[] = {
#define X(required, result, name, parameters) {#name, offsetof(struct openblas, name), required},
        OPENBLAS_FUNCTIONS(X)
#undef X
    };
    if (!dynlib_open(way, symbols, sizeof(symbols) / sizeof(symbols[0]), &blas, user))
        return false;
    int threading = blas.openblas_get_parallel();
    blas.has_openmp = threading == WITH_OPENMP && blas.omp_get_max_threads && blas.omp_set_num_threads;
    return threading == WITH_PTHREADS || blas.has_openmp;
}

/* The threads that were inside, or held the lock, are not in the child. */
static void forget_callers(void)
{
    callers = (struct callers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

static void seek(void)
{
    /* Fedora and its kin give the usual name to a build without threads. */
    static const char *const names[] = {"libopenblasp.so.0", "libopenblas.so.0"};
    /* It starts threads as it loads, and they must not take the program's signals. */
    sigset_t blocked, former;
    sigfillset(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &former);
    struct error error;
    bool taken = false;
    for (size_t i = 0; !taken && i < sizeof(names) / sizeof(names[0]); i++)
        taken = dynlib_search(names[i], take, &error);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    blas.found = taken && pthread_atfork(NULL, NULL, forget_callers) == 0;
    if (!blas.found)
        return;

    /* It has two buffers for each thread that it was built for, and 50 at least. Its own threads may hold half, and it
     * ends the process when they run out. */
    static const char key[] = "MAX_THREADS=";
    const char *setting = strstr(blas.openblas_get_config(), key);
    long built_for = setting ? strtol(setting + strlen(key), NULL, 10) : 0;
    blas.most_callers = built_for > FEWEST_BUFFERS ? built_for : FEWEST_BUFFERS;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool openblas_usable(void)
{
    /* Where it cannot map a buffer, it tries again for ever. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return false;
    pthread_once(&sought, seek);
    return blas.found;
}

static void enter(void)
{
    pthread_mutex_lock(&callers.lock);
    while (callers.count >= blas.most_callers)
        pthread_cond_wait(&callers.left, &callers.lock);
    if (callers.count++ == 0 && !blas.has_openmp) {
        callers.former_threads = blas.openblas_get_num_threads();
        blas.openblas_set_num_threads(1);
    }
    pthread_mutex_unlock(&callers.lock);
}

static void leave(void)
{
    pthread_mutex_lock(&callers.lock);
    if (--callers.count == 0 && !blas.has_openmp)
        blas.openblas_set_num_threads(callers.former_threads);
    pthread_cond_signal(&callers.left);
    pthread_mutex_unlock(&callers.lock);
}

void openblas_multiply(const struct openblas_product *product)
{
    const struct openblas_matrix *a = &product->a, *b = &product->b, *c = &product->c;
    int a_form = a->transposed ? TRANSPOSED : AS_IT_IS, b_form = b->transposed ? TRANSPOSED : AS_IT_IS;
    enter();
    /* With OpenMP, the number of threads is each caller's own. */
    int own_threads = blas.has_openmp ? blas.omp_get_max_threads() : 1;
    if (own_threads > 1)
        blas.omp_set_num_threads(1);
    if (product->doubles)
        blas.cblas_dgemm(ROW_MAJOR, a_form, b_form, product->rows, product->columns, product->inner, 1, a->address,
                         a->leading, b->address, b->leading, product->adds, c->address, c->leading);
    else
        blas.cblas_sgemm(ROW_MAJOR, a_form, b_form, product->rows, product->columns, product->inner, 1, a->address,
                         a->leading, b->address, b->leading, product->adds, c->address, c->leading);
    if (own_threads > 1)
        blas.omp_set_num_threads(own_threads);
    leave();
}
