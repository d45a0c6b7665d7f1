"""libberth's operators as functions, by NumPy's names. An operand is a tensor, an array, a list or a number."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _core, _indexing, _native
from ._core import as_tensor, binary, unary
from ._failures import ArgumentError, under_own_name
from ._native import library

if TYPE_CHECKING:
    from ._tensor import Axes, Tensor

add = binary("add")
subtract = binary("subtract")
multiply = binary("multiply")
divide = binary("divide")
pow = power = _core.power
floor_divide = binary("quotient")
remainder = binary("remainder")
minimum = binary("minimum")
maximum = binary("maximum")
matmul = binary("matmul")
equal = binary("equal")
not_equal = binary("not_equal")
less = binary("less")
less_equal = binary("less_equal")
greater = binary("greater")
greater_equal = binary("greater_equal")
logical_and = binary("and")
logical_or = binary("or")
logical_not = unary("not")
negative = unary("negate")
abs = unary("abs")
relu = unary("relu")
floor = unary("floor")
ceil = unary("ceil")
round = unary("round")
sqrt = unary("sqrt")
rsqrt = unary("rsqrt")
exp = unary("exp")
expm1 = unary("expm1")
log = unary("log")
log1p = unary("log1p")
tanh = unary("tanh")
sigmoid = unary("sigmoid")
erf = unary("erf")
sin = unary("sin")
cos = unary("cos")


def where(condition: object, if_true: object, if_false: object) -> Tensor:
    test, first, second = _core.operands(condition, if_true, if_false)
    return _core.apply(library.berth_select, test, first._id, second._id)


@under_own_name
def clip(x: object, low: object = None, high: object = None) -> Tensor:
    raised = +as_tensor(x) if low is None else maximum(x, low)
    return raised if high is None else minimum(raised, high)


def sum(x: object, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return as_tensor(x).sum(axis, keepdims=keepdims)


def mean(x: object, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return as_tensor(x).mean(axis, keepdims=keepdims)


def max(x: object, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return as_tensor(x).max(axis, keepdims=keepdims)


def min(x: object, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return as_tensor(x).min(axis, keepdims=keepdims)


def argmax(x: object, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return as_tensor(x).argmax(axis, keepdims=keepdims)


def argmin(x: object, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return as_tensor(x).argmin(axis, keepdims=keepdims)


def softmax(x: object, axis: int = -1) -> Tensor:
    given = as_tensor(x)
    return _core.apply(library.berth_softmax, given, _core.axis_of(axis, given.ndim))


def log_softmax(x: object, axis: int = -1) -> Tensor:
    given = as_tensor(x)
    return _core.apply(library.berth_log_softmax, given, _core.axis_of(axis, given.ndim))


def layer_norm(x: object, axis: int = -1, epsilon: float = 1e-5) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon)."""
    given = as_tensor(x)
    return _core.apply(library.berth_layer_norm, given, _core.axis_of(axis, given.ndim), float(epsilon))


def reshape(x: object, shape: int | Sequence[int]) -> Tensor:
    return as_tensor(x).reshape(shape)


def transpose(x: object, axes: Sequence[int] | None = None) -> Tensor:
    return as_tensor(x).T if axes is None else as_tensor(x).transpose(axes)


def broadcast_to(x: object, shape: int | Sequence[int]) -> Tensor:
    return _core.apply(library.berth_broadcast, as_tensor(x), _native.shape(shape))


def take(x: object, places: object, axis: int | None = None) -> Tensor:
    """The slices at those places along one axis, or without one the elements in C's order."""
    given, chosen = _core.operands(x, places)
    chosen = chosen if chosen.size else chosen.astype("int64")
    given = given.reshape(-1) if axis is None else given
    return _indexing.take(given, _core.axis_of(axis or 0, given.ndim), chosen)


def _parts(given: Sequence[object]) -> list[Tensor]:
    if not len(given):
        raise ArgumentError("there are no tensors to join")
    return _core.operands(*given)


def concatenate(parts: Sequence[object], axis: int = 0) -> Tensor:
    tensors = _parts(parts)
    handles = (ctypes.c_uint64 * len(tensors))(*(part._id for part in tensors))
    along = _core.axis_of(axis, tensors[0].ndim)
    return _core.make(tensors[0].device, library.berth_join, handles, len(tensors), along)


def stack(parts: Sequence[object], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    tensors = _parts(parts)
    if any(part.shape != tensors[0].shape for part in tensors):
        raise ArgumentError(f"the shapes differ: {', '.join(sorted({str(part.shape) for part in tensors}))}")
    # A number's view would have the default type, and be rounded before it met a wider one.
    is_float = [isinstance(_core.plain_number(part), float) for part in parts]
    floats = _core.widest_float(each for each, skipped in zip(tensors, is_float) if not skipped)
    tensors = [each.astype(floats) if floats and cast else each for each, cast in zip(tensors, is_float)]
    along = _core.axis_of(axis, tensors[0].ndim + 1)
    return concatenate([part.reshape([*part.shape[:along], 1, *part.shape[along:]]) for part in tensors], along)
