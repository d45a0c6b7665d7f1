"""A tensor's elements on the host: as bytes, lists, NumPy's arrays and text."""

from __future__ import annotations

import ctypes
import importlib
import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core, _devices, _native, _types
from ._errors import Error
from ._failures import ArgumentError, DeviceError, ForkError
from ._native import library

if TYPE_CHECKING:
    from ._devices import Device
    from ._tensor import Tensor

# A larger tensor shows only the ends of each axis.
_MOST_SHOWN, _ENDS = 1000, 3
_DIGITS = {"float16": 4, "bfloat16": 3, "float32": 7, "float64": 15}


def to_bytes(x: Tensor, dtype: _types.DType) -> bytearray:
    data = bytearray(x.size * dtype.itemsize)
    _native.do(0, library.berth_read, x._id, dtype._code, (ctypes.c_char * len(data)).from_buffer(data), x.size)
    return data


def from_bytes(data: bytes, dtype: _types.DType, shape: Sequence[int], device: Device) -> Tensor:
    if len(data) != math.prod(shape) * dtype.itemsize:
        raise ArgumentError(f"{len(data)} bytes are not {dtype} of shape {tuple(shape)}")
    return _core.make(device, library.berth_from, dtype._code, _native.shape(shape), data)


def unpickle(data: bytes, dtype: _types.DType, shape: Sequence[int], place: str) -> Tensor:
    """Pickles name this function. They are read on other machines and in forked workers, which may lack the GPU."""
    try:
        device = _devices.device(place)
    except (DeviceError, ForkError):
        warnings.warn(f"this process cannot use {place}, so its pickled tensors are on the CPU", stacklevel=2)
        device = _devices.device("cpu")
    return from_bytes(data, dtype, shape, device)


def elements(x: Tensor) -> list[Any]:
    view: Any = memoryview(to_bytes(x, _types.float32 if x.dtype.itemsize == 2 else x.dtype))
    flat: list[Any] = view.cast(x.dtype._format).tolist()
    return flat


def to_list(x: Tensor) -> Any:
    nested = elements(x)
    for axis in reversed(range(x.ndim)):
        length = x.shape[axis]
        nested = [nested[i * length : (i + 1) * length] for i in range(math.prod(x.shape[:axis]))]
    return nested[0]


def to_numpy(x: Tensor) -> Any:
    dtype = _types.float32 if x.dtype is _types.bfloat16 else x.dtype
    array = importlib.import_module("numpy").empty(x.shape, dtype.name)
    _native.do(0, library.berth_read, x._id, dtype._code, array.ctypes.data, x.size)
    return array


def to_array(x: Tensor, dtype: object, copy: bool | None) -> Any:
    if copy is not False:
        return to_numpy(x) if dtype is None else to_numpy(x).astype(dtype, copy=False)
    if x.device.gpu is not None or x.dtype is _types.bfloat16 or not (dtype is None or x.dtype == dtype):
        raise ArgumentError(f"NumPy cannot have this tensor of {x.dtype} on {x.device} without a copy")
    return importlib.import_module("numpy").from_dlpack(x)


def _ends(x: Tensor) -> Any:
    """As to_list, with ... for what is left out."""
    if x.ndim == 0 or (x.ndim == 1 and len(x) <= 2 * _ENDS):
        return to_list(x)
    if len(x) <= 2 * _ENDS:
        return [_ends(part) for part in x]
    return [*_ends(x[:_ENDS]), ..., *_ends(x[-_ENDS:])]


def _words(values: Any, dtype: _types.DType) -> Any:
    if isinstance(values, list):
        return [_words(value, dtype) for value in values]
    if isinstance(values, float):
        return repr(float(f"{values:.{_DIGITS[dtype.name]}g}"))
    return "..." if values is ... else repr(values)


def _width(words: Any) -> int:
    return max(map(_width, words), default=0) if isinstance(words, list) else len(words) * (words != "...")


def _lay_out(words: Any, rank: int, width: int, indent: int) -> str:
    if not isinstance(words, list):
        return str(words if words == "..." else words.rjust(width))
    parts = [_lay_out(part, rank - 1, width, indent + 1) for part in words]
    margin = " " * (indent + 1)
    if rank > 1:
        return "[" + ("," + "\n" * min(rank - 1, 2) + margin).join(parts) + "]"
    in_a_line = max((80 - indent) // (width + 2), 2 * _ENDS + 1)
    lines = (", ".join(parts[start : start + in_a_line]) for start in range(0, len(parts), in_a_line))
    return "[" + f",\n{margin}".join(lines) + "]"


def to_text(x: Tensor) -> str:
    try:
        is_whole = 0 < x.size <= _MOST_SHOWN
        words = _words(to_list(x) if is_whole else _ends(x) if x.size else [], x.dtype)
    except Error as error:
        return f"<berth.Tensor on {x.device}: {error}>"
    body = _lay_out(words, x.ndim, _width(words), len("tensor("))
    shape = "" if is_whole else f"shape={x.shape}, "
    return f"tensor({body}, {shape}dtype={x.dtype}, device={x.device.name!r})"
