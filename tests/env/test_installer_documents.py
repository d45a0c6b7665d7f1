"""Settings and options that pip or uv documents, and that the other spells otherwise or lacks."""

from __future__ import annotations

import os

import pytest

from support.binaries import library
from support.components import component
from support.package_index import Account
from support.rig import TOOLS, WORK


def test_uv_gets_pips_options_and_files_in_its_own_way(account: Account) -> None:
    account.rig.files.write("/pretend/site/pip/pip.conf", f"[global]\nindex-url = {account.index.url}\n")
    account.rig.files.write(f"{WORK}/wanted.txt", "--use-feature truststore\n--only-binary alpha,beta\nalpha\n")
    env = {"PIP_INDEX_URL": None, "XDG_CONFIG_DIRS": "/absent:/pretend/site", "UV_VENV_CLEAR": "1"}
    assert account.index.url in account.create("work", "-r", "wanted.txt", "--dry-run", env=env).expect().out
    account.create("work", "-r", "wanted.txt", env=env).expect()
    assert set(account.installed("work")) == {"alpha", "beta"}


def test_pip_gets_uvs_named_indexes(account: Account) -> None:
    env = {"UV_INDEX": f"lab={account.index.url}/lab?a=b"}
    planned = account.create("work", "alpha", "--installer", "pip", "--dry-run", env=env).expect()
    assert "PIP_EXTRA_INDEX_URL" in planned.out and f"{account.index.url}/lab" in planned.out
    assert "lab=" not in planned.out


def test_a_uv_that_is_too_old_is_named(account: Account) -> None:
    account.rig.files.remove(f"{TOOLS}/uv")
    refusal = "error: unexpected argument '--no-project' found"  # as uv 0.3 says it
    account.rig.files.write(f"{TOOLS}/uv", f'#!/bin/sh\necho "{refusal}" >&2\nexit 2\n', 0o755)
    assert "get a newer one, or give --installer pip" in account.create("work", "alpha").expect(1).err


@pytest.mark.parametrize("variable", ["UV_WORKING_DIR", "UV_WORKING_DIRECTORY"])
def test_uvs_working_folder_brings_no_other_projects_settings(account: Account, variable: str) -> None:
    """Releases of uv differ in its name, so this one is made to know both."""
    account.rig.files.copy(component("uv") / "uv", "/pretend/uv")
    account.rig.files.remove(f"{TOOLS}/uv")
    account.rig.files.write(f"{TOOLS}/uv", '#!/bin/sh\ncd "${UV_WORKING_DIR:-.}" && exec /pretend/uv "$@"\n', 0o755)
    account.rig.files.write("/pretend/project/uv.toml", "no-index = true\n")
    account.create("work", "alpha", env={variable: "/pretend/project"}).expect()
    assert set(account.installed("work")) == {"alpha", "beta"}


def test_a_glibc_that_is_newer_than_any_that_uv_knows(account: Account, unsanitized: None) -> None:
    newest = 'const char *gnu_get_libc_version(void) { return "2.99"; }'
    account.rig.files.write("/pretend/libnewest.so", library("libnewest.so", source=newest), 0o755)
    account.rig.files.write("/etc/ld.so.preload", "/pretend/libnewest.so\n")
    made = account.create("work", "alpha", "--glibc", "2.98").expect()
    assert f"--python-platform {os.uname().machine}-manylinux_2_40" in made.err
