"""Mirrors, passwords, a real proxy, and no network at all."""

from __future__ import annotations

from pathlib import Path

import pytest

from support.components import component
from support.outcome import Outcome
from support.package_index import NODE, PASSWORD, STORE, Account, served_index
from support.rig import HOME, TOOLS, WORK

COMMAND_LINES = f"{WORK}/command-lines"


def note_command_lines(account: Account) -> None:
    account.rig.files.remove(f"{TOOLS}/uv")
    account.rig.files.copy(component("uv") / "uv", "/pretend/uv")
    account.rig.files.write(f"{TOOLS}/uv", f'#!/bin/sh\necho "$@" >>{COMMAND_LINES}\nexec /pretend/uv "$@"\n', 0o755)


def assert_hidden(account: Account, *outcomes: Outcome) -> None:
    assert all(PASSWORD not in outcome.out + outcome.err for outcome in outcomes)
    found = account.rig.run("grep", "-rl", PASSWORD, HOME, "/pretend/tmp", COMMAND_LINES)
    assert (found.status, found.out) == (1, ""), found


def test_a_proxy_with_a_password(account: Account, proxy: tuple[int, Path]) -> None:
    port, log = proxy
    note_command_lines(account)
    variables = {"http_proxy": f"http://ada:{PASSWORD}@127.0.0.1:{port}"}
    made = account.create("work", "alpha", "--download", "bundle", "--json", env=variables).expect()
    added = account.env("add", "work", "gamma", env=variables).expect()
    assert "/alpha-1.0" in log.read_text() and "/gamma-1.0" in log.read_text(), "pip's request, and uv's"
    refused = account.env("add", "work", "slow", env={"http_proxy": f"http://eve:{PASSWORD}@127.0.0.1:{port}"})
    assert_hidden(account, made, added, refused.expect(1))


def test_passwords_in_a_requirements_file(account: Account) -> None:
    note_command_lines(account)
    account.index.credentials = f"ada:{PASSWORD}"
    host = f"http://ada:{PASSWORD}@127.0.0.1:{account.index.port}"
    lines = f"--index-url {host}/simple\nalpha\ngamma @ {host}/gamma-1.0-py3-none-any.whl\n"
    account.rig.files.write(f"{WORK}/wanted.txt", lines)
    planned = account.create("work", "-r", "wanted.txt", "--dry-run").expect()
    made = account.create("work", "-r", "wanted.txt").expect()
    assert set(account.installed("work")) == {"alpha", "beta", "gamma"}
    assert_hidden(account, planned, made)


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_token_in_a_query(account: Account, installer: str) -> None:
    note_command_lines(account)
    account.rig.run("touch", COMMAND_LINES).expect()
    account.rig.env.update(UV_NO_CACHE="1")
    account.index.query = f"token={PASSWORD}&ref=main&sig={PASSWORD}2"
    address = f"http://127.0.0.1:{account.index.port}/gamma-1.0-py3-none-any.whl"
    wanted = f"gamma @ {address}?{account.index.query}"
    planned = account.create("work", wanted, "--installer", installer, "--dry-run").expect()
    made = account.create("work", wanted, "--installer", installer, "--json").expect()
    assert [wheel["url"] for wheel in account.manifest("work")["wheels"]] == [f"{address}?ref=main"]
    exported = account.env("export", "work", "--as", "container").expect()
    again = account.env("create", "again", wanted, "--from", f"{STORE}/work").expect()
    assert account.installed("again") == {"gamma": "1.0"}
    assert_hidden(account, planned, made, exported, again)


def test_uv_follows_the_mirror_in_pips_file_unless_it_has_its_own(account: Account) -> None:
    settings = f"[global]\r\n; the site's\r\nindex_url: {account.index.url}\r\nfind-links =\r\n  /absent\r\n  /gone\r\n"
    account.rig.files.write(f"{WORK}/pip.conf", "\ufeff" + settings)
    variables = {"PIP_INDEX_URL": None, "PIP_CONFIG_FILE": f"{WORK}/pip.conf"}
    account.create("work", "beta", env=variables).expect()
    assert "/simple/beta/" in account.index.requests
    with served_index() as own:
        account.create("work", "gamma", env={**variables, "UV_DEFAULT_INDEX": own.url}).expect()
        assert "/simple/gamma/" in own.requests and "/simple/gamma/" not in account.index.requests


def test_a_build_from_pytorchs_index_and_the_way_out_where_that_is_silent(account: Account) -> None:
    with served_index() as mirror:
        mirror.add_torch("2.6.0+cu118", "11.8")
        arguments = ("create", "work", "torch==2.6.0", "--driver", "470.82", "--gpu", "A100", "--force")
        account.env(*arguments, "--torch-index", mirror.url).expect()
    assert account.installed("work") == {"torch": "2.6.0+cu118"}
    assert "cannot be reached" in account.env(*arguments, "--torch-index", mirror.url).expect(1).out


def test_a_sites_own_index_need_not_have_torch(account: Account) -> None:
    with served_index() as site:
        site.files.clear()
        site.add("jax", "9.0.0")
        address = site.url.replace("//", f"//ada:{PASSWORD}@")
        table = f"package\tversions\tvariant\tfrom\njax\t9.0.0\tcpu\t{address}\n"
        account.rig.files.write("/etc/berth/tables/ours.tsv", table)
        assert account.create("work", "jax", "--force", "--json").expect().json["notes"] == []
    assert account.installed("work") == {"jax": "9.0.0"} and account.manifest("work")["indexes"] == [site.url]


def test_a_download_gives_the_same_environment_offline(account: Account) -> None:
    account.env("create", "here", "torch==2.6.0", "alpha", *NODE, "--download", "the bundle").expect()
    account.rig.run("mv", "the bundle", "moved, too").expect()
    account.index.add("beta", "2.0")
    account.index.requests.clear()
    fresh = {"UV_CACHE_DIR": f"{WORK}/empty"}
    account.env("create", "there", "--offline", "moved, too", env=fresh).expect()
    assert account.installed("there") == account.installed("here") == {"torch": "2.6.0", "alpha": "1.0", "beta": "1.0"}
    assert account.manifest("there")["wheels"] == account.manifest("here")["wheels"]
    assert not account.index.requests
    assert "without 'gamma'" in account.env("create", "there", "gamma", "--offline", "moved, too").expect(2).err
