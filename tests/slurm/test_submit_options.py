"""What the controller makes of submit's options, and of the settings."""

import pytest

from support.cards import H100
from support.jobs import wait_until
from support.rig import HOME, WORK
from support.slurm_layout import CONFIGURATION, CONSTRAINT_ONLY, SLURM, Layout, Node
from support.submitting import directives, held, log_of, script_of, submit

USER_FILE = f"{HOME}/.config/berth/config.ini"
# The default partition has no GPU, and only a feature tells the kinds apart.
MIXED = Layout(
    nodes=(Node(cards=(), gres=None, features="plain"), Node(cards=(H100,), gres="gpu", features="h100,fast")),
    partitions=("batch Nodes=n1 Default=YES", "cards Nodes=n2"),
)
NO_GRES = """
function slurm_job_submit(job, partitions, user)
    if job.tres_per_job == nil then
        slurm.log_user("ask for GPUs with --gpus")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def part(fields, *names):
    return [fields.get(name) for name in names]


def test_every_option_reaches_the_controller(cluster):
    cluster.write("project/README", "")
    first = submit(cluster, "--hold", "--", "true")
    options = "--name sweep --time 20m --partition short --account lab --constraint nvd --tasks 2 --cpus 3 --mem 1.5GiB"
    options += " --gpus 2 --gpu-type H100 --mail-user me@example.org --output out.txt --error err.txt --chdir project"
    job = held(cluster, *options.split(), "--dependency", str(first), "--nice=7", "--", "true")
    assert part(job, "JobName", "TimeLimit", "Partition", "Account") == ["sweep", "00:20:00", "short", "lab"]
    assert part(job, "Features", "NumTasks", "CPUs/Task", "MinMemoryNode") == ["nvd", "2", "3", "1.50G"]
    assert part(job, "TresPerNode", "MailUser", "MailType") == ["gres:gpu:h100:2", "me@example.org", "END,FAIL"]
    assert part(job, "StdOut", "StdErr") == [f"{WORK}/project/out.txt", f"{WORK}/project/err.txt"]
    assert part(job, "Dependency", "Nice") == [f"afterok:{first}(unfulfilled)", "7"]


def test_sbatchs_own_spellings(cluster):
    words = "-J old -t90 -p gpu -N 2 -c 2 --mem-per-cpu=200 -G h100:1 --no-requeue --exclude= --sbatch --contiguous"
    job = held(cluster, *words.split(), "--", "true")
    assert part(job, "JobName", "TimeLimit", "CPUs/Task", "MinMemoryCPU") == ["old", "01:30:00", "2", "200M"]
    assert part(job, "NumTasks", "TresPerNode", "Requeue", "Contiguous") == ["2", "gres:gpu:h100:1", "0", "1"]


def test_a_value_stays_text(cluster):
    name = "a \"b\" 'c' #d \\e $(f) `g` --hold é"
    job = submit(cluster, "--hold", "--name", name, "--comment", name, "--", "true")
    assert cluster.slurm("squeue", "-h", "-j", str(job), "-o", "%j|%k") == f"{name}|{name}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--name", "a\n#SBATCH --exclusive"], "line end"),
        (["--sbatch=--comment='a\nb'"], "line end"),
        (["--sbatch", "exclusive"], "not an option of sbatch's"),
        (["--sbatch=--own-gpus"], "not an option of sbatch's"),
        (["--module", "a;b"], "not a module's name"),
        (["--time", "soon"], "--time: 'soon'"),
        (["--time", "1h30"], "--time: '1h30'"),
        (["--time", "1.5"], "--time: '1.5'"),
        (["--gpu", "2"], "--gpus 2"),
        (["--gpu", "h100"], "--gpu-type h100"),
        (["--mem", "6X"], "--mem"),
        (["--mem", "1G", "--mem-per-cpu", "1G"], "cannot both"),
        (["--gpus", "many"], "--gpus: 'many'"),
        (["--gpus", "1", "--gres", "gpu:1"], "both ask for GPUs"),
        (["--nodes", "0"], "--nodes: '0'"),
        (["--tasks", "-1"], "--tasks: '-1'"),
        (["--wrap", "ls"], "cannot be passed on"),
        (["--partiton", "gpu"], "did you mean '--partition'"),
        (["--begin"], "needs a value"),
        (["--array-index", "{}"], "needs --array"),
        (["--env", "nowhere"], "nowhere"),
        (["--trace", "missing/t.json"], "cannot write"),
    ],
)
def test_wrong_usage_queues_nothing(cluster, words, message):
    assert message in cluster.berth("submit", "--json", *words, "--", "true").expect(2).json["error"]
    assert cluster.queue() == []


def test_each_default_beats_the_one_below(make_cluster):
    cluster = make_cluster()
    site = (
        "[slurm]\npartition = short\ntime = 10m\nmem = 1G\naccount = site\ngpus = 2\nsbatch = --nice=3 --no-requeue\n"
    )
    cluster.login.files.write("/etc/berth/config.ini", site)
    names = "Partition", "TimeLimit", "MinMemoryNode", "Account", "TresPerNode", "Nice"
    assert part(held(cluster, "--", "true"), *names) == ["short", "00:10:00", "1G", "site", "gres:gpu:2", "3"]
    cluster.write(USER_FILE, "account = user\nmem-per-cpu = 300\n")
    assert part(held(cluster, "--", "true"), "Account", "MinMemoryCPU") == ["user", "300M"]
    env = {"SBATCH_ACCOUNT": "sbatch", "SBATCH_GRES": "gpu:1"}
    assert part(held(cluster, "--", "true", env=env), "Account", "TresPerNode") == ["sbatch", "gres:gpu:1"]
    env["BERTH_ACCOUNT"] = "variable"
    assert held(cluster, "--", "true", env=env)["Account"] == "variable"
    flags = "--account", "flag", "--partition=", "--gpus", "2", "--sbatch=--nice=5"
    job = held(cluster, *flags, "--", "true", env=env)
    assert part(job, "Account", "Partition", "TresPerNode", "Nice", "Requeue") == [
        "flag",
        "gpu",
        "gres:gpu:2",
        "5",
        "0",
    ]


def test_the_variable_for_switches_has_its_place_among_the_defaults(cluster):
    env = {"SBATCH_REQ_SWITCH": "3"}
    assert "#SBATCH --switches=3\n" in cluster.berth("submit", "--dry-run", "--", "true", env=env).expect().out
    assert held(cluster, "--switches=2", "--", "true", env=env)["Switches"].startswith("2@")


def test_a_bad_default_names_its_line(cluster):
    cluster.write(USER_FILE, "\ntime = soon\n")
    assert "config.ini:2: time: 'soon'" in cluster.berth("submit", "--", "true").expect(2).err


def test_run_takes_every_setting_that_a_job_is_given(rig):
    settings = rig.berth("config", "--json").expect().json["settings"]
    env = {setting["variable"]: setting["default"] for setting in settings}
    script = rig.berth("submit", "--dry-run", "--", "echo", "it ran", env=env).expect().out
    assert "--probe-timeout=10s" in script and rig.run("bash", "-c", script).expect().out == "it ran\n"


def test_the_defaults_are_no_business_of_run(rig):
    rig.files.write(USER_FILE, "partition = gpu\ngpus = 8\n")
    assert "unknown option '--partition'" in rig.berth("run", "--partition", "gpu", "--", "true").expect(2).err
    assert "BERTH_PARTITION" not in rig.berth("run", "--", "env").expect().out


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("", {"gres": "gpu:1"}),
        ("--gpus 0", {}),
        ("--backend cpu", {}),
        ("--gpus 2 --gres tmp:1", {"gres": "tmp:1,gpu:2"}),
        ("--gpus-per-node 2", {"gpus-per-node": "2"}),
        ("--gpu-request gpus --gpus 2 --gpu-type H100", {"gpus": "h100:2"}),
        ("--gpu-request constraint", None),
        ("--gpu-request constraint --constraint nvd", {"constraint": "nvd"}),
    ],
)
def test_the_form_of_the_request(cluster, words, wanted):
    if wanted is None:
        assert "give --constraint" in cluster.berth("submit", *words.split(), "--", "true").expect(2).err
        return
    found = directives(script_of(cluster, *words.split(), "--", "true"))
    assert {name: value for name, value in found.items() if name not in ("job-name", "nodes")} == wanted


def test_a_job_that_wants_no_gpu_is_not_warned_of_that(cluster):
    assert cluster.berth("submit", "--check", "--json", "--gpus", "0", "--", "true").expect().json["findings"] == []


def test_gpus_count_for_each_node_in_the_form_that_counts_for_the_job(cluster):
    job = held(cluster, "--gpu-request", "gpus", "--nodes", "2", "--gpus", "2", "--", "true")
    assert part(job, "TresPerJob", "TresPerNode") == ["gres:gpu:4", "gres:gpu:2"]


def test_a_cluster_that_counts_no_gpus_gets_a_constraint_and_the_card_is_leased(shared_cluster):
    cluster = shared_cluster(CONSTRAINT_ONLY)
    job = submit(cluster, "--gpus", "1", "--", "sh", "-c", "echo cards $CUDA_VISIBLE_DEVICES")
    assert "cards 1\n" in cluster.log(job)
    assert part(cluster.job(job), "Features", "TresPerNode", "NodeList") == ["nvd", None, "n1"]


def test_the_partition_with_gpus_and_a_type_that_is_a_feature(make_cluster):
    cluster = make_cluster(MIXED)
    done = cluster.berth("submit", "--json", "--gpu-type", "H100", "-C", "fast|plain", "--", "gpu-job").expect()
    assert "taking the partition cards" in done.err and "result 0" in cluster.log(done.json["job"])
    job = cluster.job(done.json["job"])
    assert part(job, "Partition", "Features", "TresPerNode") == ["cards", "(fast|plain)&h100", "gres:gpu:1"]
    assert "berth:" not in log_of(cluster, "--gpus", "0", "--", "true")


def test_a_site_whose_plugin_wants_the_other_form_gets_it(make_cluster):
    cluster = make_cluster()
    cluster.stop_controller()
    cluster.write(f"{SLURM}/job_submit.lua", NO_GRES)
    cluster.write(CONFIGURATION, cluster.path(CONFIGURATION).read_text() + "JobSubmitPlugins=lua\n")
    cluster.start_controller()
    cluster.start_node("n1")
    wait_until(lambda: not cluster.run("sbatch", "--test-only", "--gpus=2", "--wrap=true").status, "n1 is back")
    assert held(cluster, "--gpus", "2", "--", "true")["TresPerJob"] == "gres:gpu:2" and len(cluster.queue()) == 1
    assert "with --gpus" in cluster.berth("submit", "--gpu-request", "gres", "--", "true").expect(1).err


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        ("--time 1h30m", "time", "01:30:00"),
        ("--time 0.5d2h", "time", "14:00:00"),
        ("--output=~/logs/%j", "output", f"{HOME}/logs/%j"),
        ("--chdir=~", "chdir", HOME),
        ("--output new/", "output", "new/slurm-%j.out"),
        (f"--array 1 --error {HOME}", "error", f"{HOME}/slurm-%A_%a.err"),
    ],
)
def test_a_value_as_people_write_it(cluster, words, name, value):
    assert directives(cluster.berth("submit", "--dry-run", *words.split(), "--", "true").expect().out)[name] == value
