"""Races on a real card. One stream is held back for about 0.1 s, so a missing wait shows as stale values."""

import cupy
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import berth

COUNT = 1 << 20
OURS = torch.cuda.ExternalStream(berth.device().stream)
SIDE, OTHER = torch.cuda.Stream(), torch.cuda.Stream()


def hold_back(stream):
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)


def twice(test):
    """The first round loads and compiles kernels, and the waits for that would hide a race."""

    def rounds():
        for value in (1.0, 2.0):
            torch.cuda.synchronize()
            test(value)

    return rounds


def late(value):
    """A tensor that holds 0, and `value` only once berth's stream has caught up."""
    ours = berth.zeros(COUNT).compute()
    berth.synchronize()
    hold_back(OURS)
    ours[...] = value
    return ours


def test_without_an_order_the_race_is_lost():
    for value in (1.0, 2.0):
        with torch.cuda.stream(SIDE):
            theirs = torch.from_dlpack(late(value).__dlpack__(stream=-1))
            seen = float(theirs.max())
        torch.cuda.synchronize()
    assert seen == 0 and float(theirs.min()) == 2


@twice
def test_pytorch_waits_for_berth(value):
    for stream in (SIDE, torch.cuda.default_stream()):
        with torch.cuda.stream(stream):
            assert float(torch.from_dlpack(late(value)).min()) == value


@twice
def test_cupy_waits_for_berth(value):
    for stream in (cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream.null):
        with stream:
            assert float(cupy.from_dlpack(late(value)).min()) == value


@twice
def test_jax_waits_for_berth(value):
    assert float(jnp.from_dlpack(late(value)).min()) == value


@twice
def test_berth_waits_for_pytorch_and_for_its_later_changes_in_any_stream(value):
    with torch.cuda.stream(SIDE):
        theirs = torch.zeros(COUNT, device="cuda")
        hold_back(SIDE)
        ours = berth.from_dlpack(theirs.fill_(value))
    assert float(ours.min()) == value
    with torch.cuda.stream(OTHER):
        hold_back(OTHER)
        theirs.add_(10)
    assert float(ours.min()) == value + 10


@twice
def test_berth_waits_for_cupy(value):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        theirs = cupy.zeros(COUNT, "float32")
        hold_back(torch.cuda.ExternalStream(stream.ptr))
        theirs.fill(value)
        assert float(berth.from_dlpack(theirs, frozen=True).min()) == value


@jax.jit
def slowly(x):
    square = jnp.eye(4096)
    return x + 0 * jax.lax.fori_loop(0, 100, lambda _, product: product @ square, square * x[0])[0, 0]


@twice
def test_berth_waits_for_jax(value):
    assert float(berth.from_dlpack(slowly(jnp.full(COUNT, value))).min()) == value


@twice
def test_an_operator_reads_before_a_later_change_in_any_stream(value):
    theirs = torch.full((COUNT,), value, device="cuda")
    ours = berth.from_dlpack(theirs)
    hold_back(OURS)
    doubled = ours * 2
    with torch.cuda.stream(SIDE):
        theirs.zero_()
    torch.cuda.synchronize()
    assert float(doubled.min()) == 2 * value


@twice
def test_an_operator_reads_before_freed_memory_is_used_again(value):
    for frozen in (False, True):
        theirs = torch.full((COUNT,), value, device="cuda")
        address, ours = theirs.data_ptr(), berth.from_dlpack(theirs, frozen=frozen)
        hold_back(OURS)
        doubled = (ours * 2).compute()
        del theirs, ours
        assert torch.zeros(COUNT, device="cuda").data_ptr() == address
        assert float(doubled.min()) == 2 * value


@twice
def test_the_framework_sees_our_later_changes_in_any_stream(value):
    ours = berth.zeros(COUNT)
    theirs = torch.from_dlpack(ours)
    hold_back(OURS)
    ours += value
    with torch.cuda.stream(SIDE):
        assert float(theirs.min()) == value


@twice
def test_our_memory_is_not_used_again_while_any_stream_reads_it(value):
    theirs = torch.from_dlpack(berth.full(COUNT, value))
    address = theirs.data_ptr()
    torch.cuda.synchronize()
    with torch.cuda.stream(SIDE):
        hold_back(SIDE)
        least = theirs.min()
        del theirs
        again = berth.zeros(COUNT).compute()
        assert float(least) == value
    assert torch.from_dlpack(again).data_ptr() == address


def test_sharing_does_not_hold_up_the_host():
    theirs = torch.ones(COUNT, device="cuda")
    ours = berth.from_dlpack(theirs)
    for _ in range(2):
        torch.cuda.synchronize()
        hold_back(SIDE)
        torch.from_dlpack(ours * 2)
    assert not SIDE.query() or cupy.cuda.runtime.driverGetVersion() < 12050


@pytest.mark.parametrize("name", ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("key", [np.s_[...], np.s_[::-1, 1::2], np.s_[2, 3], np.s_[:0]], ids=str)
def test_cupy_there_and_back_is_the_same_memory(name, key):
    theirs = cupy.asarray((np.arange(24) % 5).reshape(4, 6).astype(name))[key]
    ours = berth.from_dlpack(theirs)
    assert (ours.dtype, ours.shape, ours.tolist()) == (name, theirs.shape, theirs.tolist())
    back = cupy.from_dlpack(ours)
    assert back.tolist() == theirs.tolist() and (not back.size or back.data.ptr == theirs.data.ptr)


def test_pinned_and_managed_memory():
    assert berth.from_dlpack(torch.ones(2).pin_memory()).device == "cpu"
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        theirs = cupy.ones(2)
    assert (berth.from_dlpack(theirs) + 1).tolist() == [2, 2]


def test_numpy_gets_a_copy_only_by_asking():
    ours = berth.arange(3)
    with pytest.raises((BufferError, RuntimeError)):
        np.from_dlpack(ours)
    assert np.from_dlpack(ours, device="cpu").tolist() == [0, 1, 2]
