"""Past each limit of docs/limits.md berth names it, and what would multiply within them ends too."""

import json
import os
import re
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import fatbin
from support.binaries import library, program

MIB, HUGE = 2**20, 2**38
ELSEWHERE = ("--driver", "580.65.06", "--gpu", "H100")
DOCTOR = ("doctor", *ELSEWHERE)
CHECK = ("submit", "--check", "job.sh")
CREATE = ("env", "create", "new", "--dry-run", *ELSEWHERE, "-r", "r.txt")
PROFILE = ("doctor", "--machine", "profile.json")
SETTINGS = ".config/berth/config.ini"
START = "#!/bin/sh\n#SBATCH -t 5\n"
LIMITS = (Path(__file__).parents[2] / "docs/limits.md").read_text()


def numbered(pattern, count):
    return "".join(pattern.replace("@", str(number)) for number in range(count))


def profile(cards):
    return json.dumps({"format": 1, "driver": {"version": "580.65.06"}, "gpus": [{"sm": 90}] * cards})


def kernel(variables):
    return json.dumps({"argv": ["/bin/true"], "env": {f"A{number}": "1" for number in range(variables)}})


def assert_names(said, limit):
    assert f"{limit}, which is berth's limit" in said, said[:2000]
    figure = re.search(r"\d+( MiB)?", limit)[0]
    assert re.search(rf"\b{figure}\b", LIMITS.replace(",", "")), f"docs/limits.md lacks {figure}"


# The file, the command, and its limit in MiB.
SIZES = {
    "settings": (SETTINGS, ("config",), 1),
    "profile": ("profile.json", PROFILE, 64),
    "start-up file": (".bashrc", (*DOCTOR, ".bashrc"), 1),
    "notebook": ("a.ipynb", (*DOCTOR, "a.ipynb"), 64),
    "kernel": ("kernel.json", (*DOCTOR, "kernel.json"), 64),
    "pom": ("pom.xml", (*DOCTOR, "pom.xml"), 4),
    "requirements": ("r.txt", CREATE, 8),
    "batch script": ("job.sh", CHECK, 16),
}


@pytest.mark.parametrize(("name", "command", "mebibytes"), SIZES.values(), ids=SIZES)
def test_a_sparse_file_is_refused_unread(capped, name, command, mebibytes):
    for size in (mebibytes * MIB + 1, HUGE):
        capped.write(name, "#" * 300, size)
        assert_names(capped.says(*command, memory=32 * MIB), f"larger than {mebibytes} MiB")


@pytest.mark.parametrize(("name", "command"), [row[:2] for row in SIZES.values()], ids=SIZES)
def test_a_device_a_pipe_and_a_loop_are_never_read(capped, name, command):
    path = capped.write(name)
    for make in (lambda: path.symlink_to("/dev/zero"), lambda: os.mkfifo(path)):
        path.unlink()
        make()
        assert "not a regular file" in capped.says(*command)
    path.unlink()
    path.symlink_to(path.name)
    # A file of settings need not be there.
    assert name == SETTINGS or re.search("loop of links|levels of symbolic links", capped.says(*command))


# The file, what makes it of a count, the command, the most, and of what.
COUNTS = {
    "cards": ("profile.json", profile, PROFILE, 256, "cards"),
    "nesting": ("profile.json", lambda n: "[" * n + "]" * n, PROFILE, 2048, "levels of nesting"),
    "variables": ("kernel.json", kernel, (*DOCTOR, "kernel.json"), 2000, "variables"),
    "assignments": (".bashrc", lambda n: numbered("A@=1\n", n), (*DOCTOR, ".bashrc"), 2000, "assignments"),
    "exports": (".bashrc", lambda n: "export" + numbered(" A@", n), (*DOCTOR, ".bashrc"), 2000, "assignments"),
    "unsets": (".bashrc", lambda n: "unset" + numbered(" A@", n), (*DOCTOR, ".bashrc"), 2000, "assignments"),
    "requirements": ("r.txt", lambda n: numbered("p@\n", n), CREATE, 10000, "requirements"),
    "parts": ("job.sh", lambda n: START + "#SBATCH hetjob\n" * (n - 1), CHECK, 128, "parts"),
    "directives": ("job.sh", lambda n: START + "#SBATCH" + " -v" * (n - 4), CHECK, 4096, "words in its directives"),
}
# These take too long to try at the limit too.
LARGE_COUNTS = {
    "lists": ("a.ipynb", lambda n: "[" + "[]," * n, (*DOCTOR, "a.ipynb"), 10**6, "lists and objects"),
    "values": ("profile.json", lambda n: "[" + "0," * n, PROFILE, 5 * 10**6, "values"),
    "lines": ("job.sh", lambda n: START + "\n" * n, CHECK, 500000, "lines"),
    "words": ("job.sh", lambda n: START + "a;" * n, CHECK, 10**6, "words"),
    "bytes": ("job.sh", lambda n: START + "#SBATCH -J " + "a" * n, CHECK, 131072, "bytes of directives"),
}


@pytest.mark.parametrize("case", [*COUNTS, *LARGE_COUNTS])
def test_a_count_is_limited(capped, case):
    name, make, command, most, things = {**COUNTS, **LARGE_COUNTS}[case]
    capped.write(name, make(most + 1))
    assert_names(capped.says(*command), f"more than {most} {things}")
    if case in COUNTS:
        capped.write(name, make(most))
        assert "berth's limit" not in capped.says(*command)


def test_includes_that_double_or_loop(capped):
    for number in range(40):
        capped.write(f"r{number or ''}.txt", f"-r r{number + 1}.txt\n" * 2)
    capped.write("r40.txt", "numpy\n")
    assert_names(capped.says(*CREATE), "more than 256 files")
    capped.write("r40.txt", "-r r.txt\n")
    assert "includes itself" in capped.says(*CREATE)
    capped.write("r.txt", "-r r1.txt\n" * 9)
    capped.write("r1.txt", "#" * MIB)
    assert_names(capped.says(*CREATE), "larger than 8 MiB")


def test_a_value_that_doubles(capped):
    capped.write(".bashrc", "A=0123456789\n" + "A=$A$A\n" * 1000)
    assert_names(capped.says(*DOCTOR, ".bashrc"), "larger than 16 MiB")
    assert "fix: If the file is sound" in capped.says(*DOCTOR, ".bashrc")


def test_a_script_that_sources_itself(capped):
    capped.write("job.sh", START + ". ./job.sh\n" * 200)
    assert "the file that it reads" in capped.says(*CHECK)


@pytest.mark.parametrize("body", ["true\n" * 2001, "echo" + " a" * 100000], ids=["commands", "words"])
def test_a_long_script_is_followed_in_part(capped, body):
    capped.write("job.sh", START + body)
    assert_names(capped.says(*CHECK), "2000 commands or 100000 words")


def test_a_long_value_is_searched_for_passwords_once(capped):
    capped.write(".bashrc", "export A=" + "://" * 300000 + "ada:word@index.example\n")
    assert "password-in-file" in capped.says(*DOCTOR, ".bashrc")


def test_a_script_with_many_variables(capped):
    capped.write("job.sh", START + "export" + numbered(" A@=1", 4100))
    assert_names(capped.says(*CHECK), "more than 4000 variables")


def test_many_dependencies_with_properties(capped):
    unused = numbered("<dependency><artifactId>${a@}</artifactId></dependency>", 30000)
    used = "<dependency><artifactId>${b}</artifactId></dependency><b>nd4j-native</b><b>other</b>"
    capped.write("pom.xml", f"<project>{unused}{used}</project>")
    assert "would use nd4j-native" in capped.says(*DOCTOR, "pom.xml")


# Each has thousands of what once took time or memory for every pair.
CROWDS = {
    "a test with many terms": START + "[[ a" + " || a" * 30000,
    "many redirections": START + "echo" + " >&2" * 30000,
    "late directives": START + "true\n" * 102 + "#SBATCH -t 5\n#SBATCH -t 6\n" * 2000,
    "substitutions": START + "echo " + '"$(' * 20000,
    "unset variables": START + "echo " + numbered("$A@", 50000),
    "defaults": START + "echo " + "${A:-" * 2000,
}


@pytest.mark.parametrize("text", CROWDS.values(), ids=CROWDS)
def test_a_crowded_script_is_judged(capped, text):
    capped.write("job.sh", text)
    assert "slurm-unavailable" in capped.says(*CHECK)


def test_an_endless_log(capped):
    with open("/dev/zero") as zeros:
        assert_names(capped.says("explain", *ELSEWHERE, stdin=zeros, memory=32 * MIB), "larger than 1024 MiB")


def test_both_ends_of_a_huge_log_are_read(capped):
    path = capped.write("log", "CUDA error 803\n", size=64 * 1024 * MIB)
    with path.open("a") as log:
        log.write("\nCUDA error 804\n")
    with path.open() as log:
        done = capped.run("explain", "--json", *ELSEWHERE, stdin=log, memory=32 * MIB)
    assert [each["line"] for each in done.json["messages"]] == ["CUDA error 803", "CUDA error 804"]
    assert "only its start and its end were read" in done.err


def test_an_endless_answer_from_slurm(capped):
    capped.write("job.sh", START)
    capped.write("bin/sbatch", "#!/bin/sh\n")
    capped.write("bin/scontrol", '#!/bin/sh\ncase "$*" in *config) exec /bin/cat /dev/zero ;; esac\n')
    capped.env["BERTH_SLURM_TIMEOUT"] = "200"
    assert_names(capped.says(*CHECK, memory=1024 * MIB), "printed more than 128 MiB")


def with_dynamic_value(content, tag, value):
    at = next(at for at in range(0, len(content), 8) if content[at : at + 16] == struct.pack("<QQ", tag, 24))
    return content[: at + 8] + struct.pack("<Q", value) + content[at + 16 :]


def stretched(content):
    """Its first segment then takes in all of a sparse file, so that addresses are offsets."""
    changed = bytearray(content)
    changed[96:112] = struct.pack("<QQ", HUGE, HUGE)
    dynamic = next(at for at in range(64, len(content), 56) if content[at] == 2)
    changed[dynamic + 16 : dynamic + 24] = content[dynamic + 8 : dynamic + 16]
    return bytes(changed)


def test_huge_tables_in_a_sparse_library(capped):
    flags = ["-Wl,--hash-style=sysv,-z,noseparate-code"]
    sound = library("liba.so", ["work"], undefined=["lost"], flags=flags)
    capped.write("liba.so", stretched(with_dynamic_value(sound, 2, HUGE // 4)), HUGE)
    assert_names(capped.says(*DOCTOR, "./liba.so"), "more than 8000000 relocations")
    tables = subprocess.check_output(["readelf", "-d", capped.write("liba.so", sound)], text=True)
    at = int(re.search(r"\(HASH\) +0x(\w+)", tables)[1], 16) + 4
    capped.write("liba.so", stretched(sound[:at] + struct.pack("<I", 2**32 - 1) + sound[at + 4 :]), HUGE)
    assert_names(capped.says(*DOCTOR, "./liba.so"), "more than 4000000 symbols")


def test_many_needed_libraries(capped):
    def needing(first, count):
        """The linker writes any number of auxiliary names, which differ from needed ones only in their tag."""
        flags = [f"-Wl,-f,{number}" for number in range(first, first + count)]
        return library("", flags=flags).replace(struct.pack("<Q", 0x7FFFFFFD), struct.pack("<Q", 1))

    capped.write("liba.so", needing(0, 4097))
    assert_names(capped.says(*DOCTOR, "./liba.so"), "more than 4096 needed libraries")
    names = [capped.write(f"lib{number}.so", needing(3000 * number, 3000)).name for number in range(3)]
    capped.write("app", program(names, runpath="$ORIGIN"))
    assert_names(capped.says(*DOCTOR, "./app"), "more than 8192 libraries")


@pytest.mark.parametrize(
    ("section", "limit"),
    [
        (fatbin.container(*(f"sm_{n}" for n in range(129))), "more than 128 kinds of GPU code for one source file"),
        (b"".join(fatbin.container(f"sm_{n}") for n in range(1025)), "more than 1024 mixes of GPU code"),
    ],
    ids=["kinds", "mixes"],
)
def test_many_kinds_of_gpu_code(capped, section, limit):
    capped.write("liba.so", library("liba.so", fatbin=section))
    assert_names(capped.says(*DOCTOR, "./liba.so"), limit)


def test_an_archive_that_claims_too_many_members(capped):
    end = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, 10**6 + 1, 10**6 + 1, 0, 1)
    place = struct.pack("<4sIQI", b"PK\6\7", 0, 1, 1)
    capped.write("a.jar", b"\0" + end + place + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2))
    assert_names(capped.says(*DOCTOR, "a.jar"), "more than 1000000 members")


def test_a_zip_bomb_is_not_unpacked(capped):
    with zipfile.ZipFile(capped.folder / "a.jar", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("liba.so", bytes(33 * MIB))
    assert "zip bomb" in capped.says(*DOCTOR, "a.jar", memory=32 * MIB)


def test_properties_and_interpreters_that_name_themselves(capped):
    pom = "<project><a>${a}${a}</a><dependency><artifactId>${a}</artifactId></dependency></project>"
    capped.write("pom.xml", pom)
    assert "none that it names is a back end" in capped.says(*DOCTOR, "pom.xml")
    capped.write("again", f"#!{capped.folder}/again\n")
    assert "again" in capped.says(*DOCTOR, "./again")


def test_each_message_has_a_clue_by_which_a_long_log_is_sifted(capped):
    rows = (Path(__file__).parents[2] / "data/messages.tsv").read_text().splitlines()[1:]
    patterns = [pattern for row in rows for pattern in row.split("\t")[1].split(" | ") if pattern != "-"]
    assert [pattern for pattern in patterns if len(pattern.partition("*")[0]) < 4] == [], "too short before a *"
    assert [pattern for pattern in patterns if pattern != pattern.lower()] == [], "not in lower case"
    with capped.write("log", "".join(f"{pattern.replace('*', ' x ')}\n" for pattern in patterns)).open() as log:
        messages = capped.run("explain", "--json", *ELSEWHERE, stdin=log).json["messages"]
    assert sum(message["count"] for message in messages) == len(patterns)
