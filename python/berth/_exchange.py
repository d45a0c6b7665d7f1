"""Python's half of DLPack: who is asked for what. libberth shares the memory, and orders the streams."""

from __future__ import annotations

import ctypes
import sys
from typing import TYPE_CHECKING, Any

from . import _core, _devices, _native
from ._errors import Error
from ._failures import OUT_OF_MEMORY, UNSUPPORTED, ArgumentError, ExchangeError
from ._native import STATUSES, capsules

if TYPE_CHECKING:
    from ._tensor import Tensor

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_LEGACY, _COPY, _NO_COPY, _FROZEN = 1, 2, 4, 8
_UNORDERED, _LEGACY_STREAM = -1, 1


def dlpack_device(device: _devices.Device) -> tuple[int, int]:
    return (_CPU, 0) if device.gpu is None else (_CUDA, device.gpu)


def _device_of(kind: int, ordinal: int) -> _devices.Device:
    if kind not in (_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise ExchangeError(f"DLPack's device type {int(kind)} is neither the CPU nor CUDA")
    return _devices.opened(None if kind in (_CPU, _CUDA_HOST) else int(ordinal))


def _failure(status: int) -> Error:
    return ExchangeError(_native.last_error()) if status == UNSUPPORTED else _native.failure(status)


def _stream_for(device: _devices.Device, stream: object) -> int | None:
    if stream is not None and (type(stream) is not int or not _UNORDERED <= stream < 2**64):
        raise ArgumentError(f"a stream is None, -1 or a stream's address, not {stream!r}")
    if device.gpu is None:
        return None
    return device.stream if stream == _UNORDERED else stream or _LEGACY_STREAM


def _is_asked_by(package: str) -> bool:
    caller = sys._getframe(2).f_back  # that of Tensor.__dlpack__
    return caller is not None and caller.f_globals.get("__name__", "").partition(".")[0] == package


def to_capsule(
    x: Tensor, stream: object, max_version: tuple[int, int] | None, dl_device: tuple[int, int] | None, copy: bool | None
) -> Any:
    flags = (_LEGACY if max_version is None or max_version[0] < 1 else 0) | (_COPY if copy else 0)
    if dl_device is not None and tuple(dl_device) != dlpack_device(x.device):
        if copy is False or dl_device[0] not in (_CPU, _CUDA):
            raise ExchangeError(f"the tensor is on {x.device}, and cannot be shared on DLPack's device {dl_device}")
        x = x.to(_device_of(*dl_device))
    elif x.device.gpu is None and stream not in (None, _UNORDERED):
        raise ArgumentError(f"a tensor on the CPU has no use for the stream {stream!r}")
    arguments = x._id, _stream_for(x.device, stream), flags
    capsule = capsules.binding_to_capsule(*arguments)
    if capsule == OUT_OF_MEMORY:
        _native.reclaim()
        capsule = capsules.binding_to_capsule(*arguments)
    if isinstance(capsule, int):
        raise _failure(capsule)
    # On a negative stride PyTorch 2.11 ends the process. The protocol does not name the consumer, but the stack does.
    if capsules.binding_capsule_runs_backwards(capsule) and _is_asked_by("torch"):
        raise ExchangeError("PyTorch has no views that run backwards: give it a .copy()")
    return capsule


def _ask(source: Any, copy: bool | None) -> Any:
    # PyTorch hands out such a view's memory, and not its sign.
    if hasattr(source, "is_neg") and source.is_neg():
        raise ExchangeError("this view negates its memory, which DLPack cannot say: call .resolve_neg() on it")
    place = _device_of(*source.__dlpack_device__())
    # libberth waits for every stream, so any will do. Handing out its own would end its batching of launches.
    stream = {} if place.gpu is None else {"stream": _LEGACY_STREAM}
    try:
        return source.__dlpack__(**stream, max_version=(1, 0), **({"copy": False} if copy is False else {}))
    except TypeError:
        return source.__dlpack__(**stream)


def from_dlpack(
    source: Any, /, *, device: object = None, copy: bool | None = None, frozen: bool | None = None
) -> Tensor:
    """A tensor on the memory of another framework's array, or of a DLPack capsule.

    Its operators run at once, since the other side may change it. With `frozen=True` you promise that nobody will: it
    is then read-only, and they are fused. That is the default for JAX, whose arrays never change.
    """
    if frozen is None:
        frozen = type(source).__module__.partition(".")[0] in ("jax", "jaxlib")
    capsule = _ask(source, copy) if hasattr(source, "__dlpack__") else source
    found = (ctypes.c_int32 * 2)()
    if not capsules.binding_capsule_device(capsule, found):
        raise TypeError(
            f"a {type(source).__name__} has no __dlpack__, and is not a DLPack capsule that is yet to be used"
        )
    place = _device_of(*found)
    wanted = place if device is None else _devices.device(device)
    if wanted is not place and copy is False:
        raise ExchangeError(f"the array is on {place}, so only a copy of it can be on {wanted}")
    flags = _NO_COPY if copy is False else _COPY if copy and wanted is place else 0
    result = capsules.binding_from_capsule(place._context, capsule, flags | (_FROZEN if frozen else 0))
    if result < STATUSES:
        raise _failure(result)
    return _core.own(place, result).to(wanted)
