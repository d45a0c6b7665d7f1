"""Getting the library and a CUPTI into the job, standing down, and leaving the job as it was."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.cards import H100
from support.jobs import kill, wait_until
from support.python_layout import make_venv
from support.rig import TOOLS
from support.tracing import PROFILER, TOOLKIT_CUPTI, install_cupti, install_traced_job, kernel_counts

WORK = "kernel k 10"
# Starts the driver, and prints each CUPTI that is then in the process.
LOADED = """
import ctypes
ctypes.CDLL("libcuda.so.1").cuInit(0)
for path in {line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line}:
    print("cupti", path)
"""
NCU_SCRIPT = f"cd .; if true; then {TOOLS}/ncu CUDA_INJECTION64_PATH; fi"
TEMPORARY = "/pretend/tmp /tmp /var/tmp /dev/shm /pretend/home"


def mounted(options, folders=TEMPORARY):
    """A prefix that runs a command with a new file system on each folder."""
    script = f'for d in {folders}; do mount -t tmpfs -o {options} none $d || exit; done; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "-"]


def test_the_library_is_small_needs_only_glibc_and_exports_its_entry(measure):
    measure.script('cp "$CUDA_INJECTION64_PATH" library')
    library = measure.rig.files.path("/pretend/work/library")
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    needed = re.findall(r"NEEDED.*\[(.*)\.so", subprocess.check_output(["readelf", "-d", library], text=True))
    assert symbols == ["InitializeInjection"] and library.stat().st_size < 100000
    assert all(name in ("libc", "libdl", "libpthread", "librt") or name.startswith("ld-linux") for name in needed)
    assert not measure.folders()


def test_without_a_home(measure):
    assert kernel_counts(measure(WORK, env={"HOME": None})) == {"k": 1}


@pytest.mark.parametrize(
    ("options", "folders"),
    [("ro", "/pretend/tmp /tmp"), ("noexec", "/pretend/tmp /tmp"), ("noexec", TEMPORARY), ("size=8k", "/pretend/tmp")],
)
def test_where_temporary_folders_will_not_do(measure, as_root, options, folders):
    document = measure.script(f"exec traced-job close {WORK}", before=mounted(options, folders))
    assert kernel_counts(document) == {"k": 1} and document["complete"]


def test_with_nowhere_to_write_the_job_still_runs(measure, as_root):
    document = measure(f"{WORK} exit 4", before=mounted("ro"), status=4)
    assert document["source"] != "cupti" and "TMPDIR" in document["reason"]


@pytest.mark.parametrize("first", ["", f"traced-job {WORK};"])
def test_a_full_disk_leaves_the_job_alone_and_is_told_of(measure, as_root, first):
    script = f"{first} cat /dev/zero >/pretend/tmp/all 2>&-; traced-job {WORK} say fine exit 4"
    document = measure.script(script, before=mounted("size=256k", "/pretend/tmp"), status=4)
    assert document["outcome"].out == "fine\n" and not document["complete"]
    assert "full" in document["outcome"].err and "never used" not in document["outcome"].err


def test_a_limit_on_the_size_of_files_does_not_kill_the_job(measure):
    assert not measure.script(f"ulimit -f 1; exec traced-job {WORK}")["complete"]


def test_the_jobs_umask_does_not_hide_its_records(measure):
    measure.rig.drop_root()
    assert kernel_counts(measure.script(f"umask 777; traced-job {WORK}; traced-job {WORK}")) == {"k": 2}


def test_a_damaged_record_is_not_built_on(measure):
    document = measure.script(f'traced-job {WORK}; truncate -s -8 "$BERTH_TRACE_FOLDER/record-0"; traced-job {WORK}')
    assert kernel_counts(document) == {"k": 1} and not document["complete"]


def test_a_signal_that_the_job_blocks_waits_for_it(measure):
    assert measure(f"{WORK} repeat 50 await 15")["outcome"].values("took") == ["15"] * 50


def test_a_child_that_outlives_the_job_stops_measuring_and_goes_on(measure):
    script = f"exec 3<&0; setsid traced-job {WORK} hold {WORK} say after <&3 & until [ -e over ]; do sleep 0.02; done"
    running = measure.rig.start(*measure.command, "--no-lease", "--", "sh", "-c", script)
    child = running.line_after("holding ")
    measure.rig.files.write("/pretend/work/over")
    running.wait().expect()
    wait_until(lambda: len(os.listdir(f"/proc/{child}/task")) == 1, "its thread ends")
    running.type("\n")
    running.expect("after")
    assert not measure.folders()


def test_the_folder_of_a_killed_run_is_cleared_later_and_a_live_one_never(measure):
    killed, alive = (measure.start("echo job $$; exec cat") for _ in range(2))
    job, _ = int(killed.line_after("job ")), alive.line_after("job ")
    os.killpg(killed.pid, 9)
    kill(job)
    killed.wait()
    for folder in measure.folders():
        os.utime(folder, (0, 0))
    wait_until(lambda: measure(WORK) and len(measure.folders()) == 1, "only the live one is left")
    alive.finish().expect()
    assert not measure.folders()


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", 'python=$1; shift; "$python" "$@"', "-")])
@pytest.mark.parametrize(("folder", "major"), [("nvidia/cu13/lib", 13), ("nvidia/cuda_cupti/lib", 12)])
def test_the_frameworks_own_cupti_beats_the_toolkits(measure, wrapper, folder, major):
    venv = make_venv(measure.rig)
    own = install_cupti(measure.rig, f"{venv.site}/{folder}", major)
    assert measure.run(*wrapper, venv.python, "-c", LOADED)["outcome"].values("cupti") == [own]


def test_a_cupti_that_is_loaded_beats_all(measure):
    venv = make_venv(measure.rig)
    install_cupti(measure.rig, f"{venv.site}/nvidia/cu13/lib")
    loaded = install_cupti(measure.rig, "/pretend/odd", 12)
    code = f"import ctypes; ctypes.CDLL('{loaded}')\n{LOADED}"
    assert measure.run(venv.python, "-c", code)["outcome"].values("cupti") == [loaded]


@pytest.mark.parametrize("where", ["CONDA_PREFIX", "CUDA_HOME", "LD_LIBRARY_PATH"])
@pytest.mark.parametrize("by_script", [False, True])
def test_cupti_is_found_through_the_variables(measure, where, by_script):
    measure.rig.files.remove(f"{TOOLKIT_CUPTI}/libcupti.so.13")
    inside = {"CONDA_PREFIX": "/lib", "CUDA_HOME": "/extras/CUPTI/lib64", "LD_LIBRARY_PATH": ""}[where]
    install_cupti(measure.rig, f"/pretend/place{inside}", 12)
    if by_script:
        document = measure.script(f"export {where}=/pretend/place; traced-job {WORK}")
    else:
        document = measure(WORK, env={where: "/pretend/place"})
    assert kernel_counts(document) == {"k": 1}


def test_a_cupti_newer_than_the_driver_is_passed_over(measure):
    measure.rig.files.remove(f"{TOOLKIT_CUPTI}/libcupti.so.13")
    install_cupti(measure.rig, major=14)
    document = measure(WORK)
    assert "no CUPTI" in document["reason"] and document["cupti_command"] == "pip install 'nvidia-cuda-cupti==13.0.*'"


def test_on_an_older_driver_the_advice_is_for_its_release(make_rig):
    rig = make_rig(H100, version="550.54.15")
    install_traced_job(rig)
    install_cupti(rig)
    assert "pip install 'nvidia-cuda-cupti-cu12<12.5'" in rig.berth("run", "--stats", "--", "traced-job", "context").err


@pytest.mark.parametrize("version", [12, 29, 130600, 140000])
def test_an_unknown_layout_is_refused(measure, version):
    measure.rig.set(cupti_version=version)
    document = measure(WORK)
    assert document["source"] != "cupti" and f"CUPTI version {version}" in document["reason"]


@pytest.mark.parametrize(
    "call", ["cuptiGetVersion", "cuptiSubscribe", "cuptiActivityRegisterCallbacks", "cuptiActivityEnable"]
)
def test_a_cupti_that_fails_leaves_the_job_alone(measure, call):
    measure.rig.fail(call, 15)
    document = measure(f"{WORK} say fine exit 4", status=4)
    assert document["outcome"].out == "fine\n" and re.search(r"did not start.*\b15\b", document["reason"])


def test_a_flush_that_fails_leaves_the_job_alone_and_is_told_of(measure):
    measure.rig.fail("cuptiActivityFlushAll", 999)
    document = measure(f"{WORK} exit 4", status=4)
    assert not document["complete"] and "never used" not in document["outcome"].err


def stood_down(document):
    lines = [line for line in document["outcome"].err.splitlines() if "statistics" in line]
    assert len(lines) == 1 and document["source"] == "none", document["outcome"]
    return lines[0]


@pytest.mark.parametrize(
    "steps",
    [
        f"load {PROFILER} profile",  # before the driver starts
        f"load {PROFILER} repeat 3 {WORK} profile",  # bound to CUPTI before we came
        f"repeat 3 {WORK} load {PROFILER} profile",
    ],
)
def test_the_jobs_own_profiler_sees_all_of_its_kernels(measure, steps):
    document = measure(f"{steps} repeat 7 {WORK} profiled", env={"LD_LIBRARY_PATH": TOOLKIT_CUPTI})
    assert document["outcome"].out == "subscribed 0\nprofiled 7\n"
    assert "profiler" in stood_down(document)


def test_a_profiler_that_looks_cupti_up_later_is_not_refused(measure):
    code = f"""{LOADED}
print("result", ctypes.CDLL("libcupti.so.13").cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), 1, None))"""
    document = measure.run("python3", "-c", code)
    assert document["outcome"].result == 0 and stood_down(document)


def test_other_processes_are_still_measured(measure):
    script = f"traced-job {WORK}; traced-job load {PROFILER} init profile kernel other 1"
    document = measure.script(script, env={"LD_LIBRARY_PATH": TOOLKIT_CUPTI})
    assert kernel_counts(document) == {"k": 1} and "profiler" in " ".join(document["notes"])


@pytest.mark.parametrize("command", [("nsys", "profile"), ("timeout", "60", "ncu"), (f"{TOOLS}/compute-sanitizer",)])
def test_a_profiler_as_the_command_gets_no_variable_of_ours(measure, command):
    name = next(Path(word).name for word in command if word not in ("timeout", "60"))
    measure.rig.files.copy(Path("/usr/bin/printenv"), f"{TOOLS}/{name}")
    document = measure.run(*command, "CUDA_INJECTION64_PATH", status=1)
    assert not document["outcome"].out and name in stood_down(document)


@pytest.mark.parametrize(
    "how", [("sh", "-c", NCU_SCRIPT), ("bash", "-ec", NCU_SCRIPT), ("./job",), ("env", "bash", "job")]
)
def test_nor_does_a_script_that_runs_ncu(measure, how):
    measure.rig.files.copy(Path("/usr/bin/printenv"), f"{TOOLS}/ncu")
    measure.rig.files.write("/pretend/work/job", f"#!/usr/bin/env bash\n{NCU_SCRIPT}", 0o755)
    assert "ncu" in stood_down(measure.run(*how, status=1))


def test_a_comment_on_ncu_does_not_count(measure):
    assert kernel_counts(measure.script(f"# or under ncu\ntraced-job {WORK} say ncu.log")) == {"k": 1}


def test_the_library_by_which_ncu_follows_forks_stays_in_berth(rig):
    preload = {"LD_PRELOAD": "/pretend/follower.so"}
    assert "follower.so" not in rig.berth("--version", env=preload).expect().err
    followed = {**preload, "NVIDIA-PROCESS-TRACKING-CONFIGURATION": "uid: 1"}
    assert "follower.so" in rig.berth("--version", env=followed).expect().err


def test_an_injection_that_is_there_stays(measure):
    document = measure.run("printenv", "CUDA_INJECTION64_PATH", env={"CUDA_INJECTION64_PATH": "/opt/tool.so"})
    assert document["outcome"].out == "/opt/tool.so\n" and "/opt/tool.so" in stood_down(document)


@pytest.mark.parametrize(
    ("tool", "variable"), [("nsys", "NSYS_PROFILING_SESSION_ID"), ("ncu", "NV_COMPUTE_PROFILER_PERFWORKS_DIR")]
)
def test_a_profiler_around_berth_is_named(measure, tool, variable):
    assert stood_down(measure(WORK, env={variable: "1"})).endswith(f"under {tool}")


def test_an_inner_run_leaves_the_measuring_to_the_outer(measure):
    document = measure.run("berth", "run", "--stats", "--", "traced-job", *WORK.split())
    assert kernel_counts(document) == {"k": 1} and "outer" in document["outcome"].err


def test_the_variables_of_a_run_that_is_over_do_not_count(measure):
    stale = {"CUDA_INJECTION64_PATH": "/gone/libberth-trace.so", "BERTH_TRACE_FOLDER": "/gone"}
    assert kernel_counts(measure(WORK, env=stale)) == {"k": 1}
