"""The statistics, as text and as JSON, of a program whose work is known."""

import json
import re

import pytest

OWN_FAILURE = 12


@pytest.fixture(params=["cpu", "gpu"])
def report(request, build, rig):
    rig.files.copy(build / "tests/tools/library_user", "/pretend/bin/library_user")

    def run(**settings):
        env = {"BERTH_BACKEND": request.param, "BERTH_VENDOR_LIBRARIES": "off", **settings}
        done = rig.run("library_user", "report", env=env).expect(OWN_FAILURE)
        return json.loads(done.out), done.err

    return run


def test_counts_are_kept_and_nothing_is_printed_unasked(report):
    figures, text = report()
    assert text == "stopping on purpose\n"
    assert (figures["schema"], figures["timed"], figures["operators"]) == (1, False, [])
    assert figures["kernels"]["run"] == 9
    assert (figures["to_device"]["count"], figures["to_device"]["bytes"]) == (1, 1024)
    assert (figures["to_host"]["count"], figures["to_host"]["bytes"]) == (1, 28)
    assert figures["memory"]["peak_held_bytes"] >= figures["memory"]["peak_used_bytes"] >= 7 * 1024
    assert figures["evictions"]["count"] == 0


def test_operators_are_timed_and_printed_after_a_failure_too(report):
    figures, text = report(BERTH_STATS="on")
    counts = {entry["name"]: entry["count"] for entry in figures["operators"]}
    seconds = [entry["seconds"] for entry in figures["operators"]]
    assert counts == {"matmul": 3, "add+tanh": 3, "copy": 1, "conv2d": 1, "max_pool2d": 1}
    assert seconds == sorted(seconds, reverse=True) and seconds[-1] > 0
    assert figures["time"]["execution_seconds"] == pytest.approx(sum(seconds), abs=1e-8)
    assert (figures["time"]["compile_seconds"] > 0) == (figures["place"] != "cpu")
    assert text.startswith(f"berth statistics for {figures['place']} ({figures['device']})\n")
    assert re.search(r"% +3  matmul \(own kernel", text) and "1, 1.0 KiB in" in text
    assert "detail" not in text and text.endswith("stopping on purpose\n")


def test_top_shortens_the_list_and_detail_adds_the_break_downs(report):
    figures, text = report(BERTH_STATS_TOP="2", BERTH_STATS_DETAIL="on")
    families = {entry["name"]: entry["count"] for entry in figures["families"] if entry["count"]}
    assert len(figures["operators"]) == 2
    assert families == {"element-wise": 4, "matrix product": 3, "convolution": 1, "pooling": 1}
    assert {entry["name"] for entry in figures["layers"]} == {"conv2d", "max_pool2d"}
    assert re.search(r"heaviest operators\n.*\n.*\n[CG]PU detail\n", text) and "DNN detail\n" in text


def test_placement_names_each_operator_its_result_and_its_route(report):
    figures, text = report(BERTH_LOG_PLACEMENT="on")
    lines = text.splitlines()
    assert len(lines) == 10 and lines[1] == f"berth: add+tanh -> f32[16, 16] on {figures['place']}"
    assert lines[0].startswith(f"berth: matmul -> f32[16, 16] on {figures['place']} (own kernel")
