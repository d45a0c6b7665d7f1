/* Lays the tables of a site and of a user over the built-in ones. */
#include "provision/solver/catalog.h"

#include "base/file.h"
#include "base/limit.h"

#define LARGEST_TABLE MEBIBYTES(1)
#define TABLE_FORMAT "1"
#define NEEDED_COLUMNS "package versions variant"
/* Their words are ours, and so letter case means nothing. */
#define WORD_COLUMNS "package variant from libraries processor sm ptx_for"
#define OTHER_COLUMNS \
    "from install cuda cudnn libraries python glibc_min processor sm ptx_for built_with requires source note"

strings catalog_folders(struct arena *arena, environment variables)
{
    strings folders = {0};
    const char *own = environment_folder(arena, variables, "XDG_CONFIG_HOME", ".config");
    PUSH(arena, folders, "/etc/berth/tables");
    if (own)
        PUSH(arena, folders, path_join(arena, own, "berth/tables"));
    return folders;
}

/* A spreadsheet leaves cells empty, and puts quotes round those with a comma. */
static strings cells_of(struct arena *arena, const char *line)
{
    strings cells = text_split(arena, line, "\t");
    EACH (text, cells) {
        const char *trimmed = text_trim(arena, *text);
        if (text_matches(trimmed, "\"*\""))
            trimmed = text_slice(arena, trimmed + 1, strlen(trimmed) - 2);
        *text = text_or(trimmed, "-");
    }
    while (cells.count && text_is(cells.items[cells.count - 1], "-"))
        cells.count--;
    return cells;
}

static bool check_headings(struct arena *arena, strings headings, struct error *error)
{
    strings needed = text_words(arena, NEEDED_COLUMNS, " "),
            all = text_words(arena, NEEDED_COLUMNS " " OTHER_COLUMNS, " ");
    EACH (heading, headings) {
        if (strpbrk(*heading, " ,;"))
            return fail(error, "tabs must separate the columns, but the headings are \"%s\"", *heading);
        if (!strings_have(all, *heading))
            return fail(error, "there is no column \"%s\"; the nearest is \"%s\"", *heading,
                        strings_nearest(all, *heading));
        if (strings_have(strings_from(headings, (size_t)(heading - headings.items) + 1), *heading))
            return fail(error, "the column \"%s\" comes twice", *heading);
    }
    EACH (name, needed)
        if (!strings_have(headings, *name))
            return fail(error, "the column \"%s\" is missing", *name);
    return true;
}

static bool read_row(struct arena *arena, struct catalog *catalog, strings headings, strings cells, struct error *error)
{
    if (cells.count > headings.count)
        return fail(error, "it has %zu cells under %zu headings", cells.count, headings.count);
    while (cells.count < headings.count)
        PUSH(arena, cells, "-");
    for (size_t i = 0; i < cells.count; i++)
        if (text_matches(headings.items[i], WORD_COLUMNS) && !strchr(cells.items[i], '/'))
            cells.items[i] = text_lower(arena, cells.items[i]);
    struct row row = {(const char *const *)strings_vector(arena, headings), cells.items};
    if (!text_matches(cell(&row, "package"), KNOWN_PACKAGES))
        return fail(error, "package is \"%s\", and should be one of " KNOWN_PACKAGES,
                    text_or(cell(&row, "package"), "-"));
    if (text_is(cell(&row, "variant"), "*") && !text_matches(cell(&row, "package"), TIED_TO_TORCH))
        return fail(error, "variant is \"*\", which only a package that is tied to torch can have");
    return builds_from_row(arena, &row, &catalog->added, error);
}

static bool read_table(struct arena *arena, struct catalog *catalog, const char *path, struct error *error)
{
    if (!within_size(path, file_size(path), LARGEST_TABLE, error))
        return false;
    const char *text = file_read_text(arena, path, error);
    strings lines = text_typed_lines(arena, text), headings = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena, lines.items[i]);
        struct error why;
        bool is_good = true;
        if (text_matches(text_lower(arena, line), "#?format:* #format:*") &&
            !text_is(text_trim(arena, text_after(line, ":")), TABLE_FORMAT)) {
            is_good = fail(&why, "this berth reads only tables of format " TABLE_FORMAT);
        } else if (*line && *line != '#' && !headings.count) {
            headings = cells_of(arena, text_lower(arena, line));
            is_good = check_headings(arena, headings, &why);
        } else if (*line && *line != '#') {
            is_good = read_row(arena, catalog, headings, cells_of(arena, lines.items[i]), &why);
        }
        if (!is_good)
            return fail(error, "%s:%zu: %s", path, i + 1, why.message);
    }
    return text != NULL;
}

struct catalog *catalog_load(struct arena *arena, strings folders, struct error *error)
{
    struct catalog *catalog = NEW(arena, struct catalog);
    EACH (folder, folders) {
        strings names = folder_list(arena, *folder);
        EACH (name, names)
            if (text_matches(text_lower(arena, *name), "[!.]*.tsv") &&
                !read_table(arena, catalog, path_join(arena, *folder, *name), error))
                return NULL;
    }
    return catalog;
}

static bool overrides(const struct build *later, const struct build *earlier)
{
    bool same_kind = (later->origin == FROM_CONDA) == (earlier->origin == FROM_CONDA) &&
                     (later->origin == FROM_SOURCE) == (earlier->origin == FROM_SOURCE);
    return package_version_compare(later->version, earlier->version) == 0 &&
           text_is(later->variant, earlier->variant) && (same_kind || later->origin == FROM_NOWHERE) &&
           (!later->processors || !earlier->processors || text_has(earlier->processors, later->processors) ||
            text_has(later->processors, earlier->processors));
}

build_list catalog_builds(struct arena *arena, const struct catalog *catalog, const char *package)
{
    build_list builds = built_in_builds(arena, package);
    size_t place = builds.count;
    EACH (added, catalog->added) {
        if (!text_is(added->package, package))
            continue;
        size_t kept = 0;
        EACH (build, builds)
            if (!overrides(added, build))
                builds.items[kept++] = *build;
        builds.count = kept;
        PUSH(arena, builds, *added);
        builds.items[kept].place = place++;
    }
    return builds;
}

const struct answered_question *catalog_answer(const struct catalog *catalog, const char *requirement)
{
    EACH (answer, catalog->answered)
        if (text_is(answer->requirement, requirement))
            return answer;
    return NULL;
}

void catalog_learn_nothing(struct arena *arena, struct catalog *catalog, const struct release_question *question,
                           const char *why)
{
    PUSH(arena, catalog->answered, {question->requirement, text_copy(arena, text_or(why, "it could not be fetched"))});
}

const char *need_name(struct arena *arena, const char *distribution, int *cuda_major)
{
    size_t length = strlen(distribution);
    bool has_suffix = text_matches(distribution, "nvidia-*-cu[0-9][0-9]");
    *cuda_major = has_suffix ? version_parse(distribution + length - 2).part[0] : 0;
    return has_suffix ? text_slice(arena, distribution, length - strlen("-cu12")) : distribution;
}
