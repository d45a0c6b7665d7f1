"""Clusters of SLURM's real daemons. support/slurm_layout.py has the kinds, and support/slurm.py the methods."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import pytest

from support.slurm import Cluster, why_unavailable
from support.slurm_layout import TYPED, Layout


@pytest.fixture(scope="session")
def start_cluster(build, tmp_path_factory) -> Callable[[Layout], Cluster]:
    if reason := why_unavailable():
        pytest.skip(reason)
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
