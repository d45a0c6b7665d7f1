"""What holds for every command: help, wrong usage, JSON, colour, and starting where little else does."""

import re
import subprocess

import pytest

from support.machine import LIBRARIES
from support.rig import HOME, TOOLS, WORK

COMMANDS = ["run", "doctor", "explain", "verify", "status", "machine", "env", "driver", "submit", "config"]
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def test_the_help_lists_the_commands(rig):
    text = rig.berth("--help").expect().out
    assert [*COMMANDS, "completion"] == re.findall(r"(?m)^  (\w+)  ", text)
    assert re.fullmatch(r"berth \d+\.\d+\.\d+\n", rig.berth("--version").expect().out)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples(rig, command):
    text = rig.berth(command, "--help").expect().out
    assert f"berth {command}" in text.lower().partition("example")[2]
    assert rig.calls() == []


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        (["docter"], "doctor"),
        (["stauts"], "status"),
        (["doctor", "--jsno"], "--json"),
        (["status", "--wach"], "--watch"),
        (["run", "--gpsu", "2", "--", "true"], "--gpus"),
        (["run", "--num-gpus", "2", "--", "true"], "'--gpus'"),
        (["run", "--max-gpu", "2", "--", "true"], "'--max-gpus'"),
        (["submit", "--num_nodes=2", "--", "true"], "'--nodes'"),
        (["doctor", "--driver", "535.104.05", "--gpu", "rtx4091"], "'RTX 4090'"),
        (["run", "--backend", "cpus", "--", "true"], "'cpu'"),
        (["verify", "--stres", "60s"], "--stress"),
    ],
)
def test_a_slip_gets_the_nearest_choice(rig, words, nearest):
    done = rig.berth(*words).expect(2)
    assert done.out == "" and nearest in done.err and len(done.err.splitlines()) == 1, done


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("uninstall", "`berth --help` lists the commands"),
        ("-V", "`berth --help` lists the commands"),
        ("env delete work", "`berth env` has create, add, list, remove, export"),
        ("run --verbose -- true", "`berth run --help` lists the options"),
        ("run --backend cuda -- true", "is not one of auto, gpu, cpu"),
        ("config set backend cpu", "`berth config --help` says what it takes"),
        ("doctor --driver 535.104.05 --gpu MI300X", "nor a known GPU's name"),
        ("doctor --driver 535.104.05 --gpu X9000", "nor a known GPU's name"),
        ("explain wet-paint", "`man berth-findings` lists them"),
    ],
)
def test_a_word_that_is_like_no_choice_gets_no_guess(rig, line, said):
    assert rig.berth(*line.split()).expect(2).err.endswith(f"{said}\n")


@pytest.mark.parametrize(
    ("word", "code", "said"),
    [
        ("train.py", 127, "command not found; did you mean python3 train.py?"),
        ("./train.py", 126, "is not executable; did you mean python3 ./train.py?"),
        ("fit", 127, "command not found; did you mean ./fit?"),
        ("python", 127, "command not found; did you mean python3?"),
        ("SEED=1", 127, "command not found; set a variable before `berth`, or put `env` before it"),
        ("python3 train.py", 127, "command not found; give the command without quotes around it, or to `sh -c`"),
        ("absent", 127, "command not found"),
    ],
)
def test_a_job_that_was_typed_wrongly_gets_the_way_to_type_it(rig, word, code, said):
    for name in ("train.py", "fit", "bin/python3"):
        rig.files.write(f"{WORK}/{name}", "print(1)\n", 0o644 if name == "train.py" else 0o755)
    done = rig.berth("run", "--", word, env={"PATH": f"{WORK}/bin:{TOOLS}"}).expect(code)
    assert done.err == f"berth: {word}: {said}\n"


@pytest.mark.parametrize(
    "line",
    [
        "run",
        "run --",
        "run --gpus",
        "run --gpus many -- true",
        "run --gpus -1 -- true",
        "run --gpus 1.5 -- true",
        "run --gpus 99999999999999999999 -- true",
        "verify --stress soon",
        "status now",
        "doctor --probe-timeout never",
    ],
)
def test_wrong_usage(rig, line):
    done = rig.berth(*line.split()).expect(2)
    assert done.out == "" and done.err.startswith("berth")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("env remove one two", "unexpected argument 'two'; `berth env remove --help`"),
        ("env remove -- one two", "unexpected argument 'two'"),
        ("env export --as shell -- one two", "unexpected argument 'two'"),
        ("doctor python train.py", "unexpected argument 'train.py'; put -- before"),
        ("doctor --pid 1 --partition gpu", "cannot go with --partition"),
    ],
)
def test_no_word_is_passed_over(rig, line, said):
    assert said in rig.berth(*line.split()).expect(2).err


@pytest.mark.parametrize("word", ["off", "always"])
def test_a_switch_takes_its_value_as_the_next_word(rig, word):
    assert f"BERTH_VENDOR_LIBRARIES={word}\n" in rig.berth("run", "--vendor-libraries", word, "--", "env").expect().out
    script = rig.berth("submit", "--dry-run", "--vendor-libraries", word, "--", "env").expect().out
    assert f"--vendor-libraries={word} -- env" in script


@pytest.mark.parametrize("command", COMMANDS)
def test_json_is_printed_on_wrong_usage_too(rig, command):
    second = {"env": ["list"], "driver": ["plan"]}.get(command, [])
    document = rig.berth(command, *second, "--json", "--no-such-flag").expect(2).json
    assert document["ok"] is False and "--no-such-flag" in str(document["error"])


def test_a_report_for_a_person_has_the_layers_then_the_cause_then_the_verdict(rig):
    rig.search()
    text = rig.berth("doctor").expect(1).out
    places = [text.lower().index(word) for word in ("h100", "module", "librar", "driver-lib-not-on-path")]
    assert places == sorted(places), text
    assert LIBRARIES in text[places[-1] :] and "berth run" in text[places[-1] :]
    assert (
        text.splitlines()[-1] != rig.berth("doctor", env={"LD_LIBRARY_PATH": LIBRARIES}).expect().out.splitlines()[-1]
    )


def test_one_cause_gets_one_fix(rig):
    rig.unload_module()
    rig.install_module_file()
    assert len(re.findall(r"(?im)^\s*fix\b", rig.berth("doctor").expect(1).out)) == 1


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_only_on_a_terminal_that_wants_it(rig, env, coloured):
    assert bool(COLOUR.search(rig.terminal("berth", "doctor", env=env).wait().expect().out)) == coloured
    assert "\x1b" not in rig.berth("doctor", env=env).out


@pytest.mark.parametrize("line", ["doctor ./é", "status", "config --output=é", "run -- é"])
def test_ascii_in_the_c_locale(rig, line):
    rig.files.copy(rig.files.path(f"{TOOLS}/gpu-job"), f"{WORK}/é")
    rig.start("./é", "--context", "--hold").expect("result 0")
    usual, plain = (rig.terminal("berth", *line.split(), env={"LC_ALL": name}).wait().out for name in (None, "C"))
    assert "é" in usual and plain and plain.isascii()


def test_json_stays_valid_with_bytes_that_are_not_text(rig):
    found = rig.doctor(env={"CUDA_VISIBLE_DEVICES": '\udcff"\n\x1b'}).cause("visible-devices-mask")
    assert "CUDA_VISIBLE_DEVICES" in found.facts


def test_a_full_disk_is_a_failure(rig):
    assert "No space left" in rig.run("sh", "-c", "berth machine > /dev/full").expect(1).err


@pytest.mark.parametrize("home", [None, "/nowhere", "/proc"])
@pytest.mark.parametrize("command", ["doctor", "status", "machine", "config"])
def test_no_writable_home(rig, command, home):
    assert rig.berth(command, env={"HOME": home}).expect().err == ""


def test_looking_writes_nothing(rig):
    rig.search()
    for line in ("doctor", "status", "machine", "config", "run --dry-run -- true"):
        rig.berth(*line.split()).expect(1 if line == "doctor" else 0)
    assert rig.run("find", HOME, WORK, rig.env["TMPDIR"], "-mindepth", "1").expect().out == ""


def test_the_command_needs_only_glibc(berth_path, unsanitized):
    dynamic = subprocess.run(["readelf", "-d", berth_path], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(.*?)[.-]", dynamic))
    assert needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
