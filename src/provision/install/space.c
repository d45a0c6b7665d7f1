/* Whether the disk has room, judged before anything is fetched. */
#include "base/file.h"
#include "base/units.h"
#include "provision/install/recipe.h"
#include "provision/install/wheels.h"

#include <sys/statvfs.h>

#define MIB ((int64_t)1 << 20)
#define BARE_SIZE (30 * MIB)
#define FETCHED_PYTHON_SIZE (250 * MIB)

/* Installed sizes, with NVIDIA's libraries, in round figures. Frameworks share those, so only the largest counts whole.
 */
static const struct {
    const char *name;
    int for_gpu, for_cpu; /* MiB */
} sizes[] = {
    {"torch", 5500, 900}, {"tensorflow", 5500, 1900}, {"jax", 4000, 600},
    {"cupy", 2000, 0},    {"cuda", 2500, 0},          {"vllm", 8500, 2000},
};

static int64_t bundle_size(struct arena *arena, const char *bundle)
{
    int64_t total = 0;
    const char *folder = path_join(arena, bundle, BUNDLE_WHEELS);
    strings names = folder_list(arena, folder);
    EACH (name, names)
        total += file_size(path_join(arena, folder, *name));
    return total;
}

static bool is_there_already(const struct recipe *recipe, const char *name)
{
    if (!recipe->solution)
        return false;
    EACH (package, recipe->solution->packages)
        if (text_is(package->name, name))
            return (package->is_installed && recipe->clones_base) || package->fetch == FETCH_NOTHING;
    return false;
}

int64_t recipe_size(struct arena *arena, const struct recipe *recipe)
{
    int64_t base = recipe->python_source == PYTHON_AT_HAND ? BARE_SIZE : FETCHED_PYTHON_SIZE, sum = 0, largest = 0;
    if (recipe->order->transfer == TRANSFER_OFFLINE && !recipe->conda_specifications.count)
        return base + 2 * bundle_size(arena, recipe->order->bundle);
    EACH (choice, recipe->manifest.choices) {
        for (size_t i = 0; i < COUNT(sizes); i++) {
            if (!text_is(sizes[i].name, choice->name) || is_there_already(recipe, choice->name))
                continue;
            int64_t size = MIB * (text_is(choice->variant, "cpu") ? sizes[i].for_cpu : sizes[i].for_gpu);
            sum += size;
            largest = size > largest ? size : largest;
        }
    }
    return base + largest + (sum - largest) / 3;
}

struct disk {
    const char *path;
    dev_t device;
    int64_t free, needed;
};
typedef LIST(struct disk) disk_list;

static void need(struct arena *arena, disk_list *disks, const char *path, int64_t bytes)
{
    struct stat status;
    struct statvfs room;
    while (path && !file_status(path, &status))
        path = text_matches(path, "/ .") ? NULL : path_folder(arena, path);
    if (!path || statvfs(path, &room) != 0 || !room.f_blocks)
        return;
    EACH (disk, *disks) {
        if (disk->device == status.st_dev) {
            disk->needed += bytes;
            return;
        }
    }
    PUSH(arena, *disks, {path, status.st_dev, (int64_t)room.f_bavail * (int64_t)room.f_frsize, bytes});
}

bool recipe_has_room(struct runner *runner, const struct recipe *recipe, const char *folder, struct error *error)
{
    struct arena *arena = runner->arena;
    int64_t size = recipe_size(arena, recipe);
    disk_list disks = {0};
    if (file_on_noexec_mount(path_folder(arena, folder)))
        return fail(error,
                    "%s is mounted noexec, so no library or script in the environment could run; choose another disk "
                    "with --prefix, or go on with --force",
                    path_folder(arena, path_folder(arena, folder)));
    need(arena, &disks, folder, size);
    if (recipe->order->transfer == TRANSFER_DOWNLOAD)
        need(arena, &disks, recipe->order->bundle, size / 2);
    EACH (disk, disks)
        if (disk->free < disk->needed)
            return fail(error,
                        "there is not enough disk space: this needs about %s in %s, which has %s free; make room, "
                        "choose another disk with --prefix, or try anyway with --force",
                        size_text(arena, disk->needed), disk->path, size_text(arena, disk->free));
    return true;
}

/* Where the installers write besides, with the variable that moves each. */
static const struct {
    const char *variable, *under_cache;
} scratches[] = {{"TMPDIR"}, {"UV_CACHE_DIR", "uv"}, {"PIP_CACHE_DIR", "pip"}};

environment recipe_spare_small_disks(struct runner *runner, const struct recipe *recipe, const char *scratch)
{
    struct arena *arena = runner->arena;
    environment variables = runner->variables;
    const char *cache = text_or(environment_folder(arena, variables, "XDG_CACHE_HOME", ".cache"), "/tmp");
    int64_t size = recipe_size(arena, recipe);
    for (size_t i = 0; i < COUNT(scratches); i++) {
        const char *usual = scratches[i].under_cache ? path_join(arena, cache, scratches[i].under_cache) : "/tmp";
        disk_list disks = {0};
        need(arena, &disks, scratch, 0);
        need(arena, &disks, text_or(environment_get(variables, scratches[i].variable), usual), size);
        if (disks.count == 2 && disks.items[1].free < size && disks.items[1].free < disks.items[0].free)
            variables = environment_with(arena, variables, scratches[i].variable, scratch);
    }
    return variables;
}
