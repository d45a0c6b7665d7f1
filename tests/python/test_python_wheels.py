"""A wheel before it is installed, against the python3 on PATH."""

import io
import os
import zipfile

import pytest

from support.binaries import library
from support.fatbin import container
from support.python_frameworks import extension_files
from support.python_layout import SUFFIX, VERSION, distribution, python_module
from support.rig import WORK

TAG = "cp" + VERSION.replace(".", "")
PLATFORM = f"linux_{os.uname().machine}"


def wheel_of(files, requires=()):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in distribution("flash_attn", "2.7.4", files, requires).items():
            archive.writestr(path, data)
    return content.getvalue()


def examine(environment, content, *options, tags=f"{TAG}-{TAG}-{PLATFORM}"):
    name = f"flash_attn-2.7.4-{tags}.whl"
    environment.write({name: content}, WORK)
    return environment.rig.doctor(
        *options, name, env={"PATH": f"{environment.prefix}/bin:{environment.rig.env['PATH']}"}
    )


def test_a_wheel_that_fits(torch):
    examine(torch, wheel_of(extension_files(code=container("sm_90")), ["torch"])).assert_clean()


@pytest.mark.parametrize(
    ("text", "is_damaged"),
    [("INPUT(libown.so.1)\n", False), ("/* GNU ld script */\nGROUP ( libown.so.1 )\n", False), ("<html>\n", True)],
)
def test_a_linker_script_is_not_a_damaged_library(venv, text, is_damaged):
    files = {"flash_attn/lib/libown.so": text.encode(), "flash_attn/lib/libown.so.1": library("libown.so.1")}
    assert ("file-damaged" in examine(venv, wheel_of(files))) == is_damaged


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"symbol": "_ZN3c105ErrorC2ENS_14SourceLocationESs"}, "abi-mismatch"),
        ({"code": container("sm_80")}, "arch-not-in-binary"),
        ({"cudart": "libcudart.so.13"}, "cuda-lib-version-absent"),
    ],
    ids=["torch", "card", "cuda"],
)
def test_a_wheel_built_for_something_else(torch, change, kind):
    assert "flash_attn" in examine(torch, wheel_of(extension_files(**change), ["torch"])).cause(kind).facts


def test_what_pip_would_bring_is_not_missed(venv):
    examine(venv, wheel_of(extension_files(), ["torch"])).assert_clean()


def test_a_wheel_finds_the_libraries_that_it_bundles(venv):
    module = python_module("_native", needs=["libown-1a2b.so.1"], rpath="$ORIGIN/../flash_attn.libs")
    files = {f"flash_attn/_native{SUFFIX}": module}
    examine(venv, wheel_of(files)).cause("library-missing")
    examine(venv, wheel_of({**files, "flash_attn.libs/libown-1a2b.so.1": library("libown-1a2b.so.1")})).assert_clean()


def test_the_environments_own_faults_are_not_the_wheels(venv):
    venv.install("other", "1.0", {f"other{SUFFIX}": python_module("other", needs=["libgone.so.1"])})
    examine(venv, wheel_of({f"flash_attn{SUFFIX}": python_module("flash_attn")})).assert_clean()


def test_a_platform_tag_above_the_machines_glibc(venv):
    elsewhere = ("--driver", "580.65.06", "--gpu", "H100", "--glibc", "2.17")
    report = examine(venv, wheel_of({}), *elsewhere, tags=f"py3-none-manylinux_2_28_{os.uname().machine}")
    assert "pip will refuse it" in report.cause("glibc-too-old").summary


def test_a_wheel_for_another_system(venv):
    assert "is for win_amd64" in examine(venv, wheel_of({}), tags="py3-none-win_amd64").cause("file-damaged").summary


@pytest.mark.parametrize("length", [0, 100, -10])
def test_a_cut_wheel(venv, length):
    assert "flash_attn" in examine(venv, wheel_of(extension_files())[:length]).cause("file-damaged").summary


@pytest.mark.parametrize(("tag", "fits"), [("cp37", True), ("cp399", False)])
def test_a_stable_abi_wheel_fits_no_older_python(venv, tag, fits):
    report = examine(venv, wheel_of({}), tags=f"{tag}-abi3-{PLATFORM}")
    assert any(tag in line for line in report.json["unchecked"]) != fits


@pytest.mark.parametrize(("tags", "fits"), [(f"{TAG}-{TAG}t", False), ("cp37-abi3.abi3t", True)])
def test_a_wheel_for_free_threading_alone_fits_no_other_python(venv, tags, fits):
    report = examine(venv, wheel_of({}), tags=f"{tags}-{PLATFORM}")
    assert any("how it fits" in line for line in report.json["unchecked"]) != fits
