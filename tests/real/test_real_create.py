"""Real environments from PyPI, made by a user other than root, for a machine that is not this one."""

from __future__ import annotations

import json

from support.real_user import NODE, User

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="doubler", version="1.0", ext_modules=[CUDAExtension("doubler", ["doubler.cpp", "kernel.cu"])],
      cmdclass={"build_ext": BuildExtension})
"""
BINDING = """
#include <Python.h>
#include <ATen/core/Tensor.h>
#include <torch/library.h>
void launch(float *values, int count);
static void twice(at::Tensor values) { launch(values.data_ptr<float>(), values.numel()); }
TORCH_LIBRARY(doubler, library) { library.def("twice", twice); }
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "doubler"};
PyMODINIT_FUNC PyInit_doubler() { return PyModule_Create(&definition); }
"""
KERNEL = """
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }
void launch(float *values, int count) { twice<<<1, count>>>(values); }
"""


def test_torch_by_uv_and_an_extension_built_in_it(user: User) -> None:
    made = user.create("work", "torch", "cuda", "--installer", "uv")
    assert user.python("work", "import torch; print(torch.version.cuda)") == made["cuda"]

    source = user.home / "doubler"
    source.mkdir()
    source.chmod(0o777)
    for name, text in {"setup.py": SETUP, "doubler.cpp": BINDING, "kernel.cu": KERNEL}.items():
        (source / name).write_text(text)
    added = user.berth("env", "add", "work", "./doubler", "--json").expect()
    assert added.json["doctor"]["ok"] and f"nvcc in {user.home}/.local/share/berth" in added.err
    module = user.python("work", "import torch, doubler; torch.ops.doubler.twice; print(doubler.__file__)")
    assert user.berth("doctor", "--env", "work", *NODE, module).status == 0
    older = user.berth("doctor", "--env", "work", *NODE[:2], "--gpu", "A100", "--json").json
    assert any(each["id"] == "arch-not-in-binary" for each in older["findings"]), json.dumps(older["findings"])


def test_jax_by_pip(user: User) -> None:
    made = user.create("work", "jax", "--installer", "pip")
    assert user.python("work", "import jax; print(jax.__version__)").startswith(made["packages"][0]["version"])
