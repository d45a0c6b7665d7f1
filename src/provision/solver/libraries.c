/* Settles the CUDA and the cuDNN, and where NVIDIA's libraries come from. */
#include "provision/solver/problem.h"

/* conda-forge's cudatoolkit starts here, and its separate packages at the second. */
#define FIRST_ON_CONDA VERSION(9, 2)
#define FIRST_IN_PARTS VERSION(12, 0)

static const struct part {
    const char *wheel, *extra; /* of cuda-toolkit */
    bool for_cupy;
} parts[] = {
    {"nvidia-cuda-runtime", "cudart", true},
    {"nvidia-cuda-nvrtc", "nvrtc", true},
    {"nvidia-cublas", "cublas", true},
    {"nvidia-cufft", "cufft", true},
    {"nvidia-curand", "curand", true},
    {"nvidia-cusparse", "cusparse", true},
    {"nvidia-cusolver", "cusolver", true},
    {"nvidia-nvjitlink", "nvjitlink", true},
    {"nvidia-cuda-nvcc", "nvcc"},
    {"nvidia-cuda-cupti", "cupti"},
    {"nvidia-cuda-cccl", "cccl"},
};

struct settling {
    const struct problem *problem;
    const struct choice *choice;
    struct solution *solution;
    need_list needs;     /* of the chosen builds, and the user's */
    struct version cuda; /* of the wheels, which a toolkit's minor need not be */
};

/* The newest that knows the GPUs and whose PTX the driver compiles, as far as the room allows. */
static struct version choose_cuda(const struct cuda_menu *menu, cuda_set cudas)
{
    cudas &= menu->started & menu->keeping;
    cudas = cudas & menu->knowing ? cudas & menu->knowing : cudas;
    return cudas & menu->compiled ? newest_cuda(menu, cudas & menu->compiled) : oldest_cuda(menu, cudas);
}

static const char *wheel_name(const struct settling *settling, const char *name)
{
    int major = settling->cuda.part[0];
    return major >= 13 ? name : text_format(settling->problem->arena, "%s-cu%d", name, major);
}

/* Whether a build or the user fixes the wheel's version, or rules out this one. */
static bool is_spoken_for(const struct settling *settling, const char *wheel, const struct build_need *pin)
{
    EACH (need, settling->needs)
        if (text_is(need->name, wheel) &&
            (text_starts(need->specifier.text, "==") || (pin && !specifiers_meet(&need->specifier, &pin->specifier))))
            return true;
    return false;
}

static struct chosen_package *chosen_named(const struct solution *solution, const char *name)
{
    EACH (package, solution->packages)
        if (text_is(package->name, name))
            return package;
    return NULL;
}

/* An extra of cuda-toolkit pins its wheel, and that of cusolver pins cuBLAS too. */
static void name_toolkit_extras(const struct settling *settling, struct chosen_package *cuda)
{
    struct arena *arena = settling->problem->arena;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (!is_spoken_for(settling, parts[i].wheel, NULL))
            strings_add(arena, &cuda->extras, parts[i].extra);
    cuda->requirement =
        text_format(arena, "%s[%s]==%s", cuda->distribution, strings_join(arena, cuda->extras, ","), cuda->version);
}

/* Left alone, pip takes the newest of each of NVIDIA's wheels, whatever the CUDA that was chosen. */
static void pin_wheels(const struct settling *settling, struct chosen_package *taker)
{
    struct arena *arena = settling->problem->arena;
    need_list pins = {0};
    EACH (row, table_cuda_wheels)
        if (version_compare(cell_version(row, "cuda"), settling->cuda) == 0)
            needs_parse(arena, cell(row, "pins"), &pins);
    /* With a torch, they are all its own to pin. */
    const struct build *torch = settling->choice->chosen[SLOT_OF_TORCH].build;
    bool is_open = !torch || !torch->cudas.count;
    for (size_t i = 0; i < COUNT(parts); i++) {
        const struct build_need *pin = need_of(pins, parts[i].wheel);
        const char *name = wheel_name(settling, parts[i].wheel);
        bool is_taken = taker && parts[i].for_cupy, is_asked = need_of(settling->needs, parts[i].wheel);
        if (is_taken && !is_asked)
            PUSH(arena, taker->beside, name);
        if (pin && (is_taken || is_asked) && (is_open || text_is(parts[i].extra, "nvcc")) &&
            !is_spoken_for(settling, parts[i].wheel, pin))
            PUSH(arena, settling->solution->constraints, text_format(arena, "%s%s", name, pin->specifier.text));
    }
}

static const char *cudnn_pin(struct arena *arena, struct version cudnn)
{
    return text_format(arena, cudnn.count == 4 ? "==%s" : "==%s.*", version_text(arena, cudnn));
}

static void pin_cudnn_wheel(const struct settling *settling)
{
    struct arena *arena = settling->problem->arena;
    struct solution *solution = settling->solution;
    const struct build *torch = settling->choice->chosen[SLOT_OF_TORCH].build;
    int major = settling->cuda.part[0];
    const char *name = text_format(arena, "nvidia-cudnn-cu%d", major);
    const char *requirement = text_format(arena, "%s%s", name, cudnn_pin(arena, solution->cudnn));
    if (!torch || !torch->cudas.count)
        PUSH(arena, solution->constraints, requirement);
    if (settling->problem->wants_cudnn)
        PUSH(arena, solution->packages,
             {"cudnn", version_text(arena, solution->cudnn), text_format(arena, "cu%d", major), FETCH_INDEX, name,
              torch && torch->cudas.count ? name : requirement});
    /* The wheels for each major have the same files. */
    for (int other = 11; other <= newest_cuda(settling->problem->menu, ANY_CUDA).part[0]; other++)
        if (other != major)
            PUSH(arena, solution->constraints, text_format(arena, "nvidia-cudnn-cu%d<0", other));
}

static void take_from_outside(const struct settling *settling, bool needs_cudnn)
{
    const struct solve_request *request = &settling->problem->request;
    struct arena *arena = settling->problem->arena;
    struct solution *solution = settling->solution;
    const char *cuda = version_text(arena, settling->cuda);
    if (request->toolkit_cuda.count) {
        if (needs_cudnn && !request->toolkit_cudnn.count)
            PUSH(arena, solution->notes,
                 text_format(arena, "it needs cuDNN %d.%d: give --cudnn unless the toolkit has that",
                             solution->cudnn.part[0], solution->cudnn.part[1]));
        return;
    }
    if (version_below(settling->cuda, FIRST_ON_CONDA)) {
        PUSH(arena, solution->notes,
             text_format(arena, "neither PyPI nor conda-forge has CUDA %s: give --toolkit%s, or have it on the system",
                         cuda, needs_cudnn ? " and --cudnn" : ""));
        return;
    }
    bool is_in_parts = !version_below(settling->cuda, FIRST_IN_PARTS);
    strings_add(arena, &solution->conda_packages,
                text_format(arena, is_in_parts ? "cuda-version=%s" : "cudatoolkit=%s", cuda));
    if (is_in_parts)
        PUSH(arena, solution->conda_packages, "cuda-libraries");
    if (needs_cudnn && !request->toolkit_cudnn.count)
        PUSH(arena, solution->conda_packages,
             text_format(arena, "cudnn=%d.%d", solution->cudnn.part[0], solution->cudnn.part[1]));
}

/* conda chooses the cuDNN, but does not know which GPUs each one has dropped. */
static void limit_conda_cudnn(const struct settling *settling)
{
    const struct problem *problem = settling->problem;
    struct solution *solution = settling->solution;
    struct version newest = solution->cudnn, last = problem->menu->cudnns.items[problem->menu->cudnns.count - 1].newest;
    if (problem->cudnn.high.release.count)
        PUSH(problem->arena, solution->conda_packages,
             text_format(problem->arena, "cudnn=%d.%d", newest.part[0], newest.part[1]));
    else if (version_below(newest, last))
        PUSH(problem->arena, solution->conda_packages,
             text_format(problem->arena, "cudnn<%d.%d", newest.part[0], newest.part[1] + 1));
    else if (problem->wants_cudnn)
        PUSH(problem->arena, solution->conda_packages, "cudnn");
    solution->cudnn = (struct version){{newest.part[0]}, 1};
}

void write_libraries(const struct problem *problem, const struct choice *choice, struct solution *solution)
{
    struct arena *arena = problem->arena;
    const struct solve_request *request = &problem->request;
    struct settling settling = {problem, choice, solution};
    struct version toolkit = request->toolkit_cuda;
    if (choice->room.uses_cuda)
        solution->cuda = settling.cuda = choose_cuda(problem->menu, choice->room.cudas);
    if (choice->room.uses_cudnn)
        solution->cudnn = cudnn_for(problem->menu, cudas_in(problem->menu, span_through(settling.cuda, settling.cuda)),
                                    choice->room.cudnn);
    bool any_outside = false, cudnn_outside = problem->wants_cudnn && version_below(settling.cuda, VERSION(11, 8));
    bool any_conda = request->source == SOURCE_CONDA_FORGE;
    struct chosen_package *taker = NULL, *cuda = chosen_named(solution, "cuda");
    EACH (need, problem->needs)
        PUSH(arena, settling.needs, *need);
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        const struct build *build = choice->chosen[i].build;
        if (!build)
            continue;
        EACH (need, build->needs)
            PUSH(arena, settling.needs, *need);
        any_conda |= build->origin == FROM_CONDA && !toolkit.count;
        any_outside |= build->libraries == LIBRARIES_OUTSIDE;
        cudnn_outside |= build->libraries == LIBRARIES_OUTSIDE && build->cudnn.text[0];
        if (build->libraries == LIBRARIES_WHEELS && !cuda && !toolkit.count)
            taker = chosen_named(solution, build->package);
    }

    if (cuda && cuda->fetch == FETCH_INDEX)
        name_toolkit_extras(&settling, cuda);
    else if (settling.cuda.count && request->source == SOURCE_PYPI)
        pin_wheels(&settling, taker);
    if (any_conda && settling.cuda.count)
        PUSH(arena, solution->conda_packages,
             text_format(arena, version_below(settling.cuda, FIRST_IN_PARTS) ? "cudatoolkit=%s" : "cuda-version=%s",
                         version_text(arena, settling.cuda)));
    if (cudnn_outside || (any_outside && !(cuda && cuda->fetch == FETCH_INDEX)))
        take_from_outside(&settling, cudnn_outside);
    if (solution->cudnn.count && !cudnn_outside && request->source == SOURCE_CONDA_FORGE)
        limit_conda_cudnn(&settling);
    else if (solution->cudnn.count && !cudnn_outside)
        pin_cudnn_wheel(&settling);

    if (toolkit.count)
        solution->cuda = VERSION(toolkit.part[0], toolkit.part[1]);
    if (request->toolkit_cudnn.count && (cudnn_outside || !solution->cudnn.count))
        solution->cudnn = request->toolkit_cudnn;
}
