"""Fits polynomials to functions, for fit-cpu-functions and fit-gpu-functions.

Each has the fewest terms that keep its weighted error under a bound, and is fitted by Lawson's reweighted least
squares. Its coefficients are rounded one at a time, lowest first, and the rest are fitted again to make up for it.
"""

import math
import sys
from collections.abc import Callable
from decimal import Decimal, getcontext
from fractions import Fraction

getcontext().prec = 400
Curve = Callable[[Decimal], Decimal]
ONE = Decimal(1)


def series(first: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """The sum of the terms, where term n is the one before times ratio(n)."""
    total, term, n = first, first, 0
    while total + term != total:
        n += 1
        term *= ratio(n)
        total += term
    return total


def arctangent(x: Decimal) -> Decimal:
    return series(x, lambda n: -x * x * (2 * n - 1) / (2 * n + 1))


PI = 16 * arctangent(ONE / 5) - 4 * arctangent(ONE / 239)


def erf_over_x(square: Decimal) -> Decimal:
    return series(2 / PI.sqrt(), lambda n: -square * (2 * n - 1) / (n * (2 * n + 1)))


def erfc(x: Decimal) -> Decimal:
    return 1 - x * erf_over_x(x * x)


def rounded(value: Decimal, bits: int) -> Decimal:
    unit = Fraction(2) ** (math.frexp(value)[1] - bits)
    return Decimal(float(round(Fraction(value) / unit) * unit))


def dot(a: list[Decimal], b: list[Decimal]) -> Decimal:
    return sum((x * y for x, y in zip(a, b, strict=True)), Decimal(0))


def least_squares(columns: list[list[Decimal]], wanted: list[Decimal], shares: list[Decimal]) -> list[Decimal]:
    rows = []
    for column in columns:
        weighted = [value * share for value, share in zip(column, shares, strict=True)]
        rows.append([dot(weighted, other) for other in [*columns, wanted]])
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[value - row[i] * by for value, by in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def fit(name: str, curve: Curve, weight: Curve, low: float, high: float, bits: int, ulps: float) -> list[Decimal]:
    count = 160
    points = [Decimal(low + (high - low) * (1 - math.cos(math.pi * (i + 0.5) / count)) / 2) for i in range(count)]
    weights = [weight(x) for x in points]
    goal = [curve(x) * by for x, by in zip(points, weights, strict=True)]
    for terms in range(2, 25):
        columns = [[by * x**power for x, by in zip(points, weights, strict=True)] for power in range(terms)]
        shares = [ONE] * count
        for _ in range(12):
            found = least_squares(columns, goal, shares)
            errors = [abs(dot(found, [column[i] for column in columns]) - goal[i]) for i in range(count)]
            shares = [share * error / max(errors) for share, error in zip(shares, errors, strict=True)]
        coefficients, left = [], goal
        for power, column in enumerate(columns):
            coefficients.append(rounded(least_squares(columns[power:], left, shares)[0], bits))
            left = [value - coefficients[-1] * by for value, by in zip(left, column, strict=True)]
        error = float(max(map(abs, left))) * 2**bits
        if error <= ulps:
            print(f"{name}, {bits} bits: {terms} terms, within {error:.3g} ulp", file=sys.stderr)
            return coefficients
    sys.exit(f"no polynomial fits {name} in {bits} bits")
