"""What scripts/fetch-components and scripts/setup bring, such as NVIDIA's real files."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, NoReturn

import pytest

from support.machine import LIBRARIES, PROGRAMS
from support.rig import Rig

# As scripts/common.sh chooses it.
_CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("BERTH_TEST_CACHE") or _CACHES / "berth-tests")
STUBS = "/usr/local/cuda/lib64/stubs"
COMPAT = "/usr/local/cuda/compat"


def lack(reason: str) -> NoReturn:
    """Skips the test. In CI it fails, so that a package that did not install cannot pass for a green run."""
    if os.environ.get("BERTH_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def installed(program: str) -> Path:
    return Path(shutil.which(program) or lack(f"{program} is not installed"))


def imported(module: str) -> Any:
    if not importlib.util.find_spec(module):
        lack(f"{module} is not installed")
    return importlib.import_module(module)


def micromamba() -> Path:
    """No script of ours installs it, so its absence is never a failure."""
    return Path(shutil.which("micromamba") or pytest.skip("micromamba is not installed"))


def component(name: str) -> Path:
    """The folder of one that scripts/fetch-components knows, such as driver (lib/, bin/), stub or nvml-header."""
    if (CACHE / name).is_dir():
        return CACHE / name
    failure = CACHE / f"{name}.failed"
    lines = failure.read_text().strip().splitlines() if failure.exists() else []
    lack(f"the component {name} is not here: {lines[-1] if lines else 'run scripts/fetch-components'}")


def assemble(text: Path, assembler: str, architecture: str, *options: str) -> None:
    """Fails if that ptxas refuses the PTX, or warns of it."""
    command = [component(assembler) / "ptxas", f"--gpu-name={architecture}", *options, "-o", text.with_suffix(".cubin")]
    done = subprocess.run([*map(str, command), str(text)], capture_output=True, text=True)
    assert done.returncode == 0 and text.name not in done.stderr, done.stderr


def _install(rig: Rig, source: Path, folder: str, links: bool = True) -> str:
    rig.drop_root()
    for library in source.glob("lib*"):
        rig.files.copy(library, f"{folder}/{library.name}")
        if links:
            rig.link_library(folder, library.name)
    return next(source.glob("libcuda.so.*")).name.removeprefix("libcuda.so.")


def install_real_driver(rig: Rig, folder: str = LIBRARIES, *, links: bool = True) -> str:
    """Replaces the pretend libraries and nvidia-smi, with the module to match, and returns the version.

    Nothing searches the folder yet. No kernel module is behind them, so at best they load and then fail.
    """
    driver = component("driver")
    rig.remove_libraries()
    rig.search()
    version = _install(rig, driver / "lib", folder, links)
    rig.install_libraries(folder, version, only="libnvidia-nvvm.", links=links)
    rig.files.copy(driver / "bin/nvidia-smi", f"{PROGRAMS}/nvidia-smi")
    rig.load_module(version)
    return version


def install_stub(rig: Rig, *names: str) -> str:
    """The toolkit's stub under those names, and its folder."""
    rig.files.copy(component("stub") / "libcuda.so", f"{STUBS}/libcuda.so")
    for name in set(names) - {"libcuda.so"}:
        rig.files.link(f"{STUBS}/{name}", "libcuda.so")
    return STUBS


def install_compat(rig: Rig) -> str:
    """The forward-compatibility driver in COMPAT, and its version."""
    rig.files.path("/dev").chmod(0o555)  # it removes the pretend nodes where it may
    return _install(rig, component("compat"), COMPAT)
