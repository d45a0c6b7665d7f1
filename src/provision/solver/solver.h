/* Chooses the frameworks, CUDA, cuDNN and Python that fit together and fit a machine. solve() reads nothing but its
 * arguments. A caller loads a catalog, gathers the requirements, and takes the target from a machine.
 *
 * While solve() gives SOLVE_NEEDS_RELEASE, the caller fetches solution->needed without its dependencies, answers with
 * one of the catalog_learn_ functions, and solves again. Each of those ends that question, so the loop ends. */
#ifndef BERTH_PROVISION_SOLVER_SOLVER_H
#define BERTH_PROVISION_SOLVER_SOLVER_H

#include "base/json.h"
#include "compat/build_fit.h"
#include "inspect/machine/machine.h"
#include "provision/solver/requirement.h"

/* The built-in tables, a site's rows, and what has been read from wheels. */
struct catalog;

/* Reads the TSV files in each folder, if it exists. A later folder overrides an earlier one. NULL on a bad file. */
struct catalog *catalog_load(struct arena *arena, strings folders, struct error *error);
/* /etc/berth/tables, then berth/tables in the user's folder of settings. */
strings catalog_folders(struct arena *arena, environment variables);

/* Leaves cpu_only false. With no GPU, `sms` is empty, and solve() refuses that unless cpu_only is set. */
struct build_target target_of(struct arena *arena, const struct machine *machine);

enum package_source {
    SOURCE_PYPI,
    SOURCE_CONDA_FORGE
};

struct installed_package {
    const char *name, *version, *variant; /* the last may be NULL */
};

struct solve_request {
    struct build_target target;
    struct requirements requirements;
    enum package_source source;

    /* With python_is_fixed, the only Python: --python, or an existing environment's. Without, the one that is kept
     * wherever the newest packages allow it. Zeroed: the newest that fits. */
    struct version python;
    bool python_is_fixed;
    /* Where not empty, the only Pythons that can be had, as with pip and no uv. The first is preferred. */
    LIST(struct version) pythons_at_hand;

    struct version toolkit_cuda;  /* of --toolkit: the CUDA is then that one, and `cuda` installs nothing */
    struct version toolkit_cudnn; /* of --cudnn */
    bool only_default_index;      /* PyTorch's own index cannot be reached, so only PyPI's builds count */

    /* For `env add`: all that the environment has. What the solver knows of it stays as it is, unless a requirement
     * excludes that version. It comes back among the packages, with is_installed. */
    LIST(struct installed_package) installed;
};

enum fetch {
    FETCH_INDEX,   /* pip or uv installs `requirement`, with `index` where there is one */
    FETCH_URL,     /* the same, but `requirement` names a file or a URL, for the Python that was chosen */
    FETCH_CONDA,   /* `requirement` is a match specification for conda-forge */
    FETCH_SOURCE,  /* pip or uv builds `requirement` after all the others, without build isolation: see source_build */
    FETCH_NOTHING, /* the site's toolkit provides it */
};

struct chosen_package {
    const char *name;    /* "torch", "tensorflow", "jax", "cupy", "cuda", "torchvision" and so on */
    const char *version; /* "2.6.0" */
    const char *variant; /* "cu124" or "cpu" */
    enum fetch fetch;
    const char *distribution; /* its name on the index: "cupy-cuda12x", "tensorflow-gpu", "pytorch" */
    const char *requirement;  /* "jax[cuda12]==0.6.2", "torch==2.6.0+cu126", "pytorch=2.6.0=cuda*" */
    strings extras;           /* those in `requirement` */
    strings beside;           /* more requirements of the same kind, to install with it: NVIDIA's libraries */
    const char *index;        /* an index to use beside the user's own, or NULL */
    bool is_installed;
};

/* How the packages with FETCH_SOURCE are built. nvcc and gcc are the site's where they fit, else conda-forge's. */
struct source_build {
    struct version nvcc;       /* torch's CUDA: another minor of that major will do, but not another major */
    int gcc_least, gcc_most;   /* the majors that torch's headers and that nvcc take */
    const char *architectures; /* for TORCH_CUDA_ARCH_LIST: "8.0;9.0" */
    strings variables;         /* NAME=VALUE for the build, that one among them, but not MAX_JOBS */
    strings requirements;      /* what pip must have installed before: setuptools, ninja and so on */
    strings conda_tools;       /* match specifications that bring such an nvcc, its headers and gcc */
};
/* MAX_JOBS for a machine with this many processors and bytes of memory: at least 1, at most 16. */
int source_build_jobs(int processors, int64_t memory);

struct ruled_out {
    const char *name, *version, *variant;
    const char *rule;   /* "driver", "gpu", "glibc", "python", "processor", "pin", "index", "toolkit" or "together" */
    const char *reason; /* "CUDA 13.0 needs driver 580.65.06 or newer, and this is 535.104.05" */
};

/* One thing to change. All of a solution's changes together make the request solvable. */
struct change {
    const char
        *kind; /* "python", "pin", "unpin", "drop", "source", "index", "toolkit", "glibc", "driver", "gpu" or "cpu" */
    const char *subject; /* the package or the GPU ("sm_35"), or NULL */
    const char *value;   /* the Python, glibc or driver to have, or the requirement to use; or NULL */
    const char *text;    /* a sentence for the user */
};

enum solve_outcome {
    SOLVE_DONE,
    SOLVE_NOTHING_FITS,  /* see `problem`, `ruled_out` and `changes` */
    SOLVE_BAD_REQUEST,   /* see `problem` */
    SOLVE_NEEDS_RELEASE, /* see `needed` */
};

/* A release that the tables lack. */
struct release_question {
    const char *name;        /* the solver's name for it */
    const char *requirement; /* for `pip download --no-deps`, or a URL or path that the user gave */
    const char *index;       /* or NULL */
};

struct solution {
    enum solve_outcome outcome;
    const char *problem;
    struct release_question needed;

    struct version cuda, cudnn; /* zeroed where none is used */
    struct version python;      /* major and minor; zeroed only where nothing was asked of it and none was wished */
    LIST(struct chosen_package) packages;
    /* NVIDIA's libraries where PyPI has none for a build, as for old TensorFlow: match specifications for conda-forge
     * such as "cudatoolkit=10.1". Empty where the request has a toolkit. With SOURCE_CONDA_FORGE it also has the pin
     * of cuda-version. */
    strings conda_packages;

    requirement_list others; /* the requirements that pass through, for pip or uv, in their order */
    strings constraints; /* lines for a constraints file, the user's own among them, to give to every pip or uv call */
    strings options;     /* the request's options for pip, less an index of PyTorch's that the choice replaces */
    struct source_build build;

    LIST(struct ruled_out) ruled_out; /* the newer choices, the newest first */
    LIST(struct change) changes;
    strings notes; /* sentences that the user should see */
};

struct solution *solve(struct arena *arena, const struct catalog *catalog, const struct solve_request *request);

/* Answers to SOLVE_NEEDS_RELEASE. `metadata` is the text of a wheel's METADATA, and `wheel_name` its file's name, or
 * NULL. A whole wheel also tells which GPUs it has code for. */
bool catalog_learn_metadata(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                            const char *metadata, const char *wheel_name, struct error *error);
bool catalog_learn_wheel(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                         const char *path, struct error *error);
void catalog_learn_nothing(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                           const char *why);

/* Sets cuda, cudnn, python, packages, ruled_out and notes in the document, and changes where nothing fits. */
void solution_to_json(struct arena *arena, const struct solution *solution, json_t *document);
/* ruled_out for a person, a line for each run of choices with one reason: "torch 2.11.0 to 2.15.0 (cu130, cu132): ..."
 */
strings solution_ruled_out_lines(struct arena *arena, const struct solution *solution);

#endif
