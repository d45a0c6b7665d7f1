"""No JSON key escapes the lists because no test reaches the outcome that has it."""

import json
import re

from support.promises import FORMATS, LISTED, PROJECT, hold, keys_of, read_list


def literal_keys(source):
    """The strings that are themselves arguments of json_pack or json_object_set."""
    for call in re.finditer(r"\bjson_(?:pack|object_set\w*)\(", source):
        depth, last = 1, ""
        for token in re.finditer(r'"(?:[^"\\]|\\.)*"|\S', source[call.end() :]):
            depth += (token[0] == "(") - (token[0] == ")")
            if not depth:
                break
            if depth == 1 and last == "," and re.fullmatch(r'"\w+"', token[0]):
                yield token[0].strip('"')
            last = token[0]


def test_every_key_in_the_sources_is_listed_or_in_a_sample():
    paths = {subject for path in LISTED.glob("json/*") for subject, _ in read_list(path)}
    paths |= {path for sample in FORMATS.rglob("*.json") for path, _ in keys_of(json.loads(sample.read_text()))}
    known = {key for path in paths for key in re.findall(r"\w+", path)}
    sources = [path for path in PROJECT.glob("src/**/*.c") if path.name != "conda_bundle.c"]  # conda's own format
    found = {(path.name, key) for path in sources for key in literal_keys(path.read_text())}
    assert len(found) > 300
    assert sorted(pair for pair in found if pair[1] not in known) == [], "add an outcome that has it"


def test_the_figures_of_verify():
    """Some need a real card, or one that computes wrongly."""
    source = "".join(path.read_text() for path in PROJECT.glob("src/verify/*.c") if path.name != "report.c")
    calls = re.findall(r'\breport_(figure|count|reading)\(\s*[^,()]+,\s*"(\w+)"', source)
    assert len(calls) == len(re.findall(r"\breport_(?:figure|count|reading)\(", source))
    hold(
        "json/verify-figures",
        {f"checks[].{key}": ["<number>" if kind == "figure" else "<integer>"] for kind, key in calls},
    )
