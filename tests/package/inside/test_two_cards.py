"""Devices, streams and the allocator's logic on two pretend cards, with device-limit=8M and stand-in frameworks."""

import contextlib
import ctypes
import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace as Names

import pytest

import berth

MIB = 1 << 20
ADDRESS = ctypes.c_void_p
CUDA = ctypes.CDLL("libcuda.so.1")


def used(device=0):
    return berth.statistics(device)["memory"]["used_bytes"]


def current_context():
    context = ADDRESS()
    assert CUDA.cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value


@pytest.fixture
def stream():
    """On card 0, whose context is current meanwhile, as a framework's would be."""
    made = ADDRESS()
    berth.device(0)
    assert CUDA.cuDevicePrimaryCtxRetain(ctypes.byref(made), 0) == CUDA.cuCtxSetCurrent(made) == 0
    assert CUDA.cuStreamCreate(ctypes.byref(made), 1) == 0
    gc.collect()
    yield made.value
    assert CUDA.cuStreamDestroy_v2(made) == 0


def first_byte(capsule, stream):
    pointer_in = ctypes.PYFUNCTYPE(ctypes.POINTER(ADDRESS), ctypes.py_object, ctypes.c_char_p)
    data, byte = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")[0], ctypes.c_uint8()
    assert CUDA.cuMemcpyAsync(ctypes.byref(byte), ADDRESS(data), ctypes.c_size_t(1), ADDRESS(stream)) == 0
    assert CUDA.cuStreamSynchronize(ADDRESS(stream)) == 0
    return byte.value


def test_devices_by_their_names():
    assert berth.devices() == ["gpu:0", "gpu:1", "cpu"] and "H100" in berth.device().model
    assert [berth.device(name).name for name in ("gpu", "cuda:1", 1, "cpu")] == ["gpu:0", "gpu:1", "gpu:1", "cpu"]
    with berth.on(1):
        there = berth.arange(3)
    here = there.to("gpu:0")
    assert (there.device, (there + 1).device, here.device, berth.ones(1).device) == (
        "gpu:1",
        "cuda:1",
        "gpu:0",
        "gpu:0",
    )
    assert here.to("cpu").tolist() == [0, 1, 2] and here.to(0) is here
    with pytest.raises(ValueError, match="on gpu:0 and another on gpu:1"):
        here + there


def test_the_frameworks_current_device_stays_as_it_is(stream):
    before = current_context()
    there = berth.from_dlpack(berth.arange(3, device=1) * 2)
    assert there.device == "gpu:1" and there.sum().item() == 6 and berth.statistics(1)["place"] == "gpu:1"
    del there
    berth.trim()
    assert current_context() == before


def test_the_consumers_stream_waits_unless_it_says_not_to(stream):
    assert first_byte(berth.full(9, 3, "uint8").__dlpack__(stream=stream), stream) == 3
    assert first_byte(berth.full(9, 4, "uint8").__dlpack__(), None) == 4
    late = berth.full(9, 5, "uint8").__dlpack__(stream=-1)
    assert first_byte(late, stream) != 5
    with pytest.raises(ValueError, match="a stream is"):
        berth.ones(1).__dlpack__(stream=-2)


def test_the_producer_is_given_a_stream_and_asked_again_if_it_is_old():
    asked = []

    def old_protocol(stream):
        asked.append(stream)
        return berth.ones(1, device=1).__dlpack__(stream=stream)

    assert berth.from_dlpack(Names(__dlpack_device__=lambda: (2, 1), __dlpack__=old_protocol)).tolist() == [1]
    assert asked == [1]


def test_brief_operators_still_go_together_after_an_exchange():
    x = berth.from_dlpack(berth.ones(4, device=1)).copy()
    for _ in range(200):
        x += 1
    assert x.tolist() == [201] * 4 and berth.statistics(1)["kernels"]["in_graphs"] > 0


def test_another_device_means_a_copy():
    x = berth.arange(2)
    assert (
        berth.from_dlpack(x.__dlpack__(dl_device=(1, 0))).device == berth.from_dlpack(x, device="cpu").device == "cpu"
    )
    assert berth.from_dlpack(x.__dlpack__(dl_device=(2, 1), max_version=(1, 0))).tolist() == [0, 1]
    with pytest.raises(BufferError, match="only a copy"):
        berth.from_dlpack(x, device="cpu", copy=False)


def test_a_full_device_is_an_error_once_the_garbage_is_gone(stream):
    cycle = [berth.empty(5 * MIB, "uint8").__dlpack__()]
    with pytest.raises(MemoryError, match="device-limit allows"):
        berth.empty(5 * MIB, "uint8")
    cycle.append(cycle)
    del cycle
    assert berth.empty(5 * MIB, "uint8").size == 5 * MIB


class CuPy:
    """Its PythonFunctionAllocator, as far as it touches ours."""

    class OutOfMemoryError(MemoryError):
        pass

    def __init__(self, stream):
        self.cuda = self.memory = self.runtime = self
        self.allocator = "its own"
        self.getDeviceCount = lambda: 2
        self.get_current_stream = lambda ordinal: Names(ptr=0 if ordinal else stream)
        self.get_allocator = lambda: self.allocator
        self.set_allocator = lambda allocator: setattr(self, "allocator", allocator)
        self.PythonFunctionAllocator = lambda *functions: Names(malloc=functions)


def test_cupy_is_served_within_the_limit(stream, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := CuPy(stream))
    with berth.serve_cupy():
        allocate, free = cupy.allocator
        addresses = [allocate(5 * MIB, card) for card in (0, 1)]
        assert (used(0), used(1), allocate(0, 0)) == (5 * MIB, 5 * MIB, 0)
        for size in (5 * MIB, 2**64 - 1):
            with pytest.raises(CuPy.OutOfMemoryError) as caught:
                allocate(size, 0)
            assert "buffers hold 5.0 MiB" in str(caught.value.__cause__)
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda size: free(allocate(size, 0), 0), range(1, 20000, 100)))
    for card, address in enumerate(addresses):
        free(address, card)
    assert (cupy.allocator, used(0), used(1)) == ("its own", 0, 0)


class Torch:
    """The pools of its caching allocator: only one with no reference is emptied, and it is forgotten once empty."""

    __version__ = "2.11.0+cu130"
    uint8 = None

    class OutOfMemoryError(RuntimeError):
        pass

    def __init__(self):
        self.cuda = self.memory = self._C = self
        self.pools, self.routes, self.observers, self.held_back = [], {}, [], 0
        self.is_available, self.init, self.current_device = lambda: True, lambda: None, lambda: 0
        self.get_allocator_backend, self.is_current_stream_capturing = lambda: "native", lambda: False
        self.device = lambda card: contextlib.nullcontext()
        self._cuda_attach_out_of_memory_observer = self.observers.append
        self._cuda_endAllocateToPool = lambda card, pool: self.routes.pop(card)
        self.memory_stats = lambda card: {"active_bytes.all.current": self.held_back, "allocated_bytes.all.current": 0}

    def CUDAPluggableAllocator(self, path, allocate, free):
        library = ctypes.CDLL(path)
        self.allocate = ctypes.CFUNCTYPE(ADDRESS, ctypes.c_size_t, ctypes.c_int, ADDRESS)((allocate, library))
        self.free = ctypes.CFUNCTYPE(None, ADDRESS, ctypes.c_size_t, ctypes.c_int, ADDRESS)((free, library))
        return Names(allocator=lambda: None)

    def MemPool(self, allocator):
        self.pools.append(Names(references=1, segments={}, number=object()))
        return Names(id=self.pools[-1])

    def _cuda_beginAllocateToPool(self, card, pool):
        assert pool.references > 0 and card not in self.routes
        pool.references += 1
        self.routes[card] = pool

    def _cuda_releasePool(self, card, pool):
        assert pool.references > 0
        pool.references -= 1

    def empty(self, size, dtype=None, device="cuda:0"):
        card = int(device[-1])
        assert self.routes[card] in self.pools
        address = self.allocate(size, card, None)
        if not address:
            for observer in self.observers:
                observer(card, size, 0, 0)
            raise self.OutOfMemoryError
        tensor = self.routes[card].segments[address] = [address]
        return tensor

    def empty_cache(self):
        for pool in [pool for pool in self.pools if not pool.references]:
            for address in [address for address in pool.segments if sys.getrefcount(pool.segments[address]) == 2]:
                self.free(pool.segments.pop(address)[0], 0, 0, None)
            if not pool.segments:
                self.pools.remove(pool)


def test_pytorch_is_served_within_the_limit(stream, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch := Torch())
    with berth.serve_torch(), berth.serve_torch("cuda:1"):
        kept = torch.empty(5 * MIB)
        torch.empty(MIB, device="cuda:1")
        assert (used(0), used(1)) == (5 * MIB + 1, MIB + 1)
        assert torch.allocate(0, 0, None) is torch.allocate(1, 7, None) is None
        with pytest.raises(Torch.OutOfMemoryError):
            torch.empty(5 * MIB)
        assert (used(0), used(1)) == (5 * MIB + 1, 1)
        del kept
        berth.empty(5 * MIB, "uint8")
        assert used(0) == 1
        former, torch.held_back = torch.routes[0], 1
        berth.trim()
        assert former not in torch.pools and torch.empty(1)
    assert (torch.routes, torch.pools, used(0), used(1)) == ({}, [], 0, 0)


def test_one_device_that_cannot_be_served_undoes_the_others(stream, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch := Torch())
    with pytest.raises(berth.DeviceError, match="only on a GPU"):
        berth.serve_torch(0, "cpu")
    assert (torch.routes, used()) == ({}, 0)


def test_pytorch_can_be_served_from_a_pool_that_is_full(stream, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch := Torch())
    full = berth.empty(8 * MIB, "uint8").__dlpack__()
    with berth.serve_torch(0):
        with pytest.raises(Torch.OutOfMemoryError):
            torch.empty(1)
        del full
        torch.empty_cache()
        assert torch.empty(MIB) and list(torch.routes) == [0]
    assert used() == 0


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("__version__", "2.9.1", "use_mem_pool"),
        ("is_available", lambda: False, "cannot use the GPU"),
        ("get_allocator_backend", lambda: "cudaMallocAsync", "only its native one"),
    ],
)
def test_a_pytorch_that_cannot_be_served_is_left_alone(monkeypatch, name, value, words):
    monkeypatch.setitem(sys.modules, "torch", torch := Torch())
    setattr(torch, name, value)
    with pytest.raises(berth.Error, match=words):
        berth.serve_torch()
    assert not torch.pools
