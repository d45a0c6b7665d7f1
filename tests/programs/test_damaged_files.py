"""A cut, damaged or foreign file gets an error, and nothing that is in a file can crash or hang berth."""

import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from program_checks import AN_H100, APP, archive, assert_fails, assert_stopped, doctor_without_rig, paths_in, put

from support.binaries import as_32_bit, as_foreign, library, program
from support.fatbin import container, linked
from support.rig import WORK

ROUNDS = int(os.environ.get("BERTH_TEST_DAMAGE", "32"))
SPOILERS = {
    "empty": lambda content: b"",
    "cut in the header": lambda content: content[:40],
    "cut to a third": lambda content: content[: len(content) // 3],
    "zeroed": lambda content: bytes(len(content)),
    "32-bit": as_32_bit,
    "foreign": as_foreign,
}


def sample(**options):
    """Small, so that a random byte is likely to be one that is read."""
    flags = ["-s", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096", *options.pop("flags", [])]
    needs = {"libm.so.6": ["cos"], "libc.so.6": ["&__libc_single_threaded@GLIBC_2.32"]}
    return library("libp.so.1", ["work@V1", "&count@V2"], needs=needs, rpath="$ORIGIN", flags=flags, **options)


def scrambled(content, dice, start=0, end=None):
    changed = bytearray(content)
    for _ in range(dice.randint(1, 12)):
        at = dice.randrange(start, end or len(content))
        size = min(dice.choice([1, 1, 2, 4, 8]), len(content) - at)
        changed[at : at + size] = dice.choice([b"\xff" * size, bytes(size), dice.randbytes(size)])
    return bytes(changed)


@pytest.fixture
def examine(berth_path, tmp_path):
    """examine(NAME, CONTENTS) is doctor's report on each."""

    def one(path, content):
        path.write_bytes(content)
        path.chmod(0o755)
        return doctor_without_rig(berth_path, *AN_H100, path)

    def each(name, contents):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(one, [tmp_path / f"{number}-{name}" for number in range(len(contents))], contents))

    return each


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_spoilt_library_or_program(rig, spoil):
    put(rig, APP, program({"libp.so.1": ["work"]}, runpath="$ORIGIN"))
    path = put(rig, f"{WORK}/libp.so.1", spoil(library("libp.so.1", ["work"])))
    assert_fails(rig, "")
    assert path in rig.doctor(APP).cause("file-damaged").evidence
    assert_stopped(rig, "libp.so.1")
    rig.doctor(path).cause("file-damaged")
    put(rig, APP, spoil(program()))
    rig.doctor(APP).cause("file-damaged")


def test_a_cut_file_is_never_healthy(examine):
    dice = random.Random(1)
    jar = archive({"linux-x86_64/libp.so.1": sample()})
    for name, whole in {"libp.so.1": sample(fatbin=linked("sm_90")), "app": program(), "lib.jar": jar}.items():
        sizes = [1, 3, len(whole) - 1, *dice.sample(range(len(whole)), ROUNDS // 4)]
        for size, report in zip(sizes, examine(name, [whole[:size] for size in sizes])):
            assert [found.id for found in report.errors] == ["file-damaged"], (name, size)


def test_a_program_that_lost_only_its_end_still_runs(rig):
    put(rig, APP, program()[:-100])
    assert "cut short" in rig.doctor(APP).cause("file-damaged").summary
    assert rig.berth("run", "--", APP).expect().out == "ran\n"


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_changed_bytes_in_a_library(examine, hash_style):
    whole, dice = sample(flags=[f"-Wl,--hash-style={hash_style}"], fatbin=linked("sm_90")), random.Random(2)
    reports = examine("libp.so.1", [scrambled(whole, dice) for _ in range(ROUNDS)])
    assert any("file-damaged" in report for report in reports)


def test_changed_bytes_in_gpu_code(examine):
    fatbin, dice = linked("sm_80", "sm_90", "compute_90"), random.Random(3)
    whole = sample(fatbin=fatbin)
    start = whole.index(fatbin)
    reports = examine("libp.so.1", [scrambled(whole, dice, start, start + len(fatbin)) for _ in range(ROUNDS)])
    assert any("file-damaged" in report for report in reports)


@pytest.mark.parametrize(
    "fatbin",
    [container("sm_90")[:-8], b"junk" * 16, bytes(64), container("sm_90") + container("sm_90")[:8]],
    ids=["cut", "junk", "zeroed", "cut in a header"],
)
def test_damaged_gpu_code(examine, fatbin):
    (report,) = examine("libp.so.1", [sample(fatbin=fatbin)])
    assert "damaged GPU code" in report.cause("file-damaged").summary


def test_changed_bytes_in_a_jar(examine):
    whole, dice = archive({"META-INF/MANIFEST.MF": "A: 1\nClass-Path: b.jar\n", "libp.so": sample()}), random.Random(4)
    reports = examine("lib.jar", [scrambled(whole, dice, dice.choice([0, len(whole) - 150])) for _ in range(ROUNDS)])
    assert any("file-damaged" in report for report in reports)


def test_a_damaged_member_of_a_jar(examine):
    whole = archive({"linux/libp.so": sample(), "linux/libq.so": sample(), "linux/libr.so": sample()})
    (report,) = examine("lib.jar", [whole[:200] + bytes(50) + whole[250:]])
    assert "libp.so" in report.cause("file-damaged").facts


def test_changed_bytes_in_the_loaders_cache(rig):
    put(rig, APP, program())
    cache, dice = rig.files.path("/etc/ld.so.cache"), random.Random(5)
    whole = cache.read_bytes()
    for turn in range(ROUNDS // 4):
        cache.write_bytes(whole[: dice.randrange(len(whole))] if turn % 3 == 0 else scrambled(whole, dice, 0, 200))
        assert paths_in(rig.doctor(*AN_H100, APP))["libc.so.6"]


@pytest.mark.parametrize("name", ["bomb.jar", "bomb-1.0-py3-none-any.whl"])
def test_a_zip_bomb(examine, name):
    honest = archive({"libbig.so": bytes(40 << 20)})
    # The table of contents may lie about the size too.
    lying = honest.replace(struct.pack("<I", 40 << 20), struct.pack("<I", 4096))
    first, second = examine(name, [honest, lying])
    assert "zip bomb" in first.cause("file-damaged").summary and second.cause("file-damaged")


def test_a_loop_of_links(rig):
    put(rig, APP, program(["libp.so.1"], runpath="$ORIGIN"))
    rig.files.link(f"{WORK}/libp.so.1", "libp.so.1")
    assert_fails(rig, "libp.so.1")
    for target in (APP, f"{WORK}/libp.so.1"):
        assert "loop of links" in rig.doctor(target).cause("file-damaged").summary
    assert "loop of links" in rig.berth("run", "--", f"{WORK}/libp.so.1").expect(126).err


def test_a_pipe_is_never_waited_for(rig):
    put(rig, APP, program(["libp.so.1"], runpath="$ORIGIN"))
    for name in ("libp.so.1", "a.jar", "a.ipynb", ".bashrc"):
        os.mkfifo(rig.files.claim(f"{WORK}/{name}"), 0o755)
        assert "not a regular file" in rig.berth("doctor", f"{WORK}/{name}").expect(2).err
    assert "not a regular file" in rig.doctor(APP).cause("file-damaged").summary
