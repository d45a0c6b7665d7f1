"""`berth submit SCRIPT`: it is checked, and queued unchanged."""

import pytest

from support.binaries import program
from support.rig import HOME
from support.submitting import held, log_of, script_of, submit

GOOD = '#!/bin/sh\n#SBATCH --gres=gpu:1\n#SBATCH -t 7\n# Gr\udcfc\udcdfe\nprintf "[%s]" "$@"'
OVER_TIME = "#!/bin/sh\n#SBATCH --gres=gpu:1\n#SBATCH -t 2-0\ntrue\n"


@pytest.fixture(autouse=True)
def scripts(cluster):
    cluster.write("good.sh", GOOD.encode(errors="surrogateescape"))
    cluster.write("long.sh", OVER_TIME)


def test_it_is_queued_byte_for_byte_with_its_arguments_and_no_default(cluster):
    cluster.write(f"{HOME}/.config/berth/config.ini", "time = 1\npartition = short\n")
    job = submit(cluster, "good.sh", "two words", "--time", "3", "", "a\nb")
    assert cluster.log(job) == "[two words][--time][3][][a\nb]"
    fields = cluster.job(job)
    assert (fields["JobName"], fields["TimeLimit"], fields["Partition"]) == ("good.sh", "00:07:00", "gpu")
    cluster.slurm("scontrol", "write", "batch_script", str(job), "kept")
    assert cluster.path("kept").read_bytes() == cluster.path("good.sh").read_bytes()


def test_flags_beat_its_directives(cluster):
    job = held(cluster, "--partition", "short", "--time", "20m", "--gpus", "2", "long.sh")
    assert (job["Partition"], job["TimeLimit"], job["TresPerNode"]) == ("short", "00:20:00", "gres:gpu:2")


def test_a_flag_for_gpus_keeps_the_rest_of_its_request(cluster):
    cluster.write("own.sh", "#!/bin/sh\n#SBATCH -p short -C nvd --gres=gpu:2\ntrue\n")
    job = held(cluster, "--gpu-type", "H100", "own.sh")
    assert (job["Partition"], job["Features"], job["TresPerNode"]) == ("short", "nvd", "gres:gpu:h100:2")
    assert "TresPerNode" not in held(cluster, "--force", "--gpus", "0", "own.sh")


def test_sbatchs_own_wait_is_berths(cluster):
    cluster.write("waits.sh", "#!/bin/sh\n#SBATCH --wait --gres=gpu:1\necho ran; exit 4\n")
    assert cluster.berth("submit", "waits.sh").expect(4).out == "ran\n"


@pytest.mark.parametrize("words", ["--check good.sh", "good.sh --check", "--test-only good.sh", "good.sh x --dry-run"])
def test_a_check_queues_nothing(cluster, words):
    assert cluster.berth("submit", *words.split()).expect().out and cluster.queue() == []


def test_after_two_dashes_every_word_is_the_scripts(cluster):
    assert log_of(cluster, "good.sh", "--", "--check", "--") == "[--check][--]"
    assert "put -- before" in cluster.berth("submit", "good.sh", "--lr", "3", "--check").expect(2).err


def test_an_error_stops_it_unless_it_is_forced(cluster):
    assert "slurm-request-impossible" in cluster.berth("submit", "--check", "long.sh").expect(1).out
    done = cluster.berth("submit", "long.sh").expect(1)
    assert "slurm-request-impossible" in done.err and "--force" in done.err and cluster.queue() == []
    assert cluster.job(submit(cluster, "--force", "long.sh"))["TimeLimit"] == "2-00:00:00"


def test_what_sbatch_refuses_is_told_in_its_words(cluster):
    document = cluster.berth("submit", "--json", "--force", "--partition", "none", "good.sh").expect(1).json
    assert "nvalid partition" in document["error"] and document["queued"] is False


@pytest.mark.parametrize("words", [["uses.sh"], ["--", "./uses"]])
def test_the_program_is_checked_for_the_described_machine(cluster, words):
    cluster.write("uses", program(["libabsent.so.1"]), 0o755)
    cluster.write("uses.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\n./uses\n")
    cluster.write("node.json", cluster.nodes["n1"].berth("machine").expect().out)
    assert "libabsent.so.1" in cluster.berth("submit", "--machine", "node.json", *words).expect(1).err
    assert "none.json" in cluster.berth("submit", "--machine", "none.json", *words).expect(2).err
    assert cluster.queue() == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "nothing to submit"),
        ("--", "nothing to submit"),
        ("none.sh", "No such file"),
        ("python3 train.py", "put -- before a command"),
        ("/bin/true", "put -- before a command"),
        ("--stats good.sh", "queued unchanged"),
        ("--module cuda good.sh", "queued unchanged"),
        ("good.sh a : b", "would drop"),
        ("train.py", "berth submit -- python train.py"),
        ("--wrap ls", "cannot be passed on"),
        ("-- SEED=1 python train.py", "env SEED="),
        ("good.sh --json out.json", "is --json for berth or for good.sh?"),
        ("good.sh --force", "is --force for berth or for good.sh?"),
    ],
)
def test_wrong_usage(cluster, words, message):
    cluster.write("train.py", "import torch\n")
    assert message in cluster.berth("submit", "--json", *words.split()).expect(2).json["error"]


@pytest.mark.parametrize("words", ["", "--nodes 2 --gpus 2 --cpus 2 --stats", "--time 1h --requeue-on-timeout"])
def test_a_script_that_berth_wrote_passes_its_check(cluster, words):
    cluster.write("kept.sh", script_of(cluster, *words.split(), "--", "gpu-job"))
    findings = cluster.berth("submit", "--check", "--json", "kept.sh").expect().json["findings"]
    assert [found for found in findings if found["severity"] != "note"] == []


def test_a_pattern_in_the_working_folder_spoils_a_relative_log(cluster):
    cluster.write("50%job/README", "")
    done = cluster.berth("submit", "--chdir", "50%job", "--output", "log", "good.sh").expect(1)
    assert "slurm-log-path" in done.err and cluster.queue() == []


@pytest.mark.parametrize(
    ("words", "note"),
    [
        ("long.sh --time 2h", "long.sh reads no arguments"),
        ("-- sh long.sh", "#SBATCH lines of long.sh"),
        ("--mem 16 good.sh", "16 megabytes"),
        ("good.sh --time 2h", None),
        ("long.sh --force", None),
    ],
)
def test_a_command_line_that_may_not_mean_what_it_says(cluster, words, note):
    notes = cluster.berth("submit", "--check", "--json", *words.split()).json["messages"]
    assert [note in each for each in notes] == [True] * bool(note)


def test_a_whole_command_in_quotes_is_not_queued(cluster):
    assert "sh -c" in cluster.berth("submit", "--", "python3 train.py --lr 3").expect(2).err
