"""berth machine, and answering for another machine from its profile or from flags."""

import json
import os

import pytest

from support.cards import A100, H100, T4, bus, uuid
from support.machine import VERSION
from support.rig import WORK


def test_the_profile(make_rig):
    profile = make_rig(T4, H100).berth("machine").expect().json
    assert profile["format"] == 1 and profile["container"] is None
    assert (profile["driver"]["version"], profile["driver"]["cuda"]) == (VERSION, "13.0")
    assert profile["glibc"] == os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    cards = [[gpu[key] for key in ("name", "sm", "uuid", "bus", "memory")] for gpu in profile["gpus"]]
    assert cards == [[card.name, card.sm, uuid(at), bus(at), card.memory] for at, card in enumerate((T4, H100))]


def test_a_broken_machine_still_has_a_profile(rig):
    rig.unload_module()
    [gpu] = rig.berth("machine").expect().json["gpus"]
    assert (gpu["bus"], gpu["sm"], gpu["memory"]) == (bus(0), 90, None)


@pytest.fixture
def profile(make_rig):
    return make_rig(A100, A100, version="535.104.05").berth("machine").expect().out


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_login_node_answers_for_a_compute_node(make_rig, profile, encode):
    login = make_rig()
    login.files.write(f"{WORK}/gpu node.json", encode(profile))
    report = login.doctor("--machine", "gpu node.json")
    report.assert_clean()
    assert "no-gpu" not in report
    assert report.json["machine"]["gpus"] == json.loads(profile)["gpus"]
    assert report.json["machine"]["driver"]["cuda"] == "12.2"


def test_the_local_driver_is_not_consulted(rig, profile):
    rig.files.write(f"{WORK}/node.json", profile)
    rig.unload_uvm()
    rig.search()
    rig.doctor("--machine", "node.json").assert_clean()
    rig.doctor("--driver", "535.104.05", "--gpu", "sm_86").assert_clean()
    assert rig.calls() == []


def test_a_machine_from_flags(make_rig):
    flags = ("--driver", "550.54.15", "--gpu", "sm_86", "--gpu", "A100", "--gpu=h100", "--glibc", "2.39")
    machine = make_rig().doctor(*flags).json["machine"]
    assert [gpu["sm"] for gpu in machine["gpus"]] == [86, 80, 90]
    assert (machine["driver"]["version"], machine["driver"]["cuda"], machine["glibc"]) == ("550.54.15", "12.4", "2.39")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--driver", "535.104.05", "--gpu", "A10O"], ["A10O", "A10"]),
        (["--driver", "535.104.05", "--gpu", "sm_"], ["sm_"]),
        (["--driver", "latest", "--gpu", "sm_86"], ["latest"]),
        (["--driver", "535.104.05", "--gpu", "sm_86", "--glibc", "new"], ["new"]),
        (["--driver", "535.104.05"], ["--gpu"]),
        (["--gpu", "sm_86"], ["--driver"]),
        (["--machine", "absent.json"], ["absent.json", "No such file"]),
        (["--machine", "."], ["Is a directory"]),
    ],
)
def test_wrong_flags(rig, flags, words):
    done = rig.berth("doctor", *flags).expect(2)
    assert done.out == "" and all(word in done.err for word in words), done


def changed(**changes):
    return lambda text: json.dumps({**json.loads(text), **changes})


DAMAGE = {
    "empty": (lambda text: "", "not valid JSON"),
    "cut short": (lambda text: text[: len(text) // 2], "line"),
    "not JSON": (lambda text: "GPU 0: NVIDIA A100\n", "line"),
    "a list": (lambda text: "[1, 2]", "not a machine profile"),
    "another document": (lambda text: '{"name": "left-pad"}', "berth machine"),
    "a later format": (changed(format=99), "99"),
    "cards that are no list": (changed(gpus="two"), "gpus"),
    "a card that is a number": (changed(gpus=[7]), "gpus"),
    "an architecture in words": (changed(gpus=[{"name": "A100", "sm": "eighty"}]), "sm"),
    "a negative architecture": (changed(gpus=[{"name": "A100", "sm": -80}]), "sm"),
    "a driver that is no version": (changed(driver={"version": "new"}), "version"),
    "endless nesting": (lambda text: "[" * 100_000, "levels of nesting"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_profile_gets_one_clear_message(rig, damage):
    spoil, word = DAMAGE[damage]
    rig.files.write(f"{WORK}/node.json", spoil(rig.berth("machine").out))
    done = rig.berth("doctor", "--machine", "node.json").expect(2)
    assert len(done.err.splitlines()) == 1 and "node.json" in done.err and word in done.err, done
    assert rig.berth("doctor", "--json", "--machine", "node.json").expect(2).json["ok"] is False


def test_keys_from_a_later_berth_are_passed_over(rig, profile):
    rig.files.write(f"{WORK}/node.json", changed(interconnect={"kind": "nvlink"})(profile))
    assert len(rig.doctor("--machine", "node.json").json["machine"]["gpus"]) == 2


def test_a_profile_of_another_processor_is_refused(rig):
    rig.files.write(f"{WORK}/node.json", json.dumps({**rig.berth("machine").json, "processor": "ppc64le"}))
    assert "ppc64le" in rig.berth("doctor", "--machine", "node.json").expect(2).err


@pytest.mark.parametrize(
    ("written", "name"), [("'Gentoo Linux'", "Gentoo Linux"), ('"Jo\'s Linux"', "Jo's Linux"), ('""', None)]
)
def test_the_systems_name_loses_its_quotes(rig, written, name):
    rig.files.write("/etc/os-release", f"ID=any\nPRETTY_NAME={written}\n")
    assert rig.berth("machine").expect().json["system"] == name
