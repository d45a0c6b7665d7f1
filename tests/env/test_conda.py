"""`env create` through the real micromamba, from a mirror on loopback."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pytest

from support.components import micromamba
from support.conda_channel import PLATFORM, PYTHON_VERSION, Channel, served_channel
from support.outcome import Outcome
from support.package_index import PASSWORD, STORE, Account
from support.rig import HOME, TOOLS, WORK, Changes

NODE = ("--driver", "535.104.05", "--gpu", "A100", "--force")


@pytest.fixture
def channel(account: Account) -> Iterator[Channel]:
    account.rig.files.copy(micromamba(), f"{TOOLS}/micromamba")
    with served_channel() as served:
        account.rig.files.write(f"{HOME}/.condarc", f"channel_alias: http://{served.address}\n")
        yield served


def create(account: Account, *arguments: str, env: Changes = None) -> Outcome:
    return account.env("create", "--installer", "micromamba", "--python", PYTHON_VERSION, *NODE, *arguments, env=env)


def held(account: Account, name: str) -> dict[str, str]:
    return {package["name"]: package["version"] for package in account.manifest(name)["conda_packages"]}


def test_nvcc_comes_for_the_planned_machine_and_stays_through_add_and_from(account: Account, channel: Channel) -> None:
    create(account, "work", "cuda", "--glibc", "2.17").expect()
    first = held(account, "work")
    assert (first["cuda-version"], first["gxx"], first[f"sysroot_{PLATFORM}"]) == ("12.2", "12.4.0", "2.17")
    assert all(path.startswith("/conda-forge/") for path in channel.requests)

    channel.add("cuda-nvcc", "12.2.9", "cuda-version ==12.2")
    account.rig.run("micromamba", "clean", "--all", "--yes").expect()
    account.env("add", "work", "gamma", "--force").expect()
    account.env("create", "again", "--from", f"{STORE}/work", "--force").expect()
    assert held(account, "work") == held(account, "again") == first
    assert account.installed("again")["gamma"] == "1.0"


def test_a_listed_mirror_and_a_proxy_are_used_and_their_passwords_kept(
    account: Account, channel: Channel, proxy: tuple[int, Path]
) -> None:
    settings = account.rig.files.path(f"{HOME}/.condarc")
    settings.write_text(f"{settings.read_text()}channels:\n  - http://ada:{PASSWORD}@{channel.address}/remote\n")
    port, log = proxy
    variables = {"http_proxy": f"http://ada:{PASSWORD}@127.0.0.1:{port}"}
    made = create(account, "work", "cuda", "--download", "bundle", "--json", env=variables).expect()
    assert "/cuda-nvcc-12.2.1" in log.read_text()
    assert channel.requests and all(path.startswith("/remote/") for path in channel.requests)
    assert PASSWORD not in made.out + made.err
    assert account.rig.run("grep", "-rl", PASSWORD, f"{HOME}/.local/share/berth", "bundle").out == ""


def test_offline_gives_the_same_packages_and_checks_them(account: Account, channel: Channel) -> None:
    bundle = f"{WORK}/it's a bundle"
    create(account, "work", "cuda", "--download", bundle).expect()
    channel.requests.clear()
    with account.rig.files.path(f"{HOME}/.condarc").open("a") as settings:
        settings.write(f"mirrored_channels:\n  conda-forge: [http://{channel.address}/conda-forge]\n")
    account.env("create", "again", "--offline", bundle, "--force").expect()
    assert held(account, "again") == held(account, "work") and not channel.requests

    archive = next(account.rig.files.path(bundle).rglob("gxx-*"))
    archive.write_bytes(archive.read_bytes()[:-1])
    assert f"{archive.name} is not whole" in account.env("create", "cut", "--offline", bundle, "--force").expect(1).err


def test_a_pick_other_than_the_solvers_fails(account: Account, channel: Channel) -> None:
    account.rig.files.remove(f"{TOOLS}/micromamba")
    record = '{"name": "cuda-version", "version": "12.9", "build": "0"}'
    script = f"""#!/bin/sh
[ "$1" = create ] || exit 1
mkdir -p "$4/conda-meta" && cd "$4/conda-meta" && echo '{record}' >version.json
echo '{record.replace("cuda-version", "cuda-nvcc")}' >nvcc.json
"""
    account.rig.files.write(f"{TOOLS}/micromamba", script, 0o755)
    assert "picked cuda-version 12.9, where 12.2 was chosen" in create(account, "work", "cuda").expect(1).err
    assert not account.generations("work")
