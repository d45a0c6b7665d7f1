/* What it takes to compile a package against the chosen torch. */
#include "provision/solver/problem.h"

#define MOST_JOBS 16
/* nvcc takes about this much for one of flash-attn's kernels. */
#define MEMORY_PER_JOB (8LL << 30)

/* By torch's own tests of the compiler, as each release raised the C++ standard of its headers. */
static const struct {
    struct version torch;
    int gcc;
} least_gccs[] = {{{{1, 0}, 2}, 5}, {{{2, 1}, 2}, 7}, {{{2, 2}, 2}, 9}, {{{2, 11}, 2}, 11}};

int source_build_jobs(int processors, int64_t memory)
{
    int64_t jobs = processors < MOST_JOBS ? processors : MOST_JOBS;
    if (memory > 0 && memory / MEMORY_PER_JOB < jobs)
        jobs = memory / MEMORY_PER_JOB;
    return jobs < 1 ? 1 : (int)jobs;
}

/* A card that nvcc does not know yet gets the code of the nearest one that it knows, and its PTX. */
static int compilable_sm(int sm, struct version cuda)
{
    int known = 0;
    EACH (row, table_gpus) {
        struct version capability = cell_version(row, "cc");
        int other = 10 * capability.part[0] + capability.part[1];
        if (other <= sm && !version_below(cuda, cell_version(row, "first_cuda")) &&
            (other == sm || !text_is(cell(row, "kernel_module"), "Tegra")))
            known = other;
    }
    return known;
}

void write_source_build(const struct problem *problem, struct version cuda, struct version torch,
                        struct solution *solution)
{
    struct arena *arena = problem->arena;
    struct source_build *build = &solution->build;
    *build = (struct source_build){cuda};
    for (size_t i = 0; i < COUNT(least_gccs); i++)
        if (!version_below(torch, least_gccs[i].torch))
            build->gcc_least = least_gccs[i].gcc;
    EACH (row, table_cuda)
        if (cell(row, "gcc_max_major") && !version_below(cuda, cell_version(row, "cuda")))
            build->gcc_most = cell_version(row, "gcc_max_major").part[0];

    strings architectures = {0}, families = {0};
    EACH (sm, problem->request.target.sms) {
        int known = compilable_sm(*sm, cuda);
        strings_add(arena, &architectures,
                    text_format(arena, "%d.%d%s", known / 10, known % 10, known == *sm ? "" : "+PTX"));
        strings_add(arena, &families, text_format(arena, "%d", known / 10 * 10));
    }
    build->architectures = strings_join(arena, architectures, ";");
    PUSH(arena, build->variables, text_format(arena, "TORCH_CUDA_ARCH_LIST=%s", build->architectures));
    /* flash-attn has a list of its own, and the others look for a GPU in the machine that builds them. */
    PUSH(arena, build->variables, text_format(arena, "FLASH_ATTN_CUDA_ARCHS=%s", strings_join(arena, families, ";")));
    PUSH(arena, build->variables, "FORCE_CUDA=1");
    PUSH(arena, build->variables, "NVCC_THREADS=1");

    build->requirements = text_words(arena, "setuptools wheel ninja packaging psutil numpy", " ");
    EACH (package, solution->packages)
        if (package->fetch == FETCH_SOURCE && text_is(package->name, "vllm"))
            strings_append(arena, &build->requirements, text_words(arena, "cmake setuptools-scm jinja2 regex", " "));
    if (cuda.part[0] >= 12)
        build->conda_tools = text_words(arena,
                                        text_format(arena, "cuda-version=%s cuda-nvcc cuda-libraries-dev gxx>=%d,<%d",
                                                    version_text(arena, cuda), build->gcc_least, build->gcc_most + 1),
                                        " ");
    else if (!problem->request.toolkit_cuda.count)
        PUSH(arena, solution->notes,
             text_format(arena, "the build needs an nvcc of CUDA %d, which conda-forge lacks: give --toolkit",
                         cuda.part[0]));
}
