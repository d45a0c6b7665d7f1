"""`env create`, `add`, `list` and `remove`, with the real pip and uv and an index of tiny wheels."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable

import pytest

from support.binaries import library
from support.package_index import NODE, STORE, Account, Index
from support.python_layout import python_module
from support.rig import HOME, TOOLS, WORK, Rig

ODD = 'it\'s a "b" $HOME, é'


def test_a_machine_with_no_gpu_is_not_guessed_for(account: Account) -> None:
    refusal = account.env("create", "work", "torch", "--json").expect(2).json
    assert all(flag in refusal["error"] for flag in ("--machine", "--driver", "--gpu", "--cpu"))
    assert account.env("list", "--json").json["environments"] == []


def test_a_dry_run_gives_the_choice_and_changes_nothing(account: Account) -> None:
    plan = account.env("create", "work", "torch", "alpha", *NODE, "--dry-run", "--json").expect().json
    assert plan["cuda"].startswith("12.") and plan["python"].startswith("3.") and plan["installer"] == "uv"
    assert plan["packages"][0]["name"] == "torch" and plan["ruled_out"]
    install = shlex.split(plan["commands"][-1])
    assert "alpha" in install and any(word.startswith("torch==") for word in install)
    assert not account.index.requests and not list(account.rig.files.path(HOME).iterdir())

    text = account.env("create", "work", "torch", *NODE, "--dry-run").expect().out
    assert "A100 (sm_80), driver 550.54.14" in text and "Ruled out:" in text and "It would run:" in text


def test_a_dry_run_shows_what_its_commands_depend_on(account: Account) -> None:
    arguments = ("create", "work", "torch==2.6.0", "--driver", "470.82", "--gpu", "A100", "--installer", "pip")
    variables = {"BERTH_TORCH_INDEX": None, "PIP_INDEX_URL": "http://abc123@127.0.0.1/simple?sig=xyz"}
    plan = account.env(*arguments, "--dry-run", "--json", env=variables).expect().json
    assert plan["indexes"] == ["https://download.pytorch.org/whl/cu118"] and "torch==2.6.0+cu118" in plan["constraints"]
    assert shlex.split(plan["commands"][-1])[:2] == [
        "PIP_INDEX_URL=http://***@127.0.0.1/simple?sig=***",
        f"PIP_EXTRA_INDEX_URL={plan['indexes'][0]}",
    ]
    text = account.env(*arguments, "--dry-run", env=variables).expect().out
    assert "needs PyTorch's own index" in text and "constraints.txt would hold:\n  torch==2.6.0+cu118" in text

    plan = account.env("create", "work", "torch==2.6.0", "flash-attn==2.7.4", *NODE, "--dry-run", "--json").json
    assert all(part in plan["build"] for part in ("g++", "nvcc", "at a time, for 8.0"))
    assert "TORCH_CUDA_ARCH_LIST=8.0 " in plan["commands"][-1] and "MAX_JOBS=" in plan["commands"][-1]


def test_a_conda_package_is_named_once(account: Account) -> None:
    arguments = ("cuda", "--driver", "470.82.01", "--gpu", "K80", "--installer", "micromamba", "--dry-run", "--json")
    assert account.env("create", "work", *arguments).expect().json["commands"][0].count("cudatoolkit=") == 1


def test_uvs_reason_is_quoted_whole(account: Account) -> None:
    text = account.env("create", "work", "jax==9.1.0", *NODE, "--dry-run").expect(1)
    assert "exit code 1: Because jax" in text.out and "requirements are unsatisfiable" in text.out


def test_a_bundle_that_is_taken_over_and_a_kernel_that_stays_are_named(account: Account) -> None:
    account.create("first", "beta", "--download", "bundle").expect()
    assert "bundle of 'first'" in account.create("second", "gamma", "--download", "bundle", "--dry-run").expect().out
    assert "1 package in all" in account.env("create", "second", "--offline", "bundle", "--dry-run").expect().out
    account.env("export", "first", "--as", "kernel").expect()
    assert "/kernels/berth-first" in account.env("remove", "first").expect().out


def test_the_local_cards_are_planned_for_and_tried(rig: Rig, index: Index) -> None:
    account = Account(rig, index)
    made = account.env("create", "work", "alpha", "--json").expect().json
    assert [gpu["sm"] for gpu in made["machine"]["gpus"]] == [90] and made["verify"]["ok"]
    # This torch cannot multiply.
    refusal = account.env("add", "work", "torch==2.6.0", "--force", "--json").expect(1).json
    assert [check["status"] for check in refusal["verify"]["checks"]] == ["fail"]


def test_the_pythons_own_packages_can_be_seen(account: Account) -> None:
    account.create("work", "alpha", "--system-site-packages", "--installer", "uv").expect()
    account.rig.run(f"{STORE}/work/bin/python", "-c", "import alpha, pip").expect()


def test_when_nothing_fits_the_smallest_change_is_given(account: Account) -> None:
    arguments = ("create", "work", "torch==2.6.0", *NODE, "--python", "3.7")
    assert "The smallest change that would fit" in account.env(*arguments).expect(1).out
    assert account.env(*arguments, "--json").expect(1).json["changes"]


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_the_life_of_an_environment_with_an_odd_name(
    make_rig: Callable[..., Rig], index: Index, installer: str
) -> None:
    account = Account(make_rig(), index, has_uv=installer == "uv")
    made = account.env("create", ODD, "torch==2.6.0", "alpha", *NODE, "--json")
    name = made.expect().json["name"]
    assert name == ODD
    assert made.json["installer"] == installer and made.json["doctor"]["machine"]["driver"]["version"] == "550.54.14"
    assert account.installed(name) == {"torch": "2.6.0", "alpha": "1.0", "beta": "1.0"}

    account.env("add", name, "gamma", "--force").expect()
    assert set(account.installed(name)) == {"torch", "alpha", "beta", "gamma"}
    assert account.manifest(name)["requested"] == ["torch==2.6.0", "alpha", "gamma"]
    current = account.rig.run("realpath", f"{STORE}/{name}").out
    assert account.rig.berth("run", "--env", name, "--", "alpha-prefix").expect().out == current

    (listed,) = account.env("list", "--json").json["environments"]
    assert (listed["name"], listed["cuda"], listed["trouble"]) == (name, "12.4", None)
    account.env("remove", name).expect()
    assert not list(account.rig.files.path(STORE).iterdir())


def test_a_prefix_holds_the_environment_and_remove_spares_the_rest(account: Account) -> None:
    prefix = f"{WORK}/{ODD}/env"
    account.rig.run("mkdir", "-p", prefix, f"{WORK}/{ODD}/data").expect()
    account.rig.run("touch", f"{WORK}/{ODD}/data/results").expect()
    account.create("work", "alpha", "--prefix", f"{ODD}/env/").expect()
    assert account.rig.run(f"{prefix}/bin/alpha-prefix").expect().out.startswith(f"{WORK}/{ODD}/")
    account.rig.run("ln", "-s", f"{WORK}/{ODD}/data", f"{prefix}/data").expect()
    assert prefix in account.env("list").out
    assert "elsewhere" in account.create("work", "alpha", "--prefix", "other").expect(1).err

    assert prefix in account.env("remove", "work", "--dry-run", "--json").json["removed"]
    assert "alpha" in account.installed("work")
    account.env("remove", "work").expect()
    left = account.rig.run("find", ODD, "-mindepth", "1", "-printf", r"%P\n").out.split()
    assert sorted(left) == ["data", "data/results", "env.kept", "env.kept/data"]


def test_removing_an_unknown_environment_suggests_no_other_work(account: Account) -> None:
    done = account.env("remove", "work").expect(2)
    assert "there is no environment 'work'" in done.err and "create" not in done.err


def test_what_berth_did_not_make_is_left_alone(account: Account) -> None:
    account.rig.run("mkdir", "-p", f"{STORE}/mine/bin", "project/src").expect()
    assert "did not make" in account.create("mine", "alpha").expect(1).err
    assert "did not make" in account.create("work", "alpha", "--prefix", "project").expect(1).err
    assert "did not make" in account.env("remove", "mine").expect(1).err
    account.env("remove", f"{WORK}/project").expect(2)
    account.env("remove", "..").expect(2)
    account.rig.run("ls", f"{STORE}/mine/bin", "project/src").expect()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "create, add, list, remove"),
        (("crate",), "did you mean 'env create'"),
        (("create", "work", "--cpu"), "name the packages"),
        (("create", "a/b", "torch", "--cpu"), "--prefix"),
        (("create", "work", "torch", "--cpu", "--gpu", "A100"), "not both"),
        (("create", "work", "torch", "--cpu", "--python", "/bin/ls"), "not a CPython"),
        (("create", "work", "torch", "--cpu", "--installer", "apt"), "none of uv, pip"),
        (("create", "work", "-r", "absent.txt", "--cpu"), "absent.txt"),
        (("create", "work", "--offline", "."), "no --download"),
        (("add", "work", "alpha"), "no environment 'work'"),
    ],
)
def test_wrong_usage_is_named(account: Account, arguments: tuple[str, ...], message: str) -> None:
    assert message in account.env(*arguments, "--json").expect(2).json["error"]


def test_with_no_installer_it_says_how_to_get_one(make_rig: Callable[..., Rig], index: Index) -> None:
    account = Account(make_rig(), index, has_uv=False)
    assert "astral.sh/uv" in account.create("work", "alpha", env={"PATH": TOOLS}).expect(1).err
    assert "uv" in account.create("work", "torch", "--dry-run", "--json", env={"PATH": TOOLS}).expect().json["lacks"]


def test_other_packages_cannot_undo_the_choice(account: Account) -> None:
    account.index.add_torch("2.7.0", "12.6")
    account.index.add("trainer", "1.0", "torch")
    account.index.add("trainer", "2.0", "torch>=2.7")
    account.env("create", "work", "torch==2.6.0", *NODE).expect()
    account.env("add", "work", "trainer", "--force").expect()
    assert account.installed("work") == {"torch": "2.6.0", "trainer": "1.0"}
    assert "as it was" in account.env("add", "work", "trainer==2.0", "--force").expect(1).err
    assert account.installed("work") == {"torch": "2.6.0", "trainer": "1.0"}


def test_a_framework_that_another_package_brings_is_named(account: Account) -> None:
    account.index.add_torch("2.11.0", "13.0")
    account.index.add("trainer", "1.0", "torch")
    made = account.env("create", "work", "trainer", *NODE).expect(1)
    assert "name that too" in made.out and "again with torch among the packages" in made.err
    made = account.env("create", "work", "trainer", "torch==2.6.0", *NODE).expect()
    assert "name that too" not in made.out and account.installed("work") == {"torch": "2.6.0", "trainer": "1.0"}


def test_wheels_suit_the_glibc_that_is_planned_for(account: Account) -> None:
    processor = account.rig.run("uname", "-m").out.strip()
    account.index.add("native", "1.0", tag=f"manylinux_2_17_{processor}")
    account.index.add("native", "2.0", tag=f"manylinux_2_28_{processor}")
    account.create("work", "native", "--glibc", "2.17").expect()
    assert account.installed("work") == {"native": "1.0"}


def test_a_manifest_is_repeated_exactly(account: Account) -> None:
    account.create("first", "alpha", "--module", "site/1.0").expect()
    account.index.add("beta", "2.0")
    account.env("create", "second", "--from", f"{STORE}/first/berth-env.json").expect()
    assert account.installed("second") == {"alpha": "1.0", "beta": "1.0"}
    assert account.manifest("second")["modules"] == ["site/1.0"]


def test_a_companion_is_built_after_torch_with_fitting_compilers(account: Account) -> None:
    account.index.add_source("flash-attn", "2.7.4.post1")
    for tool in ("setuptools", "wheel", "ninja", "packaging", "psutil", "numpy"):
        account.index.add(tool, "70.0")
    arguments = ("create", "work", "torch==2.6.0", "flash-attn==2.7.4", *NODE, "--gpu", "H100")

    def offer_nvcc(release: str) -> None:
        account.rig.files.write("/pretend/cuda/bin/nvcc", f"#!/bin/sh\necho 'tools, release {release},'\n", 0o755)

    offer_nvcc("11.8")
    assert "nvcc of CUDA 12.4" in account.env(*arguments, env={"CUDA_HOME": "/pretend/cuda"}).expect(1).err
    assert not any("torch-" in path for path in account.index.requests)

    offer_nvcc("12.4")
    account.env(*arguments, env={"CUDA_HOME": "/pretend/cuda"}).expect()
    seen = json.loads(account.rig.run(f"{STORE}/work/bin/python", "-m", "flash_attn.seen").expect().out)
    assert (seen["torch"], seen["TORCH_CUDA_ARCH_LIST"], seen["CUDA_HOME"]) == ("2.6.0", "8.0;9.0", "/pretend/cuda")
    assert 1 <= int(seen["MAX_JOBS"]) <= 16
    assert [wheel["name"] for wheel in account.manifest("work")["wheels"] if wheel["built"]] == ["flash-attn"]


def test_a_release_newer_than_the_tables_is_read(account: Account) -> None:
    account.index.add_torch("9.1.0", "12.4", "nvidia-cuda-runtime-cu12==12.4.127")
    plan = account.env("create", "work", "torch==9.1.0", *NODE, "--dry-run", "--json").expect().json
    assert (plan["packages"][0]["version"], plan["cuda"]) == ("9.1.0", "12.4")


def test_constraints_last_until_they_are_overruled(account: Account) -> None:
    for name, version in (("beta", "2.0"), ("gamma", "2.0"), ("first", "1.0")):
        account.index.add(name, version)
    account.rig.files.write(f"{WORK}/held.txt", "beta<2\ngamma<2\ntorch<2.7\n")
    account.rig.files.write(f"{WORK}/looser.txt", "gamma<3\n")
    account.create("work", "first", "-c", "held.txt").expect()
    assert "still hold (beta<2 and 2 more)" in account.env("add", "work", "alpha", "gamma>=1").expect().out
    assert account.installed("work") == {"first": "1.0", "alpha": "1.0", "beta": "1.0", "gamma": "1.0"}
    assert account.env("add", "work", "torch", "--dry-run", "--json").json["packages"][0]["version"] == "2.6.0"

    assert "constraint beta<2 is dropped" in account.env("add", "work", "beta==2.0", "-c", "looser.txt").expect().out
    assert account.installed("work")["beta"] == "2.0"
    assert account.manifest("work")["requested_constraints"] == ["torch<2.7", "gamma<3"]


def test_doctors_fix_goes_through_env_add(account: Account) -> None:
    account.index.add_torch("2.7.1", "12.6")
    account.index.add("torchvision", "0.22.1")
    account.env("create", ODD, "torch==2.7.1", "torchvision", *NODE).expect()
    old = ("--driver", "470.82", "--gpu", "A100")
    fix = account.rig.doctor("--env", ODD, *old).cause("driver-too-old").fix.splitlines()[-1]
    assert shlex.split(fix) == ["berth", "env", "add", ODD, "torch==2.7.1+cu118", "torchvision==0.22.1"]
    plan = account.rig.run("sh", "-c", f"{fix} --dry-run --json", env={"BERTH_TORCH_INDEX": None}).expect().json
    assert {"torch==2.7.1+cu118", "torchvision==0.22.1+cu118"} <= set(shlex.split(plan["commands"][-1]))
    # Under another store, the name leads elsewhere or nowhere.
    theirs = account.rig.doctor(f"{STORE}/{ODD}", *old, env={"XDG_DATA_HOME": WORK})
    assert "uv pip install" in theirs.cause("driver-too-old").fix


def test_a_library_that_a_new_environment_lacks_is_added_by_name(account: Account) -> None:
    module = python_module("_core", needs=["libcublas.so.12", "libcufft.so.11"])
    account.index.add(
        "delta", "1.0", files={"delta/__init__.py": "from . import _core\n", "delta/_core.abi3.so": module}
    )
    for wheel, name in (("cublas", "libcublas.so.12"), ("cufft", "libcufft.so.11")):
        account.index.add(f"nvidia-{wheel}-cu12", "12.4", files={f"nvidia/{wheel}/lib/{name}": library(name)})
    made = account.env("create", "work", "delta", *NODE, "--json").expect(1).json
    (fix,) = (found["fix"]["command"] for found in made["doctor"]["findings"] if found["severity"] == "error")
    assert fix == "berth env add work nvidia-cublas-cu12 nvidia-cufft-cu12"
    account.rig.run("sh", "-c", fix).expect()
    assert "nvidia-cufft-cu12" in account.manifest("work")["requested"]
