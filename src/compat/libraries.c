/* Library names, over data/libraries.tsv. */
#include "compat/libraries.h"

/* Majors of CUDA. The suffix is that of "nvidia-cublas-cu12". */
#define FIRST_WITH_WHEELS 11
#define FIRST_WITHOUT_SUFFIX 13
/* A lower number in a toolkit library's name, as in libcufile.so.0, is not its wheel's version. */
#define LEAST_NUMBER_OF_WHEEL 10

bool is_driver_library(const char *name)
{
    return text_matches(name, "libcuda.so* libnvidia-* libcudadebugger.so* libnvcuvid.so* libnvoptix.so* "
                              "lib*_nvidia.so* libdxcore.so libcuda_loader.so") &&
           !text_starts(name, "libnvidia-container");
}

bool is_cuda_library(const char *name)
{
    return text_matches(name, "libcudart* libcublas* libcufft* libcurand* libcusolver* libcusparse* libcudnn* "
                              "libcupti* libcufile* libcutensor* libnccl* libnvrtc* libnvJitLink* libnvjpeg* libnvvm* "
                              "libnvToolsExt* libnvshmem* libnvinfer* libnvblas* libnvperf* libnvfatbin* libnpp*");
}

bool is_glibc_library(const char *name)
{
    return text_matches(name, "libc.so.* libm.so.* libdl.so.* libpthread.so.* librt.so.* libutil.so.* libresolv.so.* "
                              "libmvec.so.* libanl.so.* ld-linux*");
}

bool is_compiler_library(const char *name)
{
    return text_matches(name, "libstdc++.so* libgcc_s.so*");
}

const char *framework_of_library(const char *name)
{
    if (text_matches(name, "libtorch.so libtorch_*.so libc10*.so"))
        return "torch";
    return text_starts(name, "libtensorflow") ? "tensorflow" : NULL;
}

const char *library_stem(struct arena *arena, const char *name)
{
    name += text_starts(name, "lib") ? 3 : 0;
    const char *suffix = strstr(name, ".so");
    return text_slice(arena, name, suffix ? (size_t)(suffix - name) : strlen(name));
}

struct version library_version(const char *name)
{
    return version_parse(text_after(name, ".so."));
}

const struct row *library_row(const char *stem)
{
    EACH (row, table_libraries)
        if (text_is(cell(row, "stem"), text_starts(stem, "cudnn") ? "cudnn" : stem))
            return row;
    return NULL;
}

const char *library_soname(struct arena *arena, const char *stem, struct version cuda)
{
    const struct row *row = library_row(stem);
    if (!row || !cuda.count || text_starts(stem, "cudnn"))
        return NULL;
    int major = cuda.part[0], minor = cuda.part[1];
    if (version_below(cuda, VERSION(10, 1)))
        return cell(row, "cuda_10.1") ? text_format(arena, "lib%s.so.%d.%d", stem, major, minor) : NULL;
    const char *exact = text_format(arena, "cuda_%d.%d", major, minor);
    bool has_column = cuda.count > 1 && cell(library_row("cudart"), exact);
    const char *suffix = cell(row, has_column ? exact : text_format(arena, "cuda_%d", major));
    return suffix ? text_format(arena, "lib%s.so.%s", stem, suffix) : NULL;
}

struct version library_cuda(struct arena *arena, const char *name)
{
    const char *stem = library_stem(arena, name);
    const struct row *row = library_row(stem);
    struct version own = library_version(name), found = {0};
    if (!row || text_starts(stem, "cudnn") || !own.count)
        return found;
    if (own.count == 2 && own.part[0] >= 4 && own.part[0] <= 10)
        return own;
    if (text_matches(stem, "cudart nvrtc nvrtc-builtins nvJitLink cupti") ||
        (text_starts(stem, "cublas") && own.part[0] > 10))
        return (struct version){{own.part[0]}, 1};
    for (size_t i = 0; row->headings[i]; i++) {
        struct version release = version_parse(text_after(row->headings[i], "cuda_"));
        if (!release.count || version_parse(row->cells[i]).part[0] != own.part[0])
            continue;
        if (found.count && found.part[0] != release.part[0])
            return (struct version){0};
        found = (struct version){{release.part[0]}, 1};
    }
    return found.part[0] > 10 ? found : (struct version){0};
}

static bool major_has(struct arena *arena, int major, const char *name)
{
    const char *own = library_soname(arena, library_stem(arena, name), (struct version){{major}, 1});
    return own && library_version(own).part[0] == library_version(name).part[0];
}

const char *library_wheel(struct arena *arena, const char *name, struct version cuda)
{
    const char *stem = library_stem(arena, name), *listed = cell(library_row(stem), "wheel");
    struct version own = library_cuda(arena, name), number = library_version(name);
    bool is_cudnn = text_starts(stem, "cudnn");
    int major = own.count ? own.part[0] : cuda.part[0];
    /* What asks for it may be older than the package that it is in. */
    while (!own.count && number.count && !is_cudnn && major >= FIRST_WITH_WHEELS && !major_has(arena, major, name))
        major--;
    if (!listed || major < FIRST_WITH_WHEELS)
        return NULL;
    const char *limit = listed + strcspn(listed, "<"), *wheel = text_slice(arena, listed, (size_t)(limit - listed));
    bool is_numbered = is_cudnn ? number.count : number.part[0] >= LEAST_NUMBER_OF_WHEEL;
    const char *pin = is_numbered ? text_format(arena, "==%d.*", number.part[0]) : "";
    if (text_ends(wheel, "-cu"))
        return text_format(arena, "%s%d%s", wheel, major, is_cudnn ? pin : "");
    return major >= FIRST_WITHOUT_SUFFIX ? text_format(arena, "%s%s", wheel, pin)
                                         : text_format(arena, "%s-cu%d%s", wheel, major, limit);
}
