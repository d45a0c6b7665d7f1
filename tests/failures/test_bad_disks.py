"""Real mounts that are read-only, noexec or full, limits on a file's size, no home, and pipes in place of files."""

import os

import pytest

from support.binaries import library
from support.components import micromamba
from support.conda_channel import PYTHON_VERSION, served_channel
from support.fault_points import only_with_all_points, sample
from support.package_index import STORE, wheel
from support.python_package import install_package
from support.rig import HOME, TOOLS, WORK
from support.saving import prepare_copy
from support.tracing import traceable
from support.used_environments import make_named

TMPDIR = "/pretend/tmp"
ELSEWHERE = ("/tmp", "/var/tmp", "/dev/shm")
PYTHON_JOB = "python3 -S -c \"import ctypes; ctypes.CDLL('libcuda.so.1'); print('ran')\""
LOOKING = '"doctor --gpu A100 --driver 580.65.06" status "env list" "explain no-gpu" "submit --dry-run --force -- true"'
# Each fills the folder, once it is mounted.
KINDS = {
    "read-only": ("ro", ":"),
    "noexec": ("noexec", ":"),
    "full": ("size=4k", "head -c 4096 /dev/zero >$folder/filling"),
    "no inodes": ("nr_inodes=1", ":"),
}


def on_disks(rig, options, folders, script, fill=":"):
    """Runs the script with a fresh tmpfs on each folder, and with a /tmp of its own."""
    if rig.run("unshare", "--map-root-user", "--mount", "true").status != 0:
        pytest.skip("no mount can be made here")
    mounts = f"""
        for folder in {" ".join(ELSEWHERE)}; do mount -t tmpfs none $folder || exit; done
        for folder in {" ".join(folders)}; do mount -t tmpfs -o {options} none $folder && {fill} || exit; done
        cd "$PWD"
    """
    return rig.run("unshare", "--map-root-user", "--mount", "sh", "-ec", mounts + script)


def on_bad_disks(rig, kind, folders, script):
    return on_disks(rig, KINDS[kind][0], folders, script, KINDS[kind][1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_bad_home_and_tmpdir_stop_no_command(rig, kind):
    traceable(rig).search()
    script = f"""
        for command in {LOOKING if kind == "read-only" else ""}; do
            berth $command >/dev/null
        done
        berth run -- {PYTHON_JOB}
        berth run --stats -- traced-job kernel measured 10
    """
    done = on_bad_disks(rig, kind, [HOME, TMPDIR], script).expect()
    assert done.out == "ran\n" and "measured" in done.err


@pytest.mark.parametrize(("kind", "cause"), [("read-only", "Read-only file system"), ("no inodes", "No space left")])
def test_with_nowhere_to_write_only_a_repair_fails_and_says_why(rig, kind, cause):
    everywhere = [HOME, TMPDIR, *ELSEWHERE]
    done = on_bad_disks(rig, kind, everywhere, f"berth run --stats -- {PYTHON_JOB}").expect()
    assert done.out == "ran\n" and cause in done.err
    rig.search()
    done = on_bad_disks(rig, kind, everywhere, f"berth run -- {PYTHON_JOB}").expect(125)
    assert "set TMPDIR" in done.err and cause in done.err and not done.out


def test_old_statistics_are_not_cut_short_where_no_new_file_can_be_made(rig):
    script = "echo old >stats.json; berth run --stats-json stats.json true || cat stats.json"
    done = on_disks(rig, "nr_inodes=2", [WORK], script).expect()
    assert done.out == "old\n" and "cannot write stats.json: No space left" in done.err


def test_a_limit_on_the_size_of_files_is_an_error_and_no_signal(rig, build):
    make_named(rig, "work")
    prepare_copy(rig, build, b"\7")
    rig.files.write(f"{WORK}/a-1-py3-none-any.whl", wheel("a", "1", files={"a/libb.so": library("libb.so")}))
    rig.files.write(f"{WORK}/kept", "old")
    for command, status, words in [
        ("berth machine >profile", 1, "cannot write the output: File too large"),
        ("berth env export work --as module --output kept --force", 1, "kept: File too large"),
        ("BERTH_BACKEND=cpu library-user copy in.npy kept", 10, "cannot write kept: File too large"),
        ("berth doctor a-1-py3-none-any.whl >&2", 1, "File too large"),
        ("berth run --stats -- python3 -S -c 'raise SystemExit(7)'", 7, "File too large"),
        ("berth run -- sh -c 'echo >written'", 153, ""),  # the job meets the signal, as it would bare
    ]:
        assert words in rig.run("sh", "-c", f"ulimit -c 0; ulimit -f 0; {command}").expect(status).err
    assert rig.files.path(f"{WORK}/kept").read_text() == "old" and not list(rig.files.path(WORK).glob(".*"))


def test_a_read_only_home_is_refused_before_anything_is_fetched_and_can_be_done_without(account):
    script = f"""
        berth env create work alpha --cpu --prefix env 2>&1 || echo "refused $?"
        test ! -e .env.berth
        XDG_DATA_HOME={WORK}/data berth env create work alpha --cpu >&2
        data/berth/envs/work/bin/alpha-prefix
    """
    out = on_bad_disks(account.rig, "read-only", [HOME], script).expect().out
    assert "Read-only file system" in out and "set XDG_DATA_HOME\nrefused 1" in out


def test_micromamba_does_without_a_home_too(account):
    account.rig.files.copy(micromamba(), f"{TOOLS}/micromamba")
    with served_channel() as channel:
        script = f"""
            echo channel_alias: http://{channel.address} >~/.condarc; mount --options-mode ignore -o remount,ro ~
            XDG_DATA_HOME={WORK}/data berth env create work alpha --cpu --installer micromamba --python {PYTHON_VERSION}
        """
        assert "work is ready" in on_disks(account.rig, "rw", [HOME], script).expect().out


def test_a_noexec_home_is_refused_before_anything_is_fetched_and_can_be_done_without(account):
    done = on_bad_disks(account.rig, "noexec", [HOME], "berth env create work alpha --cpu").expect(1)
    assert f"{STORE} is mounted noexec" in done.err and "--prefix" in done.err and not account.index.requests
    script = "berth env create work alpha --cpu --prefix env; berth run --env work -- alpha-prefix"
    on_bad_disks(account.rig, "noexec", [HOME, TMPDIR], script).expect()


def test_with_no_home_environments_need_a_folder(account):
    assert "set HOME or XDG_DATA_HOME" in account.create("work", env={"HOME": None}).expect(2).err
    account.create("work", "alpha", env={"HOME": None, "XDG_DATA_HOME": f"{WORK}/data"}).expect()


@pytest.mark.parametrize("option", ["nr_inodes", pytest.param("size", marks=only_with_all_points)])
def test_a_disk_that_fills_at_any_stage_of_a_change(account, option):
    rooms, unit, used = (range(70), 1, "iused") if option == "nr_inodes" else (range(50), 4096, "used")
    script = f"""
        berth env create work alpha --cpu --prefix env --force >&2
        echo mine >env/notes
        list() {{ find . | grep -v __pycache__ | sort; }}
        resize() {{ mount --options-mode ignore -o remount,{option}=$1 .; }}
        before=$(df -B1 --output={used} . | tail -1); list >~/files
        for room in {" ".join(str(unit * room) for room in sample(rooms, 2))}; do
            resize $((before + room))
            berth env add work gamma --force >{HOME}/log 2>&1 && break
            tail -1 {HOME}/log
            list | diff ~/files -
            env/bin/alpha-prefix >&2
        done
        resize 64m
        berth env add work gamma --force >&2
        cat env/notes
    """
    *refusals, notes = on_disks(account.rig, "size=64m,nr_inodes=9999", [WORK], script).expect().out.splitlines()
    assert notes == "mine" and refusals
    assert all("No space left" in line or "the disk is full" in line for line in refusals), refusals


def test_an_environment_can_be_removed_from_a_disk_that_is_full(rig):
    script = """
        mkdir -p .env.berth/0123abcd/lib/a; ln -s .env.berth/0123abcd env; touch .env.berth/lock; echo mine >env/notes
        for name in $(seq 20); do touch $name 2>/dev/null || break; done
        berth env remove work --prefix env >&2
        cat env.kept/notes; test ! -e .env.berth
    """
    assert on_disks(rig, "nr_inodes=12", [WORK], script).expect().out == "mine\n"


def test_the_package_repairs_a_process_with_a_full_home_and_tmpdir(rig, build):
    install_package(rig, build)
    rig.search()
    code = "import berth, ctypes; berth.setup(); print(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    assert on_bad_disks(rig, "full", [HOME, TMPDIR], f'python3 -c "{code}"').expect().out == "0\n"


def test_the_package_names_a_noexec_mount(rig, build):
    install_package(rig, build)
    code = """
import berth
for use in berth.status, lambda: berth.lease().acquire(), lambda: berth.ones(1):
    try:
        use()
    except berth.Error as error:
        print(error)
"""
    script = f'cp -r $PYTHONPATH/berth ~; PYTHONPATH=~ python3 -c "{code}"'
    assert on_bad_disks(rig, "noexec", [HOME], script).expect().out.count("mounted noexec") == 3


def test_a_pipe_in_place_of_a_file_is_refused_by_name(rig):
    make_named(rig, "work")
    archive = f"cudnn-linux-{os.uname().machine}-9.1.0.70_cuda12-archive.tar.xz"
    for name, command in [
        ("node.json", "doctor --machine node.json"),
        ("job.sh", "submit --check job.sh"),
        ("out", "env export work --as module --output out --force"),
        ("list.txt", "env create new --cpu --dry-run -r list.txt"),
        ("berth-env.json", "env create new --dry-run --from berth-env.json"),
        (archive, f"env create new alpha --force --cudnn {archive}"),
        ("berth/config.ini", "config"),
    ]:
        os.mkfifo(rig.files.claim(f"{WORK}/{name}"))
        done = rig.berth(*command.split(), env={"XDG_CONFIG_HOME": WORK})
        assert done.status in (1, 2) and name in done.err, done


def test_pipes_in_berths_own_folders_stop_no_run(rig):
    rig.search()
    rig.run("sh", "-c", f"berth run -- {PYTHON_JOB}").expect()
    cache = rig.files.path(f"{HOME}/.cache/berth")
    links = list(cache.glob("links/*/*"))
    for path in [*links, cache / "memos/.berth-draft-0", *(cache / f"memos/{slot:02}.json" for slot in range(64))]:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        os.mkfifo(path)
    assert links and rig.run("sh", "-c", f"berth run -- {PYTHON_JOB}").expect().out == "ran\n"
