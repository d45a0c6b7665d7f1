/* The cache of files. */
#include "inspect/binary/store.h"

#include "base/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <unistd.h>

/* Values for maps that hold a yes or a no, where NULL means "not asked yet". */
static const char yes[] = "yes", no[] = "no";

const struct mount *store_mount(struct store *store, const char *path, const char *under)
{
    const char *folder = text_format(store->arena, "%s!", path_tidy(store->arena, path_absolute(store->arena, path)));
    EACH (mount, store->mounts)
        if (text_is(mount->folder, folder))
            return mount;
    PUSH(store->arena, store->mounts, {folder, archive_open(store->arena, path), under});
    return &store->mounts.items[store->mounts.count - 1];
}

/* Where a path leads: to a name in an archive, or to the file system. */
struct location {
    struct archive *archive;
    const char *path;
};

static struct location locate(struct store *store, const char *path)
{
    if (!store->mounts.count || !strchr(path, '!'))
        return (struct location){NULL, path};
    const char *tidy = path_tidy(store->arena, path);
    EACH (mount, store->mounts) {
        const char *name = text_is(tidy, mount->folder) ? "" : path_inside(tidy, mount->folder);
        if (!name)
            continue;
        if (!*name || !mount->under || map_get(&mount->archive->members, name) ||
            map_get(&mount->archive->folders, name))
            return (struct location){mount->archive, name};
        return (struct location){NULL, path_join(store->arena, mount->under, name)};
    }
    return (struct location){NULL, path};
}

bool store_is_in_archive(struct store *store, const char *path)
{
    return locate(store, path).path != path;
}

static struct elf *new_elf(struct store *store, const char *path, enum elf_state state, const char *trouble)
{
    struct elf *elf = NEW(store->arena, struct elf);
    *elf = (struct elf){.state = state, .trouble = trouble, .path = path, .descriptor = -1};
    return elf;
}

static struct elf *map_elf(struct store *store, const char *path, int descriptor, size_t size)
{
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (bytes == MAP_FAILED)
        return new_elf(store, path, ELF_UNMAPPED, text_format(store->arena, "cannot be mapped: %s", strerror(errno)));
    struct elf *elf = new_elf(store, path, ELF_SOUND, NULL);
    if (bytes)
        arena_adopt_mapping(store->arena, bytes, size);
    elf->bytes = bytes;
    elf->size = size;
    elf_parse(store->arena, elf);
    return elf;
}

static struct elf *open_member(struct store *store, const char *path, struct location member)
{
    if (archive_size(member.archive, member.path) < 0)
        return new_elf(store, path, ELF_ABSENT, "does not exist");
    const char *key = text_format(store->arena, "%s!%s", member.archive->path, member.path);
    struct elf *elf = map_get(&store->by_inode, key);
    if (elf)
        return elf;
    int descriptor = archive_unpack(store->arena, member.archive, member.path);
    if (descriptor < 0)
        return new_elf(store, path, ELF_DAMAGED,
                       text_starts(member.archive->trouble, "cannot") ? member.archive->trouble : "cannot be unpacked");
    elf = map_elf(store, path, descriptor, (size_t)archive_size(member.archive, member.path));
    if (elf->state == ELF_SOUND && elf_section(elf, ".nv_fatbin")) {
        elf->descriptor = descriptor;
        PUSH(store->arena, store->descriptors, descriptor);
    } else {
        close(descriptor);
    }
    map_set(store->arena, &store->by_inode, key, elf);
    return elf;
}

static struct elf *not_opened(struct store *store, const char *path)
{
    static struct elf absent = {.state = ELF_ABSENT, .trouble = "does not exist", .descriptor = -1};
    switch (errno) {
    case ENOENT:
    case ENOTDIR:
        return &absent;
    case ELOOP:
        return new_elf(store, path, ELF_LOOP, "is a loop of links");
    case EISDIR:
    case EINVAL:
        return new_elf(store, path, ELF_NOT_ELF, errno == EISDIR ? "is a folder" : "is not a regular file");
    default:
        return new_elf(store, path, ELF_ABSENT, text_format(store->arena, "cannot be read: %s", strerror(errno)));
    }
}

static struct elf *open_file(struct store *store, const char *path)
{
    struct stat status;
    int descriptor = file_open(path, &status);
    if (descriptor < 0)
        return not_opened(store, path);
    const char *key = text_format(store->arena, "%jx:%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    struct elf *elf = map_get(&store->by_inode, key);
    if (!elf) {
        elf = map_elf(store, path, descriptor, (size_t)status.st_size);
        elf->setuid = (status.st_mode & S_ISUID) && status.st_uid != getuid();
        elf->on_noexec_mount = file_on_noexec_mount(path);
        map_set(store->arena, &store->by_inode, key, elf);
    }
    close(descriptor);
    return elf;
}

struct elf *store_elf(struct store *store, const char *path)
{
    struct elf *elf = map_get(&store->by_path, path);
    if (!elf) {
        struct location where = locate(store, path);
        elf = where.archive ? open_member(store, path, where) : open_file(store, where.path);
        map_set(store->arena, &store->by_path, path, elf);
    }
    return elf;
}

bool store_has_folder(struct store *store, const char *path)
{
    const char *answer = map_get(&store->folders, path);
    if (!answer) {
        struct location where = locate(store, path);
        bool has =
            where.archive ? !*where.path || map_get(&where.archive->folders, where.path) : file_is_folder(where.path);
        map_set(store->arena, &store->folders, path, answer = has ? yes : no);
    }
    return answer == yes;
}

int64_t store_size(struct store *store, const char *path)
{
    const struct elf *known = map_get(&store->by_path, path);
    if (known && known->bytes)
        return (int64_t)known->size;
    struct location where = locate(store, path);
    return where.archive ? archive_size(where.archive, where.path) : file_size(where.path);
}

const char *store_text(struct store *store, const char *path)
{
    const char *text = map_get(&store->texts, path);
    if (!text) {
        struct location where = locate(store, path);
        text = where.archive ? archive_read(store->arena, where.archive, where.path)
                             : file_read(store->arena, where.path, NULL);
        map_set(store->arena, &store->texts, path, text ? text : no);
    }
    return text == no ? NULL : text;
}

static strings list_members(struct store *store, struct location folder)
{
    strings names = {0};
    struct map seen = {0};
    EACH (member, folder.archive->names) {
        const char *rest = *folder.path ? path_inside(*member, folder.path) : *member;
        const char *name = rest ? text_slice(store->arena, rest, strcspn(rest, "/")) : NULL;
        if (name && !map_get(&seen, name)) {
            map_set(store->arena, &seen, name, yes);
            PUSH(store->arena, names, name);
        }
    }
    strings_sort(names);
    return names;
}

strings store_list(struct store *store, const char *folder)
{
    strings *names = map_get(&store->listings, folder);
    if (!names) {
        struct location where = locate(store, folder);
        names = NEW(store->arena, strings);
        *names = where.archive ? list_members(store, where) : folder_list(store->arena, where.path);
        map_set(store->arena, &store->listings, folder, names);
    }
    return (strings){names->items, names->count, 0};
}

strings store_match(struct store *store, const char *folder, const char *pattern)
{
    strings found = {0}, parts = text_words(store->arena, pattern, "/");
    PUSH(store->arena, found, folder);
    EACH (part, parts) {
        strings deeper = {0};
        bool last = part == &parts.items[parts.count - 1], literal = !strpbrk(*part, "*?[");
        EACH (parent, found) {
            const char *path = path_join(store->arena, *parent, *part);
            if (literal && (!last || store_size(store, path) >= 0 || store_has_folder(store, path)))
                PUSH(store->arena, deeper, path);
            strings names = literal ? (strings){0} : store_list(store, *parent);
            EACH (name, names)
                if (fnmatch(*part, *name, FNM_PERIOD) == 0)
                    PUSH(store->arena, deeper, path_join(store->arena, *parent, *name));
        }
        found = deeper;
    }
    return found;
}

void store_close_members(struct store *store)
{
    EACH (descriptor, store->descriptors)
        close(*descriptor);
    store->descriptors.count = 0;
}
