// The kernel that tests/unit/test_library_kernels.c loads, in each form that nvcc can give it.
extern "C" __global__ void add_scaled(float *to, const float *from, float factor, int count)
{
    if (threadIdx.x < count)
        to[threadIdx.x] += factor * from[threadIdx.x];
}
