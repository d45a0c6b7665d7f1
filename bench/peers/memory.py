"""Allocation beside PyTorch's allocator, CUB's and cudaMallocAsync; and a copy to the card beside PyTorch's."""

from __future__ import annotations

import ctypes
import functools
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from ctypes import c_size_t, c_void_p
from pathlib import Path
from typing import Any

import work
from race import DisagreementError, Row, agree, need, race, row, skip

LIVE = 1000
STEPS = 200_000
ROUNDS = 7
BEST_PEAK = 1.15


class Trace:
    """Sizes log-uniform from 256 B to 16 MiB. A step frees one live block at random, and allocates another."""

    def __init__(self, steps: int) -> None:
        numpy = need("numpy")
        random = numpy.random.default_rng(1)
        self.slots = random.integers(LIVE, size=steps, dtype=numpy.uint32)
        self.sizes = (256 * 2 ** (16 * random.random(steps))).astype(numpy.uint32)


class Follower:
    """Takes one allocator further along a trace each time that it is called."""

    def __init__(self, name: str, function: Callable[..., int], trace: Trace) -> None:
        self.name, self.function, self.trace = name, function, trace
        self.done = 0
        self.live = (c_void_p * LIVE)()

    def __call__(self, steps: int) -> None:
        slots, sizes = (c_void_p(array[self.done :].ctypes.data) for array in (self.trace.slots, self.trace.sizes))
        if status := self.function(slots, sizes, c_size_t(steps), self.live):
            raise RuntimeError(f"{self.name} could not allocate: status {status}")
        self.done += steps

    def check_apart(self) -> None:
        sizes = dict(zip(self.trace.slots[: self.done].tolist(), self.trace.sizes[: self.done].tolist()))
        blocks = sorted((self.live[slot], size) for slot, size in sizes.items())
        if any(start + size > following for (start, size), (following, _) in zip(blocks, blocks[1:])):
            raise DisagreementError(f"{self.name} gave blocks that overlap")


def compile_peers(folder: str) -> dict[str, Callable[..., int]]:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        skip("the peers' allocators", "there is no nvcc")
        return {}
    torch, source = Path(work.pytorch().__file__).parent, Path(__file__).with_name("allocators.cu")
    linked = [f"-L{torch}/lib", "-lc10", "-lc10_cuda"]
    flags = {"pytorch": ["-x", "c++", "-std=c++20", "-DPYTORCH", f"-I{torch}/include", *linked], "cuda": []}
    compilers = {
        name: subprocess.Popen(
            [nvcc, "-O2", "-w", "-shared", "-Xcompiler", "-fPIC", *more, source, "-o", f"{folder}/{name}.so"]
        )
        for name, more in flags.items()
    }
    built = {name: ctypes.CDLL(f"{folder}/{name}.so") for name, process in compilers.items() if process.wait() == 0}
    peers = {}
    for name, file, symbol in (
        ("PyTorch", "pytorch", "by_pytorch"),
        ("CUB", "cuda", "by_cub"),
        ("cudaMallocAsync", "cuda", "by_async"),
    ):
        if file in built:
            peers[name] = getattr(built[file], symbol)
        else:
            skip(f"{name}'s allocator", "it did not compile")
    return peers


def peak_of(context: int) -> tuple[float, float]:
    """Reserved and requested."""
    statistic = functools.partial(work.library().berth_statistic, context)
    return statistic(b"memory.peak_held_bytes"), statistic(b"memory.peak_used_bytes")


def empty_pytorch(follower: Follower) -> None:
    torch = work.pytorch()
    for address in filter(None, follower.live):
        torch.cuda.caching_allocator_delete(address)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


def peak_with_expandable_segments(earlier: Follower) -> int:
    """What PyTorch reserves on the same trace, with its own setting against fragments."""
    torch, again = work.pytorch(), Follower(earlier.name, earlier.function, earlier.trace)
    empty_pytorch(earlier)
    before = torch.cuda.memory_reserved()
    torch.cuda.memory._set_allocator_settings("expandable_segments:True")
    again(earlier.done)
    peak: int = torch.cuda.max_memory_reserved() - before
    empty_pytorch(again)
    torch.cuda.memory._set_allocator_settings("expandable_segments:False")
    return peak


def allocation() -> Iterator[Row]:
    torch, trace = work.pytorch(), Trace((ROUNDS + 1) * STEPS)
    torch.cuda.init()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    with tempfile.TemporaryDirectory() as folder, work.context() as context:
        functions = {"berth": work.library().work_allocate, **compile_peers(folder)}
        followers = {name: Follower(name, function, trace) for name, function in functions.items()}
        samples = race(followers, STEPS, ROUNDS)
        for follower in followers.values():
            follower.check_apart()
        yield row("allocate and free, 1,000 live blocks", samples, 10)
        reserved, requested = peak_of(context)
    if "PyTorch" in followers:
        theirs = {"PyTorch": torch.cuda.max_memory_reserved() - before}
        theirs["PyTorch, expandable"] = peak_with_expandable_segments(followers["PyTorch"])
        peaks = {name: [peak / requested] for name, peak in {"berth": reserved, **theirs}.items()}
        target = round(min(theirs.values()) / requested / BEST_PEAK, 2)
        yield row(f"peak reserved over requested, at most {BEST_PEAK}", peaks, target, unit="")


def upload() -> Iterator[Row]:
    torch, berth = work.pytorch(), work.library()
    source: Any = torch.randint(256, (1 << 30,), dtype=torch.uint8, device="cuda").cpu()
    with work.context():
        with work.scope():
            sent = berth.berth_from(work.TYPES["uint8"], work.shape_of(source.shape), source.data_ptr())
            agree("the copy", "PyTorch", work.difference(work.to_pytorch(sent), source.cuda()), 0)
        runners = {
            "berth": lambda repeats: work.check(berth.work_upload(source.data_ptr(), len(source), repeats)),
            "PyTorch": work.pytorch_runner(source.cuda),
        }
        yield row("1 GiB from pageable memory to the card", race(runners, 1), 1.5)
