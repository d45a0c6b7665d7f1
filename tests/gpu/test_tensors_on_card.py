"""The Python package's tensors and allocator on a real card, with the real frameworks."""

import pytest

from support.python_cases import run_cases

RUNS = {
    "tensors": (["test_operators.py", "test_indexing.py", "test_making.py"], ["numpy"], {}),
    "torch": (["test_with_torch.py"], ["torch"], {}),
    "jax": (["test_with_jax.py"], ["jax"], {}),
    "streams": (["test_streams.py"], ["torch", "cupy", "jax"], {}),
    "serving cupy": (["test_serving_cupy.py"], ["cupy"], {"BERTH_DEVICE_LIMIT": "1G"}),
    "serving torch": (["test_serving_torch.py"], ["torch", "cupy"], {"BERTH_DEVICE_LIMIT": "1G"}),
}


@pytest.mark.parametrize("name", RUNS)
def test_on_the_card(build, python_with, name):
    files, packages, settings = RUNS[name]
    for package in packages:
        python = python_with(package)
    print(
        run_cases(build, files, python=python, BERTH_BACKEND="gpu", XLA_PYTHON_CLIENT_PREALLOCATE="false", **settings)
    )
