"""NumPy's indexing, out of libberth's slices, reshapes and `take`."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

from . import _core, _making, _native, _reading, _tensor, _types
from ._failures import ArgumentError, AxisError
from ._native import library

if TYPE_CHECKING:
    from ._tensor import Tensor


def _part(x: Tensor, given: Any) -> Any:
    """None, ..., a slice, an int, or a tensor of integers or bools."""
    if given is None or given is ... or isinstance(given, slice):
        return given
    if not isinstance(given, (bool, _tensor.Tensor)) and getattr(given, "ndim", 0) == 0 and hasattr(given, "__index__"):
        return operator.index(given)
    if isinstance(given, (bool, list, tuple, range, _tensor.Tensor)) or hasattr(given, "__dlpack__"):
        places = _making.asarray(given, device=x.device)
        if places.dtype.kind != "f":
            return int(places) if not places.shape and places.dtype.kind != "b" else places
        if not places.size:
            return places.astype(_types.int64)
    raise AxisError(f"an index is an integer, a slice, None, ... or an array of integers or bools, not {given!r}")


def _is_mask(part: object) -> bool:
    return isinstance(part, _tensor.Tensor) and part.dtype.kind == "b"


def _parts(x: Tensor, key: object) -> list[Any]:
    parts = [_part(x, given) for given in (key if isinstance(key, tuple) else (key,))]
    named = sum(part.ndim if _is_mask(part) else part is not None and part is not ... for part in parts)
    if named > x.ndim:
        raise AxisError(f"{named} indices are too many for the shape {x.shape}")
    if sum(part is ... for part in parts) > 1:
        raise AxisError("an index can have only one ...")
    return parts


def _sliced(x: Tensor, axis: int, places: range) -> Tensor:
    if len(places) == x.shape[axis] and places.step == 1:
        return x
    step = places.step if len(places) > 1 else 1
    start, end = (places[0], places[-1] + (1 if step > 0 else -1)) if places else (0, 0)
    return _core.apply(library.berth_slice_step, x, axis, start, end, step)


def _view(x: Tensor, parts: list[Any]) -> tuple[Tensor, list[tuple[int, Tensor]]]:
    """Applies all but the arrays, and gives each of those with its first axis in the view."""
    view, axis = x, 0
    shape: list[int] = []
    arrays = []
    for index, part in enumerate(parts):
        if part is None:
            shape.append(1)
        elif part is ...:
            later = sum(rest.ndim if _is_mask(rest) else rest is not None for rest in parts[index + 1 :])
            shape += x.shape[axis : x.ndim - later]
            axis = x.ndim - later
        elif isinstance(part, slice):
            places = range(x.shape[axis])[part]
            view = _sliced(view, axis, places)
            shape.append(len(places))
            axis += 1
        elif isinstance(part, int):
            if not -x.shape[axis] <= part < x.shape[axis]:
                raise AxisError(f"there is no place {part} along axis {axis} of the shape {x.shape}")
            start = part % x.shape[axis]
            view = _sliced(view, axis, range(start, start + 1))
            axis += 1
        else:
            covered = x.shape[axis : axis + (part.ndim if _is_mask(part) else 1)]
            if _is_mask(part) and part.shape != covered:
                raise AxisError(f"a mask of shape {part.shape} does not fit the shape {x.shape} from axis {axis}")
            arrays.append((len(shape), part))
            shape += covered
            axis += len(covered)
    shape += x.shape[axis:]
    return (view if view.shape == tuple(shape) else view.reshape(shape)), arrays


def take(x: Tensor, axis: int, places: Tensor) -> Tensor:
    """Negative places count from the end."""
    return _take(x, axis, _flat_places([(places, x.shape[axis])]), f"along axis {axis} of the shape {x.shape}")


def _take(x: Tensor, axis: int, places: Tensor, where: str) -> Tensor:
    try:
        return _core.apply(library.berth_take, x, axis, places._id)
    except ArgumentError as error:
        if "there is no place" not in str(error):
            raise
        raise AxisError(f"an index is out of range {where}") from None


def _flat_places(indices: list[tuple[Tensor, int]]) -> Tensor:
    """Places along several axes as places along one. Where any is out of range, that is -1."""
    flat: Any = 0
    valid: Any = True
    for given, length in indices:
        if given.dtype.kind not in "ui":
            raise AxisError(f"places must be integers, not {given.dtype}")
        places = given.astype(_types.int64)
        try:
            valid = (places >= -length) & (places < length) & valid
        except ArgumentError:
            raise AxisError("the arrays of an index do not broadcast together") from None
        flat = flat * length + places + (places < 0).astype(_types.int64) * length
    result: Tensor = (flat + 1) * valid - 1
    return result


def _true_places(mask: Tensor) -> Tensor:
    """libberth cannot count them off, so the host does."""
    flags = _reading.to_bytes(mask, mask.dtype)
    return _making.tensor([place for place, flag in enumerate(flags) if flag], _types.int64, mask.device)


def select(x: Tensor, key: object) -> Tensor:
    parts = _parts(x, key)
    view, arrays = _view(x, parts)
    if not arrays:
        return view
    indices, axes = [], []
    for first, array in arrays:
        covered = list(range(first, first + (array.ndim if _is_mask(array) else 1)))
        length = math.prod(view.shape[axis] for axis in covered)
        indices.append((_true_places(array) if _is_mask(array) else array, length))
        axes += covered
    # The arrays' shape stands where they stood if they are side by side, and otherwise in front. Integers count.
    picks = [index for index, part in enumerate(parts) if isinstance(part, (int, _tensor.Tensor))]
    at = arrays[0][0] if picks[-1] - picks[0] < len(picks) else 0
    others = [axis for axis in range(view.ndim) if axis not in axes]
    lengths = [view.shape[axis] for axis in others]
    merged = view.transpose([*others[:at], *axes, *others[at:]])
    merged = merged.reshape([*lengths[:at], math.prod(length for _, length in indices), *lengths[at:]])
    return _take(merged, at, _flat_places(indices), f"for the shape {x.shape}")


def store(x: Tensor, key: object, value: object) -> None:
    view, arrays = _view(x, _parts(x, key))
    if not arrays:
        _core.assign(view, value)
        return
    first, mask = arrays[0]
    source = _core.assignable(x, value)
    behind = view.ndim - first - mask.ndim
    if len(arrays) > 1 or not _is_mask(mask) or math.prod(source.shape[: max(source.ndim - behind, 0)]) != 1:
        raise AxisError("berth cannot scatter: assign to slices, or one value through a mask, or use berth.where")
    condition = mask.reshape([*mask.shape, *[1] * behind])
    # Assigning checks that a number fits the type, where a cast would let it wrap.
    typed = _making.empty(source.shape, x.dtype, x.device)
    _native.do(x.device._context, library.berth_assign, typed._id, source._id)
    _core.assign(view, _core.apply(library.berth_select, condition, typed._id, view._id))
