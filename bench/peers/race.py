"""Times berth and its peers in turns, and turns the times into a row of the table."""

from __future__ import annotations

import importlib
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Samples = dict[str, list[float]]


class MissingError(Exception):
    """Something that a part cannot do without is not on this machine."""


class DisagreementError(Exception):
    """berth and a peer gave different results, so their times mean nothing."""


@dataclass
class Row:
    """`ratios` has the peer's figure over berth's for each round: above 1, berth is ahead."""

    work: str
    peer: str
    unit: str
    ours: float
    theirs: float
    ratios: list[float]
    target: float | None
    others: dict[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def is_short(self) -> bool:
        return self.target is not None and round(self.ratio, 2) < self.target

    def figure(self, value: float) -> str:
        if self.unit != "s":
            return f"{value:.3f}{self.unit}"
        scale, name = next((pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "us")) if value >= pair[0]), (1e-9, "ns"))
        return f"{value / scale:.{2 if value < 10 * scale else 1 if value < 100 * scale else 0}f} {name}"

    def __str__(self) -> str:
        target = "" if self.target is None else f"{self.target:g}{' SHORT' if self.is_short else ''}"
        others = ", ".join(f"{name} {self.figure(value)}" for name, value in self.others.items())
        spread = f"({min(self.ratios):.2f} to {max(self.ratios):.2f})"
        return (
            f"{self.work:<50}{self.figure(self.ours):>9}  {self.peer:<23}{self.figure(self.theirs):>9}"
            f"{self.ratio:7.2f} {spread:<17}{target:<11}{others}"
        ).rstrip()


HEADING = f"{'work':<50}{'berth':>9}  {'fastest peer':<32}{'ratio':>7} {'(spread)':<17}{'target':<11}others"


def skip(name: str, reason: str) -> None:
    print(f"skipped: {name}, as {reason}", flush=True)


def need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingError(f"this Python has no {error.name or module}") from None


def optional(module: str) -> Any:
    """The module, or None with a line that names it."""
    try:
        return need(module)
    except MissingError as error:
        skip(module, str(error))
        return None


def in_turns(measures: Mapping[str, Callable[[], float]], rounds: int) -> Samples:
    """Each round has another starter, so that none always meets a card that is hot or a cache that is cold."""
    names = list(measures)
    samples: Samples = {name: [] for name in names}
    for number in range(rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            samples[name].append(measures[name]())
    return samples


def race(runners: Mapping[str, Callable[[int], object]], repeats: int, rounds: int = 9) -> Samples:
    """A runner does the work so many times and waits for it. Gives the seconds for one, after a round to warm up."""

    def timed(runner: Callable[[int], object]) -> Callable[[], float]:
        def measure() -> float:
            started = time.perf_counter()
            runner(repeats)
            return (time.perf_counter() - started) / repeats

        return measure

    measures = {name: timed(runner) for name, runner in runners.items()}
    in_turns(measures, 1)
    return in_turns(measures, rounds)


def row(work: str, samples: Samples, target: float | None, beside: Sequence[str] = (), unit: str = "s") -> Row:
    """Holds "berth" against the best of the rest. Those in `beside` are only reported."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    rivals = [name for name in samples if name != "berth" and name not in beside]
    if not rivals:
        raise MissingError(f"{work} has no peer here")
    peer = min(rivals, key=lambda name: medians[name])
    ratios = [theirs / ours for ours, theirs in zip(samples["berth"], samples[peer])]
    return Row(work, peer, unit, medians.pop("berth"), medians.pop(peer), ratios, target, medians)


def agree(work: str, peer: str, error: float, tolerance: float) -> None:
    if not error <= tolerance:
        raise DisagreementError(f"{work}: berth and {peer} differ by {error:.3g}, and {tolerance:g} is allowed")
