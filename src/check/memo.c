/* Memos are JSON files in a fixed number of slots, so they never grow without bound. */
#include "check/memo.h"

#include "base/file.h"
#include "base/file_draft.h"
#include "base/json.h"
#include "check/private_folder.h"

#include <sys/auxv.h>
#include <unistd.h>

#define MEMO_FORMAT 1
#define SLOTS 64

uint64_t memo_key(const struct check *check, strings command, bool uses_gpu)
{
    struct arena *arena = check->arena;
    const struct machine *machine = check->machine;
    struct stat own = {0};
    file_status((const char *)getauxval(AT_EXECFN), &own);
    struct buffer facts = {.arena = arena};
    buffer_format(&facts, BERTH_VERSION " %jd %jd.%ld %d %u %s %s %s\n", (intmax_t)own.st_size,
                  (intmax_t)own.st_mtim.tv_sec, own.st_mtim.tv_nsec, uses_gpu, (unsigned)geteuid(), machine->hostname,
                  path_absolute(arena, "."), text_or(machine->driver_version, ""));
    /* Otherwise one command in two environments would have one slot. */
    buffer_format(&facts, "%s %s\n", text_or(environment_get(check->variables, "VIRTUAL_ENV"), ""),
                  text_or(environment_get(check->variables, "CONDA_PREFIX"), ""));
    EACH (gpu, machine->gpus)
        buffer_format(&facts, "%d %d %d %zu %s\n", gpu->index, gpu->sm, gpu->brand, gpu->slices.count, gpu->name);
    EACH (finding, check->report.findings)
        if ((*finding)->fault != FAULT_GPU_BUSY || (*finding)->severity == SEVERITY_ERROR)
            buffer_format(&facts, "%d %s\n", (*finding)->severity, (*finding)->summary);
    EACH (install, check->installs.all)
        EACH (link, install->links)
            buffer_format(&facts, "%s %s\n", link->name, link->target);
    uint64_t key = text_hash(facts.bytes, 0);
    EACH (word, command)
        key = text_hash(*word, key);
    return key;
}

static const char *slot_of(struct arena *arena, const char *folder, uint64_t key)
{
    return text_format(arena, "%s/memos/%02u.json", folder, (unsigned)(key >> 32) % SLOTS);
}

/* Nothing here may pass through json_text: a path that is not UTF-8 must fail, and not be changed. */
static json_t *repair_json(const struct repair *repair)
{
    json_t *linked = json_array(), *edits = json_array();
    int failures = 0;
    EACH (link, repair->links)
        failures += json_array_append_new(linked, json_pack("[ss]", link->name, link->target)) != 0;
    EACH (edit, repair->edits)
        failures += json_array_append_new(
                        edits, json_pack(edit->value ? "[iss]" : "[is]", edit->kind, edit->name, edit->value)) != 0;
    json_t *whole = failures ? NULL
                             : json_pack("[sOOsb]", repair->summary, linked, edits,
                                         repair->preloaded ? repair->preload : "", repair->overrides);
    json_decref(linked);
    json_decref(edits);
    return whole;
}

static const struct repair *repair_of(struct arena *arena, json_t *value)
{
    struct repair *repair = NEW(arena, struct repair);
    const char *summary, *preload, *name, *text;
    json_t *linked, *edits;
    int overrides, kind;
    if (json_unpack(value, "[soosb]", &summary, &linked, &edits, &preload, &overrides) != 0)
        return NULL;
    *repair = (struct repair){text_copy(arena, summary), .preload = text_copy(arena, preload),
                              .preloaded = *preload != '\0', .overrides = overrides};
    for (size_t i = 0; i < json_array_size(linked); i++) {
        if (json_unpack(json_array_get(linked, i), "[ss]", &name, &text) != 0)
            return NULL;
        PUSH(arena, repair->links, {text_copy(arena, name), text_copy(arena, text)});
    }
    for (size_t i = 0; i < json_array_size(edits); i++) {
        if (json_unpack(json_array_get(edits, i), "[is*]", &kind, &name) != 0)
            return NULL;
        text = json_string_value(json_array_get(json_array_get(edits, i), 2));
        PUSH(arena, repair->edits, {(enum edit_kind)kind, text_copy(arena, name), text_copy(arena, text)});
    }
    return repair;
}

static strings strings_of(struct arena *arena, const json_t *array)
{
    strings list = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        PUSH(arena, list, text_copy(arena, text_or(json_string_value(json_array_get(array, i)), "")));
    return list;
}

/* Covers the outcome too, so that a memo which was damaged is never believed. */
static const char *seal_of(struct arena *arena, const struct memo *memo, uint64_t key, uint64_t answers)
{
    uint64_t hash = answers + (uint64_t)memo->launcher_gpus;
    EACH (link, memo->plan.links)
        hash = text_hash(link->target, text_hash(link->name, hash));
    environment changed = plan_environment(arena, &memo->plan, LINK_FOLDER, (environment){0});
    EACH (entry, changed)
        hash = text_hash(*entry, hash);
    return text_format(arena, "%016llx%016llx", (unsigned long long)key, (unsigned long long)hash);
}

static bool read_memo(const struct check *check, json_t *document, uint64_t key, struct memo *memo)
{
    struct arena *arena = check->arena;
    json_t *repairs, *warnings, *questions;
    const char *seal;
    int format;
    *memo = (struct memo){0};
    if (json_unpack(document, "{si ss si so so so}", "format", &format, "seal", &seal, "launcher_gpus",
                    &memo->launcher_gpus, "repairs", &repairs, "warnings", &warnings, "questions", &questions) != 0 ||
        format != MEMO_FORMAT || !text_starts(seal, text_format(arena, "%016llx", (unsigned long long)key)))
        return false;
    for (size_t i = 0; i < json_array_size(repairs); i++) {
        const struct repair *repair = repair_of(arena, json_array_get(repairs, i));
        if (!repair || !plan_with(arena, &memo->plan, repair, &memo->plan))
            return false;
    }
    memo->warnings = strings_of(arena, warnings);
    return text_is(seal,
                   seal_of(arena, memo, key, journal_answers_now(strings_of(arena, questions), check->variables)));
}

bool memo_recall(const struct check *check, uint64_t key, struct memo *memo)
{
    strings folders = private_folders(check->arena, check->variables);
    EACH (folder, folders) {
        const char *text =
            private_folder_is_safe(*folder) ? file_read(check->arena, slot_of(check->arena, *folder, key), NULL) : NULL;
        if (!text)
            continue;
        json_t *document = json_loads(text, 0, NULL);
        bool holds = read_memo(check, document, key, memo);
        json_decref(document);
        return holds;
    }
    return false;
}

static bool write_whole(const char *path, const json_t *document)
{
    struct file_draft draft;
    if (!file_draft_begin(&draft, path, 0600))
        return false;
    if (json_dumpf(document, draft.file, JSON_COMPACT) == 0)
        return file_draft_commit(&draft, false);
    file_draft_discard(&draft);
    return false;
}

void memo_keep(const struct check *check, uint64_t key, const struct memo *memo, const struct journal *journal)
{
    struct arena *arena = check->arena;
    json_t *repairs = json_array(), *questions = json_array();
    int failures = journal->is_unsettled;
    EACH (repair, memo->plan.repairs)
        failures += json_array_append_new(repairs, repair_json(*repair)) != 0;
    EACH (question, journal->questions)
        failures += json_array_append_new(questions, json_string(*question)) != 0;
    json_t *document = json_pack("{si ss si so so so}", "format", MEMO_FORMAT, "seal",
                                 seal_of(arena, memo, key, journal->answers), "launcher_gpus", memo->launcher_gpus,
                                 "repairs", repairs, "warnings", json_texts(memo->warnings), "questions", questions);
    strings folders = failures ? (strings){0} : private_folders(arena, check->variables);
    EACH (folder, folders)
        if (private_folder_make(arena, *folder, "memos") && write_whole(slot_of(arena, *folder, key), document))
            break;
    json_decref(document);
}
