"""Fused chains, reductions and row programs, beside torch.compile and JAX; and a tiny operator, beside PyTorch."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import expressions
import work
from race import Row, agree, optional, race, row, skip

SHAPE = (32768, 4096)


class Case(NamedTuple):
    """`inputs` has a letter for each: m a matrix of that shape, t one of its transpose's, and r a row."""

    title: str
    expression: str
    inputs: str
    shape: tuple[int, int]
    type: str
    target: float


def both(title: str, expression: str, inputs: str, target: float) -> list[Case]:
    return [Case(title, expression, inputs, SHAPE, kind, target) for kind in ("float32", "float16")]


CHAINS = [
    *both("tanh(a*b+c)*a", "chain", "mmm", 1),
    Case("a>0 ? a*sigmoid(b) : row", "gate", "mmr", (10007, 13001), "float16", 1),
    Case("exp(-|a-b'|)", "crossed", "mt", (12001, 9973), "float32", 1),
]
REDUCTIONS = [
    *both("sum(a*b*c)", "total", "mmm", 1),
    Case("column sums of (a-b)^2", "columns", "mm", (50021, 2003), "float32", 1),
    Case("row maxima of |a*b|", "largest", "mm", (1000003, 100), "float16", 1),
]
ROWS = [
    *both("softmax", "softmax", "m", 1.1),
    Case("softmax", "softmax", "m", (100003, 1001), "float16", 1.1),
    Case("softmax", "softmax", "m", (1000003, 77), "float16", 1.1),
    Case("softmax", "softmax", "m", (4000003, 10), "float32", 1.1),
    Case("softmax", "softmax", "m", (2048, 50257), "float32", 1.1),
    Case("softmax", "softmax", "m", (1024, 128256), "float32", 1.1),
    Case("softmax", "softmax", "m", (16, 4000037), "float32", 1.1),
    *both("layer norm", "layer_norm", "mrr", 1.1),
    Case("layer norm", "layer_norm", "mrr", (160001, 768), "bfloat16", 1.1),
    Case("layer norm", "layer_norm", "mrr", (100003, 1001), "float16", 1.1),
    Case("layer norm", "layer_norm", "mrr", (8192, 16384), "float16", 1.1),
]
# The peers keep the steps of a 16-bit chain in f32, and berth rounds each, as they do without fusion.
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 2e-2}


@functools.cache
def jax_on_gpu() -> Any:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = optional("jax")
    if jax and jax.default_backend() != "gpu":
        skip("JAX", "it sees no GPU")
        return None
    return jax


def jax_runner(function: Callable[..., Any], *inputs: object) -> Callable[[int], None]:
    def run(repeats: int) -> None:
        for _ in range(repeats - 1):
            function(*inputs)
        function(*inputs).block_until_ready()

    return run


def measure(case: Case) -> Row:
    torch, jax = work.pytorch(), jax_on_gpu()
    size = "" if case.shape == SHAPE else ", {} x {}".format(*case.shape)
    title = f"{case.title}, {work.SHORT_NAMES[case.type]}{size}"
    shapes = {"m": case.shape, "t": case.shape[::-1], "r": case.shape[1:]}
    inputs = [torch.randn(shapes[letter], dtype=getattr(torch, case.type), device="cuda") for letter in case.inputs]
    own = [work.to_berth(tensor) for tensor in inputs]
    ours, expression = work.result(case.expression, own), getattr(expressions, case.expression)
    runners = {"berth": work.runner(case.expression, own)}

    torch.compiler.reset()
    compiled = torch.compile(expression, dynamic=False, fullgraph=True, mode="max-autotune-no-cudagraphs")
    agree(title, "torch.compile", work.difference(ours, compiled(torch, *inputs)), TOLERANCES[case.type])
    runners["torch.compile"] = work.pytorch_runner(compiled, torch, *inputs)
    if jax:
        jitted = jax.jit(functools.partial(expression, jax.numpy))
        arrays = [jax.numpy.from_dlpack(tensor) for tensor in inputs]
        theirs = torch.from_dlpack(jitted(*arrays).block_until_ready())
        agree(title, "JAX", work.difference(ours, theirs), TOLERANCES[case.type])
        runners["JAX"] = jax_runner(jitted, *arrays)
    return row(title, race(runners, 400), case.target)


def measure_all(cases: list[Case]) -> Iterator[Row]:
    with work.context():
        for case in cases:
            with work.scope():
                yield measure(case)


def chains() -> Iterator[Row]:
    return measure_all(CHAINS)


def reductions() -> Iterator[Row]:
    return measure_all(REDUCTIONS)


def rows() -> Iterator[Row]:
    return measure_all(ROWS)


def tiny() -> Iterator[Row]:
    torch = work.pytorch()
    with work.context(), torch.inference_mode():
        inputs = [torch.randn(16, device="cuda") for _ in range(2)]
        own = [work.to_berth(tensor) for tensor in inputs]
        agree("a+b", "PyTorch", work.difference(work.result("add", own), torch.add(*inputs)), 0)
        runners = {"berth": work.runner("add", own), "PyTorch eager": work.pytorch_runner(torch.add, *inputs)}
        yield row("a+b on 16 numbers", race(runners, 5000), 2)
