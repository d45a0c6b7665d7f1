"""berth.setup(): the repairs of `run`, in a process that has already started."""

import os

import pytest

from support.binaries import library
from support.cards import M40
from support.components import component, install_stub
from support.filesystem import SYSTEM_LIBRARIES
from support.machine import LIBRARIES, VERSION
from support.python_frameworks import (
    JIT_SYMBOL,
    install_bitsandbytes,
    install_cuda,
    install_cupy,
    install_onnxruntime,
    install_tensorflow,
    install_torch,
)
from support.python_layout import SUFFIX, python_module
from support.python_package import install_package
from support.python_session import Session
from support.rig import WORK
from support.site import add_glibc, site_step

CHILD = "subprocess.run('nvidia-smi && gpu-job --ptx --bare-name', shell=True, stdout=subprocess.DEVNULL).returncode"
DRIVER = f"{LIBRARIES}/libcuda.so.{VERSION}"


def test_a_healthy_machine_is_left_alone(rig, start):
    python = start(rig)
    assert python("before = dict(os.environ)\nrepr(berth.setup())") == "Nothing needed repair."
    assert python("os.environ == before") and not python("mapped('libcuda')") and not python.job.err


def test_a_machine_without_a_gpu(make_rig, start):
    assert "no NVIDIA GPU" in start(make_rig())("berth.setup().summary")


def test_the_broken_container(broken, start):
    python = start(broken)
    assert python(CHILD) != 0
    python.raises("OSError", "use_cuda()")
    assert python("berth.setup().repairs") == [f"using driver {VERSION} from {LIBRARIES}"]
    assert f"berth: repair: using driver {VERSION}" in python.job.err
    assert python("ctypes.CDLL('libcuda.so.1').cuDeviceGetCount(ctypes.byref(ctypes.c_int()))") == 3, "CUDA has started"
    assert python("use_cuda()") and python(CHILD) == 0
    assert python("ctypes.CDLL('libcuda.so')._handle == ctypes.CDLL('libcuda.so.1')._handle")
    assert python("ctypes.CDLL('libnvidia-ml.so.1').nvmlInit_v2()") == 0
    assert python("berth.doctor().findings") == []


def test_a_second_call_changes_nothing(broken, start):
    python = start(broken)
    python("berth.setup()\nbefore = dict(os.environ), mapped('.so')\n0")
    assert python("berth.setup().repairs") == [] and python("before == (dict(os.environ), mapped('.so'))")
    assert python("os.environ['LD_LIBRARY_PATH'].count('/links/')") == 1


def test_a_driver_without_its_links_and_with_a_dependency(make_rig, start):
    rig = make_rig(M40, version="375.66")
    rig.remove_libraries()
    rig.install_libraries(LIBRARIES, "375.66", links=False)
    rig.search()
    python = start(rig)
    names = [path.rpartition("/")[2] for path in python("berth.setup().loaded")]
    assert names.index("libnvidia-fatbinaryloader.so.375.66") < names.index("libcuda.so.1")
    assert python("ctypes.CDLL('libcuda.so.1').cuInit(0)") == 0
    python("ctypes.CDLL('libnvidia-ptxjitcompiler.so.375.66')")


def test_a_python_under_a_private_glibc(broken, build):
    if not os.path.exists(f"{SYSTEM_LIBRARIES}/libc.so.6"):
        pytest.skip("the copy is made from Debian's layout")
    add_glibc(broken, "/pretend/glibc", "2.77")
    site_step(broken, "glibc", "/pretend/glibc", f"{WORK}/base", "/usr/bin/python3").expect()
    install_package(broken, build)
    python = Session(broken, f"{WORK}/base/bin/python")
    assert python("berth.setup()\nuse_cuda()") and python(CHILD) == 0
    report = broken.doctor("--pid", str(python.pid))
    report.assert_clean()
    assert "under glibc 2.77" in report.json["target"]["description"]


def test_a_stub_that_would_win(rig, start):
    python = start(rig, LD_LIBRARY_PATH=install_stub(rig, "libcuda.so.1"))
    python("berth.setup()\nuse_cuda()\nctypes.CDLL('libcuda.so')")
    assert python("mapped('libcuda')") == [DRIVER] and python(CHILD) == 0
    assert python("berth.doctor().findings") == []


def test_a_stub_that_has_won(rig, start):
    python = start(rig, LD_LIBRARY_PATH=install_stub(rig, "libcuda.so.1"))
    said = python.raises("TooLateError", "ctypes.CDLL('libcuda.so.1')\nberth.setup()")
    assert "libcuda.so.1 is already loaded" in said and "call berth.setup() before importing" in said
    assert python(CHILD) == 0, "its children can still be repaired"
    assert DRIVER not in python("mapped('libcuda')")
    assert python("berth.setup(force=True).ok") is False and "too late" in python.job.err


def test_a_preload_needs_another_start(rig, start):
    python = start(rig, LD_PRELOAD=f"{install_stub(rig)}/libcuda.so", JPY_PARENT_PID="1")
    assert "berth env export /pretend/venv --as kernel" in python.raises("TooLateError", "berth.setup()")
    assert python("os.environ.get('LD_PRELOAD')") is None


@pytest.mark.parametrize("has_looked", [False, True])
def test_nvidias_runtime_that_was_loaded_first(broken, start, has_looked):
    """The real one, which remembers that it found no driver."""
    broken.files.copy(component("cudart") / "libcudart.so.12", "/pretend/lib/libcudart.so.12")
    python = start(broken)
    python("runtime = ctypes.CDLL('/pretend/lib/libcudart.so.12')\n0")
    assert "may be needed" in python("repr(berth.doctor())")
    if has_looked:
        assert python("runtime.cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))") == 35
        for _ in range(2):
            assert "will not look again. Restart" in python.raises("TooLateError", "berth.setup()")
    else:
        assert python("berth.setup().findings") == []


def test_a_variable_is_mended_unless_cuda_has_read_it(rig, start):
    python = start(rig, CUDA_DEVICE_ORDER="pci_bus_id")
    assert python("berth.setup().environment") == {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} and python("use_cuda()")
    python("node = open('/dev/nvidia-uvm')\nos.environ['CUDA_DEVICE_ORDER'] = 'pci_bus_id'\n0")
    assert "CUDA has already started" in python.raises("TooLateError", "berth.setup()")


def test_what_cannot_be_mended(rig, start):
    rig.unload_uvm()
    python = start(rig)
    assert "[uvm-unusable]" in python.raises("Error", "berth.setup()")
    assert python("[each.id for each in berth.setup(force=True).findings]") == ["uvm-unusable"]


def test_a_job_that_was_kept_off_the_gpu_on_purpose(rig, start):
    assert start(rig, BERTH_BACKEND="cpu", CUDA_VISIBLE_DEVICES="")("berth.setup().ok")


def test_only_the_children_are_broken(broken, start):
    python = start(broken, LD_LIBRARY_PATH=LIBRARIES)
    repairs = python("del os.environ['LD_LIBRARY_PATH']\nberth.setup().repairs")
    assert repairs[0].endswith("for the programs that it starts") and python(CHILD) == 0


def test_nvidia_smi_is_put_on_the_path(rig, start):
    python = start(rig, PATH="/pretend/bin:/usr/bin:/bin")
    assert "nvidia-smi on PATH" in python("berth.setup().repairs[0]") and python(CHILD) == 0


def test_values_arrive_byte_for_byte(broken, start):
    odd = "/pretend/caf\udce9 $x\n/hush-hush-hush"
    python = start(broken, LD_LIBRARY_PATH=odd, HF_TOKEN="hush-hush-hush", XDG_CACHE_HOME="/pretend/tmp/\udcff a")
    assert python("berth.setup()\nos.environ['LD_LIBRARY_PATH']").endswith(f":{odd}")
    assert python("use_cuda()") and python(CHILD) == 0


@pytest.mark.parametrize(
    ("name", "install"),
    [
        ("tensorflow", lambda venv: install_tensorflow(venv, finds_wheels=False)),
        ("onnxruntime", lambda venv: install_onnxruntime(venv, preloads=False)),
        ("cupy", lambda venv: install_cupy(venv, pathfinder=False)),
    ],
)
def test_a_framework_that_does_not_find_its_wheels(rig, venv, start, name, install):
    install_cuda(venv)
    install(venv)
    job = f"import {name}; {name}.use_gpu()"
    assert venv.run(job).status != 0
    python = start(rig)
    python(f"berth.setup()\n{job}\n0")
    assert python(f"subprocess.run([sys.executable, '-c', {job!r}]).returncode") == 0
    assert python("berth.doctor().ok") and python("berth.setup().repairs") == []


def install_sample(venv, **options):
    module = python_module("_native", **options)
    venv.install("sample", "1", {"sample/__init__.py": "from . import _native\n", f"sample/_native{SUFFIX}": module})


def shadow_jit_link(rig):
    old = library("libnvJitLink.so.12", [JIT_SYMBOL.replace("12_4", "12_1")])
    rig.files.write("/pretend/cuda/libnvJitLink.so.12", old)
    return "/pretend/cuda"


@pytest.mark.parametrize("route", ["LD_LIBRARY_PATH", "RPATH"])
def test_a_copy_that_would_shadow_the_right_one(rig, venv, start, route):
    install_cuda(venv)
    folder = shadow_jit_link(rig)
    install_sample(venv, needs={"libnvJitLink.so.12": [JIT_SYMBOL]}, rpath=folder if route == "RPATH" else "")
    env = {} if route == "RPATH" else {route: folder}
    venv.fails("import sample", "undefined symbol", env)
    python = start(rig, **env)
    python("berth.setup()\nimport sample\n0")
    assert python("mapped('libnvJitLink')") == [f"{venv.site}/nvidia/nvjitlink/lib/libnvJitLink.so.12"]
    assert python("subprocess.run([sys.executable, '-c', 'import sample']).returncode") == 0


def test_a_loaded_copy_beats_the_one_that_torch_loads_by_path(rig, venv, start):
    install_cuda(venv)
    install_torch(venv)
    python = start(rig, LD_LIBRARY_PATH=shadow_jit_link(rig))
    assert python("berth.doctor().ok")
    said = python.raises("TooLateError", "ctypes.CDLL('libnvJitLink.so.12')\nberth.setup()")
    assert "/pretend/cuda/libnvJitLink.so.12" in said
    python.raises("OSError", "import torch\n0")


def test_a_package_that_is_installed_between_two_calls(broken, venv, start):
    python = start(broken)
    python("berth.setup()")
    install_cuda(venv)
    install_sample(venv, needs=["libnvrtc.so"])
    python("import importlib; importlib.invalidate_caches()\nberth.setup()\nimport sample\nuse_cuda()")


def test_a_variable_that_a_package_reads(rig, venv, start):
    install_cuda(venv)
    install_torch(venv)
    install_bitsandbytes(venv, "121")
    assert start(rig)("berth.setup()\nimport bitsandbytes\nos.environ['BNB_CUDA_VERSION']") == "121"


def test_a_broken_package_only_gets_a_line(rig, venv, start):
    install_sample(venv, needs=["libgone.so.1"])
    python = start(rig)
    assert python("berth.setup().ok") and "warning: sample" in python.job.err
