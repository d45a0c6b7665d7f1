/* The smallest change that makes a request solvable: the cheapest single one, or else a set from which none can go. */
#include "provision/solver/problem.h"

/* In rising order of what it costs the user. */
enum lever {
    LEVER_INDEX,
    LEVER_PYTHON,
    LEVER_PIN,
    LEVER_OTHER_PINS,
    LEVER_SOURCE,
    LEVER_TOOLKIT,
    LEVER_DRIVER,
    LEVER_GLIBC,
    LEVER_DROP,
    LEVER_GPU,
    LEVER_CPU,
};

struct move {
    enum lever lever;
    size_t place;         /* of the slot or the GPU */
    struct version value; /* of the driver or glibc */
    bool is_made;
};
typedef LIST(struct move) move_list;

static void make_move(struct problem *trial, const struct move *move)
{
    struct solve_request *request = &trial->request;
    switch (move->lever) {
    case LEVER_INDEX:
        request->only_default_index = false;
        break;
    case LEVER_PYTHON:
        trial->pythons = ANY_PYTHON;
        break;
    case LEVER_PIN:
        trial->slots[move->place].is_unpinned = true;
        break;
    case LEVER_OTHER_PINS:
        trial->needs.count = 0;
        trial->cuda_from = NULL;
        trial->cudnn = (struct span){0};
        break;
    case LEVER_SOURCE:
        request->source = request->source == SOURCE_PYPI ? SOURCE_CONDA_FORGE : SOURCE_PYPI;
        break;
    case LEVER_TOOLKIT:
        request->toolkit_cuda = request->toolkit_cudnn = (struct version){0};
        break;
    case LEVER_DRIVER:
        request->target.level = driver_level(move->value, (struct version){0});
        break;
    case LEVER_GLIBC:
        request->target.glibc = move->value;
        break;
    case LEVER_DROP:
        trial->slots[move->place].is_wanted = false;
        trial->slots[move->place].is_unpinned = true;
        break;
    case LEVER_GPU:
        request->target.sms.items[move->place] = 0;
        break;
    case LEVER_CPU:
        request->target.cpu_only = true;
        break;
    }
}

static bool solves(const struct problem *problem, move_list moves, struct problem *trial, struct choice *choice)
{
    *trial = *problem;
    struct build_target *target = &trial->request.target;
    memset(&target->sms, 0, sizeof target->sms);
    EACH (sm, problem->request.target.sms)
        PUSH(problem->arena, target->sms, *sm);
    bool is_other_machine = false, drops = false, is_other_driver = false;
    EACH (move, moves) {
        if (move->is_made)
            make_move(trial, move);
        drops |= move->is_made && move->lever == LEVER_DROP;
        is_other_driver |= move->is_made && move->lever == LEVER_DRIVER;
        is_other_machine |= move->is_made && move->lever >= LEVER_DRIVER && move->lever != LEVER_DROP;
    }
    size_t kept = 0, wanted = 0;
    EACH (sm, target->sms)
        if (*sm)
            target->sms.items[kept++] = *sm;
    target->sms.count = kept;
    EACH (sm, target->sms)
        if (is_other_driver && !target->cpu_only && driver_predates(target->level, *sm))
            return false;
    bool needs_torch = false;
    for (size_t i = 1; i < SLOT_LIMIT; i++)
        needs_torch |= trial->slots[i].is_wanted && text_matches(trial->slots[i].package, TIED_TO_TORCH);
    struct slot *torch = &trial->slots[SLOT_OF_TORCH];
    torch->is_wanted = needs_torch || (torch->is_wanted && !torch->is_implied);
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        wanted += trial->slots[i].is_wanted;
    if (is_other_machine)
        trial->menu = cuda_menu_new(problem->arena, target, problem->catalog->added);
    return (kept || target->cpu_only) && (wanted || !drops) && search(trial, choice);
}

static bool drops_a_gpu(const struct problem *problem, struct version driver)
{
    EACH (sm, problem->request.target.sms)
        if (driver_dropped(driver, *sm))
            return true;
    return false;
}

/* The drivers to move to, the oldest first: the newer ones that drop no GPU, or the last before one was dropped. */
static move_list other_drivers(const struct problem *problem)
{
    struct driver_level level = problem->request.target.level;
    bool goes_back = drops_a_gpu(problem, level.driver);
    move_list drivers = {0};
    EACH (row, table_cuda) {
        struct version driver = cell_version(row, "paired_driver");
        if (!cell(row, "sm_min") || drops_a_gpu(problem, driver))
            continue;
        if (goes_back)
            drivers.count = 0;
        if (goes_back || version_below(level.cuda, cell_version(row, "cuda")))
            PUSH(problem->arena, drivers, {LEVER_DRIVER, (size_t)(row - table_cuda.items), driver, true});
    }
    return drivers;
}

static move_list newer_glibcs(const struct problem *problem)
{
    static const int minors[] = {12, 17, 24, 27, 28, 31, 34, 35, 39};
    move_list glibcs = {0};
    for (size_t i = 0; i < COUNT(minors); i++)
        if (version_below(problem->request.target.glibc, VERSION(2, minors[i])))
            PUSH(problem->arena, glibcs, {LEVER_GLIBC, 0, VERSION(2, minors[i]), true});
    return glibcs;
}

static move_list values_for(const struct problem *problem, enum lever lever)
{
    return lever == LEVER_DRIVER  ? other_drivers(problem)
           : lever == LEVER_GLIBC ? newer_glibcs(problem)
                                  : (move_list){0};
}

static bool can_move(const struct problem *problem, enum lever lever, size_t place)
{
    const struct solve_request *request = &problem->request;
    const struct slot *slot = &problem->slots[place];
    if (lever == LEVER_PIN)
        return slot->pins.count && (slot->is_wanted || place == SLOT_OF_CUDA);
    if (lever == LEVER_DROP)
        return slot->is_wanted && !slot->is_implied && !slot->installed;
    if (lever == LEVER_GPU)
        return !request->target.cpu_only && request->target.sms.count > 1 && place < request->target.sms.count;
    const bool possible[] = {
        [LEVER_INDEX] = request->only_default_index,
        [LEVER_PYTHON] = problem->pythons != ANY_PYTHON,
        [LEVER_OTHER_PINS] = problem->needs.count || problem->cuda_from || problem->cudnn.low.release.count ||
                             problem->cudnn.high.release.count,
        [LEVER_SOURCE] = request->source == SOURCE_CONDA_FORGE && !request->installed.count,
        [LEVER_TOOLKIT] = request->toolkit_cuda.count || request->toolkit_cudnn.count,
        [LEVER_DRIVER] = !request->target.cpu_only,
        [LEVER_GLIBC] = true,
        [LEVER_CPU] = !request->target.cpu_only,
    };
    return place == 0 && possible[lever];
}

static move_list all_moves(const struct problem *problem)
{
    move_list moves = {0};
    for (enum lever lever = LEVER_INDEX; lever <= LEVER_CPU; lever++) {
        move_list values = values_for(problem, lever);
        /* The last package gives way first. */
        for (size_t place = SLOT_LIMIT; place--;) {
            if (!can_move(problem, lever, place) || ((lever == LEVER_DRIVER || lever == LEVER_GLIBC) && !values.count))
                continue;
            struct version most = values.count ? values.items[values.count - 1].value : (struct version){0};
            PUSH(problem->arena, moves, {lever, place, most});
        }
    }
    return moves;
}

static bool does(const struct problem *problem, move_list moves)
{
    struct problem trial;
    struct choice choice;
    return solves(problem, moves, &trial, &choice);
}

static bool is_dear(const struct move *move)
{
    return move->lever >= LEVER_DROP;
}

/* Tries each cheap or each dear move on top of those that are made. */
static bool one_more_does(const struct problem *problem, move_list moves, bool dear)
{
    EACH (move, moves) {
        if (is_dear(move) != dear)
            continue;
        move->is_made = true;
        if (does(problem, moves))
            return true;
        move->is_made = false;
    }
    return false;
}

/* Going back to an old card's driver can lose more than leaving that card out does. */
static bool one_gpu_less_does(const struct problem *problem, move_list moves)
{
    for (size_t gpu = 0; gpu < problem->request.target.sms.count; gpu++) {
        EACH (move, moves)
            move->is_made =
                move->lever == LEVER_GPU ? move->place == gpu : !is_dear(move) && move->lever != LEVER_DRIVER;
        if (driver_dropped(problem->request.target.level.driver, problem->request.target.sms.items[gpu]) &&
            does(problem, moves))
            return true;
    }
    EACH (move, moves)
        move->is_made = !is_dear(move);
    return false;
}

/* Keeps one package, the first that can be kept, and one GPU or none. */
static bool least_does(const struct problem *problem, move_list moves)
{
    size_t gpus = problem->request.target.sms.count;
    for (size_t gpu = 0; gpu <= gpus; gpu++) {
        for (size_t slot = 0; slot < SLOT_LIMIT; slot++) {
            EACH (move, moves)
                move->is_made = move->lever == LEVER_DROP  ? move->place != slot
                                : move->lever == LEVER_GPU ? move->place != gpu
                                                           : move->lever != LEVER_CPU || gpu == gpus;
            if (problem->slots[slot].is_wanted && does(problem, moves))
                return true;
        }
    }
    return false;
}

/* Giving up a package or a GPU is no answer while cheaper changes together keep it. */
static bool find_moves(const struct problem *problem, move_list moves)
{
    if (one_more_does(problem, moves, false))
        return true;
    EACH (move, moves)
        move->is_made = !is_dear(move);
    if (!does(problem, moves) && !one_gpu_less_does(problem, moves) && !one_more_does(problem, moves, true) &&
        !least_does(problem, moves))
        return false;
    /* A change of source can make another needed, so that one more can go once it has gone. */
    for (size_t i = moves.count; i--;) {
        if (moves.items[i].is_made) {
            moves.items[i].is_made = false;
            moves.items[i].is_made = !does(problem, moves);
            i = !moves.items[i].is_made && moves.items[i].lever == LEVER_SOURCE ? moves.count : i;
        }
    }
    return true;
}

/* Bisects for the oldest driver or glibc that does. */
static void lower_value(const struct problem *problem, move_list moves, struct move *move)
{
    move_list values = values_for(problem, move->lever);
    if (!values.count)
        return;
    size_t low = 0, high = values.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        *move = values.items[middle];
        if (does(problem, moves))
            high = middle;
        else
            low = middle + 1;
    }
    *move = values.items[high];
}

static struct change describe(const struct problem *problem, const struct problem *trial, const struct choice *choice,
                              const struct move *move)
{
    struct arena *arena = problem->arena;
    const char *value = version_text(arena, move->value), *subject;
    switch (move->lever) {
    case LEVER_INDEX:
        return (struct change){"index", NULL, NULL, "let pip reach the makers' own indexes, such as " TORCH_INDEX};
    case LEVER_PYTHON:
        value = version_text(arena, choose_python(trial, choice));
        return (struct change){"python", NULL, value, text_format(arena, "use Python %s", value)};
    case LEVER_PIN:
        return pin_change(problem, choice, move->place);
    case LEVER_OTHER_PINS:
        return (struct change){
            "unpin", NULL, NULL,
            "leave out the pins of what the frameworks need themselves: numpy, cuDNN, NVIDIA's wheels"};
    case LEVER_SOURCE:
        return (struct change){"source", NULL, "pypi", "install from PyPI: --installer uv or pip"};
    case LEVER_TOOLKIT:
        return (struct change){"toolkit", NULL, NULL, "leave out --toolkit and --cudnn"};
    case LEVER_DRIVER:
        value = cell(&table_cuda.items[move->place], "paired_driver");
        subject = drops_a_gpu(problem, problem->request.target.level.driver)
                      ? text_format(arena, "a driver of branch %d", move->value.part[0])
                      : text_format(arena, "driver %s or newer", value);
        return (struct change){"driver", NULL, value,
                               text_format(arena, "install %s: see `berth driver plan`", subject)};
    case LEVER_GLIBC:
        return (struct change){
            "glibc", NULL, value,
            text_format(arena, "use glibc %s or newer, by --private-glibc or in a container", value)};
    case LEVER_DROP:
        subject = problem->slots[move->place].package;
        return (struct change){"drop", subject, NULL, text_format(arena, "leave %s out of this environment", subject)};
    case LEVER_GPU:
        subject = text_format(arena, "sm_%d", problem->request.target.sms.items[move->place]);
        return (struct change){"gpu", subject, NULL,
                               text_format(arena, "plan without the %s card: name the others with --gpu", subject)};
    case LEVER_CPU:
        break;
    }
    return (struct change){"cpu", NULL, NULL, "do without the GPU: --cpu"};
}

void write_changes(const struct problem *problem, struct solution *solution)
{
    move_list moves = all_moves(problem);
    if (!find_moves(problem, moves))
        return;
    EACH (move, moves)
        if (move->is_made)
            lower_value(problem, moves, move);
    struct problem trial;
    struct choice choice;
    solves(problem, moves, &trial, &choice);
    EACH (move, moves)
        if (move->is_made && move->lever == LEVER_PIN)
            come_near_pin(&trial, move->place, &choice);
    EACH (move, moves)
        if (move->is_made)
            PUSH(problem->arena, solution->changes, describe(problem, &trial, &choice, move));
}
