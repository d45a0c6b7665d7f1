/* Drives the solver alone: a JSON request on each line of stdin, and its whole solution on a line of stdout. */
#include "base/clock.h"
#include "provision/solver/solver.h"

#include <stdio.h>
#include <stdlib.h>

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static strings texts_of(struct arena *arena, const json_t *object, const char *key)
{
    strings texts = {0};
    for (size_t i = 0; i < json_array_size(json_object_get(object, key)); i++)
        PUSH(arena, texts, json_string_value(json_array_get(json_object_get(object, key), i)));
    return texts;
}

static bool read_request(struct arena *arena, const json_t *asked, struct solve_request *request, struct error *error)
{
    *request = (struct solve_request){
        .target = {.cpu_only = json_is_true(json_object_get(asked, "cpu")),
                   .glibc = version_parse(text_of(asked, "glibc")),
                   .processor = text_of(asked, "processor")},
        .source = json_is_true(json_object_get(asked, "conda")) ? SOURCE_CONDA_FORGE : SOURCE_PYPI,
        .python = version_parse(text_or(text_of(asked, "python"), text_of(asked, "wished_python"))),
        .python_is_fixed = text_of(asked, "python"),
        .toolkit_cuda = version_parse(text_of(asked, "toolkit")),
        .toolkit_cudnn = version_parse(text_of(asked, "cudnn")),
        .only_default_index = json_is_true(json_object_get(asked, "only_pypi"))};
    request->target.level = driver_level(version_parse(text_of(asked, "driver")), (struct version){0});
    for (size_t i = 0; i < json_array_size(json_object_get(asked, "sms")); i++)
        PUSH(arena, request->target.sms, (int)json_integer_value(json_array_get(json_object_get(asked, "sms"), i)));
    strings installed = texts_of(arena, asked, "installed"), wanted = texts_of(arena, asked, "wanted");
    EACH (entry, installed) {
        char **words = strings_vector(arena, text_words(arena, *entry, " "));
        PUSH(arena, request->installed, {words[0], words[1], words[2]});
    }
    EACH (text, wanted)
        if (!requirements_add(arena, &request->requirements, *text, error))
            return false;
    return !text_of(asked, "file") || requirements_read(arena, &request->requirements, text_of(asked, "file"), false,
                                                        environment_own(arena), error);
}

static void answer_question(struct arena *arena, struct catalog *catalog, const json_t *asked,
                            const struct release_question *question)
{
    struct error unused;
    if (text_of(asked, "metadata"))
        catalog_learn_metadata(arena, catalog, question, text_of(asked, "metadata"), text_of(asked, "wheel"), &unused);
    else if (text_of(asked, "wheel"))
        catalog_learn_wheel(arena, catalog, question, text_of(asked, "wheel"), &unused);
    else
        catalog_learn_nothing(arena, catalog, question, "there is no index");
}

static void add_details(struct arena *arena, const struct solution *solution, json_t *answer)
{
    strings others = {0}, beside = {0};
    EACH (other, solution->others)
        PUSH(arena, others, requirement_line(arena, other));
    EACH (package, solution->packages)
        strings_append(arena, &beside, package->beside);
    const struct source_build *build = &solution->build;
    json_object_update_new(
        answer, json_pack("{sb so so so so so so so s{so so si si so si}}", "ok", solution->outcome == SOLVE_DONE,
                          "problem", json_text(solution->problem), "others", json_texts(others), "beside",
                          json_texts(beside), "constraints", json_texts(solution->constraints), "options",
                          json_texts(solution->options), "conda_packages", json_texts(solution->conda_packages),
                          "lines", json_texts(solution_ruled_out_lines(arena, solution)), "build", "nvcc",
                          json_text(version_text(arena, build->nvcc)), "architectures", json_text(build->architectures),
                          "gcc_least", build->gcc_least, "gcc_most", build->gcc_most, "conda_tools",
                          json_texts(build->conda_tools), "jobs_in_32g", source_build_jobs(64, 32LL << 30)));
}

static json_t *answer_request(struct arena *arena, const json_t *asked)
{
    struct error error;
    struct solve_request request;
    struct catalog *catalog = catalog_load(arena, texts_of(arena, asked, "tables"), &error);
    if (!catalog || !read_request(arena, asked, &request, &error))
        return json_pack("{sb so}", "ok", false, "error", json_text(error.message));
    strings questions = {0};
    double started = clock_seconds();
    struct solution *solution;
    while ((solution = solve(arena, catalog, &request))->outcome == SOLVE_NEEDS_RELEASE) {
        PUSH(arena, questions, solution->needed.requirement);
        answer_question(arena, catalog, asked, &solution->needed);
    }
    json_t *answer = json_pack("{sf so}", "seconds", clock_seconds() - started, "questions", json_texts(questions));
    solution_to_json(arena, solution, answer);
    add_details(arena, solution, answer);
    if (json_is_true(json_object_get(asked, "brief"))) {
        json_object_del(answer, "ruled_out");
        json_object_del(answer, "lines");
    }
    return answer;
}

int main(void)
{
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        struct arena arena = {0};
        json_t *asked = json_loads(line, 0, NULL), *answer = answer_request(&arena, asked);
        json_dumpf(answer, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(answer);
        json_decref(asked);
        arena_free(&arena);
    }
    free(line);
    return 0;
}
