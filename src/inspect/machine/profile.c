/* Writes and reads profiles. A reader ignores keys that it does not know, so a format may gain some. */
#include "inspect/machine/profile.h"

#include "base/file.h"
#include "base/limit.h"
#include "base/platform.h"
#include "base/units.h"

#include <gnu/libc-version.h>

#define MOST_DESCRIBED_CARDS 256

static json_t *version_value(struct arena *arena, struct version version)
{
    return json_text(version.count ? version_text(arena, version) : NULL);
}

json_t *profile_write(struct arena *arena, const struct machine *machine)
{
    json_t *gpus = json_array();
    EACH (gpu, machine->gpus)
        if (machine_shows_gpu(machine, gpu))
            json_array_append_new(gpus, json_pack("{so so so so so so so}", "index", json_reading(gpu->index), "name",
                                                  json_text(gpu->name), "sm", json_reading(gpu->sm ? gpu->sm : UNKNOWN),
                                                  "uuid", json_text(gpu->uuid), "bus", json_text(gpu->bus), "memory",
                                                  json_reading(gpu->memory_total), "brand", json_reading(gpu->brand)));
    const struct kernel_module *module = &machine->module;
    const char *flavour = !module->flavour_known ? NULL : module->is_open_flavour ? "open" : "proprietary";
    json_t *driver = json_pack("{so so so}", "version", json_text(machine->driver_version), "cuda",
                               version_value(arena, machine->level.cuda), "module", json_text(flavour));
    return json_pack("{si so so so so so so sb so so}", "format", PROFILE_FORMAT, "hostname",
                     json_text(machine->hostname), "system", json_text(machine->system), "kernel",
                     json_text(module->release), "processor", json_text(machine->processor), "glibc",
                     version_value(arena, machine->glibc), "container", json_text(machine->container), "wsl",
                     machine->platform == PLATFORM_WSL, "driver", driver, "gpus", gpus);
}

/* Unknown keys are ignored, and so one in other letters would be lost without a word. */
static const json_t *member(const json_t *object, const char *key)
{
    const char *name;
    json_t *value, *exact = json_object_get(object, key);
    json_object_foreach((json_t *)object, name, value) if (!exact && strcasecmp(name, key) == 0) return value;
    return exact;
}

static const char *text_member(struct arena *arena, const json_t *object, const char *key)
{
    return text_copy(arena, json_string_value(member(object, key)));
}

static int64_t number_member(const json_t *object, const char *key, int64_t most)
{
    const json_t *value = member(object, key);
    double real = json_real_value(value);
    int64_t number = json_is_integer(value) ? json_integer_value(value)
                     : json_is_real(value) && real >= 0 && real < 0x1p62 && real == (double)(int64_t)real
                         ? (int64_t)real
                         : UNKNOWN;
    return number >= 0 && number <= most ? number : UNKNOWN;
}

static int64_t size_member(const json_t *object, const char *key)
{
    const char *text = json_string_value(member(object, key));
    struct error unused;
    int64_t bytes;
    return text && size_parse(text, &bytes, &unused) ? bytes : number_member(object, key, INT64_MAX);
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

static bool read_version(const json_t *object, const char *key, struct version *version, struct error *error)
{
    const json_t *value = member(object, key);
    *version = version_parse(json_string_value(value));
    return is_absent(value) || version_is_plain(json_string_value(value), 1, 3) ||
           fail(error, "its \"%s\" is not a version in quotes", key);
}

static bool read_gpus(struct arena *arena, const json_t *list, struct machine *machine, struct error *error)
{
    if (!json_is_array(list))
        return fail(error, "it has no list of \"gpus\"");
    if (!within_count("it", json_array_size(list), MOST_DESCRIBED_CARDS, "cards", error))
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        struct gpu gpu = gpu_unknown();
        int64_t sm = number_member(entry, "sm", 999);
        if (!json_is_object(entry) || (sm < 10 && !json_is_null(member(entry, "sm"))))
            return fail(error, "entry %zu of \"gpus\" has no \"sm\" number, such as 86", i);
        gpu.index = (int)i;
        gpu.sm = sm == UNKNOWN ? 0 : (int)sm;
        gpu.name = text_or(text_member(arena, entry, "name"), gpu.name);
        gpu.uuid = text_member(arena, entry, "uuid");
        gpu.bus = text_member(arena, entry, "bus");
        gpu.memory_total = size_member(entry, "memory");
        gpu.brand = (int)number_member(entry, "brand", 999);
        PUSH(arena, machine->gpus, gpu);
    }
    return true;
}

static bool read_document(struct arena *arena, const json_t *profile, struct machine *machine, struct error *error)
{
    if (json_is_object(member(profile, "machine")))
        profile = member(profile, "machine"); /* the output of `doctor --json` */
    int64_t format = number_member(profile, "format", INT64_MAX);
    if (format == UNKNOWN)
        return fail(error, "it has no \"format\" number");
    if (format != PROFILE_FORMAT)
        return fail(error, "it has format %lld, and this berth reads format %d", (long long)format, PROFILE_FORMAT);
    const json_t *driver = member(profile, "driver");
    struct version version, cuda;
    if (!json_is_object(driver))
        return fail(error, "it has no \"driver\" object");
    if (!read_version(driver, "version", &version, error) || !read_version(driver, "cuda", &cuda, error) ||
        !read_version(profile, "glibc", &machine->glibc, error))
        return false;
    machine->driver_version = text_member(arena, driver, "version");
    /* Where the tables agree, they also know whether the answer is sure. */
    machine->level = driver_level(version, (struct version){0});
    if (cuda.count && version_compare(cuda, machine->level.cuda) != 0)
        machine->level = driver_level(version, cuda);
    machine->hostname = text_member(arena, profile, "hostname");
    machine->system = text_member(arena, profile, "system");
    machine->module.release = text_member(arena, profile, "kernel");
    const char *flavour = text_lower(arena, text_trim(arena, text_member(arena, driver, "module")));
    machine->module.flavour_known = flavour && text_matches(flavour, "open proprietary closed");
    machine->module.is_open_flavour = text_is(flavour, "open");
    machine->container = text_member(arena, profile, "container");
    machine->platform = json_is_true(member(profile, "wsl")) ? PLATFORM_WSL : PLATFORM_NATIVE;
    machine->processor = text_or(text_lower(arena, text_member(arena, profile, "processor")), PROCESSOR);
    return read_gpus(arena, member(profile, "gpus"), machine, error);
}

static bool read_profile(struct arena *arena, const char *path, struct machine *machine, struct error *error)
{
    json_t *profile = json_read_file(arena, path, error);
    bool read = profile && (read_document(arena, profile, machine, error) ||
                            fail(error, "%s is not a machine profile: %s", path, error->message));
    json_decref(profile);
    return read || fail(error, "%s; make one on that machine with: berth machine > profile.json", error->message);
}

/* Names are short and mostly digits, so any is a few edits from another maker's. A slip keeps the first letter. */
static strings names_like(struct arena *arena, const char *name)
{
    strings all = gpu_names(arena), like = {0};
    EACH (known, all)
        if (strncasecmp(*known, name, 1) == 0)
            PUSH(arena, like, *known);
    return like;
}

static bool read_gpu_flags(struct arena *arena, strings names, struct machine *machine, struct error *error)
{
    machine->gpus.count = names.count ? 0 : machine->gpus.count;
    EACH (name, names) {
        struct gpu gpu = gpu_unknown();
        gpu.index = (int)machine->gpus.count;
        gpu.sm = sm_of_name(arena, *name);
        gpu.name = *name;
        if (!gpu.sm)
            return fail(error, "--gpu: '%s' is neither a compute capability, such as sm_86, nor a known GPU's name%s",
                        *name, text_guess(arena, names_like(arena, *name), *name, ""));
        PUSH(arena, machine->gpus, gpu);
    }
    return true;
}

bool machine_is_requested(const struct machine_request *request)
{
    return request->profile || request->driver || request->gpus.count || request->glibc;
}

static bool read_flags(struct arena *arena, const struct machine_request *request, struct machine *machine,
                       struct error *error)
{
    if (request->driver) {
        if (!version_is_plain(request->driver, 1, 3) || version_parse(request->driver).part[0] < 100)
            return fail(error, "--driver: '%s' is not a driver version, such as 535.104.05", request->driver);
        struct version version = version_parse(request->driver);
        if (version.count == 1)
            version = VERSION(version.part[0], 999); /* a branch stands for its last release */
        machine->driver_version = request->driver;
        machine->level = driver_level(version, (struct version){0});
    }
    if (request->glibc && (!version_is_plain(request->glibc, 2, 3) || version_parse(request->glibc).part[0] != 2))
        return fail(error, "--glibc: '%s' is not a glibc version, such as 2.17", request->glibc);
    machine->glibc = request->glibc ? version_parse(request->glibc) : machine->glibc;
    return read_gpu_flags(arena, request->gpus, machine, error);
}

struct machine *machine_as_described(struct arena *arena, const struct machine_request *request, struct error *error)
{
    struct machine *machine = NEW(arena, struct machine);
    machine->shm_size = machine->address_limit = machine->memory = UNKNOWN;
    machine->processor = PROCESSOR;
    if ((request->profile && !read_profile(arena, request->profile, machine, error)) ||
        !read_flags(arena, request, machine, error))
        return NULL;
    if (!text_is(machine->processor, PROCESSOR)) {
        fail(error, "%s describes a machine with %s processors, and this berth reads only programs for " PROCESSOR,
             request->profile, machine->processor);
        return NULL;
    }
    machine->glibc_given = machine->glibc.count;
    if (!machine->glibc_given)
        machine->glibc = version_parse(gnu_get_libc_version());
    return machine;
}

struct machine *machine_from_request(struct arena *arena, const struct machine_request *request, struct error *error)
{
    struct machine *machine = machine_as_described(arena, request, error);
    if (!machine || request->profile || (request->driver && request->gpus.count))
        return machine;
    fail(error, "another machine needs both --driver and --gpu, or --machine: --driver 535.104.05 --gpu A100");
    return NULL;
}
