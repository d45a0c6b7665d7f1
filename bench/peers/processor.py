"""The fused chain on the CPU, beside NumPy on its one thread, and beside numexpr on one and on all."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import expressions
import work
from race import Row, agree, need, optional, race, row

SHAPE = (8192, 4096)


def chain_in_place(numpy: Any, out: Any, a: Any, b: Any, c: Any) -> Any:
    """With no temporary array, which is NumPy at its fastest."""
    numpy.add(numpy.multiply(a, b, out=out), c, out=out)
    return numpy.multiply(numpy.tanh(out, out=out), a, out=out)


def measure(threads: int, inputs: list[Any], numexpr: Any) -> Row:
    numpy, berth, kind = need("numpy"), work.library(), work.TYPES["float32"]
    title = f"tanh(a*b+c)*a on the CPU, {threads} thread{'s' if threads > 1 else ''}"
    own = [work.checked(berth.berth_from(kind, work.shape_of(SHAPE), array.ctypes.data)) for array in inputs]
    ours, out = (numpy.empty(SHAPE, numpy.float32) for _ in range(2))
    with work.scope():
        result = berth.work_result(b"chain", work.handles(own))
        work.check(berth.berth_read(result, kind, ours.ctypes.data, ours.size))
    peers: dict[str, Callable[[], Any]] = {}
    if threads == 1:
        peers["NumPy"] = lambda: expressions.chain(numpy, *inputs)
        peers["NumPy with out="] = lambda: chain_in_place(numpy, out, *inputs)
    if numexpr:
        numexpr.set_num_threads(threads)
        peers["numexpr"] = lambda: numexpr.evaluate("tanh(a*b+c)*a", dict(zip("abc", inputs)), out=out)
    runners: dict[str, Callable[[int], object]] = {"berth": work.runner("chain", own)}
    for name, peer in peers.items():
        agree(title, name, float(abs(ours - peer()).max()), 1e-5)
        runners[name] = lambda _, peer=peer: peer()  # type: ignore[misc]
    samples = race(runners, 1, 7)
    return row(title, samples, 3, beside=["numexpr"]) if threads == 1 else row(title, samples, None)


def processor() -> Iterator[Row]:
    numpy, numexpr = need("numpy"), optional("numexpr")
    inputs = [numpy.random.default_rng(seed).standard_normal(SHAPE, numpy.float32) for seed in range(3)]
    for threads in sorted({1, min(len(os.sched_getaffinity(0)), numexpr.MAX_THREADS) if numexpr else 1}):
        with work.context(f"backend=cpu threads={threads}"):
            yield measure(threads, inputs, numexpr)
