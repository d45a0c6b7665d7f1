"""Calls libberth and work.c. Tensors are copied to and from PyTorch, which makes the inputs and compares results."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from race import MissingError, need

BUILD = Path(os.environ.get("BERTH_TEST_BUILD", "build")).resolve()
TYPES = {"uint8": 2, "float16": 5, "bfloat16": 6, "float32": 7}
SHORT_NAMES = {"float16": "f16", "bfloat16": "bf16", "float32": "f32"}
NO_DEVICE = 2
JSON = 1


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("lengths", c_int64 * 8))


# A handle is a struct of one number, and is passed as that number is.
PROTOTYPES: dict[str, Sequence[Any]] = {
    "berth_last_error": (c_char_p,),
    "berth_check_id": (c_int, c_uint64),
    "berth_pool_new": (c_uint64, c_char_p),
    "berth_pool_free": (c_int, c_uint64),
    "berth_acquire": (c_uint64, c_uint64, c_double),
    "berth_bind": (c_int, c_uint64),
    "berth_release": (c_int, c_uint64),
    "berth_wait": (c_int,),
    "berth_scope_begin": (c_uint64,),
    "berth_scope_end": (c_int, c_uint64),
    "berth_shape_of": (Shape, c_uint64),
    "berth_type_of": (c_int, c_uint64),
    "berth_wrap": (c_uint64, c_int, Shape, c_void_p, c_void_p, c_void_p, c_void_p),
    "berth_empty": (c_uint64, c_int, Shape),
    "berth_from": (c_uint64, c_int, Shape, c_void_p),
    "berth_read": (c_int, c_uint64, c_int, c_void_p, c_int64),
    "berth_assign": (c_int, c_uint64, c_uint64),
    "berth_free": (c_int, c_uint64),
    "berth_statistics": (c_char_p, c_uint64, c_int),
    "berth_statistic": (c_double, c_uint64, c_char_p),
    "work_result": (c_uint64, c_char_p, c_void_p),
    "work_repeat": (c_int, c_char_p, c_void_p, c_int),
    "work_upload": (c_int, c_void_p, c_int64, c_int),
    "work_allocate": (c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "work_new_network": (c_int, c_char_p, c_int64, c_void_p),
    "work_train": (c_double, c_uint64, c_uint64, c_int64, c_double, c_int),
}


@functools.cache
def library() -> Any:
    loaded = ctypes.CDLL(str(BUILD / "bench/libwork.so"))
    for name, (result, *parameters) in PROTOTYPES.items():
        getattr(loaded, name).restype, getattr(loaded, name).argtypes = result, parameters
    return loaded


def check(status: int) -> None:
    if status:
        raise (MissingError if status == NO_DEVICE else RuntimeError)(library().berth_last_error().decode())


def checked(handle: int) -> int:
    check(library().berth_check_id(handle))
    return handle


@contextmanager
def context(settings: str = "") -> Iterator[int]:
    """A context of a new pool, bound to this thread. Later settings win."""
    berth = library()
    pool = checked(berth.berth_pool_new(f"backend=gpu max-gpus=1 {settings}".encode()))
    acquired = checked(berth.berth_acquire(pool, 0))
    check(berth.berth_bind(acquired))
    try:
        yield acquired
    finally:
        berth.berth_release(acquired)
        berth.berth_pool_free(pool)


@contextmanager
def scope() -> Iterator[None]:
    begun = checked(library().berth_scope_begin())
    yield
    check(library().berth_scope_end(begun))


@functools.cache
def pytorch() -> Any:
    """With a GPU, and with f32 meaning f32."""
    torch = need("torch")
    if not torch.cuda.is_available():
        raise MissingError("PyTorch sees no GPU")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(1)
    return torch


def shape_of(lengths: Sequence[int]) -> Shape:
    return Shape(len(lengths), (c_int64 * 8)(*lengths))


def wrapped(tensor: Any) -> int:
    pytorch().cuda.synchronize()
    kind = TYPES[str(tensor.dtype).removeprefix("torch.")]
    return checked(library().berth_wrap(kind, shape_of(tensor.shape), None, tensor.data_ptr(), None, None))


def to_berth(tensor: Any) -> int:
    """A copy in berth's own memory."""
    berth, view = library(), wrapped(tensor)
    copy = berth.berth_empty(berth.berth_type_of(view), berth.berth_shape_of(view))
    check(berth.berth_assign(copy, view) or berth.berth_wait() or berth.berth_free(view))
    return int(copy)


def to_pytorch(handle: int) -> Any:
    """A copy in f32."""
    berth, shape = library(), library().berth_shape_of(checked(handle))
    copy = pytorch().empty(shape.lengths[: shape.rank], device="cuda")
    view = wrapped(copy)
    check(berth.berth_assign(view, handle) or berth.berth_wait() or berth.berth_free(view))
    return copy


def difference(ours: Any, theirs: Any) -> float:
    """The largest as a part of the largest result, or if that is more, the mean as a part of the mean result."""
    theirs = theirs.float().reshape(ours.shape)
    errors, sizes = (ours - theirs).abs(), theirs.abs()
    return float((errors.max() / sizes.max()).maximum(errors.mean() / sizes.mean()))


def handles(inputs: Sequence[int]) -> Any:
    return (c_uint64 * len(inputs))(*inputs)


def result(name: str, inputs: Sequence[int]) -> Any:
    """Of an expression in expressions.h, for PyTorch."""
    with scope():
        return to_pytorch(library().work_result(name.encode(), handles(inputs)))


def runner(name: str, inputs: Sequence[int]) -> Callable[[int], None]:
    packed = handles(inputs)
    return lambda repeats: check(library().work_repeat(name.encode(), packed, repeats))


def pytorch_runner(function: Callable[..., object], *inputs: object) -> Callable[[int], None]:
    def run(repeats: int) -> None:
        for _ in range(repeats):
            function(*inputs)
        pytorch().cuda.synchronize()

    return run
