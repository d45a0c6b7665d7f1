"""Settings and options that pip or uv documents, and that the other spells otherwise or lacks."""

from __future__ import annotations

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
