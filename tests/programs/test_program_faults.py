"""Each way in which a program fails to load: shown with the real loader, named by doctor, and mended by run."""

import pytest
from program_checks import APP, assert_fails, assert_mended, assert_stopped, command_of, paths_in, put

from support.binaries import library, program
from support.cards import GTX_1650, H100
from support.fatbin import linked
from support.machine import LIBRARIES, VERSION
from support.rig import WORK

TOOLKIT = "/usr/local/cuda-12.4/lib64"
CUDART = {"libcudart.so.12": ["cudaMalloc"]}
OPENS_DRIVER = {
    "source": "#include <dlfcn.h>",
    "main": 'void *driver = dlopen("libcuda.so.1", RTLD_NOW); int (*init)(int) = dlsym(driver, "cuInit");'
    'if (init(0)) return fprintf(stderr, "error %d\\n", init(0))',
    "flags": ["-ldl"],
}


def put_library(rig, folder, name, *defines, **options):
    return put(rig, f"{folder}/{name}", library(name, defines, **options))


def test_a_healthy_program_is_left_alone(rig):
    put(rig, APP, program(CUDART, runpath=TOOLKIT, fatbin=linked("sm_90")))
    cudart = put_library(rig, TOOLKIT, "libcudart.so.12", "cudaMalloc")
    report = rig.doctor(APP)
    report.assert_clean()
    assert paths_in(report)["libcudart.so.12"] == cudart
    assert paths_in(report)["libcuda.so.1"] == f"{LIBRARIES}/libcuda.so.1"
    assert "libnvidia-ptxjitcompiler.so.1" in paths_in(report) and "libnvidia-ml.so.1" not in paths_in(report)
    done = rig.berth("run", "--", APP).expect()
    assert (done.out, done.err) == ("ran\n", "")


@pytest.mark.parametrize(
    ("folder", "env"),
    [
        (TOOLKIT, {}),
        (f"{WORK}/my cuda/lib64", {"CUDA_HOME": f"{WORK}/my cuda"}),
        (f"{WORK}/conda/lib", {"CONDA_PREFIX": f"{WORK}/conda"}),
        (f"{WORK}/v/lib/python3.11/site-packages/nvidia/cuda_runtime/lib", {"VIRTUAL_ENV": f"{WORK}/v"}),
    ],
)
def test_a_library_that_is_installed_and_not_searched(rig, folder, env):
    put(rig, APP, program(CUDART))
    cudart = put_library(rig, folder, "libcudart.so.12", "cudaMalloc")
    assert_fails(rig, "libcudart.so.12: cannot open shared object file", env)
    report = rig.doctor(APP, env=env)
    found = report.cause("lib-not-on-path")
    assert cudart in found.evidence and found.automatic and not found.needs_root
    assert paths_in(report)["libcudart.so.12"] is None
    assert folder in assert_mended(rig, env).err
    assert rig.run("sh", "-c", command_of(report, "lib-not-on-path"), env=env).expect().out == "ran\n"


def test_without_a_gpu_the_libraries_are_still_checked_and_mended(make_rig):
    rig = make_rig()
    put(rig, APP, program(CUDART))
    put_library(rig, TOOLKIT, "libcudart.so.12", "cudaMalloc")
    report = rig.doctor(APP)
    assert report.finding("no-gpu", "note") and report.cause("lib-not-on-path").automatic
    assert_mended(rig)


@pytest.mark.parametrize("search", ["rpath", "runpath"])
def test_a_repair_brings_what_a_library_finds_beside_itself(rig, search):
    put(rig, APP, program({"libcublas.so.12": ["gemm"]}))
    put_library(rig, TOOLKIT, "libcublas.so.12", "gemm", needs={"libpart.so.3": ["part"]}, **{search: "$ORIGIN/parts"})
    put_library(rig, f"{TOOLKIT}/parts", "libpart.so.3", "part")
    assert_fails(rig, "libcublas.so.12")
    assert_mended(rig)


def test_a_repair_brings_what_nvrtc_opens_beside_itself(rig):
    opens = 'void *dlopen(const char *, int); int builtins(void) { return !!dlopen("libnvrtc-builtins.so.12.4", 2); }'
    put(rig, APP, program({"libnvrtc.so.12": ["builtins"]}, main="if (!builtins()) return 1"))
    put_library(rig, TOOLKIT, "libnvrtc.so.12", source=opens, runpath="$ORIGIN")
    put_library(rig, TOOLKIT, "libnvrtc-builtins.so.12.4")
    assert_fails(rig, "libnvrtc.so.12")
    assert_mended(rig)


@pytest.mark.parametrize("search", ["LD_LIBRARY_PATH", "rpath"])
def test_an_older_copy_that_loads_first(rig, search):
    old, name = f"{WORK}/old", "libnvJitLink.so.12"
    put_library(rig, old, name, "link_12_1@libnvJitLink.so.12")
    right = put_library(rig, TOOLKIT, name, "link_12_4@libnvJitLink.so.12")
    path, env = ({"rpath": f"{old}:{TOOLKIT}"}, {}) if search == "rpath" else ({"runpath": TOOLKIT}, {search: old})
    put(rig, APP, program({name: ["link_12_4@libnvJitLink.so.12"]}, **path))
    assert_fails(rig, "undefined symbol: link_12_4", env)
    found = rig.doctor(APP, env=env).cause("lib-shadowed")
    assert old in found.evidence and right in found.evidence and "link_12_4" in found.evidence and found.automatic
    assert_mended(rig, env)
    plan = rig.berth("run", "--dry-run", "--json", "--", APP, env=env).expect().json
    assert ("LD_PRELOAD" in plan["environment"]) == (search == "rpath")


def test_a_repair_that_would_break_another_library_is_dropped(rig):
    name, env = "libnccl.so.2", {"LD_LIBRARY_PATH": f"{WORK}/old"}
    put_library(rig, f"{WORK}/old", name, "only_old")
    put_library(rig, TOOLKIT, name, "only_new")
    put_library(rig, WORK, "libuser.so", "use", needs={name: ["only_old"]}, flags=["-Wl,-z,now"])
    put(rig, APP, program({name: ["only_new"], "libuser.so": ["use"]}, runpath=f"{WORK}:{TOOLKIT}"))
    assert_fails(rig, "only_new", env)
    assert not rig.doctor(APP, env=env).cause("lib-shadowed").automatic
    assert rig.berth("run", "--force", "--dry-run", "--json", "--", APP, env=env).json["repairs"] == []


def test_another_version_is_never_linked_under_the_needed_name(rig):
    put(rig, APP, program({"libcudart.so.11.0": ["cudaMalloc"]}))
    other = put_library(rig, TOOLKIT, "libcudart.so.12", "cudaMalloc")
    rig.files.link(f"{TOOLKIT}/libcudart.so.11.0", "libcudart.so.12")
    assert_fails(rig, "libcudart.so.11.0")
    found = rig.doctor(APP).cause("cuda-lib-version-absent")
    assert TOOLKIT in found.evidence and other not in found.fix and "ln " not in found.fix and not found.automatic
    assert_stopped(rig, "libcudart.so.11.0")


@pytest.mark.parametrize(
    ("name", "module"),
    [("libcudart.so.12", "cuda/12.4"), ("libcudart.so.11.0", "cuda/11.8"), ("libcudnn.so.8", "cudnn/8.9")],
)
def test_the_module_to_load(rig, name, module):
    for file in ("cuda/11.8", "cuda/12.1", "cuda/12.4.lua", "cuda/13.0", "cudnn/8.9", "cudnn/9.1"):
        rig.files.write(f"{WORK}/modules/{file}", "#%Module\n")
    put(rig, APP, program([name]))
    report = rig.doctor(APP, env={"MODULEPATH": f"{WORK}/modules"})
    assert command_of(report, "cuda-lib-version-absent") == f"module load {module}"


@pytest.mark.parametrize("name", ["libnvrtc.so", "libcuda.so"])
def test_a_bare_name_that_only_exists_with_a_version(rig, name):
    put(rig, APP, program([name]))
    put_library(rig, TOOLKIT, "libnvrtc.so.12")
    rig.files.remove(f"{LIBRARIES}/libcuda.so")
    rig.search(LIBRARIES, TOOLKIT)
    assert_fails(rig, f"{name}: cannot open")
    assert rig.doctor(APP).cause("unversioned-so-missing").automatic
    assert_mended(rig)


def test_an_old_libstdcxx(rig):
    name, env = "libstdc++.so.6", {"LD_LIBRARY_PATH": f"{WORK}/old"}
    put(rig, APP, program({name: ["fresh@GLIBCXX_3.4.99"]}))
    put_library(rig, f"{WORK}/old", name, "stale@GLIBCXX_3.4.19")
    assert_fails(rig, "GLIBCXX_3.4.99' not found", env)
    found = rig.doctor(APP, env=env).cause("libstdcxx-too-old")
    assert "GLIBCXX_3.4.99" in found.evidence and "libstdcxx-ng" in found.fix and not found.automatic
    put_library(rig, f"{WORK}/conda/lib", name, "fresh@GLIBCXX_3.4.99")
    assert_mended(rig, {**env, "CONDA_PREFIX": f"{WORK}/conda"})


def test_a_library_that_needs_a_newer_glibc(rig):
    put_library(rig, WORK, "libnew.so", needs={"libc.so.6": ["one@GLIBC_2.98", "two@GLIBC_2.99"]})
    put(rig, APP, program(["libnew.so"], runpath="$ORIGIN"))
    assert_fails(rig, "GLIBC_2.99' not found")
    found = rig.doctor(APP).cause("glibc-too-old")
    assert "libnew.so" in found.facts and "GLIBC_2.99" in found.summary and not found.automatic
    assert_stopped(rig, "GLIBC_2.99")


@pytest.mark.parametrize(("glibc", "fits"), [("2.17", False), ("2.31", False), ("2.32", True), ("2.39", True)])
def test_the_glibc_of_another_machine(rig, glibc, fits):
    path = put_library(rig, WORK, "libnew.so", needs={"libc.so.6": ["&__libc_single_threaded@GLIBC_2.32"]})
    report = rig.doctor("--driver", "535.104.05", "--gpu", "A100", "--glibc", glibc, path)
    assert [found.id for found in report.errors] == ([] if fits else ["glibc-too-old"])


def test_a_link_to_a_system_program_means_that_machines_own(rig):
    rig.files.link(APP, "/usr/bin/true")
    rig.doctor("--driver", "535.104.05", "--gpu", "A100", "--glibc", "2.17", APP).assert_clean()


def test_a_hosts_gl_library_that_is_too_new_for_the_image(rig):
    bound, name = "/.singularity.d/libs", "libGLdispatch.so.0"
    rig.files.make_folder("/.singularity.d")
    rig.remove_libraries()
    rig.install_libraries(bound)
    put_library(rig, bound, name, needs={"libc.so.6": ["fresh@GLIBC_2.99"]})
    put_library(rig, "/opt/image", name)
    rig.search("/opt/image")
    put(rig, APP, program([name], **OPENS_DRIVER))
    env = {"LD_LIBRARY_PATH": bound}
    assert_fails(rig, f"GLIBC_2.99' not found (required by {bound}/{name})", env)
    assert rig.doctor(APP, env=env).cause("glibc-too-old").automatic
    assert_mended(rig, env)


@pytest.mark.parametrize("search", ["LD_LIBRARY_PATH", "rpath"])
def test_a_private_glibc(rig, search):
    private = put_library(rig, f"{WORK}/glibc", "libc.so.6", "old@GLIBC_2.2.5")
    env = {} if search == "rpath" else {search: f"{WORK}/glibc"}
    put(rig, APP, program(rpath="" if env else f"{WORK}/glibc"))
    assert_fails(rig, private, env)
    found = rig.doctor(APP, env=env).cause("glibc-mixed")
    assert private in found.evidence and found.automatic == bool(env)
    assert_mended(rig, env) if env else assert_stopped(rig, "glibc")


def test_a_library_on_a_noexec_mount(rig, as_root):
    put_library(rig, WORK, "libp.so.1", "work")
    put(rig, APP, program({"libp.so.1": ["work"]}, runpath=f"{WORK}/scratch"))
    mounted = 'mkdir -p scratch && mount -t tmpfs -o noexec none scratch && mv libp.so.1 scratch && ./app; exec "$@"'
    done = rig.run("unshare", "-m", "sh", "-c", mounted, "sh", "berth", "doctor", "--json", APP).expect(1)
    assert "failed to map segment from shared object" in done.err
    assert done.json["findings"][0]["id"] == "noexec-mount" and "scratch/libp.so.1" in str(done.json["findings"][0])


def test_a_library_that_is_nowhere(rig):
    put(rig, APP, program(["libsndfile.so.99"]))
    assert_fails(rig, "libsndfile.so.99")
    found = rig.doctor(APP).cause("library-missing")
    assert "libsndfile.so.99" in found.summary and "libsndfile.so.99" in found.fix
    assert_stopped(rig, "libsndfile.so.99")
    assert "cannot open shared object" in rig.berth("run", "--force", "--", APP).expect(127).err


def test_a_loader_that_does_not_exist(rig):
    put(rig, APP, program(flags=["-Wl,--dynamic-linker=/opt/gone/ld.so"]))
    rig.run("sh", "-c", APP).expect(127)
    assert "/opt/gone/ld.so" in rig.doctor(APP).cause("library-missing").summary


@pytest.mark.parametrize("linked_to_it", [True, False])
def test_a_stub_that_the_programs_rpath_reaches(rig, linked_to_it):
    stub = library("libcuda.so.1", source='const char *text = "stub version"; int cuInit(int flags) { return 34; }')
    put(rig, f"{TOOLKIT}/stubs/libcuda.so", stub)
    rig.files.link(f"{TOOLKIT}/stubs/libcuda.so.1", "libcuda.so")
    needs = ["libcuda.so.1"] if linked_to_it else []
    put(rig, APP, program(needs, rpath=f"{TOOLKIT}/stubs", fatbin=linked("sm_90"), **OPENS_DRIVER))
    assert_fails(rig, "error 34")
    found = rig.doctor(APP).cause("wrong-libcuda")
    assert "stubs" in found.facts and "RPATH" in found.facts and found.automatic
    assert_mended(rig)


@pytest.mark.parametrize("card", [H100, GTX_1650], ids=["data-centre", "GeForce"])
def test_a_compat_driver_is_used_only_where_it_fits(make_rig, card):
    rig = make_rig(card, version="535.104.05")
    for part in ("libcuda", "libnvidia-ptxjit", "libnvidia-nvvm", "libnvidia-gpucomp"):
        rig.install_libraries("/usr/local/cuda-13.0/compat", only=part)
    put_library(rig, WORK, "libcudart.so.13")
    check = (
        'int version; ((int (*)(int *))dlsym(driver, "cuDriverGetVersion"))(&version); if (version < 13000) return 35'
    )
    options = {**OPENS_DRIVER, "main": f"{OPENS_DRIVER['main']}; {check}"}
    put(rig, APP, program(["libcudart.so.13"], runpath="$ORIGIN", fatbin=linked("sm_75", "sm_90"), **options))
    rig.run(APP).expect(35)
    assert rig.doctor(APP).cause("driver-too-old").automatic == (card is H100)
    if card is H100:
        assert VERSION in assert_mended(rig).err
    else:
        assert_stopped(rig, "CUDA 13")


def test_a_working_job_keeps_a_library_that_lacks_what_it_never_calls(rig):
    put(rig, "/opt/old/libown.so.1", library("libown.so.1", ["work"]))
    put(rig, f"{WORK}/lib/libown.so.1", library("libown.so.1", ["work", "rare"]))
    put(rig, f"{WORK}/lib/libuser.so", library("libuser.so", ["use"], needs={"libown.so.1": ["rare"]}))
    put(rig, APP, program({"libown.so.1": ["work"], "libuser.so": []}, runpath="$ORIGIN/lib"))
    env = {"LD_LIBRARY_PATH": "/opt/old"}
    assert not rig.doctor(APP, env=env).finding("lib-shadowed").automatic
    done = rig.berth("run", "--", APP, env=env).expect()
    assert done.out == rig.run(APP, env=env).out == "ran\n" and "repair" not in done.err
