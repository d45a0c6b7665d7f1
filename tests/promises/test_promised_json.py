"""The keys of each command's JSON, with their types, in each of its outcomes. SLURM's are in test_promised_slurm.py."""

import json

import pytest

from support import stats_records as made
from support.binaries import program
from support.cards import GIB
from support.distribution import RELEASES, Distribution
from support.jobs import wait_until
from support.machine import RELEASE
from support.package_index import NODE, STORE, Account, served_index
from support.promises import FORMATS
from support.python_layout import make_venv
from support.queueing import enqueue
from support.rig import WORK
from support.site import add_toolkit
from support.used_environments import make_named

CUPY = """
import os, types
__version__ = "13.0"
def array(rows, *_):
    assert not os.environ.get("BROKEN"), "it is broken"
def dot(a, b):
    return types.SimpleNamespace(tolist=lambda: [[22.0, 28.0], [49.0, 64.0]], device=types.SimpleNamespace(id=0))
"""


@pytest.fixture
def ask(rig, seen):
    """ask(OUTCOME, LINE) notes the document of `berth LINE`."""

    def note(outcome, line, *more, **env):
        words = line.split()
        at = words.index("--") if "--" in words else len(words)
        seen.add(outcome, rig.berth(*words[:at], "--json", *words[at:], *more, env=env))

    # What the pretend machine would otherwise take from the real one.
    rig.files.write("/etc/os-release", 'ID=debian\nVERSION_ID="12"\nPRETTY_NAME="Debian 12"\n')
    make_venv(rig)
    rig.env["PATH"] = f"/pretend/venv/bin:{rig.env['PATH']}"
    return note


def test_a_refusal_of_any_command(ask, seen, rig):
    for command in rig.berth("--help", "--json").json["commands"]:
        ask(command["name"].replace(" ", "-") or "berth", f"{command['name']} --nonsense")
    seen.hold("refusal")


def test_help_version_and_completion(ask, seen):
    ask("help", "--help")
    ask("help-of-one", "run --help")
    ask("version", "--version")
    ask("completion", "completion bash")
    seen.hold("help")


def test_config(ask, seen):
    ask("shown", "config --tf32")
    seen.hold("config")


def test_doctor(ask, seen, rig):
    add_toolkit(rig, "/usr/local/cuda-12.4", "12.4", cudnn="9.1.0")
    rig.files.write("/pretend/modules/cuda/12.4", "#%Module\n")
    rig.env.update(MODULEPATH="/pretend/modules", CUDA_HOME="/usr/local/cuda-12.4")
    rig.files.write(f"{WORK}/lacking", program(needs=["libnone.so.1"]), 0o755)
    rig.files.write(f"{WORK}/script", "#!/bin/sh\n$PROGRAM\n", 0o755)
    ask("healthy", "doctor")
    ask("report", "doctor --report gpu-job")
    ask("library-missing", "doctor ./lacking")
    ask("script", "doctor ./script")
    ask("elsewhere", "doctor --driver 535.104.05 --gpu A100 gpu-job")
    rig.become_container()
    rig.search()
    python = rig.start("python", "-c", "print('ready', flush=True); input()")
    python.expect("ready")
    ask("process", f"doctor --pid {python.pid}")
    rig.unload_module()
    ask("broken", "doctor gpu-job")
    seen.hold("doctor")


def test_explain(ask, seen, rig):
    rig.search()
    ask("id", "explain no-gpu")
    ask("line", "explain -- libcuda.so.1: cannot open shared object file")
    ask("unknown", "explain hello")
    seen.hold("explain")


def test_machine(ask, seen, rig):
    Distribution(rig, "mint", {"nvidia-driver": "580.65.06"})
    rig.files.write("/etc/os-release", f'{RELEASES["mint"]}PRETTY_NAME="Linux Mint 22"\n')
    sources = ("http://mirror.example/ubuntu noble main", "http://mirror.example/compute/cuda/repos/ubuntu2404 /")
    rig.files.write("/etc/apt/sources.list", "".join(f"deb {source}\n" for source in sources))
    for name in ("docker", "update-initramfs"):
        rig.files.write(f"/usr/bin/{name}", "#!/bin/sh\nexit 1\n", 0o755)
    rig.install_module_file()
    rig.files.write(f"/lib/modules/{RELEASE}/pkgbase", "linux")
    ask("profile", "machine")
    rig.become_container()
    ask("container", "machine")
    rig.unload_module()
    ask("broken", "machine")
    seen.hold("machine")


def test_status(ask, seen, rig):
    ask("free", "status")
    holder = rig.hold("--share", "--memory=8G")
    waiter = enqueue(rig, "--gpus=1")
    rig.set(0, processes=f"{holder.pid} {GIB}", load=50)

    def all_known():
        done = rig.berth("status", "--json")
        return done.json["gpus"][0]["leases"][0]["idle_seconds"] is not None and done.json["queue"][0]["place"] and done

    seen.add("busy", wait_until(all_known, "the card is seen at work"))
    waiter.process.terminate()
    waiter.wait()
    holder.finish()
    rig.set(0, slices=1, processes="")
    rig.set(0, processes=f"{rig.hold('--share', '--memory=1G').pid} {GIB}")
    ask("mig", "status")
    rig.unload_module()
    ask("no-driver", "status")
    seen.hold("status")


def test_run(ask, seen, rig):
    rig.search()
    ask("dry-run", "run --dry-run -- gpu-job")
    ask("not-found", "run --dry-run -- ./nothing")
    process = rig.start("cat")
    ask("for-process", f"run --gpus=1 --for-process {process.pid}")
    rig.hold("--gpus=1")
    ask("for-process-busy", f"run --gpus=1 --no-wait --for-process {process.pid}")
    ask("no-gpu-free", "run --gpus=1 --no-wait --dry-run -- true")
    rig.unload_module()
    ask("stopped", "run --dry-run -- gpu-job")
    seen.hold("run")


def test_verify(ask, seen, rig):
    ask("cpu", "verify --backend=cpu")
    rig.files.write(f"{make_venv(rig, '/pretend/cupy').site}/cupy/__init__.py", CUPY)
    rig.search()
    ask("python", "verify --python /pretend/cupy")
    ask("python-fails", "verify --python /pretend/cupy", BROKEN="1")
    ask("no-library", "verify")
    rig.unload_module()
    ask("python-blocked", "verify --python /pretend/cupy")
    seen.hold("verify")


def test_driver_plan(ask, seen, rig):
    debian = Distribution(rig, "debian", {"nvidia-driver": "470.256.02"})
    ask("fits", "driver plan")
    debian.bare().has_secure_boot()
    rig.bind_card(0, "nouveau")
    ask("install", "driver plan --branch=535")
    ask("unavailable", "driver plan --gpu=K80 --gpu=H100 --system=rocky:9")
    seen.hold("driver-plan")


def test_driver_install(ask, seen, rig, as_root):
    debian = Distribution(rig, "debian", {"nvidia-driver": "470.256.02"})
    ask("fits", "driver install --yes")
    debian.bare().has_secure_boot()
    ask("dry-run", "driver install --branch=535 --dry-run")
    ask("not-asked", "driver install --branch=535")
    ask("done", "driver install --branch=535 --yes")
    debian.when("*update*", "exit 100")
    ask("failed", "driver install --branch=535 --yes")
    seen.hold("driver-install")


def test_env_create_and_add(ask, seen, rig):
    with served_index() as index:
        Account(rig, index)
        rig.files.write(f"{WORK}/pins.txt", "beta<2\n")
        ask("dry-run", "env create work torch==2.6.0 torchvision -c pins.txt --dry-run", *NODE)
        ask("nothing-fits", "env create work torch==2.6.0 --driver=470.256.02 --gpu=sm_120")
        ask("lacking", "env create work torch==2.6.0 --installer=mamba --dry-run", *NODE)
        rig.files.copy(FORMATS / "tables-1.tsv", "/etc/berth/tables/site.tsv")
        ask("other-index", "env create work torch==9.0.0 --driver=580.65.06 --gpu=A100 --force --dry-run")
        ask("source", "env create work torch==2.6.0 flash-attn==2.7.4 --dry-run", *NODE)
        ask("made", "env create work torch==2.6.0 --no-verify", *NODE)
        ask("added", "env add work alpha --no-verify --force")
        ask("not-added", "env add work nothing --no-verify --force")
    seen.hold("env-create")


def test_env_list_export_and_remove(ask, seen, rig):
    prefix = make_named(rig, "work", generation="3f9c01aa").prefix
    manifest = {**json.loads((FORMATS / "manifest-1.json").read_text()), "modules": ["cuda"]}
    rig.files.write(f"{prefix}/berth-env.json", json.dumps(manifest))
    rig.files.link(f"{STORE}/gone", "/pretend/gone")
    ask("list", "env list")
    ask("export", "env export work --as=shell")
    ask("export-written", "env export work --as=kernel")
    rig.files.write(f"{prefix}/notes.txt")
    ask("remove", "env remove work")
    seen.hold("env")


def test_the_statistics_of_a_job(seen, rig):
    kernel = made.Gpu(
        kernels={b"_Z3addv": (3, 0.001), b"ampere_sgemm_128x64_nn": (1, 1000)},
        spans=[(0, 0.001)],
        copies=dict.fromkeys(range(4), (1, 0.1, 8)),
    )
    events = [made.Event(0, 0.001, b"_Z3addv"), made.Event(0, 0.001, kind=made.COPY, size=8)]
    _, document = made.measure(rig, [made.Record([kernel], events, dropped=1)], "--stats-detail", "--trace=trace.json")
    seen.add_document("cupti", document)
    seen.add_document("never-used", made.measure(rig, [made.Record()])[1])
    seen.add_document("no-cupti", made.measure(rig, [made.Record(troubles={made.NO_CUPTI: b"none was found"})])[1])
    seen.hold("stats")


def test_the_statistics_of_the_library(seen, python):
    code = """import berth, json
berth.configure(stats_detail=True)
image = berth.ones((1, 1, 2, 2))
berth.conv2d(image @ image, image).tolist()
print(json.dumps(berth.statistics()))"""
    seen.add_document("cpu", json.loads(python(code)))
    seen.hold("library-stats")
