"""Large matrix products, through cuBLAS and with the driver alone, beside cuBLAS called directly."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from ctypes import byref, c_float, c_void_p
from pathlib import Path
from typing import Any

import work
from race import MissingError, Row, agree, race, row, skip

SQUARE, ODD = (8192, 8192, 8192), (5003, 7001, 3001)
DATA_TYPES = {"float32": 0, "float16": 2}
COMPUTE_32F, GEMM_DEFAULT, NO_NARROW_SUMS = 68, -1, 16
TOLERANCES = {"float32": 1e-5, "float16": 2e-3}
TARGETS_ALONE = {"float32": 0.7, "float16": 0.5}


def cublas_runner(a: Any, b: Any, c: Any, kind: str) -> Callable[[int], None]:
    """On PyTorch's handle, which has the workspace that NVIDIA advises. As in berth, every sum is made in f32."""
    handle = c_void_p(work.pytorch().cuda.current_blas_handle())
    paths = [line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    path = next((path for path in paths if Path(path).name.startswith("libcublas.so")), None)
    if not path:
        raise MissingError("PyTorch has loaded no cuBLAS")
    cublas, code = ctypes.CDLL(path), DATA_TYPES[kind]
    cublas.cublasSetMathMode(handle, NO_NARROW_SUMS)
    (rows, inner), columns = a.shape, b.shape[1]
    first, second, result = (c_void_p(matrix.data_ptr()) for matrix in (b, a, c))
    operands = (byref(c_float(1)), first, code, columns, second, code, inner, byref(c_float(0)), result, code, columns)

    def multiply() -> None:
        if status := cublas.cublasGemmEx(handle, 0, 0, columns, rows, inner, *operands, COMPUTE_32F, GEMM_DEFAULT):
            raise RuntimeError(f"cublasGemmEx gave {status}")

    return work.pytorch_runner(multiply)


def measure(route: str, lengths: tuple[int, int, int], kind: str, target: float) -> Row:
    torch, (rows, inner, columns) = work.pytorch(), lengths
    title = f"product {route}, {work.SHORT_NAMES[kind]}" + (
        "" if lengths == SQUARE else f", {rows} x {inner} x {columns}"
    )
    a, b, c = (
        torch.randn(shape, dtype=getattr(torch, kind), device="cuda")
        for shape in ((rows, inner), (inner, columns), (rows, columns))
    )
    own = [work.to_berth(a), work.to_berth(b)]
    runners = {"berth": work.runner("product", own), "cuBLAS": cublas_runner(a, b, c, kind)}
    runners["cuBLAS"](1)
    agree(title, "cuBLAS", work.difference(work.result("product", own), c), TOLERANCES[kind])
    return row(title, race(runners, 3 if kind == "float32" else 30, 12), target)


def products() -> Iterator[Row]:
    for route, libraries in (("with cuBLAS", "always"), ("driver alone", "off")):
        with work.context(f"vendor-libraries={libraries}") as context:
            for lengths in (SQUARE, ODD):
                for kind, target in TARGETS_ALONE.items():
                    with work.scope():
                        measured = measure(route, lengths, kind, target if libraries == "off" else 0.98)
                    if libraries == "always" and b"own kernel" in work.library().berth_statistics(context, work.JSON):
                        skip(measured.work, "berth did not find cuBLAS, or cuBLAS refused the work")
                    else:
                        yield measured
