"""Environments to run in and to export, under a path that a shell or Tcl would misread; and the module programs."""

from __future__ import annotations

import glob
import json
from collections.abc import Sequence

import pytest

from support.components import CACHE
from support.outcome import Outcome
from support.python_layout import Environment, make_conda, make_venv
from support.rig import HOME, Rig

ODD = """/pretend/it's "my" $HOME `id` [é] {x} \\n; #1"""
STORE = f"{HOME}/.local/share/berth/envs"
MODULES = "/pretend/modules"
EMPTY_LISTS: dict[str, object] = {"packages": [], "wheels": [], "conda_packages": []}
SHOW = "import json, os, sys; print(json.dumps({**os.environ, 'prefix': sys.prefix}))"

# Debian's two packages conflict, so scripts/setup unpacks the second into the tests' cache.
MODULE_PROGRAMS = {
    "LMOD_CMD": ["/usr/share/lmod/lmod/libexec/lmod"],
    "MODULES_CMD": [
        "/usr/share/Modules/libexec/modulecmd.tcl",
        "/usr/lib*/modulecmd.tcl",
        "/usr/lib/*/modulecmd.tcl",
        f"{CACHE}/environment-modules/usr/lib/*/modulecmd.tcl",
    ],
}


def shown(outcome: Outcome) -> dict[str, str]:
    """What SHOW printed last."""
    variables: dict[str, str] = json.loads(outcome.expect().out.splitlines()[-1])
    return variables


def use_modules(rig: Rig, variable: str) -> str:
    """Gives the machine that program and a module cuda/12.6. Returns the program."""
    found = [path for pattern in MODULE_PROGRAMS[variable] for path in glob.glob(pattern)]
    if not found:
        pytest.skip(f"the program for {variable} is not installed")
    rig.files.write(f"{MODULES}/cuda/12.6", "#%Module\nsetenv SITE_CUDA {1 2}\nprepend-path PATH /site/bin\n")
    rig.env.update({variable: found[0], "MODULEPATH": MODULES})
    return found[0]


def make_named(rig: Rig, name: str, modules: Sequence[str] = (), generation: str = "1", **more: object) -> Environment:
    """As `berth env create` leaves one."""
    environment = make_venv(rig, f"{STORE}/.{name}.berth/{generation}")
    manifest = {"manifest": 1, "name": name, "installer": "pip", "python": "3.12.4", "modules": list(modules), **more}
    rig.files.write(f"{environment.prefix}/berth-env.json", json.dumps({**EMPTY_LISTS, **manifest}))
    rig.files.link(f"{STORE}/{name}", f".{name}.berth/{generation}")
    return environment


def make_scripted_conda(rig: Rig, prefix: str) -> Environment:
    """With nvcc in conda-forge's layout, scripts that need bash, and a variable of its own."""
    environment = make_conda(rig, prefix)
    files = {
        "bin/nvcc": "",
        "targets/x86_64-linux/include/cuda_runtime.h": "",
        "targets/x86_64-linux/lib/stubs/libcuda.so": "",
        "conda-meta/state": json.dumps({"env_vars": {"CONFIGURED": "a b"}}),
        "etc/conda/activate.d/gcc.sh": "echo noise; [[ -d $CONDA_PREFIX ]] && export CC=$CONDA_PREFIX/bin/cc\n"
        'export PATH="$CONDA_PREFIX/nvvm/bin:$PATH"; false\n',
        "etc/conda/deactivate.d/gcc.sh": 'unset CC; PATH=${PATH#"$CONDA_PREFIX/nvvm/bin:"}\n',
    }
    environment.write(files, prefix)
    return environment
