"""Debian's plans before the real apt, in simulation, with private sources, lists and status. Nothing is installed."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from support.distribution import KEY, Distribution, files_written
from support.sandbox import HOST


def output(*words):
    done = subprocess.run(words, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def mirror():
    if "ID=debian\n" not in Path("/etc/os-release").read_text():
        pytest.skip("this needs Debian's apt and its key")
    addresses = output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    return next(address.rstrip("/") for address in addresses if address.endswith("/debian/"))


def private_apt(folder, mirror, codename, added):
    """The options that keep apt to this folder, after it has fetched its lists there."""
    sources = f"deb [signed-by={KEY}] {mirror} {codename} main\n" + added.replace(
        "http://deb.debian.org/debian", mirror
    )
    (folder / "sources.list").write_text(sources)
    (folder / "status").touch()
    (folder / "lists/partial").mkdir(parents=True)
    private = [f"-oDir::Etc::SourceList={folder}/sources.list", "-oDir::Etc::SourceParts=-", f"-oDir::Cache={folder}"]
    private += ["-oDir::Cache::srcpkgcache=lists.bin"]
    private += [f"-oDir::State::Lists={folder}/lists", f"-oDir::State::status={folder}/status"]
    output("apt-get", *private, "update")
    return private


def current_kernel(private):
    image = "linux-image-" + output("dpkg", "--print-architecture").strip()
    return output("apt-cache", *private, "depends", image).split("Depends: linux-image-")[1].split()[0]


@pytest.mark.parametrize(("release", "codename"), [("12", "bookworm"), ("13", "trixie")])
def test_apt_accepts_the_plans(berth_path, tmp_path, mirror, release, codename):
    def plan(*flags):
        return json.loads(output(berth_path, "driver", "plan", "--json", f"--system=debian:{release}", *flags))

    private = private_apt(tmp_path, mirror, codename, "".join(files_written(plan("--gpu=A100")).values()))
    kernel = current_kernel(private)
    cases = [
        (["--gpu=A100"], "nvidia-kernel-dkms"),
        (["--gpu=RTX 4090", "--desktop=on", "--secure-boot=on"], "nvidia-kernel-dkms"),
        (["--gpu=H100", "--flavour=open"], "nvidia-open-kernel-dkms"),
        *([(["--gpu=K80"], "nvidia-tesla-470-kernel-dkms")] if release == "12" else []),
    ]
    for flags, module in cases:
        answer = plan(*flags, "--kernel", kernel)
        (simulation,) = [step["simulation"] for step in answer["steps"] if step["simulation"]]
        assert "--simulate" in simulation
        lines = [line.split() for line in output(simulation[0], *private, *simulation[1:]).splitlines()]
        versions = {words[1]: words[2] for words in lines if words[:1] == ["Inst"]}
        assert [name for name in versions if name.endswith("kernel-dkms")] == [module]
        assert versions[module].startswith(f"({answer['branch']}.")
        for part in ("cuda1", "ptxjitcompiler1", "-ml1", "-smi", "nvidia-modprobe", "linux-headers-"):
            assert any(part in name for name in versions), part
        assert answer["branch"] < 500 or any("nvvm" in name for name in versions)


@pytest.mark.parametrize(
    ("installed", "wish", "status", "word"),
    [
        ("nvidia-tesla-470-driver nvidia-tesla-470-smi", "--branch=535", 0, "nvidia-tesla-470-kernel-dkms"),
        ("nvidia-driver nvidia-smi libcuda1", "--flavour=open", 0, "nvidia-kernel-dkms"),
        ("nvidia-driver nvidia-smi nvidia-cuda-dev", "--branch=580", 1, "nvidia-cuda-dev"),
    ],
)
def test_the_rehearsal_of_a_replacement(rig, as_root, tmp_path, mirror, installed, wish, status, word):
    """In the pretend machine, whose stand-in hands the simulations, and nothing else, to the real apt."""
    added = f"deb [signed-by={KEY}] {mirror} bookworm contrib non-free non-free-firmware\n"
    private = private_apt(tmp_path, mirror, "bookworm", added)
    old = output("apt-get", *private, "--simulate", "install", *installed.split())
    names = [line.split()[1] for line in old.splitlines() if line.startswith("Inst ")]
    records = output("apt-cache", *private, "show", "--no-all-versions", *names)
    system = Distribution(rig, "debian").bare()
    system.has_headers()
    rig.files.write("/var/lib/dpkg/status", records.replace("\nVersion:", "\nStatus: install ok installed\nVersion:"))
    # NVIDIA's own repository is not at hand.
    system.when("*pinning*) ;; *--simulate*", f'exec {HOST}/usr/bin/apt-get {shlex.join(private[:-1])} "$@"')
    result = rig.berth("driver", "install", "--yes", "--json", wish).expect(status).json
    assert word in result["error" if status else "remove"]
