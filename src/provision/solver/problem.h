/* A request in the form that is searched: a slot for each package that the solver knows, with its builds in order. */
#ifndef BERTH_PROVISION_SOLVER_PROBLEM_H
#define BERTH_PROVISION_SOLVER_PROBLEM_H

#include "provision/solver/catalog.h"

/* As many as KNOWN_PACKAGES names, and in its order. */
#define SLOT_LIMIT 10
#define SLOT_OF_TORCH 0
#define SLOT_OF_CUDA (SLOT_LIMIT - 1)

/* What one requirement, constraint or installed package says of a slot. */
struct pin {
    const char *text;
    struct specifier specifier;
    const char *variant; /* or NULL */
    struct span cuda;    /* from a name such as cupy-cuda12x */
    const char *url;     /* the only place to take it from */
    bool has_hashes, is_installed;
    python_set pythons; /* under which its marker holds */
};

struct slot {
    const char *package;
    bool is_wanted, is_implied; /* the second: only because another package needs it */
    bool is_unpinned;           /* while a change is tried */
    LIST(struct pin) pins;
    strings extras;
    const struct installed_package *installed;
    build_list builds;
};

/* A plain copy may be changed, to try a change, as long as no list in it is written to. */
struct problem {
    struct arena *arena;
    const struct catalog *catalog;
    struct solve_request request;
    struct slot slots[SLOT_LIMIT];
    struct cuda_menu *menu;

    python_set pythons;
    need_list needs;       /* the user's pins of other packages, such as numpy<2 */
    struct span cuda;      /* from the names of NVIDIA's wheels among those */
    const char *cuda_from; /* the first such name */
    struct span cudnn;
    bool wants_cudnn;
    const char *wished_variant; /* of an index of PyTorch's among the options, or of the toolkit */
    requirement_list others;
    strings notes;
};

/* False where the solution has its outcome already: a bad request, or a release that must be read first. */
bool problem_pose(struct problem *problem, struct solution *solution);
/* Makes the menu and ranks the builds. Call it again on a copy whose target has changed. */
void problem_prepare(struct problem *problem);
struct slot *problem_slot(struct problem *problem, const char *package);
python_set pythons_of_request(const struct solve_request *request);
bool pin_allows(const struct pin *pin, const struct build *build);

/* Gives each pin that names no known build one, or asks for the release. */
bool releases_complete(struct problem *problem, struct solution *solution);

/* What is left open by the builds so far. */
struct room {
    python_set pythons;
    cuda_set cudas;
    struct span cudnn;
    bool uses_cuda, uses_cudnn;
};

struct candidate {
    const struct build *build;
    struct room room; /* that it leaves on its own */
};

struct choice {
    struct candidate chosen[SLOT_LIMIT]; /* by slot; without a build where the slot is not wanted */
    struct room room;
};

/* Whether the build is of the kind that is asked for at all: from that source, and for the GPU or the CPU. */
bool build_is_offered(const struct problem *problem, const struct slot *slot, const struct build *build);
bool candidate_of(const struct problem *problem, const struct slot *slot, const struct build *build,
                  struct candidate *candidate, struct misfit *misfit);
/* The reason speaks of `one` as "it". */
bool candidates_agree(const struct candidate *one, const struct candidate *other, struct misfit *misfit);
struct room room_common(struct room left, struct room right);
bool search(const struct problem *problem, struct choice *choice);

/* The parts of a solution. `choice` is NULL where nothing fits. */
struct version choose_python(const struct problem *problem, const struct choice *choice);
void write_answer(const struct problem *problem, const struct choice *choice, struct solution *solution);
/* Sets cuda and cudnn, and says where NVIDIA's libraries come from. */
void write_libraries(const struct problem *problem, const struct choice *choice, struct solution *solution);
void write_source_build(const struct problem *problem, struct version cuda, struct version torch,
                        struct solution *solution);
void write_ruled_out(const struct problem *problem, const struct choice *choice, struct solution *solution);
/* For a `trial` that is solved with that slot unpinned: moves the choice as near to the pins as it can go. */
void come_near_pin(struct problem *trial, size_t place, struct choice *choice);
struct change pin_change(const struct problem *problem, const struct choice *choice, size_t place);
void write_changes(const struct problem *problem, struct solution *solution);

#endif
