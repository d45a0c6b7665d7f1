"""What an earlier release left behind keeps opening, whole. A sample in formats/ is never rewritten."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from support.filesystem import SYSTEM_LIBRARIES
from support.jobs import wait_until
from support.package_index import STORE, Account, served_index
from support.promises import FORMATS, PROJECT
from support.python_layout import make_venv
from support.rig import HOME, WORK
from support.site import add_glibc
from support.stats_records import LEAVE, document_of
from support.used_environments import make_named


def sample(name):
    return json.loads((FORMATS / name).read_text())


def place(rig, name, path, mode=0o644):
    """Puts a sample, or each file of a folder of them, on the machine."""
    source = FORMATS / name
    for file in [source] if source.is_file() else filter(Path.is_file, source.rglob("*")):
        rig.files.write(os.path.normpath(f"{path}/{file.relative_to(source)}"), file.read_bytes(), mode)


def assert_holds(document, stored, but=()):
    """The document may have more keys. Those in `but` may have other values."""

    def cut(value, like):
        if isinstance(like, dict) and isinstance(value, dict):
            return {key: like[key] if key in but else cut(value[key], like[key]) for key in like if key in value}
        if isinstance(like, list) and isinstance(value, list) and len(value) == len(like):
            return [cut(*pair) for pair in zip(value, like)]
        return value

    assert cut(document, stored) == stored


def test_a_profile(make_rig):
    rig, stored = make_rig(), sample("profile-1.json")
    place(rig, "profile-1.json", f"{WORK}/node.json")
    host = stored.pop("host")
    assert_holds({"schema": 1, "ok": True, **rig.doctor("--machine=node.json", "true").json["machine"]}, stored)
    plan = rig.berth("driver", "plan", "--json", "--machine=node.json", "--branch=535").expect().json
    assert_holds(plan["system"], {key: host[key] for key in ("id", "release", "secure_boot")})
    assert plan["remove"] == list(host["packages"]) and len(plan["gpus"]) == len(host["cards"])
    assert "mirror.example" in str(plan["steps"])


def test_a_file_of_settings(rig):
    place(rig, "config-1.ini", "/etc/berth/config.ini")
    settings = rig.berth("config", "--json").expect().json["settings"]
    values = [setting["value"] for setting in settings if setting["source"] == "site"]
    assert ";".join(values) == (
        "cpu;30s;2m;0,2-3;2;double;6G;512m;1 GB;2GiB;none;off;on;on;0;on;2;4;on;always;64;off;gpu,short;physics;normal;"
        "a100|h100;1:30:00;2;A100;gres;8;64G;4G;lab@example.org;END,FAIL;logs/%x-%j.out;logs/%x-%j.err;cuda/12.6 gcc;"
        "--exclusive --nice=5;1m;10s"
    )


def test_a_sites_tables(make_rig):
    rig = make_rig()
    place(rig, "tables-1.tsv", "/etc/berth/tables/site.tsv")

    def plan(gpu, *more):
        words = ("env", "create", "work", "torch>=9,<10", "--json", "--dry-run", "--driver=580.65.06", f"--gpu={gpu}")
        return rig.berth(*words, "--force", "--python=/usr/bin/python3", *more, env={"BERTH_TORCH_INDEX": "none"}).json

    wanted = {"version": "9.0.0", "variant": "cu126", "index": "https://wheels.example.org/simple"}
    chosen = plan("sm_80")
    assert_holds(chosen["packages"], [wanted])
    assert chosen["cuda"] == "12.6" and chosen["packages"][0]["requirement"].startswith("torch[site]")
    assert [plan("sm_120")["ok"], plan("sm_60")["ok"], plan("sm_80", "--glibc=2.17")["ok"]] == [True, False, False]


def test_a_manifest(make_rig):
    rig, stored = make_rig(), sample("manifest-1.json")

    def create(manifest, *more):
        rig.files.write(f"{WORK}/kept.json", json.dumps(manifest))
        return rig.berth("env", "create", "work", "--from", "kept.json", *more)

    plan = create(stored, "--dry-run", "--json").expect().json
    assert_holds(plan, {key: stored[key] for key in ("cuda", "cudnn", "packages", "machine")})
    assert plan["python"] == "3.11"
    assert all(f"{wheel['name']}=={wheel['version']}" in " ".join(plan["commands"]) for wheel in stored["wheels"])
    assert "newer berth" in create({**stored, "manifest": 2}).expect(2).err
    assert "wheels[0].version" in create({**stored, "wheels": [{"name": "x"}]}).expect(2).err


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the bundle is for Python 3.11")
def test_a_bundle(make_rig):
    with served_index() as index:
        account = Account(make_rig(), index)
        place(account.rig, "bundle-1", f"{WORK}/bundle")
        account.env("create", "work", "--offline", "bundle").expect()
        assert account.installed("work") == {"alpha": "1.0", "beta": "1.0"} and index.requests == []
        assert_holds(
            account.manifest("work"), sample("bundle-1/berth-env.json"), ("created", "made", "python", "machine")
        )


@pytest.fixture
def work(rig):
    """The environment that the kernel and the exports are of, in the store's layout."""
    environment = make_named(rig, "work", generation="3f9c01aa")
    place(rig, "manifest-1.json", f"{environment.prefix}/berth-env.json")
    return environment


def test_an_environment_in_the_store(rig, work):
    stored = sample("manifest-1.json")
    [listed] = rig.berth("env", "list", "--json").expect().json["environments"]
    assert_holds(listed, {key: stored[key] for key in ("name", "created", "installer", "requested", "packages")})
    shown = rig.berth("run", "--env=work", "printenv", "CUDA_HOME").expect().out
    assert shown.strip().endswith(stored["cuda_home"])


def test_a_notebook_kernel(rig, work):
    folder = f"{HOME}/.local/share/jupyter/kernels/berth-work"
    place(rig, "kernel-1.json", f"{folder}/kernel.json")
    work.write({"ipykernel_launcher.py": "import os; print(os.environ['VIRTUAL_ENV'], 'BERTH_LEASE' in os.environ)"})
    prefix, is_leased = rig.run(*sample("kernel-1.json")["argv"]).expect().out.split()
    assert prefix.startswith(STORE) and is_leased == "True"
    assert rig.berth("env", "remove", "work", "--dry-run", "--json").expect().json["kernels"] == [folder]
    rig.berth("env", "export", "work", "--as=kernel").expect()


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("export-1.bash", "shell"),
        ("export-1.fish", "shell --shell=fish"),
        ("export-1.module", "module"),
        ("export-1.dockerfile", "container"),
        ("export-1.def", "container --runtime=apptainer"),
    ],
)
def test_an_export_is_known_as_berths_own(rig, work, name, form):
    place(rig, name, f"{WORK}/{name}")
    assert rig.berth("env", "export", "work", "--json", f"--output={name}", "--as", *form.split()).json["written"]


def test_a_shell_that_an_export_has_set_up(rig, work):
    place(rig, "export-1.bash", f"{WORK}/enter")
    done = rig.run("bash", "-c", ". ./enter && berth run python -c 'import sys; print(sys.prefix)'").expect()
    assert done.out == f"{STORE}/work\n"


@pytest.mark.skipif(not os.path.exists(f"{SYSTEM_LIBRARIES}/ld-linux-x86-64.so.2"), reason="it is for Debian on x86-64")
def test_a_python_under_a_private_glibc(rig):
    add_glibc(rig, "/pretend/glibc", "2.77")
    script = (
        (FORMATS / "private-glibc-1").read_text().replace("/usr/bin/python3.11", os.path.realpath("/usr/bin/python3"))
    )
    rig.files.write(f"{WORK}/base/bin/python3", script, 0o755)
    rig.files.link(f"{WORK}/base/lib", "/usr/lib")
    report = rig.doctor("base/bin/python3").json
    assert "under glibc 2.77" in report["target"]["description"]
    assert "/pretend/glibc/lib/libc.so.6" in [library["path"] for library in report["libraries"]]


def test_a_memo_of_another_build_is_passed_over_and_replaced(rig):
    folder, old = f"{HOME}/.cache/berth/memos", (FORMATS / "memo-1.json").read_text()
    rig.files.make_folder(f"{HOME}/.cache/berth", 0o700)
    memos = [rig.files.write(f"{folder}/{slot:02}.json", old) for slot in range(64)]
    python = make_venv(rig).python

    def new_memos():
        assert rig.berth("run", python, "-c", "import os; print(os.getenv('LD_LIBRARY_PATH'))").expect().out == "None\n"
        return [json.loads(text) for text in map(Path.read_text, memos) if text != old]

    # No memo is kept while the files that it rests on are brand new.
    [memo] = wait_until(new_memos, "there is a new memo")
    assert_holds(memo, json.loads(old), but=("seal", "repairs", "warnings", "questions"))


def test_a_file_of_repairs(rig, python):
    stored = (FORMATS / "repairs-1").read_bytes()
    code = "import json, sys, berth._setup as s; print(json.dumps(s._read_steps(open(sys.argv[1], 'rb').read())))"
    steps = json.loads(python(code, FORMATS / "repairs-1"))
    assert "".join(f"{kind} {text}\0" for kind, texts in steps.items() for text in texts).encode() == stored

    rig.become_container()
    rig.search()
    process = rig.start("python3", "-c", "print('ready', flush=True); input()")
    process.expect("ready")
    rig.berth("doctor", f"--pid={process.pid}", "--repairs=steps").expect(1)
    written = rig.files.path(f"{WORK}/steps").read_bytes()
    old, new = (set(re.sub(rb"links/\w+", b"links", each).split(b"\0")) for each in (stored, written))
    assert old <= new and written.startswith(b"berth-repairs 1\0")


def test_trace_records_give_the_stored_statistics(rig):
    place(rig, "trace-1", f"{WORK}/records")
    rig.berth("run", "--stats-json=stats.json", "--stats-detail", "--trace=trace.json", "sh", "-c", LEAVE).expect()
    # The records are from another boot, so whatever rests on the clock differs.
    timed = ("elapsed_seconds", "first_kernel_seconds", "busy_share", "conclusions")
    assert_holds(document_of(rig), sample("stats-1.json"), but=timed)
    timeline = document_of(rig, "trace.json")
    events = [
        (event["name"], event["dur"]) for event in timeline["traceEvents"] if event.get("cat") in ("kernel", "copy")
    ]
    assert events == [("add", 250000), ("copy to the GPU", 125000)]
    assert_holds(timeline["otherData"], {"schema": 1, "events_left_out": 0})


def test_npy_files(python, tmp_path):
    files = sorted((FORMATS / "npy").iterdir())
    code = """import berth, json, os, sys
for path in sys.argv[1:]:
    berth.save(os.path.basename(path), tensor := berth.load(path))
    print(json.dumps([tensor.dtype.name, tensor.tolist()]))"""
    for file, line in zip(files, python(code, *files).splitlines()):
        origin, _, kind = file.stem.partition("-")
        values = [[False, True, True], [True] * 3] if kind == "bool" else [[0, 1, 2], [3, 4, 5]]
        assert json.loads(line) == [kind if origin == "saved" else "float32", values]
        assert origin != "saved" or (tmp_path / file.name).read_bytes() == file.read_bytes()
    assert len(list(tmp_path.glob("*.npy"))) == len(files) == 11


def test_the_answers_that_saved_completions_expect(rig):
    for exchange in (FORMATS / "offers-1.txt").read_text().split("> ")[1:]:
        line, *answer = exchange.splitlines()
        assert set(answer) <= set(rig.berth("completion", "--offers", "1", "--", *line.split()).out.splitlines())


def test_each_sample_is_on_the_page_and_in_a_test():
    page = (PROJECT / "docs/promises.md").read_text()
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    names = {path.name for path in FORMATS.iterdir()}
    assert [name for name in names if f'"{name}' not in tests or f"`{name.partition('.')[0]}" not in page] == []
