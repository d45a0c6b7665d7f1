"""`run --stats` against work that is known by construction, and against the frameworks' own profilers."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.tracing import kernel_counts

HERE = Path(__file__).resolve().parent
FRAMEWORK_WORK = HERE / "framework_work.py"
MIB = 1 << 20


@pytest.fixture(scope="module")
def known_work(toolkit, tmp_path_factory):
    program = tmp_path_factory.mktemp("program") / "known_work"
    flags = ["-arch=native", f"-L{toolkit}/lib64/stubs", "-lcuda"]
    subprocess.run([toolkit / "bin/nvcc", "-o", program, HERE / "known_work.cu", *flags], check=True)
    return program


@pytest.fixture
def measure(host, tmp_path):
    """measure(COMMAND...) is its document, with the Outcome as "outcome". The summary is printed, for `pytest -rP`."""

    def run(*command, options=(), status=0, on=host):
        outcome = on.berth(
            "run", "--stats-top", "500", "--stats-json", tmp_path / "stats.json", *options, "--", *command
        )
        print(outcome.out[:300], outcome.err[-3000:])
        outcome.expect(status)
        return {**json.loads((tmp_path / "stats.json").read_text()), "outcome": outcome}

    return run


def kernel_seconds(document):
    return {kernel["symbol"]: kernel["seconds"] for kernel in document["kernels"]}


def test_kernels_streams_and_graphs(measure, known_work, card, tmp_path):
    document = measure(known_work, "kernels", options=("--trace", tmp_path / "trace.json"))
    assert kernel_counts(document) == {"alone": 100, "side_by_side": 2, "in_graph": 100}
    assert kernel_seconds(document) == pytest.approx({"alone": 0.1, "side_by_side": 0.4, "in_graph": 0.1}, rel=0.05)
    assert document["busy_seconds"] == pytest.approx(0.4, rel=0.05) and document["complete"]
    assert document["gpus"][0]["uuid"] == card["uuid"]
    assert 0 < document["first_kernel_seconds"] < document["elapsed_seconds"] - 1.1
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == 202


def test_transfers(measure, known_work):
    document = measure(known_work, "transfers", options=("--stats-detail",))
    seen = {
        way: (sum["count"], sum["bytes"] / MIB, sum["pageable"]["bytes"] / MIB)
        for way, sum in document["transfers"].items()
    }
    assert seen == {
        "to_device": (5, 320, 128),
        "to_host": (2, 48, 16),
        "on_device": (4, 32, 0),
        "between_devices": (0, 0, 0),
    }
    assert (document["memsets"]["count"], document["memsets"]["bytes"]) == (1, 64 * MIB)
    assert document["pinned_allocations"]["bytes"] == 64 * MIB and document["synchronisations"]["count"] == 1


def test_peak_memory_with_pools_mapped_pages_and_a_reset(measure, known_work):
    document = measure(known_work, "memory", options=("--stats-detail",))
    assert document["peak_memory_bytes"] == 700 * MIB and kernel_counts(document) == {"alone": 3}
    assert (document["allocations"]["count"], document["allocations"]["bytes"]) == (18, 2100 * MIB)


@pytest.mark.parametrize("microseconds", [20, 10000])
def test_a_killed_job_loses_under_a_second(measure, known_work, microseconds):
    document = measure(known_work, "killed", str(microseconds), status=137)
    lost = int(document["outcome"].values("ended")[0]) - kernel_counts(document)["counted"]
    assert -0.1 < lost * microseconds / 1e6 < 1


def test_a_kernel_that_faults(measure, known_work):
    assert kernel_counts(measure(known_work, "faults", "900000", status=1))["alone"] == 10
    at_once = measure(known_work, "faults", "0", status=1)
    assert not at_once["complete"] and not at_once["conclusions"]


def test_a_job_that_exits_with_a_kernel_running(measure, known_work):
    document = measure(known_work, "leaves-running")
    assert kernel_counts(document)["alone"] == 1
    assert document["complete"] == ("side_by_side" in kernel_counts(document))


def test_memory_is_bounded_over_millions_of_launches(measure, known_work):
    document = measure(known_work, "launches", "2000000")
    resident = list(map(int, document["outcome"].values("resident")))
    assert kernel_counts(document) == {"nothing": 2000000} and document["complete"]
    assert resident[-1] - resident[0] < 8 << 10


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_frameworks_own_profiler_agrees(measure, host, python_with, framework):
    command = (python_with(framework), FRAMEWORK_WORK, framework)
    own = json.loads(host.run(*command, "profiled").expect().out)
    document = measure(*command)
    seconds = sum(seconds for _, seconds in own.values())
    print("its own:", sum(count for count, _ in own.values()), seconds, "ours:", document["launches"])
    assert sorted(kernel_counts(document).values()) == sorted(count for count, _ in own.values())
    assert document["launches"]["seconds"] == pytest.approx(seconds, rel=0.05)
    assert document["kernels"][0]["seconds"] == pytest.approx(max(seconds for _, seconds in own.values()), rel=0.05)


def test_cupy_and_its_own_tools(measure, python_with):
    document = measure(python_with("cupy"), FRAMEWORK_WORK, "cupy", "profiled")
    assert kernel_counts(document) == {"spin": 200, "cupy_add__float32_float32_float32": 50}
    assert kernel_seconds(document)["spin"] == pytest.approx(0.2, rel=0.05)
    assert [document["transfers"][way]["bytes"] for way in ("to_device", "to_host")] == [64 * MIB] * 2
    assert json.loads(document["outcome"].out)["all"][1] > 0.2


def test_forked_and_spawned_workers(measure, python_with):
    document = measure(python_with("cupy"), FRAMEWORK_WORK, "cupy", "workers")
    assert (kernel_counts(document)["spin"], document["processes"], document["complete"]) == (600, 3, True)
    assert document["busy_seconds"] <= document["elapsed_seconds"]


@pytest.mark.parametrize("when", ["profiled", "late"])
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_frameworks_profiler_still_works(measure, host, python_with, framework, when):
    command = (python_with(framework), FRAMEWORK_WORK, framework, when)
    bare = json.loads(host.run(*command).expect().out)
    document = measure(*command)
    beside = json.loads(document["outcome"].out)
    print("seconds:", [sum(seconds for _, seconds in kernels.values()) for kernels in (bare, beside)])
    assert document["source"] == "none" and "profiler" in document["reason"]
    assert {name: count for name, (count, _) in beside.items()} == {name: count for name, (count, _) in bare.items()}
    # Loosely: what is sought is a clock that was changed under it.
    assert 0.2 < sum(seconds for _, seconds in beside.values()) / sum(seconds for _, seconds in bare.values()) < 5


@pytest.mark.parametrize("place", ["command", "around", "script"])
@pytest.mark.parametrize("tool", ["ncu", "nsys"])
def test_nsight_still_works(measure, host, known_work, tmp_path, tool, place):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not on PATH")
    words, sign = {
        "ncu": (
            ["ncu", "--clock-control", "none", "--metrics", "gpu__time_duration.sum", "-c", "1"],
            "gpu__time_duration.sum",
        ),
        "nsys": (["nsys", "profile", "-o", tmp_path / "report"], "Generated"),
    }[tool]
    if place == "around":
        document = measure(known_work, "memory", on=host.changed(*words))
    else:
        script = ("sh", "-c", f"sleep 0; {shlex.join(map(str, words))} $0 $1") if place == "script" else words
        document = measure(*script, known_work, "memory")
    assert document["source"] != "cupti" and document["reason"] and sign in str(document["outcome"])
    assert not document["conclusions"]
