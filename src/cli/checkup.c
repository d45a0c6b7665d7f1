/* What becomes of a check's document. doctor.c and verify_python.c have the checks. */
#include "cli/checkup.h"

static int exit_code_of(const json_t *own)
{
    return json_is_true(json_object_get(own, "ok")) ? EXIT_FINE : EXIT_FAULT;
}

int checkup_print(struct output *output, json_t *own)
{
    int code = exit_code_of(own);
    if (output->json)
        document_print(output, own, false);
    else
        json_decref(own);
    return code;
}

int checkup_store(struct output *output, json_t *own, const struct error *error, json_t *document, const char *key)
{
    if (!own) {
        tell(output, "cannot run %s: %s", key, error->message);
        own = document_new(false);
        json_object_set_new(own, "error", json_text(error->message));
    }
    int code = exit_code_of(own);
    if (output->json)
        json_object_set(document, key, own);
    json_decref(own);
    return code;
}
