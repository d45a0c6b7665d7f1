"""`driver install`, against stand-ins for the package managers."""

import signal

import pytest

from support.distribution import STATE, Distribution, commands

pytestmark = pytest.mark.usefixtures("as_root")
OLD = {"nvidia-driver": "470.256.02", "libcuda1": "470.256.02"}


@pytest.fixture
def debian(rig):
    return Distribution(rig, "debian", OLD).bare()


def install(system, status=0):
    return system.rig.berth("driver", "install", "--yes", "--json", "--branch=535").expect(status).json


def changes(system):
    return [line for line in system.log if not any(word in line for word in ("--simulate", "update", "--download"))]


@pytest.mark.parametrize("name", ["debian", "ubuntu", "rocky", "fedora", "leap", "arch"])
def test_it_takes_the_steps_of_the_plan_and_simulates_before_it_removes(rig, name):
    system = Distribution(rig, name, {"nvidia-old-dkms": "390.157"}).bare()
    system.has_runfile()
    rig.bind_card(0, "nouveau")
    plan = system.plan()
    result = rig.berth("driver", "install", "--yes", "--json").expect().json
    assert result["done"] == len(plan["steps"]) and plan["remove"] == ["nvidia-old-dkms"]
    assert [line for line in system.log if line in map(short, commands(plan))] == list(map(short, commands(plan)))
    before = system.log[: system.log.index("nvidia-uninstall --silent")]
    for step in plan["steps"]:
        if step["simulation"]:
            assert any(line.endswith(" ".join(step["simulation"][1:])) for line in before)
    assert "blacklist nouveau\n" in rig.files.path("/etc/modprobe.d/berth-nouveau.conf").read_text()
    assert not any("reboot" in line or "*" in line for line in system.log)


def short(line):
    program, _, rest = line.partition(" ")
    return f"{program.rpartition('/')[2]} {rest}"


def test_a_dry_run_and_a_run_without_leave_change_nothing(debian):
    rig = debian.rig
    assert "apt-get purge -y nvidia-driver libcuda1" in rig.berth("driver", "install", "--dry-run").expect().out
    assert "--yes" in rig.berth("driver", "install", stdin="yes\n").expect(2).err
    assert "--machine" in rig.berth("driver", "install", "--yes", "--machine=x").expect(2).err
    rig.drop_root()
    assert "sudo /pretend/bin/berth driver install --yes" in rig.berth("driver", "install", "--yes").expect(1).err
    assert debian.log == [] and not rig.files.path("/etc/apt/sources.list.d").exists()


@pytest.mark.parametrize(("answer", "status"), [("yes", 0), ("no", 1), ("", 1)])
def test_it_asks_on_a_terminal(debian, answer, status):
    job = debian.rig.terminal("berth", "driver", "install")
    job.expect("take these steps?")
    assert debian.log == []
    job.type(f"{answer}\n")
    job.wait().expect(status)
    assert bool(debian.log) == (status == 0)


@pytest.mark.parametrize("failing", ["*install*--simulate*", "*--download-only*", "*purge*--simulate*"])
def test_a_failed_rehearsal_removes_nothing(debian, failing):
    debian.when(failing, "exit 100")
    result = install(debian, 1)
    assert changes(debian) == [] and "100" in result["error"] and result["state"].startswith("no driver was removed")
    assert not list(debian.rig.files.path("/pretend/tmp").glob("berth-driver-*"))


def test_a_folder_that_only_looks_like_berths_litter_stays(debian):
    kept = debian.rig.files.write("/pretend/tmp/berth-driver-backup/xorg.conf", "mine")
    install(debian)
    assert kept.read_text() == "mine"


def test_it_stops_where_apt_would_take_more_than_the_driver(debian):
    debian.when("*purge*--simulate*", "echo 'Purg libcuda1 [470]'; echo 'Remv gnome [43]'")
    assert ": gnome;" in install(debian, 1)["error"] and changes(debian) == []


def test_a_failure_after_the_removal_says_that_there_is_no_driver(debian):
    debian.rig.bind_card(0, "nouveau")
    debian.when("'apt-get install -y --no-'*", "echo 'disk full' >&2; exit 100")
    outcome = debian.rig.berth("driver", "install", "--yes").expect(1)
    assert "disk full" in outcome.err
    assert "the old driver is removed" in outcome.out and "dpkg --configure -a" in outcome.out
    assert "update-initramfs" in outcome.out.partition("not done:")[2]
    assert not debian.rig.files.path("/etc/modprobe.d/berth-nouveau.conf").exists()


def test_a_second_try_does_not_repeat_a_source(debian):
    debian.when("*update*", "exit 100")
    install(debian, 1)
    assert install(debian, 1)["failed"] == 0
    path = "/etc/apt/sources.list.d/berth-non-free.list"
    (line,) = debian.rig.files.path(path).read_text().splitlines()
    debian.rig.files.write(path, f"# {line}\n")
    install(debian, 1)
    assert debian.rig.files.path(path).read_text().splitlines() == [f"# {line}", line]


def test_a_hang_up_is_ignored_and_an_interrupt_is_reported(debian):
    debian.when("'apt-get purge -y nv'*", f"kill -{signal.SIGHUP:d} $PPID")
    assert install(debian)["ok"]
    debian.when("'apt-get purge -y nv'*", f"kill -{signal.SIGINT:d} $PPID")
    assert "partly removed" in install(debian, 1)["state"]


def test_it_does_not_go_on_blind(rig):
    system = Distribution(rig, "rocky").bare()
    rig.files.remove(f"{STATE}/rpms")
    assert "cannot tell what is installed" in rig.berth("driver", "install", "--yes").expect(1).err
    assert system.log == []
