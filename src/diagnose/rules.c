/* The order of the rules, and the commands that several of them suggest. */
#include "diagnose/rules.h"

#include "base/limit.h"
#include "base/path.h"
#include "base/quote.h"

/* A file that is beyond a limit would be no better for being fetched again. */
static void advise_on_limits(struct report *report)
{
    EACH (finding, report->findings)
        if ((*finding)->fault == FAULT_FILE_DAMAGED && text_has((*finding)->summary, THE_LIMIT))
            (*finding)->fix =
                (struct fix){"If the file is sound, split it or make it smaller: berth cannot check it as it is."};
}

struct report diagnose(const struct facts *facts)
{
    static rule *const for_local_machine[] = {diagnose_module,           diagnose_nodes,     diagnose_container,
                                              diagnose_driver_libraries, diagnose_variables, diagnose_nvml_call};
    static rule *const for_target[] = {diagnose_target,   diagnose_loading,   diagnose_packages,
                                       diagnose_gpu_code, diagnose_toolchain, diagnose_startup_file};
    struct report report = {.arena = facts->scene->arena};
    diagnose_hardware(facts, &report);
    for (size_t i = 0; facts->machine->is_local && i < COUNT(for_local_machine); i++)
        for_local_machine[i](facts, &report);
    diagnose_glibc(facts, &report);
    for (size_t i = 0; facts->target && i < COUNT(for_target); i++)
        for_target[i](facts, &report);
    advise_on_limits(&report);
    report_sort(&report);
    return report;
}

const struct package_commands *package_commands_of(const struct machine *machine)
{
    static const struct package_commands all[] = {
        {"*suse*", "sudo zypper install gcc python3-devel", "zypper search --provides",
         "sudo zypper install --force $(rpm -qa --qf '%{NAME}\\n' '*nvidia*')"},
        {"*fedora* *rhel*", "sudo dnf install gcc python3-devel", "dnf provides",
         "sudo dnf distro-sync '*nvidia*' && sudo dnf reinstall '*nvidia*'"},
        {"*debian* *ubuntu*", "sudo apt install gcc python" PYTHON_SERIES "-dev", "apt-file search",
         "sudo apt install --reinstall $(dpkg-query -Wf '${db:Status-Abbrev}${Package}\\n' '*nvidia*' | "
         "sed -n 's/^ii //p')"},
        /* The driver may be the AUR's, which pacman cannot fetch. */
        {"arch* *[[:blank:]]arch*", "sudo pacman -S --needed gcc python", "pacman -F"},
        {"*gentoo*", .reinstall_driver = "sudo emerge --oneshot x11-drivers/nvidia-drivers"},
        {NULL},
    };
    const struct package_commands *commands = all;
    while (commands->distributions && !text_matches(machine->distribution, commands->distributions))
        commands++;
    return commands;
}

void suggest_driver_plan(struct finding *found)
{
    finding_command(found, "berth driver plan");
    found->fix.needs_root = true; /* for the steps that it prints */
}

void suggest_plain_folder(struct finding *found, const char *folder, const char *list, const char *obstacle)
{
    finding_fix(found, "rename %s, or link to it: %s cannot hold a path with %s", folder, list, obstacle);
    found->fix.command = NULL;
    found->fix.needs_root = false;
}

void suggest_kernel_path(struct finding *found, const char *folder)
{
    const char *escaped = text_replace(found->arena, text_replace(found->arena, folder, "\\", "\\\\"), "\"", "\\\"");
    finding_fix(found, "add \"env\": {\"LD_LIBRARY_PATH\": \"%s\"} to the kernel's kernel.json", escaped);
}

const char *command_without_entry(const struct facts *facts, const char *variable, const char *entry)
{
    struct arena *arena = facts->scene->arena;
    strings kept = {0}, entries = text_words(arena, environment_get(facts->variables, variable), ":");
    EACH (other, entries)
        if (!text_is(path_tidy(arena, *other), path_tidy(arena, entry)) && !text_is(*other, facts->scene->link_folder))
            PUSH(arena, kept, *other);
    if (!kept.count)
        return text_format(arena, "unset %s", variable);
    return text_format(arena, "export %s=%s", variable, quote_shell(arena, strings_join(arena, kept, ":")));
}
