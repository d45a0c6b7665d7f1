"""Python under a private glibc, here a copy of the system's under another number. tests/real has a real other one."""

from __future__ import annotations

import os

import pytest

from support.binaries import library
from support.filesystem import SYSTEM_LIBRARIES
from support.rig import WORK, Rig
from support.site import add_glibc, site_step

pytestmark = pytest.mark.skipif(
    not os.path.exists(f"{SYSTEM_LIBRARIES}/libc.so.6"), reason="the copy is made from Debian's layout"
)

GLIBC = "/pretend/apps/it's a glibc"
BASE = f"{WORK}/base python"
PYTHON = f"{WORK}/venv/bin/python"
SHOW_LIBC = "print(next(line for line in open('/proc/self/maps') if '/libc.so' in line).split(maxsplit=5)[5], end='')"
PRIVATE = f"{GLIBC}/lib/libc.so.6\n"


def make_venv(rig: Rig, own_prefix: bool = False) -> None:
    add_glibc(rig, GLIBC, "2.77", own_prefix=own_prefix)
    site_step(rig, "glibc", GLIBC, BASE, "/usr/bin/python3").expect()
    rig.run(f"{BASE}/bin/python", "-m", "venv", "--without-pip", "venv").expect()


def test_python_and_its_own_children_use_it_and_a_shell_does_not(rig: Rig) -> None:
    make_venv(rig)
    assert rig.run(PYTHON, "-c", SHOW_LIBC).out == PRIVATE
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW_LIBC!r}])"
    assert rig.run(PYTHON, "-c", child).out == PRIVATE
    rig.run(PYTHON, "-m", "venv", "--without-pip", "nested").expect()
    assert rig.run("nested/bin/python", "-c", SHOW_LIBC).out == PRIVATE

    shell = "import os; os.system('env | sort; cat /proc/self/maps | grep -c apps/')"
    assert rig.run(PYTHON, "-c", shell).out == rig.run("/usr/bin/python3", "-c", shell).out


@pytest.mark.parametrize("own_prefix", [False, True], ids=["system's cache", "own prefix"])
def test_doctor_predicts_what_it_loads(rig: Rig, own_prefix: bool) -> None:
    make_venv(rig, own_prefix)
    rig.run(PYTHON, "-c", "import ctypes, ssl; ctypes.CDLL('libcuda.so.1')").expect()
    report = rig.doctor(f"{WORK}/venv")
    report.assert_no_error()
    assert "under glibc 2.77" in report.json["target"]["description"]
    assert [each["path"] for each in report.json["libraries"] if each["name"] == "libc.so.6"][-1] == PRIVATE.strip()


def test_runs_repairs_reach_it(rig: Rig) -> None:
    make_venv(rig)
    rig.search()
    rig.env.pop("LD_LIBRARY_PATH", None)
    job = (PYTHON, "-c", "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))")
    rig.run(*job).expect(1)
    assert rig.berth("run", "--", *job).expect().out == "0\n"


def test_the_machines_old_glibc_does_not_count_against_it(rig: Rig) -> None:
    make_venv(rig)
    rig.run("/usr/bin/python3", "-m", "venv", "--without-pip", "plain").expect()
    source = "extern long getrandom(void *, long, int); long PyInit_new(void) { return getrandom(0, 0, 0); }"
    module = library("", source=source, flags=["-Wl,--no-as-needed", "-lc"])
    for name in ("venv", "plain"):
        (next(rig.files.path(f"{WORK}/{name}").glob("lib/*/site-packages")) / "new.so").write_bytes(module)
    old = ("--driver", "535.104.05", "--gpu", "A100", "--glibc", "2.17")
    assert "glibc-too-old" in rig.doctor(*old, "--", "plain/bin/python", "-c", "import new")
    rig.doctor(*old, "--", PYTHON, "-c", "import new").assert_clean()


def test_doctor_says_when_it_has_gone(rig: Rig) -> None:
    make_venv(rig)
    rig.files.remove(GLIBC)
    assert f"{GLIBC}/lib/ld-linux" in rig.doctor(f"{WORK}/venv").errors[0].facts


def test_one_that_cannot_serve_is_refused(rig: Rig) -> None:
    add_glibc(rig, "/pretend/old", "2.12")
    add_glibc(rig, "/pretend/a:b", "2.77")
    loader = next(rig.files.path(add_glibc(rig, "/pretend/plain", "2.31")).glob("lib/ld-*"))
    loader.write_bytes(loader.read_bytes().replace(b"--argv0", b"--other"))
    for folder, reason in {
        "/nowhere": "No such file",
        WORK: "has no libc.so.6",
        "/pretend/old": "is 2.12",
        "/pretend/a:b": "colon",
        "/pretend/plain": "has no --argv0",
    }.items():
        assert reason in site_step(rig, "glibc", folder, BASE, "/usr/bin/python3").expect(1).err
    assert not rig.files.path(BASE).exists()
