"""The library's interface, the package's names, and the command's flags, settings, ids and exit codes may only grow."""

import json
import re
import subprocess

import pytest

from support.promises import PROJECT, hold, read_list

# What berth tells its own children within one run, and a constant that a message names.
INNER_VARIABLES = r"BERTH_(TRACE_.*|ADDRESS|CREDENTIALS_|NOTICE|ALL)"

PUBLIC_NAMES = """
import berth, inspect, json

def parameters(function):
    words = []
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind)
        name = "" if one.kind is one.POSITIONAL_ONLY else one.name
        words.append(stars or (name if one.kind is one.KEYWORD_ONLY else f"{place}:{name}"))
        words += [f"{one.name}=optional"] if one.default is not one.empty else []
    return words

def is_ours(member):
    return inspect.isfunction(member) and member.__code__.co_filename.startswith(berth.__path__[0])

def is_operator(key):
    return key.endswith("__") and key not in ("__init__", "__new__", "__del__")

names = {}
for name in [*berth.__all__, "__version__"]:
    thing = getattr(berth, name)
    names[name] = parameters(thing) if inspect.isfunction(thing) else []
    for kind in getattr(thing, "__mro__", [])[-2::-1]:
        if kind is not thing and kind.__name__ in (*berth.__all__, *dir(__builtins__)):
            names[name].append(f"is:{kind.__name__}")
        if kind.__module__.startswith("berth"):
            for key, member in {**vars(kind).get("__annotations__", {}), **vars(kind)}.items():
                if not key.startswith("_"):
                    names[f"{name}.{key}"] = parameters(member) if is_ours(member) else []
                elif is_operator(key) and (is_ours(member) or inspect.ismethoddescriptor(member)):
                    names[f"{name}.{key}"] = []
print(json.dumps(names))
"""


@pytest.fixture(scope="module")
def tables(berth_path):
    return json.loads(subprocess.check_output([berth_path, "--help", "--json"]))


def without_names(parameters):
    """Those of a prototype. The last word of each is its name."""
    return re.sub(r" ?\b(?!void\b)\w+(?=[,)])", "", parameters)


def test_the_library(build, tmp_path):
    header = subprocess.check_output(["cc", "-E", "-P", "-dD", PROJECT / "include/berth.h"], text=True)
    macros = re.findall(r"(?m)^#define ((?:BERTH|berth)_\w\w+)(\(.*?\))? (.*)", header)
    code = " ".join(re.sub(r"(?m)^#.*|__attribute__\(\(.*\)\)", "", header).split())
    found = {f"#define {name}{parameters or ' ' + value}": [] for name, parameters, value in macros}

    functions = re.findall(r"(?<=[;}]) ([\w *]+?)(berth_\w+|\(\*berth_\w+\))(\(.*?\)) ?(?=;)", code)
    found.update({f"{result}{name}{without_names(parameters)}": [] for result, name, parameters in functions})
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", build / "lib/libberth.so"], text=True)
    exported = {line.split()[2] for line in symbols.splitlines()}
    assert exported == {name for result, name, _ in functions if "typedef" not in result}
    dynamic = subprocess.check_output(["readelf", "-d", build / "lib/libberth.so"], text=True)
    found["soname " + re.search(r"SONAME.*\[(.*)\]", dynamic)[1]] = []

    # The compiler works out each value and each member's place.
    questions = {f"{name} =": name for name in re.findall(r"\bBERTH_\w+", code)}
    questions.update({f"sizeof({name}) =": f"sizeof({name})" for name in re.findall(r"typedef enum (berth_\w+)", code)})
    for name, body in re.findall(r"typedef struct (berth_\w+) \{(.*?)\}", code):
        if not body.startswith(" size_t size;"):  # one that carries its size may grow at its end
            questions[f"sizeof({name}) ="] = f"sizeof({name})"
        for kind, members in re.findall(r" ([\w ]+ \**)(\w+(?:\[\d+\])?(?:, [^;]*)?);", body):
            for member in members.split(", "):
                questions[f"{name}: {kind}{member} at"] = f"offsetof({name}, {member.partition('[')[0]})"
    lines = "".join(f'printf("{label} %ld\\n", (long)({value}));\n' for label, value in questions.items())
    (tmp_path / "ask.c").write_text(f"#include <berth.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n")
    subprocess.run(["cc", f"-I{PROJECT}/include", "ask.c"], cwd=tmp_path, check=True)
    found.update({line: [] for line in subprocess.check_output([tmp_path / "a.out"], text=True).splitlines()})
    hold("library", found)


def test_the_python_package(python):
    hold("python", json.loads(python(PUBLIC_NAMES)))


def test_commands_and_flags(tables):
    found = {}
    for command in tables["commands"]:
        name = f"berth {command['name']}".strip()
        found[name] = []
        for option in (option for section in command["sections"] for option in section["options"]):
            kind = "<value>" if option["value"] else "<switch>"
            found[f"{name} --{option['name']}"] = [kind, *filter(None, [option["letter"]]), *option["choices"]]
    hold("commands", found)


def test_settings_and_variables(tables, berth_path):
    sources = [*PROJECT.glob("src/**/*.[ch]"), *PROJECT.glob("python/berth/*.py")]
    named = {name for source in sources for name in re.findall(r'"(BERTH_[A-Z_]+)"', source.read_text())}
    variables = {name for name in named if not re.fullmatch(INNER_VARIABLES, name)}
    variables -= {setting["variable"] for setting in tables["settings"]}
    hold("settings", {**dict.fromkeys(variables, ()), **{one["name"]: [one["variable"]] for one in tables["settings"]}})
    page = (PROJECT / "docs/settings.md").read_text()
    assert [name for name in variables if f"`{name}`" not in page] == [], "describe it in scripts/reference/text"
    said = subprocess.run([berth_path, "config"], env=dict.fromkeys(variables, "1"), capture_output=True, text=True)
    assert "is not a setting" not in said.stderr


def test_the_ids_of_findings_and_conclusions(tables):
    hold("ids", {kind["id"]: [table[:-1]] for table in ("findings", "conclusions") for kind in tables[table]})


def test_exit_codes(tables, rig):
    rig.files.write("/pretend/work/text")
    found = {str(one["code"]): [] for one in tables["exit_codes"]}

    def note(name, *words, **env):
        found.setdefault(str(rig.berth(*words, env=env).status), []).append(name)

    note("the-job-succeeds", "run", "true")
    note("the-job-exits-with-7", "run", "sh", "-c", "exit 7")
    note("the-job-is-not-executable", "run", "./text")
    note("the-job-is-not-found", "run", "./nothing")
    note("there-are-not-so-many-gpus", "run", "--gpus=2", "true")
    note("doctor-finds-an-error", "doctor", CUDA_VISIBLE_DEVICES="")
    note("an-unknown-flag", "run", "--nonsense")
    note("a-wrong-setting", "config", BERTH_BACKEND="abacus")
    rig.hold("--gpus=1")
    note("no-gpu-is-free", "run", "--gpus=1", "--no-wait", "true")
    assert {code for code, names in found.items() if names} == {
        "7",
        *(str(one["code"]) for one in tables["exit_codes"]),
    }
    hold("exit-codes", found)


@pytest.mark.parametrize("mode", ["", "add"])
def test_a_list_refuses_a_loss(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("BERTH_TEST_PROMISES", mode)
    (tmp_path / "list.txt").write_text("a b\tone two\nc\n")
    hold("list", {"a b": ["two", "one"], "c": []}, tmp_path)
    for less in ({"a b": ["one", "two"], "d": []}, {"a b": ["one", "three"], "c": []}):
        with pytest.raises(AssertionError, match="has lost"):
            hold("list", less, tmp_path)
    assert (tmp_path / "list.txt").read_text() == "a b\tone two\nc\n"


def test_what_is_new_fails_until_it_is_listed(tmp_path, monkeypatch):
    (tmp_path / "list.txt").write_text("a\n")
    monkeypatch.delenv("BERTH_TEST_PROMISES", raising=False)
    with pytest.raises(AssertionError, match="make promises"):
        hold("list", {"a": ["new"]}, tmp_path)
    monkeypatch.setenv("BERTH_TEST_PROMISES", "add")
    hold("list", {"a": ["new"]}, tmp_path)
    assert read_list(tmp_path / "list.txt") == {("a", ""), ("a", "new")}
