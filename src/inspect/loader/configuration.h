/* The loader's files in /etc, other than its cache. */
#ifndef BERTH_INSPECT_LOADER_CONFIGURATION_H
#define BERTH_INSPECT_LOADER_CONFIGURATION_H

#include "inspect/binary/store.h"

/* The folders that /etc/ld.so.conf names, in its order. The cache knows them only if ldconfig has run since. */
strings configured_folders(struct store *store);
/* The libraries that /etc/ld.so.preload names. */
strings configured_preloads(struct store *store);

#endif
