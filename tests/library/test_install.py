"""What `make install` ships is enough to build against, in each way, and shows only berth's own names."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.components import installed
from support.releases import check_manual

PROJECT = Path(__file__).resolve().parents[2]
VECTOR_ADD = PROJECT / "examples/vector_add.c"
RIGHT = "0 of the sums are wrong"


@pytest.fixture
def prefix(build, here, unsanitized, tmp_path):
    """Installed under one name and moved to another, with a space in each."""
    here("cmake", "--install", build, "--prefix", tmp_path / "first place").expect()
    return Path(shutil.move(tmp_path / "first place", tmp_path / "moved here"))


def flags(here, prefix, *options):
    env = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return shlex.split(here("pkg-config", *options, "berth", env=env).expect().out)


def test_make_install_hands_the_prefix_on_whole(here, tmp_path):
    recorder = tmp_path / "cmake"
    recorder.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    recorder.chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": "/home/some one", "MAKEFLAGS": ""}
    for given, wanted in (("/opt/it's $a `b`", "/opt/it's $a `b`"), ("~/.local", "/home/some one/.local")):
        done = here("make", "-s", "-C", PROJECT, "--old-file=all", "install", f"PREFIX={given}", env=env).expect()
        assert done.out.splitlines()[-2:] == ["--prefix", wanted]


def test_the_command_is_installed(here, prefix):
    assert "berth" in here(prefix / "bin/berth", "--version").expect().out


def test_the_man_pages_and_the_completions_are_installed(prefix):
    check_manual(prefix)


def test_man_finds_the_library_by_the_name_of_a_call(here, prefix):
    assert "LIBBERTH(3)" in here(installed("man"), "-M", prefix / "share/man", "berth_matmul").expect().out


def test_vector_add_builds_with_pkg_config_alone(here, prefix, tmp_path):
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    here("cc", *strict, VECTOR_ADD, *flags(here, prefix, "--cflags", "--libs"), "-o", tmp_path / "add").expect()
    assert "libberth.so.0" in here("readelf", "-d", tmp_path / "add").out
    assert RIGHT in here(tmp_path / "add").expect().out


def test_the_cmake_package_has_both_libraries(here, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(berth 0.1 REQUIRED)\n"
        + "".join(
            f'add_executable({kind} "{VECTOR_ADD}" clash.c)\ntarget_link_libraries({kind} berth::{kind})\n'
            for kind in ("berth", "static")
        )
    )
    (tmp_path / "clash.c").write_text("int fail, reduce, heap_new, arena_free;\n")
    here("cmake", "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}").expect()
    here("cmake", "--build", tmp_path / "out").expect()
    assert "libberth" not in here("readelf", "-d", tmp_path / "out/static").expect().out
    for kind in ("berth", "static"):
        assert RIGHT in here(tmp_path / "out" / kind).expect().out


def test_the_header_serves_cpp(here, prefix, tmp_path):
    (tmp_path / "user.cpp").write_text(
        "#include <berth.h>\n#include <cstdio>\nint main() { size_t rows = 2;\n"
        "berth_bind(berth_acquire(berth_pool_new(nullptr), BERTH_FOREVER));\n"
        "berth_tensor x = berth_full(BERTH_F32, BERTH_SHAPE(rows, 3), 2);\n"
        'std::printf("%g %d", berth_number(berth_sum(x, BERTH_ALL)), berth_check(x)); }\n'
    )
    strict = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    here("g++", *strict, "user.cpp", *flags(here, prefix, "--cflags", "--libs"), cwd=tmp_path).expect()
    assert here(tmp_path / "a.out").expect().out == "12 0"


def test_both_libraries_export_the_headers_functions_and_no_other(here, prefix):
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/berth.h").read_text(), flags=re.S)
    declared = set(re.findall(r"^(?!#|typedef|extern| )[\w *]+\b(berth_\w+)\(", header, flags=re.M))
    for options in (("-D", prefix / "lib/libberth.so"), ("-g", prefix / "lib/libberth.a")):
        lines = here("nm", "--defined-only", *options).expect().out.splitlines()
        assert {line.split()[2] for line in lines if len(line.split()) == 3} == declared


def test_the_library_needs_only_glibc_and_never_ends_the_process(here, prefix):
    needed = re.findall(r"Shared library: \[(.*)\]", here("readelf", "-d", prefix / "lib/libberth.so").out)
    assert needed and all(re.match(r"(libc|libm|libdl|libpthread|ld-linux.*)\.so", name) for name in needed)
    used = {line.split()[1].split("@")[0] for line in here("nm", "-Du", prefix / "lib/libberth.so").out.splitlines()}
    # _exit is linked in, for an arena without an escape. The library gives each of its own one.
    assert "free" in used and not used & {"abort", "exit", "err", "errx", "__assert_fail"}
