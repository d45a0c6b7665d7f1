"""The model of the loader against the real one: the same libraries at the same paths, and the same verdict."""

import os
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from program_checks import AN_H100, APP, assert_fails, doctor_without_rig, paths_in, put

from support.binaries import as_32_bit, as_foreign, library, program
from support.machine import LIBRARIES
from support.rig import WORK

LAYOUTS = int(os.environ.get("BERTH_TEST_LAYOUTS", "30"))
NAMES = [f"lib{letter}.so.1" for letter in "pqrst"]
FOLDERS = [f"{WORK}/{name}" for name in ("a", "b", "c", "deep/d", "cached")] + [WORK]
LIB = f"lib/{os.uname().machine}-linux-gnu"
ENTRIES = [*FOLDERS[:4], "$ORIGIN", "${ORIGIN}/../b", "$ORIGIN/c", "$ORIGIN/..", f"{WORK}/$LIB", "a", "./deep/d/", ""]
SLOT = "@" * 200


def with_path(content, path):
    """Fills in the search path, so that one build serves many layouts."""
    return content.replace(SLOT.encode(), path.encode().ljust(len(SLOT), b"\0"))


def some_path(dice, separators=":"):
    return dice.choice(separators).join(dice.sample(ENTRIES, dice.randint(2, 5)))


def some_search(dice):
    return dice.choice([{}, {"rpath": SLOT}, {"rpath": SLOT}, {"runpath": SLOT}])


def lay_out(rig, dice):
    """Returns the environment to start the program in."""
    for folder in FOLDERS[:-1]:
        rig.files.make_folder(folder)
    for index, name in enumerate(NAMES):
        for folder in dice.sample([*FOLDERS, f"{WORK}/{LIB}", f"{WORK}/b/glibc-hwcaps/x86-64-v2"], 6):
            needs = dice.choice([NAMES[index + 1 : index + 2], NAMES[index + 2 :], NAMES[:1] if index else []])
            content = with_path(library(name, needs=needs, **some_search(dice)), some_path(dice))
            content = dice.choice([bytes] * 6 + [as_32_bit, as_foreign])(content)
            if dice.random() < 0.2:
                rig.files.link(f"{folder}/{name}", put(rig, f"{WORK}/store/{dice.getrandbits(32)}/{name}.0", content))
            else:
                put(rig, f"{folder}/{name}", content)
    needs = dice.choice([NAMES[:1], NAMES[1::-1], NAMES[::2]])
    real = put(rig, f"{dice.choice(FOLDERS)}/real", with_path(program(needs, **some_search(dice)), some_path(dice)))
    rig.files.link(APP, real)
    if dice.random() < 0.4:
        rig.search(LIBRARIES, f"{WORK}/cached", f"{WORK}/b")
    preload = dice.choice([None, None, None, NAMES[3], f"{WORK}/a/{NAMES[2]}", f"a/{NAMES[4]} {NAMES[1]}"])
    return {"LD_LIBRARY_PATH": dice.choice([None, some_path(dice, ":;"), some_path(dice)]), "LD_PRELOAD": preload}


def traced(listing):
    return set(re.findall(r"(\S+) \(0x", listing)) - {"linux-vdso.so.1"}


def spelled_alike(paths):
    return {os.path.normpath(os.path.join(WORK, path)) for path in paths}


@pytest.mark.parametrize("seed", range(LAYOUTS))
def test_a_generated_layout(rig, seed):
    env = lay_out(rig, random.Random(seed))
    starts = rig.run(APP, env=env).status == 0
    report = rig.doctor(*AN_H100, APP, env=env)
    assert starts == (not report.errors), report
    listing = rig.run(APP, env={**env, "LD_TRACE_LOADED_OBJECTS": "1"}).out
    if starts:
        assert spelled_alike(filter(None, paths_in(report).values())) == spelled_alike(traced(listing))
    else:
        missing = {entry["name"] for entry in report.json["libraries"] if not entry["path"]}
        assert re.findall(r"(\S+) => not found", listing)[0] in missing


def system_programs():
    """Each dynamic program once. The loader would not trace one that changes its user or group."""
    found = {path.resolve() for path in Path("/usr/bin").iterdir() if path.is_file() and os.access(path, os.R_OK)}
    for path in sorted(found):
        with path.open("rb") as file:
            head = file.read(4096)
        if head.startswith(b"\x7fELF\x02") and b"/ld-linux" in head and not path.stat().st_mode & 0o6000:
            yield path


def test_the_systems_programs(berth_path):
    """Every tenth, unless BERTH_TEST_ALL_PROGRAMS is set."""

    def difference(path):
        trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1"}
        loader = re.search(rb"/[\w/]+/ld-linux[\w.-]+", path.read_bytes()[:4096])[0]
        real = subprocess.run([loader, path], env=trace, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        report = doctor_without_rig(berth_path, *AN_H100, path)
        # For Python, doctor lists the packages' libraries too.
        if "not found" in real.stdout or real.stderr or path.name.startswith("python"):
            return None
        modelled = {os.path.realpath(found) for found in paths_in(report).values() if found and found[0] == "/"}
        unlike = modelled ^ set(map(os.path.realpath, traced(real.stdout)))
        return (path, unlike, report.errors) if unlike or report.errors else None

    programs = list(system_programs())[:: 1 if os.environ.get("BERTH_TEST_ALL_PROGRAMS") else 10]
    with ThreadPoolExecutor(2) as pool:
        assert programs and list(filter(None, pool.map(difference, programs))) == []


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
@pytest.mark.parametrize(
    ("wanted", "defined", "complaint"),
    [
        ("work", ["work"], None),
        ("work", ["other"], "undefined symbol: work"),
        ("&count", ["&count"], None),
        ("&count", ["other"], "undefined symbol: count"),
        ("work@V2", ["other@V1", "work@V2"], None),
        ("work", ["other@V1", "work@V2"], None),
        ("work@V2", ["work@V1"], "version `V2' not found"),
        ("work@V2", ["work@V1", "other@V2"], "undefined symbol: work, version V2"),
        ("&count@V2", ["&count@V2"], None),
        ("&count@V2", ["&count@V1", "other@V2"], "undefined symbol: count, version V2"),
    ],
)
def test_symbols_and_their_versions(rig, hash_style, wanted, defined, complaint):
    flags = [f"-Wl,--hash-style={hash_style}"]
    put(rig, APP, program({"libp.so.1": [wanted]}, runpath="$ORIGIN", flags=flags))
    put(rig, f"{WORK}/libp.so.1", library("libp.so.1", defined, flags=flags))
    if complaint:
        assert_fails(rig, complaint)
        assert re.search("V2|work|count", rig.doctor(APP).cause("abi-mismatch").evidence)
    else:
        rig.run(APP).expect()
        rig.doctor(APP).assert_clean()


@pytest.mark.parametrize(
    ("symbol", "flags", "env", "starts"),
    [
        ("gone", [], {}, True),
        ("gone", [], {"LD_BIND_NOW": "1"}, False),
        ("gone", ["-Wl,-z,now"], {}, False),
        ("gone", ["-fno-plt"], {}, False),
        ("&gone", [], {}, False),
    ],
)
def test_an_undefined_symbol_that_is_never_used(rig, symbol, flags, env, starts):
    put(rig, APP, program(["libp.so.1"], runpath="$ORIGIN"))
    put(rig, f"{WORK}/libp.so.1", library("libp.so.1", ["work"], undefined=[symbol], flags=flags))
    assert (rig.run(APP, env=env).status == 0) == starts
    assert "gone" in rig.doctor(APP, env=env).finding("abi-mismatch", "warning" if starts else "error").evidence
    rig.berth("run", "--", APP, env=env).expect(0 if starts else 125)


def test_a_weak_symbol_and_one_that_the_program_defines(rig):
    source = "__attribute__((weak)) int maybe(void); int (*hook)(void) = maybe;"
    put(rig, f"{WORK}/libp.so.1", library("libp.so.1", ["work"], undefined=["&back"], source=source))
    put(rig, APP, program({"libp.so.1": ["work"]}, runpath="$ORIGIN", source="int back;", flags=["-rdynamic"]))
    rig.run(APP).expect()
    rig.doctor(APP).assert_clean()


def test_a_file_answers_to_every_name_that_it_was_loaded_by(rig):
    put(rig, f"{WORK}/a/libp.so.1", library("libp.so.1"))
    rig.files.link(f"{WORK}/a/libp.so", "libp.so.1")
    put(rig, f"{WORK}/a/libq.so.1", library("libq.so.1", needs=["libp.so"]))
    put(rig, APP, program(["libp.so.1", "libp.so", "libq.so.1"], runpath="$ORIGIN/a"))
    rig.run(APP).expect()
    rig.doctor(APP).assert_clean()


def test_a_needed_path_with_origin_is_each_requesters_own(rig):
    for folder in "ab":
        put(rig, f"{WORK}/{folder}/lib{folder}.so", library(f"lib{folder}.so", needs=["$ORIGIN/part.so"]))
    put(rig, f"{WORK}/a/part.so", library(""))
    put(rig, APP, program(["liba.so", "libb.so"], runpath="$ORIGIN/a:$ORIGIN/b"))
    assert_fails(rig, "b/part.so")
    assert "part.so" in rig.doctor(APP).cause("library-missing").facts


def test_a_missing_preload_counts_only_where_it_is_needed_too(rig):
    env = {"LD_PRELOAD": "libgone.so.1"}
    put(rig, APP, program())
    rig.run(APP, env=env).expect()
    rig.doctor(APP, env=env).assert_no_error()
    put(rig, APP, program(["libgone.so.1"]))
    assert_fails(rig, "error while loading shared libraries", env)
    rig.doctor(APP, env=env).cause("library-missing")


def test_a_library_that_forbids_the_default_folders(rig):
    put(rig, f"{WORK}/libp.so.1", library("libp.so.1", needs=["libm.so.6"], flags=["-Wl,-z,nodefaultlib"]))
    put(rig, APP, program(["libp.so.1"], runpath="$ORIGIN"))
    assert_fails(rig, "libm.so.6")
    assert paths_in(rig.doctor(APP))["libm.so.6"] is None


def test_the_tree_says_why_each_copy_won_and_where_one_was_sought(rig):
    put(rig, APP, program(["libp.so.1"], rpath="$ORIGIN/a"))
    for folder in "ab":
        put(rig, f"{WORK}/{folder}/libp.so.1", library("libp.so.1", needs=["libgone.so.2"], runpath="/opt/gone"))
    tree = rig.berth("doctor", "--tree", APP, env={"LD_LIBRARY_PATH": f"{WORK}/b"}).expect(1).out
    assert (
        f"    libp.so.1 => {WORK}/a/libp.so.1 (RPATH of app)\n"
        f"      hides {WORK}/b/libp.so.1 (LD_LIBRARY_PATH)\n"
        "      libgone.so.2 => not found\n"
        f"        sought in {WORK}/b (LD_LIBRARY_PATH)\n"
        "        sought in /opt/gone (RUNPATH of libp.so.1)\n"
        "        sought in /etc/ld.so.cache (the loader's cache)\n"
    ) in tree
