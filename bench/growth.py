"""Measures how processor time and peak memory grow with each kind of input: at its usual size, and at 10 and 100 times
that. It fails if ten times the usual size takes more than ten times either.

usage: growth.py BUILD [KIND...]
"""

from __future__ import annotations

import fcntl
import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import slurm_check
from commands import ELSEWHERE, make_environment

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support import stats_records
from support.binaries import library, program
from support.cards import H100
from support.rig import Rig

ROUNDS = 5
FACTORS = (1, 10, 100)
NOISE = 1.1  # what grows in exact proportion is measured a little above or below tenfold


class UnavailableError(Exception):
    pass


@dataclass
class Trial:
    """One input, in a folder of its own."""

    build: Path
    folder: Path
    cleanup: ExitStack
    variables: dict[str, str] = field(default_factory=dict)
    stdin: str = os.devnull
    rig: Rig | None = None

    def write(self, name: str, content: str | bytes) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o755)
        return str(path)

    def berth(self, *words: str) -> list[str]:
        return [str(self.build / "bin/berth"), *words]

    def pretend(self) -> Rig:
        if not (self.build / "tests/pretend/lib64").exists():
            raise UnavailableError("it needs the pretend machine of `make with-tests`")
        self.rig = Rig(self.folder, self.build, [H100])
        self.cleanup.callback(self.rig.shut_down)
        return self.rig

    def measure(self, command: Sequence[str]) -> tuple[float, float]:
        """The least of several runs: seconds and bytes."""
        words, results = [str(self.build / "bench/measure"), *command], []
        variables = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), **self.variables}
        for _ in range(ROUNDS):
            if self.rig:
                said = self.rig.run(*words).out
            else:
                with open(self.stdin) as stdin:
                    said = subprocess.check_output(words, stdin=stdin, cwd=self.folder, env=variables, text=True)
            status, seconds, peak = said.split()
            if status != "0":
                raise RuntimeError(f"{' '.join(command)} exited with {status}")
            results.append((float(seconds), float(peak)))
        return min(seconds for seconds, _ in results), min(peak for _, peak in results)


def packages(trial: Trial, count: int) -> list[str]:
    make_environment(trial.folder / "venv", count)
    return trial.berth("doctor", *ELSEWHERE, "venv")


def libraries(trial: Trial, count: int) -> list[str]:
    """Each needs two more, and one that all have in common."""
    needs: dict[str, list[str]] = {"libLEFT0.so": [], "libRIGHT.so": [], "lib00000.so": ["other"]}
    sample = library("libSELF0.so", ["work"], needs=needs, runpath="$ORIGIN")
    for number in range(1, count + 1):
        content = sample
        for name, other in ((b"SELF0", number), (b"LEFT0", 2 * number), (b"RIGHT", 2 * number + 1)):
            content = content.replace(name, b"%05d" % (other if other <= count else 0))
        trial.write(f"lib{number:05}.so", content)
    trial.write("lib00000.so", library("lib00000.so", ["other"]))
    trial.write("app", program({"lib00001.so": ["work"]}, runpath="$ORIGIN"))
    return trial.berth("doctor", *ELSEWHERE, "./app")


def path_entries(trial: Trial, count: int) -> list[str]:
    for number in range(count):
        (trial.folder / f"{number}").mkdir()
    entries = ":".join(f"{trial.folder}/{number}" for number in range(count))
    trial.variables = {"PATH": f"{entries}:/usr/bin", "LD_LIBRARY_PATH": entries, "PYTHONPATH": entries}
    make_environment(trial.folder / "venv", 10)
    return trial.berth("doctor", *ELSEWHERE, "venv")


def variables(trial: Trial, count: int) -> list[str]:
    trial.variables = {f"SETTING_{number}": f"/opt/{number}" for number in range(count)}
    return batch_lines(trial, 20)


def cluster(trial: Trial, count: int) -> None:
    listing = (
        slurm_check.NODE.format(number=number, used=number % 4, rack=number // 40, card="a100")
        for number in range(1, count + 1)
    )
    trial.write("answers/node", "".join(listing))
    trial.write("answers/config", slurm_check.CONFIGURATION)
    trial.write("answers/partition", f"PartitionName=gpu Default=YES MaxTime=60 Nodes=g[0001-{count}] State=UP\n")
    trial.write("bin/scontrol", '#!/bin/sh\nfor last; do :; done\nexec cat "answers/$last"\n')
    trial.write("bin/sbatch", "#!/bin/sh\n")
    trial.variables["PATH"] = f"{trial.folder}/bin:/usr/bin:/bin"


def nodes(trial: Trial, count: int) -> list[str]:
    cluster(trial, count)
    return trial.berth("submit", "--check", trial.write("job.sh", f"{slurm_check.START}#SBATCH -N 4 -C ib\ntrue\n"))


def batch_lines(trial: Trial, count: int) -> list[str]:
    cluster(trial, 10)
    body = (f"export RUN{number}=out/{number}\nmkdir -p $RUN{number}\n" for number in range(count // 2))
    return trial.berth("submit", "--check", trial.write("job.sh", slurm_check.START + "".join(body)))


def startup_lines(trial: Trial, count: int) -> list[str]:
    lines = [f"export TOOL{number}=$HOME/{number}\n" + f"alias a{number}=b\n" * 9 for number in range(count // 10)]
    return trial.berth("doctor", *ELSEWHERE, trial.write(".bashrc", "".join(lines)))


def requirements(trial: Trial, count: int) -> list[str]:
    lines = "".join(f"package{number}>=1.{number}; python_version >= '3.9'\n" for number in range(count))
    wanted = trial.write("requirements.txt", f"torch\n{lines}")
    trial.variables["PATH"] = str(trial.folder)
    return trial.berth("env", "create", "new", "--dry-run", *ELSEWHERE, "-r", wanted)


def notebook_cells(trial: Trial, count: int) -> list[str]:
    make_environment(trial.folder / "venv", 100)
    trial.variables["PATH"] = f"{trial.folder}/venv/bin"
    trial.write(".local/share/jupyter/kernels/work/kernel.json", json.dumps({"argv": ["python3"]}))
    output = {"output_type": "stream", "text": ["epoch 1, loss 0.5\n"] * 10}
    cells = [
        {"cell_type": "code", "source": [f"import package{number}\n", "train()\n"], "outputs": [output]}
        for number in range(count)
    ]
    book = json.dumps({"cells": cells, "metadata": {"kernelspec": {"name": "work"}}}, indent=1)
    return trial.berth("doctor", *ELSEWHERE, trial.write("work.ipynb", book))


def log_lines(trial: Trial, count: int) -> list[str]:
    lines = (f"epoch {number // 100} step {number}: loss 0.5, 1,204 samples/s on cuda:0\n" for number in range(count))
    trial.stdin = trial.write("log", "".join(lines) + "CUDA error: out of memory\n")
    trial.variables["PATH"] = str(trial.folder)
    return trial.berth("explain", *ELSEWHERE, "-")


def waiters(trial: Trial, count: int) -> list[str]:
    """Their locks alone, in the layout of docs/architecture.md, for five users."""
    table = trial.cleanup.enter_context(open(trial.pretend().files.path("/dev/nvidiactl"), "r+b"))  # noqa: SIM115
    for number in range(1, count + 1):
        fields = {2**60 + (number << 36) + (at << 33): value for at, value in enumerate((number % 5, 1 << 10 | 2, 1))}
        fields[3 * 2**59 + (number % 5 << 39) + (number << 16)] = 0
        for start, value in fields.items():
            fcntl.fcntl(table, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, start, value + 1, 0))
    return ["berth", "status"]


def trace_records(trial: Trial, count: int) -> list[str]:
    kernels = {b"_Z8work%04dPf" % number: (10, 0.01) for number in range(100)}
    spans = [(number / 1000, (number + 0.5) / 1000) for number in range(200)]
    gpu = stats_records.Gpu(kernels=kernels, spans=spans, levels=[(start, 2**20) for start, _ in spans])
    stats_records.lay_out(trial.pretend(), [stats_records.Record([gpu])] * count)
    return ["berth", "run", "--stats", "--", "sh", "-c", stats_records.LEAVE]


def graph_steps(trial: Trial, count: int) -> list[str]:
    return [str(trial.build / "bench/graph"), str(count)]


KINDS: dict[Callable[[Trial, int], list[str]], int] = {
    packages: 100,
    libraries: 80,
    path_entries: 20,
    variables: 100,
    batch_lines: 50,
    startup_lines: 200,
    requirements: 50,
    notebook_cells: 100,
    log_lines: 10000,
    nodes: 200,
    waiters: 10,
    trace_records: 8,
    graph_steps: 1000,
}


def measure(build: Path, make: Callable[[Trial, int], list[str]], count: int) -> tuple[float, float]:
    with ExitStack() as cleanup:
        trial = Trial(build, Path(cleanup.enter_context(tempfile.TemporaryDirectory())), cleanup)
        return trial.measure(make(trial, count))


def main() -> int:
    names = [make.__name__ for make in KINDS]
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(names):
        sys.exit(f"{__doc__}The kinds: {' '.join(names)}")
    print(f"growth{'usual':>18}{'processor ms at 1, 10, 100 times':>38}{'peak MB':>30}")
    status = 0
    for make, usual in KINDS.items():
        if make.__name__ not in (sys.argv[2:] or names):
            continue
        try:
            times, peaks = zip(*(measure(Path(sys.argv[1]).resolve(), make, usual * factor) for factor in FACTORS))
        except UnavailableError as reason:
            print(f"  skipped: {make.__name__}, as {reason}")
            continue
        is_within = times[1] <= 10 * NOISE * times[0] and peaks[1] <= 10 * peaks[0]
        figures = "".join(f"{1000 * each:10.1f}" for each in times) + "".join(f"{each / 1e6:10.1f}" for each in peaks)
        print(f"  {make.__name__:16}{usual:6}{figures:>68}{'' if is_within else '  MORE THAN TENFOLD'}", flush=True)
        status |= not is_within
    return status


if __name__ == "__main__":
    sys.exit(main())
