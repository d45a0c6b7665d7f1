/* What becomes of a check's document. doctor.c and verify_python.c have the checks. */
#include "cli/checkup.h"

int checkup_store(struct output *output, json_t *own, const struct error *error, json_t *document, const char *key)
{
    if (!own) {
        tell(output, "cannot run %s: %s", key, error->message);
        own = document_new(false);
        json_object_set_new(own, "error", json_text(error->message));
    }
    int code = json_is_true(json_object_get(own, "ok")) ? EXIT_FINE : EXIT_FAULT;
    if (output->json)
        json_object_set(document, key, own);
    json_decref(own);
    return code;
}
