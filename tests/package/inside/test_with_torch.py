"""DLPack with the real PyTorch, on the default device."""

import gc

import pytest
import torch

import berth

DEVICE = berth.device().name.replace("gpu", "cuda")
TYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64]
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[1:, 1::2],
    "one": lambda x: x[2, 3],
    "empty": lambda x: x[:0],
    "broadcast": lambda x: x[:, :1].expand(4, 9),
}


def used():
    return berth.statistics()["memory"]["used_bytes"]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_there_and_back_is_the_same_memory(dtype, view):
    theirs = VIEWS[view]((torch.arange(24, device=DEVICE) % 5).reshape(4, 6).to(dtype))
    ours = berth.from_dlpack(theirs)
    assert (ours.dtype, ours.device, ours.shape, ours.tolist()) == (dtype, theirs.device, theirs.shape, theirs.tolist())
    back = torch.from_dlpack(ours)
    assert (back.dtype, back.data_ptr()) == (dtype, theirs.data_ptr()) and torch.equal(back, theirs)


def test_each_sees_the_others_changes_and_earlier_results_do_not():
    ours = berth.arange(6.0)
    before = ours * 2
    theirs = torch.from_dlpack(ours)
    shared = ours + 100
    theirs += 1
    ours *= 10
    assert theirs.tolist() == [10, 20, 30, 40, 50, 60]
    assert (before.tolist(), shared.tolist()) == ([0, 2, 4, 6, 8, 10], [100, 101, 102, 103, 104, 105])


def test_their_memory_lasts_as_long_as_our_view():
    ours = berth.from_dlpack(torch.full((1 << 18,), 7.0, device=DEVICE))[::2]
    others = [torch.zeros(1 << 18, device=DEVICE) for _ in range(4)]
    assert float(ours.min()) == 7 and not others[0].any()


def test_our_memory_lasts_as_long_as_their_view():
    gc.collect()
    before = used()
    theirs = torch.from_dlpack(berth.full(1 << 18, 7.0))[::2]
    berth.zeros(1 << 18).compute()
    assert float(theirs.min()) == 7 and used() == before + (1 << 20)
    del theirs
    assert used() == before


def test_bare_capsules_pass_both_ways():
    theirs = torch.arange(3, device=DEVICE)
    ours = berth.from_dlpack(torch.utils.dlpack.to_dlpack(theirs))
    assert torch.from_dlpack(ours.__dlpack__()).data_ptr() == theirs.data_ptr()


def test_copies_are_asked_for():
    theirs = torch.ones(3, device=DEVICE)
    copied, on_host = berth.from_dlpack(theirs, copy=True), berth.from_dlpack(theirs, device="cpu", copy=True)
    torch.from_dlpack(copied, copy=True).zero_()
    theirs.zero_()
    assert copied.tolist() == on_host.tolist() == [1, 1, 1]


def test_what_cannot_be_shared_says_why():
    with pytest.raises(BufferError, match="detach"):
        berth.from_dlpack(torch.ones(2, device=DEVICE, requires_grad=True))
    with pytest.raises(berth.ExchangeError, match="backwards"):
        torch.from_dlpack(berth.arange(4)[::-1])
    assert torch.from_dlpack(berth.arange(4)[::-1][1:2]).tolist() == [2]
    with pytest.raises(berth.ExchangeError, match="complex64"):
        berth.from_dlpack(torch.ones(2, device=DEVICE, dtype=torch.complex64))


def test_a_tensor_of_theirs_is_an_operand():
    assert (berth.ones(2) + torch.ones(2, device=DEVICE)).tolist() == [2, 2]


def test_layers_and_their_gradients_are_pytorchs():
    functional = torch.nn.functional
    torch.manual_seed(1)
    images = torch.randn(2, 4, 9, 8, dtype=torch.float64, device=DEVICE, requires_grad=True)
    filters = torch.randn(6, 2, 3, 2, dtype=torch.float64, device=DEVICE, requires_grad=True)
    x, weights = images.detach(), filters.detach()

    def check(ours, theirs):
        torch.testing.assert_close(torch.from_dlpack(ours), theirs.detach())

    window = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2), "groups": 2}
    output = functional.conv2d(images, filters, **window)
    given = torch.randn_like(output)
    by_images, by_filters = torch.autograd.grad(output, (images, filters), given)
    check(berth.conv2d(x, weights, **window), output)
    check(berth.conv2d_image_gradient(x.shape, weights, given, **window), by_images)
    check(berth.conv2d_filter_gradient(x, weights.shape, given, **window), by_filters)
    for output, forward, backward in (
        (functional.max_pool2d(images, 3, 2, 1), berth.max_pool2d, berth.max_pool2d_gradient),
        (
            functional.avg_pool2d(images, 3, 2, 1, count_include_pad=False),
            berth.mean_pool2d,
            berth.mean_pool2d_gradient,
        ),
    ):
        given = torch.randn_like(output)
        check(forward(x, 3, 2, 1), output)
        check(backward(x, given, 3, 2, 1), torch.autograd.grad(output, images, given)[0])


def test_a_view_that_negates_is_not_taken_with_the_wrong_sign():
    negated = torch.tensor([1 + 2j], device=DEVICE).conj().imag
    with pytest.raises(berth.ExchangeError, match="resolve_neg"):
        berth.from_dlpack(negated)
    assert berth.from_dlpack(negated.resolve_neg()).tolist() == [-2]
