"""The checks' kernels and generated ones pass NVIDIA's assembler, for old and new architectures."""

import subprocess

import pytest

from support.components import component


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
