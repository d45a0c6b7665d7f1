"""What CUDA has already done in this process. No question here loads the driver or starts it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import uuid
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

PATIENCE = 30


class Device(NamedTuple):
    uuid: str
    has_context: bool


def loaded(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return None


def _device(driver: ctypes.CDLL, ordinal: int) -> Device:
    device, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    card, own = ctypes.create_string_buffer(16), ctypes.create_string_buffer(16)
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDeviceGetUuid(card, device)
    # The second version names a MIG slice where the first names its card.
    getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)(own, device)
    driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
    return Device(f"{'GPU' if own.raw == card.raw else 'MIG'}-{uuid.UUID(bytes=own.raw)}", bool(active.value))


def started_devices() -> list[Device]:
    """The devices that CUDA has settled on for good; none if it has not started."""
    driver, count = loaded("libcuda.so.1"), ctypes.c_int()
    if driver is None or not hasattr(driver, "cuDeviceGetUuid") or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return []
    return [_device(driver, ordinal) for ordinal in range(count.value)]


def _is_zero_in_a_copy(question: Callable[[], int]) -> bool:
    """Asking a runtime starts CUDA, after which no lease could choose the cards. So a forked copy asks."""
    ours, theirs = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about forking with threads: the alarm ends a copy that is stuck
        child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE)
            os.write(theirs, b"+" if question() else b"0")
        finally:
            os._exit(0)
    os.close(theirs)
    try:
        return os.read(ours, 1) == b"0"
    finally:
        os.close(ours)
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _driver_version_by(runtime: str) -> int:
    version = ctypes.c_int()
    ctypes.CDLL(runtime, os.RTLD_NOLOAD | os.RTLD_LAZY).cudaDriverGetVersion(ctypes.byref(version))
    return version.value


def who_gave_up(files: Sequence[str]) -> str | None:
    """What in this process looked for the driver before it was there, and will not look again."""
    backends = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
    if backends and "cuda" not in backends and any(name.startswith("jax_plugins.xla_cuda") for name in sys.modules):
        return "JAX"
    if started_devices():
        return None
    cupy = sys.modules.get("cupy_backends.cuda.api.runtime")
    if cupy and _is_zero_in_a_copy(cupy.driverGetVersion):
        return "CuPy"
    for path in files:
        if os.path.basename(path).startswith("libcudart") and _is_zero_in_a_copy(partial(_driver_version_by, path)):
            return f"the CUDA runtime ({path})"
    return None
