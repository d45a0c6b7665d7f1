"""What `run --stats` makes of a job's records: the sums, the screen and the document."""

import os
import random
import re
import time

import pytest

from support import stats_records as made
from support.cards import GIB, H100, MIB, uuid
from support.jobs import wait_until
from support.stats_records import Gpu, Record, conclusions, measure, summary_of

GEMM = b"nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT"
ALL_REDUCE = b"_Z40ncclDevKernel_AllReduce_Sum_bf16_RING_LL24ncclDevKernelArgsStorageILm4096EE"
ADD = (
    b"_ZN2at6native29vectorized_elementwise_kernelILi%dENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_"  # by width
)


def working(card=0, **more):
    return Gpu(card, **{"kernels": {GEMM: (10, 1.0)}, "spans": [(100, 101)], **more})


def test_processes_are_added_up_for_each_gpu_and_for_all(rig2):
    one = Gpu(0, {GEMM: (10, 2.0)}, [(100, 102)], [(100, GIB), (103, 0)], {made.TO_DEVICE: (2, 0.5, GIB)})
    two = Gpu(0, {GEMM: (5, 1.5), ADD % 4: (7, 0.5)}, [(101, 103)], [(102, 2 * GIB), (104, 0)])
    later = Gpu(0, levels=[(105, 2 * GIB + 1)], copies={made.TO_DEVICE: (1, 0.5, 3 * GIB)})
    other = Gpu(1, {ALL_REDUCE: (3, 1.0)}, [(90, 91)], [(90, GIB)], {made.TO_HOST: (1, 0.25, GIB)})
    before = time.monotonic()
    outcome, document = measure(rig2, [Record([one]), Record([other, two]), Record([later])], "--gpus", "2")
    took = time.monotonic() - before
    first, second = document["gpus"]
    assert (document["schema"], document["source"], document["processes"]) == (1, "cupti", 3) and document["complete"]
    assert [(gpu["index"], gpu["uuid"], gpu["leased"]) for gpu in document["gpus"]] == [(i, uuid(i), 1) for i in (0, 1)]
    assert 0 < document["elapsed_seconds"] < took and 90 - took < document["first_kernel_seconds"] < 90
    assert first["first_kernel_seconds"] - second["first_kernel_seconds"] == pytest.approx(10)
    assert [each["busy_seconds"] for each in (first, second, document)] == pytest.approx([3, 1, 4])
    assert [each["peak_memory_bytes"] for each in (first, second, document)] == [3 * GIB, GIB, 4 * GIB]
    assert first["transfers"]["to_device"]["count"] == 3
    assert document["transfers"]["to_device"]["bytes_per_second"] == pytest.approx(4 * GIB)
    assert (first["transfers"]["to_host"]["bytes"], second["transfers"]["to_host"]["bytes"]) == (0, GIB)
    assert [(kernel["name"], kernel["count"], kernel["share"]) for kernel in document["kernels"]] == [
        (f"gemm {GEMM.decode()}", 15, pytest.approx(0.7)),
        ("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", 3, pytest.approx(0.2)),
        ("elementwise<add, f32>", 7, pytest.approx(0.1)),
    ]
    assert [kernel["symbol"] for kernel in second["kernels"]] == [ALL_REDUCE.decode()]
    assert outcome.out == "" and "    3.50 s   70%       15  gemm nvjet" in outcome.err
    assert re.search(r"^  0 .* 3\.00 s .* 3\.00 GiB +4\.00 GiB 4\.00 GiB/s +-$", outcome.err, re.MULTILINE)


def test_the_summary_of_one_gpu(rig):
    copies = {made.TO_DEVICE: (4, 0.125, GIB), made.ON_DEVICE: (1, 0.001, 512 * MIB)}
    gpu = working(levels=[(1, 300 * MIB)], copies=copies, pageable={made.TO_DEVICE: (1, 0.1, GIB // 4)})
    lines = summary_of(measure(rig, [Record([gpu])])[0])
    assert re.fullmatch(r"berth statistics: .* elapsed, GPU 0 \(H100 80GB HBM3\)", lines[0])
    assert lines[1].startswith("  first kernel  after ") and lines[2].startswith("  GPU busy      1.00 s: ")
    assert lines[3:] == [
        "  peak memory   300 MiB of 79.6 GiB",
        "  to the GPU    1.00 GiB at 8.00 GiB/s, 4 copies in 125 ms, 25% pageable",
        "  to the host   nothing",
        "  within a GPU  512 MiB at 500 GiB/s, 1 copy in 1.00 ms",
        "      time share    count  1 kernel, in 10 launches",
        f"    1.00 s  100%       10  gemm {GEMM.decode()}",
    ]


def test_eight_gpus_after_days_fit_one_screen(make_rig):
    kernels = {b"k" * 100 + b"%d" % i + b"e" * 100: (987_654_321, 23456.0) for i in range(300)}
    copies = dict.fromkeys(range(4), (10**9, 99999.0, 1023 << 40))
    records = [Record([Gpu(i, kernels, [(999, 300_000)], [(1, 79 * GIB)], copies)]) for i in range(7)]
    rig = make_rig(*[H100] * 8)
    assert len(summary_of(measure(rig, records, "--gpus", "8", "--stats-top", "10")[0])) == 27
    lines = summary_of(measure(rig, records, "--gpus", "8")[0])
    assert len(lines) <= 24 and max(map(len, lines)) <= 80, "\n".join(lines)
    assert [line.split()[0] for line in lines[2:11]] == [*"01234567", "all"] and "[gpu-unused]" in lines[-3]


@pytest.mark.parametrize(("options", "count"), [((), 10), (("--stats-top", "3"), 3), (("--stats-top", "0"), 0)])
def test_the_heaviest_kernels_are_listed(rig, options, count):
    outcome, document = measure(rig, [Record([working(kernels={b"k%d" % i: (1, i) for i in range(20)})])], *options)
    expected = [f"k{19 - i}" for i in range(count)]
    assert re.findall(r" (k\d+)$", outcome.err, re.MULTILINE) == expected
    assert [kernel["name"] for kernel in document["kernels"]] == expected and document["launches"]["count"] == 20


def test_detail_adds_families_allocations_and_waits(rig):
    kernels = {GEMM: (1, 4.0), b"implicit_convolve_sgemm": (2, 3.0), ADD % 4: (3, 2.0), ALL_REDUCE: (4, 1.0)}
    records = [Record([working(kernels=kernels, calls={made.ALLOCATE: (5, 0.5, GIB), made.SYNCHRONIZE: (6, 7.0, 0)})])]
    plain, document = measure(rig, records)
    assert "family" not in plain.err and "allocations" not in document
    outcome, document = measure(rig, records, "--stats-detail")
    shares = {name: family["share"] for name, family in document["families"].items() if family["count"]}
    assert shares == pytest.approx(
        {"matrix-product": 0.4, "convolution": 0.3, "element-wise": 0.2, "communication": 0.1}
    )
    assert document["allocations"] == {"count": 5, "seconds": 0.5, "bytes": GIB}
    assert document["gpus"][0]["synchronisations"] == {"count": 6, "seconds": 7}
    rows = [" ".join(line.split()) for line in summary_of(outcome)]
    assert {"4.00 s 40% 1 matrix product", "500 ms 5 allocations, 1.00 GiB", "7.00 s 6 synchronisations"} <= set(rows)


def test_kernels_with_one_short_name_stay_apart(rig):
    _, document = measure(rig, [Record([working(kernels={ADD % 2: (1, 1.0), ADD % 4: (2, 2.0)})])], "--stats-top", "1")
    (kernel,) = document["kernels"]
    assert (kernel["name"], kernel["count"]) == ("elementwise<add, f32> #1", 2)
    assert kernel["full_name"].startswith("void at::native::vectorized_elementwise_kernel<4, ")


def test_the_jobs_text_stays_text(rig):
    names = [b"\x1b[2Jwipe\r\n\t\x07", b"\xff\xc2\x9b31m", b'%n%s"\\', "ядро\u202e".encode() * 30, b""]
    troubled = Record(troubles={made.CUPTI_FAILED: b"\x1b]0;title\x07\n" + b"x" * 200})
    outcome, document = measure(rig, [Record([working(kernels=dict.fromkeys(names, (1, 1.0)))]), troubled])
    assert re.fullmatch(r"([ -~]{1,80}\n)+", "\n".join(summary_of(outcome)) + "\n")
    assert len(document["kernels"]) == 5 and '%n%s"\\' in outcome.err


def test_a_leased_card_that_was_never_touched(make_rig):
    rig = make_rig(H100, H100, H100)
    outcome, document = measure(rig, [Record([working(1), Gpu(2)])], "--gpus", "3")
    assert [(each["id"], each["gpus"]) for each in document["conclusions"]] == [("gpu-unused", [0, 2])]
    assert summary_of(outcome)[-3:-1] == [
        "A leased GPU was never touched: GPUs 0, 2 [gpu-unused]",
        "  the job worked on 1 of its 3 GPUs",
    ]
    assert conclusions(measure(rig, [Record([working(1)])], "--no-lease")[1]) == []


@pytest.mark.parametrize("other", [Record(troubles={made.NO_CUPTI: b"none was found"}), b"", Record([working(9)])])
def test_a_card_is_not_called_untouched_while_a_process_is_unaccounted_for(rig2, other):
    assert conclusions(measure(rig2, [Record([working(0)]), other], "--gpus", "2")[1]) == []


def test_a_job_that_waited_has_its_card_and_not_the_wait(rig):
    holder = rig.hold("--gpus", "1")
    job = rig.start("berth", "run", "--gpus", "1", "--stats-json", "stats.json", "--", "true")
    wait_until(lambda: "waiting" in job.err, "it waits")
    released = time.monotonic()
    holder.finish()
    job.wait().expect()
    document = made.document_of(rig)
    assert document["elapsed_seconds"] < time.monotonic() - released and document["gpus"][0]["leased"]


def test_a_job_with_no_gpu_work(rig, make_rig):
    for machine in (rig, make_rig()):
        assert "never used the GPU" in machine.berth("run", "--stats", "--", "true").expect().err
    assert conclusions(measure(rig, [Record([Gpu()])])[1]) == ["gpu-never-used"]
    assert conclusions(measure(rig, [Record([Gpu()], finished=False)])[1]) == []
    outcome, document = measure(rig, [Record([Gpu()], dropped=11)])
    assert conclusions(document) == [] and "lost 11" in outcome.err


def test_what_is_missing_is_said(rig):
    whole = Record([working()]).pack(time.monotonic_ns(), 0)[0]
    records = [Record([working()], finished=False), whole[:-1], Record(troubles={made.NO_CUPTI: b"none was found"})]
    outcome, document = measure(rig, records)
    assert document["launches"]["count"] == 10 and not document["complete"] and len(document["notes"]) == 3
    for words in ("none was found", "damaged", "last second"):
        assert words in outcome.err


def test_damaged_records_still_give_a_summary(rig):
    generator = random.Random(1)
    gpu = working(levels=[(1, GIB)], copies={0: (1, 1.0, GIB)}, kernels={ADD % 4: (1, 1.0), ALL_REDUCE: (1, 1.0)})
    whole = Record([gpu]).pack(time.monotonic_ns(), 0)[0]
    records = [whole[:length] for length in range(0, len(whole), 97)]
    for _ in range(int(os.environ.get("BERTH_TEST_DAMAGE", "500"))):
        damaged, at = bytearray(whole), generator.choice([*range(0, 88, 8), *range(1616, len(whole), 8)])
        damaged[at : at + 8] = generator.choice([b"\xff" * 8, bytes(8), generator.randbytes(8)])
        records.append(bytes(damaged))
    outcome, document = measure(rig, records, "--stats-detail", "--trace", "trace.json")
    assert document["launches"]["count"] and not document["complete"] and "damaged" in outcome.err
    assert made.document_of(rig, "trace.json")["traceEvents"]


def test_the_documents_command_keeps_no_secret(rig):
    rig.berth("run", "--stats-json", "stats.json", "--", "true", "--api-key", "hunter2hunter2").expect()
    assert made.document_of(rig)["command"] == ["true", "--api-key", "***"]


def test_the_settings_ask_for_it_and_are_handed_on(rig):
    show = ("--", "sh", "-c", "echo $BERTH_STATS/$BERTH_STATS_TOP/$BERTH_STATS_DETAIL/${CUDA_INJECTION64_PATH:+traced}")
    assert rig.berth("run", "--stats", "--stats-top", "3", "--stats-detail", *show).out == "on/3/on/traced\n"
    assert "berth statistics" in rig.berth("run", *show, env={"BERTH_STATS": "on"}).err
    assert "berth statistics" in rig.berth("run", "--stats-detail", *show).err
    unasked = rig.berth("run", "--stats-top", "3", *show)
    assert (unasked.out, unasked.err) == ("/3//\n", "")


def test_beside_another_profiler_there_is_one_line(rig):
    outer = rig.berth("run", "--stats-json", "stats.json", "--", "true", env={"CUDA_INJECTION64_PATH": "/nsys.so"})
    assert re.fullmatch(r"berth: no statistics, because .*\n", outer.expect().err)
    assert (made.document_of(rig)["source"], made.document_of(rig)["busy_seconds"]) == ("none", None)
    inner, document = measure(rig, [Record([working()], troubles={made.OTHER_PROFILER: b"the job has a profiler"})])
    assert inner.err == "berth: no statistics, because the job has a profiler\n" and conclusions(document) == []


def test_the_summary_starts_on_a_line_of_its_own(rig):
    assert "50%\nberth statistics" in rig.berth("run", "--stats", "--", "sh", "-c", "printf 50%% >&2").expect().err


def test_a_job_that_failed_early_is_not_told_to_move_its_work(rig):
    failed, passed = (rig.berth("run", "--stats", "--", command).err for command in ("false", "true"))
    assert "never used the GPU" in failed and "made it fail" in failed and "moving its work" not in failed
    assert "moving its work" in passed
