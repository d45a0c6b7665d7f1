/* Lists the site's CUDA toolkits and modules. */
#include "cli/toolkit_list.h"

#include "inspect/machine/toolkits.h"

#define LIST_WIDTH 96

/* In the columns of the layers, folded where it grows long. */
static void say_list(struct output *output, const char *name, strings items)
{
    size_t width = 0;
    EACH (item, items) {
        if (item == items.items) {
            say_in(output, STYLE_FAINT, "%-8s", "-");
            say(output, "%-15s", name);
        } else if (width + strlen(*item) > LIST_WIDTH) {
            say(output, ",\n%23s", "");
            width = 0;
        } else {
            say(output, ", ");
        }
        say(output, "%s%s", *item, item + 1 == items.items + items.count ? "\n" : "");
        width += strlen(*item) + strlen(", ");
    }
}

static const char *toolkit_text(struct arena *arena, const struct toolkit *toolkit)
{
    return text_format(arena, "CUDA %s%s%s in %s%s", toolkit->cuda.count ? version_text(arena, toolkit->cuda) : "?",
                       toolkit->cudnn.count ? text_format(arena, " with cuDNN %s", version_text(arena, toolkit->cudnn))
                                            : "",
                       toolkit->has_nvcc ? "" : " without nvcc", toolkit->root,
                       toolkit->via ? text_format(arena, " (%s)", toolkit->via) : "");
}

void say_toolkits(struct output *output, environment variables)
{
    struct arena *arena = output->arena;
    toolkit_list toolkits = toolkits_find(arena, variables);
    cuda_module_list modules = cuda_modules_find(arena, variables);
    strings described = {0}, named = {0};
    EACH (toolkit, toolkits)
        PUSH(arena, described, toolkit_text(arena, toolkit));
    EACH (module, modules)
        PUSH(arena, named, text_format(arena, "%s%s", module->name, module->is_loaded ? " (loaded)" : ""));
    say_list(output, "toolkits", described);
    say_list(output, "modules", named);
}

static json_t *json_version(struct arena *arena, struct version version)
{
    return json_text(version.count ? version_text(arena, version) : NULL);
}

void toolkits_to_json(struct arena *arena, environment variables, json_t *document)
{
    toolkit_list toolkits = toolkits_find(arena, variables);
    cuda_module_list modules = cuda_modules_find(arena, variables);
    json_t *described = json_array(), *named = json_array();
    EACH (toolkit, toolkits)
        json_array_append_new(described, json_pack("{so so so sb so}", "path", json_text(toolkit->root), "cuda",
                                                   json_version(arena, toolkit->cuda), "cudnn",
                                                   json_version(arena, toolkit->cudnn), "nvcc", toolkit->has_nvcc,
                                                   "via", json_text(toolkit->via)));
    EACH (module, modules)
        json_array_append_new(named, json_pack("{so so sb}", "name", json_text(module->name), "path",
                                               json_text(module->file), "loaded", module->is_loaded));
    json_object_set_new(document, "toolkits", described);
    json_object_set_new(document, "modules", named);
}
