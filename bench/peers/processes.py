"""What takes a new process each time: the first call, the first result, `doctor` and `status`."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import work
from fusion import SHAPE
from race import DisagreementError, MissingError, Row, agree, in_turns, row, skip

BERTH, FRESH = str(work.BUILD / "bin/berth"), str(work.BUILD / "bench/fresh")
FIRST_CALL_IN_JAX = f"""
import functools, time, jax, expressions
inputs = [jax.random.normal(jax.random.key(seed), {SHAPE}).block_until_ready() for seed in range(3)]
started = time.perf_counter()
jax.jit(functools.partial(expressions.chain, jax.numpy))(*inputs).block_until_ready()
print(time.perf_counter() - started)
"""
FIRST_RESULT_IN_PYTORCH = "import torch; print(torch.arange(4.0, device='cuda').sum().item(), flush=True)"
QUERY = "index,name,memory.used,memory.total,utilization.gpu,temperature.gpu,power.draw"
# The driver is still letting go of one process for a moment after it has ended.
PAUSE = 0.3


def output(command: Sequence[str], **variables: str) -> str:
    done = subprocess.run(
        command, env=os.environ | variables, cwd=Path(__file__).parent, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr or done.stdout}")
    return done.stdout


def need_gpu_and(module: str) -> None:
    if not json.loads(output([BERTH, "machine"]))["gpus"]:
        raise MissingError("this machine has no NVIDIA GPU")
    if not importlib.util.find_spec(module):
        raise MissingError(f"this Python has no {module}")


def need_on_gpu(module: str, sees_one: str) -> None:
    """It is asked in a process of its own, which also warms its files."""
    need_gpu_and(module)
    if output([sys.executable, "-c", f"import {module}; print({sees_one})"]).strip() != "True":
        raise MissingError(f"{module} sees no GPU")


def first_call() -> Iterator[Row]:
    def measure(*command: str) -> Callable[[], float]:
        uncached = {"CUDA_CACHE_DISABLE": "1", "JAX_ENABLE_COMPILATION_CACHE": "false"}
        return lambda: float(output(command, BERTH_BACKEND="gpu", XLA_PYTHON_CLIENT_PREALLOCATE="false", **uncached))

    need_on_gpu("jax", "jax.default_backend() == 'gpu'")
    measures = {"berth": measure(FRESH, *map(str, SHAPE)), "JAX": measure(sys.executable, "-c", FIRST_CALL_IN_JAX)}
    yield row("first call of the f32 chain, nothing cached", in_turns(measures, 3), 3)


def first_result() -> Iterator[Row]:
    title = "process start to first result"

    def measure(*command: str) -> Callable[[], float]:
        def start() -> float:
            time.sleep(PAUSE)
            started = time.perf_counter()
            with subprocess.Popen(
                command, env=os.environ | {"BERTH_BACKEND": "gpu"}, stdout=subprocess.PIPE
            ) as process:
                assert process.stdout
                answer, seconds = process.stdout.readline(), time.perf_counter() - started
            agree(title, "arithmetic", abs(float(answer) - 6), 0)
            return seconds

        return start

    need_on_gpu("torch", "torch.cuda.is_available()")
    measures = {"berth": measure(FRESH), "PyTorch": measure(sys.executable, "-c", FIRST_RESULT_IN_PYTORCH)}
    in_turns(measures, 1)
    yield row(title, in_turns(measures, 3), 8)


def timed(command: Sequence[str], pause: float, said: list[str]) -> Callable[[], float]:
    """Each run has an empty cache, and adds its output to `said`."""

    def measure() -> float:
        with tempfile.TemporaryDirectory() as cache:
            time.sleep(pause)
            started = time.perf_counter()
            done = subprocess.run(command, env=os.environ | {"XDG_CACHE_HOME": cache}, capture_output=True, text=True)
            seconds = time.perf_counter() - started
        said.append(done.stdout)
        return seconds

    return measure


def all_name(title: str, fact: str, said: list[str]) -> None:
    if missing := [text for text in said if fact not in text]:
        raise DisagreementError(f"{title}: this answer does not name {fact}:\n{missing[0]}")


def doctor() -> Iterator[Row]:
    need_gpu_and("torch")
    commands = {
        "berth": [BERTH, "doctor", sys.executable],
        "collect_env": [sys.executable, "-m", "torch.utils.collect_env"],
    }
    if shutil.which("env-doctor"):
        commands["env-doctor"] = ["env-doctor", "check"]
    else:
        skip("env-doctor", "it is not on PATH")
    said: list[str] = []
    measures = {name: timed(command, PAUSE, said) for name, command in commands.items()}
    in_turns(measures, 1)
    samples = in_turns(measures, 3)
    # env-doctor leaves out the last of the driver's three numbers.
    all_name("doctor", ".".join(json.loads(output([BERTH, "status", "--json"]))["driver"].split(".")[:2]), said)
    yield row("doctor on a PyTorch environment", samples, 12, beside=["env-doctor"])


def status() -> Iterator[Row]:
    need_gpu_and("json")
    if not shutil.which("nvidia-smi"):
        raise MissingError("there is no nvidia-smi")
    said: list[str] = []
    measures = {
        "berth": timed([BERTH, "status"], 0.02, said),
        "nvidia-smi --query-gpu": timed(["nvidia-smi", f"--query-gpu={QUERY}", "--format=csv"], 0.02, said),
    }
    in_turns(measures, 1)
    samples = in_turns(measures, 30)
    all_name("status", json.loads(output([BERTH, "status", "--json"]))["gpus"][0]["name"], said)
    yield row("status", samples, 1)
