"""The tensor, in NumPy's spelling."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Optional, Union

from . import _core, _devices, _exchange, _indexing, _native, _reading, _types
from ._failures import ArgumentError
from ._native import library

Axes = Optional[Union[int, Sequence[int]]]
Binary = Callable[["Tensor", object], "Tensor"]


def _is_operand(value: object) -> bool:
    return (
        isinstance(value, (float, int, Tensor, *_core.LISTS))
        or hasattr(value, "__dlpack__")
        or hasattr(value, "__array__")
        or _core.plain_number(value) is not None
    )


def _forms(name: str, symbol: str, kinds: str = "") -> tuple[Binary, Binary, Binary]:
    """An operator, its reflection and its in-place form. `kinds` are those of the types that it is for, if not all."""
    function = _core.power if name == "pow" else _core.binary(name)

    def operate(a: object, b: object) -> Tensor:
        if kinds:
            a, b = given = _core.operands(a, b)
            if any(each.dtype.kind not in kinds for each in given):
                raise TypeError(f"{symbol} is not for {a.dtype} and {b.dtype}: {_INSTEAD[kinds]}")
        return function(a, b)

    chosen = operate if kinds else function

    def forward(self: Tensor, other: object) -> Any:
        return chosen(self, other) if _is_operand(other) else NotImplemented

    def reflected(self: Tensor, other: object) -> Any:
        return chosen(other, self) if _is_operand(other) else NotImplemented

    def in_place(self: Tensor, other: object) -> Any:
        if not _is_operand(other):
            return NotImplemented
        result = chosen(self, other)
        if _BREADTH[result.dtype.kind] > _BREADTH[self.dtype.kind]:
            raise TypeError(f"{symbol}= gives {result.dtype}, which a tensor of {self.dtype} cannot hold")
        if result.shape != self.shape:
            raise ArgumentError(f"{symbol}= gives the shape {result.shape}, and the tensor has {self.shape}")
        _core.assign(self, result)
        return self

    return forward, reflected, in_place


_BREADTH = {"b": 0, "u": 1, "i": 1, "f": 2}
_INSTEAD = {"b": "it takes bools, and berth has no bitwise operators", "bui": "it takes integers; see berth.floor"}


# By the name of NumPy's function, the method for `array OPERATOR tensor`.
_REFLECTED = {
    "add": "radd", "subtract": "rsub", "multiply": "rmul", "divide": "rtruediv", "true_divide": "rtruediv",
    "floor_divide": "rfloordiv", "remainder": "rmod", "power": "rpow", "matmul": "rmatmul", "bitwise_and": "rand",
    "bitwise_or": "ror", "bitwise_xor": "rxor", "less": "gt", "less_equal": "ge", "greater": "lt",
    "greater_equal": "le", "equal": "eq", "not_equal": "ne",
}  # fmt: skip


def _for_numpy(value: object) -> Any:
    return value.numpy() if isinstance(value, Tensor) else value


def _without(out: object, x: Tensor) -> Tensor:
    if out is not None:
        raise TypeError("berth has no `out`: assign the result")
    return x


def _lengths(given: tuple[Any, ...]) -> Any:
    """Both f(2, 3) and f((2, 3))."""
    return given[0] if len(given) == 1 else given


class Tensor(_core.Handle):
    """An array on the CPU or a GPU. An operator only notes what to do, and runs, fused, when its values are needed."""

    __module__ = "berth"
    __slots__ = ()
    # For the arrays that do not ask __array_ufunc__, so that `array + tensor` comes to us.
    __array_priority__ = 1000

    @property
    def shape(self) -> tuple[int, ...]:
        if self._shape is None:
            found = library.berth_shape_of(_native.checked_handle(self._id))
            self._shape = tuple(found.lengths[: found.rank])
        return self._shape

    @property
    def dtype(self) -> _types.DType:
        if self._dtype is None:
            self._dtype = _types.BY_CODE[library.berth_type_of(_native.checked_handle(self._id))]
        return self._dtype

    @property
    def device(self) -> _devices.Device:
        return self._device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    __add__, __radd__, __iadd__ = _forms("add", "+")
    __sub__, __rsub__, __isub__ = _forms("subtract", "-")
    __mul__, __rmul__, __imul__ = _forms("multiply", "*")
    __truediv__, __rtruediv__, __itruediv__ = _forms("divide", "/")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _forms("quotient", "//", "bui")
    __mod__, __rmod__, __imod__ = _forms("remainder", "%", "bui")
    __pow__, __rpow__, __ipow__ = _forms("pow", "**")
    __matmul__, __rmatmul__, __imatmul__ = _forms("matmul", "@")
    __and__, __rand__, __iand__ = _forms("and", "&", "b")
    __or__, __ror__, __ior__ = _forms("or", "|", "b")
    __xor__, __rxor__, __ixor__ = _forms("not_equal", "^", "b")
    __lt__, __gt__, _ = _forms("less", "<")
    __le__, __ge__, _ = _forms("less_equal", "<=")
    del _
    if TYPE_CHECKING:

        def __eq__(self, other: object) -> Tensor: ...  # type: ignore[override]
        def __ne__(self, other: object) -> Tensor: ...  # type: ignore[override]
    else:
        __eq__, __ne__, __hash__ = _forms("equal", "==")[0], _forms("not_equal", "!=")[0], None

    def __neg__(self) -> Tensor:
        return _negate(self)

    def __pos__(self) -> Tensor:
        return self.astype(self.dtype)

    def __abs__(self) -> Tensor:
        return _abs(self)

    def __invert__(self) -> Tensor:
        if self.dtype.kind != "b":
            raise TypeError(f"~ is not for {self.dtype}: {_INSTEAD['b']}")
        return _not(self)

    # `out` is only there because numpy.sum and its like pass None for it.
    def sum(self, axis: Axes = None, dtype: object = None, *, out: None = None, keepdims: bool = False) -> Tensor:
        return _core.reduce_as("sum", _without(out, self), axis, keepdims, dtype)

    def mean(self, axis: Axes = None, dtype: object = None, *, out: None = None, keepdims: bool = False) -> Tensor:
        return _core.reduce_as("mean", _without(out, self), axis, keepdims, dtype)

    def max(self, axis: Axes = None, *, out: None = None, keepdims: bool = False) -> Tensor:
        return _core.reduce("max", _without(out, self), axis, keepdims)

    def min(self, axis: Axes = None, *, out: None = None, keepdims: bool = False) -> Tensor:
        return _core.reduce("min", _without(out, self), axis, keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        return _core.reduce("argmax", self, None if axis is None else operator.index(axis), keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        return _core.reduce("argmin", self, None if axis is None else operator.index(axis), keepdims)

    def any(self, axis: Axes = None, *, out: None = None, keepdims: bool = False) -> Tensor:
        return (self != 0).sum(axis, out=out, keepdims=keepdims) > 0

    def all(self, axis: Axes = None, *, out: None = None, keepdims: bool = False) -> Tensor:
        return (self == 0).sum(axis, out=out, keepdims=keepdims) == 0

    def reshape(self, *shape: int | Sequence[int]) -> Tensor:
        """A view where there is one with that shape, and otherwise a copy. One length may be -1."""
        return _core.apply(library.berth_reshape, self, _native.shape(_lengths(shape)))

    def swapaxes(self, first: int, second: int) -> Tensor:
        axes = (_core.axis_of(axis, self.ndim) for axis in (first, second))
        return _core.apply(library.berth_swap_axes, self, *axes)

    def transpose(self, *axes: int | Sequence[int]) -> Tensor:
        """A view with the axes in that order, or else reversed."""
        order = _core.axes_of(_lengths(axes) if axes else range(self.ndim)[::-1], self.ndim)
        if len(order) != self.ndim:
            raise ArgumentError(f"{_lengths(axes)} does not name all {self.ndim} axes")
        view, present = self, list(range(self.ndim))
        for place, axis in enumerate(order):
            other = present.index(axis)
            if other != place:
                view = view.swapaxes(place, other)
                present[place], present[other] = axis, present[place]
        return view

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-2, -1)

    def squeeze(self, axis: Axes = None) -> Tensor:
        ones = [each for each, length in enumerate(self.shape) if length == 1]
        axes = ones if axis is None else _core.axes_of(axis, self.ndim)
        if not set(axes) <= set(ones):
            raise ArgumentError(f"the shape {self.shape} has a length other than 1 along axis {axis}")
        return self.reshape([length for each, length in enumerate(self.shape) if each not in axes])

    def __getitem__(self, key: object) -> Tensor:
        return _indexing.select(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        _indexing.store(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return _is_operand(value) and bool((self == value).any())

    def astype(self, dtype: object) -> Tensor:
        return _core.apply(library.berth_cast, self, _types.resolve(dtype)._code)

    def copy(self) -> Tensor:
        return _core.apply(library.berth_copy, self)

    def to(self, device: object) -> Tensor:
        """A copy on that device, or the tensor itself if it is there."""
        place = _devices.device(device)
        return self if place is self._device else _core.make(place, library.berth_fetch, self._id)

    def compute(self) -> Tensor:
        """Queues whatever its values still need, and gives it back."""
        _native.do(0, library.berth_compute, self._id)
        return self

    def tolist(self) -> Any:
        return _reading.to_list(self)

    def item(self) -> Any:
        if self.size != 1:
            raise ArgumentError(f"a tensor of shape {self.shape} is not one number: reduce it, as with .any()")
        return _reading.elements(self)[0]

    def numpy(self) -> Any:
        """A copy, from any device. bfloat16 becomes float32. `numpy.from_dlpack` shares a CPU tensor's memory."""
        return _reading.to_numpy(self)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        return _reading.to_array(self, dtype, copy)

    def __array_ufunc__(self, function: Any, method: str, *given: Any, **options: Any) -> Any:
        """`array + tensor` is a tensor. NumPy does the rest on a copy, so that `array += tensor` changes the array."""
        reflected = _REFLECTED.get(function.__name__)
        if reflected and method == "__call__" and not options and not isinstance(given[0], Tensor):
            # NumPy makes an array of its number before it compares.
            return getattr(self, f"__{reflected}__")(given[0][()] if getattr(given[0], "ndim", 1) == 0 else given[0])
        if any(isinstance(each, Tensor) for each in (given[:1] if method == "at" else options.get("out", ()))):
            return NotImplemented
        options = {name: _for_numpy(value) for name, value in options.items()}
        return getattr(function, method)(*map(_for_numpy, given), **options)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "ui":
            raise TypeError(f"a tensor of {self.dtype} and shape {self.shape} is not an integer")
        return int(self)

    def __format__(self, form: str) -> str:
        return format(self.item(), form) if form or not self.shape else repr(self)

    def __repr__(self) -> str:
        return _reading.to_text(self)

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, copied: object) -> Tensor:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reading.unpickle, (
            bytes(_reading.to_bytes(self, self.dtype)),
            self.dtype,
            self.shape,
            self._device.name,
        )

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return _exchange.to_capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _exchange.dlpack_device(self._device)


_negate, _abs, _not = map(_core.unary, ("negate", "abs", "not"))
