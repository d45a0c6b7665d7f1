"""A second reading of the rules for choosing builds, which shares only the tables with the solver."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from support.solver import Request

Pair = tuple[int, ...]
DATA = Path(__file__).resolve().parents[2] / "data"
ORDER = ["torch", "tensorflow", "jax", "cupy", "torchvision", "torchaudio", "vllm", "xformers", "flash-attn", "cuda"]
TIED = ORDER[4:9]


def table(name: str) -> list[dict[str, str]]:
    rows = csv.DictReader((DATA / f"{name}.tsv").read_text().splitlines(), delimiter="\t")
    return [{key: "" if text == "-" else text.replace("?", "") for key, text in row.items()} for row in rows]


@cache
def numbers(text: str) -> Pair:
    return tuple(int(part) for part in text.split(".") if part.isdigit())


@cache
def within(ranges: str, version: Pair) -> bool:
    for part in ranges.split(","):
        first, dash, last = part.partition("-")
        high = numbers(last if dash else first)
        if numbers(first) <= version and version[: len(high)] <= high:
            return True
    return False


parsed = cache(Version)
specified = cache(SpecifierSet)


@cache
def allows(specifier: str, version: str) -> bool:
    return not specifier or specified(specifier).contains(parsed(version), prereleases=True)


@cache
def meet(*specifiers: str) -> bool:
    """Some version satisfies them all if one that they name does."""
    named = re.findall(r"\d+(?:\.\d+)*(?:\.post\d+)?", " ".join(specifiers))
    return not named or any(all(allows(each, version) for each in specifiers) for version in [*named, "0"])


CUDAS = {numbers(row["cuda"]): row for row in table("cuda") if row["sm_min"]}
GPUS = {int(row["cc"].replace(".", "")): row for row in table("gpus")}
CUDNNS = table("cudnn")
PYTHONS = frozenset([(2, 7), *((3, minor) for minor in range(3, 17))])


@dataclass(frozen=True, eq=False)
class Build:
    package: str
    version: str
    row: dict[str, str]
    needs: dict[str, str]
    pythons: frozenset[Pair]


def read_builds() -> Iterator[Build]:
    for name in ("torch", "tensorflow", "jax", "cupy", "toolkit", "torch-packages", "conda"):
        for row in table(name):
            needs = dict(re.findall(r"([a-z-]+)([<>=~!]\S+)", row["requires"]))
            pythons = frozenset(python for python in PYTHONS if within(row["python"], python))
            for version in row["versions"].split(","):
                yield Build(row["package"], version, row, needs, pythons)


BUILDS = sorted(read_builds(), key=lambda build: Version(build.version), reverse=True)


@cache
def level(driver: str) -> Pair:
    """The newest CUDA whose PTX the driver compiles."""
    branch = numbers(driver)[0]
    return max(cuda for cuda, row in CUDAS.items() if numbers(row["paired_driver"])[0] <= branch)


def serves(build: Build, sm: int, cuda: Pair, driver: str) -> bool:
    row = build.row
    if GPUS[sm]["last_cuda"] != "current" and cuda > numbers(GPUS[sm]["last_cuda"]):
        return False
    last_branch = numbers(GPUS[sm]["last_driver_branch"])
    if last_branch and numbers(driver)[:1] > last_branch:
        return False
    if row["sm"].endswith("+"):
        return sm >= int(row["sm"][:-1]) and (numbers(row["built_with"]) or cuda) >= numbers(GPUS[sm]["first_cuda"])
    for name in filter(None, row["sm"].split(",")):
        built = int(name.rstrip("af"))
        if built == sm or (not name.endswith("a") and built // 10 == sm // 10 and built < sm):
            return True
    ptx_cuda = numbers(row["built_with"] or row["cuda"].partition("-")[0])
    return not row["sm"] or (bool(row["ptx_for"]) and int(row["ptx_for"]) <= sm and ptx_cuda <= level(driver))


@cache
def started(ranges: str, driver: str) -> list[Pair]:
    return [
        cuda for cuda, row in CUDAS.items() if within(ranges, cuda) and numbers(driver) >= numbers(row["min_driver"])
    ]


@cache
def cudas_for(build: Build, driver: str, sms: Pair, glibc: str) -> frozenset[Pair]:
    row = build.row
    if numbers(row["glibc_min"]) > numbers(glibc) or "x86_64" not in (row["processor"] or "x86_64"):
        return frozenset()
    # NVIDIA's wheels need glibc 2.27 from CUDA 12.8 on.
    floats = "-" in row["cuda"] and row["libraries"] in ("own", "wheels") and row["from"] != "conda-forge"
    return frozenset(
        cuda
        for cuda in started(row["cuda"], driver)
        if all(serves(build, sm, cuda, driver) for sm in sms)
        and not (floats and cuda >= (12, 8) and numbers(glibc) < (2, 27))
    )


@cache
def has_cudnn(specifiers: tuple[str, ...], cuda: Pair, least_sm: int, glibc: str) -> bool:
    named = re.findall(r"\d+(?:\.\d+)*", " ".join(specifiers))
    return any(
        within(row["cuda"], cuda)
        and int(row["cc_min"].replace(".", "")) <= least_sm
        and numbers(row["glibc_min"]) <= numbers(glibc)
        and any(
            within(row["cudnn"], numbers(version)) and all(allows(each, version) for each in specifiers)
            for version in [row["newest"], *named]
        )
        for row in CUDNNS
    )


@cache
def agree(one: Build, other: Build) -> bool:
    for asker, asked in ((one, other), (other, one)):
        if not allows(asker.needs.get(asked.package, ""), asked.version):
            return False
        if asked.package == "torch" and asker.row["from"] == "pytorch" and asked.row["from"] != "pytorch":
            return False
    return all(meet(one.needs[name], other.needs[name]) for name in one.needs.keys() & other.needs.keys())


class Rules:
    """For one request, on a machine with GPUs, whose requirements are NAME or NAME==VERSION or NAME<VERSION."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.machine = (request["driver"], tuple(request["sms"]), request["glibc"])
        self.pins = {name: pin for text in request["wanted"] for name, pin in re.findall(r"^([a-z-]+)(.*)", text)}
        if self.pins.keys() & set(TIED):
            self.pins.setdefault("torch", "")
        self.packages = [name for name in ORDER if name in self.pins]
        self.pythons = frozenset([numbers(request["python"])]) if request.get("python") else PYTHONS
        self.fitting = {
            name: [build for build in pinned(name, self.pins[name]) if self.fits(build)] for name in self.packages
        }

    def fits(self, build: Build) -> bool:
        origin = build.row["from"]
        for_both = origin in ("source", "site") or (origin == "conda-forge" and build.package == "cuda")
        return (
            (for_both or (origin == "conda-forge") == bool(self.request.get("conda")))
            and not (origin.startswith(("pytorch", "https:")) and self.request.get("only_pypi"))
            and bool(self.pythons & build.pythons and cudas_for(build, *self.machine))
        )

    def room(self, builds: list[Build]) -> tuple[frozenset[Pair], frozenset[Pair]]:
        """The Pythons and the CUDAs with which these builds work together."""
        cudas = frozenset(CUDAS).intersection(*(cudas_for(build, *self.machine) for build in builds))
        if not cudas or not all(agree(one, other) for one, other in combinations(builds, 2)):
            return frozenset(), frozenset()
        cudnns = tuple(build.row["cudnn"] for build in builds if build.row["cudnn"])
        least, glibc = min(self.request["sms"]), self.request["glibc"]
        return (
            self.pythons.intersection(*(build.pythons for build in builds)),
            frozenset(cuda for cuda in cudas if not cudnns or has_cudnn(cudnns, cuda, least, glibc)),
        )

    def completes(self, chosen: list[Build], rest: list[list[Build]]) -> bool:
        if not rest:
            return True
        left = [[build for build in builds if all(self.room([*chosen, build]))] for builds in rest]
        left.sort(key=len)
        return any(self.completes([*chosen, build], left[1:]) for build in left[0])


@cache
def offered(package: str) -> list[Build]:
    return [build for build in BUILDS if build.package == package and build.row["variant"] != "cpu"]


@cache
def pinned(package: str, pin: str) -> list[Build]:
    """CUDA is pinned by its minor."""
    parts = 2 if package == "cuda" and (pin.count(".") < 2 or "*" in pin) else None
    return [build for build in offered(package) if allows(pin, ".".join(build.version.split(".")[:parts]))]
