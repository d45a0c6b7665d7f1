"""The completions, with the Tab key pressed in the real shells."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support.components import lack
from support.rig import HOME, WORK

SCRIPTS = Path(__file__).resolve().parents[2] / "share/completions"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
ENVIRONMENTS = ("workshop", "wonder", "my $x=é's")

# Each line is typed, Tab is pressed, and the shell must then hand berth these words.
CASES = {
    "sub": ["submit"],
    "env exp": ["env", "export"],
    "help driver pl": ["help", "driver", "plan"],
    "--vers": ["--version"],
    "run --no-w": ["run", "--no-wait"],
    "run --precision d": ["run", "--precision", "double"],
    "run --stats off --backend=c": ["run", "--stats", "off", "--backend=cpu"],
    "env export x --as k": ["env", "export", "x", "--as", "kernel"],
    "explain wrong-l": ["explain", "wrong-libcuda"],
    "run --env work": ["run", "--env", "workshop"],
    "run --env my": ["run", "--env", "my $x=é's"],
    'run --env "my': ["run", "--env", "my $x=é's"],
    "run --env my\\ \\$": ["run", "--env", "my $x=é's"],
    "doctor --machine ~/sta": ["doctor", "--machine", f"{HOME}/start"],
    "run --env fol": ["run", "--env", "folder/"],
    "env remove --dry-run won": ["env", "remove", "--dry-run", "wonder"],
    "doctor --gpu GTX\\ TI": ["doctor", "--gpu", "GTX TITAN X"],
    "doctor --gpu 'GTX TI": ["doctor", "--gpu", "GTX TITAN X"],
    "doctor --machine no": ["doctor", "--machine", "node $1's.json"],
    "doctor --machine=no": ["doctor", "--machine=node $1's.json"],
    "env create x -r req": ["env", "create", "x", "-r", "requirements.txt"],
    "env create x --prefix fo": ["env", "create", "x", "--prefix", "folder/"],
    "env create x --prefix=fo": ["env", "create", "x", "--prefix=folder/"],
    "run --timeout req": ["run", "--timeout", "req"],
    "submit -t 1:30:00 --exclusi": ["submit", "-t", "1:30:00", "--exclusive"],
    "submit --comment --wa- req": ["submit", "--comment", "--wa-", "requirements.txt"],
    "run -- gpu-j": ["run", "--", "gpu-job"],
    "run --gpus=2 -- gpu-job --ow": ["run", "--gpus=2", "--", "gpu-job", "--own-flag"],
    "run gpu-job a --ow": ["run", "gpu-job", "a", "--own-flag"],
    "submit --time=1:00:00 -- gpu-job --ow": ["submit", "--time=1:00:00", "--", "gpu-job", "--own-flag"],
    "run -- berth ver": ["run", "--", "berth", "verify"],
    "doctor -- no-such-program req": ["doctor", "--", "no-such-program", "requirements.txt"],
}

# `berth` itself only shows its words here, so that Enter tells what Tab has made of the line.
BASH = """PS1=ready:; berth() { show-words "$@"; }
_job() {
    [[ ${COMP_WORDS[0]}/$1/${COMP_LINE# } == gpu-job/gpu-job/gpu-job* ]] &&
        COMPREPLY=($(compgen -W --own-flag -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -F _job gpu-job
"""
ZSH = """PS1=ready:; berth() { show-words "$@" }; unsetopt auto_remove_slash
_job() { compadd -- --own-flag }; compdef _job gpu-job
"""
FISH = """function fish_prompt; echo ready:; end; function berth; show-words $argv; end
set -g fish_autosuggestion_enabled 0; complete -c gpu-job -l own-flag
"""
BASH_START = ["bash", "--rcfile", f"{HOME}/start", "-i"]
FISH_START = ["fish", "--no-config", "--private", "--init-command", f"source {HOME}/start"]
SHELLS = {
    "bash alone": (BASH_START, f'eval "$(berth completion bash)"\n{BASH}'),
    "bash-completion": (BASH_START, f". {BASH_COMPLETION}\n{BASH}"),
    "zsh": (["zsh", "-d", "-i"], f'eval "$(berth completion zsh)"\n{ZSH}'),
    "zsh with fpath": (["zsh", "-d", "-i"], f"fpath=({HOME}/zsh $fpath); autoload compinit; compinit -u -D\n{ZSH}"),
    "fish": (FISH_START, f"berth completion fish | source\n{FISH}"),
}


def offers(rig, *words):
    lines = rig.berth("completion", "--offers", "1", "--", *words).expect().out.splitlines()
    return [line.split("\t")[1] if line.startswith("word\t") else f"<{line}>" for line in lines]


@pytest.fixture
def desk(make_rig):
    rig = make_rig()
    for name in ("node $1's.json", "requirements.txt", "folder/file", "fox"):
        rig.files.write(f"{WORK}/{name}")
    for name in ENVIRONMENTS:
        rig.files.make_folder(f"{HOME}/.local/share/berth/envs/.{name}.berth/0000abcd")
        rig.files.path(f"{HOME}/.local/share/berth/envs/{name}").symlink_to(f".{name}.berth/0000abcd")
    return rig


@pytest.mark.parametrize("name", SHELLS)
def test_the_tab_key(desk, name, unsanitized):
    """The shells start berth hundreds of times, which is slow under the sanitizers."""
    command, start = SHELLS[name]
    if not shutil.which(command[0]) or (name == "bash-completion" and not Path(BASH_COMPLETION).exists()):
        lack(f"{name} is not installed")
    for file in (".zshrc", "start"):
        desk.files.write(f"{HOME}/{file}", start)
    desk.files.copy(SCRIPTS / "berth.zsh", f"{HOME}/zsh/_berth")
    if name == "bash-completion":
        desk.files.copy(SCRIPTS / "berth.bash", f"{HOME}/.local/share/bash-completion/completions/berth")
    desk.files.make_folder(f"{HOME}/.local/share/fish/generated_completions")  # or fish reads every man page
    desk.files.write("/pretend/bin/show-words", "#!/bin/sh\nprintf '%s<' words; printf '%s|' \"$@\"; echo '>'\n", 0o755)
    shell = desk.terminal(*command)
    # The second way to load a script needs to show only that it is loaded.
    got, cases = {}, dict(list(CASES.items())[:2]) if name == "zsh" else CASES
    for line in cases:
        shell.expect("ready:")
        shell.type(f"berth {line}\t\n")
        shell.expect("words<")
        got[line] = shell.expect("|>").split("|")
    assert got == cases

    # Completing runs nothing that the line holds. Ctrl-U then drops the line.
    shell.expect("ready:")
    shell.type("berth run --env $(touch ran) --backend=c\t\x15berth done\n")
    shell.expect("words<done|>")
    assert not desk.files.path(f"{WORK}/ran").exists()


def test_every_command_flag_and_choice_is_offered(berth_path, unsanitized):
    def offered(*words):
        text = subprocess.check_output([berth_path, "completion", "--offers", "1", "--", *words], text=True)
        return [line.split("\t")[1] for line in text.splitlines() if line.startswith("word\t")]

    tables = json.loads(subprocess.check_output([berth_path, "--help", "--json"]))
    assert sorted(offered("explain", "")) == sorted(finding["id"] for finding in tables["findings"])
    for command in tables["commands"]:
        words = command["name"].split()
        options = [option for section in command["sections"] for option in section["options"]]
        assert not words or words[-1] in offered(*words[:-1], "")
        assert sorted(offered(*words, "-")) == sorted(f"--{option['name']}" for option in options)
        for option in options:
            if option["choices"] and command["name"] not in ("config", "run"):  # submit has their settings too
                assert set(option["choices"]) <= set(offered(*words, f"--{option['name']}="))


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (["run", ""], ["<command\t1>"]),
        (["run", "--env", "a", "python", "--"], ["<command\t3>"]),
        (["submit", "job.sh", "--", ""], ["<files>"]),
        (["submit", "-D", ""], ["<folders>"]),
        (["submit", "--gres", ""], []),
        (["env", "add", "wonder", "wo"], []),
        (["env", "export", ""], [*sorted(ENVIRONMENTS), "<folders>"]),
        (["no-such", ""], []),
    ],
)
def test_what_is_offered(desk, words, wanted):
    assert offers(desk, *words) == wanted


@pytest.mark.parametrize("line", ["driver plan --source", "env export x --as", "env create x torch --installer"])
def test_a_wrong_value_is_answered_with_the_words_that_are_offered(rig, line):
    said = rig.berth(*line.split(), "nonsense").expect(2).err
    choices = offers(rig, *line.split(), "")
    assert len(choices) >= 4 and all(choice in said for choice in choices), said


def test_completion_needs_no_home_no_driver_and_no_sound_settings(rig):
    rig.files.write("/etc/berth/config.ini", "nonsense\n")
    rig.env["HOME"] = None
    assert offers(rig, "run", "--env", "") == ["<folders>"] and rig.calls() == []
    for shell in ("bash", "zsh", "fish"):
        assert rig.berth("completion", shell).expect().out == (SCRIPTS / f"berth.{shell}").read_text()


@pytest.mark.parametrize(
    ("words", "message"), [([], "bash, zsh, fish"), (["csh"], "zsh"), (["--offers=2"], "format 2")]
)
def test_wrong_usage(rig, words, message):
    assert message in rig.berth("completion", *words).expect(2).err
