"""Convolution and pooling, on images of [count, channels, height, width]. A pair is down, then across."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Union

from . import _core, _native
from ._failures import ArgumentError
from ._native import library

if TYPE_CHECKING:
    from ._tensor import Tensor

Pair = Union[int, Sequence[int]]


def _count(name: str, given: Any) -> int:
    least = 0 if name == "padding" else 1
    if not least <= operator.index(given) < 2**31:
        raise ArgumentError(f"{name} cannot be {given}")
    return operator.index(given)


def _window(groups: int | None = None, **pairs: Pair | None) -> _native.Window:
    window = _native.Window(ctypes.sizeof(_native.Window), groups=0 if groups is None else _count("groups", groups))
    for name, given in pairs.items():
        if given is not None:
            pair: Any = given if _core.is_several(given) else (given, given)
            if len(pair) != 2:
                raise ArgumentError(f"{name} is one number or two, not {given}")
            setattr(window, name, tuple(_count(name, number) for number in pair))
    return window


def conv2d(
    images: object, filters: object, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1, groups: int = 1
) -> Tensor:
    """Cross-correlation with filters of [outputs, channels / groups, height, width]."""
    x, weights = _core.operands(images, filters)
    window = _window(groups, stride=stride, padding=padding, dilation=dilation)
    return _core.apply(library.berth_conv2d, x, weights._id, window)


def conv2d_image_gradient(
    image_shape: Sequence[int],
    filters: object,
    gradient: object,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """`gradient` is that of the convolution's output."""
    weights, given = _core.operands(filters, gradient)
    window = _window(groups, stride=stride, padding=padding, dilation=dilation)
    shape = _native.shape(image_shape)
    return _core.make(given.device, library.berth_conv2d_image_gradient, shape, weights._id, given._id, window)


def conv2d_filter_gradient(
    images: object,
    filter_shape: Sequence[int],
    gradient: object,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """`gradient` is that of the convolution's output."""
    x, given = _core.operands(images, gradient)
    window = _window(groups, stride=stride, padding=padding, dilation=dilation)
    return _core.apply(library.berth_conv2d_filter_gradient, x, _native.shape(filter_shape), given._id, window)


def _pool(function: Any, given: Sequence[object], extent: Pair, stride: Pair | None, padding: Pair) -> Tensor:
    x, *rest = _core.operands(*given)
    window = _window(extent=extent, stride=stride, padding=padding)
    return _core.apply(function, x, *(each._id for each in rest), window)


def max_pool2d(images: object, extent: Pair, stride: Pair | None = None, padding: Pair = 0) -> Tensor:
    """The stride is the extent unless it is given."""
    return _pool(library.berth_max_pool2d, [images], extent, stride, padding)


def mean_pool2d(images: object, extent: Pair, stride: Pair | None = None, padding: Pair = 0) -> Tensor:
    """Padding does not count towards a mean."""
    return _pool(library.berth_mean_pool2d, [images], extent, stride, padding)


def max_pool2d_gradient(
    images: object, gradient: object, extent: Pair, stride: Pair | None = None, padding: Pair = 0
) -> Tensor:
    return _pool(library.berth_max_pool2d_gradient, [images, gradient], extent, stride, padding)


def mean_pool2d_gradient(
    images: object, gradient: object, extent: Pair, stride: Pair | None = None, padding: Pair = 0
) -> Tensor:
    return _pool(library.berth_mean_pool2d_gradient, [images, gradient], extent, stride, padding)
