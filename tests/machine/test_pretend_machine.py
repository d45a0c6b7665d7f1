"""The pretend machine itself: other tests, and people, rely on what its --help promises."""

import ctypes
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.cards import H100, T4, bus

PROJECT = Path(__file__).resolve().parents[2]
PRETEND = PROJECT / "tests/support/pretend-machine"


def pretend(*arguments, **options):
    return subprocess.run([PRETEND, *arguments], capture_output=True, text=True, timeout=300, **options)


def test_it_has_the_cards_asked_for():
    done = pretend("--gpus", "3", "--", "sh", "-c", "nvidia-smi && env -u CUDA_VISIBLE_DEVICES gpu-job --ptx")
    assert done.returncode == 0, done
    assert done.stdout.count(H100.name) == done.stdout.count("\ngpu ") == 3


def test_with_no_cards_it_has_no_trace_of_cuda():
    script = "command -v nvidia-smi nvcc; ls -d /dev/nvidia* /proc/driver/nvidia /usr/local/cuda /.dockerenv; gpu-job"
    assert pretend("--gpus", "0", "--", "sh", "-c", script).stdout == "result 35\n"


def test_the_command_keeps_its_pid_input_folder_and_status(tmp_path):
    command = [PRETEND, "--", "sh", "-c", "echo $$; cat > written; exit 7"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as job:
        assert job.communicate("typed")[0] == f"{job.pid}\n"
    assert job.returncode == 7
    assert (tmp_path / "written").read_text() == "typed"


@pytest.mark.parametrize("name", ["TERM", "PIPE"])
def test_a_signal_ends_the_command_itself(name):
    assert pretend("--", "sh", "-c", f"kill -{name} $$").returncode == -signal.Signals[f"SIG{name}"]


def test_calls_share_the_control_node():
    inodes = {pretend("--gpus", count, "--", "stat", "-c", "%d:%i", "/dev/nvidiactl").stdout for count in "112"}
    assert len(inodes) == 1 and inodes != {""}


def test_users_share_the_control_node(as_root):
    if not all(folder.stat().st_mode & 0o001 for folder in PRETEND.parents):
        pytest.skip("other users cannot read this checkout")
    command = ("--", "stat", "-c", "%d:%i", "/dev/nvidiactl")
    theirs = pretend(*command, user=65534, group=65534, extra_groups=[], cwd="/", env={"PATH": os.defpath})
    assert theirs.stdout == pretend(*command).stdout != "", theirs


def test_berth_finds_it_healthy(berth_path):
    done = pretend("--gpus", "2", "--", berth_path, "doctor", env={"PATH": os.defpath})
    assert done.returncode == 0, done


def test_wrong_usage():
    assert "examples:" in pretend("--help").stdout
    assert [pretend(*words).returncode for words in ([], ["--gpus", "-1", "--", "true"], ["--", "?"])] == [2, 2, 127]


def test_cuda_counts_the_fastest_card_first_unless_told_otherwise(make_rig):
    rig = make_rig(T4, H100)
    assert rig.run("gpu-job").buses == [bus(1), bus(0)]
    assert rig.run("gpu-job", env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).buses == [bus(0), bus(1)]


def declared(header):
    return re.findall(r"X\((?:true|false), (\w+),", (PROJECT / "src/dynlib" / header).read_text())


@pytest.mark.parametrize(("header", "library"), [("cuda.h", "libcuda.so.1"), ("nvml.h", "libnvidia-ml.so.1")])
def test_the_pretend_driver_has_every_call_that_berth_makes(build, header, library):
    pretended = ctypes.CDLL(build / "tests/pretend/lib64" / library)
    assert declared(header)
    assert [name for name in declared(header) if not hasattr(pretended, name)] == []
