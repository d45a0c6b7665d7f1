"""Making tensors: from data, from numbers, and from .npy files."""

from __future__ import annotations

import array
import math
import operator
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Union

from . import _core, _devices, _exchange, _native, _reading, _tensor, _types
from ._failures import ArgumentError, under_own_name
from ._native import library

if TYPE_CHECKING:
    from ._tensor import Tensor

Shape = Union[int, Sequence[int]]
Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

# By the module struct's letter and size. Other integers are widened, as those of a .npy file are.
_BUFFER_TYPES = {
    ("?", 1): _types.bool,
    ("B", 1): _types.uint8,
    ("i", 4): _types.int32,
    ("l", 8): _types.int64,
    ("q", 8): _types.int64,
    ("e", 2): _types.float16,
    ("f", 4): _types.float32,
    ("d", 8): _types.float64,
}
_WIDENED = {"int8": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64", "uint64": "int64"}
_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">")


def _flatten(data: Any) -> tuple[list[int], list[Any], bool]:
    """The shape, the numbers, and whether any of them came as float64 in an array."""
    shape: list[int] = []
    level, has_doubles = [data], False
    while True:
        if {type(item) for item in level} <= {bool, int, float}:
            return shape, level, has_doubles
        has_doubles |= any(_types.float64 == each for each in {getattr(item, "dtype", None) for item in level})
        level = [item.tolist() if hasattr(item, "tolist") else item for item in level]
        lengths = {len(item) if isinstance(item, (list, tuple, range)) else None for item in level}
        if len(lengths) > 1:
            raise ArgumentError(f"the lists are not all of one length along axis {len(shape)}")
        length = lengths.pop()
        if length is None:
            return shape, [_number(item) for item in level], has_doubles
        shape.append(length)
        _native.shape(shape)
        level = [inner for item in level for inner in item]


def _number(item: object) -> bool | int | float:
    number = _core.plain_number(item.tolist() if hasattr(item, "tolist") else item)
    if number is None:
        raise TypeError(f"a tensor holds real numbers, not {type(item).__name__}")
    return number


def _truncated(number: float, dtype: _types.DType) -> int:
    """As libberth casts it. The integers beside it would lose digits if they all went there as float64."""
    count = 2 ** (8 * dtype.itemsize)
    least = 0 if dtype.kind == "u" else -count // 2
    return 0 if math.isnan(number) else int(min(max(number, least), least + count - 1))


def from_lists(
    data: object, dtype: _types.DType | None, device: _devices.Device, floats: _types.DType | None = None
) -> Tensor:
    """Without a type, floats become `floats`, or else the default."""
    shape, values, has_doubles = _flatten(data)
    kinds = set(map(type, values))
    if {int, float} <= kinds and dtype is not None and dtype.kind in "iu":
        values, kinds = [_truncated(each, dtype) if isinstance(each, float) else each for each in values], {int}
    is_whole = bool(kinds) and float not in kinds and (dtype is None or dtype.kind != "f")
    if is_whole and dtype is None:
        dtype = _types.bool if kinds == {bool} else _types.int64
    dtype = dtype or (_types.float64 if has_doubles else floats)
    carrier = dtype if is_whole and dtype and dtype.kind != "b" else _types.float64
    try:
        packed = array.array(carrier._format, values).tobytes()
    except OverflowError:
        raise ArgumentError(f"a number is outside the range of {carrier}") from None
    made = _reading.from_bytes(packed, carrier, shape, device)
    return made if carrier is dtype else _core.apply(library.berth_cast, made, _types.code_of(dtype)).compute()


def _from_host(data: Any, dtype: _types.DType | None, device: _devices.Device) -> Tensor:
    if not isinstance(data, (list, tuple)) and hasattr(data, "__array__"):
        data = data.__array__()
        name = data.dtype.name
        if name == "uint64" and data.size:
            _native.int64(data.max())
        data = data.astype(_WIDENED.get(name, data.dtype.newbyteorder("=")), copy=False)
    try:
        view = memoryview(data)
    except (TypeError, ValueError):
        return from_lists(data, dtype, device)
    found = _BUFFER_TYPES.get((view.format.lstrip(_NATIVE_ORDER), view.itemsize))
    if found is None:
        return from_lists(data, dtype, device)
    made = _reading.from_bytes(view.tobytes(), found, view.shape or (), device)
    return made if dtype is None or dtype is found else made.astype(dtype).compute()


def _shared(data: object) -> Tensor | None:
    """None for host data that DLPack cannot carry, such as an old NumPy's bools."""
    if isinstance(data, _tensor.Tensor):
        return data
    if not hasattr(data, "__dlpack__"):
        return None
    try:
        return _exchange.from_dlpack(data)
    except (BufferError, TypeError):
        if hasattr(data, "__array_interface__"):
            return None
        raise


def asarray(data: object, dtype: object = None, device: object = None) -> Tensor:
    """`data` as a tensor, with no copy where it can be shared. An array stays on its device unless one is named."""
    found = _shared(data)
    if found is None:
        return tensor(data, dtype, "cpu" if device is None and hasattr(data, "__dlpack__") else device)
    found = found if device is None else found.to(device)
    return found if dtype is None or found.dtype == dtype else found.astype(dtype)


def tensor(data: object, dtype: object = None, device: object = None) -> Tensor:
    """A copy of a number, of nested lists or of any array, on the default device unless one is named."""
    place, wanted = _devices.device(device), None if dtype is None else _types.resolve(dtype)
    found = _shared(data)
    if found is None:
        return _from_host(data, wanted, place)
    if found.device is not place:
        found = found.to(place)
        if wanted is None or wanted is found.dtype:
            return found
    return found.astype(wanted or found.dtype).compute()


def empty(shape: Shape, dtype: object = None, device: object = None) -> Tensor:
    return _core.make(_devices.device(device), library.berth_empty, _types.code_of(dtype), _native.shape(shape))


@under_own_name
def full(shape: Shape, value: float, dtype: object = None, device: object = None) -> Tensor:
    """Without a type, it has that of the value."""
    number = _number(value)
    if dtype is None and not isinstance(number, float):
        dtype = type(number)
    if _types.int64 == dtype and isinstance(number, int) and abs(number) > 2**53:
        return zeros(shape, dtype, device) + number
    return _core.make(_devices.device(device), library.berth_full, _types.code_of(dtype), _native.shape(shape), number)


@under_own_name
def zeros(shape: Shape, dtype: object = None, device: object = None) -> Tensor:
    return full(shape, 0.0, dtype, device)


@under_own_name
def ones(shape: Shape, dtype: object = None, device: object = None) -> Tensor:
    return full(shape, 1.0, dtype, device)


def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: object = None, device: object = None
) -> Tensor:
    """As `range`, for floats too."""
    start, stop, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    if step == 0 or not all(map(math.isfinite, (start, stop, step))):
        raise ArgumentError(f"there is no range from {start} to {stop} in steps of {step}")
    is_whole = all(isinstance(number, int) for number in (start, stop, step))
    count = max(-((start - stop) // step) if is_whole else (stop - start) / step, 0)
    if count >= 2**63:
        raise ArgumentError(f"there are too many steps of {step} from {start} to {stop}")
    if is_whole and count:
        _native.int64(start + (count - 1) * step)
    working = _types.int64 if is_whole else _types.float64
    steps = _core.make(_devices.device(device), library.berth_range, working._code, math.ceil(count))
    values = steps if (start, step) == (0, 1) else steps * step + start
    return values if is_whole and dtype is None else _core.apply(library.berth_cast, values, _types.code_of(dtype))


def _random(function: Any, shape: Shape, dtype: object, device: object, seed: int | None) -> Tensor:
    key = int.from_bytes(os.urandom(8), "little") if seed is None else operator.index(seed) % 2**64
    return _core.make(_devices.device(device), function, _types.code_of(dtype), _native.shape(shape), key)


def uniform(shape: Shape, dtype: object = None, device: object = None, *, seed: int | None = None) -> Tensor:
    """Random numbers in [0, 1). A seed gives the same on every device."""
    return _random(library.berth_uniform, shape, dtype, device, seed)


def normal(shape: Shape, dtype: object = None, device: object = None, *, seed: int | None = None) -> Tensor:
    """Random numbers from the standard normal distribution."""
    return _random(library.berth_normal, shape, dtype, device, seed)


def load(path: Path, device: object = None) -> Tensor:
    """Reads a .npy file."""
    return _core.make(_devices.device(device), library.berth_load, _native.path(path))


def save(path: Path, x: object) -> None:
    """Writes a .npy file under exactly that name, whole or not at all."""
    source = _core.as_tensor(x)
    _native.do(0, library.berth_save, source._id, _native.path(path))
