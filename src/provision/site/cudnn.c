/* Lays one of NVIDIA's cuDNN archives over a toolkit of links.
 *
 * No path in the archive is ever used: a header or library is saved under its last name alone, in a new folder, and
 * links may only name a file beside them. When all has been read and checked, each is renamed into place, which
 * replaces a link to the site's file and never follows it.
 */
#include "base/file.h"
#include "base/platform.h"
#include "inspect/binary/store.h"
#include "inspect/machine/toolkits.h"
#include "provision/site/links.h"
#include "provision/site/site.h"
#include "provision/site/tarball.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OUR_PROCESSORS "x64 x86_64"
#else
#define OUR_PROCESSORS "aarch64* sbsa"
#endif

static const struct part {
    const char *folder, *names;
} parts[] = {{"include", "cudnn*.h"}, {"lib64", "libcudnn*.so* libcudnn*.a"}};

struct archive_name {
    const char *system, *processor;
    struct version version, cuda;
};

/* cudnn-10.2-linux-x64-v7.6.5.32.tgz, or from 8.3 on cudnn-linux-x86_64-8.9.7.29_cuda12-archive.tar.xz */
static bool parse_name(struct arena *arena, const char *name, struct archive_name *parsed)
{
    strings words = text_words(arena, text_after(name, "cudnn-"), "-");
    if (words.count < 3)
        return false;
    const char **word = words.items;
    if (version_parse(word[0]).count)
        *parsed = (struct archive_name){word[1], word[2], version_parse(text_after(word[words.count > 3 ? 3 : 2], "v")),
                                        version_parse(word[0])};
    else
        *parsed = (struct archive_name){word[0], word[1], version_parse(word[2]),
                                        version_parse(text_after(word[2], "_cuda"))};
    /* From 8.1 on, one build serves all of a major from CUDA 11 on, whichever minor its name has. */
    if (parsed->cuda.part[0] >= 11 && !version_below(parsed->version, VERSION(8, 1)))
        parsed->cuda = (struct version){{parsed->cuda.part[0]}, 1};
    return parsed->version.count && parsed->cuda.count;
}

/* The new layout has all in one folder that is named as the archive was, which is better evidence than its name. */
static bool read_name(struct arena *arena, const char *path, struct archive_name *parsed, struct error *error)
{
    bool named = parse_name(arena, path_name(path), parsed);
    if (named && !text_is(parsed->system, "linux"))
        return true;
    struct tarball *tarball = tarball_open(arena, path, error);
    if (!tarball)
        return false;
    struct member first;
    bool sound = tarball_next(tarball, &first, error);
    tarball_close(tarball);
    struct archive_name inner;
    if (sound && parse_name(arena, first.name, &inner))
        *parsed = inner;
    else if (sound && !named)
        return fail(error,
                    "cannot tell which CUDA %s is for; give it NVIDIA's name again, such as "
                    "cudnn-10.2-linux-x64-v7.6.5.32.tgz",
                    path);
    return sound;
}

bool site_cudnn_read(struct arena *arena, const char *archive, struct site_cudnn *cudnn, struct error *error)
{
    struct archive_name name = {0};
    if (text_matches(archive, "*.deb *.rpm"))
        return fail(error, "%s is a system's package; --cudnn takes NVIDIA's .tgz or .tar.xz archive", archive);
    if (!read_name(arena, archive, &name, error))
        return false;
    if (!text_is(name.system, "linux") || !text_matches(name.processor, OUR_PROCESSORS))
        return fail(error, "%s is for %s%s, and this machine is Linux on " PROCESSOR, archive,
                    text_is(name.system, "linux") ? "" : text_format(arena, "%s on ", name.system), name.processor);
    name.version.count = name.version.count > 3 ? 3 : name.version.count;
    name.version.part[3] = 0;
    *cudnn = (struct site_cudnn){path_absolute(arena, archive), name.version, name.cuda};
    return true;
}

bool site_cudnn_fits(struct arena *arena, const struct site_cudnn *cudnn, struct version cuda, struct error *error)
{
    if (cudnn->cuda.part[0] == cuda.part[0] && (cudnn->cuda.count < 2 || cudnn->cuda.part[1] == cuda.part[1]))
        return true;
    return fail(error, "%s is cuDNN %s for CUDA %s, and the environment has CUDA %s; download the one for that",
                path_name(cudnn->archive), version_text(arena, cudnn->version), version_text(arena, cudnn->cuda),
                version_text(arena, cuda));
}

struct laying {
    struct arena *arena;
    const char *archive, *stage, *destination;
    struct error *error;
};

static const struct part *part_of(const char *name)
{
    for (size_t i = 0; i < COUNT(parts); i++)
        if (text_matches(name, parts[i].names))
            return &parts[i];
    return NULL;
}

static bool leads_outside(const char *path)
{
    return text_matches(path, "/* .. ../* */.. */../*");
}

static bool unpack_member(const struct laying *laying, struct tarball *tarball, const struct member *member)
{
    const char *name = path_name(member->name);
    const struct part *part = part_of(name);
    if (leads_outside(member->name) || (part && leads_outside(member->link)))
        return fail(laying->error, "%s is refused: its %s leads outside its folder", laying->archive, member->name);
    if (!part || (!member->is_file && !member->link) || text_has(member->name, "/stubs/"))
        return true;
    const char *path = text_format(laying->arena, "%s/%s/%s", laying->stage, part->folder, name);
    unlink(path); /* as with tar, the later of two members wins */
    if (member->is_file)
        return tarball_save(tarball, path, laying->error);
    return part_of(path_name(member->link)) != part || links_one(path_name(member->link), path, laying->error);
}

static bool unpack(const struct laying *laying)
{
    for (size_t i = 0; i < COUNT(parts); i++)
        if (!links_folder(path_join(laying->arena, laying->stage, parts[i].folder), laying->error))
            return false;
    struct tarball *tarball = tarball_open(laying->arena, laying->archive, laying->error);
    if (!tarball)
        return false;
    struct member member;
    bool sound;
    do
        sound =
            tarball_next(tarball, &member, laying->error) && (!member.name || unpack_member(laying, tarball, &member));
    while (sound && member.name);
    tarball_close(tarball);
    return sound;
}

static bool check_contents(const struct laying *laying, const struct site_cudnn *cudnn)
{
    struct arena *arena = laying->arena;
    const char *folder = path_join(arena, laying->stage, "lib64"),
               *library = text_format(arena, "libcudnn.so.%d", cudnn->version.part[0]);
    struct version found = toolkit_cudnn(arena, laying->stage);
    if (!found.count)
        return fail(laying->error, "%s is not cuDNN: it has no header that names a version", laying->archive);
    if (found.part[0] != cudnn->version.part[0])
        return fail(laying->error, "%s holds cuDNN %s, which is not what its name says", laying->archive,
                    version_text(arena, found));
    strings names = folder_list(arena, folder);
    strings_add(arena, &names, library);
    EACH (name, names)
        if (!file_is_regular(path_join(arena, folder, *name)))
            return fail(laying->error, "%s is not whole: it lacks %s", laying->archive, *name);
    const struct elf *elf = store_elf(&(struct store){.arena = arena}, path_join(arena, folder, library));
    return elf->state == ELF_SOUND || fail(laying->error, "%s in %s %s", library, laying->archive, elf->trouble);
}

static bool own_folder(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return links_folder(path, error);
    return S_ISDIR(status.st_mode) || fail(error, "%s is not a folder of the environment's own", path);
}

static bool move_part(const struct laying *laying, const struct part *part)
{
    struct arena *arena = laying->arena;
    const char *from = path_join(arena, laying->stage, part->folder),
               *to = path_join(arena, laying->destination, part->folder);
    strings old = folder_list(arena, to), fresh = folder_list(arena, from);
    /* What is left of the site's own cuDNN would mix two releases. */
    EACH (name, old)
        if (part_of(*name) == part && unlink(path_join(arena, to, *name)) != 0)
            return fail(laying->error, "cannot replace %s/%s: %m", to, *name);
    EACH (name, fresh)
        if (rename(path_join(arena, from, *name), path_join(arena, to, *name)) != 0)
            return fail(laying->error, "cannot write %s/%s: %m", to, *name);
    return true;
}

static bool move_into_place(const struct laying *laying)
{
    bool done = own_folder(laying->destination, laying->error);
    for (size_t i = 0; done && i < COUNT(parts); i++)
        done = own_folder(path_join(laying->arena, laying->destination, parts[i].folder), laying->error);
    for (size_t i = 0; done && i < COUNT(parts); i++)
        done = move_part(laying, &parts[i]);
    return done;
}

static void remove_stage(const struct laying *laying)
{
    for (size_t i = 0; i < COUNT(parts); i++) {
        const char *folder = path_join(laying->arena, laying->stage, parts[i].folder);
        strings names = folder_list(laying->arena, folder);
        EACH (name, names)
            unlink(path_join(laying->arena, folder, *name));
        rmdir(folder);
    }
    rmdir(laying->stage);
}

bool site_cudnn_lay(struct arena *arena, const struct site_cudnn *cudnn, const char *destination, struct error *error)
{
    char *stage = path_join(arena, path_folder(arena, destination), ".cudnn-XXXXXX");
    if (!mkdtemp(stage))
        return fail(error, "cannot make a folder beside %s: %m", destination);
    struct laying laying = {arena, cudnn->archive, stage, destination, error};
    bool done = unpack(&laying) && check_contents(&laying, cudnn) && move_into_place(&laying);
    remove_stage(&laying);
    return done;
}
