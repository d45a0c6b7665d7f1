/* Reads the packages, the machine and the site's parts from the flags, and from a manifest where there is one. */
#include "cli/env_order.h"

#include "base/file.h"
#include "base/quote.h"
#include "base/secret.h"
#include "cli/env_health.h"
#include "cli/subject.h"
#include "provision/install/address.h"

static const char *const rivals[][2] = {
    {"download", "offline"}, {"from", "offline"}, {"cpu", "gpu"},
    {"cpu", "driver"},       {"cpu", "toolkit"},  {"cpu", "cudnn"},
};

static void hide_credentials(const struct invocation *invocation, const char *text)
{
    struct arena *arena = invocation->arena;
    if (address_credentials(arena, text))
        strings_append(arena, &invocation->output->secrets,
                       secrets_in(arena, WORDS(arena, text_format(arena, "ADDRESS=%s", text))));
    strings parameters = address_secret_parameters(arena, text);
    EACH (parameter, parameters)
        strings_append(arena, &invocation->output->secrets,
                       secrets_in(arena, WORDS(arena, text_format(arena, "TOKEN=%s", text_after(*parameter, "=")))));
}

static bool read_requirements(const struct invocation *invocation, struct requirements *requirements,
                              struct error *error)
{
    struct arena *arena = invocation->arena;
    strings packages = strings_from(invocation->operands, 1);
    EACH (package, packages)
        if (!requirements_add(arena, requirements, *package, error))
            return false;
    EACH (option, invocation->options)
        if (text_matches(option->name, "requirement constraint") &&
            !requirements_read(arena, requirements, option->value, text_is(option->name, "constraint"),
                               invocation->variables, error))
            return false;
    EACH (requirement, requirements->wanted)
        hide_credentials(invocation, requirement->text);
    EACH (option, requirements->options)
        hide_credentials(invocation, *option);
    hide_credentials(invocation, option_value(invocation, "torch-index"));
    return true;
}

static bool check_paths(struct arena *arena, const struct order *order, struct error *error)
{
    const char *const given[] = {order->toolkit, order->cudnn, order->private_glibc, order->bundle};
    strings texts = {0};
    for (size_t i = 0; i < COUNT(given); i++)
        if (given[i])
            PUSH(arena, texts, path_absolute(arena, given[i]));
    EACH (requirement, order->requirements.wanted)
        if (requirement->url)
            PUSH(arena, texts, requirement->url);
    strings_append(arena, &texts, order->requirements.options);
    EACH (text, texts)
        if (!text_is_printable(*text))
            return fail(error, "%s " UNPRINTABLE_PATH, *text);
    return true;
}

/* The same command line may serve on both machines, with --offline in place of --download. */
static bool asks_for_no_more(const struct order *order, struct arena *arena, struct error *error)
{
    EACH (requirement, order->requirements.wanted)
        if (!strings_have(order->earlier->requested, address_without_credentials(arena, requirement->text)))
            return fail(
                error,
                "the manifest is of '%s', without '%s'; leave the packages out, and use `berth env add` afterwards",
                strings_join(arena, order->earlier->requested, " "), requirement->text);
    return true;
}

static bool says_enough(const struct machine *machine, struct error *error)
{
    bool knows_every_gpu = true;
    EACH (gpu, machine->gpus)
        knows_every_gpu &= gpu->sm || !machine_shows_gpu(machine, gpu);
    const char *which = machine->is_local ? "this machine" : "the machine in the profile";
    if (!machine->gpus.count)
        return fail(error,
                    "%s has no NVIDIA GPU, and berth does not guess. Say which machine the environment is for: "
                    "--partition NAME on a SLURM cluster, --machine PROFILE (from `berth machine` there), or "
                    "--driver 535.104.05 --gpu A100; or give --cpu",
                    which);
    if (!machine->level.cuda.count)
        return fail(error,
                    "%s has no NVIDIA driver yet: `berth driver plan` says which to install. To plan ahead, give "
                    "--driver and --gpu; or give --cpu",
                    which);
    return knows_every_gpu ||
           fail(error, "a GPU of %s is of an unknown kind: `berth doctor` may say why. Give --driver and --gpu", which);
}

static const struct machine *read_machine(const struct invocation *invocation, const struct order *order,
                                          const char *manifest_path, struct error *error)
{
    struct arena *arena = invocation->arena;
    struct machine_request request = subject_machine_request(invocation);
    bool has_only_glibc = !request.profile && !request.driver && !request.gpus.count;
    if (!has_only_glibc)
        return machine_from_request(arena, &request, error);
    if (request.glibc && (!version_is_plain(request.glibc, 2, 3) || !text_starts(request.glibc, "2."))) {
        fail(error, "--glibc: '%s' is not a glibc version, such as 2.17", request.glibc);
        return NULL;
    }
    struct machine *local = NEW(arena, struct machine);
    *local = *local_machine(invocation);
    if (request.glibc) {
        local->glibc = version_parse(request.glibc);
        local->is_local = false;
    }
    /* An addition is for the machine that the environment was planned for. A repeat is for this one, if it can be. */
    if (!order->earlier || !order->earlier->machine || (!order->base && (local->gpus.count || order->is_for_cpu)))
        return local;
    request.profile = manifest_path;
    const struct machine *planned = machine_from_request(arena, &request, error);
    bool is_here = planned && planned->hostname && text_is(planned->hostname, local->hostname) &&
                   version_compare(planned->glibc, local->glibc) == 0;
    return is_here && (local->gpus.count || order->is_for_cpu) ? local : planned;
}

static bool read_earlier(const struct invocation *invocation, const char *path, struct order *order,
                         struct error *error)
{
    struct arena *arena = invocation->arena;
    struct manifest *earlier = NEW(arena, struct manifest);
    if (order->transfer == TRANSFER_OFFLINE && !file_exists(path))
        return fail(error, "--offline: %s has no " MANIFEST_FILE ", so no --download has finished there",
                    order->bundle);
    if (!manifest_read(arena, path, earlier, error))
        return false;
    order->earlier = earlier;
    order->is_for_cpu = earlier->is_for_cpu;
    order->toolkit = text_or(order->toolkit, earlier->toolkit);
    order->cudnn = text_or(order->cudnn, earlier->cudnn_archive);
    order->private_glibc = text_or(order->private_glibc, earlier->private_glibc);
    order->has_system_site_packages |= earlier->has_system_site_packages;
    strings modules = order->base || !order->modules.count ? earlier->modules : (strings){0};
    EACH (module, order->modules)
        strings_add(arena, &modules, *module);
    order->modules = modules;
    return order->base || asks_for_no_more(order, arena, error);
}

bool order_read(const struct invocation *invocation, const char *base, struct order *order, struct error *error)
{
    struct arena *arena = invocation->arena;
    for (size_t i = 0; i < COUNT(rivals); i++)
        if (option_value(invocation, rivals[i][0]) && option_value(invocation, rivals[i][1]))
            return fail(error, "give either --%s or --%s, not both", rivals[i][0], rivals[i][1]);
    EACH (option, invocation->options)
        if (!*option->value && text_matches(option->name, "download offline from module python toolkit torch-index"))
            return fail(error, "--%s needs a value that is not empty", option->name);
    const char *download = option_value(invocation, "download"), *offline = option_value(invocation, "offline");
    *order = (struct order){
        .name = invocation->operands.items[0],
        .is_for_cpu = option_value(invocation, "cpu"),
        .installer = option_value(invocation, "installer"),
        .python = option_value(invocation, "python"),
        .torch_index = text_or(option_value(invocation, "torch-index"),
                               text_or(environment_get(invocation->variables, "BERTH_TORCH_INDEX"), NULL)),
        .toolkit = option_value(invocation, "toolkit"),
        .cudnn = option_value(invocation, "cudnn"),
        .private_glibc = option_value(invocation, "private-glibc"),
        .modules = option_values(invocation, "module"),
        .has_system_site_packages = option_value(invocation, "system-site-packages"),
        .transfer = download  ? TRANSFER_DOWNLOAD
                    : offline ? TRANSFER_OFFLINE
                              : TRANSFER_ONLINE,
        .bundle = download || offline ? path_absolute(arena, text_or(download, offline)) : NULL,
        .base = base,
    };
    const char *path = base ? base : offline ? order->bundle : option_value(invocation, "from");
    if (path && (offline || file_is_folder(path)))
        path = path_join(arena, path, MANIFEST_FILE);
    if (!read_requirements(invocation, &order->requirements, error) || !check_paths(arena, order, error) ||
        (path && !read_earlier(invocation, path, order, error)))
        return false;
    if (!order->requirements.wanted.count && (base ? !option_value(invocation, "module") : !path))
        return option_value(invocation, "requirement")
                   ? fail(error, "%s names no package", option_value(invocation, "requirement"))
                   : fail(error, "name the packages after the environment: berth env %s NAME torch",
                          base ? "add" : "create");
    if (!(order->machine = read_machine(invocation, order, path, error)))
        return false;
    if (!order->is_for_cpu)
        return says_enough(order->machine, error);
    struct machine *without_gpus = NEW(arena, struct machine);
    *without_gpus = *order->machine;
    without_gpus->gpus.count = 0;
    without_gpus->is_local &= !order->machine->gpus.count;
    order->machine = without_gpus;
    return true;
}
