"""A command that `berth submit` queues, as it runs on the node."""

import json

import pytest

from support.components import lack
from support.jobs import wait_until
from support.rig import HOME, TOOLS, WORK
from support.slurm import ALICE
from support.slurm_layout import BROKEN, Layout, Node
from support.submitting import log_of, script_of, submit

ODD = ["", " ", "two words", "it's", '"', "\\", "$HOME", "$(id)", "`id`", "*", "~", "a;b", ":", "--", "%j", "!x", "#"]
ODD += ["a\nEND\n#SBATCH --hold", "cr\r\n", "\t\x01\x1b[0m\x7f", "é\udcff", "'\\\n", "{}", "--help", "x" * 100000]
RECORD = '#!/bin/sh\nprintf "%s\\0" "$@" >"arguments${RANK:-}"\n'


def arguments_in(cluster, name):
    return cluster.path(name).read_bytes().decode(errors="surrogateescape").split("\0")[:-1]


def test_a_job_gets_its_gpu_and_the_user_its_log(cluster):
    done = cluster.berth("submit", "--", "gpu-job", user=ALICE).expect()
    job = done.out.split()[2]
    assert (done.out, done.err) == (f"queued job {job} (gpu-job); its log is {WORK}/slurm-{job}.out\n", "")
    log = cluster.log(job)
    assert "result 0" in log and log.count("\ngpu ") == 1 and "berth:" not in log


def test_the_job_fails_as_its_command_does(cluster):
    job = cluster.berth("submit", "--parsable", "--", "sh", "-c", "exit 3").expect().out
    assert job.strip().isdigit() and cluster.wait(job.strip())["ExitCode"] == "3:0"


@pytest.mark.parametrize(("options", "name"), [([], "arguments"), (["--nodes", "2"], "arguments1")])
def test_arguments_arrive_whole(cluster, options, name):
    cluster.write("record", RECORD, 0o755)
    log_of(cluster, *options, "--", "./record", *ODD, "y" * 100000)
    assert arguments_in(cluster, name) == [*ODD, "y" * 100000]


def test_a_dry_run_prints_a_script_that_sbatch_takes_and_does_nothing(cluster):
    script = script_of(cluster, "--time", "5", "--output", "logs/%j.out", "--", "gpu-job")
    assert script.startswith("#!/bin/bash\n") and "#SBATCH --time=5\n" in script
    assert cluster.queue() == [] and not [*cluster.path(WORK).iterdir(), *cluster.path(HOME).glob(".local/*")]
    job = submit(cluster, "--force", "--time", "5", "--output", "logs/%j.out", "--", "gpu-job")
    assert cluster.slurm("scontrol", "write", "batch_script", str(job), "-") == script
    assert "result 0" in cluster.log(job)


def test_a_secret_reaches_the_job_and_no_output(cluster):
    cluster.write("record", RECORD, 0o755)
    command = ["./record", "--api-key", "open sesame", "https://me:hunter22@example.org/", "from-the-'variable"]
    env = {"HF_TOKEN": "from-the-'variable"}
    for mode in (["--dry-run"], ["--dry-run", "--json"], ["--check", "--json"], ["--json"]):
        done = cluster.berth("submit", *mode, "--", *command, env=env).expect()
        assert "***" in done.out and not [s for s in ("sesame", "hunter22", "from-the") if s in done.out + done.err]
    cluster.wait(done.json["job"], "COMPLETED")
    assert arguments_in(cluster, "arguments") == command[1:]
    assert "sesame" not in cluster.slurm("scontrol", "show", "job", str(done.json["job"]))


def test_each_job_of_an_array_gets_its_index(cluster):
    words = "--array", "3,5", "--array-index", "{}", "--output", "a/%a.log", "--", "echo", "--seed={}", "{} of '{}'"
    cluster.wait(submit(cluster, *words), "COMPLETED")
    assert [cluster.path(f"a/{i}.log").read_text() for i in (3, 5)] == [f"--seed={i} {i} of '{i}'\n" for i in (3, 5)]
    done = cluster.berth("submit", "--dry-run", "-a1-2", "-olog", "--", "echo", "$SLURM_ARRAY_TASK_ID").expect()
    assert "add --array-index" in done.err and "put %a in its name" in done.err


def test_the_logs_folders_are_made_and_named_rightly(cluster):
    cluster.write("50% done %j/README", "")
    words = "--chdir", "50% done %j", "--name", "fit", "--output", "logs/%x/100%%-%j.out", "--error", "e/%j"
    document = cluster.berth("submit", "--json", *words, "--", "sh", "-c", "pwd; echo bad >&2").expect().json
    job = document["job"]
    cluster.wait(job, "COMPLETED")
    assert document["log"] == f"{WORK}/50% done %j/logs/fit/100%-{job}.out" and document["findings"] == []
    assert cluster.path(document["log"]).read_text() == f"{WORK}/50% done %j\n"
    assert cluster.path(f"50% done %j/e/{job}").read_text() == "bad\n"


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("--output /usr/logs/%j.out -- true", "slurm-log-path"),
        ("--output logs/%j/out -- true", "slurm-log-path"),
        ("--time 2d -- true", "slurm-request-impossible"),
        ("--gpus 3 --output logs/out -- true", "slurm-request-impossible"),
    ],
)
def test_a_command_is_checked_as_a_script_is(cluster, words, kind):
    document = cluster.berth("submit", "--json", *words.split(), user=ALICE).expect(1).json
    assert [found["id"] for found in document["findings"] if found["severity"] == "error"] == [kind]
    assert document["queued"] is False and cluster.queue() == [] and not cluster.path("logs").exists()


@pytest.mark.parametrize("words", ["-- ./missing", "--nodes 2 -- ./missing", "--chdir missing -- true"])
def test_what_is_missing_is_found_before_the_queue(cluster, words):
    assert "missing" in cluster.berth("submit", *words.split()).expect(1).err and cluster.queue() == []


def test_a_fault_of_the_node_lands_in_the_log_and_force_goes_on(shared_cluster):
    cluster = shared_cluster(BROKEN)
    job = submit(cluster, "--", "gpu-job")
    assert "not starting the job" in cluster.log(job) and "libcuda" in cluster.log(job)
    assert cluster.job(job)["ExitCode"] == "125:0"
    assert "going on, as --force asks" in log_of(cluster, "--force", "--", "true")


def test_the_environment_and_the_settings_reach_the_job(cluster):
    cluster.write("my env/pyvenv.cfg", "home = /usr/bin\n")
    cluster.write("my env/bin/tool", '#!/bin/sh\necho "$VIRTUAL_ENV|$BERTH_DEVICE_LIMIT|$BERTH_TF32|$KEPT"\n', 0o755)
    cluster.path("my env/bin/python").symlink_to("/usr/bin/python3")
    words = "--env", "./my env", "--chdir", HOME, "--device-limit", "6 GB", "--tf32", "--", "tool"
    assert log_of(cluster, *words, env={"KEPT": "yes"}) == f"{WORK}/my env|6 GB|on|yes\n"


def test_modules_are_loaded_where_the_shell_had_no_module_function(cluster):
    if cluster.run("test", "-r", "/etc/profile.d/lmod.sh").status:
        lack("Lmod is not installed")
    cluster.write("modules/tools/1.0", "#%Module\nsetenv TOOLS loaded\n")
    env = {"MODULEPATH": f"{WORK}/modules"}
    log = log_of(cluster, "--module", "tools/1.0", "--", "sh", "-c", 'echo "$TOOLS $PATH"', env=env)
    assert log.startswith(f"loaded {TOOLS}:")
    assert "module-missing" in cluster.berth("submit", "--module", "absent", "--", "true", env=env).expect(1).err
    job = submit(cluster, "--force", "--module", "absent", "--", "echo", "went on", env=env)
    assert "absent" in cluster.log(job) and "went on" not in cluster.log(job)


def test_a_node_that_lacks_berth_takes_the_copy_in_the_home(make_cluster):
    cluster = make_cluster(Layout(nodes=(Node(prepare=lambda node: node.files.remove(f"{TOOLS}/berth")),)))
    assert "result 0" in log_of(cluster, "--", "gpu-job", user=ALICE)


def test_a_signal_that_is_asked_for_reaches_a_single_task(cluster):
    waits = "trap 'echo warned; exit' USR1; touch ready; while :; do sleep 0.05; done"
    words = "--signal", "USR1@60", "--", "sh", "-c", waits
    assert "#SBATCH --signal=B:USR1@60\n" in script_of(cluster, *words)
    job = submit(cluster, *words)
    wait_until(cluster.path("ready").exists, "the job runs")
    cluster.slurm("scancel", "--batch", "--signal=USR1", str(job))
    assert cluster.log(job) == "warned\n"


def test_a_job_may_submit_another(cluster):
    inner = "berth submit -o inner --nodes 2 --mem 200 -- sh -c 'echo $RANK of $WORLD_SIZE'"
    log = log_of(cluster, "--tasks", "1", "--cpus", "4", "--mem-per-cpu", "100", "--", "sh", "-c", inner)
    assert sorted(cluster.log(log.split()[2]).splitlines()) == ["0 of 2", "1 of 2"]


def test_statistics_go_in_the_log_and_each_task_has_its_own_files(cluster):
    assert "berth statistics" in log_of(cluster, "--stats", "--", "gpu-job")
    words = "--nodes", "2", "--array", "7", "--stats-json", "s.json", "--trace", "trace", "--output", "log"
    cluster.wait(submit(cluster, *words, "--", "true"), "COMPLETED")
    lines = cluster.path("log").read_text().splitlines()
    assert {line.partition(":")[0] for line in lines} == {"0", "1"}
    for name in ("s.7.0.json", "s.7.1.json", "trace.7.0", "trace.7.1"):
        assert json.loads(cluster.path(name).read_text())


@pytest.mark.parametrize("words", ["", "--nodes 2 --stats", "--time 1h --requeue-on-timeout"])
def test_findings_cite_the_lines_that_a_dry_run_prints(cluster, words):
    cluster.write("model", "", 0o755)
    words = "--mem", "1T", "--module", "absent", *words.split(), "--", "./modle", *["long" * 10] * 5
    document = cluster.berth("submit", "--dry-run", "--json", *words).expect(1).json
    lines = ["", *document["script"].splitlines()]
    cited = {found["id"]: found for found in document["findings"]}
    assert all(lines[found["line"]] == found["line_text"] for found in cited.values())
    assert cited["slurm-request-impossible"]["line_text"] == "#SBATCH --mem=1T"
    assert cited["module-missing"]["line_text"] == "module load absent || exit"
    command = cited["command-missing"]
    assert "./modle" in command["line_text"]
    assert command["mended_line"] == command["line_text"].replace("modle", "model")
