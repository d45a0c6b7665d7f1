"""berth doctor --pid: a process as it is now."""

import subprocess

import pytest

from support.binaries import library
from support.components import install_stub
from support.jobs import state_of, wait_until
from support.machine import LIBRARIES
from support.python_frameworks import install_cuda, install_torch, torch_files
from support.python_job import library_named
from support.rig import NOBODY, WORK


def doctor(rig, session, *options):
    return rig.doctor("--pid", str(session.pid), *options)


def test_it_finds_the_interpreter_and_what_is_loaded(rig, venv, start):
    install_cuda(venv)
    install_torch(venv)
    python = start(rig)
    assert not [path for path in doctor(rig, python).json["process"]["loaded"] if "torch" in path]
    python("import torch\nuse_cuda()")
    report = doctor(rig, python)
    report.assert_clean()
    assert report.json["target"]["description"].startswith(f"process {python.pid}: {venv.python} (Python")
    assert {f"{venv.site}/torch/lib/libtorch_cuda.so", *python("mapped('libcuda.so')")} <= {
        *report.json["process"]["loaded"]
    }
    assert f"process {python.pid}" in rig.berth("doctor", "--pid", str(python.pid), "--tree").expect().out


def test_it_sees_variables_that_were_set_after_the_start(rig, start):
    python = start(rig, CUDA_DEVICE_ORDER="wrong")
    python("del os.environ['CUDA_DEVICE_ORDER']\nos.environ['CUDA_VISIBLE_DEVICES'] = '7'\n0")
    assert [each["id"] for each in python("berth.doctor().json['findings']")] == ["visible-devices-mask"]
    report = doctor(rig, python)
    may_read_memory = rig.run("sh", "-c", f": < /proc/{python.pid}/mem").status == 0
    assert report.json["process"]["variables_known"] == may_read_memory
    if may_read_memory:
        assert [finding.id for finding in report.findings] == ["visible-devices-mask"]
    else:
        assert report.cause("cuda-variable-invalid") and "since its start" in report.json["unchecked"][0]


def test_a_library_path_that_was_set_too_late_is_no_help(broken, start):
    python = start(broken)
    python(f"os.environ['LD_LIBRARY_PATH'] = '{LIBRARIES}'\n0")
    python.raises("OSError", "use_cuda()")
    found = python("berth.doctor().json['findings'][0]")
    assert found["id"] == "driver-lib-not-on-path" and "the loader read it only then" in found["evidence"][-1]
    assert found["fix"]["automatic"] and found["fix"]["command"] == "import berth; berth.setup()"


def test_one_that_was_unset_still_holds(broken, start):
    python = start(broken, LD_LIBRARY_PATH=LIBRARIES)
    assert python("del os.environ['LD_LIBRARY_PATH']\nberth.doctor().findings") == []
    assert python("use_cuda()")


def test_a_wrong_library_that_is_loaded_needs_a_restart(rig, start):
    stubs = install_stub(rig, "libcuda.so.1")
    python = start(rig, LD_LIBRARY_PATH=stubs)
    before = doctor(rig, python)
    assert before.cause("wrong-libcuda").automatic and "restart-needed" not in before
    python("ctypes.CDLL('libcuda.so.1')")
    after = doctor(rig, python)
    found = after.cause("restart-needed")
    assert "already loaded" in found.summary and stubs in found.evidence and "berth.setup() before" in found.fix
    assert not after.finding("wrong-libcuda", "error").automatic and after.json["process"]["too_late"]
    assert "must be restarted" in rig.berth("doctor", "--pid", str(python.pid)).expect(1).out


def test_a_wrong_library_that_was_loaded_by_path(rig, start):
    stubs = install_stub(rig)
    python = start(rig)
    python(f"ctypes.CDLL('{stubs}/libcuda.so')")
    report = doctor(rig, python)
    assert report.cause("restart-needed") and "sudo" not in str(report)
    assert "through an earlier load" in report.finding("wrong-libcuda").evidence


def test_a_library_that_was_replaced_on_the_disk(rig, venv, start):
    venv.write({"sample/libsample.so": library("libsample.so")})
    python = start(rig)
    python(f"ctypes.CDLL('{venv.site}/sample/libsample.so')\nos.remove('{venv.site}/sample/libsample.so')")
    assert "libsample.so was deleted or replaced" in doctor(rig, python).finding("restart-needed", "warning").evidence


def test_a_folder_that_was_added_to_sys_path(rig, venv, start):
    venv.install("torch", "2.6.0", torch_files(), site="/pretend/extra")
    python = start(rig)
    assert python("berth.doctor().ok")
    ids = python("sys.path.append('/pretend/extra')\n[each.id for each in berth.doctor().findings]")
    assert "cuda-lib-version-absent" in ids


def test_another_program_can_only_be_restarted(broken):
    job = broken.start("sh", "-c", "echo started $$; exec cat")
    pid = job.line_after("started ")
    job.type("cat is up\n")
    job.expect("cat is up")
    report = broken.doctor("--pid", pid)
    assert report.cause("restart-needed").fix.endswith("berth run -- /usr/bin/cat")
    assert not report.finding("driver-lib-not-on-path").automatic


def test_a_program_that_computes(rig):
    job = rig.start("gpu-job", "--context", "--hold")
    job.expect("result 0")
    report = rig.doctor("--pid", str(job.process.pid))
    report.assert_clean()
    assert library_named(report, "libcuda.so.1")["path"].startswith(LIBRARIES)


def test_the_secrets_of_the_process_are_hidden(rig, start):
    python = start(rig, HF_TOKEN="hush-hush-hush", CUDA_VISIBLE_DEVICES="hush-hush-hush")
    said = rig.berth("doctor", "--pid", str(python.pid)).expect(1).out
    assert "hides every GPU" in said and "hush" not in said


def test_a_process_that_is_gone(rig):
    job = rig.start("true")
    wait_until(lambda: state_of(job.process.pid) == "Z", "it to end")
    assert "has ended" in rig.berth("doctor", "--pid", str(job.process.pid)).expect(2).err
    job.wait()
    answer = rig.berth("doctor", "--json", "--pid", str(job.process.pid)).expect(2).json
    assert answer == {"schema": 1, "ok": False, "error": f"there is no process {job.process.pid} here"}


def test_a_process_of_another_user(rig, start, as_root):
    said = rig.berth("doctor", "--pid", str(start(rig).pid), user=NOBODY).expect(2).err
    assert "belongs to root, and only that user or root can read it" in said


def test_a_process_in_another_container(rig):
    with subprocess.Popen("cat", stdin=subprocess.PIPE) as outside:
        assert "inside its container" in rig.berth("doctor", "--pid", str(outside.pid)).expect(2).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--pid 0", "not the number of a process"),
        ("--pid 12x", "not the number of a process"),
        ("--pid 99999999999", "not the number of a process"),
        ("--pid $$ --gpu A100", "cannot go with --gpu"),
        ("--pid $$ --env work", "cannot go with --env"),
        ("--pid $$ -- python3", "cannot go with a command"),
        ("--pid $$ ./nothing", "No such file"),
        ("--repairs file", "--repairs needs --pid"),
    ],
)
def test_wrong_usage(rig, words, message):
    assert message in rig.run("sh", "-c", f"berth doctor {words}; exit $?").expect(2).err


def test_only_the_option_for_repairs_writes(broken, start):
    python = start(broken)
    assert doctor(broken, python).json["process"]["repairs"]
    assert not list(broken.files.path("/pretend/home").iterdir())
    doctor(broken, python, "--repairs", "steps")
    steps = broken.files.path(f"{WORK}/steps").read_text().split("\0")
    assert steps[0] == "berth-repairs 1" and any(step.startswith("load /pretend/home/") for step in steps)
    said = broken.berth("doctor", "--pid", str(python.pid), "--repairs", "/nowhere/steps").expect(1).err
    assert "cannot write /nowhere/steps" in said
