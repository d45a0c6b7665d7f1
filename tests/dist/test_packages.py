"""The three files of a release: what they hold, and what their ecosystems' own checkers say of them."""

import gzip
import os
import re
import shutil
import tarfile

from support.components import installed
from support.releases import PROJECT, elf_files, only, outcome_of, output_of

COMPLETIONS = ("bash-completion/completions/berth", "fish/vendor_completions.d/berth.fish")


def test_the_checksums_cover_the_three_files(dist, prefix):
    version, processor = output_of(prefix / "bin/berth", "--version").split()[1], os.uname().machine
    assert output_of("sh", "-c", 'cd "$0" && sha256sum --check SHA256SUMS', dist, LC_ALL="C").splitlines() == [
        f"berth-{version}-linux-{processor}.tar.gz: OK",
        f"berth_{version}_{output_of('dpkg', '--print-architecture')}.deb: OK",
        f"berth_gpu-{version}-py3-none-manylinux2014_{processor}.manylinux_2_17_{processor}.whl: OK",
    ]


def test_all_three_hold_the_same_build(prefix, debian_files, wheel_files):
    for name in ("bin/berth", "lib/libberth.so.0", "include/berth.h"):
        assert len({(top / name).read_bytes() for top in (prefix, debian_files, wheel_files / "berth")}) == 1, name
    assert only(wheel_files, "*.data/scripts/berth").read_bytes() == (prefix / "bin/berth").read_bytes()


def test_the_man_pages_and_completions_are_there(prefix, debian_files):
    pages = [page.relative_to(PROJECT) for page in PROJECT.glob("share/man/man*/*")]
    assert {"berth.1", "berth-run.1", "libberth.3"} <= {page.name for page in pages}
    for page in pages:
        packed = gzip.decompress((debian_files / f"{page}.gz").read_bytes())
        assert packed == (prefix / page).read_bytes() == (PROJECT / page).read_bytes()
    for top, zsh_folder in ((prefix, "site-functions"), (debian_files, "vendor-completions")):
        for shell, name in zip(("bash", "fish", "zsh"), (*COMPLETIONS, f"zsh/{zsh_folder}/_berth")):
            assert (top / "share" / name).read_text() == (PROJECT / f"share/completions/berth.{shell}").read_text()


def test_the_tarball_is_one_folder_that_everyone_can_read_and_only_its_owner_write(dist):
    tarball = only(dist, "*.tar.gz")
    with tarfile.open(tarball) as archive:
        members = archive.getmembers()
    assert {member.name.split("/")[0] for member in members} == {tarball.name.removesuffix(".tar.gz")}
    assert {(member.uid, member.gid, member.uname) for member in members} == {(0, 0, "")}
    assert {member.mode for member in members if not member.issym()} == {0o644, 0o755}


def test_no_file_needs_more_than_glibc_2_17_or_names_the_build_machine(prefix, wheel_files, build):
    files = [*elf_files(prefix), *elf_files(wheel_files)]
    assert len(files) >= 7
    for file in files:
        text = output_of("readelf", "--dynamic", "--version-info", "--program-headers", "--wide", file, LC_ALL="C")
        assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", text))) <= 17, file
        assert all(path.startswith("$ORIGIN") for path in re.findall(r"r(?:un)?path: \[(.*)\]", text)), file
        assert "GNU_RELRO" in text and "BIND_NOW" in text and not re.search(r"GNU_STACK.* RWE", text), file
    for file in (*files, prefix / "lib/libberth.a", *prefix.glob("lib/*/**/berth*.*")):
        for place in (PROJECT, (build / "toolchain").resolve()):
            assert os.fsencode(f"{place}/") not in file.read_bytes(), file


def test_auditwheel_agrees_with_the_wheels_tag(dist, build):
    said = output_of(build / "toolchain/bin/python", "-s", "-m", "auditwheel", "show", only(dist, "*.whl"))
    assert f'following platform tag: "manylinux_2_17_{os.uname().machine}"' in " ".join(said.split())


def test_the_wheel_brings_nothing_else_and_serves_every_python(wheel_files):
    assert all(re.fullmatch(r"berth|berth_gpu-.*\.(data|dist-info)", top.name) for top in wheel_files.iterdir())
    metadata = only(wheel_files, "*.dist-info/METADATA").read_text().split("\n\n")[0]
    assert "Requires-Python: >=3.9" in metadata and "Requires-Dist" not in metadata
    assert "License-Expression: Apache-2.0" in metadata


def test_lintian_has_no_error_or_warning(dist):
    assert output_of(installed("lintian"), "--fail-on", "error,warning", only(dist, "*.deb")) == ""


def test_without_micromamba_make_dist_says_what_to_do(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("bash", "cut", "dirname", "dpkg-deb", "flock", "make", "mkdir", "sha256sum", "uname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    command = ("make", "-C", PROJECT, "dist", f"BUILD={tmp_path}/build")
    said = outcome_of(*command, PATH=str(tmp_path / "bin"), BERTH_TEST_CACHE=str(tmp_path / "cache")).expect(2).err
    assert said.startswith("make dist needs micromamba") and "make install" in said
