"""The released files on machines that have nothing: a real glibc 2.17, no home, and the wrong glibc on the path."""

import functools
import json
import os
import re
import shutil

import pytest

from support.cards import H100
from support.components import installed
from support.filesystem import SYSTEM_LIBRARIES
from support.machine import LIBRARIES
from support.outcome import Report
from support.releases import PROJECT, SUMS_ARE_RIGHT, only, outcome_of, output_of
from support.rig import TOOLS, WORK, Rig
from support.site import add_toolkit, cudnn_members, tarball
from support.tracing import kernel_counts, traceable

STRANGER = "54321"  # a user whom no passwd file knows


def glibc_2_17(sysroot):
    """bubblewrap's arguments that put it where its own system has it. aarch64's loader is in /lib."""
    return [word for place in ("/lib", "/lib64") for word in ("--ro-bind", sysroot / "lib64", place)]


@pytest.fixture
def alone(prefix, sysroot):
    """alone(PATH, ARGUMENT...) runs the command on a read-only machine with only glibc 2.17 and that one file."""

    def run(path, *arguments, mounts=("--proc", "/proc", "--dev", "/dev")):
        user = ("--unshare-user", "--uid", STRANGER, "--gid", STRANGER, "--clearenv")
        files = (*glibc_2_17(sysroot), *mounts, "--ro-bind", prefix / "bin/berth", path, "--remount-ro", "/")
        return outcome_of(installed("bwrap"), *user, *files, path, *arguments)

    return run


@pytest.fixture(scope="session")
def old_build(build, prefix):
    """A build folder as the rig knows it, with the released command and a pretend driver for glibc 2.17."""
    folder = build / "pretend"
    toolchain = (f"-DCMAKE_TOOLCHAIN_FILE={PROJECT}/cmake/glibc-2.17.cmake", f"-DBERTH_DIST_FOLDER={build}")
    output_of("cmake", "-S", PROJECT / "tests/support/pretend", "-B", folder, *toolchain)
    parts = ("cuda", "nvml", "jit", "nvvm", "nvvm70", "gpucomp", "smi", "job", "module", "profiler", "traced_job")
    targets = [f"pretend_{part}" for part in parts]
    output_of("cmake", "--build", folder, "--parallel", str(os.cpu_count()), "--target", *targets)
    for link_map in folder.rglob("*.map"):  # the rig would take it for a library
        link_map.unlink()
    shutil.rmtree(folder / "bin", ignore_errors=True)
    shutil.copytree(prefix / "bin", folder / "bin")
    return folder


@pytest.fixture
def old_machine(old_build, sysroot, tmp_path):
    """A pretend machine with a card, and the function that runs a command there with only glibc 2.17."""
    rig = Rig(tmp_path, old_build, [H100])
    shared = ("/dev", "/proc", "/sys", "/run", "/pretend", "/usr/local", "/etc/passwd")
    mounts = [word for path in shared for word in ("--dev-bind", path, path)]
    yield rig, functools.partial(rig.run, "bwrap", *glibc_2_17(sysroot), *mounts, "--chdir", WORK)
    rig.shut_down()


def test_the_command_alone_does_the_main_job(alone):
    assert "The CPU computes correctly" in alone("/berth", "run", "--", "/berth", "verify").expect().out


@pytest.mark.parametrize("path", ['/it\'s "my" $LIB:$ORIGIN/стенд/berth', "/--list/another name"])
def test_it_works_in_any_folder(alone, path):
    assert alone(path, "run", "--", path, "--version").expect().out.startswith("berth ")


def test_every_question_has_an_answer_there(alone):
    report = Report(alone("/berth", "doctor", "--json", "/berth"))
    report.assert_clean()
    assert report.json["machine"]["glibc"] == "2.17"
    for question in (("status",), ("machine",), ("config",), ("env", "list"), ("explain", "glibc-mixed")):
        assert alone("/berth", *question, "--json").expect().json


def test_it_copies_no_variable_of_libcs_that_the_old_loader_would_leave_empty(prefix):
    """src/cli/entry.c fills in the streams, and libc itself sets the others as it starts."""
    copied = re.findall(r"_COPY +\w+ +_*(\w+)", output_of("readelf", "--relocs", "--wide", prefix / "bin/berth"))
    assert set(copied) <= {"stdin", "stdout", "stderr", "environ", "progname", "progname_full"}


def test_it_starts_without_proc_and_dev(alone):
    assert alone("/berth", "run", "--", "/berth", "--version", mounts=()).expect().out.startswith("berth ")


def test_it_reads_a_zip_archive_there(alone, dist):
    mounts = ("--proc", "/proc", "--dev", "/dev", "--ro-bind", dist, "/dist")
    report = Report(alone("/berth", "doctor", "--json", f"/dist/{only(dist, '*.whl').name}", mounts=mounts))
    report.assert_no_error()
    assert "libpthread.so.0" in [library["name"] for library in report.json["libraries"]]


@pytest.mark.parametrize("packing", ["gz", "xz"])
def test_it_reads_a_tar_archive_there(old_machine, packing):
    """With other releases of libarchive, zlib and liblzma than the other tests have."""
    rig, run = old_machine
    top = f"cudnn-linux-{os.uname().machine.replace('aarch64', 'sbsa')}-8.9.7.29_cuda11-archive"
    rig.files.write(f"{WORK}/download", tarball(cudnn_members(top, "8.9.7"), packing))
    site = ("--toolkit", add_toolkit(rig, "/pretend/cuda", "11.8"), "--cudnn", "download")
    assert re.search(r"cuDNN +8\.9\.7", run("berth", "env", "create", "work", "cuda", *site, "--dry-run").expect().out)


def test_with_glibc_2_17_on_the_path_ls_crashes_and_berth_says_why(prefix, sysroot):
    hostile = {"LD_LIBRARY_PATH": str(sysroot / "lib64")}
    assert outcome_of("ls", **hostile).status != 0
    found = Report(outcome_of(prefix / "bin/berth", "doctor", "--json", **hostile)).finding("glibc-mixed", "error")
    assert f"{sysroot}/lib64/libc.so.6" in found.facts


def test_and_on_glibc_2_17_with_a_newer_one_on_the_path(alone, sysroot):
    mounts = ("--proc", "/proc", "--ro-bind", SYSTEM_LIBRARIES, "/newer", "--setenv", "LD_LIBRARY_PATH", "/newer")
    mounts += ("--ro-bind", sysroot / "usr/bin/getconf", "/getconf")
    assert (
        "/newer/libc.so.6"
        in Report(alone("/berth", "doctor", "--json", "/getconf", mounts=mounts)).cause("glibc-mixed").facts
    )


def test_it_repairs_leases_and_measures_a_gpu_job_on_glibc_2_17(old_machine):
    """The library that it injects is in the job, which has no loader cache to find the driver by."""
    rig, run = old_machine
    traceable(rig)
    job = ("traced-job", "repeat", "3", "kernel", "_Z3addPf", "10", "quit", "0")
    done = run("berth", "run", "--gpus", "1", "--stats-json", "stats.json", "--", *job).expect()
    assert "repair: using driver" in done.err
    document = json.loads(rig.files.path(f"{WORK}/stats.json").read_text())
    assert kernel_counts(document) == {"_Z3addPf": 3} and document["complete"]
    assert document["kernels"][0]["name"] == "add"


@pytest.mark.parametrize("library", ["libberth.so", "libberth.a"])
def test_libberth_computes_on_glibc_2_17(old_machine, build, prefix, library):
    rig, run = old_machine
    compiler = only(build, "toolchain/bin/*-conda-linux-gnu-gcc")
    rig.files.copy(prefix / "lib/libberth.so.0", "/pretend/lib/libberth.so.0")
    inputs = (PROJECT / "examples/vector_add.c", prefix / "lib" / library, "-lm", "-ldl", "-pthread")
    output_of(compiler, "-I", prefix / "include", "-o", rig.files.claim(f"{TOOLS}/add"), *inputs)
    for backend, contexts in (("cpu", 0), ("gpu", 1)):
        env = {"LD_LIBRARY_PATH": f"/pretend/lib:{LIBRARIES}", "BERTH_BACKEND": backend}
        assert SUMS_ARE_RIGHT in run("add", env=env).expect().out
        assert rig.calls().count("context") == contexts
