"""Each framework finds its CUDA libraries in its own way, and fails in its own way when it does not."""

import pytest

from support import python_frameworks as frameworks
from support.binaries import library
from support.machine import LIBRARIES
from support.python_frameworks import install_cuda
from support.python_job import command_of, library_named
from support.python_layout import SUFFIX, make_conda, make_venv, python_module

MODULE = "/pretend/modules/cuda-12.1/lib64"
NOT_FOUND = "cannot open shared object file"
INSTALLERS = {
    "torch": frameworks.install_torch,
    "tensorflow": frameworks.install_tensorflow,
    "jax": frameworks.install_jax,
    "cupy": lambda environment: frameworks.install_cupy(environment, pathfinder=True),
}


def use(name):
    return f"import {name}; {name}.use_gpu()"


@pytest.mark.parametrize("name", INSTALLERS)
def test_wheels_need_no_toolkit(venv, name):
    install_cuda(venv)
    INSTALLERS[name](venv)
    report = venv.doctor()
    report.assert_clean()
    maps = venv.under_berth(f"{use(name)}; print(open('/proc/self/maps').read())").expect()
    mapped = {word for word in maps.out.split() if word.startswith(venv.site)}
    assert maps.err == "" and mapped
    assert sorted(mapped - {entry["path"] for entry in report.json["libraries"]}) == []


@pytest.mark.parametrize("name", ["torch", "tensorflow", "jax"])
def test_a_modules_older_nvjitlink_hides_the_wheels(venv, name):
    install_cuda(venv)
    INSTALLERS[name](venv)
    older = library("libnvJitLink.so.12", ["__nvJitLinkComplete_12_1@libnvJitLink.so.12"])
    venv.write({"libnvJitLink.so.12": older}, MODULE)
    # This torch would preload the right copy after the failure, which releases before 2.6 did not.
    if name == "torch":
        venv.write({"torch/__init__.py": "from . import _C\ndef use_gpu(): pass\n"})
    env = {"LD_LIBRARY_PATH": f"/pretend/other:{MODULE}"}
    venv.fails(use(name), "undefined symbol: __nvJitLinkComplete_12_4", env)
    found = venv.doctor(env=env).cause("lib-shadowed")
    assert "__nvJitLinkComplete_12_4" in found.evidence and f"{MODULE}/libnvJitLink.so.12 lacks" in found.evidence
    assert found.automatic and command_of(found) == "export LD_LIBRARY_PATH=/pretend/other"
    # The module's other libraries may still be wanted.
    assert MODULE in venv.mended(f"{use(name)}; import os; print(os.environ['LD_LIBRARY_PATH'])", env).out


def test_torch_preloads_wheels_that_its_rpath_misses(venv):
    install_cuda(venv)
    venv.install("torch", "2.6.0", frameworks.torch_files(), site="/pretend/layer")
    env = {"PYTHONPATH": "/pretend/layer"}
    venv.run(use("torch"), env).expect()
    venv.doctor(env=env).assert_clean()


@pytest.mark.parametrize("first", ["cupy", "reducer"])
def test_the_import_order_decides_which_nccl_loads(torch, first):
    frameworks.install_cupy(torch, pathfinder=True, needs=["libnccl.so.2"] * (first == "cupy"))
    if first == "reducer":
        torch.install("reducer", "1.0", {f"reducer{SUFFIX}": python_module("reducer", needs=["libnccl.so.2"])})
    torch.write({"libnccl.so.2": library("libnccl.so.2", ["ncclAllReduce"])}, MODULE)
    env, wrong, right = {"LD_LIBRARY_PATH": MODULE}, f"import {first}, torch", f"import torch, {first}"
    torch.run(right, env).expect()
    torch.fails(wrong, "undefined symbol: ncclCommRegister", env)
    risk = torch.doctor(code=right, env=env)
    risk.assert_no_error()
    assert f"if {first} is imported first" in risk.finding("lib-shadowed", "warning").summary
    assert f"import torch before {first}" in torch.doctor(code=wrong, env=env).cause("lib-shadowed").fix
    torch.mended(wrong, env)


def test_an_nccl_that_is_too_old_is_named_by_its_symbols(torch):
    frameworks.install_wheel(torch, "nccl", "12.4.0", {"libnccl.so.2": library("libnccl.so.2", ["ncclAllReduce"])})
    torch.fails("import torch", "undefined symbol: ncclCommRegister")
    found = torch.doctor().cause("abi-mismatch")
    assert "libnccl.so.2 that loads is too old" in found.summary and "nvidia-nccl-cu12" in command_of(found)


def test_tensorflow_does_not_search_its_own_wheels(venv):
    install_cuda(venv)
    frameworks.install_tensorflow(venv, finds_wheels=False)
    venv.fails(use("tensorflow"), NOT_FOUND)
    found = venv.doctor().cause("lib-not-on-path")
    assert f"{venv.site}/nvidia/cudnn/lib/libcudnn.so.9" in found.evidence and found.automatic
    assert venv.mended(use("tensorflow")).err.count("\n") == 1
    venv.rig.run("sh", "-c", f'{command_of(found)}; {venv.python} -c "{use("tensorflow")}"').expect()


def test_tensorflow_without_its_cuda_extra(venv):
    frameworks.install_tensorflow(venv)
    venv.fails(use("tensorflow"), NOT_FOUND)
    wheels = "nvidia-cuda-runtime-cu12 nvidia-cublas-cu12 nvidia-cufft-cu12 nvidia-cusolver-cu12 nvidia-cusparse-cu12"
    found = venv.doctor().cause("cuda-lib-version-absent")
    assert command_of(found) == f"{venv.pip} install {wheels} 'nvidia-cudnn-cu12==9.*'"


def test_cupys_rpath_is_right_and_does_not_help(venv):
    install_cuda(venv)
    frameworks.install_cupy(venv, pathfinder=False)
    venv.run("import cupy").expect()
    venv.fails(use("cupy"), f"libnvrtc.so.12: {NOT_FOUND}")
    assert venv.doctor().cause("lib-not-on-path").summary.startswith("cupy cannot use the GPU: libnvrtc.so.12")
    venv.mended(use("cupy"))


@pytest.mark.parametrize(("preloads", "severity"), [(True, "warning"), (False, "error")])
def test_onnxruntime_does_not_find_its_wheels_unasked(venv, preloads, severity):
    install_cuda(venv)
    frameworks.install_onnxruntime(venv, preloads=preloads)
    venv.fails(use("onnxruntime"), NOT_FOUND)
    assert ("preload_dlls()" in venv.doctor().finding("lib-not-on-path", severity).summary) == preloads
    venv.mended(use("onnxruntime"))


def test_a_job_that_has_onnxruntime_preload_its_wheels(venv):
    install_cuda(venv)
    frameworks.install_onnxruntime(venv)
    code = "import onnxruntime as o; o.preload_dlls(); o.use_gpu()"
    venv.doctor(code=code).assert_clean()
    assert venv.under_berth(code).expect().err == ""


def test_preloading_cannot_help_onnxruntime_without_the_wheels(venv):
    frameworks.install_onnxruntime(venv)
    venv.fails("import onnxruntime as o; o.preload_dlls(); o.use_gpu()", NOT_FOUND)
    assert venv.doctor().cause("cuda-lib-version-absent").summary.startswith("onnxruntime cannot use the GPU")


def test_ctranslate2_needs_cudnn_8_where_9_is_installed(venv):
    install_cuda(venv)
    frameworks.install_ctranslate2(venv, cudnn=8)
    venv.fails(use("ctranslate2"), f"libcudnn_ops_infer.so.8: {NOT_FOUND}")
    found = venv.doctor().finding("cuda-lib-version-absent", "error")
    assert "libcudnn.so.9" in found.evidence and not found.automatic
    assert command_of(found) == f"{venv.pip} install 'nvidia-cudnn-cu12==8.*'"
    venv.under_berth(use("ctranslate2")).expect(1)


@pytest.mark.parametrize("cudnn", ["8.9.7", "9.10.2"])
def test_ctranslate2_does_not_search_the_wheels(venv, cudnn):
    install_cuda(venv, cudnn=cudnn)
    frameworks.install_ctranslate2(venv, cudnn=int(cudnn[0]))
    venv.fails(use("ctranslate2"), NOT_FOUND)
    assert venv.doctor().cause("lib-not-on-path").automatic
    venv.mended(use("ctranslate2"))


@pytest.mark.parametrize("bare", ["libcuda.so", "libnvrtc.so"])
def test_cudnn_8_asks_for_bare_names(venv, bare):
    install_cuda(venv, cudnn="8.9.7")
    name = "libcudnn_cnn_infer.so.8"
    files = {**frameworks.cudnn_files(8), name: library(name, needs=[bare])}
    frameworks.install_wheel(venv, "cudnn", "8.9.7", files)
    frameworks.install_ctranslate2(venv, cudnn=8)
    venv.rig.files.remove(f"{LIBRARIES}/libcuda.so")
    venv.rig.search(LIBRARIES)
    env = {"LD_LIBRARY_PATH": f"{venv.site}/nvidia/cudnn/lib:{venv.site}/nvidia/cublas/lib"}
    venv.fails(use("ctranslate2"), f"{bare}: {NOT_FOUND}", env)
    assert bare in venv.doctor(env=env).cause("unversioned-so-missing").summary
    venv.mended(use("ctranslate2"), env)


def test_an_older_triton_links_against_the_bare_libcuda(venv):
    frameworks.install_triton(venv, links_bare_name=True)
    venv.rig.files.remove(f"{LIBRARIES}/libcuda.so")
    venv.rig.search(LIBRARIES)
    link = "import os, sys; sys.exit(os.system('cc -shared -o /pretend/tmp/a.so -lcuda') != 0)"
    venv.fails(link, "cannot find -lcuda")
    assert venv.doctor().finding("unversioned-so-missing", "warning").automatic
    venv.mended(link)
    frameworks.install_triton(venv)
    assert "unversioned-so-missing" not in venv.doctor()


def test_numba_lacks_nvvm(venv):
    install_cuda(venv)
    venv.install("numba", "0.61.0", {"numba/__init__.py": ""})
    venv.doctor().assert_clean()
    venv.install("numba_cuda", "0.20.0", {"numba_cuda/__init__.py": ""})
    found = venv.doctor().finding("cuda-lib-version-absent", "warning")
    assert "numba needs libnvvm.so" in found.evidence and command_of(found) == f"{venv.pip} install 'numba-cuda[cu12]'"
    venv.install("nvidia_nvvm", "12.4.0", {"nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so": library("libnvvm.so.4")})
    venv.doctor().assert_clean()


def test_bitsandbytes_has_no_library_for_this_minor(torch):
    frameworks.install_bitsandbytes(torch, "118", "121", "123", "126")
    torch.fails("import bitsandbytes", "libbitsandbytes_cuda124.so")
    found = torch.doctor().cause("cuda-lib-version-absent")
    assert found.automatic and command_of(found) == "export BNB_CUDA_VERSION=123"
    torch.mended("import bitsandbytes")


def test_bitsandbytes_has_no_library_for_this_major(torch):
    frameworks.install_bitsandbytes(torch, "118")
    found = torch.doctor().cause("cuda-lib-version-absent")
    assert not found.automatic and command_of(found) == f"{torch.pip} install --upgrade bitsandbytes"


def test_cudnn_is_older_than_jax_was_built_with(venv):
    install_cuda(venv, cudnn="9.1.0")
    frameworks.install_jax(venv)
    found = venv.doctor().cause("cudnn-too-old")
    assert "wants cuDNN 9.8 or later, and gets 9.1.0" in found.summary
    assert command_of(found) == f"{venv.pip} install --upgrade 'nvidia-cudnn-cu12==9.*'"


def test_an_older_cudnn_hides_the_one_that_tensorflow_wants(venv):
    install_cuda(venv)
    frameworks.install_tensorflow(venv)
    venv.write({**frameworks.cudnn_files(9), "libcudnn.so.9.1.0": frameworks.cudnn_front(9)}, MODULE)
    venv.rig.files.link(f"{MODULE}/libcudnn.so.9", "libcudnn.so.9.1.0")
    env, code = {"LD_LIBRARY_PATH": MODULE}, f"{use('tensorflow')}; print(open('/proc/self/maps').read())"
    assert "libcudnn.so.9.1.0" in venv.run(code, env).expect().out
    assert venv.doctor(env=env).cause("cudnn-too-old").automatic
    assert "libcudnn.so.9.1.0" not in venv.mended(code, env).out


def test_jaxs_plugin_in_another_site(venv):
    frameworks.install_jax(venv, plugin_site="/pretend/layer")
    venv.write({"layer.pth": "/pretend/layer\n"})
    venv.fails(use("jax"), NOT_FOUND)
    venv.doctor().cause("cuda-lib-version-absent")


def test_a_conda_torch_finds_its_libraries_in_the_prefix(rig):
    conda = make_conda(rig)
    install_cuda(conda)
    for path in list(rig.files.path(conda.site).glob("nvidia/*/lib/*")):
        rig.files.copy(path, f"{conda.prefix}/lib/{path.name}")
    conda.remove("nvidia*")
    sparse = library("libcusparse.so.12", needs=["libnvJitLink.so.12"], rpath="$ORIGIN")
    conda.write({"libcusparse.so.12": sparse}, f"{conda.prefix}/lib")
    conda.write(frameworks.torch_files(rpath="$ORIGIN/../../../.."))
    conda.run(use("torch")).expect()
    report = conda.doctor()
    report.assert_clean()
    assert library_named(report, "libcudart.so.12")["path"] == f"{conda.prefix}/lib/libcudart.so.12"


def test_a_part_of_another_cudnn_on_the_library_path(torch):
    graph, part = "libcudnn_graph.so.9", "libcudnn_cnn.so.9"
    torch.write({part: library(part, needs={graph: ["newer"]}, flags=["-Wl,-z,now"])}, "/opt/other")
    env = {"LD_LIBRARY_PATH": "/opt/other"}
    code = f"import torch; torch.open_from('{torch.site}/nvidia/cudnn/lib/libcudnn.so.9', '{graph}', '{part}')"
    torch.fails(code, "undefined symbol: newer", env)
    found = torch.doctor(env=env).cause("lib-shadowed")
    assert "another release" in found.summary and command_of(found) == "unset LD_LIBRARY_PATH"
    torch.mended(code, env)


def test_a_framework_that_is_not_installed_is_offered_as_an_environment(rig):
    python = make_venv(rig).python
    assert "berth env create NAME jax" in rig.berth("doctor", "--", python, "-c", "import jax").expect(1).out
