"""Fuzzes each target for a measure of processor time, and prints a line for it. `make fuzz` runs this.

Inputs that reached new code gather in WORK/TARGET/corpus, those that showed a fault in WORK/TARGET/faults, and
libFuzzer's words in WORK/TARGET/log.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from fuzz.seeds import SEEDS  # noqa: E402
from support.sandbox import Sandbox  # noqa: E402

CHIEF_TARGETS = ("elf", "fatbin", "loader_cache", "batch_script", "startup_file", "npy", "leases")
CHIEF_SECONDS, OTHER_SECONDS = 600, 120
LIMITS = ["-max_len=8192", "-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]
INTERRUPTED = 72  # libFuzzer's exit status

stopping = threading.Event()


@dataclass
class Outcome:
    seconds: float
    runs: int
    edges: int
    faulted: bool


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(program: Path, target: str, work: Path, seconds: float) -> Outcome:
    """libFuzzer's own limit is by the clock, which says little on a busy machine."""
    for name in ("corpus", "faults"):
        (work / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (work / f"corpus/seed-{number}").write_bytes(seed)
    stored = HERE / "corpus" / target
    command = [str(program), *LIMITS, f"-dict={HERE}/dictionaries/{target}.dict", "-print_final_stats=1"]
    command.append("-entropic_scale_per_exec_time=1")
    command += [f"-artifact_prefix={work}/faults/", str(work / "corpus"), *([str(stored)] if stored.exists() else [])]
    variables = {"PATH": os.environ["PATH"], "TMPDIR": "/dev/shm", "BERTH_FUZZ_TARGET": target}
    # Noting where each block was allocated takes much of the time. Running a fault's file alone shows that.
    variables |= {"UBSAN_OPTIONS": "print_stacktrace=1", "ASAN_OPTIONS": "malloc_context_size=2"}
    # Inputs name files, so the fuzzer sees none of the machine's devices, and can write only its own results.
    sandbox = Sandbox(["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc", "--bind", *[str(work)] * 2])
    with open(work / "log", "w") as log:
        fuzzer = subprocess.Popen(command, env=variables, preexec_fn=sandbox.enter, stdout=log, stderr=log)
    sandbox.close()
    used = 0.0
    while fuzzer.poll() is None:
        used = processor_seconds(fuzzer.pid)
        if used >= seconds or stopping.is_set():
            fuzzer.send_signal(signal.SIGUSR1)
            fuzzer.wait()
        time.sleep(0.2)
    said = (work / "log").read_text(errors="replace")
    runs, edges = (int([0, *re.findall(pattern, said)][-1]) for pattern in (r"executed_units: (\d+)", r" cov: (\d+) "))
    return Outcome(used, runs, edges, fuzzer.returncode not in (0, INTERRUPTED))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="tests/fuzz/fuzzer, in a folder built with BERTH_FUZZ")
    parser.add_argument("work", type=Path)
    parser.add_argument("targets", nargs="*", metavar="target", help=f"any of {', '.join(SEEDS)}; all by default")
    parser.add_argument("--seconds", type=float, help=f"for each, in place of {CHIEF_SECONDS} or {OTHER_SECONDS}")
    given = parser.parse_intermixed_args()
    if unknown := set(given.targets) - set(SEEDS):
        parser.error(f"there is no target {', '.join(sorted(unknown))}")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    status = 0
    for target in given.targets or SEEDS:
        work = given.work.resolve() / target
        seconds = given.seconds or (CHIEF_SECONDS if target in CHIEF_TARGETS else OTHER_SECONDS)
        outcome = fuzz(given.program.resolve(), target, work, seconds)
        verdict = f"FAULT: see {work}/log" if outcome.faulted else "no fault"
        print(
            f"{target:14} {outcome.seconds:4.0f} s {outcome.runs:10} runs {outcome.edges:5} edges  {verdict}",
            flush=True,
        )
        status |= outcome.faulted
        if stopping.is_set():
            return 1
    return status


if __name__ == "__main__":
    sys.exit(main())
