"""What a job needs in order to compile, at its build or while it runs."""

import pytest

from support import python_frameworks as frameworks
from support.binaries import program
from support.outcome import Report
from support.python_job import command_of
from support.python_layout import VERSION, make_base, make_conda, make_venv, python_module
from support.rig import TOOLS

OPEN_LIBDEVICE = "import os; open(os.environ['XLA_FLAGS'].split('data_dir=')[1] + '/nvvm/libdevice/libdevice.10.bc')"


def install_toolkit(rig, version, newest_gcc=99):
    root, (major, minor) = f"/pretend/cuda-{version}", map(int, version.split("."))
    for tool in ("nvcc", "ptxas"):
        rig.files.write(f"{root}/bin/{tool}", program(), 0o755)
    rig.files.write(f"{root}/include/cuda.h", f"#define CUDA_VERSION {1000 * major + 10 * minor}\n")
    rig.files.write(f"{root}/include/crt/host_config.h", f"#if __GNUC__ > {newest_gcc}\n#error\n#endif\n")
    return root


def with_toolkit(rig, root):
    return {"PATH": f"{root}/bin:{rig.env['PATH']}"}


def test_another_nvcc_matters_only_to_a_build(torch):
    env = with_toolkit(torch.rig, install_toolkit(torch.rig, "11.8"))
    torch.doctor(env=env).assert_clean()
    assert torch.under_berth("import torch", env).expect().err == ""
    report = torch.rig.doctor("--", torch.python, "-m", "pip", "install", ".", env=env)
    found = report.finding("toolchain-mismatch", "warning")
    assert "nvcc is CUDA 11.8 and torch is built for 12.4" in found.summary
    assert command_of(found) == "conda install -c conda-forge cuda-nvcc cuda-version=12.4"


def test_an_nvcc_of_another_minor_is_no_fault(torch):
    assert "toolchain-mismatch" not in torch.doctor(env=with_toolkit(torch.rig, install_toolkit(torch.rig, "12.1")))


def test_cuda_home_and_path_disagree(torch):
    env = {
        **with_toolkit(torch.rig, install_toolkit(torch.rig, "11.8")),
        "CUDA_HOME": install_toolkit(torch.rig, "12.4"),
    }
    assert "while PATH has /pretend/cuda-11.8/bin/nvcc" in torch.doctor(env=env).finding("toolchain-mismatch").evidence


@pytest.mark.parametrize("has_older", [False, True])
def test_gcc_is_too_new_for_nvcc(rig, has_older):
    root = install_toolkit(rig, "12.4", newest_gcc=9)
    rig.files.write(f"{TOOLS}/gcc-14", program(), 0o755)
    rig.files.link(f"{TOOLS}/gcc", "gcc-14")
    if has_older:
        rig.files.write(f"{TOOLS}/g++-8", program(), 0o755)
    env = {"PATH": f"{root}/bin:{TOOLS}"}
    found = rig.doctor("--", "nvcc", "a.cu", env=env).cause("toolchain-mismatch")
    assert "gcc 14 is too new" in found.summary
    older = f"export NVCC_PREPEND_FLAGS=-ccbin={TOOLS}/g++-8"
    assert command_of(found) == (older if has_older else "conda install -c conda-forge gxx=9")
    rig.doctor("--", "nvcc", "--version", env=env).assert_clean()
    rig.doctor("--", "nvcc", f"-ccbin={TOOLS}/gcc-14", "a.cu", env=env).cause("toolchain-mismatch")
    if has_older:
        rig.doctor("--", "nvcc", "-ccbin", "g++-8", "a.cu", env=env).assert_clean()
        rig.doctor("--", "nvcc", "a.cu", env={**env, "NVCC_PREPEND_FLAGS": f"-ccbin={TOOLS}/g++-8"}).assert_clean()


def test_xla_does_not_look_where_conda_put_libdevice(rig):
    conda = make_conda(rig)
    frameworks.install_cuda(conda, without=["cuda_nvcc"])
    frameworks.install_tensorflow(conda)
    conda.write({"lib/libdevice.10.bc": "BC", "bin/ptxas": "#!/bin/sh\n"}, conda.prefix)
    found = conda.doctor().cause("jit-toolchain-missing")
    assert found.automatic and command_of(found) == f"{conda.pip} install nvidia-cuda-nvcc-cu12"
    code = f"{OPEN_LIBDEVICE}; assert os.system('ptxas') == 0; print(os.environ['XLA_FLAGS'])"
    assert conda.mended(code, {"XLA_FLAGS": "--own"}).out.startswith("--own ")


def test_xla_has_no_compiler_at_all(venv):
    frameworks.install_cuda(venv, without=["cuda_nvcc"])
    frameworks.install_jax(venv)
    assert not venv.doctor().finding("jit-toolchain-missing", "warning").automatic


def test_xla_finds_the_ptxas_of_an_older_cuda(venv):
    frameworks.install_cuda(venv, without=["cuda_nvcc"])
    frameworks.install_jax(venv)
    report = venv.doctor(env=with_toolkit(venv.rig, install_toolkit(venv.rig, "11.8")))
    assert "is from CUDA 11.8" in report.finding("toolchain-mismatch", "warning").summary


@pytest.mark.parametrize("lacking", ["Python.h", "C compiler"])
def test_triton_builds_a_c_module_at_run_time(rig, lacking):
    base = make_base(rig, "/pretend/base")
    frameworks.install_triton(base)
    base.doctor(env={"CC": "cc"}).assert_clean()
    if lacking == "Python.h":
        rig.files.remove(f"{base.prefix}/include")
    report = base.doctor(env={"CC": "cc"} if lacking == "Python.h" else {"PATH": TOOLS})
    found = report.finding("jit-toolchain-missing", "warning")
    assert found.summary.endswith(f"there is no {lacking}") and found.needs_root
    assert command_of(found).endswith((f"gcc python{VERSION}-dev", "gcc python3-devel"))


def test_temporary_files_on_a_noexec_mount(torch):
    frameworks.install_triton(torch)
    build = (
        "import ctypes, shutil, tempfile; folder = tempfile.TemporaryDirectory(); "
        f"ctypes.CDLL(shutil.copy('{torch.site}/torch/lib/libc10.so', folder.name))"
    )
    script = 'mount -t tmpfs -o noexec none "$TMPDIR" && exec "$@"'
    on_noexec = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    if torch.rig.run(*on_noexec, "true").status != 0:
        pytest.skip("no mount can be made here")
    assert "failed to map segment" in torch.rig.run(*on_noexec, torch.python, "-c", build).expect(1).err
    report = Report(torch.rig.run(*on_noexec, "berth", "doctor", "--json", torch.python))
    assert report.finding("noexec-mount", "warning").automatic
    mended = torch.rig.run(*on_noexec, "berth", "run", "--", torch.python, "-c", build)
    assert "repair: putting temporary files in" in mended.expect().err


@pytest.mark.parametrize(
    ("release", "compiler", "finder"),
    [
        ("ID=ubuntu", f"sudo apt install gcc python{VERSION}-dev", "apt-file search"),
        ("ID=arch", "sudo pacman -S --needed gcc python", "pacman -F"),
        ("ID=manjaro\nID_LIKE=arch", "sudo pacman -S --needed gcc python", "pacman -F"),
        ("ID=gentoo", None, None),
        ("ID=monarch", None, None),
    ],
)
def test_a_fix_names_only_the_distributions_own_package_manager(rig, release, compiler, finder):
    rig.files.write("/etc/os-release", f"{release}\n")
    rig.load_module("580.95.05")
    rig.install_module_file("580.95.05")
    venv = make_venv(rig)
    frameworks.install_triton(venv)
    venv.install("sample", "1.0", {"sample.abi3.so": python_module("sample", needs=["libgone.so.1"])})
    fixes = {found["id"]: found["fix"] for found in venv.doctor(env={"PATH": TOOLS}).json["findings"]}
    assert fixes["jit-toolchain-missing"]["command"] == compiler
    assert fixes["library-missing"]["command"] == (finder and f"{finder} libgone.so.1")
    skew = fixes["driver-version-skew"]
    assert skew["needs_root"] and ("apt " in (skew["command"] or "")) == (release == "ID=ubuntu")
