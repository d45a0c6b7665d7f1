/* The n-body check: floating-point work on every multiprocessor, compared with the host and then with itself.
 *
 * The host cannot keep up with a system that keeps a GPU busy. So a small system is compared in full, and a sample of
 * the large one. The timed simulation then runs a second time, and must end in the same bits.
 */
#include "verify/judge.h"
#include "verify/trial.h"

#include <string.h>

enum {
    SMALL_BODIES = 700, /* no multiple of a block, so the last block and the last tile are partly empty */
    SMALL_STEPS = 3,
    FEWEST_BODIES = 1 << 10,
    MOST_BODIES = 1 << 18,
    SAMPLED_BODIES = 32,
};

#define TIME_STEP 0.01F
#define SOFTENING 0.01F
/* Of the largest value compared. Adding up the most bodies in single precision loses about a tenth of this. */
#define TOLERANCE 1e-4
/* A step this long hides the cost of its launch, and is far below a display's watchdog. */
#define LONG_ENOUGH_SECONDS 0.005

struct simulation {
    struct trial *trial;
    struct raw_buffer *now, *next;
    size_t count, steps;
};

/* The worst disagreement with the reference so far. */
struct disagreement {
    double error; /* infinite for a value that is not a number */
    size_t body, count;
};

static berth_status queue_step(void *work)
{
    struct simulation *simulation = work;
    struct raw_buffer *before = simulation->now, *after = simulation->next;
    struct nbody_arguments arguments = {raw_buffer_address(before), raw_buffer_address(after), simulation->count,
                                        TIME_STEP, SOFTENING};
    simulation->now = after;
    simulation->next = before;
    simulation->steps++;
    TRY(raw_buffer_fill(after, POISON));
    return trial_launch(simulation->trial, KERNEL_NBODY_STEP, simulation->count, &arguments);
}

static berth_status start_from(struct simulation *simulation, const struct body *bodies)
{
    simulation->steps = 0;
    return raw_buffer_write(simulation->now, 0, bodies, simulation->count * sizeof(*bodies));
}

static berth_status fetch(const struct simulation *simulation, struct body *bodies)
{
    memset(bodies, POISON, simulation->count * sizeof(*bodies));
    return raw_buffer_read(simulation->now, 0, bodies, simulation->count * sizeof(*bodies));
}

static berth_status simulate(struct simulation *simulation, const struct body *from, size_t steps, struct body *to)
{
    TRY(start_from(simulation, from));
    while (simulation->steps < steps) {
        TRY(queue_step(simulation));
        TRY(trial_wait(simulation->trial));
    }
    return fetch(simulation, to);
}

/* Between -1 and 1. */
static float random_unit(uint64_t *state)
{
    *state = pattern_word(*state, 1);
    return (float)(*state >> 40) / (float)(1 << 23) - 1;
}

/* A cube of total mass near 1. The bodies start slowly, so that an error in the forces shows in their velocities. */
static void scatter(struct body *bodies, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++) {
        bodies[i] = (struct body){.mass = (1 + random_unit(&seed) / 2) / (float)count};
        for (int axis = 0; axis < 3; axis++) {
            bodies[i].position[axis] = random_unit(&seed);
            bodies[i].velocity[axis] = random_unit(&seed) / 1000;
        }
    }
}

/* One body's step in double precision, written apart from both kernels. */
static struct body reference_step(const struct body *bodies, size_t count, size_t index)
{
    struct body moved = bodies[index];
    double acceleration[3] = {0};
    for (size_t other = 0; other < count; other++) {
        double offset[3], square = SOFTENING;
        for (int axis = 0; axis < 3; axis++) {
            offset[axis] = (double)bodies[other].position[axis] - moved.position[axis];
            square += offset[axis] * offset[axis];
        }
        double pull = bodies[other].mass / (square * sqrt(square));
        for (int axis = 0; axis < 3; axis++)
            acceleration[axis] += pull * offset[axis];
    }
    for (int axis = 0; axis < 3; axis++) {
        double velocity = moved.velocity[axis] + acceleration[axis] * TIME_STEP;
        moved.velocity[axis] = (float)velocity;
        moved.position[axis] = (float)(moved.position[axis] + velocity * TIME_STEP);
    }
    return moved;
}

static double relative_error(double found, double expected, double scale)
{
    return isfinite(found) ? fabs(found - expected) / scale : INFINITY;
}

/* Compares `samples` bodies, spread evenly from the first to the last, one step after `before`. */
static void compare_step(const struct body *before, const struct body *after, size_t count, size_t samples,
                         struct disagreement *worst)
{
    _Static_assert(SAMPLED_BODIES <= SMALL_BODIES, "a sample must fit");
    struct body expected[SMALL_BODIES];
    double top_speed = 0;
    for (size_t i = 0; i < samples; i++) {
        expected[i] = reference_step(before, count, i * (count - 1) / (samples - 1));
        for (int axis = 0; axis < 3; axis++)
            top_speed = fmax(top_speed, fabsf(expected[i].velocity[axis]));
    }
    for (size_t i = 0; i < samples; i++) {
        size_t index = i * (count - 1) / (samples - 1);
        const struct body *found = &after[index];
        double error = relative_error(found->mass, expected[i].mass, expected[i].mass);
        for (int axis = 0; axis < 3; axis++) {
            error = fmax(error, relative_error(found->position[axis], expected[i].position[axis], 1));
            error = fmax(error, relative_error(found->velocity[axis], expected[i].velocity[axis], top_speed));
        }
        if (error > worst->error)
            *worst = (struct disagreement){error, index, count};
    }
}

/* Room on the host for three states of the simulation, the first of them a new start. */
static berth_status new_states(struct simulation *simulation, struct body *states[3])
{
    struct raw_buffer *buffer;
    size_t count = simulation->count;
    TRY(raw_buffer_new(simulation->trial->device, MEMORY_PINNED, 3 * count * sizeof(struct body), &buffer));
    for (size_t i = 0; i < 3; i++)
        states[i] = (struct body *)raw_buffer_address(buffer) + i * count;
    scatter(states[0], count, trial_seed(simulation->trial));
    return BERTH_OK;
}

/* Each step is compared from where the device's last step ended, so that rounding does not pile up. */
static berth_status compare_small_system(struct simulation *simulation, struct disagreement *worst)
{
    struct body *states[3];
    simulation->count = SMALL_BODIES;
    TRY(new_states(simulation, states));
    for (size_t step = 0; step < SMALL_STEPS && worst->error <= TOLERANCE; step++) {
        struct body *before = states[step % 2], *after = states[(step + 1) % 2];
        TRY(simulate(simulation, before, 1, after));
        compare_step(before, after, SMALL_BODIES, SMALL_BODIES, worst);
    }
    return BERTH_OK;
}

/* Devices differ in speed ten-thousandfold, so the large system grows until a step takes long enough. The quicker of
 * two steps counts, or one hiccup would leave it too small. */
static berth_status choose_count(struct simulation *simulation)
{
    struct device *device = simulation->trial->device;
    for (simulation->count = FEWEST_BODIES; simulation->count < MOST_BODIES; simulation->count *= 2) {
        double seconds = INFINITY;
        for (int attempt = 0; attempt < 2 && seconds >= LONG_ENOUGH_SECONDS; attempt++) {
            TRY(raw_buffer_fill(simulation->now, 0));
            TRY(device_timer_start(device));
            TRY(queue_step(simulation));
            TRY(device_timer_stop(device, &seconds));
        }
        if (seconds >= LONG_ENOUGH_SECONDS)
            break;
    }
    return BERTH_OK;
}

static bool agrees(const struct trial *trial, struct disagreement worst, struct verify_check *check)
{
    if (worst.error <= TOLERANCE)
        return true;
    report_figure(check, "relative_error", worst.error);
    trial_wrong_value(trial, check);
    if (isfinite(worst.error))
        report_more(check, "body %zu of %zu is off the CPU reference by %.1e, where rounding explains %.0e", worst.body,
                    worst.count, worst.error, TOLERANCE);
    else
        report_more(check, "body %zu of %zu holds a value that is not a number", worst.body, worst.count);
    return false;
}

/* A value that is not a number equals nothing, so two runs that both left poison do not count as the same. */
static size_t count_differing(const struct body *first, const struct body *second, size_t count)
{
    size_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        bool same = first[i].mass == second[i].mass;
        for (int axis = 0; axis < 3; axis++)
            same &= first[i].position[axis] == second[i].position[axis] &&
                    first[i].velocity[axis] == second[i].velocity[axis];
        differing += !same;
    }
    return differing;
}

static void report_speed(const struct simulation *simulation, const struct measurement *measurement, double error,
                         struct verify_check *check)
{
    double rate = (double)simulation->count * (double)simulation->count / measurement->seconds;
    bool billions = rate >= 1e10;
    report_status(check, VERIFY_PASS,
                  "%.0f %s interactions a second among %zu bodies, in agreement with the CPU reference",
                  rate / (billions ? 1e9 : 1e6), billions ? "billion" : "million", simulation->count);
    report_figure(check, "interactions_per_second", rate);
    report_count(check, "bodies", simulation->count);
    report_count(check, "time_steps", simulation->steps);
    report_figure(check, "relative_error", error);
    judge_compute(&measurement->readings, check);
}

berth_status check_nbody(struct trial *trial, struct verify_check *check)
{
    struct simulation simulation = {.trial = trial};
    struct disagreement worst = {0};
    TRY(trial_buffer(trial, MEMORY_DEVICE, MOST_BODIES * sizeof(struct body), &simulation.now));
    TRY(trial_buffer(trial, MEMORY_DEVICE, MOST_BODIES * sizeof(struct body), &simulation.next));
    TRY(compare_small_system(&simulation, &worst));
    if (!agrees(trial, worst, check))
        return BERTH_OK;

    struct body *states[3];
    TRY(choose_count(&simulation));
    TRY(new_states(&simulation, states));
    struct body *start = states[0], *first_end = states[1], *second_end = states[2];
    TRY(simulate(&simulation, start, 1, first_end));
    compare_step(start, first_end, simulation.count, SAMPLED_BODIES, &worst);
    if (!agrees(trial, worst, check))
        return BERTH_OK;

    struct measurement measurement;
    TRY(start_from(&simulation, start));
    TRY(trial_measure(trial, queue_step, &simulation, &measurement));
    TRY(fetch(&simulation, first_end));
    TRY(simulate(&simulation, start, simulation.steps, second_end));
    size_t differing = count_differing(first_end, second_end, simulation.count);
    if (differing) {
        trial_wrong_value(trial, check);
        report_more(check, "the same %zu steps, run twice, left %zu of %zu bodies different", simulation.steps,
                    differing, simulation.count);
    } else {
        report_speed(&simulation, &measurement, worst.error, check);
    }
    return BERTH_OK;
}
