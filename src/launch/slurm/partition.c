/* Finds and reads remembered profiles, and writes the job that fetches one. */
#include "launch/slurm/partition.h"

#include "base/file.h"
#include "base/map.h"
#include "base/quote.h"
#include "inspect/machine/profile.h"
#include "inspect/slurm/configuration.h"

#include <ctype.h>
#include <stdlib.h>

#define FETCH_MINUTES 2

const char *partition_cluster_name(const struct slurm *slurm, struct error *error)
{
    const char *name = slurm_configured_name(slurm);
    if (name)
        return name;
    const struct cluster *cluster = cluster_read(slurm, NULL, error);
    return cluster ? text_or(cluster->name, "cluster") : NULL;
}

/* No two names become the same, and none leads out of its folder. */
static const char *file_name_of(struct arena *arena, const char *name)
{
    struct buffer text = {.arena = arena};
    for (const char *at = name; *at; at++)
        buffer_format(&text, isalnum((unsigned char)*at) || strchr("-_", *at) ? "%c" : "+%02X", (unsigned char)*at);
    return buffer_text(&text);
}

const char *partition_path(const struct slurm *slurm, const char *cluster, const char *partition, struct error *error)
{
    struct arena *arena = slurm->arena;
    const char *data = environment_folder(arena, slurm->variables, "XDG_DATA_HOME", ".local/share");
    if (!data) {
        fail(error, "there is no place for a partition's profile: neither HOME nor XDG_DATA_HOME names a folder");
        return NULL;
    }
    /* SLURM turns a cluster's name into small letters. */
    return text_format(arena, "%s/berth/partitions/%s/%s.json", data,
                       file_name_of(arena, text_lower(arena, text_or(cluster, "cluster"))),
                       file_name_of(arena, partition));
}

bool partition_read(struct arena *arena, const char *path, struct remembered *remembered, struct error *error)
{
    json_t *profile = json_read_file(arena, path, error);
    if (!profile)
        return false;
    const json_t *about = json_object_get(profile, "partition"), *kinds = json_object_get(about, "kinds");
    long long format = json_integer_value(json_object_get(about, "format"));
    *remembered = (struct remembered){
        .path = path,
        .node = text_copy(arena, text_or(json_string_value(json_object_get(about, "node")), "a node")),
        .fetched = json_integer_value(json_object_get(about, "fetched")),
    };
    for (size_t i = 0; i < json_array_size(kinds); i++)
        PUSH(arena, remembered->kinds, text_copy(arena, text_or(json_string_value(json_array_get(kinds, i)), "?")));
    json_decref(profile);
    if (!format)
        return fail(error, "%s is not a partition's profile", path);
    return format == PARTITION_FORMAT ||
           fail(error, "%s has format %lld, and this berth reads format %d", path, format, PARTITION_FORMAT);
}

static strings gpu_names_of(struct arena *arena, const struct cluster_node *node)
{
    strings names = {0};
    EACH (gres, node->gres)
        if (text_is(gres->name, "gpu") && gres->count)
            strings_add(arena, &names, gres->type ? text_format(arena, "gpu:%s", gres->type) : "gpu");
    EACH (feature, node->features)
        if (feature_marks_gpus(arena, *feature))
            strings_add(arena, &names, *feature);
    strings_sort(names);
    return names;
}

strings partition_kinds(struct arena *arena, const struct partition *partition)
{
    struct kind {
        const char *marks, *first;
        size_t count;
    };
    LIST(struct kind *) kinds = {0};
    struct map by_marks = {0};
    EACH (node, partition->nodes) {
        const char *marks = strings_join(arena, gpu_names_of(arena, *node), ", ");
        struct kind *kind = map_get(&by_marks, marks);
        if (!kind && *marks) {
            kind = NEW(arena, struct kind);
            *kind = (struct kind){marks, (*node)->name};
            map_set(arena, &by_marks, marks, kind);
            PUSH(arena, kinds, kind);
        }
        if (kind)
            kind->count++;
    }
    strings lines = {0};
    EACH (kind, kinds)
        PUSH(arena, lines,
             (*kind)->count > 1
                 ? text_format(arena, "%s and %zu more (%s)", (*kind)->first, (*kind)->count - 1, (*kind)->marks)
                 : text_format(arena, "%s (%s)", (*kind)->first, (*kind)->marks));
    return lines;
}

struct machine *partition_recall(const struct slurm *slurm, const struct cluster *cluster, const char *partition)
{
    struct error unused;
    struct remembered remembered;
    const struct partition *found = cluster ? cluster_partition(cluster, partition) : NULL;
    const char *path = found ? partition_path(slurm, cluster->name, found->name, &unused) : NULL;
    if (!path || !partition_read(slurm->arena, path, &remembered, &unused) ||
        partition_kinds(slurm->arena, found).count > 1)
        return NULL;
    return machine_from_request(slurm->arena, &(struct machine_request){.profile = path}, &unused);
}

static void write_directive(struct buffer *text, const char *name, const char *value)
{
    if (text_or(value, NULL))
        buffer_format(text, "#SBATCH --%s=%s\n", name, quote_directive(text->arena, value));
}

/* A job without a GPU may land on a node that has none, or be kept from seeing them. */
static bool write_gpu_request(struct buffer *text, const struct fetch *fetch, struct error *error)
{
    struct arena *arena = text->arena;
    const char *type = text_or(fetch->gpu_type, NULL), *constraint = text_or(fetch->constraint, NULL);
    struct gpu_offer offer = cluster_gpu_offer(arena, fetch->cluster, fetch->partition->name, type);
    if (type && !offer.type && !offer.feature)
        return fail(error, "the partition %s has no GPU of the type %s", fetch->partition->name, type);
    if (offer.feature && (type || !constraint))
        constraint = constraint ? text_format(arena, "(%s)&%s", constraint, offer.feature) : offer.feature;
    write_directive(text, "constraint", constraint);
    const char *one = offer.type ? text_format(arena, "%s:1", offer.type) : "1";
    if (offer.form == GPUS_BY_GRES && text_is(fetch->gpu_request, "gpus"))
        write_directive(text, "gpus", one);
    else if (offer.form == GPUS_BY_GRES && !text_is(fetch->gpu_request, "constraint"))
        write_directive(text, "gres", text_format(arena, "gpu:%s", one));
    return true;
}

/* Without its closing brace, since the job adds to it. */
static const char *opening_of(struct arena *arena, const struct fetch *fetch)
{
    json_t *about =
        json_pack("{si so so so}", "format", PARTITION_FORMAT, "cluster", json_text(fetch->cluster->name), "name",
                  json_text(fetch->partition->name), "kinds", json_texts(partition_kinds(arena, fetch->partition)));
    char *whole = json_dumps(about, JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER);
    const char *opening = text_slice(arena, whole, strlen(whole) - 1);
    free(whole);
    json_decref(about);
    return opening;
}

const char *partition_script(struct arena *arena, const struct fetch *fetch, struct error *error)
{
    struct buffer text = {.arena = arena};
    int64_t limit = fetch->partition->max_minutes, nodes = fetch->partition->min_nodes;
    if (!text_is_printable(fetch->path)) {
        fail(error,
             "a batch script's directive cannot name %s, which has a control code or is not UTF-8; set XDG_DATA_HOME "
             "to another folder",
             fetch->path);
        return NULL;
    }
    buffer_format(&text, "#!/bin/sh\n# Written by `berth machine`, to fetch the profile of a node.\n");
    write_directive(&text, "job-name", PARTITION_JOB_NAME);
    write_directive(&text, "partition", fetch->partition->name);
    write_directive(&text, "account", fetch->account);
    write_directive(&text, "qos", fetch->qos);
    write_directive(&text, "time", slurm_minutes_text(arena, limit < FETCH_MINUTES ? limit : FETCH_MINUTES));
    write_directive(&text, "nodes", text_format(arena, "%lld", nodes > 1 ? (long long)nodes : 1));
    if (!write_gpu_request(&text, fetch, error))
        return NULL;
    write_directive(&text, "chdir", path_folder(arena, fetch->path));
    const char *log = text_format(arena, "%.*s.log", (int)(strlen(fetch->path) - strlen(".json")), fetch->path);
    write_directive(&text, "output",
                    strchr(log, '\\') ? text_replace(arena, log, "\\", "\\\\") : text_replace(arena, log, "%", "%%"));
    buffer_format(&text, "set -e\nberth=%s\n", quote_posix(arena, fetch->berth));
    if (fetch->spare)
        buffer_format(&text, "[ -x \"$berth\" ] || berth=%s\n", quote_posix(arena, fetch->spare));
    buffer_format(&text,
                  "file=%s\n"
                  "trap 'rm -f \"$file.$SLURM_JOB_ID\"' EXIT\n"
                  "profile=$(\"$berth\" machine --probe-timeout=%s)\n"
                  "printf '{\\n  \"partition\": %%s, \"node\": \"%%s\", \"fetched\": %%s},%%s\\n' \\\n"
                  "    %s \\\n"
                  "    \"$SLURMD_NODENAME\" \"$(date +%%s)\" \"${profile#?}\" >\"$file.$SLURM_JOB_ID\"\n"
                  "mv \"$file.$SLURM_JOB_ID\" \"$file\"\n",
                  quote_posix(arena, fetch->path), quote_posix(arena, fetch->probe_timeout),
                  quote_posix(arena, opening_of(arena, fetch)));
    return buffer_text(&text);
}
