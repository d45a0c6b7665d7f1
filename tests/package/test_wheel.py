"""The wheel, the import and `python -m berth`."""

import shutil
import sys
from pathlib import Path

import pytest

from support.components import component
from support.installed_wheel import check_installed, check_wheel, output_of
from support.python_package import install_package, sanitizer_variables

PROJECT = Path(__file__).resolve().parents[2]


def test_the_wheel_installs_and_works(build, tmp_path):
    """The real back end packs what this build has compiled. tests/real compiles it too."""
    if sanitizer_variables(build):
        pytest.skip("a wheel is never made with the sanitizers")
    pytest.importorskip("pip")
    shutil.copytree(build / "python", tmp_path / "build/python", ignore=shutil.ignore_patterns("__pycache__"))
    output_of("strip", "--strip-debug", tmp_path / "build/python/berth/bin/berth")  # quicker to pack
    settings = {"build-dir": str(tmp_path / "build"), "build.targets": "help"}
    code = f"import os; os.chdir({str(PROJECT)!r}); import scikit_build_core.build as backend;"
    code += f"backend.build_wheel({str(tmp_path)!r}, {settings})"
    output_of(sys.executable, "-c", code, PYTHONPATH=str(component("build-backend")))
    (wheel,) = tmp_path.glob("*.whl")
    check_wheel(wheel)

    prefix = tmp_path / "venv"
    output_of(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", prefix / "bin/python"]
    output_of(*pip, "install", "--no-index", "--no-compile", wheel)
    check_installed(prefix)


def test_importing_it_does_nothing(rig, venv, build):
    install_package(rig, build)
    code = """if True:
        import os, sys
        def state():
            files = {line.split()[-1] for line in open("/proc/self/maps") if "/" in line}
            return dict(os.environ), os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"), files
        before, modules = state(), set(sys.modules)
        import berth
        print(state() == before, set(sys.modules) - modules)
    """
    assert venv.run(code).expect().out == "True {'berth'}\n" and not rig.calls()


def test_the_names_for_type_checkers_are_the_real_ones(rig, start):
    source = (PROJECT / "python/berth/__init__.py").read_text()
    python = start(rig)
    assert sorted(line.split()[-1] for line in source.splitlines() if "    from ." in line) == python("berth.__all__")
    assert "no attribute 'doctr'" in python.raises("AttributeError", "berth.doctr")


def test_the_module_becomes_the_command(rig, venv, build):
    install_package(rig, build)
    job = ("run", "--", "sh", "-c", "grep SigIgn /proc/self/status; exit 7")
    assert rig.run(venv.python, "-m", "berth", *job).expect(7).out == rig.berth(*job).expect(7).out
