"""Tensors to and from the real PyTorch and JAX, on the CPU."""

import pytest

from support.python_cases import run_cases


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_exchange_on_the_cpu(build, fetch, unsanitized, name):
    python = fetch(name) / "bin/python"
    run_cases(
        build, [f"test_with_{name}.py", "test_dlpack.py"], python=python, BERTH_BACKEND="cpu", JAX_PLATFORMS="cpu"
    )
