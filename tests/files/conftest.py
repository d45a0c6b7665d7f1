"""Each test that takes `name` runs with every odd name."""

import pytest

from support.odd_paths import NAMES


@pytest.fixture(params=NAMES.values(), ids=NAMES)
def name(request):
    return request.param
