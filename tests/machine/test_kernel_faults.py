"""doctor on faults of the hardware and the kernel module."""

import os

import pytest

from support.cards import GB10, H100, RTX_5090, bus
from support.distribution import RELEASES
from support.jobs import is_alive, wait_until
from support.machine import LIBRARIES, RELEASE, VERSION

SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


def test_no_gpu_is_a_note(make_rig):
    report = make_rig().doctor()
    report.finding("no-gpu", "note")
    report.assert_clean()
    assert report.json["machine"]["gpus"] == []


def test_a_card_with_no_driver_on_the_disk(rig):
    rig.unload_module()
    rig.files.remove("/usr/local/nvidia/*")
    rig.search()
    report = rig.doctor()
    found = report.cause("driver-not-installed")
    assert bus(0) in found.facts
    assert found.needs_root and not found.automatic
    assert "no-gpu" not in report


def upgraded_under_the_module(make_rig, module, libraries, on_disk):
    rig = make_rig(H100, version=libraries)
    rig.load_module(module)
    rig.install_module_file(on_disk)
    assert "Driver/library version mismatch" in rig.run("nvidia-smi").expect(18).out
    assert rig.run("gpu-job").result == 803
    found = rig.doctor().cause("driver-version-skew")
    assert module in found.facts and libraries in found.facts
    assert found.needs_root and not found.automatic
    return found


@pytest.mark.parametrize(("module", "libraries"), [("460.56", "460.73.01"), ("570.124.04", "570.124.06")])
def test_a_reboot_ends_a_skew_when_the_new_module_is_on_the_disk(make_rig, module, libraries):
    assert "reboot" in upgraded_under_the_module(make_rig, module, libraries, on_disk=libraries).fix.lower()


def test_a_reboot_is_not_promised_when_the_disk_has_the_old_module(make_rig):
    found = upgraded_under_the_module(make_rig, "580.95.05", VERSION, on_disk="580.95.05")
    assert "install" in found.fix.lower()
    assert "nvidia.ko" in found.evidence


@pytest.mark.parametrize(
    ("system", "installed"),
    [("rocky", "dnf reinstall"), ("leap", "$(rpm -qa "), ("mint", "$(dpkg-query "), ("gentoo", "emerge --oneshot")],
)
def test_mending_a_skew_does_not_install_every_package_of_nvidia(rig, system, installed):
    rig.files.write("/etc/os-release", RELEASES[system])
    rig.load_module("580.95.05")
    rig.install_module_file("580.95.05")
    fix = rig.doctor().cause("driver-version-skew").fix
    assert installed in fix and " install '*nvidia*'" not in fix


def test_the_module_was_built_for_another_kernel(rig):
    rig.unload_module()
    rig.install_module_file(release="6.1.0-17-amd64")
    assert "couldn't communicate" in rig.run("nvidia-smi").expect(9).out
    found = rig.doctor().cause("kernel-module-not-loaded")
    assert RELEASE in found.facts and "6.1.0-17-amd64" in found.facts
    assert "dkms" in found.fix.lower() and found.needs_root


@pytest.mark.parametrize("enabled", [True, False])
def test_secure_boot_is_suspected_only_when_it_is_on(rig, enabled):
    rig.unload_module()
    rig.install_module_file()
    rig.files.write(SECURE_BOOT, bytes([6, 0, 0, 0, enabled]))
    found = rig.doctor().cause("kernel-module-not-loaded")
    assert ("Secure Boot" in found.facts) == enabled
    assert ("mokutil" if enabled else "modprobe") in found.fix


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("/lib/modprobe.d/blacklist-nvidia.conf", "# prime-select\nblacklist nvidia\nalias nvidia off\n", "nvidia"),
        ("/etc/modprobe.d/no gpu.conf", "install nvidia /bin/false\n", "install nvidia /bin/false"),
        ("/proc/cmdline", "root=/dev/sda1 module_blacklist=nouveau,nvidia quiet\n", "module_blacklist"),
    ],
)
def test_a_blocked_module_is_traced_to_its_line(rig, path, text, line):
    rig.unload_module()
    rig.install_module_file()
    rig.files.write(path, text)
    found = rig.doctor().cause("kernel-module-not-loaded")
    assert path in found.facts and line in found.facts


@pytest.mark.parametrize("owner", ["nouveau", "vfio-pci"])
def test_another_driver_owns_the_card(rig, owner):
    rig.unload_module()
    rig.install_module_file()
    rig.bind_card(0, owner)
    found = rig.doctor().cause("kernel-module-not-loaded")
    assert owner in found.facts and bus(0) in found.facts
    assert found.needs_root


@pytest.mark.parametrize("card", [GB10, RTX_5090], ids=lambda card: card.name)
def test_blackwell_under_the_proprietary_module(make_rig, card):
    rig = make_rig(card)
    rig.load_module(is_open=False)
    rig.set(cards=0)
    assert "No devices were found" in rig.run("nvidia-smi").out
    found = rig.doctor().cause("kernel-module-flavour")
    assert "open" in found.fix.lower() and found.needs_root


def test_the_only_card_fell_off_the_bus(rig):
    rig.lose_card(0)
    found = rig.doctor().cause("gpu-lost")
    assert bus(0) in found.facts
    assert "reboot" in found.fix.lower()


def test_one_lost_card_of_two_is_the_one_named(rig2):
    rig2.lose_card(1)
    found = rig2.doctor().finding("gpu-lost", "error", "warning")
    assert bus(1) in found.facts and bus(0) not in found.facts


def test_a_lost_card_is_found_from_nvml_alone(rig):
    rig.set(0, lost=1)
    assert "lost" in rig.doctor().cause("gpu-lost").facts.lower()


def test_uvm_is_not_loaded(rig):
    rig.unload_uvm()
    rig.run("nvidia-smi").expect()
    assert rig.run("gpu-job").result == 999
    found = rig.doctor().cause("uvm-unusable")
    assert "modprobe" in found.fix and found.needs_root


def test_the_uvm_node_has_another_major_number(rig):
    rig.files.extra_mounts += ["--dev-bind", "/dev/null", "/dev/nvidia-uvm"]
    rig.fail("cuInit", 999)
    found = rig.doctor().cause("uvm-unusable")
    assert "239" in found.facts and "/dev/nvidia-uvm" in found.facts


def test_cuda_is_dead_after_a_suspend(rig):
    rig.fail("cuInit", 999)
    rig.files.write("/sys/power/suspend_stats/success", "3\n")
    found = rig.doctor().cause("uvm-unusable")
    assert "suspend" in found.facts and "999" in found.facts
    assert "nvidia_uvm" in found.fix


def test_hmm_breaks_the_start(rig):
    rig.fail("cuInit", 3)
    assert "uvm_disable_hmm=1" in rig.doctor().cause("uvm-unusable").fix


def test_hmm_is_not_blamed_when_it_is_off(rig):
    rig.fail("cuInit", 3)
    rig.files.write("/sys/module/nvidia_uvm/parameters/uvm_disable_hmm", "Y\n")
    report = rig.doctor()
    assert report.errors
    assert "uvm_disable_hmm=1" not in str(report)


def test_an_nvswitch_machine_needs_its_fabric_manager(rig2):
    """One test for both states, since every machine sees the same processes."""
    rig2.add_pci_device("0000:05:00.0", 0x10DE, 0x22A3, 0x068000)
    rig2.fail("cuInit", 802)
    report = rig2.doctor()
    found = report.cause("fabric-manager-down")
    assert "802" in found.facts
    assert "nvidia-fabricmanager" in found.fix and found.needs_root
    assert len(report.json["machine"]["gpus"]) == 2

    rig2.fail("cuInit", 0)
    rig2.files.link("/pretend/bin/nv-fabricmanager", "/bin/sh")
    rig2.start("nv-fabricmanager", "-c", "echo up; read -r line").expect("up")
    rig2.doctor().assert_clean()


@pytest.mark.parametrize("call", ["cuInit", "nvmlInit"])
def test_a_hung_driver_is_a_finding_and_leaves_no_process(rig, call):
    rig.fail(call, "hang")
    report = rig.doctor(env={"BERTH_PROBE_TIMEOUT": "0.5s"})
    assert "0.5" in report.cause("driver-hung").facts
    assert [gpu["name"] for gpu in report.json["machine"]["gpus"]] == [H100.name]
    for line in (rig.state / "calls").read_text().splitlines():
        wait_until(lambda line=line: not is_alive(int(line.split()[0])), "the probe is gone")


def test_files_are_still_judged_while_the_driver_hangs(rig):
    rig.fail("nvmlInit", "hang")
    rig.fail("cuInit", "hang")
    report = rig.doctor(env={"BERTH_PROBE_TIMEOUT": "0.5s", "CUDA_VISIBLE_DEVICES": ""})
    report.finding("driver-hung", "error")
    report.finding("visible-devices-mask", "error")
    assert report.json["machine"]["driver"]["version"] == VERSION


@pytest.mark.parametrize("call", ["cuInit", "nvmlInit"])
def test_a_driver_that_crashes_takes_only_the_probe_with_it(rig, call):
    rig.fail(call, "crash")
    found = rig.doctor().finding("driver-failed", "error", "warning")
    assert "segmentation" in found.facts.lower() or "SIGSEGV" in found.facts


def test_a_refusal_that_nothing_explains_is_reported_as_it_came(rig):
    rig.fail("cuInit", 214)
    found = rig.doctor().cause("driver-failed")
    assert "214" in found.facts and "ECC" in found.facts


def test_a_skew_is_found_without_asking_the_driver(rig):
    rig.load_module("580.95.05")
    rig.fail("nvmlInit", "crash")
    rig.fail("cuInit", "crash")
    assert LIBRARIES in rig.doctor().cause("driver-version-skew").facts


def test_a_module_that_hangs_in_proc(rig):
    [information] = rig.files.path("/proc/driver/nvidia/gpus").glob("*/information")
    information.unlink()
    os.mkfifo(information)
    assert "/information" in rig.doctor("--probe-timeout", "0.2s").cause("driver-hung").facts
    # NVML starts while the machine is read. Nothing is asked of the driver once it is known to hang.
    assert rig.calls() in ([], ["nvmlInit"])
