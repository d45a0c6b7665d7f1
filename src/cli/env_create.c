/* berth env create and berth env add */
#include "base/path.h"
#include "base/quote.h"
#include "cli/env_health.h"
#include "cli/env_order.h"
#include "cli/env_plan.h"
#include "cli/partition.h"
#include "provision/install/caches.h"
#include "provision/install/record.h"
#include "provision/store/store.h"

#include <signal.h>

struct making {
    struct invocation *invocation;
    struct output *output;
    struct runner *runner;
    bool adds;
    struct draft draft;
    struct order order;
    struct recipe recipe;
    json_t *document;
    struct error error;
};

/* A faulty environment is kept, to be looked into, unless it would take the place of one that works. */
static bool make(struct making *making)
{
    struct invocation *invocation = making->invocation;
    struct arena *arena = invocation->arena;
    struct draft *draft = &making->draft;
    struct error *error = &making->error;
    bool is_forced = option_value(invocation, "force");
    const char *name = quote_shell(arena, making->order.name);
    if (making->recipe.lack)
        return fail(error, "%s", making->recipe.lack);
    if (!is_forced && !recipe_has_room(making->runner, &making->recipe, draft->folder, error))
        return false;
    if (!recipe_make(making->runner, &making->recipe, draft->folder, error))
        return false;
    enum health health = examine(
        invocation, &(struct examinee){making->order.name, draft->folder, making->order.modules, making->order.machine},
        making->document);
    if (runner_interruption())
        return fail(error, "interrupted");
    const char *unchosen = health == HEALTH_SOUND ? NULL : record_unchosen_framework(&making->recipe);
    if (unchosen)
        tell(invocation->output,
             "another package brought this %s, and berth did not choose it: give the command again with %s among "
             "the packages",
             unchosen, unchosen);
    if (health == HEALTH_ENVIRONMENT_AT_FAULT && draft->place.current && !is_forced)
        return fail(error, "the new environment fails its checks, and only --force would put it in use");
    if (!draft_commit(arena, draft, error))
        return false;
    return health == HEALTH_SOUND ||
           fail(error, "the environment is made, but %s; `berth doctor --env %s` shows it again",
                health == HEALTH_MACHINE_AT_FAULT ? "this machine has a fault" : "it fails its checks", name);
}

static bool rehearse(struct making *making)
{
    if (!recipe_make(making->runner, &making->recipe, making->draft.folder, &making->error))
        return false;
    if (!making->output->json)
        say_rehearsal(making->output, &making->recipe, making->runner->commands);
    return true;
}

static void say_done(const struct making *making, bool replaces)
{
    struct output *output = making->output;
    const char *name = quote_shell(output->arena, making->order.name);
    say(output, "\n");
    say_in(output, STYLE_GOOD, "%s is ready in %s%s.", making->order.name, making->draft.place.link,
           replaces ? ", in place of the old one" : "");
    say(output, "\n  berth %s --env %s -- python train.py\n",
        option_value(making->invocation, "partition") ? "submit" : "run", name);
    if (making->order.transfer == TRANSFER_DOWNLOAD)
        say(output, "Copy %s to the other machine, and there run:\n  berth env create %s --offline %s\n",
            making->order.bundle, name,
            quote_path(output->arena, path_name(path_tidy(output->arena, making->order.bundle))));
}

/* Returns the exit code, with the message in making->error unless that is 0. */
static int choose_and_make(struct making *making)
{
    struct arena *arena = making->invocation->arena;
    struct order *order = &making->order;
    const char *before = making->draft.place.current;
    if (making->adds && !before) {
        fail(&making->error, "the environment has just been removed");
        return EXIT_FAULT;
    }
    if (!order_read(making->invocation, making->adds ? before : NULL, order, &making->error))
        return EXIT_USAGE;
    enum recipe_outcome outcome = order->earlier && !making->adds
                                      ? recipe_repeat(making->runner, order, &making->recipe, &making->error)
                                      : recipe_choose(making->runner, order, &making->recipe, &making->error);
    if (runner_interruption()) {
        fail(&making->error, "interrupted");
        return EXIT_FAULT;
    }
    if (outcome == RECIPE_BAD_ORDER)
        return EXIT_USAGE;
    struct manifest bundled;
    struct error ignored;
    if (order->transfer == TRANSFER_DOWNLOAD && manifest_read(arena, order->bundle, &bundled, &ignored) &&
        !text_is(bundled.name, order->name))
        PUSH(arena, making->recipe.notes,
             text_format(arena, "%s holds the bundle of '%s', and --offline will make this one from it instead",
                         order->bundle, text_or(bundled.name, "?")));
    recipe_to_json(arena, &making->recipe, making->document);
    if (outcome == RECIPE_NOTHING_FITS) {
        say_why_nothing_fits(making->output, &making->recipe);
        return EXIT_FAULT;
    }
    say_recipe(making->output, &making->recipe);
    bool is_done = making->runner->is_dry ? rehearse(making) : make(making);
    json_object_set_new(making->document, "commands", json_texts(making->runner->commands));
    json_object_set_new(making->document, "build", json_text(making->recipe.build));
    json_object_set_new(making->document, "kept", json_texts(making->draft.kept));
    if (!making->output->json)
        EACH (path, making->draft.kept)
            say(making->output, "kept your own %s\n", *path);
    if (is_done && !making->runner->is_dry && !making->output->json)
        say_done(making, before && !making->adds);
    if (!is_done && before && making->draft.place.current == before)
        fail(&making->error, "%s. The environment '%s' is as it was", making->error.message, order->name);
    return is_done ? EXIT_FINE : EXIT_FAULT;
}

static int change(struct invocation *invocation, bool adds)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    bool is_dry = option_value(invocation, "dry-run");
    struct making making = {invocation, output, output_runner(output, invocation->variables, is_dry), adds};
    struct error *error = &making.error;
    struct place place;
    if (!invocation->operands.count)
        return refuse(output, EXIT_USAGE, "name the environment and its packages: berth env %s NAME torch",
                      adds ? "add" : "create");
    int refusal = partition_as_machine(invocation);
    if (refusal)
        return refusal;
    const char *name = invocation->operands.items[0];
    if (adds ? !store_find(arena, invocation->variables, name, &place, error)
             : !store_place(arena, invocation->variables, name, option_value(invocation, "prefix"), &place, error))
        return refuse(output, EXIT_USAGE, "%s", error->message);
    if (!adds && !text_is_printable(place.link))
        return refuse(output, EXIT_FAULT, "%s " UNPRINTABLE_PATH "; choose another folder with --prefix", place.link);
    runner_catch_signals();
    making.runner->patience = setting_seconds(&invocation->settings, SETTING_STALL_TIMEOUT);
    making.runner->variables = with_writable_cache(arena, making.runner->variables);
    making.draft = (struct draft){place, draft_folder(arena, &place)};
    if (is_dry ? !draft_check(arena, &place, error) : !draft_begin(arena, &place, &making.draft, error))
        return refuse(output, EXIT_FAULT, "%s", error->message);

    making.document = document_new(true);
    json_object_set_new(making.document, "name", json_text(name));
    json_object_set_new(making.document, "prefix", json_text(place.link));
    json_object_set_new(making.document, "dry_run", json_boolean(is_dry));
    int code = choose_and_make(&making);
    json_object_set_new(making.document, "changed", json_boolean(making.draft.place.current == making.draft.folder));
    if (!is_dry)
        draft_end(arena, &making.draft);
    if (code != EXIT_FINE) {
        tell(output, "%s", error->message);
        json_object_set_new(making.document, "ok", json_false());
        json_object_set_new(making.document, "error", json_text(error->message));
    }
    document_finish(output, making.document);
    /* A shell's loop stops only for a program that the signal itself ends. */
    output_flush();
    if (code != EXIT_FINE && runner_interruption() && signal(runner_interruption(), SIG_DFL) != SIG_ERR)
        raise(runner_interruption());
    return code;
}

static int create(struct invocation *invocation)
{
    return change(invocation, false);
}

static int add(struct invocation *invocation)
{
    return change(invocation, true);
}

#define SHARED_OPTIONS                                                                                        \
    {"requirement", "FILE", "add the packages of a requirements file; -r for short; may repeat"},             \
        {"constraint", "FILE", "hold packages to the versions in this file; -c for short"},                   \
        {"installer", "NAME", "uv or pip, for PyPI's builds; micromamba, mamba or conda, for conda-forge's",  \
         "uv|pip|micromamba|mamba|conda"},                                                                    \
        {"torch-index", "URL|none", "a mirror of PyTorch's own index, or none for PyPI's builds alone"},      \
        {"module", "NAME", "load this module whenever the environment is used; may repeat"},                  \
        {"dry-run", NULL, "show the choice and the commands, and change nothing"},                            \
        {"no-verify", NULL, "do not try the result on a GPU"},                                                \
        {"force", NULL, "go on where the disk looks too small or is noexec, or the result fails its checks"}, \
        MACHINE_OPTIONS, PARTITION_OPTION

const struct command command_env_create = {
    .name = "env create",
    .question = "make an environment whose packages fit a machine",
    .usage = "[options] NAME [PACKAGE...]",
    .description =
        "Chooses the newest framework, CUDA, cuDNN and Python that fit together and fit the driver, every GPU and\n"
        "glibc; installs them without root; and checks the result. It knows torch and its companions, tensorflow,\n"
        "jax, cupy and cuda (nvcc and the libraries). Other packages pass through. An environment of the same name\n"
        "is replaced only once the new one is whole.",
    .examples = "  berth env create work torch torchvision -r requirements.txt\n"
                "  berth env create work jax --driver 535.104.05 --gpu A100 --dry-run\n"
                "  berth env create old 'torch==2.6' --python 3.11 --prefix /scratch/me/old\n"
                "  berth env create work torch --machine node.json --download bundle\n"
                "  berth env create work --offline bundle\n",
    .options =
        (const struct option[]){
            {"python", "VERSION|PATH", "use this Python"},
            {"prefix", "DIR", "put the environment here, and not in ~/.local/share/berth/envs"},
            {"cpu", NULL, "choose builds for the CPU"},
            {"from", "MANIFEST", "install exactly what another environment's " MANIFEST_FILE " lists"},
            {"download", "DIR", "also keep all that --offline needs in this folder"},
            {"offline", "DIR", "install from such a folder, with no network"},
            {"toolkit", "DIR", "use the site's CUDA toolkit, through links"},
            {"cudnn", "ARCHIVE", "unpack this cuDNN archive into the environment"},
            {"private-glibc", "DIR", "run Python under this newer glibc"},
            {"system-site-packages", NULL, "let it see the Python's own packages, as in venv"},
            SHARED_OPTIONS,
            {NULL}},
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT) | SETTING_BIT(SETTING_STALL_TIMEOUT),
    .most_operands = ANY_NUMBER,
    .run = create,
};

const struct command command_env_add = {
    .name = "env add",
    .question = "add packages to one, under the same rules",
    .usage = "[options] NAME [PACKAGE...]",
    .description = "Adds packages that fit what the environment has, and the machine that it was planned for. Its\n"
                   "frameworks stay as they are, unless you ask for another version. The work is done in a copy, so a\n"
                   "failure changes nothing, and running jobs go on.",
    .examples = "  berth env add work xformers transformers\n  berth env add work -r requirements.txt --dry-run\n",
    .options = (const struct option[]){SHARED_OPTIONS, {NULL}},
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT) | SETTING_BIT(SETTING_STALL_TIMEOUT),
    .operands = "ENV",
    .most_operands = ANY_NUMBER,
    .run = add,
};
