"""Real environments from PyPI, made by a user other than root, for a machine that is not this one."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support.components import component
from support.outcome import Outcome
from support.rig import NOBODY

NODE = ("--driver", "580.65.06", "--gpu", "H100")
HANDED_ON = ("PIP_", "UV_", "SSL_", "REQUESTS_", "http_proxy", "https_proxy", "no_proxy")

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


class User:
    """Their PATH has the system's Python and g++, but no nvcc and no conda."""

    def __init__(self, home: Path, berth: Path) -> None:
        self.home = home
        (home / "bin").mkdir()
        for program in (berth, component("uv") / "uv"):
            shutil.copy(program, home / "bin")
        self.uid = NOBODY if os.getuid() == 0 else None
        if self.uid:
            os.chown(home, self.uid, self.uid)
        self.variables = {name: value for name, value in os.environ.items() if name.startswith(HANDED_ON)}
        self.variables.update(HOME=str(home), PATH=f"{home}/bin:/usr/bin:/bin", BERTH_TORCH_INDEX="none")

    def berth(self, *arguments: str) -> Outcome:
        done = subprocess.run(
            ["berth", *arguments],
            cwd=self.home,
            env=self.variables,
            user=self.uid,
            group=self.uid,
            capture_output=True,
            text=True,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def create(self, name: str, *arguments: str) -> Any:
        made = self.berth("env", "create", name, *arguments, *NODE, "--json").expect().json
        assert made["doctor"]["ok"] and self.berth("doctor", "--env", name, *NODE, "--json").expect().json["ok"]
        return made

    def python(self, name: str, code: str) -> str:
        return self.berth("run", "--env", name, "--", "python", "-c", code).expect().out.strip()


@pytest.fixture
def user(berth_path: Path) -> Iterator[User]:
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="berth-real-") as home:
        yield User(Path(home), berth_path)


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
