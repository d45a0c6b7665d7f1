/* The interpreters from which a venv can be made. */
#ifndef BERTH_PROVISION_INSTALL_PYTHON_H
#define BERTH_PROVISION_INSTALL_PYTHON_H

#include "compat/version.h"
#include "provision/install/runner.h"

struct interpreter {
    const char *path; /* the program itself, and no shim or venv that leads to it */
    struct version version;
    bool has_venv, has_ensurepip;
    struct version pip; /* unknown where it has none */
};

/* Runs the program to ask it. NULL where it is no CPython. */
const struct interpreter *interpreter_ask(struct runner *runner, const char *program, struct error *error);
/* The first on PATH of this major and minor version, or of any where that is unknown; or NULL. */
const struct interpreter *interpreter_find(struct runner *runner, struct version version, bool must_serve_pip);
/* Whether pip can fill a venv of it: by being put there, or from outside. */
bool interpreter_serves_pip(const struct interpreter *interpreter);
/* The major and the minor. */
struct version python_series(struct version version);

#endif
