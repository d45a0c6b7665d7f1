"""berth's allocator under the real CuPy, with device-limit=1G. It is still serving when the interpreter ends."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import cupy
import pytest

import berth

MIB = 1 << 20
SERVING = berth.serve_cupy()
LEFT_AT_EXIT = cupy.ones(3)
SPIN = cupy.RawKernel(
    'extern "C" __global__ void spin() { for (long long end = clock64() + 200000000; clock64() < end;) {} }', "spin"
)


def memory():
    return berth.statistics()["memory"]


def test_arrays_come_from_berth_and_go_back():
    before = memory()["used_bytes"]
    array = cupy.ones(100 * MIB, "uint8")
    assert memory()["used_bytes"] == before + 100 * MIB and cupy.get_default_memory_pool().total_bytes() == 0
    assert cupy.empty(0).size == 0 and int(array.sum()) == 100 * MIB
    del array
    assert memory()["used_bytes"] == before and memory()["cached_bytes"] >= 100 * MIB


def test_its_libraries_work():
    matrix = cupy.random.default_rng(1).standard_normal((256, 256))
    assert cupy.allclose(matrix @ cupy.linalg.inv(matrix), cupy.eye(256), atol=1e-8)
    assert cupy.allclose(cupy.fft.ifft(cupy.fft.fft(matrix)).real, matrix)
    assert cupy.all(cupy.diff(cupy.sort(matrix.ravel())) >= 0)


def test_running_out_is_cupys_own_error_and_the_program_goes_on():
    kept = cupy.ones(600 * MIB, "uint8")
    for size in (600 * MIB, 1 << 50):
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError) as caught:
            cupy.empty(size, "uint8")
        assert "device-limit" in str(caught.value.__cause__)
    with pytest.raises(berth.OutOfMemoryError):
        berth.empty(600 * MIB, "uint8")
    assert int(kept[-1]) == 1
    del kept
    assert int(cupy.ones(900 * MIB, "uint8")[-1]) == 1 and memory()["peak_held_bytes"] <= 1024 * MIB


def test_idle_tensors_make_room_and_shared_ones_stay():
    shared = cupy.from_dlpack(berth.full(200 * MIB, 5, "uint8"))
    idle = berth.full(500 * MIB, 3, "uint8").compute()
    cupy.zeros(600 * MIB, "uint8")
    assert berth.statistics()["evictions"]["bytes"] == 500 * MIB
    assert (int(idle.min()), int(shared.min())) == (3, 5)


@pytest.mark.parametrize("next_user", ["cupy", "berth"])
def test_a_freed_array_is_not_used_again_while_its_stream_reads_it(next_user):
    slow, quick = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    for value in (1, 2):
        with slow:
            array, copy = cupy.full(40 * MIB, value, "uint8"), cupy.empty(40 * MIB, "uint8")
            address = array.data.ptr
            slow.synchronize()
            SPIN((1,), (1,), ())
            copy[...] = array
        del array
        with quick:
            again = cupy.zeros(40 * MIB, "uint8") if next_user == "cupy" else berth.zeros(40 * MIB, "uint8").compute()
        cupy.cuda.runtime.deviceSynchronize()
        assert int(copy.min()) == value and cupy.from_dlpack(again).data.ptr == address


def test_an_array_outlives_its_stream():
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.ones(1000)
    gc.collect()
    del array
    assert int(cupy.ones(1000).sum()) == 1000


def test_threads_each_with_a_stream():
    def work(value):
        with cupy.cuda.Stream(non_blocking=True):
            return all(int((cupy.full(1000 + 997 * i, value) * 2).max()) == 2 * value for i in range(100))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(4)))


def test_a_graphs_temporaries_are_its_own_until_it_is_destroyed():
    x = cupy.ones(MIB, "float32")
    result = (x + 1) * 3
    gc.collect()
    before = memory()["used_bytes"]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        cupy.multiply(x + 1, 3, out=result)
        graph = stream.end_capture()
        others = [cupy.zeros(MIB, "float32") for _ in range(3)]
        x.fill(4)
        graph.launch()
        assert float(result.min()) == 15 and not any(other.any() for other in others)
        stream.synchronize()
    del graph, others
    deadline = time.monotonic() + 10
    while memory()["used_bytes"] != before and time.monotonic() < deadline:
        berth.trim()
    assert memory()["used_bytes"] == before


def test_stopping_gives_cupy_its_own_allocator_back():
    served = cupy.ones(MIB)
    SERVING.stop()
    before = memory()["allocations"]
    assert int((served + 1).min()) == 2 and memory()["allocations"] == before
    berth.serve_cupy()
