"""What a user puts at the top of an environment outlives every change to it."""

from __future__ import annotations

import json

import pytest

from support.jobs import PATIENCE
from support.package_index import STORE, Account
from support.rig import WORK


def shell(account: Account, folder: str, script: str) -> str:
    return account.rig.run("sh", "-ec", f'cd "$0"; {script}', folder).expect().out


@pytest.mark.parametrize("record", ["whole", "without the list", "gone"])
def test_own_files_are_carried_over_and_kept(account: Account, record: str) -> None:
    folder = f"{WORK}/env" if record == "whole" else f"{STORE}/work"
    account.create("work", "alpha", *(("--prefix", folder) if record == "whole" else ())).expect()
    shell(account, folder, "mkdir ckpt; echo 1 >results.csv; echo 2 >ckpt/m.pt; chmod a-w ckpt")
    if record != "whole":
        manifest = account.manifest("work")
        del manifest["made"]
        account.rig.files.write(f"{WORK}/old.json", json.dumps(manifest))
        shell(account, folder, "rm berth-env.json" if record == "gone" else f"cp {WORK}/old.json berth-env.json")

    account.create("work", "absent").expect(1)
    assert account.create("work", "beta", "--json").expect().json["kept"] == [f"{folder}/ckpt", f"{folder}/results.csv"]
    assert f"kept your own {folder}/ckpt" in account.env("add", "work", "gamma").expect().out
    assert shell(account, folder, "cat results.csv ckpt/m.pt") == "1\n2\n"
    assert len(account.generations("work")) == (0 if record == "whole" else 2)

    kept = [f"{folder}.kept/ckpt", f"{folder}.kept/results.csv"]
    assert account.env("remove", "work", "--dry-run", "--json").expect().json["kept"] == kept
    assert kept[1] in account.env("remove", "work").expect().out
    assert shell(account, f"{folder}.kept", "ls -A; cat results.csv ckpt/m.pt") == "ckpt\nresults.csv\n1\n2\n"
    assert ".berth" not in shell(account, f"{folder}.kept", "chmod u+w ckpt; ls -A ..")


def test_a_killed_change_a_running_job_and_a_taken_name_lose_nothing(account: Account) -> None:
    folder = f"{STORE}/work"
    account.index.add("claims", "1.0", files={"claims-1.0.data/data/notes": "the package's\n"})
    account.create("work", "alpha").expect()
    first = shell(account, folder, "echo mine >notes; pwd -P").strip()
    job = account.rig.start("berth", "env", "add", "work", "slow")
    assert account.index.is_asked.wait(PATIENCE), job.err
    job.process.kill()
    job.wait()

    assert account.env("add", "work", "claims", "--json").expect().json["kept"] == [f"{folder}/notes.kept-1"]
    shell(account, first, "echo more >>notes; echo late >log")
    account.env("add", "work", "gamma").expect()
    assert shell(account, folder, "cat notes notes.kept-1 log") == "the package's\nmine\nmore\nlate\n"
    assert len(account.generations("work")) == 2

    shell(account, STORE, "rm work; mkdir work.kept; echo older >work.kept/log")
    kept = account.env("remove", "work", "--json").expect().json["kept"]
    assert kept == [f"{folder}.kept-2/log", f"{folder}.kept-2/notes.kept-1"]


def test_a_folder_that_only_looks_like_berths_litter_stays(account: Account) -> None:
    account.rig.run("sh", "-ec", "mkdir -p bundle/.incoming-backup; echo 1 >bundle/.incoming-backup/notes").expect()
    account.create("work", "alpha", "--download", "bundle").expect()
    assert shell(account, f"{WORK}/bundle", "cat .incoming-backup/notes") == "1\n"


def test_generations_that_were_moved_to_another_disk(account: Account) -> None:
    disk = account.rig.files.make_folder("/pretend/disk", 0o777)
    account.rig.files.extra_mounts += ["--bind", str(disk), "/pretend/disk"]
    account.create("work", "alpha").expect()
    shell(account, STORE, "mv .work.berth /pretend/disk; ln -s /pretend/disk/.work.berth .; echo 1 >work/results.csv")
    account.env("add", "work", "gamma").expect()
    assert "gamma" in account.installed("work") and shell(account, STORE, "cat work/results.csv") == "1\n"


def test_adding_to_an_environment_with_more_small_files_than_berth_may_hold(
    account: Account, unsanitized: None
) -> None:
    account.create("work", "alpha").expect()
    shell(account, f"{STORE}/work", "mkdir -p share/tiles; cd share/tiles; truncate -s 1000000 $(seq 1100)")
    account.env("add", "work", "gamma").expect()
    assert shell(account, f"{STORE}/work", "ls share/tiles | wc -l") == "1100\n"
