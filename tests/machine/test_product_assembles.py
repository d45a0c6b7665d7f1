"""Each engine of the matrix product passes NVIDIA's assembler, for the oldest card that it is written for."""

import subprocess

from support.components import component


def test_it_assembles(build, tmp_path):
    subprocess.run([build / "tests/tools/write_product_ptx", tmp_path], check=True)
    texts = sorted(tmp_path.glob("*.ptx"))
    targets = {"0": "sm_35", "70": "sm_70", "75": "sm_75", "80": "sm_80", "90": "sm_90a"}
    assert {text.name.split("-")[0] for text in texts} == set(targets)
    for text in texts:
        target = targets[text.name.split("-")[0]]
        assembler = component("ptxas-new" if target == "sm_90a" else "ptxas-old") / "ptxas"
        command = [assembler, f"--gpu-name={target}", "-O0", "-o", text.with_suffix(".cubin"), text]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0 and text.name not in done.stderr, done.stderr
