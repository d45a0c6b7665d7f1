/* Rules about what a job needs to compile, at its build or while it runs. */
#include "base/path.h"
#include "base/quote.h"
#include "diagnose/program/advice.h"
#include "inspect/program/java.h"

static const struct component *component_named(const struct facts *facts, const char *name)
{
    EACH (component, facts->program.components)
        if ((*component)->package && (*component)->package->framework && text_is((*component)->name, name) &&
            !(*component)->package->is_cpu_only)
            return *component;
    return NULL;
}

static bool is_nvcc(const struct target *target)
{
    return target->path && text_is(path_name(target->path), "nvcc");
}

/* A toolkit of another version harms nothing until something is compiled. */
static enum severity severity_when_compiling(const struct facts *facts)
{
    EACH (word, facts->target->arguments)
        if (text_matches(path_name(*word), "setup.py install wheel build develop"))
            return SEVERITY_WARNING;
    return SEVERITY_NOTE;
}

static void check_nvcc(const struct facts *facts, struct report *report)
{
    const struct toolchain *tools = &facts->program.toolchain;
    const struct component *torch = component_named(facts, "torch");
    struct version nvcc = tools->nvcc.version, wanted = torch ? torch->package->cuda : (struct version){0};
    bool two = tools->path_nvcc.version.count && nvcc.count && tools->path_nvcc.version.part[0] != nvcc.part[0];
    if (!wanted.count || !nvcc.count || (nvcc.part[0] == wanted.part[0] && !two))
        return;
    const struct tool *odd = nvcc.part[0] != wanted.part[0] ? &tools->nvcc : &tools->path_nvcc;
    struct finding *found =
        report_about(report, torch, severity_when_compiling(facts), FAULT_TOOLCHAIN_MISMATCH, NEED_SOME);
    finding_summary(found,
                    "nvcc is CUDA %s and torch is built for %s, so building an extension for it will fail; running "
                    "does not need nvcc",
                    version_text(report->arena, odd->version), version_text(report->arena, wanted));
    finding_evidence(found, "a build uses %s%s", tools->nvcc.path,
                     two ? text_format(report->arena, ", while PATH has %s", tools->path_nvcc.path) : "");
    finding_fix(found, "before building, point CUDA_HOME and PATH at a CUDA %d toolkit; this one needs no root",
                wanted.part[0]);
    finding_command(found, "conda install -c conda-forge cuda-nvcc cuda-version=%s",
                    version_text(report->arena, wanted));
}

static void check_gcc(const struct facts *facts, struct report *report)
{
    const struct toolchain *tools = &facts->program.toolchain;
    const struct target *target = facts->target;
    if (!tools->newest_gcc || tools->gcc.version.part[0] <= tools->newest_gcc ||
        (!is_nvcc(target) && !component_named(facts, "torch")))
        return;
    bool compiles = is_nvcc(target) && !strings_have(target->arguments, "--version") &&
                    !strings_have(target->arguments, "-V") &&
                    !text_has(strings_join(report->arena, target->arguments, " "), "allow-unsupported-compiler");
    struct finding *found =
        report_add(report, compiles ? SEVERITY_ERROR : severity_when_compiling(facts), FAULT_TOOLCHAIN_MISMATCH, "gcc");
    found->scope = SCOPE_PACKAGE;
    finding_summary(found, "gcc %d is too new for this nvcc, which takes gcc %d at most", tools->gcc.version.part[0],
                    tools->newest_gcc);
    finding_evidence(found, "the limit is in crt/host_config.h of %s, and the compiler is %s", tools->nvcc.path,
                     tools->gcc.path);
    finding_fix(found,
                tools->fitting_gcc ? "have nvcc use the older one that is installed"
                                   : "install gcc %d, and name it to nvcc with -ccbin",
                tools->newest_gcc);
    if (tools->fitting_gcc)
        finding_command(found, "export NVCC_PREPEND_FLAGS=%s",
                        quote_shell(report->arena, text_format(report->arena, "-ccbin=%s", tools->fitting_gcc)));
    else
        finding_command(found, "conda install -c conda-forge gxx=%d", tools->newest_gcc);
}

static void check_triton(const struct facts *facts, struct report *report)
{
    const struct toolchain *tools = &facts->program.toolchain;
    const struct component *triton = component_named(facts, "triton");
    if (!triton || (tools->has_c_compiler && !tools->missing_python_header))
        return;
    struct finding *found = report_about(report, triton, SEVERITY_WARNING, FAULT_JIT_TOOLCHAIN_MISSING, NEED_SOME);
    const char *version = version_text(report->arena, facts->target->python->version);
    finding_summary(
        found, "Triton, and so torch.compile, will fail: it builds a small C module at run time, and there is no %s",
        tools->has_c_compiler ? "Python.h" : "C compiler");
    if (!tools->has_c_compiler)
        finding_evidence(found, "CC is not set, and PATH has neither gcc nor clang");
    if (tools->missing_python_header)
        finding_evidence(found, "%s does not exist", tools->missing_python_header);
    finding_fix(
        found,
        "install a compiler and Python's headers; without root, a Python from uv or conda brings its own headers");
    const char *install = package_commands_of(facts->machine)->install_compiler;
    if (install)
        finding_command(found, "%s", text_replace(report->arena, install, PYTHON_SERIES, version));
}

static void check_xla(const struct facts *facts, const struct component *framework, struct report *report)
{
    const struct toolchain *tools = &facts->program.toolchain;
    struct version cuda = framework ? framework->package->cuda : (struct version){0};
    if (!cuda.count || version_below(cuda, VERSION(11, 0)))
        return;
    const char *wheel =
        addition_command(facts, cuda.part[0] >= 13 ? "nvidia-cuda-nvcc"
                                                   : text_format(report->arena, "nvidia-cuda-nvcc-cu%d", cuda.part[0]));
    if (tools->xla_ptxas.version.count && tools->xla_ptxas.version.part[0] < cuda.part[0]) {
        struct finding *found = report_about(report, framework, SEVERITY_WARNING, FAULT_TOOLCHAIN_MISMATCH, NEED_SOME);
        finding_summary(found, "the ptxas that %s finds is from CUDA %s, and it is built for CUDA %d", framework->name,
                        version_text(report->arena, tools->xla_ptxas.version), cuda.part[0]);
        finding_evidence(found, "it is %s", tools->xla_ptxas.path);
        found->fix = (struct fix){"install NVIDIA's wheel of the compiler, which it looks for first", wheel};
    }
    if (tools->xla_has_libdevice && tools->xla_ptxas.path)
        return;
    /* Some builds have libdevice inside them. One that lies straight in lib/ is known not to be found. */
    bool certain = !tools->xla_has_libdevice && text_ends(tools->spare_libdevice, "/lib/libdevice.10.bc");
    struct finding *found = report_about(report, framework, certain ? SEVERITY_ERROR : SEVERITY_WARNING,
                                         FAULT_JIT_TOOLCHAIN_MISSING, NEED_GPU);
    found->library = tools->xla_has_libdevice ? "ptxas" : "libdevice.10.bc";
    finding_summary(found, "%s lists the GPU and then fails to compile for it: XLA does not find %s", framework->name,
                    found->library);
    finding_evidence(found, "it is in none of XLA_FLAGS's folder, NVIDIA's wheels and /usr/local/cuda");
    found->fix = (struct fix){"install NVIDIA's wheel of the compiler", wheel};
    const char *spare = tools->xla_has_libdevice ? tools->spare_ptxas : tools->spare_libdevice;
    if (!spare)
        return;
    finding_evidence(found, "there is one at %s", spare);
    finding_repair(found, "showing XLA %s", spare);
    PUSH(report->arena, found->repair->links,
         {tools->xla_has_libdevice ? "bin/ptxas" : "xla/nvvm/libdevice/libdevice.10.bc", spare});
    if (!tools->xla_has_libdevice)
        finding_edit(found, EDIT_APPEND, "XLA_FLAGS", "--xla_gpu_cuda_data_dir=" LINK_FOLDER "/xla");
}

static void check_temporary_folder(const struct facts *facts, struct report *report)
{
    const struct toolchain *tools = &facts->program.toolchain;
    const struct java *java = facts->target->java;
    if (!tools->noexec_temporary)
        return;
    bool unpacks = java ? java->natives.count != 0 : component_named(facts, "triton") != NULL;
    struct finding *found = report_add(report, unpacks || !facts->target->is_default ? SEVERITY_WARNING : SEVERITY_NOTE,
                                       FAULT_NOEXEC_MOUNT, tools->noexec_temporary);
    found->scope = SCOPE_PACKAGE;
    finding_summary(found, "%s is mounted noexec, so libraries that %s there will not load", tools->noexec_temporary,
                    !unpacks ? "a program unpacks"
                    : java   ? "Java unpacks"
                             : "torch.compile builds");
    finding_evidence(found, "the loader would give \"failed to map segment from shared object\"");
    finding_fix(found, "use another folder for temporary files");
    if (!tools->spare_temporary)
        return;
    const char *name = java ? "JAVA_TOOL_OPTIONS" : "TMPDIR",
               *value = java ? text_format(report->arena, "-Djava.io.tmpdir=%s", tools->spare_temporary)
                             : tools->spare_temporary;
    finding_command(found, "export %s=%s", name, quote_shell(report->arena, value));
    /* Any other job may be better off with its temporary files where they are. */
    if (unpacks) {
        finding_repair(found, "putting temporary files in %s, as %s is mounted noexec", tools->spare_temporary,
                       tools->noexec_temporary);
        finding_edit(found, java ? EDIT_APPEND : EDIT_SET, name, value);
    }
}

void diagnose_toolchain(const struct facts *facts, struct report *report)
{
    check_nvcc(facts, report);
    check_gcc(facts, report);
    check_triton(facts, report);
    check_xla(facts, component_named(facts, "tensorflow"), report);
    check_xla(facts, component_named(facts, "jax"), report);
    check_temporary_folder(facts, report);
}
