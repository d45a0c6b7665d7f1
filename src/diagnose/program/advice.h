/* What the rules about programs share: how a finding is placed, and the commands that install the right thing. */
#ifndef BERTH_DIAGNOSE_PROGRAM_ADVICE_H
#define BERTH_DIAGNOSE_PROGRAM_ADVICE_H

#include "diagnose/rules.h"

/* A finding about a component. `need` says what the fault is in the way of. */
struct finding *report_about(struct report *report, const struct component *component, enum severity severity,
                             enum fault fault, enum need need);
/* The first finding of this kind about the component with this name, or NULL. */
struct finding *report_find_about(const struct report *report, const char *subject, enum fault fault);

/* `pip VERB ARGUMENTS` for the target's own environment. The arguments are separated by spaces. */
const char *pip_command(const struct facts *facts, const char *verb, const char *arguments);
/* NULL unless berth made that environment. It installs only what the requirements do not find there already. */
#define ENV_ADD "berth env add "
const char *env_add_command(const struct facts *facts, const char *requirements);
/* For packages that are absent: that, or else pip. */
const char *addition_command(const struct facts *facts, const char *requirements);
/* Sets the fix to a published build of the framework that fits this machine. False where none is known. */
bool suggest_framework_build(const struct facts *facts, const struct package *package, struct finding *found);
/* Sets the fix to building the package from source, with `variables` before the command. */
void suggest_rebuild(const struct facts *facts, const struct package *package, const char *variables,
                     struct finding *found);
/* Sets the command that gives an extension a build for the framework that it is loaded on. */
void suggest_build_for_base(const struct facts *facts, const struct component *component, struct finding *found);
/* The CUDA that a component was built for, where its files tell; `evidence` gets how they do. */
struct version component_cuda(struct arena *arena, const struct component *component, const char **evidence);

#endif
