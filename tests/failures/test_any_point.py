"""A kill or a full disk at any call that writes: earlier data is whole, the next run works, and no litter stays."""

import fcntl
import json
import os
import re

import pytest

from support.distribution import Distribution
from support.fault_points import KILL, KILLED, QUOTA, Sweep, every_fault, kill_or_every_fault, only_with_all_points
from support.jobs import wait_until
from support.package_index import NODE, STORE
from support.rig import HOME, NOBODY, WORK
from support.saving import prepare_copy
from support.tracing import traceable
from support.used_environments import make_named

NOTES = "three years of results"


def text(rig, path):
    return rig.files.path(path).read_text()


@kill_or_every_fault
def test_a_run_with_a_repair_and_a_memo(rig, build, fault):
    rig.search()
    command = ["berth", "run", "--", "python3", "-S", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
    sweep = Sweep(rig, build)
    wait_until(lambda: "memos" in str(sweep.points(command, fault)), "the files are old enough for a memo")
    sweep.check(command, fault, 2, lambda done: done.status in (0, 125, KILLED) or pytest.fail(str(done)))


@every_fault
def test_statistics_and_a_timeline(rig, build, fault):
    traceable(rig)
    for name in ("stats.json", "trace.json"):
        rig.files.write(f"{WORK}/{name}", json.dumps(NOTES))

    def files_are_whole(done):
        for name in ("stats.json", "trace.json"):
            is_old = json.loads(text(rig, f"{WORK}/{name}")) == NOTES
            assert not is_old or fault == KILL or re.search(r"cannot write \w+\.json: No space", done.err), done
        # A job may outlive a killed run, so its folder is left alone for an hour.
        for folder in rig.files.path("/pretend/tmp").glob("berth-*/stats-*"):
            os.utime(folder, (0, 0))

    command = ["berth", "run", "--stats-json=stats.json", "--trace=trace.json", "traced-job", "kernel", "k", "10"]
    Sweep(rig, build).check(command, fault, 2, files_are_whole)


@pytest.mark.parametrize("fault", [KILL, QUOTA], ids=["kill", "quota"])
def test_saving_a_tensor(make_rig, build, fault):
    rig = make_rig()
    prepare_copy(rig, build, b"\7" * 99999)
    rig.files.write(f"{WORK}/saved.npy", NOTES)

    def is_old_or_new(done):
        content = rig.files.path(f"{WORK}/saved.npy").read_bytes()
        assert content.endswith(b"\7" * 99999) if done.status == 0 else content == NOTES.encode()
        assert fault == KILL or "cannot write saved.npy" in done.err

    Sweep(rig, build).check(["library-user", "copy", "in.npy", "saved.npy"], fault, 3, is_old_or_new)


def test_the_draft_of_an_nfs_client_is_left_alone_on_its_server(rig):
    """There the client's flock is a lock on a range, which a flock does not meet."""
    command = "run", "--stats-json=stats.json", "--", "true"
    draft = rig.files.write(f"{WORK}/.berth-draft-0", NOTES)
    with draft.open("r+") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        rig.berth(*command).expect()
        assert draft.exists()
    rig.berth(*command).expect()
    assert not draft.exists()


@kill_or_every_fault
@pytest.mark.parametrize("form", ["module", pytest.param("kernel", marks=only_with_all_points)])
def test_an_export(make_rig, build, fault, form):
    rig = make_rig()
    make_named(rig, "work")
    rig.files.write(f"{WORK}/out/kernel.json", NOTES)
    command = ["berth", "env", "export", "work", "--as", form, "--output", "out/kernel.json", "--force"]

    def is_as_it_was(done):
        assert done.status != 0 and text(rig, f"{WORK}/out/kernel.json") == NOTES
        assert fault == KILL or "out/kernel.json" in done.err

    Sweep(rig, build).check(command, fault, 4, is_as_it_was)


@pytest.fixture
def prefix(account):
    """An environment `work` there holds alpha and a file of the user's."""
    account.create("work", "alpha", "--prefix", "env").expect()
    account.rig.run("sh", "-c", 'printf %s "$0" >env/notes', NOTES).expect()
    return account.rig.files.path(f"{WORK}/env")


def notes_beside(prefix):
    found = [os.path.join(folder, "notes") for folder, _, names in os.walk(prefix.parent) if "notes" in names]
    return [prefix.joinpath(path).read_text() for path in found if not os.path.islink(path)]


@every_fault
@only_with_all_points
@pytest.mark.parametrize(
    "change", [["add", "work", "gamma"], ["create", "work", "alpha", "gamma", "--cpu"]], ids=["add", "create"]
)
def test_a_change_of_an_environment(account, prefix, build, fault, change):
    def is_usable(done):
        assert account.rig.run("env/bin/alpha-prefix").expect().out and notes_beside(prefix) == [NOTES]
        assert done.status != 0 or (prefix / "bin/gamma-prefix").exists()

    def is_changed(done):
        done.expect()
        assert (prefix / "bin/gamma-prefix").exists() and (prefix / "notes").read_text() == NOTES
        # Nothing of a killed installer's may pass for the user's.
        assert [line for line in done.out.splitlines() if "kept" in line] == [f"kept your own {WORK}/env/notes"]

    Sweep(account.rig, build).check(["berth", "env", *change], fault, 1, is_usable, is_changed)


def test_a_kill_at_each_step_of_the_switch(account, prefix, build):
    """These few calls are where an environment could be lost, so none is left to the sample."""
    sweep, command = Sweep(account.rig, build), ["berth", "env", "add", "work", "gamma"]
    points = sweep.points(command, KILL)
    first = next(point for point, call in points if call.startswith("syncfs"))
    renames = [point for point, call in points if point > first and call.startswith("rename")]
    assert renames
    for point in renames:
        sweep.restore()
        sweep.attempt(command, KILL, point).expect(KILLED)
        account.rig.run("env/bin/alpha-prefix").expect()
        assert notes_beside(prefix) == [NOTES]
        account.env("remove", "work").expect()
        assert sorted(os.listdir(prefix.parent)) == ["env.kept"] and notes_beside(prefix) == [NOTES]


def test_a_draft_that_cannot_be_deleted_yet_never_passes_for_the_users(as_root, account, prefix):
    generations = prefix.parent / ".env.berth"
    (generations / "0123abcd/busy").mkdir(parents=True)  # root's, and so out of the user's reach
    (generations / "0123abcd/busy/object.o").touch()
    (generations / "0123abcd.draft").mkdir()
    os.chown(generations / "0123abcd", NOBODY, NOBODY)
    assert account.env("add", "work", "gamma", "--json").expect().json["kept"] == [f"{WORK}/env/notes"]


@kill_or_every_fault
def test_a_removal(account, prefix, build, fault):
    def is_gone(done):
        assert done.status == 0 or "there is no environment" in done.err, done
        assert notes_beside(prefix) == [NOTES] and not os.listdir(account.rig.files.path(STORE))

    def keeps_notes(done):
        assert notes_beside(prefix) == [NOTES]

    Sweep(account.rig, build).check(["berth", "env", "remove", "work"], fault, 3, keeps_notes, is_gone)


@every_fault
@only_with_all_points
def test_a_first_environment(account, build, fault):
    def is_absent_or_whole(done):
        listed = account.env("list", "--json").expect().json["environments"]
        assert not any(entry["trouble"] for entry in listed) and (listed or done.status != 0)

    command = ["berth", "env", "create", "work", "alpha", "--cpu"]
    Sweep(account.rig, build).check(command, fault, 2, is_absent_or_whole)


@pytest.mark.parametrize(
    ("arguments", "scratch"),
    [
        (["torchvision==0.21.1", *NODE, "--dry-run"], f"{HOME}/.cache/berth/releases/*"),
        pytest.param(["alpha", "--cpu", "--download", "bundle"], f"{WORK}/bundle/.in*", marks=only_with_all_points),
    ],
    ids=["release", "bundle"],
)
def test_what_a_killed_download_left_is_deleted_by_the_next(account, build, arguments, scratch):
    account.index.add("torchvision", "0.21.1", "torch==2.6.0")
    rig, command = account.rig, ["berth", "env", "create", "work", *arguments]
    sweep, pattern = Sweep(rig, build), rig.files.path(scratch)
    name = re.escape(pattern.parent.name)
    point = next(point for point, call in sweep.points(command, KILL) if re.match(rf"rmdir .*{name}/[^/]+$", call))
    sweep.restore()
    sweep.attempt(command, KILL, point).expect(KILLED)
    assert list(pattern.parent.glob(pattern.name))
    rig.run(*command).expect()
    assert not list(pattern.parent.glob(pattern.name))


@kill_or_every_fault
def test_installing_a_driver(as_root, rig, build, fault):
    Distribution(rig, "debian", {"nvidia-driver": "470.256.02"}).bare()
    rig.bind_card(0, "nouveau")
    rig.files.make_folder("/etc/modprobe.d")
    rig.files.write("/etc/modprobe.d/berth-nouveau.conf", f"# {NOTES}\n")

    def keeps_notes(done):
        assert text(rig, "/etc/modprobe.d/berth-nouveau.conf").startswith(f"# {NOTES}\n")

    sweep = Sweep(rig, build, ["/etc/modprobe.d", "/pretend/tmp"])
    sweep.check(["berth", "driver", "install", "--yes", "--branch=535"], fault, 1, keeps_notes)
