/* Reads class paths, jars and pom.xml. */
#include "inspect/program/java.h"

#include "base/file.h"
#include "base/limit.h"
#include "base/platform.h"
#include "base/quote.h"
#include "compat/libraries.h"
#include "inspect/program/loading.h"
#include "inspect/program/shell_words.h"

#define MOST_JARS 5000
#define LARGEST_TEXT MEBIBYTES(4) /* a pom.xml, or a file of options */
#if defined(__x86_64__)
#define OWN_PROCESSOR "*x86[-_]64* *amd64* *x64* *linux64*"
#define OWN_CLASSIFIER "linux-x86_64"
#else
#define OWN_PROCESSOR "*aarch64* *arm64* *aarch_64*"
#define OWN_CLASSIFIER "linux-arm64"
#endif
/* These match whole words of a path, so that libalarm.so is not taken for ARM's. */
#define OTHER_SYSTEM "android* *bsd sunos solaris aix dragonfly musl* alpine darwin mac macos* osx windows"
#define ANY_PROCESSOR \
    "x86 amd64 x64 i[36]86 arm arm[ehv0-9]* aarch* ppc* s390* mips* riscv* sparc* loongarch* linux32 linux64"
#define OPTIONS_WITH_VALUE                                                                          \
    "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-opens --add-exports " \
    "--add-reads --add-modules --limit-modules --patch-module --enable-native-access --source"
#define LONGEST_POM_VALUE 1024
#define MOST_POM_PROPERTIES 32 /* in one value: they may refer to each other without end */

static bool is_for_this_platform(struct arena *arena, const char *member)
{
    const char *name = text_lower(arena, member);
    strings words = text_words(arena, name, "/-_.");
    bool names_processor = false;
    EACH (word, words) {
        if (text_matches(*word, OTHER_SYSTEM))
            return false;
        names_processor |= text_matches(*word, ANY_PROCESSOR);
    }
    return !names_processor || text_matches(name, OWN_PROCESSOR);
}

static void note_backend(struct arena *arena, struct java *java, const char *artifact)
{
    const char *cuda = text_after(artifact, "nd4j-cuda-");
    if (cuda && version_parse(cuda).count && !java->backend_cuda.count) {
        java->backend_cuda = VERSION(version_parse(cuda).part[0], version_parse(cuda).part[1]);
        java->cuda_backend = text_format(arena, "nd4j-cuda-%s", version_text(arena, java->backend_cuda));
    } else if (text_starts(artifact, "nd4j-native") && !text_matches(artifact, "nd4j-native-api*")) {
        java->native_backend = "nd4j-native";
    }
}

static void add_jar(const struct scene *scene, struct target *target, const char *path, bool is_main);

/* A manifest folds its long lines, and goes on after a space. */
static void follow_manifest(const struct scene *scene, struct target *target, const char *text, const char *path)
{
    struct arena *arena = scene->arena;
    const char *line = text_after(text_replace(arena, text_replace(arena, text, "\r", ""), "\n ", ""), "\nClass-Path:");
    strings entries = text_words(arena, line ? text_slice(arena, line, strcspn(line, "\n")) : NULL, " ");
    EACH (entry, entries)
        add_jar(scene, target, path_join(arena, path_folder(arena, path), text_replace(arena, *entry, "%20", " ")),
                false);
}

static void add_jar(const struct scene *scene, struct target *target, const char *path, bool is_main)
{
    struct arena *arena = scene->arena;
    struct java *java = target->java;
    /* Java passes over an entry of the class path that is not there. */
    if (!is_main && !file_is_regular(path))
        return;
    if (java->jars.count >= MOST_JARS) {
        strings_add(arena, &target->unchecked,
                    text_format(arena, "the rest of the class path: it has more than %d jars" THE_LIMIT, MOST_JARS));
        return;
    }
    size_t mounts = scene->store->mounts.count;
    struct mount mount = *store_mount(scene->store, path, NULL);
    if (scene->store->mounts.count == mounts)
        return;
    const char *manifest = store_text(scene->store, path_join(arena, mount.folder, "META-INF/MANIFEST.MF"));
    if (mount.archive->trouble) {
        target_add_defect(arena, target,
                          (struct defect){file_exists(path) ? DEFECT_DAMAGED : DEFECT_MISSING, path_name(path),
                                          text_format(arena, "%s %s", path, mount.archive->trouble), NULL, is_main});
        return;
    }
    struct jar jar = {path};
    note_backend(arena, java, path_name(path));
    EACH (member, mount.archive->names) {
        if (text_matches(*member, "META-INF/maven/org.nd4j/*/pom.properties"))
            note_backend(arena, java, path_name(path_folder(arena, *member)));
        if (text_ends(*member, "/JCublasBackend.class") || text_matches(*member, "*/lib*nd4jcuda.so"))
            java->cuda_backend = text_or(java->cuda_backend, "nd4j-cuda");
        if (text_ends(*member, "/CpuBackend.class") || text_matches(*member, "*/lib*nd4jcpu.so"))
            java->native_backend = "nd4j-native";
        if (text_ends(*member, ".jar"))
            strings_add(arena, &target->unchecked, text_format(arena, "the jars inside %s", path));
        if (is_library_name(path_name(*member)) && is_for_this_platform(arena, *member)) {
            PUSH(arena, jar.natives, path_join(arena, mount.folder, *member));
            map_set(arena, &java->natives, path_name(*member), jar.natives.items[jar.natives.count - 1]);
        }
    }
    PUSH(arena, java->jars, jar);
    follow_manifest(scene, target, text_or(manifest, ""), path);
}

/* With both back ends at hand, ND4J takes the one with the higher priority, which by default is CUDA. */
static void choose_backend(struct arena *arena, struct target *target, environment variables)
{
    struct java *java = target->java;
    long long gpu = 100, cpu = 0;
    text_to_integer(environment_get(variables, "BACKEND_PRIORITY_GPU"), &gpu);
    text_to_integer(environment_get(variables, "BACKEND_PRIORITY_CPU"), &cpu);
    java->uses_cuda_backend = java->cuda_backend && (!java->native_backend || gpu >= cpu);
    if (java->cuda_backend || java->native_backend)
        target->description = text_format(arena, "%s; ND4J would use %s", target->description,
                                          java->uses_cuda_backend ? java->cuda_backend : java->native_backend);
}

static const char *read_text(struct arena *arena, const char *path, struct error *error)
{
    return within_size(path, file_size(path), LARGEST_TEXT, error) ? file_read_text(arena, path, error) : NULL;
}

/* The launcher's words: those from variables first, and an @file's in its place. */
static strings launcher_words(struct arena *arena, struct target *target, strings words, environment variables)
{
    strings given = shell_split(arena, environment_get(variables, "JAVA_TOOL_OPTIONS"), variables), all = {0};
    strings_append(arena, &given, shell_split(arena, environment_get(variables, "JDK_JAVA_OPTIONS"), variables));
    strings_append(arena, &given, strings_from(words, 1));
    EACH (word, given) {
        struct error error;
        const char *file = **word == '@' ? read_text(arena, *word + 1, &error) : NULL;
        if (file)
            strings_append(arena, &all, shell_split(arena, file, variables));
        else if (**word == '@')
            PUSH(arena, target->unchecked, text_format(arena, "the options in %s (%s)", *word + 1, error.message));
        else
            PUSH(arena, all, *word);
    }
    return all;
}

void java_from_command(const struct scene *scene, struct target *target, strings words, environment variables)
{
    struct arena *arena = scene->arena;
    struct java *java = target->java = NEW(arena, struct java);
    const char *class_path = environment_get(variables, "CLASSPATH"), *library_path = NULL;
    strings options = launcher_words(arena, target, words, variables);
    bool runs_jar = false;
    size_t i = 0;
    for (; i < options.count && options.items[i][0] == '-'; i++) {
        const char *word = options.items[i], *next = i + 1 < options.count ? options.items[i + 1] : NULL;
        runs_jar |= text_is(word, "-jar");
        class_path = text_matches(word, "-cp -classpath --class-path")
                         ? next
                         : text_or(text_after(word, "--class-path="), class_path);
        library_path = text_or(text_after(word, "-Djava.library.path="), library_path);
        java->temporary_folder = text_or(text_after(word, "-Djava.io.tmpdir="), java->temporary_folder);
        i += text_matches(word, OPTIONS_WITH_VALUE);
    }
    const char *main_jar = runs_jar && i < options.count ? options.items[i] : NULL;
    if (main_jar)
        add_jar(scene, target, main_jar, true);
    strings entries = text_words(arena, main_jar ? NULL : class_path, ":"),
            folders = text_words(arena, library_path, ":");
    EACH (entry, entries) {
        strings jars = store_match(scene->store, path_folder(arena, *entry),
                                   text_is(path_name(*entry), "*") ? "*.[jJ][aA][rR]" : "");
        EACH (jar, jars)
            add_jar(scene, target, text_is(path_name(*entry), "*") ? *jar : *entry, false);
        if (file_is_folder(*entry))
            PUSH(arena, target->unchecked, text_format(arena, "what the classes in %s load", *entry));
    }
    EACH (folder, folders) {
        strings names = store_list(scene->store, *folder);
        EACH (name, names)
            if (is_library_name(*name) && !map_get(&java->natives, *name))
                map_set(arena, &java->natives, *name, path_join(arena, *folder, *name));
        if (names.count)
            PUSH(arena, target->unchecked,
                 text_format(arena, "the libraries in %s that no jar's library needs; give one to doctor to check it",
                             *folder));
    }
    choose_backend(arena, target, variables);
}

void java_from_jar(const struct scene *scene, struct target *target, const char *path)
{
    target->java = NEW(scene->arena, struct java);
    target->run_as = text_format(scene->arena, "java -jar %s", quote_path(scene->arena, path));
    add_jar(scene, target, path, true);
    choose_backend(scene->arena, target, scene->variables);
}

/* Cuts out each stretch from `open` to `close`. */
static const char *without_parts(struct arena *arena, const char *text, const char *open, const char *close)
{
    struct buffer kept = {.arena = arena};
    for (const char *start; (start = strstr(text, open)); text = text_or(text_after(start, close), ""))
        buffer_add(&kept, text, (size_t)(start - text));
    buffer_add(&kept, text, strlen(text));
    return kept.bytes;
}

/* Where the content of the first element of each name starts. */
static struct map elements_of(struct arena *arena, const char *pom)
{
    struct map elements = {0};
    for (const char *tag = pom; (tag = text_after(tag, "<"));) {
        size_t length = strcspn(tag, "<>");
        const char *name = text_slice(arena, tag, length);
        if (tag[length] == '>' && !map_get(&elements, name))
            map_set(arena, &elements, name, tag + length + 1);
    }
    return elements;
}

static const char *written_text(struct arena *arena, const char *start)
{
    const char *end = start ? memchr(start, '<', strnlen(start, LONGEST_POM_VALUE + 1)) : NULL;
    return end ? text_trim(arena, text_slice(arena, start, (size_t)(end - start))) : NULL;
}

/* The first such element's text, with the ${properties} of `pom` filled in. */
static const char *element_text(struct arena *arena, const char *within, const char *name, const struct map *pom)
{
    const char *text = written_text(arena, text_after(within, text_format(arena, "<%s>", name))), *use;
    for (int i = 0; i < MOST_POM_PROPERTIES && (use = text_after(text, "${")) && strlen(text) <= LONGEST_POM_VALUE;
         i++) {
        const char *property = text_slice(arena, use, strcspn(use, "}"));
        text = text_replace(arena, text, text_format(arena, "${%s}", property),
                            text_or(written_text(arena, map_get(pom, property)), ""));
    }
    return text;
}

static void add_fetched_jars(const struct scene *scene, struct target *target, const char *backend, const char *version)
{
    const char *home = text_or(environment_get(scene->variables, "HOME"), "/");
    const char *folder =
        text_format(scene->arena, "%s/.m2/repository/org/nd4j/%s/%s", home, backend, text_or(version, "none"));
    strings jars = store_match(scene->store, folder, "*" OWN_CLASSIFIER ".jar");
    EACH (jar, jars)
        add_jar(scene, target, *jar, false);
}

void java_from_pom(const struct scene *scene, struct target *target, const char *path)
{
    struct arena *arena = scene->arena;
    struct error error;
    const char *text = read_text(arena, path, &error);
    if (!text_has(text, "</project>")) {
        target_add_defect(arena, target,
                          (struct defect){DEFECT_DAMAGED, path_name(path),
                                          text ? text_format(arena, "%s is cut short, or is not a Maven project", path)
                                               : text_copy(arena, error.message),
                                          NULL, true});
        return;
    }
    struct java *java = target->java = NEW(arena, struct java);
    const char *pom = without_parts(arena, text, "<!--", "-->"), *version = NULL;
    const char *declared = without_parts(arena, pom, "<dependencyManagement>", "</dependencyManagement>");
    declared = without_parts(arena, without_parts(arena, declared, "<exclusions>", "</exclusions>"), "<profiles>",
                             "</profiles>");
    struct map elements = elements_of(arena, pom);
    for (const char *start = declared; (start = text_after(start, "<dependency>"));) {
        const char *end = strstr(start, "</dependency>"),
                   *dependency = text_slice(arena, start, end ? (size_t)(end - start) : 0);
        const char *artifact = text_or(element_text(arena, dependency, "artifactId", &elements), "");
        note_backend(arena, java, artifact);
        version = text_starts(artifact, "nd4j-cuda-") ? element_text(arena, dependency, "version", &elements) : version;
        java->brings_cuda |= text_has(artifact, "redist") ||
                             text_has(element_text(arena, dependency, "classifier", &elements), "redist");
        if (!end)
            break;
        start = end;
    }
    if (java->cuda_backend && !java->brings_cuda)
        add_fetched_jars(scene, target, java->cuda_backend, version);
    choose_backend(arena, target, scene->variables);
    java->only_declared = java->uses_cuda_backend && !java->jars.count;
    PUSH(arena, target->unchecked,
         java->cuda_backend || java->native_backend
             ? "the project's other dependencies, its profiles and its parent"
             : "the project's dependencies: none that it names is a back end of ND4J");
}

static struct component *add_component(struct process *process, const char *name, struct version cuda,
                                       components *loaded)
{
    struct arena *arena = process->scene->arena;
    struct component *component = process->component = component_new(arena, COMPONENT_PACKAGE, name);
    struct package *package = NEW(arena, struct package);
    *package = (struct package){
        .name = name, .cuda = cuda, .build_evidence = "the name of ND4J's back end gives its CUDA version"};
    component->package = package;
    PUSH(arena, *loaded, component);
    return component;
}

void java_load(struct process *process, const struct java *java, components *loaded)
{
    struct arena *arena = process->scene->arena;
    process->assumed_symbols = "JNI_* JVM_* JAWT_* JNU_* jio_*";
    process->assumed_libraries = "libjvm.so libjava.so libjawt.so libawt*.so libnet.so libnio.so";
    EACH (jar, java->jars) {
        if (!jar->natives.count)
            continue;
        bool is_cuda_backend = text_has(path_name(jar->path), "nd4j-cuda");
        add_component(process, path_name(jar->path),
                      is_cuda_backend && java->uses_cuda_backend ? java->backend_cuda : (struct version){0}, loaded);
        struct mark mark = process_mark(process);
        EACH (native, jar->natives) {
            bool for_cuda = is_cuda_backend || text_has(*native, "nd4jcuda");
            if (for_cuda && !java->uses_cuda_backend)
                continue;
            /* Of a jar with many libraries, a program loads only those that it asks for. Damage is never meant. */
            bool counts =
                for_cuda || jar->natives.count <= 2 || store_elf(process->scene->store, *native)->state == ELF_DAMAGED;
            load_with_helpers(process, *native, &java->natives, OPEN_LAZY, counts ? NEED_START : NEED_SOME);
        }
        load_later_libraries(process, mark);
        process_rewind(process, mark, false);
    }
    if (java->only_declared) {
        add_component(process, java->cuda_backend, java->backend_cuda, loaded);
        strings stems = text_words(arena, java->brings_cuda ? NULL : "cudart cublas", " ");
        EACH (stem, stems)
            if (library_soname(arena, *stem, java->backend_cuda))
                process_open(process, NULL, library_soname(arena, *stem, java->backend_cuda), OPEN_LAZY, NEED_START);
        load_later_libraries(process, (struct mark){0});
    }
}
