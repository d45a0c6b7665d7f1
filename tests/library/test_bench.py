"""The race against the peers: what it reports, and what it refuses to. No time is judged here."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.components import imported

PEERS = Path(__file__).resolve().parents[2] / "bench/peers"


@pytest.fixture
def race(monkeypatch):
    monkeypatch.syspath_prepend(PEERS)
    return importlib.import_module("race")


def test_a_row_holds_berth_against_its_fastest_rival_round_by_round(race):
    samples = {"berth": [1, 2, 4], "slow": [9, 9, 9], "fast": [2, 6, 4], "aside": [0.1, 0.1, 0.1]}
    row = race.row("work", samples, 2.5, beside=["aside"])
    assert (row.peer, row.ratios, row.ratio, row.others) == ("fast", [2, 3, 1], 2, {"slow": 9, "aside": 0.1})
    assert "2.00 (1.00 to 3.00)" in str(row) and "2.5 SHORT" in str(row)
    assert "SHORT" not in str(race.row("work", samples, 2, beside=["aside"]))


@pytest.mark.parametrize("error", [0.2, float("nan")])
def test_results_that_differ_are_not_timed(race, error):
    with pytest.raises(race.DisagreementError, match="berth and JAX differ"):
        race.agree("work", "JAX", error, 0.1)


def test_what_is_missing_is_skipped_by_name(make_rig, build, unsanitized, tmp_path):
    imported("numpy")
    command = [sys.executable, PEERS / "main.py", "--only", "status,cpu,chains", "--json", tmp_path / "rows.json"]
    out = make_rig().run(*command, env={"BERTH_TEST_BUILD": str(build)}).expect().out
    assert "skipped: status, as this machine has no NVIDIA GPU" in out and "skipped: chains" in out
    assert json.loads((tmp_path / "rows.json").read_text())["rows"][0]["peer"].startswith("NumPy")


def test_a_folder_is_refused_for_the_rows_before_any_race(build, tmp_path):
    command = [sys.executable, PEERS / "main.py", "--json", tmp_path]
    done = subprocess.run(command, env={"BERTH_TEST_BUILD": str(build)}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and "Is a directory" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "No such file"), ("[1", "is not from"), ("[]", "is not from"), ('{"rows": []}', "no rows")],
)
def test_the_plot_says_why_it_cannot_use_a_file(tmp_path, text, cause):
    if text:
        (tmp_path / "rows.json").write_text(text)
    command = [sys.executable, PEERS / "plot.py", tmp_path / "rows.json", tmp_path / "rows.svg"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and cause in done.stderr
