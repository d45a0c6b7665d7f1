/* The published builds of the frameworks and of the packages that are tied to torch. docs/formats.md has the columns.
 */
#ifndef BERTH_COMPAT_BUILDS_H
#define BERTH_COMPAT_BUILDS_H

#include "compat/gpu_code.h"
#include "compat/specifier.h"

/* A variant such as "cu128" follows. */
#define TORCH_INDEX "https://download.pytorch.org/whl/"
/* For text_matches. */
#define TIED_TO_TORCH "torchvision torchaudio vllm xformers flash-attn"

/* Bit N is Python 3.N, and bit 0 is Python 2.7. */
typedef uint64_t python_set;
#define ANY_PYTHON UINT64_MAX
python_set python_bit(struct version python);
struct version python_of_bit(int bit);
/* "3.9 to 3.13". */
const char *python_set_text(struct arena *arena, python_set pythons);

enum origin {
    FROM_PYPI,
    FROM_PYTORCH,
    FROM_URL, /* a wheel, a page of links or an index */
    FROM_CONDA,
    FROM_SOURCE,
    FROM_SITE,    /* only a toolkit on the machine has it */
    FROM_NOWHERE, /* a site has withdrawn it */
};

/* Where a build gets NVIDIA's libraries. */
enum libraries {
    LIBRARIES_OWN,     /* it holds them or asks for them */
    LIBRARIES_WHEELS,  /* it finds NVIDIA's wheels, but does not ask for them */
    LIBRARIES_OUTSIDE, /* from a toolkit */
};

/* What a build asks of another package. NVIDIA's wheels go without their "-cu12". */
struct build_need {
    const char *name;
    uint64_t hash; /* of the name */
    struct specifier specifier;
};
typedef LIST(struct build_need) need_list;

struct build {
    const char *package, *version_text;
    struct package_version version;
    const char *variant; /* "cu124", "cu12", "cpu", or "*" for that of the torch beside it */
    bool is_unseen;      /* it is only thought to exist */
    enum origin origin;
    const char *address; /* of FROM_URL and FROM_SOURCE, or NULL */
    const char *install; /* "jax[cuda12]" */

    LIST(struct span) cudas; /* that it works with; none for any */
    struct version built_with;
    struct specifier cudnn; /* with empty text where it uses none */
    enum libraries libraries;
    python_set pythons, verified_pythons;
    struct version glibc;
    const char *processors; /* NULL for any */
    LIST(struct image) images;
    int least_sm; /* where the images are not listed: it serves each GPU from this on that its CUDA knows */
    need_list needs;
    size_t place; /* in the tables, which settles ties */
};
typedef LIST(struct build) build_list;

/* Adds a build for each of the row's versions. */
bool builds_from_row(struct arena *arena, const struct row *row, build_list *builds, struct error *error);
build_list built_in_builds(struct arena *arena, const char *package);
bool build_is_for_cpu(const struct build *build);
bool build_follows_torch(const struct build *build);
/* Whether it works with one release of CUDA alone. */
bool build_fixes_cuda(const struct build *build);
const struct build_need *need_of(need_list needs, const char *name);

/* Reads "cublas==12.4.5.8 numpy<2". */
bool needs_parse(struct arena *arena, const char *text, need_list *needs);
/* Reads "9.0,9.2-10.2", "12.1-12" (to the last 12.x) or "11.7-" (no end). */
bool spans_parse(struct arena *arena, const char *text, struct span **spans, size_t *count);

/* The last GPU build of this release series, up to this version, or NULL. A `cuda_major` of 0
 * is any. */
const struct build *nearest_build(struct arena *arena, const char *package, struct version version, int cuda_major);

#endif
