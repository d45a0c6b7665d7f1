"""Fixtures for every suite. BERTH_TEST_BUILD names the build folder (default: build)."""

from __future__ import annotations

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.cards import H100, Card  # noqa: E402
from support.machine import VERSION  # noqa: E402
from support.rig import Rig  # noqa: E402

PROJECT = Path(__file__).resolve().parent.parent

# Started under nohup or in the background, pytest would hand these on ignored to the jobs that the tests signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "unsanitized: takes the fixture of that name, and so needs a plain build")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "unsanitized" in getattr(item, "fixturenames", ()):
            item.add_marker("unsanitized")


@pytest.fixture(scope="session")
def build() -> Path:
    return Path(os.environ.get("BERTH_TEST_BUILD", PROJECT / "build")).resolve()


@pytest.fixture(scope="session")
def berth_path(build: Path) -> Path:
    return build / "bin/berth"


@pytest.fixture
def unsanitized(build: Path) -> None:
    """For a state in which the sanitizers' own runtime cannot start, or work that is too slow under it."""
    if "BERTH_SANITIZE:BOOL=ON" in (build / "CMakeCache.txt").read_text():
        pytest.skip("it needs a build without the sanitizers")


@pytest.fixture
def as_root() -> None:
    if os.getuid() != 0:
        pytest.skip("only root can act as a second user")


@pytest.fixture
def make_rig(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Rig]]:
    """make_rig(CARD..., version=...) is a healthy machine with those cards; with none it has no GPU."""
    rigs: list[Rig] = []

    def make(*cards: Card, version: str = VERSION) -> Rig:
        rigs.append(Rig(tmp_path_factory.mktemp("rig"), build, cards, version))
        return rigs[-1]

    # Other users must be able to read the machine's files.
    umask = os.umask(0o022)
    yield make
    os.umask(umask)
    for made in rigs:
        made.shut_down()
        made.files.path("/dev").chmod(0o755)
        shutil.rmtree(made.files.folder, ignore_errors=True)


@pytest.fixture
def rig(make_rig: Callable[..., Rig]) -> Rig:
    """A healthy machine with one H100."""
    return make_rig(H100)


@pytest.fixture
def rig2(make_rig: Callable[..., Rig]) -> Rig:
    """A healthy machine with two H100s."""
    return make_rig(H100, H100)
