"""The package on a pretend machine."""

import pytest

from support.python_layout import make_venv
from support.python_package import install_package
from support.python_session import Session


@pytest.fixture
def venv(rig):
    return make_venv(rig)


@pytest.fixture
def start(build):
    """start(RIG, VARIABLE=VALUE...) is a running Python that has imported berth, in /pretend/venv."""

    def begin(rig, user=None, **env):
        if "PYTHONPATH" not in rig.env:
            install_package(rig, build)
        if not rig.files.path("/pretend/venv").exists():
            make_venv(rig)
        return Session(rig, "/pretend/venv/bin/python", env, user)

    return begin


@pytest.fixture
def broken(rig):
    """A container whose driver is mounted, and announced neither to the loader nor on PATH."""
    rig.become_container()
    rig.search()
    rig.env["PATH"] = "/pretend/bin:/usr/bin:/bin"
    return rig
