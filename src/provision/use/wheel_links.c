/* Gives each library of NVIDIA's wheels its plain name. */
#include "provision/use/wheel_links.h"

#include "provision/store/tree.h"
#include "provision/use/layout.h"

variable_list wheel_links_needed(struct arena *arena, const struct activation *activation)
{
    variable_list links = {0};
    if (!text_has(activation->cuda_home, "/site-packages/nvidia/"))
        return links;
    strings libraries = layout_match(arena, activation->cuda_home, "lib/lib*.so.[0-9]*");
    EACH (library, libraries) {
        const char *name = path_name(*library);
        const char *plain = text_slice(arena, *library, (size_t)(text_after(name, ".so.") - *library) - 1);
        if (!file_exists(plain) || file_link_target(arena, plain))
            PUSH(arena, links, {plain, name});
    }
    return links;
}

bool wheel_links_make(struct arena *arena, const struct activation *activation, struct error *error)
{
    variable_list links = wheel_links_needed(arena, activation);
    EACH (link, links)
        if (!tree_set_link(arena, link->name, link->value, error))
            return false;
    return true;
}
