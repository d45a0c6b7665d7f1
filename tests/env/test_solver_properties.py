"""Thousands of seeded machines and requests, judged by a second reading of the rules."""

import random
import re

import pytest

from support.solver import solve_all

pytest.importorskip("packaging")

from support.solver_rules import CUDAS, GPUS, ORDER, Rules, allows, has_cudnn, level, numbers, offered, parsed

pytestmark = pytest.mark.usefixtures("unsanitized")

COUNT = 2000
DRIVERS = [row["paired_driver"] for cuda, row in CUDAS.items() if cuda != (11, 0)]
SMS = [sm for sm, row in GPUS.items() if row["last_driver_branch"]]
ORIGINS = {"conda-forge": "conda-forge", "source": "source", "toolkit": "site"}


def random_request(seed):
    chance = random.Random(seed)
    modern = chance.random() < 0.7
    wanted = []
    for name in chance.sample(ORDER + ORDER[:3], chance.choice([1, 1, 1, 2, 2, 3])):
        version = chance.choice(offered(name)).version
        series = ".".join(version.split(".")[:2])
        pin = chance.choice(["", "", "", f"=={series}.*", f"<={series if name == 'cuda' else version}"])
        if not any(re.match(rf"{name}\b(?!-)", text) for text in wanted):
            wanted.append(name + pin)
    return {
        "wanted": wanted,
        "driver": chance.choice(DRIVERS[-15:] if modern else DRIVERS),
        "sms": chance.sample(SMS[7:] if modern else SMS, chance.choice([1, 1, 1, 2])),
        "glibc": chance.choice(["2.12", "2.17", "2.27", "2.28", "2.31", "2.35", "2.39", "2.39"]),
        "python": chance.choice([None] * 9 + ["2.7", "3.6", "3.8", "3.10", "3.11", "3.12", "3.14"]),
        "conda": chance.random() < 0.1,
        "only_pypi": chance.random() < 0.2,
        "brief": True,
    }


@pytest.fixture(scope="module")
def cases(build):
    requests = [random_request(seed) for seed in range(COUNT)]
    return [(Rules(asked), answer) for asked, answer in zip(requests, solve_all(build, requests), strict=True)]


def chosen_builds(rules, answer):
    """The rows that the answer names, among those that fit the machine."""
    builds = []
    for package in answer["packages"]:
        origin = ORIGINS.get(package["from"], "pytorch" if package["index"] else "pypi|https:.*")
        builds += [
            build
            for build in rules.fitting[package["name"]]
            if build.version == package["version"]
            and build.row["variant"] in (package["variant"], "*")
            and re.fullmatch(origin, build.row["from"])
            and (not answer["python"] or numbers(answer["python"]) in build.pythons)
        ][:1]
    return builds


def test_no_answer_breaks_a_rule(cases):
    solved = [(rules, answer) for rules, answer in cases if answer["ok"]]
    assert len(solved) > COUNT / 4
    for rules, answer in solved:
        builds, request = chosen_builds(rules, answer), rules.request
        assert [build.package for build in builds] == rules.packages, request
        pythons, cudas = rules.room(builds)
        assert numbers(answer["cuda"]) in cudas, request
        assert numbers(answer["python"]) in pythons if answer["python"] else rules.packages == ["cuda"], request
        cudnns = [build.row["cudnn"] for build in builds if build.row["cudnn"]]
        if cudnns and not request["conda"]:
            assert all(allows(each, answer["cudnn"]) for each in cudnns), request
            exact = (f"=={answer['cudnn']}",)
            assert has_cudnn(exact, numbers(answer["cuda"]), min(request["sms"]), request["glibc"]), request


def has_early_driver(request):
    return any(level(request["driver"]) < numbers(GPUS[sm]["first_cuda"]) for sm in request["sms"])


def test_a_driver_older_than_a_gpu_is_noted_and_never_suggested(cases):
    for rules, answer in cases:
        is_noted = any("probably does not drive" in note for note in answer["notes"])
        assert is_noted == has_early_driver(rules.request), rules.request
        if any(change["kind"] == "driver" for change in answer["changes"]):
            assert not has_early_driver(changed(rules.request, answer["changes"])), rules.request


def is_second_choice(rules, build):
    """These lose to an older version: a build from source, and an nvcc whose PTX the driver would refuse."""
    is_ahead = build.package == "cuda" and numbers(build.row["cuda"]) > level(rules.request["driver"])
    return (
        build.row["from"] == "source"
        or is_ahead
        or (build.row["cuda"] in ("11.4", "12.3", "12.5") and build.package == "cuda")
    )


def test_no_newer_choice_fitted(cases):
    for rules, answer in cases:
        if not answer["ok"] or rules.request["conda"]:
            continue
        builds = chosen_builds(rules, answer)
        for place, chosen in enumerate(builds):
            newer, *rest = [
                [
                    build
                    for build in rules.fitting[other.package]
                    if not is_second_choice(rules, build) or (other is not chosen and build is other)
                ]
                for other in builds[place:]
            ]
            newer = [build for build in newer if parsed(build.version) > parsed(chosen.version)]
            assert not rules.completes(builds[:place], [newer, *rest]), (rules.request, chosen.package)


def test_nothing_is_refused_that_could_be_had(cases):
    refused = [rules for rules, answer in cases if not answer["ok"]]
    assert len(refused) > COUNT / 10
    for rules in refused:
        assert not rules.completes([], list(rules.fitting.values())), rules.request


def changed(request, changes):
    request = dict(request)
    for change in changes:
        kind, subject, value = change["kind"], change["subject"], change["value"]
        if kind in ("pin", "drop"):
            kept = [text for text in request["wanted"] if re.match(r"[a-z-]+", text)[0] != subject]
            request["wanted"] = kept + [value] * (kind == "pin")
        elif kind == "gpu":
            request["sms"] = [sm for sm in request["sms"] if f"sm_{sm}" != subject]
        else:
            flags = {"index": {"only_pypi": False}, "source": {"conda": False}, "cpu": {"cpu": True}}
            request |= flags.get(kind, {kind: value})
    return request


def test_each_suggested_change_solves_and_has_nothing_to_spare(build, cases):
    refused = [(rules.request, answer["changes"]) for rules, answer in cases if not answer["ok"]]
    for request, changes in refused:
        assert changes or not is_mendable(request), request
    mended = [changed(request, changes) for request, changes in refused if changes]
    for request, answer in zip(mended, solve_all(build, mended), strict=True):
        assert answer["ok"], request
    lesser = [
        (request["driver"], changed(request, [other for other in changes if other is not change]))
        for request, changes in refused
        for change in changes
        if len(changes) > 1
    ]
    for driver, request in lesser:
        if not request.get("cpu") and (request["driver"] == driver or not has_early_driver(request)):
            rules = Rules(request)
            assert not rules.completes([], list(rules.fitting.values())), request


def is_mendable(request):
    """These have no build for the CPU, so for some cards no change helps."""
    return any(re.match(r"[a-z-]+", text)[0] not in ("cupy", "vllm", "flash-attn") for text in request["wanted"])
