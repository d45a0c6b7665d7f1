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
from support.components import lack  # noqa: E402
from support.machine import VERSION  # noqa: E402
from support.package_index import Account, Index, served_index  # noqa: E402
from support.rig import Rig  # noqa: E402
from support.slurm import Cluster, why_unavailable  # noqa: E402
from support.slurm_layout import TYPED, Layout  # noqa: E402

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


@pytest.fixture
def index() -> Iterator[Index]:
    with served_index() as served:
        yield served


@pytest.fixture
def account(make_rig: Callable[..., Rig], index: Index) -> Account:
    """On a login node with no GPU, with uv."""
    return Account(make_rig(), index)


@pytest.fixture(scope="session")
def start_cluster(build, tmp_path_factory) -> Callable[[Layout], Cluster]:
    """Of SLURM's real daemons. support/slurm_layout.py has the kinds, and support/slurm.py the methods."""
    if reason := why_unavailable():
        (lack if "not installed" in reason else pytest.skip)(reason)
    return lambda layout: Cluster(tmp_path_factory.mktemp("cluster"), build, layout)


@pytest.fixture(scope="session")
def running_clusters() -> Iterator[dict[Layout, Cluster]]:
    clusters: dict[Layout, Cluster] = {}
    yield clusters
    for cluster in clusters.values():
        cluster.stop()


@pytest.fixture
def shared_cluster(start_cluster, running_clusters) -> Iterator[Callable[[Layout], Cluster]]:
    """shared_cluster(LAYOUT) has an empty queue, HOME and WORK. Later tests use it too, so change nothing else."""
    used = set()

    def get(layout: Layout) -> Cluster:
        if layout not in running_clusters:
            running_clusters[layout] = start_cluster(layout)
        used.add(layout)
        return running_clusters[layout]

    yield get
    for layout in used:
        running_clusters[layout].reset()


@pytest.fixture
def cluster(shared_cluster) -> Cluster:
    """n1 and n2, each with gpu:h100:2 and the feature nvd, in `gpu` (a day); n1 is in `short` (30 minutes) too."""
    return shared_cluster(TYPED)


@pytest.fixture
def make_cluster(start_cluster) -> Iterator[Callable[..., Cluster]]:
    """make_cluster(LAYOUT) is the test's own, to break as it likes."""
    made: list[Cluster] = []

    def make(layout: Layout = TYPED) -> Cluster:
        made.append(start_cluster(layout))
        return made[-1]

    yield make
    for each in made:
        each.stop()
