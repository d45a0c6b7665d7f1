"""libberth and src/python, through ctypes. A call drops the GIL, and a handle is its 64 bits."""

from __future__ import annotations

import ctypes
import gc
import operator
import os
import re
from collections.abc import Callable, Iterable
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p, py_object
from typing import Any

from . import _HOME
from ._errors import Error
from ._failures import FILE, KINDS, OUT_OF_MEMORY, ArgumentError, file_failure
from ._files import get_library, loadable, unusable

MAX_RANK = 8
ALL_AXES = 1000
# What the binding gives for a tensor is its handle, or a status.
STATUSES = 256


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("lengths", c_int64 * MAX_RANK))


class Window(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_int * 2) for name in ("extent", "stride", "padding", "dilation")),
        ("groups", c_int),
    )


class Visit(ctypes.Structure):
    _fields_ = (("context", c_uint64), ("cuda_context", c_void_p))


BINDING = loadable("lib/libberth-python.so")
try:
    library = ctypes.CDLL(get_library())
except OSError as refusal:
    raise unusable(get_library(), "load", str(refusal)) from refusal
binding = ctypes.CDLL(BINDING)
capsules = ctypes.PyDLL(BINDING)

_H = c_uint64
_WINDOW = ctypes.POINTER(Window)
# The names, the result and the parameters. The element-wise operators are only ever passed to the binding.
_LIBRARY: tuple[tuple[Any, ...], ...] = (
    ("last_error", c_char_p),
    ("check_id pool_free pool_size bind compute", c_int, _H),
    ("pool_new load", _H, c_char_p),
    ("pool_gpu", c_int, _H, c_int),
    ("acquire", _H, _H, c_double),
    ("context_name", c_char_p, _H),
    ("context_stream", c_void_p, _H),
    ("wait trim", c_int),
    ("empty", _H, c_int, Shape),
    ("full", _H, c_int, Shape, c_double),
    ("range", _H, c_int, c_int64),
    ("scalar", _H, c_double),
    ("integer", _H, c_int64),
    ("uniform normal", _H, c_int, Shape, c_uint64),
    ("from", _H, c_int, Shape, c_void_p),
    ("type_of", c_int, _H),
    ("shape_of", Shape, _H),
    ("read", c_int, _H, c_int, c_void_p, c_int64),
    ("save", c_int, _H, c_char_p),
    ("assign", c_int, _H, _H),
    ("reshape broadcast", _H, _H, Shape),
    ("swap_axes", _H, _H, c_int, c_int),
    ("slice_step", _H, _H, c_int, c_int64, c_int64, c_int64),
    ("cast sum mean max min argmax argmin softmax log_softmax", _H, _H, c_int),
    ("copy fetch", _H, _H),
    ("select", _H, _H, _H, _H),
    ("layer_norm", _H, _H, c_int, c_double),
    ("take", _H, _H, c_int, _H),
    ("join", _H, c_void_p, c_int, c_int),
    ("max_pool2d mean_pool2d", _H, _H, _WINDOW),
    ("conv2d max_pool2d_gradient mean_pool2d_gradient", _H, _H, _H, _WINDOW),
    ("conv2d_image_gradient", _H, Shape, _H, _H, _WINDOW),
    ("conv2d_filter_gradient", _H, _H, Shape, _H, _WINDOW),
    ("statistics", c_void_p, _H, c_int),
)
_BINDING: tuple[tuple[Any, ...], ...] = (
    ("watch_driver", None),
    ("enter", Visit, _H),
    ("leave", None, Visit),
    ("checked", _H, _H),
    ("unary", _H, _H, c_void_p, _H),
    ("binary", _H, _H, c_void_p, _H, _H),
    ("with_real", _H, _H, c_void_p, _H, c_double, c_bool),
    ("with_whole", _H, _H, c_void_p, _H, c_int64, c_bool),
    ("free", None, _H),
    ("allocate", c_int, _H, c_size_t, c_void_p, c_uint, c_void_p),
    ("deallocate", None, c_void_p, c_void_p),
    ("serve", c_int, _H),
)
_CAPSULES: tuple[tuple[Any, ...], ...] = (
    ("to_capsule", py_object, _H, c_void_p, c_uint),
    ("capsule_device", c_bool, py_object, c_void_p),
    ("capsule_runs_backwards", c_bool, py_object),
    ("from_capsule", _H, _H, py_object, c_uint),
)


def _declare(owner: ctypes.CDLL, prefix: str, table: Iterable[tuple[Any, ...]]) -> None:
    for names, result, *parameters in table:
        for name in names.split():
            function = getattr(owner, f"{prefix}_{name}")
            function.restype, function.argtypes = result, parameters


_declare(library, "berth", _LIBRARY)
_declare(binding, "binding", _BINDING)
_declare(capsules, "binding", _CAPSULES)

# What gives memory back when a device is full.
reclaimers: list[Callable[[], object]] = [gc.collect]


def address_of(name: str) -> int:
    return ctypes.cast(getattr(library, f"berth_{name}"), c_void_p).value or 0


# libberth's advice, as it reads here.
_ADVICE = {
    "what berth_divide gives": "what berth.divide gives",
    "use berth_multiply": "use berth.multiply",
}


def last_error() -> str:
    """A message begins with the C function that failed, which the caller has never heard of."""
    message = os.fsdecode(library.berth_last_error())
    for ours, theirs in _ADVICE.items():
        message = message.replace(ours, theirs)
    return re.sub(r"^berth_(\w+): ", lambda call: f"berth.{call[1]}: " if call[1] in _HOME else "", message)


def failure(status: int) -> Error:
    return file_failure(last_error()) if status == FILE else KINDS.get(status, Error)(last_error())


def checked_handle(handle: int) -> int:
    status = library.berth_check_id(handle)
    if status:
        raise failure(status)
    return handle


def reclaim() -> None:
    for reclaimer in reclaimers:
        reclaimer()


def recovered(status: int, again: Callable[..., int], *arguments: object) -> int:
    """Follows a call that failed. For a lack of memory, it makes room and tries once more."""
    if status == OUT_OF_MEMORY:
        reclaim()
        status = again(*arguments)
    if 0 < status < STATUSES:
        raise failure(status)
    return status


def within(context: int, function: Callable[..., Any], *arguments: object) -> Any:
    former = binding.binding_enter(context)
    try:
        return function(*arguments)
    finally:
        binding.binding_leave(former)


def do(context: int, function: Callable[..., int], *arguments: object) -> None:
    """Calls a function that gives a status."""
    status = within(context, function, *arguments)
    if status:
        recovered(status, within, context, function, *arguments)


def _try_making(context: int, function: Callable[..., int], *arguments: object) -> int:
    result: int = binding.binding_checked(within(context, function, *arguments))
    return result


def make(context: int, function: Callable[..., int], *arguments: object) -> int:
    """Calls a function that gives a tensor."""
    result = _try_making(context, function, *arguments)
    return result if result >= STATUSES else recovered(result, _try_making, context, function, *arguments)


def int64(value: Any) -> int:
    """ctypes would let a larger number wrap."""
    whole = operator.index(value)
    if not -(2**63) <= whole < 2**63:
        raise ArgumentError(f"{whole} is outside the range of int64")
    return whole


def shape(lengths: int | Iterable[int]) -> Shape:
    try:
        given = [int64(lengths)]
    except TypeError:
        if not isinstance(lengths, Iterable):
            raise
        given = [int64(length) for length in lengths]
    if len(given) > MAX_RANK:
        raise ArgumentError(f"a tensor has at most {MAX_RANK} axes, not {len(given)}")
    return Shape(len(given), tuple(given))


def path(name: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> bytes:
    encoded = os.fsencode(name)
    if b"\0" in encoded:
        raise ArgumentError(f"the path {name!r} has a NUL in it")
    return encoded
