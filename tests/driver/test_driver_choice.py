"""The branch, flavour and packages for machines that flags describe."""

import json
import subprocess

import pytest

from support.distribution import commands


@pytest.fixture
def plan(berth_path):
    def ask(system, gpus, *flags, status=0):
        words = [berth_path, "driver", "plan", "--json", "--system", system, *flags]
        done = subprocess.run(words + [f"--gpu={gpu}" for gpu in gpus.split(",")], capture_output=True, text=True)
        assert status is None or done.returncode == status, done
        return json.loads(done.stdout)

    return ask


@pytest.mark.parametrize(
    ("system", "gpus", "branch", "flavour", "source", "package"),
    [
        ("ubuntu:24.04", "H100", 595, "open", "distribution", "linux-modules-nvidia-595-server-open-generic"),
        ("ubuntu:22.04", "V100,A100", 580, "proprietary", "distribution", "nvidia-utils-580-server"),
        ("ubuntu:22.04", "K80,A100", 470, "proprietary", "distribution", "nvidia-utils-470-server"),
        ("ubuntu:24.04", "sm_107", 620, "open", "nvidia", "nvidia-open"),
        ("debian:12", "RTX 4090", 535, "proprietary", "distribution", "nvidia-driver"),
        ("debian:12", "GH200", 535, "open", "distribution", "nvidia-open-kernel-dkms"),
        ("debian:12", "K80", 470, "proprietary", "distribution", "nvidia-tesla-470-driver"),
        ("debian:13", "RTX 5090", 620, "open", "nvidia", "nvidia-open"),
        ("rocky:9.4", "P100", 580, "proprietary", "nvidia", "cuda-drivers"),
        ("almalinux:10", "V100", 580, "proprietary", "nvidia", "kmod-nvidia-latest-dkms"),
        ("amzn:2023", "L4", 620, "open", "nvidia", "nvidia-open"),
        ("fedora:44", "RTX 3090", 595, "open", "rpmfusion", "akmod-nvidia"),
        ("fedora:44", "GTX 1080", 580, "proprietary", "rpmfusion", "akmod-nvidia-580xx"),
        ("opensuse-leap:15.6", "T4", 580, "open", "distribution", "nvidia-open-driver-G06-signed-kmp-default"),
        ("tumbleweed", "GTX 1080", 580, "proprietary", "distribution", "nvidia-driver-G06-kmp-default"),
        ("arch", "RTX 5090", 615, "open", "distribution", "nvidia-open"),
        ("arch", "GTX 1080", 580, "proprietary", "aur", "nvidia-580xx-dkms"),
    ],
)
def test_the_choice(plan, system, gpus, branch, flavour, source, package):
    answer = plan(system, gpus)
    assert (answer["branch"], answer["flavour"], answer["source"]) == (branch, flavour, source)
    assert package in answer["install"] and answer["reboot"] and answer["checks"]
    assert all(gpu["driven"] for gpu in answer["gpus"])


@pytest.mark.parametrize("system", ["ubuntu:24.04", "debian:12", "rhel:8", "ol:10", "fedora:44", "leap:16.0", "arch"])
def test_no_plan_breaks_a_rule(plan, system):
    limits = {"35": (0, 470), "61": (0, 580), "80": (450, 999), "89": (520, 999), "120": (570, 999)}
    for first in limits:
        for second in (sm for sm in limits if int(sm) >= int(first)):
            answer = plan(system, f"{first},{second}", status=None)
            assert answer["ok"] == any(gpu["driven"] for gpu in answer["gpus"])
            assert answer["ok"] or second == "35", "only Kepler may be left without packages"
            for sm in (gpu["sm"] for gpu in answer["gpus"] if gpu["driven"]):
                assert limits[str(sm)][0] <= answer["branch"] <= limits[str(sm)][1]
                assert sm >= 75 or (answer["flavour"] == "proprietary" and not answer["or_newer"])
                assert sm < 100 or answer["flavour"] == "open"
            assert not any("{" in line or "reboot" in line for line in commands(answer))


def test_cards_that_no_one_driver_serves(plan):
    answer = plan("ubuntu:24.04", "GTX 1080,RTX 5090")
    assert answer["flavour"] == "open" and [gpu["driven"] for gpu in answer["gpus"]] == [False, True]
    assert "GTX 1080 will have NO driver" in answer["notes"][0]


def test_a_card_too_old_for_any_package(plan):
    answer = plan("ubuntu:24.04", "K80", status=1)
    assert answer["verdict"] == "unavailable" and "470" in answer["summary"] and not answer["steps"]


@pytest.mark.parametrize("wish", ["--branch=595", "--flavour=open"])
def test_a_wish_that_the_card_rules_out(plan, wish):
    answer = plan("ubuntu:24.04", "V100", wish, status=1)
    assert "to 580, with the proprietary module" in answer["reasons"][0]


def test_branch_620_has_no_proprietary_module(plan):
    assert plan("rocky:9", "H100", "--flavour=proprietary")["branch"] == 615


def test_the_pin_is_a_command_of_its_own_before_the_driver(plan):
    lines = commands(plan("debian:12", "V100", "--branch=580"))
    assert "repos/debian12/" in lines[0]
    assert lines[-2] == "apt-get install -y nvidia-driver-pinning-580" and lines[-1].endswith(" cuda-drivers")
    assert "dnf module enable -y nvidia-driver:580-dkms" in commands(plan("rocky:9", "V100"))


@pytest.mark.parametrize(
    ("driver", "gpu", "verdict"),
    [("535.104.05", "A100", "fits"), ("535.104.05", "B200", "install"), ("595.71.05", "V100", "install")],
)
def test_a_driver_that_is_there(plan, driver, gpu, verdict):
    answer = plan("ubuntu:24.04", gpu, "--driver", driver)
    assert answer["verdict"] == verdict and answer["reboot"] == bool(answer["steps"]) == (verdict == "install")


@pytest.mark.parametrize(
    ("system", "kernel", "package"),
    [
        ("debian:12", "6.1.0-18-cloud-amd64", "linux-headers-6.1.0-18-cloud-amd64"),
        ("debian:13", "6.12.43+deb13-amd64", "linux-headers-amd64"),
        ("debian:12", "6.8.12-4-pve", "proxmox-headers-6.8.12-4-pve"),
        ("ubuntu:24.04", "6.8.0-1021-aws", "linux-modules-nvidia-595-server-open-aws"),
        ("ubuntu:24.04", "6.12.1-x64v3-xanmod1", "nvidia-dkms-595-server-open"),
        ("ol:9", "5.15.0-300.el9uek.x86_64", "kernel-uek-devel-5.15.0-300.el9uek.x86_64"),
        ("arch", "6.12.60-1-lts", "linux-lts-headers"),
        ("arch", "6.18.2-zen2-1-zen", "nvidia-open-dkms"),
    ],
)
def test_the_kernel_decides_headers_and_module(plan, system, kernel, package):
    assert package in plan(system, "A100", "--kernel", kernel)["install"]


@pytest.mark.parametrize(
    ("system", "key"),
    [("ubuntu:24.04", None), ("leap:15.6", None), ("debian:12", "dkms/mok.pub"), ("fedora:44", "public_key.der")],
)
def test_secure_boot_needs_a_key_only_for_a_module_built_here(plan, system, key):
    by_hand = plan(system, "T4", "--secure-boot=on")["by_hand"]
    assert by_hand[0]["command"][-1].endswith(key) if key else not by_hand
    assert not plan(system, "T4")["by_hand"]


def test_fabric_manager(plan):
    assert "nvidia-fabricmanager-595" in plan("ubuntu:24.04", "H100", "--nvswitch")["install"]
    debian = plan("debian:12", "H100", "--nvswitch")
    assert debian["source"] == "nvidia" and commands(debian)[-1] == "systemctl enable nvidia-fabricmanager"
    assert "nvlsm" in plan("ubuntu:24.04", ",".join(["B200"] * 8))["install"]
    later = plan("rocky:9", "H100", "--nvswitch", "--driver=580.95.05")
    assert "nvidia-fabricmanager-580.95.05" in later["install"] and not later["reboot"]


@pytest.mark.parametrize(
    "flag",
    ["--branch=new", "--flavour=free", "--source=ppa", "--system=beos", "--system=ubuntu", "--kernel=6.1 *", "--gpu=Z"],
)
def test_a_wrong_flag_is_named(plan, flag):
    name, value = flag.split("=")
    error = plan("arch", "A100", flag, status=2)["error"]
    assert name in error and value in error


@pytest.mark.parametrize(
    ("system", "said"), [("ubuntu", "needs its release"), ("ubuntu:99", "99 is no release of ubuntu")]
)
def test_a_missing_release_and_a_wrong_one(plan, system, said):
    assert said in json.dumps(plan(system, "A100", status=2))
