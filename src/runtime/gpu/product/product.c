/* A product on the GPU: by cuBLAS where that is wanted, found and able, and otherwise by our own kernels. */
#include "dynlib/cublas.h"
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/product/plan.h"

#include <limits.h>
#include <stdlib.h>

enum {
    KEY_WORDS = 14,
    PLANS_KEPT = 64,
};

struct gpu_products {
    bool sought;
    struct cublas cublas; /* its handle is NULL where none would start */
    /* Planning takes half as long as a launch, and loops repeat their products. */
    struct kept_plan {
        int64_t key[KEY_WORDS];
        struct plan plan;
    } plans[PLANS_KEPT];
};

/* Whatever cuBLAS refuses is left to our kernels, which also report a fault of the card itself. */
static bool by_cublas(const struct device *device, const struct cublas *cublas, const struct product *work)
{
    static const int types[] = {
        [BERTH_F16] = CUBLAS_F16, [BERTH_BF16] = CUBLAS_BF16, [BERTH_F32] = CUBLAS_F32, [BERTH_F64] = CUBLAS_F64};
    static const int forms[] = {[false] = CUBLAS_OP_N, [true] = CUBLAS_OP_T};
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    const struct matrix *a = &work->a, *b = &work->b, *c = &work->c;
    if ((work->batches | work->rows | work->inner | work->columns | a->leading | b->leading | c->leading) > INT_MAX)
        return false;
    bool is_double = work->type == BERTH_F64;
    int type = types[work->type], compute = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
    if (work->type == BERTH_F32)
        compute = device->options.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F_PEDANTIC;
    const void *zero = is_double ? (const void *)&doubles[0] : &singles[0];
    const void *one = is_double ? (const void *)&doubles[1] : &singles[1];
    /* By columns, our matrices are their own transposes, and c' = b' a'. */
    return cublas->cublasGemmStridedBatchedEx(
               cublas->handle, forms[b->transposed], forms[a->transposed], (int)work->columns, (int)work->rows,
               (int)work->inner, one, b->address, type, (int)b->leading, b->batch_stride, a->address, type,
               (int)a->leading, a->batch_stride, zero, c->address, types[result_type(work)], (int)c->leading,
               c->batch_stride, (int)work->batches, compute, CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_SUCCESS;
}

static int64_t layout_of(const struct matrix *matrix)
{
    return (int64_t)((uintptr_t)matrix->address % VECTOR_BYTES * 2 + matrix->transposed);
}

/* The plan for any amount of scratch memory. */
static const struct plan *best_plan(struct gpu_products *products, const struct card *card, const struct product *work)
{
    const int64_t key[KEY_WORDS] = {
        work->type * 4 + work->wide * 2 + card->tf32,
        work->batches,
        work->rows,
        work->inner,
        work->columns,
        layout_of(&work->a),
        work->a.leading,
        work->a.batch_stride,
        layout_of(&work->b),
        work->b.leading,
        work->b.batch_stride,
        layout_of(&work->c),
        work->c.leading,
        work->c.batch_stride,
    };
    uint64_t hash = 0;
    for (int i = 0; i < KEY_WORDS; i++)
        hash = (hash ^ (uint64_t)key[i]) * 0x9E3779B97F4A7C15U;
    struct kept_plan *kept = &products->plans[hash / (UINT64_MAX / PLANS_KEPT + 1)];
    if (memcmp(kept->key, key, sizeof(key)) != 0) {
        memcpy(kept->key, key, sizeof(key));
        plan_product(card, work, SIZE_MAX, &kept->plan);
    }
    return &kept->plan;
}

static struct card card_of(const struct device *device)
{
    const struct gpu *gpu = device->state;
    return (struct card){device->sm, gpu->driver_version, device->processors, gpu->shared_limit, device->options.tf32};
}

static berth_status by_own_kernels(struct device *device, const struct product *work)
{
    const struct gpu *gpu = device->state;
    struct scratch *scratch = device->scratch;
    struct card card = card_of(device);
    struct plan plan = *best_plan(gpu->products, &card, work);
    void *memory = NULL;
    /* Scratch memory only makes a product faster, so it is not worth moving a tensor for, or failing. */
    size_t room = plan.scratch_bytes && scratch ? scratch->room(scratch) : 0;
    if (plan.scratch_bytes > room)
        plan_product(&card, work, room, &plan);
    if (scratch && plan.scratch_bytes && scratch->take(scratch, plan.scratch_bytes, &memory) != BERTH_OK) {
        memory = NULL;
        plan_product(&card, work, 0, &plan);
    }
    device->route = plan.variant.lanes || product_tiles[plan.variant.tile].engine == ENGINE_THREAD
                        ? "own kernel"
                        : "own kernel, tensor cores";
    berth_status status = plan_run(device, work, &plan, memory);
    if (memory)
        scratch->give(scratch, memory);
    return status;
}

static bool is_brief(const struct device *device, const struct product *work)
{
    double multiplications = (double)work->batches * (double)work->rows * (double)work->inner * (double)work->columns;
    int64_t shortest = work->rows < work->columns ? work->rows : work->columns;
    shortest = work->inner < shortest ? work->inner : shortest;
    return device_weight(device, multiplications / (double)shortest, multiplications) <= 1;
}

/* On 16-bit lines that start out of line, cuBLAS does without sm_90's own instructions. We copy them into line first.
 */
static bool gains_by_packing(const struct device *device, const struct product *work)
{
    if (!type_is_half(work->type) || !device->scratch)
        return false;
    struct card card = card_of(device);
    const struct plan *plan = best_plan(((const struct gpu *)device->state)->products, &card, work);
    return (plan->sides[SIDE_A].packed || plan->sides[SIDE_B].packed) &&
           product_tiles[plan->variant.tile].engine == ENGINE_GROUP &&
           plan->scratch_bytes <= device->scratch->room(device->scratch);
}

berth_status gpu_product(struct device *device, const struct product *work)
{
    struct gpu *gpu = device->state;
    if (!gpu->products && !(gpu->products = calloc(1, sizeof(*gpu->products))))
        return NO_HOST_MEMORY("a product");
    if (device->options.libraries &&
        !(device->options.own_if_faster && (is_brief(device, work) || gains_by_packing(device, work)))) {
        struct cublas *cublas = &gpu->products->cublas;
        TRY(gpu_enter(gpu));
        if (!gpu->products->sought)
            cublas_start(cublas, gpu->driver_version, device->sm, gpu->stream);
        gpu->products->sought = true;
        if (cublas->handle && by_cublas(device, cublas, work)) {
            device->route = "cuBLAS";
            return BERTH_OK;
        }
    }
    return by_own_kernels(device, work);
}

void gpu_products_close(struct device *device)
{
    struct gpu *gpu = device->state;
    if (gpu->products)
        cublas_stop(&gpu->products->cublas);
    free(gpu->products);
}
