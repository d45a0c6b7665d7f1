"""Races berth against its peers on this machine, checks that their results agree, and prints the ratios."""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import fusion
import memory
import processes
import processor
import products
import training
import work
from race import HEADING, MissingError, Row, skip

# Those that start processes come first, while this one has no context on the card.
PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    "status": processes.status,
    "doctor": processes.doctor,
    "first-result": processes.first_result,
    "first-call": processes.first_call,
    "cpu": processor.processor,
    "allocation": memory.allocation,
    "upload": memory.upload,
    "tiny": fusion.tiny,
    "training": training.training,
    "chains": fusion.chains,
    "reductions": fusion.reductions,
    "rows": fusion.rows,
    "products": products.products,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run peers", description=__doc__)
    parser.add_argument("--only", metavar="PART,...", default=",".join(PARTS), help=", ".join(PARTS))
    parser.add_argument("--json", metavar="FILE", type=Path, help="write the rows there too, for plot.py")
    options = parser.parse_args()
    wanted = options.only.split(",")
    if unknown := [name for name in wanted if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}")
    if not (work.BUILD / "bench/libwork.so").exists():
        parser.error(f"{work.BUILD} has no benchmarks: run make, or name the build folder in BERTH_TEST_BUILD")
    try:
        if options.json:
            options.json.open("a").close()
    except OSError as error:
        parser.error(f"cannot write {options.json}: {error.strerror}")
    rows, failed = [], False
    print(HEADING, flush=True)
    for name in (name for name in PARTS if name in wanted):
        try:
            for row in PARTS[name]():
                print(row, flush=True)
                rows.append(dataclasses.asdict(row))
        except MissingError as error:
            skip(name, str(error))
        except Exception:
            print(f"FAILED: {name}\n{traceback.format_exc()}", flush=True)
            failed = True
        if options.json:
            options.json.write_text(json.dumps({"schema": 1, "rows": rows}, indent=1))
    return failed


if __name__ == "__main__":
    sys.exit(main())
