"""What `driver plan` makes of the machine that it runs on."""

import json

import pytest

from support.cards import H100, M40, RTX_4090, Card
from support.distribution import KEY, Distribution, commands, files_written
from support.machine import LIBRARIES, VERSION
from support.rig import WORK


def test_a_driver_that_fits(rig):
    system = Distribution(rig, "ubuntu")
    assert f"driver {VERSION} already fits" in rig.berth("driver", "plan").expect().out
    assert system.plan()["steps"] == [] and system.plan("--branch=595")["verdict"] == "install"
    assert system.log == []


def test_where_the_driver_is_not_this_systems(make_rig):
    wsl, container, jetson = make_rig(H100), make_rig(H100), make_rig()
    wsl.become_wsl()
    container.become_container()
    jetson.files.write("/dev/nvhost-gpu")
    for rig, word in ((wsl, "Windows host's"), (container, "host's"), (jetson, "JetPack"), (make_rig(), "no NVIDIA")):
        system = Distribution(rig, "ubuntu")
        assert word in system.plan()["summary"]
        assert word in rig.berth("driver", "install", "--yes").expect(1).out and system.log == []


def test_doctor_points_to_the_plan(rig):
    Distribution(rig, "debian").bare()
    assert "berth driver plan" in rig.doctor().cause("driver-not-installed").fix


def test_only_the_old_drivers_packages_go(make_rig):
    rig = make_rig(M40, version="595.71.05")
    old = {"nvidia-driver-595-open": "595.71.05", "libnvidia-gl-595:i386": "595.71.05"}
    old["nvidia-persistenced"] = "580.95.05"
    old["linux-modules-nvidia-595-open-generic"] = "6.8.0"
    others = {"nvidia-cuda-toolkit": "12.0.140", "nvidia-container-toolkit": "1.17.8", "linux-nvidia": "6.8.0"}
    others |= {"firmware-nvidia-graphics": "20250410", "cuda-compat-12-8": "570.86"}
    rig.lose_card(0)
    plan = Distribution(rig, "ubuntu", old | others).plan()
    assert (plan["branch"], plan["flavour"], plan["remove"]) == (580, "proprietary", list(old))


def test_a_derivative_with_a_desktop(make_rig):
    system = Distribution(make_rig(RTX_4090), "mint").bare()
    system.rig.files.write("/usr/share/xsessions/cinnamon.desktop")
    plan = system.plan("--kernel=6.8.0-51-generic")
    assert plan["system"]["release"] == "24.04" and "nvidia-driver-595-open" in plan["install"]


def test_an_unknown_system_is_told_what_it_needs(make_rig):
    plan = Distribution(make_rig(M40), "gentoo").bare().plan()
    assert (plan["verdict"], plan["branch"], plan["flavour"], plan["steps"]) == ("manual", 580, "proprietary", [])


@pytest.mark.parametrize(("pci_id", "branch"), [(0x3F00, 595), (0x05E7, None)])
def test_a_card_that_the_tables_lack(make_rig, pci_id, branch):
    plan = Distribution(make_rig(Card("?", pci_id, 0, 1)), "ubuntu").bare().plan(status=0 if branch else 1)
    assert plan["branch"] == branch and "not in berth's tables" in plan["reasons"][0]


def test_a_card_for_a_virtual_machine_does_not_hold_the_driver_back(make_rig):
    system = Distribution(make_rig(M40, H100), "ubuntu").bare()
    system.rig.bind_card(0, "vfio-pci")
    assert system.plan()["flavour"] == "open"


def test_an_update_that_awaits_its_reboot(rig):
    system = Distribution(rig, "ubuntu")
    rig.remove_libraries()
    rig.install_libraries(LIBRARIES, "595.71.05")
    rig.install_module_file("595.71.05")
    plan = system.plan()
    assert (plan["verdict"], plan["steps"], plan["reboot"]) == ("reboot", [], True)


def test_a_new_kernel_without_a_module(rig):
    system = Distribution(rig, "debian", {"nvidia-open-kernel-dkms": VERSION})
    rig.unload_module()
    system.has_secure_boot()
    plan = system.plan()
    assert plan["verdict"] == "rebuild" and plan["install"][0].startswith("linux-headers-") and not plan["remove"]
    assert plan["by_hand"][0]["command"][0] == "mokutil"
    system.has_headers()
    assert commands(system.plan()) == ["dkms autoinstall"]


SOURCES = "Types: deb\nURIs: http://a.example/debian\nSuites: bookworm\n bookworm-backports\nComponents: main contrib\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_missing_components_come_from_the_same_mirror_with_the_same_key(rig, newline):
    system = Distribution(rig, "debian").bare()
    lines = "# deb http://a.example/debian bookworm non-free\ndeb http://a.example/debian bookworm non-free-firmware\n"
    rig.files.write(
        "/etc/apt/sources.list.d/z.list", lines + "deb [signed-by=/k] http://b.example/debian bookworm main"
    )
    rig.files.remove("/etc/apt/sources.list")
    off = "\nTypes: deb\nEnabled: no\nURIs: https://n.example/compute/cuda/repos/debian12\nSuites: /\n"
    rig.files.write("/etc/apt/sources.list.d/a.sources", f"{SOURCES}Signed-By: {KEY}\n{off}".replace("\n", newline))
    entry = f"deb [signed-by={KEY}] http://a.example/debian bookworm non-free\n"
    assert files_written(system.plan()) == {"/etc/apt/sources.list.d/berth-non-free.list": entry}


def test_a_repository_that_is_on_is_used_and_not_added_again(rig):
    system = Distribution(rig, "fedora").bare()
    text = "[cuda]\nbaseurl = https://n.example/compute/cuda/repos/fedora44/x86_64\nenabled = {}\n"
    rig.files.write("/etc/yum.repos.d/cuda.repo", text.format(0))
    assert system.plan()["source"] == "rpmfusion"
    rig.files.write("/etc/yum.repos.d/cuda.repo", text.format(1))
    assert [step["phase"] for step in system.plan()["steps"]] == ["install"]


def test_the_container_toolkit_where_there_is_an_engine(rig):
    system = Distribution(rig, "ubuntu")
    rig.files.write("/usr/bin/docker", mode=0o755)
    plan = system.plan()
    assert (plan["verdict"], plan["install"], plan["reboot"]) == ("fits", ["nvidia-container-toolkit"], False)
    assert plan["by_hand"][0]["command"] == ["systemctl", "restart", "docker"]
    assert system.plan("--containers=off")["steps"] == []


def test_a_profile_gives_the_same_plan_elsewhere(make_rig):
    node, login = make_rig(H100, M40), make_rig()
    system = Distribution(node, "rocky", {"nvidia-driver": "595.71.05"}).bare()
    system.has_secure_boot()
    system.has_runfile()
    node.bind_card(1, "nouveau")
    node.add_pci_device("0000:c0:00.0", 0x10DE, 0x22A3, 0x068000)
    profile = node.berth("machine").json

    def plan_from(document, status=0):
        login.files.write(f"{WORK}/node.json", json.dumps(document))
        return login.berth("driver", "plan", "--json", "--machine=node.json").expect(status).json

    assert plan_from(profile) == system.plan()
    assert "secure_boot" in plan_from({**profile, "host": {"secure_boot": "yes"}}, 2)["error"]
    early = plan_from({**profile, "host": None, "system": "Ubuntu 22.04.4 LTS"})
    assert (early["system"]["release"], early["branch"]) == ("22.04", 580) and "unknown" in early["notes"][-1]
