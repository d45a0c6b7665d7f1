"""Any extension module: on top of its framework, against the C and C++ runtimes, and what `run` makes of a fault."""

import pytest

from support.binaries import as_foreign, library, program
from support.python_frameworks import extension_files
from support.python_job import command_of, library_named
from support.python_layout import SUFFIX, VERSION, make_conda, python_module

FREE_THREADED = SUFFIX.replace(f"-{VERSION.replace('.', '')}-", f"-{VERSION.replace('.', '')}t-")
OLD_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationESs"
THREAD = {"libstdc++.so.6": ["_ZNSt6thread6_StateD2Ev@GLIBCXX_3.4.22"]}


def install_sample(environment, content=None, **options):
    module = python_module("_native", **options) if content is None else content
    files = {"sample/__init__.py": "from . import _native\n", f"sample/_native{SUFFIX}": module}
    environment.install("sample", "1.0", files)


def test_an_extension_counts_on_torch_being_loaded(torch):
    torch.install("flash_attn", "2.7.4", extension_files())
    torch.fails("import flash_attn_cuda", "libc10.so: cannot open")
    torch.run("import flash_attn").expect()
    torch.doctor().assert_clean()
    alone = torch.rig.doctor(f"{torch.site}/flash_attn_cuda{SUFFIX}")
    alone.assert_clean()
    assert library_named(alone, "libc10.so")["path"] == f"{torch.site}/torch/lib/libc10.so"


@pytest.mark.parametrize(("first_line", "requires"), [("import torch", []), ("from . import ops", ["torch>=2.4"])])
def test_a_module_counts_on_torchs_cuda_without_linking_to_torch(torch, first_line, requires):
    files = {
        "kernels/__init__.py": f"{first_line}\nfrom . import _native\n",
        "kernels/ops.py": "import torch\n",
        f"kernels/_native{SUFFIX}": python_module("_native", needs=["libcudart.so.12"]),
    }
    torch.install("kernels", "1.0", files, requires)
    torch.run("import kernels").expect()
    torch.doctor().assert_clean()


def test_an_extension_built_against_another_torch(torch):
    torch.install("flash_attn", "2.7.4", extension_files(symbol=OLD_ABI))
    torch.fails("import flash_attn", f"undefined symbol: {OLD_ABI}")
    found = torch.doctor().cause("abi-mismatch")
    assert OLD_ABI in found.evidence and "torch is 2.6.0" in found.evidence and not found.automatic
    assert command_of(found).endswith("--no-build-isolation --no-binary flash_attn flash_attn")


@pytest.mark.parametrize("change", [{"symbol": OLD_ABI}, {"cudart": "libcudart.so.13"}], ids=["torch", "cuda"])
def test_torchvision_comes_from_the_index_of_its_torch(torch, change):
    torch.install("torchvision", "0.20.1", extension_files("torchvision", **change))
    arguments = "--force-reinstall torch==2.6.0 torchvision --index-url https://download.pytorch.org/whl/cu124"
    assert [command_of(error) for error in torch.doctor().errors] == [f"{torch.pip} install {arguments}"]


def test_an_extension_for_another_cuda_major(torch):
    torch.install("vllm", "0.20.0", extension_files("vllm", cudart="libcudart.so.13"))
    torch.fails("import vllm", "libcudart.so.13: cannot open")
    found = torch.doctor().cause("cuda-lib-version-absent")
    assert "libcudart.so.12" in found.evidence and "vllm is built for CUDA 13 and torch for CUDA 12" in found.fix
    assert "repair" not in torch.under_berth("import vllm").expect(1).err


def test_an_extension_whose_torch_is_not_installed(venv):
    venv.install("flash_attn", "2.7.4", extension_files())
    venv.fails("import flash_attn", "No module named 'torch'")
    assert "install torch" in venv.doctor().finding("library-missing", "error").fix


def test_a_fault_in_a_package_is_shown_only_if_the_job_fails(venv):
    install_sample(venv, needs=["libgone.so.1"])
    assert venv.under_berth("print('done')").expect().err == ""
    failed = venv.under_berth("__import__('sample')").expect(1)
    assert "this may be why" in failed.err and "libgone.so.1 is not installed [library-missing]" in failed.err


def test_a_module_for_a_library_that_the_user_need_not_have(venv):
    files = {
        "sample/__init__.py": "from . import _core\ntry:\n    from . import _mpi\nexcept ImportError:\n    pass\n",
        f"sample/_core{SUFFIX}": python_module("_core"),
        f"sample/_mpi{SUFFIX}": python_module("_mpi", needs=["libmpi_other.so.40"]),
    }
    venv.install("sample", "1.0", files)
    venv.run("import sample").expect()
    venv.doctor().assert_clean()


def test_a_package_that_preloads_its_own_library(venv):
    files = {
        "sample/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/lib/libown.so.1')\nfrom . import _native\n",
        "sample/lib/libown.so.1": library("libown.so.1"),
        f"sample/_native{SUFFIX}": python_module("_native", needs=["libown.so.1"]),
    }
    venv.install("sample", "1.0", files)
    venv.run("import sample").expect()
    venv.doctor().assert_clean()


def test_a_package_that_loads_its_own_library_from_a_helper_module(torch):
    """As torchaudio does, which also has a module for each release of FFmpeg."""
    files = {
        "audio/__init__.py": "import torch\nfrom . import helper\n",
        "audio/helper.py": "import ctypes\nctypes.CDLL(__file__[:-9] + 'lib/libaudio.so')\nfrom .lib import _audio\n",
        "audio/lib/libaudio.so": library("libaudio.so", needs=["libc10.so"]),
        "audio/lib/_audio.so": python_module("_audio", needs=["libaudio.so"]),
        "audio/lib/_ffmpeg4.so": python_module("_ffmpeg4", needs=["libaudio.so", "libavutil.so.999"]),
    }
    torch.install("audio", "2.5.1", files)
    torch.run("import audio").expect()
    torch.doctor().assert_clean()


def test_a_library_that_another_opens_later_is_listed_only_where_it_is(venv):
    core = library("libmkl_core.so.2")
    venv.write({"libmkl_core.so.2": core, "libmkl_avx2.so.2": library("libmkl_avx2.so.2")}, f"{venv.prefix}/lib")
    install_sample(venv, needs=["libmkl_core.so.2"], rpath=f"{venv.prefix}/lib")
    report = venv.doctor()
    assert f"{venv.prefix}/lib/libmkl_avx2.so.2" in [entry["path"] for entry in report.json["libraries"]]
    assert all(entry["path"] for entry in report.json["libraries"])


def test_the_wheel_needs_a_newer_glibc(venv):
    install_sample(venv, needs={"libc.so.6": ["future@GLIBC_2.99"]})
    venv.fails("import sample", "version `GLIBC_2.99' not found")
    found = venv.doctor().cause("glibc-too-old")
    assert "needs GLIBC_2.99" in found.summary and command_of(found).endswith("--no-binary sample sample")


@pytest.mark.parametrize(("glibc", "errors"), [("2.31", ["glibc-too-old"]), ("2.32", [])])
def test_the_glibc_of_another_machine(venv, glibc, errors):
    install_sample(venv, needs={"libc.so.6": ["&__libc_single_threaded@GLIBC_2.32"]})
    report = venv.doctor("--driver", "580.65.06", "--gpu", "H100", "--glibc", glibc)
    assert [error.id for error in report.errors] == errors, report


@pytest.mark.parametrize(("glibc", "errors"), [("2.40", []), ("2.41", ["execstack-refused"])])
def test_an_executable_stack(venv, glibc, errors):
    install_sample(venv, flags=["-Wl,-z,execstack"])
    report = venv.doctor("--driver", "580.65.06", "--gpu", "H100", "--glibc", glibc)
    assert [error.id for error in report.errors] == errors, report
    for found in report.errors:
        assert found.automatic and command_of(found) == f"patchelf --clear-execstack {venv.site}/sample/_native{SUFFIX}"


@pytest.mark.parametrize("route", ["LD_LIBRARY_PATH", "RPATH"])
def test_an_old_libstdcxx_wins(rig, route):
    conda = make_conda(rig)
    folder = f"{conda.prefix}/lib"
    conda.write({"libstdc++.so.6": library("libstdc++.so.6", ["old@GLIBCXX_3.4"])}, folder)
    install_sample(conda, needs=THREAD, rpath=folder if route == "RPATH" else "")
    env = {"LD_LIBRARY_PATH": None if route == "RPATH" else folder}
    conda.fails("import sample", "version `GLIBCXX_3.4.22' not found", env)
    found = conda.doctor(env=env).cause("libstdcxx-too-old")
    assert f"found through {route}" in found.evidence and found.automatic
    assert ("(preloaded)" in conda.mended("import sample", env).err) == (route == "RPATH")


def test_no_libstdcxx_is_new_enough(venv):
    install_sample(venv, needs={"libstdc++.so.6": ["future@GLIBCXX_3.4.99"]})
    venv.fails("import sample", "GLIBCXX_3.4.99")
    found = venv.doctor().cause("libstdcxx-too-old")
    assert not found.automatic and "libstdcxx" in command_of(found)


@pytest.mark.parametrize(
    "spoil", [lambda content: content[:100], lambda content: b"", as_foreign], ids=["cut", "empty", "foreign"]
)
def test_a_damaged_module(venv, spoil):
    install_sample(venv, spoil(python_module("_native")))
    venv.fails("import sample", "ImportError")
    assert command_of(venv.doctor().cause("file-damaged")).endswith("--no-cache-dir sample==1.0")


@pytest.mark.parametrize(
    "suffix", [".cpython-36m-x86_64-linux-gnu.so", SUFFIX.replace("-linux", "other-linux"), FREE_THREADED]
)
def test_a_module_for_another_python_or_processor(venv, suffix):
    files = {"sample/__init__.py": "from . import _native\n", f"sample/_native{suffix}": python_module("_native")}
    venv.install("sample", "1.0", files)
    venv.fails("import sample", "_native")
    assert suffix in venv.doctor().cause("file-damaged").summary
    venv.install("sample", "1.0", {**files, f"sample/_native{SUFFIX}": python_module("_native")})
    venv.doctor().assert_clean()


@pytest.mark.parametrize(("handler", "severity"), [("pass", "warning"), ("raise", "error")])
def test_a_package_that_can_do_without_its_only_module(venv, handler, severity):
    files = {
        "sample/__init__.py": f"try:\n    from . import _fast\nexcept ImportError:\n    {handler}\n",
        f"sample/_fast{SUFFIX}": python_module("_fast", needs=["libgone.so.1"]),
    }
    venv.install("sample", "1.0", files)
    assert (venv.run("import sample").status == 0) == (severity == "warning")
    venv.doctor().finding("library-missing", severity)


def test_a_package_that_does_not_find_the_library_that_it_ships(venv):
    files = {
        "sample/__init__.py": "from . import _native\n",
        "sample/lib/libown.so.1": library("libown.so.1"),
        f"sample/_native{SUFFIX}": python_module("_native", needs=["libown.so.1"]),
    }
    venv.install("sample", "1.0", files)
    venv.fails("import sample", "libown.so.1")
    assert venv.doctor().cause("lib-not-on-path").automatic
    venv.mended("import sample")


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_free_threaded_python_takes_only_its_own_modules(rig, is_shared):
    """conda's is named without the t."""
    python, runtime = f"/pretend/free/bin/python{VERSION}", f"libpython{VERSION}t.so.1.0"
    source = "void PyModuleDef_Init(void) {} void _Py_MergeZeroLocalRefcount(void) {}"
    if is_shared:
        rig.files.write(f"/pretend/free/lib/{runtime}", library(runtime, source=source), 0o755)
        interpreter = program(needs=[runtime], rpath="/pretend/free/lib")
    else:
        interpreter = program(source=source, flags=["-rdynamic"])
    rig.files.write(python, interpreter, 0o755)
    package = f"/pretend/free/lib/python{VERSION}t/site-packages/sample"
    rig.files.write(f"{package}/__init__.py", "from . import _native\n")
    rig.files.write(f"{package}/_native{SUFFIX}", python_module("_native"))
    assert f"with this Python {VERSION}t" in rig.doctor(python).cause("file-damaged").summary
    rig.files.write(f"{package}/_native{FREE_THREADED}", python_module("_native"))
    rig.doctor(python).assert_no_error()
