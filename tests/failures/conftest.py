"""Fixtures for the tests of failing disks, pipes, drivers and children."""

import pytest

from support.package_index import Account, served_index


@pytest.fixture
def account(make_rig):
    """On a login node with no GPU, with uv."""
    with served_index() as index:
        yield Account(make_rig(), index)
