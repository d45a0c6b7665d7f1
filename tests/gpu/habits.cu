// habits healthy|idle|pageable|pinned|small|nothing: a job that wastes its GPU in one way, or in none.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

__global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

int main(int count, char **arguments)
{
    const std::string habit = count > 1 ? arguments[1] : "healthy";
    const size_t size = 64 << 20;
    void *device, *host = calloc(size, 1);
    cudaMalloc(&device, size);
    if (habit == "pinned")
        cudaMallocHost(&host, size);

    const auto length = std::chrono::milliseconds(habit == "idle" ? 3500 : habit == "nothing" ? 0 : 1500);
    for (auto end = std::chrono::steady_clock::now() + length; std::chrono::steady_clock::now() < end;) {
        if (habit == "pageable" || habit == "pinned")
            cudaMemcpy(device, host, size, cudaMemcpyHostToDevice);
        for (int i = 0; i < (habit == "small" ? 1000 : 1); i++)
            spin<<<1, 32>>>(habit == "small" ? 0 : 2000000);
        cudaDeviceSynchronize();
        if (habit == "idle")
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    cudaError_t result = cudaGetLastError();
    puts(cudaGetErrorName(result));
    return result != cudaSuccess;
}
