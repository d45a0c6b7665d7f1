"""Each kind of file that users write, saved in each way: the clean file's result, or the cause."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

NODE = ("--driver", "550.54.14", "--gpu", "A100")
SETTINGS, TABLE = ".config/berth/config.ini", ".config/berth/tables/Site.TSV"

WAYS = {
    "clean": str.encode,
    "CRLF and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "PowerShell's UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "blank lines, no last newline": lambda text: ("\n \t\n" + text.replace("\n", " \n\n")).rstrip().encode(),
}


@pytest.fixture
def berth(berth_path, tmp_path):
    """berth(FILE, CONTENT, ARGUMENT...) saves the file, which is stdin too, in a home with only Python and bash."""
    (tmp_path / "bin").mkdir()
    for program in ("python3", "bash"):
        (tmp_path / "bin" / program).symlink_to(f"/usr/bin/{program}")

    def run(file, content, *arguments):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_bytes(content)
        env = {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin"), "PIP_NO_INDEX": "1"}
        command = [berth_path, arguments[0], "--json", *arguments[1:]]
        return json.loads(subprocess.run(command, input=content, capture_output=True, cwd=tmp_path, env=env).stdout)

    return run


def settings(berth, content):
    document = berth(SETTINGS, content, "config")
    return document.get("error") or {each["name"]: each["value"] for each in document["settings"] if each["origin"]}


def plan(berth, file, content, *arguments):
    document = berth(file, content, "env", "create", "x", "--dry-run", *NODE, *arguments)
    return document.get("error") or [each["requirement"] for each in document["packages"]]


def profile(berth, content):
    document = berth("node.json", content, "doctor", "--machine", "node.json", "/bin/true")
    if "error" in document:
        return document["error"]
    machine = document["machine"]
    return [machine["hostname"], machine["glibc"], machine["driver"]["module"], machine["gpus"][0]["memory"]]


def notebook(berth, content):
    findings = berth("a.IPYNB", content, "doctor", *NODE, "a.IPYNB")["findings"]
    return [each["subject"] for each in findings if each["severity"] == "error"]


def log(berth, content):
    document = berth("log", content, "explain", *NODE, "--for", "/bin/true", "-")
    return document.get("error") or [each["line"] for each in document["messages"]]


PROFILE = '{"format": 1, "hostname": "né",\n"glibc": "2.39", "driver": {"version": "535.104.05", "module": "open"},\n'
PROFILE += '"gpus": [{"sm": 80, "memory": 1024}]}\n'
NOTEBOOK = '{"cells": [],\n"metadata": {"kernelspec": {"name": "né"}}}\n'
MANIFEST = (Path(__file__).parents[1] / "promises/formats/manifest-1.json").read_text()
NO_IMAGE = "no kernel image is available for execution on the device"

KINDS = {
    "settings": (settings, "precision = double\n# é\noutput = é.log\n", {"precision": "double", "output": "é.log"}),
    "requirements": (
        lambda berth, content: plan(berth, "r.txt", content, "-r", "r.txt"),
        "torch==2.5.1\n# é\ntorchvision\n",
        ["torch==2.5.1", "torchvision==0.20.1"],
    ),
    "table": (
        lambda berth, content: plan(berth, TABLE, content, "torch"),
        "package\tnote\tversions\tvariant\ntorch\té\t2.99.0\tcu124\n",
        ["torch==2.99.0"],
    ),
    "manifest": (
        lambda berth, content: berth("m", content, "env", "create", "x", "--dry-run", *NODE, "--from", "m")["cuda"],
        MANIFEST,
        json.loads(MANIFEST)["cuda"],
    ),
    "profile": (profile, PROFILE, ["né", "2.39", "open", 1024]),
    "notebook": (notebook, NOTEBOOK, ["né"]),
    "log": (log, f"é: CUDA error 803\nfine\n{NO_IMAGE}\n", ["é: CUDA error 803", NO_IMAGE]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_of_saving_gives_the_clean_result(berth, kind):
    read, text, wanted = KINDS[kind]
    assert {way: read(berth, save(text)) for way, save in WAYS.items()} == dict.fromkeys(WAYS, wanted)


# A kind, a file as a person typed it, and its result or a part of the refusal.
TYPED = [
    (
        "settings",
        "\tPRECISION\t=\tDouble\nDevice_Limit:\xa06\xa0GB\xa0",
        {"precision": "double", "device-limit": "6 GB"},
    ),
    ("settings", "stats = on#why\noutput = run#1.log # why", {"stats": "on", "output": "run#1.log"}),
    ("settings", 'output = "a #1 ; b" ; why\nerror = it\'s # why', {"output": "a #1 ; b", "error": "it's"}),
    ("settings", 'sbatch = "--a" --comment="b ; c"', {"sbatch": '"--a" --comment="b ; c"'}),
    ("settings", "module = cuda\nmodule = gcc", {"module": "cuda gcc"}),
    ("settings", "precision = double".encode("utf-32"), "is not a text file in UTF-8, UTF-16 or Latin-1"),
    ("requirements", "\tTorch\t==\xa02.5.1\xa0\t# why", ["torch==2.5.1"]),
    ("requirements", "# nothing yet\n", "r.txt names no package"),
    ("table", 'Package\tVERSIONS\tVariant\tFrom\t\n"Torch"\t2.99.0\xa0\tCU124\tPyPI\t\n\t\t\t', ["torch==2.99.0"]),
    ("table", "# Format: 2\npackage\tversions\tvariant", "only tables of format 1"),
    ("table", "package;versions;variant", "tabs must separate the columns"),
    ("profile", PROFILE.upper().replace("1024", "1024.0"), ["NÉ", "2.39", "open", 1024]),
    ("profile", PROFILE.replace("1024", '"40G"'), ["né", "2.39", "open", 40 << 30]),
    ("profile", PROFILE.replace("1024", '"plenty"'), ["né", "2.39", "open", None]),
    ("profile", PROFILE.replace("open", "closed"), ["né", "2.39", "proprietary", 1024]),
    ("profile", PROFILE.replace("open", "opne"), ["né", "2.39", None, 1024]),
    ("profile", f"srun: job 7 queued\n{PROFILE}", "is not valid JSON: line 1"),
    ("notebook", NOTEBOOK.replace("né", r"\ud83d\ude00").replace("[]", r'["\ud83d", "\ude00"]'), ["😀"]),
    ("log", f"\x1b[38:5:1mno kernel\x1b(B\x1b[m\t image\xa0{NO_IMAGE[16:]}", [NO_IMAGE]),
    ("log", f"no \x1b]8;;file:///a\x1b\\kernel\x1b]8;;\a {NO_IMAGE[10:]}", [NO_IMAGE]),
    ("log", rf"no #033[1mkernel\u001b[0m image^[[K{NO_IMAGE[15:]}", [NO_IMAGE]),
    ("log", " 3%|█ | 1/9\r12: [rank3]:[12:00:03] CUDA error 803", ["12: [rank3]:[12:00:03] CUDA error 803"]),
    ("log", "上 couldn\u2019t find libnvidia-ml.so".encode("utf-16"), ["上 couldn't find libnvidia-ml.so"]),
    ("log", b"begun\n" + NO_IMAGE.encode("utf-16-le"), [NO_IMAGE]),
    ("log", "ERROR 03-15 [cuda.py:9] a\nERROR 2/9 cuda\ncuda error: 100%|██|", "no line of that log is a GPU error"),
    ("log", gzip.compress(NO_IMAGE.encode()), "compressed: zcat FILE | berth explain -"),
]


@pytest.mark.parametrize(("kind", "text", "wanted"), TYPED, ids=[row[0] for row in TYPED])
def test_what_people_type(berth, kind, text, wanted):
    result = KINDS[kind][0](berth, text)
    assert isinstance(result, str) and wanted in result if isinstance(wanted, str) else result == wanted, result


def test_a_logs_name_is_not_taken_for_its_text(berth):
    assert berth("slurm-7.out", NO_IMAGE, "explain", "slurm-7.out")["error"].endswith("berth explain - < slurm-7.out")


# A shell and sbatch do not read these as berth can, so berth names the cause, and its fix gives the clean file.
CAUSES = {
    "CRLF": (lambda text: text.replace("\n", "\r\n").encode(), "DOS line ends"),
    "CR": (WAYS["CR"], "carriage returns"),
    "mark": (lambda text: text.encode("utf-8-sig"), "byte-order mark"),
    "UTF-16": (WAYS["PowerShell's UTF-16"], "UTF-16"),
    "UTF-16 with no mark": (WAYS["UTF-16 with no mark"], "UTF-16"),
    "no-break space": (lambda text: text.replace(" ", "\xa0").encode(), "no-break space in line 1"),
}
READ_BY_OTHERS = {
    "-a b.bashrc": ("export CUDA_HOME=/usr\nexport A=é\n", ("doctor", *NODE), CAUSES),
    "-a b.slurm": ("#!/bin/bash\n#SBATCH -t 5\necho é\n", ("submit", "--check", *NODE), list(CAUSES)[:-1]),
    "-a b.py": ("#!/usr/bin/env python3\nprint(1)\n", ("doctor", *NODE), ["CRLF", "mark"]),
}


@pytest.mark.parametrize(("file", "way"), [(file, way) for file, row in READ_BY_OTHERS.items() for way in row[2]])
def test_what_its_own_reader_would_misread_is_named_and_mended(berth, tmp_path, file, way):
    (text, command, _), (save, cause) = READ_BY_OTHERS[file], CAUSES[way]
    (tmp_path / file).touch(0o755)
    named = [each for each in berth(file, save(text), *command, f"./{file}")["findings"] if cause in each["summary"]]
    assert [each["severity"] for each in named] == ["error"]
    subprocess.run(["bash", "-c", named[0]["fix"]["command"]], cwd=tmp_path, check=True)
    assert (next(tmp_path.glob("*.utf8"), None) or tmp_path / file).read_bytes() == text.encode()


def test_a_folder_in_a_latin1_start_up_file_keeps_its_bytes(berth, tmp_path):
    text = "\texport\tLD_LIBRARY_PATH=/opt/café/stubs".encode("latin-1")
    [stub] = berth(".bashrc", text, "doctor", *NODE, ".bashrc")["findings"]
    assert stub["id"] == "wrong-libcuda" and "/opt/caf\ufffd/stubs" in stub["summary"]
