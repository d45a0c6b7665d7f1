"""The runner of the walk-throughs lets no block slip by, and notices when a page is wrong."""

import pytest

from support.walk import Walk
from support.walk_steps import PageError, fits, read_steps

ECHO = "```console\n$ echo one\none\n```\n"


@pytest.mark.parametrize(
    ("shown", "printed", "verdict"),
    [
        ("a\nb\n", "a\nb\n", True),
        ("a\n", "a\nb\n", False),
        ("b\n", "a\nb\n", False),
        ("", "a\n", False),
        ("a\n...\n", "a\n", True),
        ("a\n...\nd\n", "a\nb\nc\nd\n", True),
        ("d\n...\na\n", "a\nd\n", False),
        ("a ... d\n", "a b c d\n", True),
        ("a ... d\n", "a b\nc d\n", False),
        ("[a.c]\n", "[abc]\n", False),
    ],
)
def test_only_three_dots_elide(shown, printed, verdict):
    assert fits(shown, printed) == verdict


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        ("```sh\nberth doctor\n```\n", "would not be run"),
        ("```\nberth doctor\n```\n", "would not be run"),
        ("Type:\n\n    berth doctor\n", "would not be run"),
        ("- Type:\n\n  ```sh\n  berth doctor\n  ```\n", "would not be run"),
        ("<pre>berth doctor</pre>\n", "would not be run"),
        (f"{ECHO}```text\nmore\n```\n", "would not be run"),
        ("```console\nberth doctor\n```\n", "must begin with a command"),
        (f"<!-- not run -->\n{ECHO}", "no such mark"),
        (f"<!-- not run: -->\n{ECHO}", "no such mark"),
        (f"<!-- not run: it is slow -->\nSome prose.\n\n{ECHO}", "no block follows"),
        (f"<!-- file: a.c -->\n```c\nint a;\n```\n{ECHO}", "no command uses a.c"),
    ],
)
def test_a_block_is_run_or_has_its_reason(page, problem):
    with pytest.raises(PageError, match=problem):
        read_steps(page)


def test_a_reason_covers_one_block():
    assert [step.text for step in read_steps(f"<!-- not run: it is slow -->\n```sh\nsleep 9\n```\n{ECHO}")] == [
        "echo one"
    ]


def test_wrong_output_and_a_wrong_status_are_both_reported(make_rig):
    page = "```console\n$ export A=two\n$ echo $A >&2\none\n$ false\n```\n"
    with pytest.raises(pytest.fail.Exception, match=r"(?s)shows, with status 0:\none\n.*two\n.*false.*with status 1"):
        Walk(make_rig()).follow(page)
