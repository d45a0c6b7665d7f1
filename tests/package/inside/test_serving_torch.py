"""berth's allocator under the real PyTorch, with device-limit=1G. It is still serving when the interpreter ends."""

import gc
from concurrent.futures import ThreadPoolExecutor

import cupy
import pytest
import torch

import berth

MIB = 1 << 20
SERVING = berth.serve_torch()
berth.serve_cupy()
LEFT_AT_EXIT = torch.ones(3, device="cuda"), torch.cuda.MemPool()


def used():
    return berth.statistics()["memory"]["used_bytes"]


def block(mebibytes):
    return torch.ones(mebibytes * MIB, dtype=torch.uint8, device="cuda")


@pytest.fixture(autouse=True)
def _emptied():
    berth.trim()


def test_tensors_come_from_berth_and_empty_cache_gives_them_back():
    before = used()
    tensor = block(100)
    assert used() == before + 100 * MIB == torch.cuda.memory_reserved()
    assert torch.empty(0, device="cuda").numel() == 0 and torch.cuda.memory_allocated() >= 100 * MIB
    del tensor
    torch.cuda.empty_cache()
    assert used() == before


def test_other_threads_streams_and_autograd_are_served():
    def work(value):
        with torch.cuda.stream(torch.cuda.Stream()):
            return int((block(30) * value).max())

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(work, range(3))) == [0, 1, 2]
    weights = torch.ones(20 * MIB, device="cuda", requires_grad=True)
    (weights * weights).sum().backward()
    assert float(weights.grad.min()) == 2 and used() == torch.cuda.memory_reserved()


def test_running_out_is_pytorchs_own_error_and_the_program_goes_on():
    kept = block(600)
    with pytest.raises(torch.OutOfMemoryError):
        block(600)
    assert int(kept[-1]) == 1
    del kept
    assert int(block(600)[-1]) == 1 and berth.statistics()["memory"]["peak_held_bytes"] <= 1024 * MIB


def test_running_out_in_a_backward_pass():
    weights = torch.ones(1, device="cuda", requires_grad=True)
    with pytest.raises(torch.OutOfMemoryError):
        weights.expand(300 * MIB)[:1].sum().backward()
    assert int(block(100)[-1]) == 1


def test_what_it_has_cached_fails_it_at_most_once():
    block(600)
    try:
        block(700)
    except torch.OutOfMemoryError:
        block(700)
    assert used() == torch.cuda.memory_reserved() < 800 * MIB


def test_all_three_share_one_limit_and_take_each_others_idle_memory():
    kept = block(600)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(600 * MIB, "uint8")
    del kept
    array = cupy.ones(600 * MIB, "uint8")
    with pytest.raises(torch.OutOfMemoryError):
        block(600)
    del array
    block(600)
    idle = berth.full(600 * MIB, 3, "uint8").compute()
    block(600)
    assert int(idle.min()) == 3


def test_record_stream_protects_a_block_and_trim_gives_it_back():
    side, before = torch.cuda.Stream(), used()
    tensor = block(100)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        least = tensor.min()
    tensor.record_stream(side)
    del tensor
    block(100).zero_()
    torch.cuda.synchronize()
    assert int(least) == 1
    berth.trim()
    assert used() < before + 50 * MIB and used() == torch.cuda.memory_reserved()


def test_a_released_segment_is_not_used_again_while_a_stream_reads_it():
    side = torch.cuda.Stream()
    for _ in range(2):
        with torch.cuda.stream(side):
            tensor, copy = block(40), block(40)
            torch.cuda._sleep(200_000_000)
            copy.copy_(tensor)
        address = tensor.data_ptr()
        del tensor
        torch.cuda.empty_cache()
        again = berth.zeros(40 * MIB, "uint8").compute()
        torch.cuda.synchronize()
        assert int(copy.min()) == 1 and torch.from_dlpack(again).data_ptr() == address
        del again, copy
        berth.trim()


def test_training_with_cudnn():
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = True
    layers = torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(16 * 30 * 30, 10)
    model = torch.nn.Sequential(*layers).cuda()
    images, labels = torch.randn(64, 3, 32, 32, device="cuda"), torch.randint(10, (64,), device="cuda")
    for _ in range(60):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        with torch.no_grad():
            for weights, gradient in zip(model.parameters(), torch.autograd.grad(loss, model.parameters())):
                weights -= 0.01 * gradient
    assert loss.item() < 0.5 and used() == torch.cuda.memory_reserved()


def test_a_segment_has_a_handle_for_other_processes():
    tensor = block(2)
    handle = cupy.cuda.runtime.ipcGetMemHandle(tensor.data_ptr())
    assert len(handle) == 64


@pytest.mark.parametrize("on_berth", [True, False])
def test_a_graph_keeps_its_memory(on_berth):
    x, graph = torch.ones(10 * MIB, device="cuda"), torch.cuda.CUDAGraph()
    gc.collect()
    berth.trim()
    before = used()
    with torch.cuda.graph(graph, pool=berth.torch_pool().id if on_berth else None):
        result = (x + 1) * 3
    assert (used() - before) // (40 * MIB) == (2 if on_berth else 0)
    berth.trim()
    others = [torch.zeros(10 * MIB, device="cuda") for _ in range(3)]
    x.fill_(4)
    graph.replay()
    assert float(result.min()) == 15 and not any(other.any() for other in others)


def test_stopping_gives_pytorch_its_own_allocator_back():
    served = block(10)
    SERVING.stop()
    before = used()
    assert int((block(100)[:1] + served).min()) == 2 and used() == before
    with torch.cuda.use_mem_pool(berth.torch_pool()):
        block(100)
    assert used() == before + 100 * MIB
    with berth.serve_torch():
        block(200)
        assert used() > before + 300 * MIB
    assert used() == before + 100 * MIB
    berth.serve_torch()
