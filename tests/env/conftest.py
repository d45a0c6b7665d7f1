"""Fixtures for the tests of environments."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import pytest

from support.package_index import Account, Index, served_index
from support.rig import Rig


@pytest.fixture
def index() -> Iterator[Index]:
    with served_index() as served:
        yield served


@pytest.fixture
def account(make_rig: Callable[..., Rig], index: Index) -> Account:
    """On a login node with no GPU, with uv."""
    return Account(make_rig(), index)
