"""The references and the man pages say what the program's own tables say, and the real formatters take them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.components import installed

PROJECT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(PROJECT / "scripts"))

from reference import markdown, roff  # noqa: E402
from reference.files import MAN, files, left_over, tables_of  # noqa: E402

PAGES = sorted(MAN.glob("*/*"))


def man(*words, width=200):
    env = {"PATH": "/usr/bin:/bin", "MANWIDTH": str(width), "LC_ALL": "C.UTF-8"}
    done = subprocess.run([installed("man"), "--warnings=w", *words], capture_output=True, text=True, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def flowed(text):
    return " ".join(text.replace("`", "").split())


def options_of(command):
    return [(section, option) for section in command["sections"] for option in section["options"]]


@pytest.fixture(scope="module")
def tables(berth_path):
    return tables_of(berth_path)


def test_nothing_is_stale(tables):
    wanted = files(tables, "2000-01-01")
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    assert [str(path.relative_to(PROJECT)) for path in stale + left_over(wanted)] == [], "run `make reference`"


def test_a_changed_table_changes_its_pages_and_no_others(tables):
    first, *others = tables["findings"]
    before = files(tables, "2000-01-01")
    after = files({**tables, "findings": [{**first, "advice": "Pray."}, *others]}, "2000-01-01")
    assert {path.name for path in after if after[path] != before[path]} == {"findings.md", "berth-findings.7"}
    assert " 7 2000-01-01 " in after[MAN / "man7/berth-findings.7"]


def test_the_links_of_the_references_lead_somewhere(tables):
    for path, text in files(tables, "").items():
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text) if path.suffix == ".md" else []:
            headings = re.findall(r"(?m)^#+ (.*)", (path.parent / (name or path.name)).read_text(encoding="utf-8"))
            assert not anchor or anchor in [re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings]


def test_mandoc_has_no_complaint():
    done = subprocess.run([installed("mandoc"), "-Tlint", "-Wwarning", *PAGES], capture_output=True, text=True)
    # A page's date is the day on which it was written, and this machine's clock may be behind.
    assert [line for line in (done.stdout + done.stderr).splitlines() if "date in the future" not in line] == []
    assert len(PAGES) >= 22


def test_each_command_has_a_page_with_its_flags_and_examples(tables):
    for command in tables["commands"]:
        text = flowed(man("-M", MAN, "-".join(["berth", *command["name"].split()])))
        for example in [command["usage"], *command["examples"].splitlines()]:
            assert flowed(example) in text
        for section, option in options_of(command):
            assert f"--{option['name']}" in text
            assert section["brief"] or option["name"] in ("json", "help") or flowed(option["help"]) in text


def test_the_other_pages_have_every_setting_finding_and_call(tables):
    settings, findings, library = (
        flowed(man("-M", MAN, *page)) for page in (["5", "berth-config"], ["berth-findings"], ["libberth"])
    )
    assert all(f"{one['name']} =" in settings and one["variable"] in settings for one in tables["settings"])
    assert all(flowed(f"{one['id']} {one['meaning']} {one['advice']}") in findings for one in tables["findings"])
    header = (PROJECT / "include/berth.h").read_text()
    reference = flowed((PROJECT / "docs/library-reference.md").read_text())
    for name in set(re.findall(r"\b(?:berth|BERTH)_\w\w+", header)) - {"berth_shape_from"}:
        assert name in library and name in reference
    for comment in re.findall(r"(?ms)^/\* (?!----|clang|libberth)(.*?) \*/", header):
        assert flowed(comment.replace("\n *", "")) in library


def test_a_tables_text_stays_text(tmp_path):
    odd = r""".SH 'a' "b" \fB\n ~/^x [y](z) *w* <v> --flag `c|d\e` é"""
    text = markdown.page(
        "## Text", markdown.quote(odd), markdown.table(["a", "b"], [["t", markdown.quote(odd)]]), markdown.code(odd)
    )
    (tmp_path / "odd.1").write_text(roff.man_page("odd", 1, "text", text, "2020-01-01"))
    assert flowed(man("-l", tmp_path / "odd.1")).count(flowed(odd)) == 3


def test_the_help_shows_each_flag_once(tables, berth_path):
    for command in tables["commands"]:
        text = subprocess.check_output([berth_path, *command["name"].split(), "--help"], text=True)
        assert f"usage: {command['usage']}\n" in text and text.endswith(command["examples"])
        if "COMMAND [options]" not in command["usage"]:
            lines = re.findall(r"(?m)^  (--.*?)(?:  |$)", text)
            shown = [word[2:] for line in lines for word in line.split() if word.startswith("--")]
            names = [option["name"] for _, option in options_of(command)]
            assert set(shown) == set(names) and len(names) == len(set(names))


def test_the_help_of_submit_comes_in_short_sections(tables):
    (submit,) = (command for command in tables["commands"] if command["name"] == "submit")
    assert all(0 < len(section["options"]) <= 10 for section in submit["sections"] if not section["brief"])
    (run,) = (command for command in tables["commands"] if command["name"] == "run")
    unexplained = {option["name"] for section, option in options_of(submit) if section["brief"]}
    assert unexplained <= {option["name"] for _, option in options_of(run)}, "give it a section in submit.c"


def test_the_help_fits_a_narrow_terminal(rig):
    text = rig.terminal("sh", "-c", "stty cols 80; NO_COLOR=1 berth submit --help").wait().expect().out
    assert max(map(len, text.partition("examples:")[0].splitlines())) in range(70, 81)


@pytest.mark.parametrize("line", ["help env remove work --json", "--json help env remove", "env remove work -h --json"])
def test_help_with_json_describes_the_command_and_does_not_run_it(rig, line):
    assert [command["name"] for command in rig.berth(*line.split()).expect().json["commands"]] == ["env remove"]


@pytest.mark.parametrize("line", ["--help --json", "help --json", "--json --help", "--json help"])
def test_the_whole_help_as_json(rig, tables, line):
    assert rig.berth(*line.split()).expect().json == tables
