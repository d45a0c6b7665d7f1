/* Facts in, findings out. A rule reads no file and asks no driver. */
#ifndef BERTH_DIAGNOSE_RULES_H
#define BERTH_DIAGNOSE_RULES_H

#include "diagnose/report.h"
#include "inspect/facts.h"

typedef void rule(const struct facts *facts, struct report *report);

/* Runs every rule, bottom up, so that each can see what was found beneath it. */
struct report diagnose(const struct facts *facts);
/* Adds what cuInit answered to a report that the same facts gave. */
void diagnose_cuda_call(const struct facts *facts, const struct driver_call *call, struct report *report);

/* One for each file of rules. */
rule diagnose_hardware, diagnose_module, diagnose_nodes, diagnose_container, diagnose_glibc, diagnose_driver_libraries,
    diagnose_variables, diagnose_nvml_call, diagnose_target, diagnose_loading, diagnose_packages, diagnose_gpu_code,
    diagnose_toolchain, diagnose_startup_file;

/* What several files of rules share. */

/* The verdict on a libcuda other than the host's: NULL where it will work, and otherwise why not. */
const char *libcuda_objection(const struct facts *facts, const struct driver_file *file);
/* Proposes links to an installation's files, and to its nvidia-smi where PATH has none. */
void repair_with_driver(const struct facts *facts, struct finding *finding, const struct driver_install *install);
/* Fills in a finding about a copy that must not win, and has the host's win instead. */
void displace_driver_file(const struct facts *facts, const struct driver_file *file, const char *objection,
                          struct finding *found);
/* How a distribution's package manager is called. A command is NULL where none is sure to be right. */
#define PYTHON_SERIES "X.Y"
struct package_commands {
    const char *distributions;
    const char *install_compiler; /* and Python's headers; it may hold PYTHON_SERIES */
    const char *find_file;        /* a name follows it */
    const char *reinstall_driver; /* only the packages that are installed */
};
const struct package_commands *package_commands_of(const struct machine *machine);
/* Makes the fix's command the one that prints this distribution's steps. */
void suggest_driver_plan(struct finding *found);
/* For a folder that `list` cannot name. `obstacle` is like "a colon". */
void suggest_plain_folder(struct finding *found, const char *folder, const char *list, const char *obstacle);
/* Makes the fix a kernel.json that puts the folder on LD_LIBRARY_PATH. */
void suggest_kernel_path(struct finding *found, const char *folder);
/* The command that takes an entry out of a variable such as LD_LIBRARY_PATH. */
const char *command_without_entry(const struct facts *facts, const char *variable, const char *entry);

/* What ails a card that is lost or off the bus, to follow its name. */
const char *lost_gpu_text(const struct gpu *gpu);

#endif
