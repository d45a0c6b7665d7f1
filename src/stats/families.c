/* What a kernel's name says of its work. */
#include "stats/names.h"

const struct family_name kernel_families[FAMILY_COUNT] = {
    [FAMILY_PRODUCT] = {"matrix-product", "matrix product"},
    [FAMILY_CONVOLUTION] = {"convolution", "convolution"},
    [FAMILY_ATTENTION] = {"attention", "attention"},
    [FAMILY_ELEMENTWISE] = {"element-wise", "element-wise"},
    [FAMILY_REDUCTION] = {"reduction", "reduction, scan and sort"},
    [FAMILY_NORMALISATION] = {"normalisation", "normalisation and softmax"},
    [FAMILY_MOVEMENT] = {"data-movement", "indexing and layout"},
    [FAMILY_COMMUNICATION] = {"communication", "communication"},
    [FAMILY_OTHER] = {"other", "other"},
};

/* Patterns for the name in lower case. The first row that fits wins. */
static const struct {
    enum family family;
    const char *patterns;
} rules[] = {
    {FAMILY_COMMUNICATION, "nccl* mscclpp* *nvshmem* *all_reduce* *allreduce* *all_gather* *allgather* "
                           "*reduce_scatter* *all_to_all* *alltoall* *cross_device_reduce*"},
    /* A fused kernel is named after all that it came from, so only the start of its name counts. */
    {FAMILY_ELEMENTWISE, "elementwise<* foreach<* random<* triton_poi_* triton_for_*"},
    {FAMILY_REDUCTION, "reduce<* triton_red_* triton_per_* triton_spl_*"},
    {FAMILY_ATTENTION, "*flash_* *flashattn* *flashinfer::*kvcache* *fmha* *attention* *sdpa* *_attn_*"},
    {FAMILY_MOVEMENT, "*nchwtonhwc* *nhwctonchw* *nhwctonhwc* *tensortransform* *addpadding*"},
    {FAMILY_CONVOLUTION,
     "*convol* conv conv[0-9_\\<]* *[_:]conv *[_:]conv[0-9_\\<]* *fprop* *dgrad* *wgrad* *winograd* "
     "*_[shi]cudnn* *[0-9]cudnn_* *implicit*gemm* *im2col* *col2im* *depthwise*"},
    {FAMILY_PRODUCT,
     "*gemm* *gemv* nvjet* *matmul* triton_tem_* triton_mm* triton_bmm* *splitkreduce* reducesplitk* *syrk* "
     "*_symm_* *trmm* dot_kernel* *marlin*"},
    {FAMILY_NORMALISATION, "*batch_norm* *batchnorm* *[_:]bn_* bn_* *layer_norm* *layernorm* *group_norm* "
                           "*groupnorm* *rms_norm* *rmsnorm* *softmax* rowwisemoments* gammabeta*"},
    {FAMILY_REDUCTION, "*reduc* *scan* *sort* *topk* *pool* *histogram* *argmax* *argmin* nll_loss* cupy_sum* "
                       "cupy_prod* cupy_mean* cupy_var* cupy_max cupy_min cupy_all cupy_any cupy_cub_* cupy_cumsum* "
                       "sum sum_* mean mean_* *[+_]sum"},
    {FAMILY_MOVEMENT, "*transpose* *gather* *scatter* index* *_index_* *embedding* catarray* *concatenate* *slice* "
                      "*_pad_* *memcpy* *memset* cupy_take* cupy_getitem*"},
    {FAMILY_ELEMENTWISE, "*elementwise* *pointwise* cupy_* loop_*fusion* wrapped_* *dropout* *silu* *gelu* *relu* "
                         "*axpy* *vector_add* *vectoradd*"},
};

enum family family_of(struct arena *arena, const char *essence)
{
    const char *name = text_lower(arena, essence);
    for (size_t i = 0; i < COUNT(rules); i++)
        if (text_matches(name, rules[i].patterns))
            return rules[i].family;
    return FAMILY_OTHER;
}

enum arithmetic arithmetic_of(struct arena *arena, const char *essence)
{
    static const struct {
        enum arithmetic arithmetic;
        const char *patterns;
    } signs[] = {
        /* An s in a vendor's name is the type of the sums, whatever is multiplied; so is a reduction's type. */
        {ARITHMETIC_OTHER, "*reduce*"},
        {ARITHMETIC_OTHER,
         "*f16* *fp16* *half* *f64* *double* *cf32* *complex* *_[cz]1688* *e4m3* *e5m2* *int8* *_i8*"},
        {ARITHMETIC_TF32, "*tf32* cutlass*_tensorop_s1688* nvjet_sss_* nvjet_sm*_sss_*"},
        {ARITHMETIC_F32, "*sgemm* *_scudnn* *simt_s[fdw]* *_f32f32_f32f32_* *<f32> *<float> *<float,*"},
    };
    const char *name = text_lower(arena, essence);
    for (size_t i = 0; i < COUNT(signs); i++)
        if (text_matches(name, signs[i].patterns))
            return signs[i].arithmetic;
    return ARITHMETIC_OTHER;
}
