/* Folders of links, each step with its message on failure. */
#ifndef BERTH_PROVISION_SITE_LINKS_H
#define BERTH_PROVISION_SITE_LINKS_H

#include "base/text.h"

/* Fails where it exists. */
bool links_folder(const char *path, struct error *error);
bool links_one(const char *target, const char *path, struct error *error);
/* Links each entry of `source`, if that exists, into `folder`. Passes over the names that `folder` has, and those that
 * fit the patterns of `but`. */
bool links_to_all(struct arena *arena, const char *source, const char *folder, const char *but, struct error *error);

#endif
