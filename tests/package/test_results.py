"""doctor(), status() and verify(): their fields, their text and their tables."""

import html.parser

import pytest

from support.cards import H100, uuid

HOSTILE = "<script>alert(1)</script>&\"'\x1b[2J"


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def shown(python, call):
    """The text and the page, in neither of which anything is more than text."""
    text, again, source = python(f"result = {call}\n[repr(result), str(result), result._repr_html_()]")
    page = Page(source)
    assert text == again and "\x1b" not in text + source
    assert page.tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p"} and "table" in page.tags
    return text, page


def test_doctor(broken, start):
    python = start(broken, CUDA_VISIBLE_DEVICES=HOSTILE)
    text, page = shown(python, "berth.doctor()")
    assert "error: the driver's libcuda.so.1 is installed, but" in text and "import berth; berth.setup()" in text
    assert "berth.setup()\n  so: the driver's libnvidia-ml.so.1" in text
    assert text.endswith("2 errors: berth.setup() mends 1, and the rest need the fixes above.")
    assert "driver-lib-not-on-path" in page.texts and any("<script>alert(1)</script>" in cell for cell in page.texts)
    found = python("first = result.findings[0]\n[bool(result), type(first) is berth.Finding, first.fix.automatic]")
    assert found == [False, True, True]
    assert python("result.layers[0].verdict") == "ok" and "libc.so.6" in python(
        "[each.name for each in result.libraries]"
    )


def test_doctor_of_something_else(rig, start):
    python = start(rig)
    assert python("import pathlib\nberth.doctor(pathlib.Path('/pretend/bin/gpu-job')).ok")
    assert "./--help" in python.raises("ArgumentError", "berth.doctor('--help')")
    assert "'soon' is not" in python.raises("ArgumentError", "berth.doctor(probe_timeout='soon')")


def test_status(rig2, start):
    job = rig2.start("berth", "run", "--gpus", "1", "--", "sh", "-c", "echo started; cat", HOSTILE)
    job.expect("started")
    rig2.occupy(1, job.pid, 3 << 30)
    python = start(rig2)
    text, page = shown(python, "berth.status()")
    assert text.splitlines()[0].split() == ["GPU", "NAME", "MEMORY", "LOAD", "TEMP", "POWER", "STATE"]
    assert text.endswith("1 of 2 free.") and "3.0 GiB" in text
    assert any("<script>alert(1)</script>" in cell for cell in page.texts)
    cards = python("[[gpu.uuid, gpu.state, gpu.memory_total, len(gpu.leases)] for gpu in result.gpus]")
    assert cards == [[uuid(0), "free", H100.memory, 0], [uuid(1), "leased", H100.memory, 1]]
    assert python("result.gpus[1].processes[0].memory") == 3 << 30


def test_status_without_readings(rig, start):
    rig.fail("nvmlInit", 999)
    python = start(rig)
    text, _ = shown(python, "berth.status()")
    assert "? / ? GiB" in text and "gives no readings" in text
    assert python("[bool(result), result.gpus[0].memory_used]") == [False, None]


def test_status_without_a_gpu(make_rig, start):
    assert start(make_rig())("repr(berth.status())") == "This machine has no NVIDIA GPU."


def test_verify(make_rig, start):
    python = start(make_rig())
    text, page = shown(python, "berth.verify()")
    assert text.endswith("The CPU computes correctly.") and "pass" in page.texts
    first = python("first = result.checks[0]\n[bool(result), result.backend, first.name, first.figures['elements']]")
    assert first == [True, "cpu", "vector_add", 100000]
    assert python("berth.verify(backend='gpu').ok") is False
    assert "--stress" in python.raises("ArgumentError", "berth.verify(stress=-1)")


def test_verify_repairs_nothing(broken, start):
    python = start(broken)
    text, _ = shown(python, "berth.verify()")
    assert "[driver-lib-not-on-path]" in text and text.endswith("Call berth.setup() first.")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "is missing"),
        ("kill -SEGV $$", "was killed by signal 11 and gave no answer"),
        ("echo no memory >&2; exit 3", "ended with status 3 and gave no answer: no memory"),
        ("echo '{\"schema\": 2}'", "another release"),
    ],
)
def test_a_command_that_does_not_answer(rig, start, script, message):
    python = start(rig)
    command = python("berth.get_command()")
    if script:
        rig.files.write(command, f"#!/bin/sh\n{script}\n", 0o755)
    else:
        rig.files.path(command).unlink()
    assert message in python.raises("Error", "berth.status()")
