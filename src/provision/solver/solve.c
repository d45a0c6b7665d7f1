/* The solver's entry, and its solution as JSON and as lines. */
#include "provision/solver/problem.h"

struct build_target target_of(struct arena *arena, const struct machine *machine)
{
    struct build_target target = {.level = machine->level, .glibc = machine->glibc, .processor = machine->processor};
    EACH (gpu, machine->gpus) {
        bool is_new = gpu->sm && machine_shows_gpu(machine, gpu);
        EACH (sm, target.sms)
            is_new &= *sm != gpu->sm;
        if (is_new)
            PUSH(arena, target.sms, gpu->sm);
    }
    return target;
}

static const char *what_fails(const struct problem *problem)
{
    strings asked = {0};
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        const struct slot *slot = &problem->slots[i];
        EACH (pin, slot->pins)
            if (slot->is_wanted)
                strings_add(problem->arena, &asked, pin->text);
    }
    if (!asked.count)
        return problem->wants_cudnn ? "no such cuDNN fits this machine" : "the toolkit does not fit this machine";
    return text_format(problem->arena, asked.count == 1 ? "no build of %s fits" : "no builds of %s fit together",
                       strings_join(problem->arena, asked, " and "));
}

static void note_driver_age(const struct problem *problem, struct solution *solution)
{
    const struct build_target *target = &problem->menu->target;
    EACH (sm, target->sms) {
        const char *needed = driver_paired_with(cell_version(family_of_sm(*sm), "first_cuda"));
        if (needed && driver_predates(target->level, *sm))
            PUSH(problem->arena, solution->notes,
                 text_format(problem->arena,
                             "the driver is older than sm_%d, and probably does not drive it: install driver %s or "
                             "newer; see `berth driver plan`",
                             *sm, needed));
    }
}

struct solution *solve(struct arena *arena, const struct catalog *catalog, const struct solve_request *request)
{
    struct solution *solution = NEW(arena, struct solution);
    struct problem problem = {arena, catalog, *request};
    struct choice choice;
    if (!problem_pose(&problem, solution))
        return solution;
    solution->notes = problem.notes;
    note_driver_age(&problem, solution);
    if (search(&problem, &choice)) {
        write_answer(&problem, &choice, solution);
        write_ruled_out(&problem, &choice, solution);
        return solution;
    }
    solution->outcome = SOLVE_NOTHING_FITS;
    solution->problem = what_fails(&problem);
    write_ruled_out(&problem, NULL, solution);
    write_changes(&problem, solution);
    return solution;
}

static json_t *json_version(struct arena *arena, struct version version)
{
    return json_text(version.count ? version_text(arena, version) : NULL);
}

void solution_to_json(struct arena *arena, const struct solution *solution, json_t *document)
{
    static const char *const fetches[] = {[FETCH_INDEX] = "index",
                                          [FETCH_URL] = "url",
                                          [FETCH_CONDA] = "conda-forge",
                                          [FETCH_SOURCE] = "source",
                                          [FETCH_NOTHING] = "toolkit"};
    json_t *packages = json_array(), *ruled_out = json_array(), *changes = json_array();
    EACH (package, solution->packages)
        json_array_append_new(packages, json_pack("{so so so ss so so}", "name", json_text(package->name), "version",
                                                  json_text(package->version), "variant", json_text(package->variant),
                                                  "from", fetches[package->fetch], "requirement",
                                                  json_text(package->requirement), "index", json_text(package->index)));
    EACH (entry, solution->ruled_out)
        json_array_append_new(ruled_out, json_pack("{so so so so so}", "name", json_text(entry->name), "version",
                                                   json_text(entry->version), "variant", json_text(entry->variant),
                                                   "rule", json_text(entry->rule), "reason", json_text(entry->reason)));
    EACH (change, solution->changes)
        json_array_append_new(changes, json_pack("{so so so so}", "kind", json_text(change->kind), "subject",
                                                 json_text(change->subject), "value", json_text(change->value), "text",
                                                 json_text(change->text)));
    json_object_set_new(document, "cuda", json_version(arena, solution->cuda));
    json_object_set_new(document, "cudnn", json_version(arena, solution->cudnn));
    json_object_set_new(document, "python", json_version(arena, solution->python));
    json_object_set_new(document, "packages", packages);
    json_object_set_new(document, "ruled_out", ruled_out);
    json_object_set_new(document, "changes", changes);
    json_object_set_new(document, "notes", json_texts(solution->notes));
}

/* Many builds differ only in which version of another package they need, and one line says enough of them. */
static bool is_same_story(const struct ruled_out *first, const struct ruled_out *other)
{
    return text_is(first->name, other->name) && text_is(first->rule, other->rule) &&
           (text_is(first->reason, other->reason) || text_matches(first->rule, "together python"));
}

strings solution_ruled_out_lines(struct arena *arena, const struct solution *solution)
{
    strings lines = {0};
    const struct ruled_out *entries = solution->ruled_out.items;
    bool *is_told = arena_alloc(arena, solution->ruled_out.count, sizeof *is_told);
    for (size_t first = 0; first < solution->ruled_out.count; first++) {
        if (is_told[first])
            continue;
        strings variants = {0};
        const char *oldest = entries[first].version, *newest = oldest;
        bool reasons_differ = false;
        for (size_t i = first; i < solution->ruled_out.count; i++) {
            if (!is_same_story(&entries[first], &entries[i]))
                continue;
            is_told[i] = true;
            reasons_differ |= !text_is(entries[first].reason, entries[i].reason);
            strings_add(arena, &variants, entries[i].variant);
            oldest =
                version_below(version_parse(entries[i].version), version_parse(oldest)) ? entries[i].version : oldest;
            newest =
                version_below(version_parse(newest), version_parse(entries[i].version)) ? entries[i].version : newest;
        }
        const char *versions = oldest == newest ? oldest : text_format(arena, "%s to %s", oldest, newest);
        PUSH(arena, lines,
             text_format(arena, "%s %s (%s): %s%s", entries[first].name, versions, strings_join(arena, variants, ", "),
                         reasons_differ ? text_format(arena, "as with %s, ", entries[first].version) : "",
                         entries[first].reason));
    }
    return lines;
}
