/* Calls to pip and uv. */
#ifndef BERTH_PROVISION_INSTALL_WHEELS_H
#define BERTH_PROVISION_INSTALL_WHEELS_H

#include "provision/install/indexes.h"
#include "provision/install/installer.h"

/* In an environment's folder. It stays, for those who install more by hand. */
#define CONSTRAINTS_FILE "constraints.txt"
/* In a bundle. */
#define BUNDLE_WHEELS "wheels"

struct wheel_tool {
    struct runner *runner;
    const char *folder; /* the environment's */
    const char *uv;     /* NULL where pip installs */
    strings pip; /* the words that start pip for the environment; needed to install without uv, and to download */
    struct index_settings settings, pip_settings; /* the installer's, and pip's for a download */
    strings platform_flags;                       /* for uv */
    bool has_constraints;
    enum transfer transfer;
    const char *bundle;
};

struct wheel_batch {
    requirement_list requirements;
    bool is_pinned;          /* no dependencies are added */
    bool is_built;           /* against what the environment has, and not in isolation */
    variable_list variables; /* for that */
};

/* Does nothing with an empty batch. */
bool wheels_install(const struct wheel_tool *tool, const struct wheel_batch *batch, struct error *error);
bool wheels_uninstall(const struct wheel_tool *tool, const char *name, struct error *error);
/* Runs a command of pip's or uv's, with the tool's settings and these requirements added. */
bool wheels_run(const struct wheel_tool *tool, struct step *step, requirement_list requirements, struct error *error);

#endif
