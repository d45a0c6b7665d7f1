"""DLPack with the real JAX, on the default device."""

import contextlib

import jax
import jax.numpy as jnp
import pytest

import berth

jax.config.update("jax_enable_x64", True)


@pytest.mark.parametrize("name", ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(4, 6), (), (0, 3)], ids=str)
def test_there_and_back_is_the_same_memory(name, shape):
    theirs = jnp.ones(shape, name)
    ours = berth.from_dlpack(theirs)
    assert (ours.dtype, ours.device, ours.shape, ours.tolist()) == (name, berth.device(), shape, theirs.tolist())
    back = jnp.from_dlpack(ours)
    assert (back.dtype, back.tolist()) == (theirs.dtype, theirs.tolist())
    assert not theirs.size or back.unsafe_buffer_pointer() == theirs.unsafe_buffer_pointer()


def test_ours_goes_over_without_a_copy():
    ours = (berth.arange(6.0) * 2).reshape(2, 3)
    first, second = jnp.from_dlpack(ours), jnp.from_dlpack(ours)
    del ours
    berth.zeros(6).compute()
    assert first.unsafe_buffer_pointer() == second.unsafe_buffer_pointer()
    assert (first + 1).tolist() == [[1, 3, 5], [7, 9, 11]]


def test_its_arrays_are_read_only_and_fused():
    ours = berth.from_dlpack(jnp.arange(4.0))
    with pytest.raises(ValueError, match="read-only"):
        ours += 1
    before = berth.statistics()["kernels"]["run"]
    assert (ours * ours + ours).tolist() == [0, 2, 6, 12]
    assert berth.statistics()["kernels"]["run"] == before + 1


def test_a_result_outlives_the_array_that_it_was_made_from():
    theirs = jnp.full(1 << 16, 3.0)
    doubled = berth.from_dlpack(theirs) * 2
    theirs.delete()
    others = [jnp.zeros(1 << 16).block_until_ready() for _ in range(4)]
    assert float(doubled.min()) == 6 and not others[0].any()


def test_donating_the_array_does_not_change_a_result():
    theirs = jnp.full(1 << 16, 3.0)
    doubled = berth.from_dlpack(theirs) * 2
    # It either copies or refuses.
    with contextlib.suppress(ValueError, jax.errors.JaxRuntimeError):
        jax.jit(lambda x: x + 1, donate_argnums=0)(theirs).block_until_ready()
    assert float(doubled.max()) == 6
