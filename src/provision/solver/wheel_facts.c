/* Makes a row of the tables from a wheel, or from its METADATA alone. */
#include "provision/solver/catalog.h"

#include "base/path.h"
#include "inspect/binary/fatbin.h"
#include "inspect/binary/store.h"
#include "provision/solver/marker.h"

/* What can clash between two builds. */
#define NEEDS_KEPT "nvidia-* cuda-toolkit cuda-bindings numpy ml-dtypes torch torchvision torchaudio xformers"

struct wheel_facts {
    const char *name, *version, *local, *requires_python, *cudnn;
    strings needs;
    struct version cuda; /* may be a major alone */
    bool is_cuda_fixed;
    const char *python, *glibc, *processor; /* from the file's name */
    const char *sm, *ptx_for;               /* from its GPU code */
    struct version built_with;
};

static bool applies(struct arena *arena, const char *marker)
{
    static const char *const extras[] = {NULL, "and-cuda", "with-cuda", "with_cuda"};
    bool holds = !marker;
    for (size_t i = 0; !holds && i < COUNT(extras); i++)
        marker_evaluate(arena, marker, &(struct marker_facts){VERSION(3, 13), NULL, extras[i]}, &holds);
    return holds;
}

static void read_requirement(struct arena *arena, const char *text, struct wheel_facts *facts)
{
    struct requirement requirement;
    struct error unused;
    if (!requirement_parse(arena, text, &requirement, &unused) || !text_matches(requirement.name, NEEDS_KEPT) ||
        !applies(arena, requirement.marker))
        return;
    int major;
    const char *name = need_name(arena, requirement.name, &major);
    struct specifier specifier;
    specifier_parse(arena, requirement.specifier, &specifier);
    struct version least = specifier.span.low.release;
    if (text_matches(name, "cuda-toolkit nvidia-cuda-runtime") && least.count > 1) {
        facts->cuda = VERSION(least.part[0], least.part[1]);
        facts->is_cuda_fixed = text_starts(requirement.specifier, "==");
    } else if (major && !facts->cuda.count) {
        facts->cuda = (struct version){{major}, 1};
    }
    if (text_is(name, "nvidia-cudnn"))
        facts->cudnn = requirement.specifier;
    else if (*requirement.specifier)
        PUSH(arena, facts->needs, text_format(arena, "%s%s", name, requirement.specifier));
}

/* Takes "cu128", "cu12torch2.8cxx11abiTRUE" and "cupy-cuda13x". */
static void read_label(struct arena *arena, const char *label, struct wheel_facts *facts)
{
    int number = version_parse(text_or(text_after(label, "cuda"), text_after(label, "cu"))).part[0];
    struct version torch = version_parse(text_after(label, "torch"));
    if (number >= 70) {
        facts->cuda = VERSION(number / 10, number % 10);
        facts->is_cuda_fixed = !torch.count;
    } else if (number && !facts->cuda.count) {
        facts->cuda = (struct version){{number}, 1};
    }
    if (torch.count)
        PUSH(arena, facts->needs, text_format(arena, "torch==%s.*", version_text(arena, torch)));
}

static bool read_metadata(struct arena *arena, const char *metadata, struct wheel_facts *facts, struct error *error)
{
    strings lines = text_split(arena, text_replace(arena, text_or(metadata, ""), "\r", ""), "\n");
    for (size_t i = 0; i < lines.count && *lines.items[i]; i++) {
        const char *line = lines.items[i], *value = text_trim(arena, text_or(text_after(line, ":"), ""));
        if (text_starts(line, "Name:"))
            facts->name = requirement_name(arena, value);
        else if (text_starts(line, "Version:"))
            facts->version = value;
        else if (text_starts(line, "Requires-Python:"))
            facts->requires_python = value;
        else if (text_starts(line, "Requires-Dist:"))
            read_requirement(arena, value, facts);
    }
    struct package_version version;
    if (!facts->name || !package_version_parse(facts->version, &version, &facts->local))
        return fail(error, "the wheel's METADATA lacks a name or a version");
    facts->version = text_slice(arena, facts->version, strcspn(facts->version, "+"));
    if (text_is(facts->name, "cuda-toolkit")) {
        facts->cuda = VERSION(version.release.part[0], version.release.part[1]);
        facts->is_cuda_fixed = true;
        PUSH(arena, facts->needs, text_format(arena, "cuda-toolkit==%s", facts->version));
    }
    read_label(arena, facts->name, facts);
    read_label(arena, facts->local, facts);
    return true;
}

static void read_file_name(struct arena *arena, const char *name, struct wheel_facts *facts)
{
    strings fields = text_split(arena, name, "-");
    if (fields.count < 5)
        return;
    const char *const *tags = fields.items + fields.count - 3;
    if (text_matches(tags[0], "cp3[0-9]*"))
        facts->python = text_format(arena, "3.%d%s", version_parse(tags[0] + strlen("cp3")).part[0],
                                    text_is(tags[1], "abi3") ? "-" : "");
    int minor = text_has(tags[2], "manylinux2014") ? 17 : version_parse(text_after(tags[2], "manylinux_2_")).part[0];
    facts->glibc = minor ? text_format(arena, "2.%d", minor) : NULL;
    facts->processor = text_has(tags[2], "x86_64") ? "x86_64" : text_has(tags[2], "aarch64") ? "aarch64" : NULL;
    /* Its METADATA leaves the label out. */
    if (!facts->local)
        read_label(arena, text_after(text_replace(arena, fields.items[1], "%2B", "+"), "+"), facts);
}

/* One file was seen. An index most likely has one for each Python that the release allows. */
static const char *python_cell(struct arena *arena, const struct wheel_facts *facts, bool is_one_file)
{
    struct specifier allowed;
    if ((is_one_file && facts->python) || !specifier_parse(arena, facts->requires_python, &allowed))
        return facts->python;
    struct version low = allowed.span.low.release, high = allowed.span.high.release;
    if (low.part[0] != 3 || !low.part[1])
        return facts->python;
    const char *last =
        high.part[0] == 3 ? text_format(arena, "3.%d", high.part[1] - (allowed.span.high.stage < 0)) : "";
    return text_format(arena, "%s%s3.%d-%s", text_or(facts->python, ""), facts->python ? ",?" : "", low.part[1], last);
}

/* Without its code, a release is taken to serve what the last known one for that major of CUDA does. */
static void inherit_images(struct arena *arena, struct build *build)
{
    build_list known = built_in_builds(arena, build->package);
    const struct build *last = NULL;
    EACH (other, known)
        if (other->origin <= FROM_PYTORCH && other->cudas.count &&
            build_has_processor(other, &(struct build_target){0}) &&
            other->cudas.items[0].low.release.part[0] == build->cudas.items[0].low.release.part[0] &&
            (!last || package_version_compare(other->version, last->version) > 0))
            last = other;
    if (last && last->images.count && package_version_compare(build->version, last->version) > 0) {
        build->images = last->images;
        build->built_with = build_fixes_cuda(build) ? (struct version){0} : last->built_with;
    } else {
        build->least_sm = last && last->least_sm ? last->least_sm : 30;
    }
}

/* cuda-toolkit stands for the pins of its wheels. */
static void spell_out_toolkit(struct arena *arena, struct build *build, struct version cuda)
{
    need_list pins = {0};
    EACH (row, table_cuda_wheels)
        if (need_of(build->needs, "cuda-toolkit") && version_compare(cell_version(row, "cuda"), cuda) == 0)
            needs_parse(arena, cell(row, "pins"), &pins);
    EACH (pin, pins)
        if (!need_of(build->needs, pin->name) && !text_is(pin->name, "nvidia-cuda-nvcc"))
            PUSH(arena, build->needs, *pin);
}

static bool add_row(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                    const struct wheel_facts *facts, bool with_cuda, struct error *error)
{
    static const char *const headings[] = {"package", "versions",   "variant",  "from",      "install",   "cuda",
                                           "cudnn",   "libraries",  "python",   "glibc_min", "processor", "sm",
                                           "ptx_for", "built_with", "requires", NULL};
    const char *package = question->name, *cuda = version_text(arena, facts->cuda);
    int major = facts->cuda.part[0];
    bool is_one_file = strchr(question->requirement, '/');
    const char *variant = with_cuda ? text_format(arena, "cu%s",
                                                  facts->is_cuda_fixed ? text_replace(arena, cuda, ".", "")
                                                                       : text_format(arena, "%d", major))
                          : text_matches(package, TIED_TO_TORCH) && !text_is(facts->local, "cpu") ? "*"
                                                                                                  : "cpu";
    const char *install = text_is(package, "jax") ? (with_cuda ? text_format(arena, "jax[cuda%d]", major) : "jax")
                          : text_is(package, "tensorflow") && with_cuda ? "tensorflow[and-cuda]"
                                                                        : facts->name;
    strings needs = {0};
    EACH (need, facts->needs)
        if (with_cuda || !text_matches(*need, "nvidia-* cuda-*"))
            PUSH(arena, needs, *need);
    const char *cells[] = {
        package,
        facts->version,
        variant,
        is_one_file       ? question->requirement
        : question->index ? "pytorch"
                          : "pypi",
        is_one_file && text_is(package, "jax") ? facts->name : install,
        !with_cuda             ? NULL
        : facts->is_cuda_fixed ? cuda
                               : text_format(arena, "%d.%d-%d", major, facts->cuda.part[1], major),
        with_cuda ? facts->cudnn : NULL,
        text_is(package, "cupy") ? "wheels" : "own",
        python_cell(arena, facts, is_one_file),
        facts->glibc,
        facts->processor,
        with_cuda ? facts->sm : NULL,
        with_cuda ? facts->ptx_for : NULL,
        facts->built_with.count ? version_text(arena, facts->built_with) : NULL,
        strings_join(arena, needs, " "),
    };
    for (size_t i = 0; i < COUNT(cells); i++)
        cells[i] = text_or(cells[i], "-");
    if (!builds_from_row(arena, &(struct row){headings, cells}, &catalog->added, error))
        return false;
    struct build *build = &catalog->added.items[catalog->added.count - 1];
    if (with_cuda && !build->images.count)
        inherit_images(arena, build);
    if (!text_is(package, "cuda"))
        spell_out_toolkit(arena, build, facts->cuda);
    return true;
}

static bool learn(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                  const struct wheel_facts *facts, struct error *error)
{
    bool has_cuda = facts->cuda.count && !text_is(facts->local, "cpu");
    /* Without its extra, TensorFlow's wheel is the build for the CPU. */
    bool also_for_cpu = has_cuda && text_is(question->name, "tensorflow");
    return add_row(arena, catalog, question, facts, has_cuda, error) &&
           (!also_for_cpu || add_row(arena, catalog, question, facts, false, error));
}

static bool end_question(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                         bool is_learnt, const struct error *error)
{
    PUSH(arena, catalog->answered, {question->requirement, is_learnt ? NULL : text_copy(arena, error->message)});
    return is_learnt;
}

bool catalog_learn_metadata(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                            const char *metadata, const char *wheel_name, struct error *error)
{
    struct wheel_facts facts = {0};
    bool is_read = read_metadata(arena, metadata, &facts, error);
    read_file_name(arena, wheel_name, &facts);
    return end_question(arena, catalog, question, is_read && learn(arena, catalog, question, &facts, error), error);
}

static size_t containers_with(const struct gpu_code *code, const struct image *wanted)
{
    size_t containers = 0;
    EACH (set, code->sets) {
        bool has = false;
        EACH (image, set->images)
            has |= image->sm == wanted->sm && image->is_ptx == wanted->is_ptx && image->suffix == wanted->suffix;
        containers += has ? set->containers : 0;
    }
    return containers;
}

/* An image that few source files have is a stray, and does not make the wheel fit a card. */
static void list_images(struct arena *arena, const struct gpu_code *code, struct wheel_facts *facts)
{
    size_t most = 0;
    EACH (set, code->sets)
        EACH (image, set->images)
            most = containers_with(code, image) > most ? containers_with(code, image) : most;
    strings names[2] = {{0}};
    EACH (set, code->sets) {
        EACH (image, set->images) {
            if (4 * containers_with(code, image) < most)
                continue;
            strings_add(arena, &names[image->is_ptx],
                        text_format(arena, "%d%.1s", image->sm, (char[]){image->suffix, 0}));
            if (image->is_ptx)
                facts->built_with = cuda_of_ptx(VERSION(image->ptx_major, image->ptx_minor));
        }
    }
    facts->sm = strings_join(arena, names[false], ",");
    facts->ptx_for = strings_join(arena, names[true], ",");
}

/* Only torch keeps its kernels in one library. The others have parts that are each for a few cards. */
static void read_torch(struct store *store, const char *folder, struct wheel_facts *facts)
{
    struct arena *arena = store->arena;
    const char *about = store_text(store, path_join(arena, folder, "torch/version.py"));
    const char *label = text_after(text_after(about, "\n__version__"), "+");
    if (text_starts(label, "cu"))
        read_label(arena, text_slice(arena, label, strcspn(label, "'\"")), facts);
    struct elf *elf = store_elf(store, path_join(arena, folder, "torch/lib/libtorch_cuda.so"));
    const struct gpu_code *code = elf->state == ELF_SOUND ? elf_gpu_code(arena, elf) : NULL;
    if (code)
        list_images(arena, code, facts);
}

bool catalog_learn_wheel(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                         const char *path, struct error *error)
{
    struct store store = {.arena = arena};
    struct wheel_facts facts = {0};
    path = path_absolute(arena, path);
    const struct archive *archive = store_mount(&store, path, NULL)->archive;
    const char *folder = text_format(arena, "%s!", path);
    strings found = store_match(&store, folder, "*.dist-info/METADATA");
    const char *metadata = found.count ? store_text(&store, found.items[0]) : NULL;
    bool is_read = metadata
                       ? read_metadata(arena, metadata, &facts, error)
                       : fail(error, "%s %s", path, text_or(archive->trouble, "has no METADATA, so it is no wheel"));
    read_file_name(arena, path_name(path), &facts);
    if (is_read && text_is(question->name, "torch"))
        read_torch(&store, folder, &facts);
    store_close_members(&store);
    return end_question(arena, catalog, question, is_read && learn(arena, catalog, question, &facts, error), error);
}
