"""The solver's answers, put to uv against the real PyPI: the pins must resolve together, on the target's glibc."""

import shutil
import subprocess

import pytest

from support.solver import solve_all

NEW = {"driver": "580.65.06", "sms": [90], "glibc": "2.39"}
CASES = [
    NEW | {"wanted": ["torch", "torchvision", "torchaudio", "cuda"]},
    NEW | {"wanted": ["torch", "jax", "cupy"]},
    NEW | {"wanted": ["torch", "tensorflow", "jax", "cupy"]},
    NEW | {"wanted": ["tensorflow==2.17", "jax"]},
    NEW | {"wanted": ["vllm"], "python": "3.12"},
    NEW | {"wanted": ["torch==2.6", "xformers", "jax", "timm"]},
    NEW | {"wanted": ["jax", "cupy"], "sms": [70]},
    NEW | {"wanted": ["jax"], "glibc": "2.17"},
    NEW | {"wanted": ["tensorflow"], "driver": "535.104.05", "sms": [80]},
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case["wanted"]))
def test_the_answer_resolves(build, tmp_path, case):
    if not shutil.which("uv"):
        pytest.skip("uv is not installed")
    [answer] = solve_all(build, [case | {"only_pypi": True}])
    wanted = [package["requirement"] for package in answer["packages"]] + answer["beside"] + answer["others"]
    (tmp_path / "wanted.txt").write_text("\n".join(wanted))
    (tmp_path / "constraints.txt").write_text("\n".join(answer["constraints"]))
    platform = "x86_64-manylinux_" + case["glibc"].replace(".", "_")
    command = ["uv", "pip", "compile", "wanted.txt", "-c", "constraints.txt", "--only-binary", ":all:"]
    command += ["--python-version", answer["python"], "--python-platform", platform, "--no-python-downloads"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert f"nvidia-cudnn-cu{answer['cuda'].split('.')[0]}=={answer['cudnn']}" in done.stdout
