/* What the reader of a script's commands cannot do by reading files. */
#include "provision/use/batch_tools.h"

#include "provision/use/activation.h"

static bool activate(struct arena *arena, const char *name, environment *variables, struct error *error)
{
    struct activation activation;
    return activation_find(arena, *variables, name, &activation, error) &&
           activation_apply(arena, &activation, variables, error);
}

const struct body_tools batch_tools = {modules_program, modules_do, activate};
