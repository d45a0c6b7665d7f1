/* Symbol versions and symbols. Only whether a definition exists matters here, and not which one wins. */
#include "inspect/loader/binding.h"

#include "compat/libraries.h"
#include "inspect/machine/machine.h"

#define SYMBOLS_KEPT 8

/* The machine being planned for has its own copies of the system's libraries, built for its own glibc. */
static bool belongs_to_system(const struct process *process, const struct library *library)
{
    /* A virtual environment's python is a link to the system's. The program's origin is where it really is. */
    if (library == process->program && text_matches(library->origin, "/usr/bin /bin"))
        return true;
    return library->route == ROUTE_CACHE || library->route == ROUTE_DEFAULT ||
           text_matches(library->path, "/lib/* /lib64/* /usr/bin/* /bin/* /usr/lib/python*/lib-dynload/*");
}

static bool uses_other_glibc(const struct process *process, const struct elf_version_need *version)
{
    return process->scene->machine->glibc_given && !process->glibc && is_glibc_library(version->file) &&
           text_matches(version->name, "GLIBC_[0-9]*");
}

static bool has_version(const struct process *process, const struct library *user, const struct library *provider,
                        const struct elf_version_need *version)
{
    if (uses_other_glibc(process, version))
        return (belongs_to_system(process, user) && !is_cuda_library(user->name)) ||
               !version_below(process->scene->machine->glibc, version_parse(text_after(version->name, "GLIBC_")));
    /* A library with no versions at all draws only a warning from the loader. */
    return version->weak || !provider->elf->version_names.count || elf_defines_version(provider->elf, version->name);
}

static struct version number_in(const char *version_name)
{
    return version_parse(version_name + strcspn(version_name, "0123456789"));
}

bool bind_versions(struct process *process, struct library *user, enum need need)
{
    struct component *component = process->component;
    size_t first = component->problems.count;
    EACH (version, user->elf->version_needs) {
        struct library *provider = process_find(process, version->file);
        if (!provider || !provider->elf || provider->elf->state != ELF_SOUND ||
            has_version(process, user, provider, version))
            continue;
        struct problem *known = NULL;
        for (size_t i = first; i < component->problems.count; i++)
            known = component->problems.items[i].library == provider ? &component->problems.items[i] : known;
        if (!known)
            PUSH(process->scene->arena, component->problems,
                 {.kind = PROBLEM_VERSION, .need = need, .library = provider, .user = user, .version = version->name});
        else if (version_below(number_in(known->version), number_in(version->name)))
            known->version = version->name;
    }
    return component->problems.count == first;
}

static bool scope_has(libraries scope, const struct elf *elf)
{
    EACH (library, scope)
        if ((*library)->elf == elf)
            return true;
    return false;
}

/* A file that was satisfied once is satisfied wherever the same providers are in reach. */
static bool known_to_bind(const struct elf *elf, libraries needs, libraries scope)
{
    EACH (provider, elf->providers)
        if (!scope_has(needs, *provider) && !scope_has(scope, *provider))
            return false;
    return elf->providers_known;
}

static bool has_provider(const struct elf *user, const struct symbol *symbol)
{
    EACH (provider, user->providers)
        if (elf_find_symbol(*provider, symbol))
            return true;
    return false;
}

static bool find_provider(struct arena *arena, struct elf *user, libraries scope, const struct symbol *symbol)
{
    EACH (library, scope) {
        if ((*library)->elf && (*library)->elf != user && elf_find_symbol((*library)->elf, symbol)) {
            PUSH(arena, user->providers, (*library)->elf);
            return true;
        }
    }
    return false;
}

/* The library of another machine's driver that would define the symbol, were it here to be read. */
static struct library *driver_elsewhere(libraries scope, const struct symbol *symbol)
{
    EACH (library, scope)
        if ((*library)->route == ROUTE_ELSEWHERE &&
            text_matches(symbol->name, text_starts((*library)->name, "libcuda.") ? "cu[A-Z]*" : "nvml* Nv* cuvid*"))
            return *library;
    return NULL;
}

static bool defined_elsewhere(const struct process *process, libraries scope, const struct symbol *symbol)
{
    if (text_matches(symbol->name, text_or(process->assumed_symbols, "")) ||
        (symbol->version && uses_other_glibc(process, symbol->version)))
        return true;
    return driver_elsewhere(scope, symbol) &&
           !version_below(process->scene->machine->level.cuda, cuda_of_driver_call(symbol->name));
}

void bind_symbols(struct process *process, struct library *user, libraries scope, bool lazily, enum need need)
{
    struct arena *arena = process->scene->arena;
    struct elf *elf = user->elf;
    /* A part of the scope, and as a rule the only part that need be searched. */
    libraries needs = {user->needs.items, user->needs.count};
    if (known_to_bind(elf, needs, scope))
        return;
    elf->providers.count = 0;
    elf->providers_known = true;

    struct problem problem = {.kind = PROBLEM_SYMBOL, .need = need, .user = user, .at_first_call = lazily};
    struct import_cursor cursor = {0};
    struct arena scratch = {0};
    const unsigned char *bindings = NULL;
    for (struct symbol symbol; elf_next_import(elf, &cursor, &symbol);) {
        if (has_provider(elf, &symbol) || find_provider(arena, elf, needs, &symbol) ||
            find_provider(arena, elf, scope, &symbol))
            continue;
        elf->providers_known = false;
        if (defined_elsewhere(process, scope, &symbol))
            continue;
        if (problem.symbols.count < SYMBOLS_KEPT) {
            bindings = bindings ? bindings : elf_import_bindings(&scratch, elf);
            enum binding binding = bindings[symbol.index];
            if (binding == BOUND_NEVER)
                continue;
            problem.at_first_call &= binding == BOUND_AT_FIRST_CALL;
            PUSH(arena, problem.symbols, symbol);
        }
        problem.symbol_count++;
        if (!problem.library && symbol.version)
            problem.library = process_find(process, symbol.version->file);
        else if (!problem.library && text_matches(symbol.name, "cu[A-Z]*"))
            problem.library = process_find(process, "libcuda.so.1");
    }
    arena_free(&scratch);
    if (problem.symbol_count)
        PUSH(arena, process->component->problems, problem);
}
