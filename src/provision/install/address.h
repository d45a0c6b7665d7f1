/* URLs as the installers take them. */
#ifndef BERTH_PROVISION_INSTALL_ADDRESS_H
#define BERTH_PROVISION_INSTALL_ADDRESS_H

#include "base/text.h"

/* The start of the names of the variables that carry an address's secrets to an installer. */
#define CREDENTIALS_VARIABLE "BERTH_CREDENTIALS_"

/* The "user:password" or token of the first URL in the text, or NULL. ssh's "git@" is none. */
const char *address_credentials(struct arena *arena, const char *text);
/* Each "name=value" in its query that is a secret, as in ?token=... or a signed address. */
strings address_secret_parameters(struct arena *arena, const char *text);
bool address_has_secret(struct arena *arena, const char *text);
/* Without either kind. */
const char *address_without_credentials(struct arena *arena, const char *text);
/* With *** for either kind. */
const char *address_with_secrets_hidden(struct arena *arena, const char *text);
/* A path as pip and uv take it where they split a value at spaces: as a file: URL, if need be. A URL stays. */
const char *address_of_path(struct arena *arena, const char *path);

/* The path in a file: URL. Any other text comes back as it is. */
const char *address_path(struct arena *arena, const char *address);

#endif
