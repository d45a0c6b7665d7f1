"""The devices, their settings and their statistics. Each is one context of libberth, which all threads share."""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import ctypes
import json
import numbers
import os
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

from . import _native
from ._errors import Error
from ._failures import ArgumentError, DeviceError, SettingError
from ._native import binding, library

_TEXT, _JSON = 0, 1
_free = ctypes.CDLL(None).free
_free.restype, _free.argtypes = None, [ctypes.c_void_p]


class Device:
    """The CPU or one GPU, from `berth.device`. It equals its name, such as "cpu" or "gpu:0"."""

    __module__ = "berth"
    __slots__ = ("_context", "gpu", "model", "name")

    def __init__(self, gpu: int | None, context: int) -> None:
        self.name = _name(gpu)
        self.gpu = gpu  # CUDA's ordinal
        self.model = os.fsdecode(library.berth_context_name(context))
        self._context = context

    @property
    def stream(self) -> int | None:
        """Its cudaStream_t. Once that has been asked for, brief operators are no longer sent together."""
        stream: int | None = _native.within(0, library.berth_context_stream, self._context)
        return stream

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"berth.device({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return str(other).replace("cuda", "gpu") == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.name,)


class _Process:
    """What a fork does not pass on."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.opened: dict[int | None, Device] = {}
        self.gpus: list[int] | None = None


_process = _Process()
_settings: dict[str, str] = {}
_chosen: contextvars.ContextVar[str | None] = contextvars.ContextVar("berth's device", default=None)
os.register_at_fork(after_in_child=lambda: globals().update(_process=_Process()))


def _name(gpu: int | None) -> str:
    return "cpu" if gpu is None else f"gpu:{gpu}"


def _new_pool(settings: dict[str, str], more: str) -> int:
    text = " ".join(f"{name}={value}" for name, value in settings.items())
    return _native.checked_handle(library.berth_pool_new(os.fsencode(f"{text} contexts=1 {more}")))


def configure(**settings: object) -> None:
    """Changes libberth's settings before the first tensor, as in `configure(device_limit="6G", tf32=True)`."""
    given = {}
    for name, value in settings.items():
        text = ("on" if value else "off") if isinstance(value, bool) else "none" if value is None else str(value)
        if isinstance(value, (list, tuple, range)):
            text = ",".join(map(str, value))
        if not re.fullmatch(r"[\w-]+=[^=;\0]+", f"{name}={text}"):
            raise SettingError(f"{name} cannot be {value!r}")
        given[name.replace("_", "-")] = text
    with _process.lock:
        changed = [name for name, text in given.items() if _settings.get(name) != text]
        if not changed:
            return
        library.berth_pool_free(_new_pool(given, "backend=cpu"))
        if _process.opened:
            raise SettingError(
                f"it is too late to set {changed[0]}: {next(iter(_process.opened.values()))} is in use. "
                "Call berth.configure before the first tensor; in a notebook, restart the kernel."
            )
        _settings.update(given)
        _process.gpus = None


def usable_gpus() -> list[int]:
    """Starts the driver, and opens no card."""
    if _process.gpus is None:
        with _process.lock:
            pool = _new_pool(_settings, "")
            ordinals = [library.berth_pool_gpu(pool, index) for index in range(library.berth_pool_size(pool))]
            library.berth_pool_free(pool)
            if ordinals[0] >= 0:
                binding.binding_watch_driver()
            _process.gpus = [ordinal for ordinal in ordinals if ordinal >= 0]
    return _process.gpus


def opened(gpu: int | None) -> Device:
    found = _process.opened.get(gpu)
    if found:
        return found
    with _process.lock:
        if gpu is not None and gpu not in usable_gpus():
            raise DeviceError(f"there is no {_name(gpu)}: this process and its settings have {', '.join(devices())}")
        if gpu not in _process.opened:
            pool = _new_pool(_settings, "backend=cpu" if gpu is None else f"backend=gpu devices={gpu}")
            try:
                context = _native.checked_handle(_native.within(0, library.berth_acquire, pool, 0))
            except Error:
                library.berth_pool_free(pool)
                raise
            _process.opened[gpu] = Device(gpu, context)
        return _process.opened[gpu]


def devices() -> list[str]:
    """The names of the devices that tensors can be on. The first is the default."""
    return [*map(_name, usable_gpus()), "cpu"]


def device(name: object = None) -> Device:
    """The device of that name: "cpu", "gpu", "gpu:1", "cuda:1", 1 or a `torch.device`. With none, the default."""
    if name is None:
        name = _chosen.get() or devices()[0]
    text = f"gpu:{name}" if isinstance(name, numbers.Integral) else str(name)
    if text == "cpu":
        return opened(None)
    parts = re.fullmatch(r"(?:gpu|cuda)(?::([0-9]+))?", text)
    if not parts:
        raise ArgumentError(f"there is no device named {name!r}: write 'cpu', 'gpu' or such as 'gpu:0'")
    return opened(int(parts[1]) if parts[1] else (usable_gpus() or [0])[0])


@contextlib.contextmanager
def on(name: object) -> Iterator[Device]:
    """Within `with berth.on("cpu"):`, this thread's new tensors are made there."""
    chosen = device(name)
    token = _chosen.set(chosen.name)
    try:
        yield chosen
    finally:
        _chosen.reset(token)


def _in_use(name: object) -> list[Device]:
    return list(_process.opened.values()) if name is None else [device(name)]


def synchronize(device: object = None) -> None:
    """Waits for the work that is queued on that device, or on all. It starts nothing: `Tensor.compute` does."""
    for each in _in_use(device):
        _native.do(each._context, library.berth_wait)


def trim(device: object = None) -> None:
    """Gives idle memory back to the driver, with what a served PyTorch has cached."""
    _native.reclaim()
    for each in _in_use(device):
        _native.do(each._context, library.berth_trim)


def _report(name: object, form: int) -> str:
    context = device(name)._context
    text = _native.within(0, library.berth_statistics, context, form)
    if not text:
        raise DeviceError(_native.last_error())
    try:
        return os.fsdecode(ctypes.string_at(text))
    finally:
        _free(text)


def statistics(device: object = None) -> dict[str, Any]:
    """The device's kernels, memory and transfers so far, under the keys of docs/json.md."""
    report: dict[str, Any] = json.loads(_report(device, _JSON))
    return report


def print_statistics(device: object = None) -> None:
    """The same for a person. Operators are timed only under the setting `stats`."""
    print(_report(device, _TEXT), end="")


@atexit.register
def _report_at_exit() -> None:
    """The contexts are never released, since frameworks may use their memory to the very end."""
    for each in _in_use(None):
        with contextlib.suppress(DeviceError):
            if statistics(each)["timed"]:
                print(_report(each, _TEXT), end="", file=sys.stderr)
