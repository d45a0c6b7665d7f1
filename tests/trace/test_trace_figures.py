"""What the injected library measures, on work that is known by construction."""

import os

import pytest

from support.jobs import wait_until
from support.tracing import kernel_counts

MIB = 1 << 20


def test_kernels_by_name_with_those_of_graphs(measure):
    document = measure("repeat 3000 kernel add 2 repeat 5 graph-kernel add 100 repeat 2 graph-kernel scale 1000")
    assert kernel_counts(document) == {"add": 3005, "scale": 2}
    assert [kernel["seconds"] for kernel in document["kernels"]] == pytest.approx([0.0065, 0.002])
    assert (document["source"], document["complete"], document["processes"]) == ("cupti", True, 1)


def test_the_first_kernel_is_timed_from_the_jobs_start(measure):
    document = measure("copy to-device 8 10 idle 200000 kernel late 10 idle -100000 kernel early 10")
    assert 0.1 < document["first_kernel_seconds"] < document["elapsed_seconds"]


def test_busy_time_is_a_union_over_streams_and_kinds_of_work(measure):
    steps = "kernel a 10000 idle -4000 stream 8 kernel b 10000 idle -1000 copy to-host 8 3000 idle 5000 memset 8 1000"
    assert measure(steps)["busy_seconds"] == pytest.approx(0.019)


def test_busy_time_is_a_union_over_processes(measure):
    running = measure.start(
        "exec 3<&0; now=$(date +%s%6N); traced-job at $now kernel a 30000 hold <&3 |"
        " (read -r _; traced-job at $((now + 20000)) kernel b 30000; echo done)"
    )
    running.expect("done")
    running.finish().expect()
    document = measure.written()
    assert document["launches"]["seconds"] == pytest.approx(0.06)
    assert document["busy_seconds"] == pytest.approx(0.05, abs=0.002)


def test_transfers_by_direction(measure):
    document = measure(
        "repeat 3 copy to-device 1000 10 copy pageable-to-device 500 20 copy to-host 300 30 copy to-pageable 70 40"
        " copy on-device 9 50 copy peer 11 60 repeat 2 memset 64 5"
    )
    seen = {
        way: (entry["count"], entry["bytes"], round(1e6 * entry["seconds"]), entry["pageable"]["bytes"])
        for way, entry in document["transfers"].items()
    }
    assert seen == {
        "to_device": (4, 3500, 50, 500),
        "to_host": (2, 370, 70, 70),
        "on_device": (1, 9, 50, 0),
        "between_devices": (1, 11, 60, 0),
    }
    assert (document["memsets"]["count"], document["memsets"]["bytes"]) == (2, 128)


@pytest.mark.parametrize(
    ("steps", "peak"),
    [
        ("alloc 1 100 alloc 2 50 free 1 alloc 3 70 failed-alloc 9999 free 77", 150),
        ("pool-alloc 1 100 free 1 pool-alloc 1 60 alloc 2 60", 120),
        ("create 5 100 map 1000 100 5 release 5 create 5 30", 130),  # mapped pages outlast their handle
        ("create 5 100 map 1000 100 5 map 2000 100 5 release 5 unmap 1000 100 alloc 1 1", 101),
        ("create 5 100 create 6 100 map 1000 100 5 map 1100 100 6 release 5 release 6 unmap 1000 200 alloc 1 150", 200),
        ("create 5 100 map 1000 100 5 unmap 1000 100 alloc 1 10 release 5 alloc 2 99", 110),
        ("map 1000 500 9 alloc 1 10", 10),  # another process's pages
        ("alloc 1 100 reset alloc 2 60", 100),
        ("pin 1000 alloc 1 10", 10),
    ],
)
def test_peak_memory(measure, steps, peak):
    assert measure(f"{steps} kernel k 1")["peak_memory_bytes"] == peak


def test_the_peak_adds_only_what_is_held_at_once(measure):
    inner = "traced-job alloc 1 100 kernel k 1"
    assert measure.script(f"{inner}; {inner}")["peak_memory_bytes"] == 100
    running = measure.start(f"exec 3<&0; traced-job alloc 1 70 kernel k 1 hold <&3 | (read -r _; {inner}; echo done)")
    running.expect("done")
    running.finish().expect()
    assert measure.written()["peak_memory_bytes"] == 170


def test_the_peak_survives_endless_allocations(measure):
    steps = "repeat 3000 alloc 1 10 alloc 2 1000 free 2 repeat 30000 alloc 1 10 kernel k 1"
    assert measure(steps)["peak_memory_bytes"] == 1010


def test_detail_counts_allocations_and_waits(measure):
    document = measure(
        "alloc 1 10 create 2 20 free 1 free 0 pin 40 repeat 2 sync 5000 kernel k 1", options=["--stats-detail"]
    )
    assert (document["allocations"]["count"], document["allocations"]["bytes"]) == (2, 30)
    assert (document["frees"]["count"], document["pinned_allocations"]["bytes"]) == (1, 40)
    assert document["synchronisations"]["count"] == 2 and document["synchronisations"]["seconds"] >= 0.01


def test_a_card_is_known_by_its_uuid_under_any_mask(measure2):
    cards = [card["uuid"] for card in measure2.rig.berth("machine").json["gpus"]]
    document = measure2.script(
        "CUDA_VISIBLE_DEVICES=0,1 traced-job kernel first 1 device 1 kernel second 1;"
        "CUDA_VISIBLE_DEVICES=1,0 traced-job kernel second 1; CUDA_VISIBLE_DEVICES=1 traced-job kernel second 1",
        options=["--gpus", "2"],
    )
    assert {gpu["uuid"]: kernel_counts(gpu) for gpu in document["gpus"]} == {
        cards[0]: {"first": 1},
        cards[1]: {"second": 3},
    }


def test_lost_records_are_counted(measure):
    document = measure("kernel k 1 drop 40 repeat 2 untimed-kernel")
    assert not document["complete"] and "42" in " ".join(document["notes"])
    assert kernel_counts(document) == {"k": 1}


def test_a_job_whose_records_are_all_lost_is_not_said_to_have_left_the_gpu_alone(measure):
    assert measure("repeat 3 untimed-kernel")["conclusions"] == []


def test_events_are_kept_only_for_a_timeline_and_up_to_a_cap(measure):
    listing = 'traced-job repeat 70 kernel k 1; traced-job repeat 70 kernel k 1; ls "$BERTH_TRACE_FOLDER"'
    assert "events" not in measure.script(listing)["outcome"].out
    document = measure.script(
        f"echo cap $BERTH_TRACE_EVENTS; export BERTH_TRACE_EVENTS=100; {listing}", options=["--trace", "trace.json"]
    )
    timeline = measure.written("trace.json")
    assert document["outcome"].values("cap") == ["1000000"] and kernel_counts(document) == {"k": 140}
    assert sum(event.get("cat") == "kernel" for event in timeline["traceEvents"]) == 100
    assert timeline["otherData"]["events_left_out"] == 40


def test_memory_and_disk_are_bounded_with_endless_names(measure):
    document = measure.script(
        "traced-job gap 1 repeat 200000 kernel a# 1 resident repeat 400000 kernel b# 1 resident"
        ' repeat 3 kernel heavy 9000; echo disk $(cat "$BERTH_TRACE_FOLDER"/record-* | wc -c)'
    )
    early, late = map(int, document["outcome"].values("resident"))
    assert late - early < 1024 and int(document["outcome"].values("disk")[0]) < MIB
    assert document["launches"]["count"] == 600003 and document["busy_seconds"] == pytest.approx(0.627)
    assert (document["kernels"][0]["symbol"], document["kernels"][0]["count"]) == ("heavy", 3)


def test_a_name_of_any_length(measure):
    assert kernel_counts(measure(f"repeat 2 kernel {'x' * 20000} 1")) == {"x" * 16383: 2}


def test_many_short_processes_share_a_few_files(measure):
    count = int(os.environ.get("BERTH_TEST_PROCESSES", "200"))
    document = measure.script(
        f'seq {count} | xargs -P 3 -I N traced-job alloc 1 10 kernel k 5 kernel kN 5; ls "$BERTH_TRACE_FOLDER"'
    )
    assert (document["processes"], document["complete"]) == (count, True)
    assert kernel_counts(document)["k"] == count and document["launches"]["count"] == 2 * count
    assert document["outcome"].out.count("record-") <= 3 and document["peak_memory_bytes"] <= 30


@pytest.mark.parametrize("signal", [9, 11])
def test_a_killed_job_keeps_its_figures(measure, signal):
    running = measure.start(f"ulimit -c 0; exec traced-job repeat 5 kernel k 10 kernel written 10 hold signal {signal}")
    running.expect("holding")
    record = measure.folders()[0] / "record-0"
    wait_until(lambda: b"written" in record.read_bytes(), "the last kernel is in the record")
    running.finish().expect(128 + signal)
    document = measure.written()
    assert kernel_counts(document) == {"k": 5, "written": 1} and not document["complete"]


def test_a_worker_that_ends_without_exit_handlers_loses_nothing(measure):
    document = measure("repeat 5 kernel k 10 quit 3", status=3)
    assert kernel_counts(document) == {"k": 5} and document["complete"]


def test_a_forked_child_counts_nothing_twice(measure):
    document = measure("alloc 1 10 kernel k 1 repeat 20 fork kernel k 1")
    assert (kernel_counts(document), document["processes"], document["complete"]) == ({"k": 2}, 1, True)


def test_a_process_that_closes_its_descriptors_keeps_its_slot(measure):
    running = measure.start(
        "exec 3<&0; traced-job kernel a 1 close hold kernel a 1 <&3 | (read -r _; traced-job kernel b 1; echo done)"
    )
    running.expect("done")
    running.finish().expect()
    assert kernel_counts(measure.written()) == {"a": 2, "b": 1}


def test_where_every_record_was_lost_the_first_kernel_is_unknown(measure):
    assert "first kernel  -\n" in measure("context drop 11")["outcome"].err
