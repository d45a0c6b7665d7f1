/* Fetches one release, without its dependencies, into a folder that is deleted at once. */
#include "provision/install/releases.h"

#include "check/private_folder.h"
#include "provision/install/address.h"
#include "provision/install/distributions.h"
#include "provision/install/wheels.h"
#include "provision/store/tree.h"

#include <errno.h>

const char *release_index(struct arena *arena, const struct order *order, const char *index)
{
    if (!order->torch_index || !text_starts(index, TORCH_INDEX))
        return index;
    if (text_is(order->torch_index, "none"))
        return NULL;
    int length = (int)strlen(order->torch_index) - text_ends(order->torch_index, "/");
    return text_format(arena, "%.*s/%s", length, order->torch_index, index + strlen(TORCH_INDEX));
}

static const struct interpreter *any_interpreter(struct runner *runner, const struct recipe *recipe)
{
    return recipe->interpreter ? recipe->interpreter : interpreter_find(runner, (struct version){0}, false);
}

bool release_index_answers(struct runner *runner, const struct recipe *recipe, const char *index)
{
    /* A server that wants a password, or whose certificate only the installer trusts, is there all the same. */
    static const char probe[] = "import os, ssl, sys, urllib.request as web\n"
                                "try:\n"
                                "    web.urlopen(os.environ['BERTH_ADDRESS'], timeout=10)\n"
                                "except OSError as failure:\n"
                                "    cause = getattr(failure, 'reason', None)\n"
                                "    if getattr(failure, 'code', 0) != 401 and not isinstance(cause, ssl.SSLError):\n"
                                "        print('silent')\n";
    struct arena *arena = runner->arena;
    struct index_settings settings =
        index_settings_for(arena, runner->variables, false, recipe->order->requirements.options, (strings){0});
    const struct interpreter *interpreter = any_interpreter(runner, recipe);
    if (settings.has_no_index || !interpreter)
        return !settings.has_no_index;
    struct step step = {.words = WORDS(arena, interpreter->path, "-I", "-c", probe),
                        .is_question = true,
                        .time_limit = SECONDS_FOR_QUESTION};
    PUSH(arena, step.variables,
         {"BERTH_ADDRESS", text_format(arena, "%s/torch/", address_without_credentials(arena, index))});
    EACH (variable, settings.variables)
        if (text_is(variable->name, "PIP_PROXY"))
            PUSH(arena, step.variables, {"https_proxy", variable->value});
    struct error ignored;
    return !runner_run(runner, &step, &ignored) || !text_has(step.output, "silent");
}

/* A wheel can be a gigabyte, which /tmp often has not. */
static bool begin_scratch(struct runner *runner, struct scratch_folder *scratch, struct error *error)
{
    strings folders = private_folders(runner->arena, runner->variables);
    int first_failure = 0;
    EACH (folder, folders) {
        if (private_folder_make(runner->arena, *folder, "releases") &&
            tree_scratch_begin(runner->arena, path_join(runner->arena, *folder, "releases"), "", scratch, error))
            return true;
        first_failure = first_failure ? first_failure : errno;
    }
    return fail(error, "there is no folder to fetch it into (%s: %s; set TMPDIR to one)", folders.items[0],
                strerror(first_failure));
}

/* pip leaves the wheel itself, and uv its unpacked files. */
static bool fetch(struct runner *runner, const struct recipe *recipe, const struct release_question *question,
                  struct version python, const char *folder, struct error *error)
{
    struct arena *arena = runner->arena;
    const struct interpreter *interpreter = any_interpreter(runner, recipe);
    bool has_pip = interpreter && interpreter->pip.count;
    /* Only the wheel tells which GPUs torch has code for. Otherwise uv is better, since it keeps what it fetched. */
    bool is_uv = recipe->uv.program && !(has_pip && text_is(question->name, "torch"));
    if (!is_uv && !has_pip)
        return fail(error, "there is no uv or pip to fetch it with");
    const char *index = release_index(arena, recipe->order, question->index);
    struct wheel_tool tool = {.runner = runner, .uv = is_uv ? recipe->uv.program : NULL, .folder = folder};
    tool.settings =
        index_settings_for(arena, runner->variables, is_uv, recipe->order->requirements.options, WORDS(arena, index));
    struct step step = {.is_question = true};
    step.words = is_uv ? WORDS(arena, tool.uv, "pip", "install", "--target", folder, interpreter ? "--python" : NULL,
                               interpreter ? interpreter->path : NULL)
                       : WORDS(arena, interpreter->path, "-m", "pip", "download", "--dest", folder);
    strings_append(arena, &step.words,
                   WORDS(arena, "--no-deps", "--only-binary", ":all:", python.count ? "--python-version" : NULL,
                         version_text(arena, python)));
    requirement_list one = {0};
    PUSH(arena, one, {.text = question->requirement});
    /* The file that hides a password is needed in a dry run too. */
    struct runner earnest = *runner;
    earnest.is_dry = false;
    tool.runner = &earnest;
    return wheels_run(&tool, &step, one, error);
}

bool release_is_offered(struct runner *runner, const struct recipe *recipe, const char *requirement,
                        struct version python)
{
    struct error ignored;
    struct scratch_folder scratch = {0};
    if (!begin_scratch(runner, &scratch, &ignored))
        return false;
    bool is_offered =
        fetch(runner, recipe, &(struct release_question){.requirement = requirement}, python, scratch.path, &ignored);
    tree_scratch_end(&scratch);
    return is_offered;
}

static bool learn_from(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                       const char *folder, struct error *error)
{
    strings names = folder_list(arena, folder);
    EACH (name, names)
        if (text_ends(*name, ".whl"))
            return catalog_learn_wheel(arena, catalog, question, path_join(arena, folder, *name), error);
    distribution_list unpacked = distributions_in(arena, folder);
    if (!unpacked.count)
        return fail(error, "the installer left no wheel");
    const char *record = unpacked.items[0].record, *stem = path_name(record);
    const char *metadata = file_read_text(arena, path_join(arena, record, "METADATA"), error);
    const char *tag = text_after(file_read(arena, path_join(arena, record, "WHEEL"), NULL), "\nTag: ");
    const char *wheel_name = !tag ? NULL
                                  : text_format(arena, "%.*s-%.*s.whl", (int)(strrchr(stem, '.') - stem), stem,
                                                (int)strcspn(tag, "\r\n"), tag);
    return metadata && catalog_learn_metadata(arena, catalog, question, metadata, wheel_name, error);
}

void release_learn(struct runner *runner, const struct recipe *recipe, struct catalog *catalog,
                   const struct release_question *question, struct version python)
{
    struct arena *arena = runner->arena;
    struct error error;
    if (text_starts(question->requirement, "/") && text_ends(question->requirement, ".whl")) {
        if (!catalog_learn_wheel(arena, catalog, question, question->requirement, &error))
            catalog_learn_nothing(arena, catalog, question, text_copy(arena, error.message));
        return;
    }
    runner->show(runner->listener, NEWS_STEP,
                 text_format(arena, "fetching %s, to read what it needs", question->requirement));
    struct scratch_folder scratch = {0};
    bool has_scratch = begin_scratch(runner, &scratch, &error);
    if (!has_scratch || !fetch(runner, recipe, question, python, scratch.path, &error) ||
        !learn_from(arena, catalog, question, scratch.path, &error))
        catalog_learn_nothing(arena, catalog, question, text_copy(arena, error.message));
    if (has_scratch)
        tree_scratch_end(&scratch);
}
