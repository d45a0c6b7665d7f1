/* The manifest as JSON. */
#include "provision/store/manifest.h"

#include "provision/store/tree.h"

#include <stdlib.h>

enum kind {
    TEXT,
    TEXTS,
    SWITCH
};

struct field {
    const char *key;
    enum kind kind;
    size_t offset;
    bool is_required;
};

#define AT(member) offsetof(struct manifest, member)
static const struct field manifest_fields[] = {
    {"name", TEXT, AT(name)},
    {"created", TEXT, AT(created)},
    {"installer", TEXT, AT(installer), true},
    {"requested", TEXTS, AT(requested)},
    {"requested_constraints", TEXTS, AT(requested_constraints)},
    {"cpu", SWITCH, AT(is_for_cpu)},
    {"python", TEXT, AT(python), true},
    {"cuda", TEXT, AT(cuda)},
    {"cudnn", TEXT, AT(cudnn)},
    {"cuda_home", TEXT, AT(cuda_home)},
    {"indexes", TEXTS, AT(indexes)},
    {"pip_options", TEXTS, AT(pip_options)},
    {"build_variables", TEXTS, AT(build_variables)},
    {"build_tools", TEXTS, AT(build_tools)},
    {"build_gcc", TEXT, AT(build_gcc)},
    {"toolkit", TEXT, AT(toolkit)},
    {"cudnn_archive", TEXT, AT(cudnn_archive)},
    {"private_glibc", TEXT, AT(private_glibc)},
    {"modules", TEXTS, AT(modules)},
    {"system_site_packages", SWITCH, AT(has_system_site_packages)},
    {"made", TEXTS, AT(made)},
    {NULL},
};
static const struct field choice_fields[] = {
    {"name", TEXT, offsetof(struct manifest_choice, name), true},
    {"version", TEXT, offsetof(struct manifest_choice, version), true},
    {"variant", TEXT, offsetof(struct manifest_choice, variant)},
    {NULL},
};
static const struct field wheel_fields[] = {
    {"name", TEXT, offsetof(struct manifest_wheel, name), true},
    {"version", TEXT, offsetof(struct manifest_wheel, version), true},
    {"url", TEXT, offsetof(struct manifest_wheel, url)},
    {"built", SWITCH, offsetof(struct manifest_wheel, is_built)},
    {"editable", SWITCH, offsetof(struct manifest_wheel, is_editable)},
    {NULL},
};
static const struct field conda_fields[] = {
    {"name", TEXT, offsetof(struct manifest_conda_package, name), true},
    {"version", TEXT, offsetof(struct manifest_conda_package, version), true},
    {"build", TEXT, offsetof(struct manifest_conda_package, build), true},
    {NULL},
};

static json_t *write_fields(json_t *object, const struct field *fields, const void *record)
{
    for (const struct field *field = fields; field->key; field++) {
        const void *member = (const char *)record + field->offset;
        json_object_set_new(object, field->key,
                            field->kind == TEXT    ? json_text(*(const char *const *)member)
                            : field->kind == TEXTS ? json_texts(*(const strings *)member)
                                                   : json_boolean(*(const bool *)member));
    }
    return object;
}

static json_t *write_records(const struct field *fields, const void *records, size_t count, size_t size)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, write_fields(json_object(), fields, (const char *)records + i * size));
    return array;
}
#define WRITE_RECORDS(fields, list) write_records((fields), (list).items, (list).count, sizeof(*(list).items))

json_t *manifest_json(const struct manifest *manifest)
{
    json_t *object = write_fields(json_pack("{si}", "manifest", MANIFEST_FORMAT), manifest_fields, manifest);
    json_object_set_new(object, "machine", manifest->machine ? json_loads(manifest->machine, 0, NULL) : json_null());
    json_object_set_new(object, "packages", WRITE_RECORDS(choice_fields, manifest->choices));
    json_object_set_new(object, "wheels", WRITE_RECORDS(wheel_fields, manifest->wheels));
    json_object_set_new(object, "conda_packages", WRITE_RECORDS(conda_fields, manifest->conda_packages));
    return object;
}

static const char *text_of_json(struct arena *arena, const json_t *value)
{
    char *dumped = json_dumps(value, JSON_INDENT(2) | JSON_PRESERVE_ORDER);
    const char *text = dumped ? text_format(arena, "%s\n", dumped) : NULL;
    free(dumped);
    return text;
}

bool manifest_write(struct arena *arena, const char *folder, const struct manifest *manifest, struct error *error)
{
    json_t *object = manifest_json(manifest);
    const char *text = text_of_json(arena, object);
    json_decref(object);
    return text ? tree_write_file(path_join(arena, folder, MANIFEST_FILE), text, 0666, error)
                : fail(error, "there is no memory for the manifest");
}

static bool read_field(struct arena *arena, const json_t *value, enum kind kind, void *member)
{
    if (kind == SWITCH) {
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value);
    }
    if (kind == TEXT) {
        *(const char **)member = json_is_string(value) ? text_copy(arena, json_string_value(value)) : NULL;
        return json_is_string(value);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!json_is_string(json_array_get(value, i)))
            return false;
        PUSH(arena, *(strings *)member, text_copy(arena, json_string_value(json_array_get(value, i))));
    }
    return json_is_array(value);
}

/* Returns the key that is wrong, or NULL. */
static const char *read_fields(struct arena *arena, const json_t *object, const struct field *fields, void *record)
{
    for (const struct field *field = fields; field->key; field++) {
        const json_t *value = json_object_get(object, field->key);
        if (!value || json_is_null(value) ? field->is_required
                                          : !read_field(arena, value, field->kind, (char *)record + field->offset))
            return field->key;
    }
    return NULL;
}

/* Sets *wrong, unless it is set already. */
static void *read_records(struct arena *arena, const json_t *object, const char *key, const struct field *fields,
                          size_t size, size_t *count, const char **wrong)
{
    const json_t *array = json_object_get(object, key);
    if (!*wrong && !json_is_array(array))
        *wrong = key;
    *count = json_array_size(array);
    char *records = arena_alloc(arena, *count, size);
    for (size_t i = 0; !*wrong && i < *count; i++) {
        const char *field = read_fields(arena, json_array_get(array, i), fields, records + i * size);
        if (field)
            *wrong = text_format(arena, "%s[%zu].%s", key, i, field);
    }
    return records;
}
#define READ_RECORDS(key, fields, list)                                                                         \
    ((list).items = read_records(arena, object, (key), (fields), sizeof(*(list).items), &(list).count, &wrong), \
     (list).capacity = (list).count)

static bool read_manifest(struct arena *arena, const char *path, const json_t *object, struct manifest *manifest,
                          struct error *error)
{
    long long format = json_integer_value(json_object_get(object, "manifest"));
    if (format < 1)
        return fail(error, "%s is not an environment's manifest: look for " MANIFEST_FILE " in its folder", path);
    if (format > MANIFEST_FORMAT)
        return fail(error, "%s is a manifest of format %lld, which needs a newer berth", path, format);
    const char *wrong = read_fields(arena, object, manifest_fields, manifest);
    READ_RECORDS("packages", choice_fields, manifest->choices);
    READ_RECORDS("wheels", wheel_fields, manifest->wheels);
    READ_RECORDS("conda_packages", conda_fields, manifest->conda_packages);
    if (json_is_object(json_object_get(object, "machine")))
        manifest->machine = text_of_json(arena, json_object_get(object, "machine"));
    return !wrong || fail(error, "%s: \"%s\" is missing, or of the wrong type", path, wrong);
}

bool manifest_read(struct arena *arena, const char *path, struct manifest *manifest, struct error *error)
{
    *manifest = (struct manifest){0};
    if (file_is_folder(path))
        path = path_join(arena, path, MANIFEST_FILE);
    json_t *object = json_read_file(arena, path, error);
    bool is_sound = object && read_manifest(arena, path, object, manifest, error);
    json_decref(object);
    return is_sound;
}
