"""berth's allocator under PyTorch and CuPy, by the routes on which a lack of memory is the framework's own error."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import importlib
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import _devices, _native
from ._errors import Error
from ._failures import OUT_OF_MEMORY, DeviceError
from ._native import binding

_WHOLE = 1
# The first whose graphs and torch.cuda.empty_cache are known to work while a pool takes every allocation.
_LEAST_TORCH = (2, 11)


class Serving:
    """From `serve_torch` and `serve_cupy`. It lasts until `stop`, the end of its `with`, or else the program's."""

    __module__ = "berth"

    def __init__(self, stop: Callable[[], None]) -> None:
        self._stop: Callable[[], None] | None = stop

    def stop(self) -> None:
        """New arrays use the framework's own allocator again. Those that berth has served stay whole."""
        stop, self._stop = self._stop, None
        if stop:
            stop()

    def __enter__(self) -> Serving:
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop()


def _need_gpus(framework: str) -> list[int]:
    if not _devices.usable_gpus():
        raise DeviceError(f"berth can serve {framework} only on a GPU, and this process and its settings have none")
    return _devices.usable_gpus()


# ---- CuPy ----


class _CuPyAllocator:
    """Each array comes straight from berth's cache: CuPy's own is left out."""

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        # Another card's kernels can reach only whole allocations.
        self.flags = _WHOLE if cupy.cuda.runtime.getDeviceCount() > 1 else 0
        self.malloc = cupy.cuda.PythonFunctionAllocator(self.allocate, self.free).malloc

    def allocate(self, size: int, ordinal: int) -> int:
        device, address = _devices.opened(ordinal), ctypes.c_void_p()
        stream = self.cupy.cuda.get_current_stream(ordinal).ptr
        arguments = device._context, min(size, sys.maxsize), stream, self.flags, ctypes.byref(address)
        status = binding.binding_allocate(*arguments)
        if status == OUT_OF_MEMORY:
            _native.reclaim()
            status = binding.binding_allocate(*arguments)
        if not status:
            return address.value or 0
        cause = _native.failure(status)
        if status != OUT_OF_MEMORY:
            raise cause
        held = _devices.statistics(device)["memory"]["held_bytes"]
        raise self.cupy.cuda.memory.OutOfMemoryError(size, held) from cause

    def free(self, address: int, ordinal: int, is_ending: Any = sys.is_finalizing) -> None:
        if not is_ending():
            binding.binding_deallocate(address, self.cupy.cuda.get_current_stream(ordinal).ptr)


def serve_cupy() -> Serving:
    """From now on CuPy's arrays, in every thread and on every GPU, come from berth's pool and count in its limits."""
    _need_gpus("CuPy")
    cupy = importlib.import_module("cupy")
    former = cupy.cuda.get_allocator()
    cupy.cuda.set_allocator(_CuPyAllocator(cupy).malloc)
    return Serving(lambda: cupy.cuda.set_allocator(former))


# ---- PyTorch ----


def _check_torch(torch: Any) -> None:
    if not hasattr(torch.cuda, "MemPool"):
        raise Error(f"PyTorch {torch.__version__} has no torch.cuda.MemPool, which came in 2.5")
    if not torch.cuda.is_available():
        raise DeviceError(f"PyTorch {torch.__version__} cannot use the GPU: berth.doctor() says why")
    if os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") not in ("", "0"):
        raise Error("under PYTORCH_NO_CUDA_MEMORY_CACHING, PyTorch has no pools")
    if torch.cuda.get_allocator_backend() != "native":
        raise Error(f"PyTorch's allocator is {torch.cuda.get_allocator_backend()}, and only its native one has pools")
    torch.cuda.init()


def _new_pool(torch: Any, device: _devices.Device) -> Any:
    """It is never destroyed: while any pool takes allocations, a MemPool's destructor ends the process."""
    _native.do(0, binding.binding_serve, device._context)
    functions = _native.BINDING, "binding_torch_allocate", "binding_torch_free"
    allocator = torch.cuda.memory.CUDAPluggableAllocator(*functions).allocator()
    with torch.cuda.device(device.gpu):
        pool = torch.cuda.MemPool(allocator)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((pool, allocator)))
    return pool


def torch_pool(device: object = None) -> Any:
    """A new `torch.cuda.MemPool` on berth's memory, for `torch.cuda.use_mem_pool` or a CUDA graph. It never shrinks."""
    _need_gpus("PyTorch")
    torch = importlib.import_module("torch")
    _check_torch(torch)
    return _new_pool(torch, _devices.device(torch.cuda.current_device() if device is None else device))


class _Route:
    """Sends all of PyTorch's allocations on one GPU to a pool. `use_mem_pool` would miss other threads, autograd's too.

    PyTorch empties only the pools that nobody refers to, and forgets one that is empty. So the references are given
    up, and one byte stays in it.
    """

    def __init__(self, torch: Any, device: _devices.Device) -> None:
        self.torch, self.device = torch, device
        self.anchor: object = None
        self.begin()

    def begin(self) -> None:
        self.pool = _new_pool(self.torch, self.device).id
        self.torch._C._cuda_beginAllocateToPool(self.device.gpu, self.pool)
        self.settle()

    def settle(self) -> None:
        if self.anchor is None:
            with contextlib.suppress(self.torch.OutOfMemoryError):
                self.anchor = self.torch.empty(1, dtype=self.torch.uint8, device=f"cuda:{self.device.gpu}")
                self.give_up_references()

    def give_up_references(self) -> None:
        for _holder in ("the MemPool", "the route"):
            self.torch._C._cuda_releasePool(self.device.gpu, self.pool)

    def end(self) -> None:
        self.torch._C._cuda_endAllocateToPool(self.device.gpu, self.pool)
        if self.anchor is None:
            self.give_up_references()
        self.anchor = None
        self.torch.cuda.empty_cache()

    def reclaim(self) -> None:
        counts = self.torch.cuda.memory_stats(self.device.gpu)
        # PyTorch looks at the blocks that record_stream holds back only while no pool takes its allocations.
        if counts["active_bytes.all.current"] > counts["allocated_bytes.all.current"]:
            self.end()
            self.begin()
        else:
            self.torch.cuda.empty_cache()
            self.settle()


_routes: dict[_devices.Device, _Route] = {}
_routes_lock = threading.Lock()
os.register_at_fork(after_in_child=_routes.clear)


def _reclaim_from_torch(*shortage: object) -> None:
    """It may itself run out of memory, and be called again."""
    if not _routes or not _routes_lock.acquire(blocking=False):
        return
    try:
        for route in _routes.values():
            if not route.torch.cuda.is_current_stream_capturing():
                route.reclaim()
    finally:
        _routes_lock.release()


def _end_routes(devices: list[_devices.Device]) -> None:
    with _routes_lock:
        for device in devices:
            if device in _routes:
                _routes.pop(device).end()


@atexit.register
def _leave_torch() -> None:
    """The program's own MemPools are destroyed after this."""
    for route in _routes.values():
        route.torch._C._cuda_endAllocateToPool(route.device.gpu, route.pool)
    _routes.clear()


def serve_torch(*devices: object) -> Serving:
    """From now on PyTorch's tensors, in every thread, come from berth's pool and count in its limits.

    That holds on the GPUs that are named, or else on all. Each of them gets a CUDA context.
    """
    gpus = _need_gpus("PyTorch")
    torch = importlib.import_module("torch")
    _check_torch(torch)
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _LEAST_TORCH:
        raise Error(
            f"PyTorch {torch.__version__} cannot be served as a whole, which takes 2.11. "
            "For one thread, use `with torch.cuda.use_mem_pool(berth.torch_pool()):`"
        )
    chosen = dict.fromkeys(map(_devices.device, devices or gpus))
    new: list[_devices.Device] = []
    try:
        with _routes_lock:
            if _reclaim_from_torch not in _native.reclaimers:
                # 2.11 does not empty its cache and try again while a pool takes its allocations.
                torch._C._cuda_attach_out_of_memory_observer(_reclaim_from_torch)
                _native.reclaimers.append(_reclaim_from_torch)
            for device in chosen:
                if device not in _routes:
                    _routes[device] = _Route(torch, device)
                    new.append(device)
    except BaseException:
        _end_routes(new)
        raise
    return Serving(lambda: _end_routes(new))
