/* Where pip and uv look for packages. An address can hold a password, so it reaches them only in a variable. */
#ifndef BERTH_PROVISION_INSTALL_INDEXES_H
#define BERTH_PROVISION_INSTALL_INDEXES_H

#include "base/environment.h"

struct index_settings {
    variable_list variables;
    strings flags;
    bool has_no_index;
};

/* The user's settings for one installer, with the other's where it has none; on top of them a requirements file's
 * `options`, and the `extra` indexes that the solver's choice needs. */
struct index_settings index_settings_for(struct arena *arena, environment variables, bool is_uv, strings options,
                                         strings extra);
/* No index at all, whatever the user's settings say: only the wheels in `folder`. */
struct index_settings index_settings_offline(struct arena *arena, bool is_uv, const char *folder);

#endif
