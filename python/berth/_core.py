"""A tensor's handle, and how its operators reach libberth."""

from __future__ import annotations

import numbers
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _native, _types
from ._failures import ArgumentError, AxisError
from ._native import STATUSES, binding, library

if TYPE_CHECKING:
    from ._devices import Device
    from ._tensor import Tensor

_new = object.__new__
LISTS = (list, tuple, range)


class Handle:
    """Owns one handle, and frees it with itself."""

    __slots__ = ("__weakref__", "_device", "_dtype", "_id", "_shape")
    _device: Device
    _dtype: _types.DType | None
    _id: int
    _shape: tuple[int, ...] | None

    def __new__(cls, *arguments: object) -> Any:
        raise TypeError("make a tensor with berth.tensor, berth.zeros or the like")

    # At exit the module's names may be gone, and so may the framework whose memory would go back.
    def __del__(self, free: Any = binding.binding_free, is_ending: Any = sys.is_finalizing) -> None:
        if not is_ending():
            free(getattr(self, "_id", 0))


def own(device: Device, handle: int) -> Tensor:
    tensor = _new(_tensor.Tensor)
    tensor._id, tensor._device, tensor._shape, tensor._dtype = handle, device, None, None
    return tensor


def make(device: Device, function: Callable[..., int], *arguments: object) -> Tensor:
    """The caller keeps the tensors whose handles are among the arguments alive."""
    return own(device, _native.make(device._context, function, *arguments))


def apply(function: Callable[..., int], x: Tensor, *arguments: object) -> Tensor:
    return make(x._device, function, x._id, *arguments)


def _quickly(device: Device, function: Callable[..., int], *arguments: object) -> Tensor:
    result = function(*arguments)
    return own(device, result if result >= STATUSES else _native.recovered(result, function, *arguments))


def plain_number(value: object) -> bool | int | float | None:
    """Python's own number for one of Python's or NumPy's."""
    if isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None


def operand(value: object, device: Device, floats: _types.DType | None = None) -> Tensor:
    """A number takes the type of the tensor that it meets. An array or a list is brought to the device."""
    if isinstance(value, LISTS):
        return _making.from_lists(value, None, device, floats)
    if isinstance(value, _tensor.Tensor):
        if value._device.name != device.name:
            raise ArgumentError(f"one tensor is on {device} and another on {value._device}: move one with .to()")
        return value
    number = plain_number(value)
    if number is None or isinstance(number, bool):
        return _making.asarray(value, device=device)
    if isinstance(number, int):
        return make(device, library.berth_integer, _native.int64(number))
    return make(device, library.berth_scalar, number)


def operands(*values: object) -> list[Tensor]:
    """They all go where the first tensor among them is."""
    tensors = [value for value in values if isinstance(value, _tensor.Tensor)]
    if tensors:
        if any(type(value) is int and abs(value) >= 2**63 for value in values) and tensors[-1].dtype.kind == "f":
            values = tuple(float(value) if type(value) is int else value for value in values)
        device = tensors[0]._device
        values = tuple(operand(value, device) if _is_array(value) else value for value in values)
        # The default type would round a list's floats before they met a wider one.
        floats = widest_float(values) if any(isinstance(value, LISTS) for value in values) else None
        return [operand(value, device, floats) for value in values]
    first = min(range(len(values)), key=lambda i: (not _is_array(values[i]), plain_number(values[i]) is not None))
    return operands(*(_making.asarray(value) if i == first else value for i, value in enumerate(values)))


def widest_float(values: Iterable[object]) -> _types.DType | None:
    """Among the types of the tensors."""
    types = [value.dtype for value in values if isinstance(value, _tensor.Tensor)]
    return max((each for each in types if each.kind == "f"), key=lambda each: each.itemsize, default=None)


def _is_array(value: object) -> bool:
    return not isinstance(value, LISTS) and plain_number(value) is None


def as_tensor(value: object) -> Tensor:
    return value if isinstance(value, _tensor.Tensor) else _making.asarray(value)


def unary(name: str) -> Callable[[object], Tensor]:
    function, call = _native.address_of(name), binding.binding_unary

    def operate(x: object) -> Tensor:
        tensor = as_tensor(x)
        return _quickly(tensor._device, call, tensor._device._context, function, tensor._id)

    operate.__name__ = operate.__qualname__ = name
    return operate


def binary(name: str) -> Callable[[object, object], Tensor]:
    function = _native.address_of(name)

    def operate(a: object, b: object) -> Tensor:
        swapped = not isinstance(a, Handle)
        x, other = (b, a) if swapped else (a, b)
        if isinstance(x, Handle):
            device = x._device
            if type(other) is float:
                return _quickly(device, binding.binding_with_real, device._context, function, x._id, other, swapped)
            if type(other) is int and -(2**63) <= other < 2**63:
                return _quickly(device, binding.binding_with_whole, device._context, function, x._id, other, swapped)
            if isinstance(other, Handle) and other._device is device:
                return _quickly(device, binding.binding_binary, device._context, function, x._id, other._id)
        first, second = operands(a, b)
        return _quickly(first._device, binding.binding_binary, first._device._context, function, first._id, second._id)

    operate.__name__ = operate.__qualname__ = name
    return operate


_pow, _multiply = binary("pow"), binary("multiply")


def power(base: object, exponent: object) -> Tensor:
    """libberth's gives floats, which would round the square of an integer."""
    count = plain_number(exponent)
    if not isinstance(count, int) or count < 0 or not isinstance(base, _tensor.Tensor) or base.dtype.kind == "f":
        return _pow(base, exponent)
    result = _multiply(base, 0) + 1
    for digit in f"{_native.int64(count):b}":
        result = _multiply(result, result)
        result = _multiply(result, base) if digit == "1" else result
    return result


def assignable(to: Tensor, value: object) -> Tensor:
    """A list goes straight to the tensor's type, so that nothing is rounded or wraps on the way."""
    return _making.from_lists(value, to.dtype, to._device) if isinstance(value, LISTS) else operand(value, to._device)


def assign(to: Tensor, value: object) -> None:
    source = assignable(to, value)
    while source.ndim > to.ndim and source.shape[0] == 1:
        source = source[0]
    _native.do(to._device._context, library.berth_assign, to._id, source._id)


def axis_of(axis: Any, rank: int) -> int:
    whole = operator.index(axis)
    if not -rank <= whole < rank:
        raise AxisError(f"a tensor of {rank} axes has no axis {whole}")
    return whole % rank


def is_several(given: object) -> bool:
    """Whether an argument that may be one integer is a sequence or an array of them."""
    return (isinstance(given, Sequence) and not isinstance(given, (str, bytes))) or bool(getattr(given, "ndim", 0))


def axes_of(axes: Any, rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in (axes if is_several(axes) else [axes])]
    if len(set(found)) < len(found):
        raise ArgumentError(f"{axes} names an axis twice")
    return found


def reduce(name: str, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """libberth keeps a reduced axis. Dropping it takes a view, which computes the result."""
    function = getattr(library, f"berth_{name}")
    axes = list(range(x.ndim)) if axis is None else axes_of(axis, x.ndim)
    if len(axes) == x.ndim and not (keepdims and x.ndim == 1):
        whole = apply(function, x, _native.ALL_AXES)
        return whole.reshape([1] * x.ndim) if keepdims and x.ndim else whole
    if not axes:
        return reduce(name, x[..., None], -1, False)
    # A mean of means must be rounded only once.
    wide = name == "mean" and len(axes) > 1 and x.dtype.kind == "f" and x.dtype.itemsize == 2
    result = x.astype(_types.float32) if wide else x
    for each in sorted(axes, reverse=True):
        result = apply(function, result, each)
    result = result.astype(x.dtype) if wide else result
    return result if keepdims else result.reshape([n for each, n in enumerate(x.shape) if each not in axes])


def reduce_as(name: str, x: Tensor, axis: Any, keepdims: bool, dtype: object) -> Tensor:
    if dtype is None:
        return reduce(name, x, axis, keepdims)
    return reduce(name, x.astype(dtype), axis, keepdims).astype(dtype)


# Last, since the class Tensor is built from the above, whichever of these modules is imported first.
from . import _making, _tensor  # noqa: E402
