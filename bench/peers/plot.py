"""Draws the ratios that `bench/run peers --json FILE` wrote. It needs matplotlib."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from race import MissingError, Row, need

AHEAD, SHORT, INK = "#2a7ab0", "#d9822b", "#333333"


def draw(rows: list[Row], picture: str) -> None:
    pyplot = need("matplotlib.pyplot")
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "berth", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(8, 0.9 + 0.21 * len(rows)), layout="constrained")
    for place, row in enumerate(rows):
        axes.barh(place, row.ratio - 1, left=1, height=0.6, color=SHORT if row.is_short else AHEAD)
        axes.plot([min(row.ratios), max(row.ratios)], [place, place], color=INK, linewidth=0.8)
        axes.text(1.01, place, f"{row.ratio:.2f}", transform=axes.get_yaxis_transform(), va="center")
        if row.target:
            axes.plot(row.target, place, "d", color=INK, markersize=3.5)
    ticks = [0.5, 1, 2, 3, 5, 10, 20, 50]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(rows)), [row.work for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(1, color=INK, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("the best peer's figure over berth's\nline: spread; diamond: target; orange: short of it")
    figure.savefig(picture, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 bench/peers/plot.py", description=__doc__)
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("picture", metavar="PICTURE.svg")
    options = parser.parse_args()
    try:
        rows = [Row(**row) for row in json.loads(options.file.read_text())["rows"]]
    except OSError as error:
        parser.error(f"cannot read {options.file}: {error.strerror}")
    except (ValueError, KeyError, TypeError):
        parser.error(f"{options.file} is not from `bench/run peers --json`")
    if not rows:
        parser.error(f"{options.file} has no rows: every part was skipped")
    try:
        draw(rows, options.picture)
    except (MissingError, OSError, ValueError) as error:
        parser.error(f"cannot draw {options.picture}: {error}")


if __name__ == "__main__":
    main()
