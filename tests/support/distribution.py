"""Makes a pretend machine run some distribution, with stand-ins for every program that `driver install` starts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from support.machine import RELEASE
from support.rig import TOOLS, Changes, Rig

STATE = "/pretend/managers"
KEY = "/usr/share/keyrings/debian-archive-keyring.gpg"
RELEASES = {
    "debian": 'ID=debian\nVERSION_ID="12"\nVERSION_CODENAME=bookworm\n',
    "ubuntu": 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nUBUNTU_CODENAME=noble\n',
    "mint": 'ID=linuxmint\nID_LIKE="ubuntu debian"\nVERSION_ID="22"\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME=noble\n',
    "rocky": 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"\n',
    "fedora": "ID=fedora\nVERSION_ID=44\n",
    "leap": 'ID="opensuse-leap"\nID_LIKE="suse opensuse"\nVERSION_ID="15.6"\n',
    "arch": "ID=arch\n",
    "gentoo": "ID='gentoo'\nVERSION_ID='2.17'\n",
}
PROGRAMS = [
    "apt-get",
    "dpkg",
    "dnf",
    "rpm",
    "crb",
    "zypper",
    "pacman",
    "dkms",
    "akmods",
    "systemctl",
    "update-initramfs",
    "dracut",
    "mkinitcpio",
]

# Logs its command line, and then does what the test has put in the file `script`.
STAND_IN = f"""#!/bin/sh
line="${{0##*/}} $*"
case $line in "rpm --query"*) exec cat {STATE}/rpms ;; esac
echo "$line" >>{STATE}/log
. {STATE}/script
"""


class Distribution:
    def __init__(self, rig: Rig, name: str, packages: Mapping[str, str] | None = None) -> None:
        self.rig = rig
        files = rig.files
        files.write("/etc/os-release", RELEASES[name])
        for folder in ("/etc/apt", "/etc/modprobe.d", "/etc/yum.repos.d", "/etc/zypp", "/var/lib/dpkg", STATE):
            files.make_folder(folder)
        files.make_folder("/var/lib/pacman/local")
        for path in ("/usr/bin/docker", "/usr/bin/podman", "/usr/local/bin/docker", "/usr/share/xsessions"):
            files.remove(path)
        files.remove("/usr/share/wayland-sessions")
        files.remove("/etc/systemd/system/display-manager.service")
        # The real ones are covered as well, so that no PATH can lead to them.
        for path in [f"{TOOLS}/{program}" for program in (*PROGRAMS, "nvidia-ctk")] + [
            "/usr/bin/apt-get",
            "/usr/bin/dpkg",
            "/usr/lib/apt/apt-helper",
        ]:
            files.write(path, STAND_IN, 0o755)
        files.write(f"{STATE}/log", mode=0o666)
        self.when("never", "")
        if name == "debian":
            files.write("/etc/apt/sources.list", f"deb [signed-by={KEY}] http://mirror.example/debian bookworm main\n")
        self.has(packages or {})

    def has(self, packages: Mapping[str, str]) -> None:
        status = "Package: {}\nStatus: install ok installed\nArchitecture: {}\nVersion: {}-1\n\n"
        entries = [(*f"{name}:amd64".split(":")[:2], version) for name, version in packages.items()]
        self.rig.files.write("/var/lib/dpkg/status", "".join(status.format(*entry) for entry in entries))
        self.rig.files.write(f"{STATE}/rpms", "".join(f"{name} {version}\n" for name, version in packages.items()))
        for name, version in packages.items():
            self.rig.files.make_folder(f"/var/lib/pacman/local/{name}-{version}-1")

    def has_runfile(self) -> None:
        self.rig.files.write("/usr/bin/nvidia-uninstall", STAND_IN, 0o755)

    def has_headers(self) -> None:
        self.rig.files.make_folder("/lib/modules")
        self.rig.files.write(f"/lib/modules/{RELEASE}/build/Makefile")

    def has_secure_boot(self) -> None:
        self.rig.files.write("/sys/firmware/efi/efivars/SecureBoot-8be4df61", b"\x06\0\0\0\x01")

    def bare(self) -> Distribution:
        self.rig.unload_module()
        self.rig.remove_libraries()
        self.rig.files.remove("/usr/local/nvidia/bin")
        return self

    def when(self, pattern: str, action: str) -> None:
        """A stand-in whose command line fits the shell pattern runs these shell commands."""
        self.rig.files.write(f"{STATE}/script", f"case $line in {pattern}) {action} ;; esac\n")

    @property
    def log(self) -> list[str]:
        return [line.strip() for line in self.rig.files.path(f"{STATE}/log").read_text().splitlines()]

    def plan(self, *flags: str, status: int = 0, env: Changes = None) -> Any:
        return self.rig.berth("driver", "plan", "--json", *flags, env=env).expect(status).json


def commands(plan: Any) -> list[str]:
    return [" ".join(step["command"]) for step in plan["steps"] if step["command"]]


def files_written(plan: Any) -> dict[str, str]:
    return {step["file"]["path"]: step["file"]["text"] for step in plan["steps"] if step["file"]}
