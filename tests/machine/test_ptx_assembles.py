"""The checks' kernels, generated ones and the matrix product's pass NVIDIA's assembler, for old and new cards."""

import subprocess

import pytest

from support.components import assemble
from support.python_cases import pretend_cards, run_python


@pytest.fixture
def texts(build, tmp_path):
    subprocess.run([build / "tests/tools/write_ptx", tmp_path], check=True)
    written = sorted(tmp_path.glob("*.ptx"))
    assert written
    return written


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


def test_each_engine_of_the_product_assembles_for_its_oldest_card(build, tmp_path):
    subprocess.run([build / "tests/tools/write_product_ptx", tmp_path], check=True)
    texts = sorted(tmp_path.glob("*.ptx"))
    targets = {"0": "sm_35", "70": "sm_70", "75": "sm_75", "80": "sm_80", "90": "sm_90a"}
    assert {text.name.split("-")[0] for text in texts} == set(targets)
    for text in texts:
        target = targets[text.name.split("-")[0]]
        assemble(text, "ptxas-new" if target == "sm_90a" else "ptxas-old", target, "-O0")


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
