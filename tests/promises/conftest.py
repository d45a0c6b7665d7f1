"""Fixtures for the tests of what berth promises."""

import subprocess
import sys

import pytest

from support.promises import Documents
from support.python_package import package_variables


@pytest.fixture
def seen():
    return Documents()


@pytest.fixture
def python(build, tmp_path):
    """python(CODE) is what it prints, with the package at hand, on this machine's CPU."""

    def run(code, *arguments):
        env = {**package_variables(build), "BERTH_BACKEND": "cpu"}
        return subprocess.check_output([sys.executable, "-c", code, *arguments], env=env, cwd=tmp_path, text=True)

    return run
