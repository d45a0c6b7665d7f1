"""The licence and the notices: true to what the linker did, and in every package."""

import re

from support.releases import PROJECT, only

NOTICE = (PROJECT / "NOTICE").read_text()
LINKED = ("bin/berth", "lib/libberth.so.*.*.*", "trace/libberth-trace.so", "libberth-python.so", "libopener.so")


def test_the_notice_names_all_that_is_linked_in_and_nothing_else(build):
    foreign = set()
    for pattern in LINKED:
        text = only(build, pattern.removesuffix(".*") + ".map").read_text()
        # Members of archives, and the objects that the compiler adds by their whole paths.
        foreign |= set(re.findall(r"([\w+]+\.a)\(", text)) | set(re.findall(r"^LOAD /.*/(\w+\.o)$", text, re.M))
    assert {name for name in foreign if not name.startswith("libberth")} == set(re.findall(r"[\w+]+\.[ao]\b", NOTICE))


def test_each_licence_that_the_notice_cites_is_there():
    assert set(re.findall(r"licenses/\w+\.txt", NOTICE)) == {
        f"licenses/{path.name}" for path in PROJECT.glob("licenses/*")
    }


def test_all_three_carry_them(prefix, debian_files, wheel_files):
    texts = ["LICENSE", "NOTICE", *(f"licenses/{path.name}" for path in PROJECT.glob("licenses/*"))]
    in_wheel = only(wheel_files, "*.dist-info/licenses")
    for folder in (prefix / "share/doc/berth", debian_files / "share/doc/berth", in_wheel):
        for name in texts:
            assert (folder / name).read_text() == (PROJECT / name).read_text()
        assert only(folder, "**/sources.tsv").read_text() == (PROJECT / "data/sources.tsv").read_text()
    assert (PROJECT / "LICENSE").read_text().split()[:4] == ["Apache", "License", "Version", "2.0,"]
    copyright_file = (debian_files / "share/doc/berth/copyright").read_text()
    assert all((PROJECT / name).read_text() in copyright_file for name in texts[1:])


def test_every_source_that_a_table_names_is_listed():
    tables = {
        path.stem: [line.split("\t") for line in path.read_text().splitlines()] for path in PROJECT.glob("data/*.tsv")
    }
    listed = {row[0] for row in tables.pop("sources")}
    without = {name for name, rows in tables.items() if "source" not in rows[0]}
    assert without == {"driver-calls", "frameworks", "libraries", "messages"}, "NOTICE says which have no sources"
    for name in tables.keys() - without:
        column = tables[name][0].index("source")
        assert {key for row in tables[name][1:] for key in row[column].split(",")} <= listed, name
