"""Follows the README and each walk-through, on the machine that it describes. support/walk_steps.py has their marks."""

import ctypes
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support.cards import H100, RTX_4090
from support.distribution import Distribution
from support.machine import LIBRARIES
from support.package_index import Account, served_index
from support.pages import PROJECT
from support.python_layout import make_venv
from support.python_stand_ins import COMMON, TORCH
from support.rig import HOME, NOBODY, TOOLS, WORK
from support.slurm import ALICE, BOB, USERS
from support.walk import Walk
from support.walk_steps import read_steps

GUIDES = PROJECT / "docs/guides"
SPEED = re.compile(r"\d ?([KMGT]i?B/s|[num]s|µs|million|billion|[GT]FLOP)\b")
# The stand-in for PyTorch is tiny, but berth makes sure of room for the real one.
ROOM = 8 << 30

TRAINING = """import os, sys
print("training on GPU", os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
sys.stdin.read()
"""


def page(name):
    return (GUIDES / f"{name}.md").read_text()


def hand_over(rig, release_file):
    """The reader has downloaded this file, and has no berth yet."""
    rig.files.remove(f"{TOOLS}/berth")
    rig.files.copy(release_file, f"{WORK}/{release_file.name}")


def own_usr_local(rig):
    """So that installing there cannot reach this machine's."""
    rig.files.make_folder("/usr/local")
    rig.env["PATH"] = f"/usr/local/bin:{rig.env['PATH']}"


def torch_files(version, cuda):
    return {
        "torch/__init__.py": f"{COMMON}{TORCH}__version__ = '{version}'\n",
        "torch/version.py": f"__version__ = '{version}'\ncuda = '{cuda}'\n",
    }


def offer_torch(rig, index, *machine):
    """Puts a stand-in on the index, of whichever release berth would choose."""
    if shutil.disk_usage(rig.files.folder).free < ROOM:
        pytest.skip("berth would refuse to install PyTorch on a disk this full")
    plan = rig.berth("env", "create", "work", "torch", "--dry-run", "--json", *machine).expect().json
    version = plan["packages"][0]["version"]
    index.add("torch", version, files=torch_files(version, plan["cuda"]))


def break_container(rig):
    """Its driver is mounted, and announced neither to the loader nor on PATH."""
    rig.become_container()
    rig.search()
    rig.env["PATH"] = f"{TOOLS}:/usr/bin:/bin"


def enter_image(rig):
    """A Python with PyTorch, pip and Jupyter is first on PATH."""
    environment = make_venv(rig, "/opt/venv", system_site=True)
    environment.install("torch", "2.6.0", torch_files("2.6.0", "12.4"))
    rig.env.update(PATH=f"/opt/venv/bin:{rig.env['PATH']}", PIP_NO_INDEX="1", PIP_ROOT_USER_ACTION="ignore")
    rig.files.remove("/etc/pip.conf")
    kernel = {"argv": [environment.python, "-m", "ipykernel_launcher", "-f", "{connection_file}"], "display_name": ""}
    rig.files.write("/opt/venv/share/jupyter/kernels/python3/kernel.json", json.dumps(kernel))
    rig.files.make_folder("/opt/venv")


@contextmanager
def index_inside(cluster):
    """A thread belongs to a network by itself, and the server's threads inherit it."""

    def serve(stack):
        assert ctypes.CDLL(None).setns(cluster.network, 0) == 0
        return stack.enter_context(served_index())

    with ExitStack() as stack, ThreadPoolExecutor(1) as thread:
        yield thread.submit(serve, stack).result()


def test_workstation(make_rig, index, tarball, as_root):
    rig = make_rig(RTX_4090)
    Account(rig, index)
    offer_torch(rig, index)
    hand_over(rig, tarball)
    own_usr_local(rig)
    Distribution(rig, "ubuntu").bare()
    rig.files.write("/etc/apt/sources.list", "deb http://mirror.example/ubuntu noble main restricted multiverse\n")

    def reboot():
        rig.load_module("595.71.05")
        rig.install_libraries(LIBRARIES, "595.71.05")
        rig.search(LIBRARIES)

    Walk(rig, {"": NOBODY}, {"the driver is installed, and the machine restarts": reboot}).follow(page("workstation"))


def test_cluster(make_cluster, tarball):
    cluster = make_cluster()
    with index_inside(cluster) as index:
        Account(cluster.login, index)
        cluster.login.env["BERTH_SLURM_TIMEOUT"] = "60s"
        offer_torch(cluster.login, index, "--driver", "580.178.04", "--gpu", "H100")
        cluster.login.files.remove(f"{TOOLS}/berth")
        shutil.copy(tarball, cluster.path(WORK))
        Walk(cluster.login, {"": ALICE}).follow(page("cluster"))


def test_container(rig, berth_wheel):
    hand_over(rig, berth_wheel)
    break_container(rig)
    enter_image(rig)
    Walk(rig).follow(page("container"))


def test_lab(rig2, tarball, as_root):
    hand_over(rig2, tarball)
    own_usr_local(rig2)
    users = "".join(f"{user}:x:{uid}:{uid}::{HOME}:/bin/sh\n" for user, uid in USERS.items())
    rig2.files.write("/etc/passwd", Path("/etc/passwd").read_text() + users)
    rig2.files.write(f"{WORK}/train.py", TRAINING)
    Walk(rig2, {"": NOBODY, "alice": ALICE, "bob": BOB}).follow(page("lab"))


def test_c_programs(make_rig, tarball, unsanitized):
    rig = make_rig(H100)
    hand_over(rig, tarball)
    rig.drop_root()
    Walk(rig).follow(page("c-programs"))


def test_readme(rig, build, tarball, berth_wheel, unsanitized):
    """`make run` is the Makefile's own, with the build under test in place of a new one."""
    hand_over(rig, tarball)
    hand_over(rig, berth_wheel)
    rig.files.copy(PROJECT / "Makefile", f"{WORK}/Makefile")
    rig.files.copy(build / "bin/berth", f"{WORK}/build/bin/berth")
    for script in ("setup", "build"):
        rig.files.write(f"{WORK}/scripts/{script}", "#!/bin/sh\n", 0o755)
    break_container(rig)
    enter_image(rig)
    Walk(rig).follow((PROJECT / "README.md").read_text())


def test_every_walk_through_is_followed():
    assert {f"test_{path.stem.replace('-', '_')}" for path in GUIDES.glob("*.md")} <= set(globals())


@pytest.mark.parametrize("path", sorted(GUIDES.glob("*.md")), ids=lambda path: path.stem)
def test_a_walk_through_owns_to_its_pretend_machine_and_shows_no_speed(path):
    text = path.read_text()
    assert "pretend" in text.partition("\n## ")[0]
    assert not [step.shown for step in read_steps(text) if SPEED.search(step.shown)]
