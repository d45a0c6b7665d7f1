"""The checks' kernels and generated ones pass NVIDIA's assembler, for old and new architectures."""

import subprocess

import pytest

from support.components import component
from support.python_cases import pretend_cards, run_python


@pytest.fixture
def texts(build, tmp_path):
    subprocess.run([build / "tests/tools/write_ptx", tmp_path], check=True)
    written = sorted(tmp_path.glob("*.ptx"))
    assert written
    return written


def assemble(text, assembler, architecture, *options):
    command = [component(assembler) / "ptxas", f"--gpu-name={architecture}", *options, "-o", text.with_suffix(".cubin")]
    done = subprocess.run([*command, text], capture_output=True, text=True)
    assert done.returncode == 0 and text.name not in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("assembler", "architecture"),
    [("ptxas-old", "sm_35"), ("ptxas-old", "sm_52"), ("ptxas-new", "sm_90"), ("ptxas-new", "sm_120")],
)
def test_it_assembles(texts, assembler, architecture):
    for text in texts:
        assemble(text, assembler, architecture)


@pytest.mark.parametrize(
    ("target", "assembler", "architecture"),
    [(0, "ptxas-old", "sm_35"), (70, "ptxas-old", "sm_70"), (80, "ptxas-old", "sm_86"), (90, "ptxas-new", "sm_120")],
)
def test_generated_kernels_assemble(texts, target, assembler, architecture):
    generated = list(texts[0].parent.glob(f"{target}/*.ptx"))
    assert {text.name.split("-")[0] for text in generated} == {"map", "fold", "rows"}
    for text in generated:
        assemble(text, assembler, architecture, "-O0")


def test_driver_352_can_read_it(texts):
    for text in [*texts, *texts[0].parent.glob("0/*.ptx")]:
        version = text.read_text().split(".version")[1].split()[0]
        assert tuple(map(int, version.split("."))) <= (4, 3), text.name


ROW_PROGRAMS = """
import berth
for kind in (berth.float32, berth.float16):
    x, scale, shift = (berth.asarray(values, dtype=kind) for values in ([[1] * 64] * 3, [2] * 64, [3] * 64))
    berth.softmax(x).tolist(), (berth.layer_norm(x) * scale + shift).tolist()
"""


def test_row_programs_keep_to_their_registers(build, unsanitized, tmp_path):
    variables = pretend_cards(build, tmp_path)
    run_python(build, "-c", ROW_PROGRAMS, BERTH_BACKEND="gpu", PRETEND_PTX=str(tmp_path), **variables).expect()
    texts = list(tmp_path.glob("rows-*.ptx"))
    assert len(texts) == 4
    for text in texts:
        assemble(text, "ptxas-new", "sm_90", "--warn-on-spills", "--warning-as-error")
