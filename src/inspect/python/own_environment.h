/* How to know an environment that berth made. provision/store/store.h has the whole layout. */
#ifndef BERTH_INSPECT_PYTHON_OWN_ENVIRONMENT_H
#define BERTH_INSPECT_PYTHON_OWN_ENVIRONMENT_H

#include "base/environment.h"

/* In the environment's folder. Its being there shows that berth made the folder, and finished. */
#define MANIFEST_FILE "berth-env.json"
/* A generation's path with this added exists until it is put in use. Until then all that it holds is berth's. */
#define GENERATION_DRAFT_MARK ".draft"

struct own_environment {
    const char *name; /* by which `berth env add` reaches it; NULL where it cannot, as with another user's */
    bool is_for_cpu;
};

/* NULL where neither XDG_DATA_HOME nor HOME names one. It may not exist. */
const char *store_folder(struct arena *arena, environment variables);
struct own_environment own_environment_at(struct arena *arena, environment variables, const char *prefix);

#endif
