"""No output shows a password or a token."""

import json

import pytest
from program_checks import APP, put

from support.binaries import library, program
from support.rig import HOME, WORK

SECRET = "Zq7*hunter$2x"
TRACE = "hunter"  # escaping may change the rest


@pytest.mark.parametrize("form", [[], ["--json"], ["--report"], ["--tree"], ["--report", "--json"]], ids=str)
def test_doctor_hides_secrets_wherever_they_are(rig, form):
    put(rig, APP, program(["libcudart.so.12"]))
    put(rig, f"{WORK}/{SECRET}/lib/libcudart.so.12", library("libcudart.so.12"))
    env = {"DB_PASSWORD": SECRET, "CUDA_HOME": f"{WORK}/{SECRET}", "NCCL_URL": f"https://me:{TRACE}@host/"}
    put(rig, f"{HOME}/.bashrc", f"export A_TOKEN='{SECRET}' PATH='$PATH' ftp_proxy=me:{TRACE}@host:21\n")
    kernel = {"argv": ["/gone/python", f"--token={TRACE}"], "env": {"API_KEY": SECRET, "LD_PRELOAD": SECRET}}
    put(rig, f"{WORK}/k/kernel.json", json.dumps(kernel))
    for done in (
        rig.berth("doctor", *form, "--", APP, "--password", f"{TRACE} {TRACE}", f"--hf-token={TRACE}", env=env),
        rig.berth("doctor", *form, f"{HOME}/.bashrc"),
        rig.berth("doctor", *form, "k"),
    ):
        assert TRACE not in done.expect(1).out + done.err, done


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--dry-run", "--", "true", "--api-key", TRACE],
        ["run", "--dry-run", "--json", "--", "env", f"HF_TOKEN={TRACE}", "true"],
        ["run", "--", f"https://me:{TRACE}@host/gone"],
        ["explain", f"CUDA error: out of memory; Authorization: Bearer {TRACE}2024"],
        ["explain", "--json", f"{'x' * 120} CUDA out of memory {SECRET}{'y' * 50}"],
        ["explain", "lib-not-on-path", "--for", f"{HOME}/.bashrc"],
        ["doctor", f"--password={TRACE}"],
        ["config"],
        ["machine"],
    ],
    ids=lambda words: " ".join(words)[:24],
)
def test_no_command_shows_a_secret(rig, words):
    put(rig, f"{HOME}/.bashrc", f"A_TOKEN={TRACE}99\nexport LD_LIBRARY_PATH=/opt/$A_TOKEN:\\$HOME\n")
    done = rig.berth(*words, env={"MY_SECRET": SECRET})
    assert done.out + done.err and TRACE not in done.out + done.err, done


def test_a_job_still_gets_its_secrets(rig):
    done = rig.berth("run", "--", "sh", "-c", 'echo "$HF_TOKEN $1"', "sh", "--token=abc", env={"HF_TOKEN": SECRET})
    assert done.expect().out == f"{SECRET} --token=abc\n"


def test_ordinary_values_are_not_taken_for_secrets(rig):
    put(rig, APP, program(["libcudart.so.11.0"]))
    env = {
        "DOCKER_HOST": "ssh://pretend@builder",
        "SSH_KEY": "/pretend/work",
        "USE_AUTH": "enabled",
        "POSTGRES_PASSWORD": "password",
        "TOKENIZERS_PARALLELISM": "libcudart",
    }
    assert rig.berth("doctor", "--tree", APP, env=env).expect(1).out == rig.berth("doctor", "--tree", APP).out
    assert "password-in-file" in rig.berth("explain", "password-in-file", env=env).expect().out
