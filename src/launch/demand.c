/* How many cards a job wants, and which would do. */
#include "launch/demand.h"

#include "base/units.h"

#include <stdlib.h>

static strings name_words(struct arena *arena, const char *name)
{
    return text_words(arena, text_lower(arena, name), " -_");
}

/* Whole words only, since an A10 is no A100. They may be run together, as in "rtx4090". */
static bool has_word(strings words, const char *wanted)
{
    for (size_t first = 0; first < words.count; first++) {
        const char *rest = wanted;
        for (size_t i = first; *rest && i < words.count && text_starts(rest, words.items[i]); i++)
            rest += strlen(words.items[i]);
        if (!*rest)
            return true;
    }
    return false;
}

static bool is_of_type(struct arena *arena, const struct gpu *gpu, const char *types)
{
    strings choices = text_words(arena, types, ",");
    strings own = name_words(arena, text_format(arena, "%s sm%d", gpu->name, gpu->sm));
    EACH (choice, choices) {
        strings words = name_words(arena, text_replace(arena, text_lower(arena, *choice), "sm_", "sm"));
        bool fits = words.count;
        EACH (word, words)
            fits &= has_word(own, *word);
        if (fits)
            return true;
    }
    return !types;
}

bool wish_excludes(const struct wish *wish, const struct gpu *gpu)
{
    EACH (unfit, wish->unfit)
        if (*unfit == gpu)
            return true;
    return false;
}

static const char *limit_text(struct arena *arena, const struct visibility *view, environment variables, size_t fit)
{
    return fit < view->devices.count                    ? "this job can run on"
           : view->slurm_gave_gpus                      ? "this SLURM job was given"
           : environment_get(variables, LEASE_VARIABLE) ? "the berth run around this one has"
           : view->mask_text ? text_format(arena, "CUDA_VISIBLE_DEVICES=%s allows", view->mask_text)
                             : "this machine has";
}

/* "2 x NVIDIA A100 (40.0 GiB), Tesla T4 (15.0 GiB)". */
static const char *kinds_text(struct arena *arena, devices cards)
{
    strings each = {0}, kinds = {0};
    EACH (device, cards)
        PUSH(arena, each,
             text_format(arena, "%s%s (%s)", device->slice ? "slice of " : "", device->gpu->name,
                         size_text(arena, device_capacity(*device))));
    EACH (kind, each) {
        size_t count = 0;
        EACH (other, each)
            count += text_is(*kind, *other);
        strings_add(arena, &kinds, count > 1 ? text_format(arena, "%zu x %s", count, *kind) : *kind);
    }
    return strings_join(arena, kinds, ", ");
}

static const char *shortfall(struct arena *arena, const struct wish *wish, devices fit, const char *limit)
{
    if (!fit.count)
        return "there is no usable GPU to lease";
    if (wish->asked > (int)fit.count)
        return text_format(arena, "--gpus %d cannot be met: %s only %zu GPU%s", wish->asked, limit, fit.count,
                           plural(fit.count));
    strings flags = {0};
    if (wish->asked > 1)
        PUSH(arena, flags, text_format(arena, "--gpus %d", wish->asked));
    if (wish->type)
        PUSH(arena, flags, text_format(arena, "--gpu-type %s", wish->type));
    if (wish->memory)
        PUSH(arena, flags, text_format(arena, "--memory %s", size_text(arena, wish->memory)));
    return text_format(arena, "%s cannot be met: %s %s", strings_join(arena, flags, " "), limit,
                       kinds_text(arena, fit));
}

static long number_in(environment variables, const char *name)
{
    return strtol(text_or(environment_get(variables, name), "0"), NULL, 10);
}

static void settle_manner(const struct visibility *view, environment variables, const struct wish *wish, bool keeps_all,
                          struct demand *demand)
{
    /* The tasks of one step on one node work together, so one that waited for another would wait for ever. */
    bool is_task = number_in(variables, "SLURM_STEP_NUM_TASKS") > number_in(variables, "SLURM_STEP_NUM_NODES") &&
                   !environment_get(variables, LEASE_VARIABLE);
    demand->is_slurms = view->in_slurm && (wish->asked ? is_task && keeps_all : !wish->shares);
    demand->manner = wish->is_kernel && (!wish->asked || wish->shares) ? MANNER_KERNEL
                     : wish->shares                                    ? MANNER_SHARE
                     : wish->asked && !demand->is_slurms               ? MANNER_ALONE
                                                                       : MANNER_JOIN;
    demand->required = keeps_all && !wish->asked && !wish->shares && !wish->memory ? 1 : demand->wanted;
    if (view->slurm_gave_gpus)
        demand->allocation = lease_scope((uint64_t)number_in(variables, "SLURM_JOB_ID"));
}

bool demand_of(struct arena *arena, const struct visibility *view, bool is_nested, environment variables,
               const struct wish *wish, struct demand *demand, const char **reason)
{
    *demand = (struct demand){.memory = wish->memory, .process = wish->process, .order_is_guess = view->order_is_guess};
    devices fit = {0};
    EACH (device, view->devices) {
        if (wish_excludes(wish, device->gpu))
            continue;
        PUSH(arena, fit, *device);
        /* A card that shares the host's memory gives no size. */
        if ((device_capacity(*device) == UNKNOWN || device_capacity(*device) >= wish->memory) &&
            is_of_type(arena, device->gpu, wish->type))
            PUSH(arena, demand->keys, lease_key(*device));
    }
    size_t have = demand->keys.count;
    bool inherits = view->mask_text || view->in_slurm || is_nested;
    int count = wish->asked ? wish->asked : inherits ? GPUS_ALL : wish->from_launcher ? wish->from_launcher : 1;
    /* A launcher may well put several processes on one card. */
    demand->wanted = count == GPUS_ALL || (!wish->asked && (size_t)count > have) ? have : (size_t)count;
    if (!have || demand->wanted > have) {
        *reason = shortfall(arena, wish, fit, limit_text(arena, view, variables, fit.count));
        return false;
    }
    bool keeps_all = inherits && demand->wanted == view->devices.count;
    demand->keeps_mask = keeps_all && view->mask_text;
    demand->could_see = wish->asked || wish->from_launcher ? 0 : view->devices.count;
    const char *outer = environment_get(variables, LEASE_VARIABLE);
    if (outer)
        demand->variables = environment_with(arena, demand->variables, LEASE_VARIABLE, outer);
    settle_manner(view, variables, wish, keeps_all, demand);
    return true;
}

devices demand_devices(struct arena *arena, const struct demand *demand, const struct machine *machine)
{
    devices found = {0};
    EACH (key, demand->keys) {
        EACH (gpu, machine->gpus) {
            if (gpu_is_usable(gpu) && !gpu->slices.count && lease_key((struct device){gpu, NULL}) == *key)
                PUSH(arena, found, {gpu, NULL});
            EACH (slice, gpu->slices)
                if (lease_key((struct device){gpu, slice}) == *key)
                    PUSH(arena, found, {gpu, slice});
        }
    }
    return found;
}

uint64_t demand_hash(struct arena *arena, const struct demand *demand)
{
    uint64_t hash = text_hash(text_format(arena, "%d %zu %zu %lld %d", demand->manner, demand->wanted, demand->required,
                                          (long long)demand->memory, demand->process),
                              0);
    EACH (key, demand->keys)
        hash = text_hash(text_format(arena, "%d,", *key), hash);
    return hash;
}
