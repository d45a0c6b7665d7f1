// Work whose statistics are known by construction: known_work MODE [NUMBER]
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>
#include <thread>
#include <unistd.h>

#define MUST(call)                                        \
    do {                                                  \
        if (int result = (call)) {                        \
            fprintf(stderr, "%s: %d\n", #call, result); \
            exit(1);                                      \
        }                                                 \
    } while (0)

static const size_t MIB = 1 << 20;

__device__ void spin(unsigned long long microseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
    while (now - start < 1000 * microseconds);
}

extern "C" __global__ void alone(int microseconds)
{
    spin(microseconds);
}

extern "C" __global__ void side_by_side(int microseconds)
{
    spin(microseconds);
}

extern "C" __global__ void in_graph(int microseconds)
{
    spin(microseconds);
}

extern "C" __global__ void counted(int microseconds, volatile int *count)
{
    spin(microseconds);
    *count = *count + 1;
}

extern "C" __global__ void nothing()
{
}

extern "C" __global__ void trap()
{
    __trap();
}

static double seconds()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// 100 of 1 ms, two of 200 ms at once, and a graph of 5 of 1 ms launched 20 times: 0.6 s of kernels, and 0.4 s busy.
static void kernels(int)
{
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int i = 0; i < 100; i++)
        alone<<<1, 1>>>(1000);
    MUST(cudaDeviceSynchronize());
    for (cudaStream_t stream : streams)
        side_by_side<<<1, 1, 0, stream>>>(200000);
    MUST(cudaDeviceSynchronize());

    cudaGraph_t graph;
    cudaGraphExec_t ready;
    MUST(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 5; i++) {
        in_graph<<<1, 1, 0, streams[0]>>>(1000);
        usleep(150000); // the records are flushed during the capture
    }
    MUST(cudaStreamEndCapture(streams[0], &graph));
    MUST(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    for (int i = 0; i < 20; i++)
        MUST(cudaGraphLaunch(ready, streams[0]));
    MUST(cudaStreamSynchronize(streams[0]));
}

// In: 3 x 64 MiB pinned and 2 x 64 pageable. Out: 32 pinned and 16 pageable. 4 x 8 on the card, and one memset of 64.
static void transfers(int)
{
    char *device, *pinned, *pageable = (char *)calloc(64, MIB);
    MUST(cudaMalloc(&device, 64 * MIB));
    MUST(cudaMallocHost(&pinned, 64 * MIB));
    MUST(cudaMemset(device, 1, 64 * MIB));
    for (int i = 0; i < 5; i++)
        MUST(cudaMemcpy(device, i < 3 ? pinned : pageable, 64 * MIB, cudaMemcpyHostToDevice));
    MUST(cudaMemcpy(pinned, device, 32 * MIB, cudaMemcpyDeviceToHost));
    MUST(cudaMemcpy(pageable, device, 16 * MIB, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 4; i++)
        MUST(cudaMemcpy(device, device + 32 * MIB, 8 * MIB, cudaMemcpyDeviceToDevice));
    MUST(cudaDeviceSynchronize());
}

// Each round holds 100 MiB plainly, 200 from a pool and 400 of mapped pages at once, and gives them back.
static void memory(int)
{
    for (int round = 0; round < 3; round++) {
        void *plain, *pooled;
        MUST(cudaMalloc(&plain, 100 * MIB));
        CUmemAllocationProp properties = {};
        properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
        CUdeviceptr range;
        MUST(cuMemAddressReserve(&range, 4096 * MIB, 0, 0, 0));
        for (size_t part = 0; part < 4; part++) {
            CUmemGenericAllocationHandle pages;
            MUST(cuMemCreate(&pages, 100 * MIB, &properties, 0));
            MUST(cuMemMap(range + part * 100 * MIB, 100 * MIB, 0, pages, 0));
            MUST(cuMemRelease(pages));
        }
        MUST(cudaMallocAsync(&pooled, 200 * MIB, 0));
        MUST(cudaFreeAsync(pooled, 0));
        MUST(cuMemUnmap(range, 400 * MIB));
        MUST(cuMemAddressFree(range, 4096 * MIB));
        alone<<<1, 1>>>(1000);
        MUST(cudaDeviceSynchronize());
        MUST(round == 1 ? cudaDeviceReset() : cudaFree(plain));
    }
}

static long resident_kibibytes()
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    MUST(fscanf(file, "%*d %ld", &pages) != 1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}

// Prints the memory in use after each quarter, and the time that a launch took.
static void launches(int count)
{
    MUST(cudaFree(nullptr));
    double start = seconds();
    for (int quarter = 0; quarter < 4; quarter++) {
        for (int i = 0; i < count / 4; i++)
            nothing<<<1, 1>>>();
        MUST(cudaDeviceSynchronize());
        printf("resident %ld\n", resident_kibibytes());
    }
    printf("microseconds %.3f\n", 1e6 * (seconds() - start) / count);
}

// Keeps the queue full, and is killed after 3 s, when it has said how many kernels had ended.
static void killed(int microseconds)
{
    volatile int *count;
    MUST(cudaMallocHost((void **)&count, sizeof(int)));
    *count = 0;
    std::thread([=] {
        sleep(3);
        printf("ended %d\n", *count);
        fflush(stdout);
        raise(SIGKILL);
    }).detach();
    for (;;)
        counted<<<1, 1>>>(microseconds, count);
}

// A fault takes with it the times that CUPTI has not yet read.
static void faults(int microseconds)
{
    for (int i = 0; i < 10; i++)
        alone<<<1, 1>>>(1000);
    MUST(cudaDeviceSynchronize());
    usleep(microseconds);
    trap<<<1, 1>>>();
    MUST(cudaDeviceSynchronize());
}

static void leaves_running(int)
{
    alone<<<1, 1>>>(1000);
    MUST(cudaDeviceSynchronize());
    side_by_side<<<1, 1>>>(500000);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(int);
    } modes[] = {{"kernels", kernels}, {"transfers", transfers}, {"memory", memory}, {"launches", launches},
                 {"killed", killed},   {"faults", faults},       {"leaves-running", leaves_running}};
    for (auto &mode : modes) {
        if (count > 1 && strcmp(words[1], mode.name) == 0) {
            mode.run(count > 2 ? atoi(words[2]) : 0);
            return 0;
        }
    }
    return 2;
}
