"""The check of a script's logs, folders, modules and programs."""

import os
import shutil
from pathlib import Path

import pytest

from support.binaries import library, program
from support.cards import H100, T4
from support.checking import GPU, Checked, script
from support.components import lack
from support.fatbin import linked, static_runtime
from support.python_frameworks import install_cuda, install_torch
from support.python_layout import make_conda, make_venv
from support.rig import HOME, WORK
from support.slurm import ALICE
from support.slurm_layout import CONSTRAINT_ONLY, Layout, Node

LOG, FOLDER, MISSING, NO_CODE = "slurm-log-path", "slurm-working-folder", "command-missing", "arch-not-in-binary"
SYNTAX = "slurm-script-syntax"
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
CASE = (Path(__file__).parent / "cases/constraint-only.slurm").read_text()
TWO_KINDS = Layout(nodes=(Node(cards=(H100,)), Node(cards=(T4,), gres="gpu:tesla_t4")))


def with_modules(cluster, **files):
    if not os.path.exists(LMOD):
        lack("Lmod is not installed: run scripts/setup test")
    for name, lines in {"cuda/12.4": "", "cuda/9.0": "", **files}.items():
        cluster.write(f"modules/{name}", f"#%Module\n{lines}\n")
    function = f'() {{ eval "$({LMOD} bash "$@")"; }}'
    return {"LMOD_CMD": LMOD, "MODULEPATH": f"{WORK}/modules", "BASH_FUNC_module%%": function}


def run_job(cluster, text, user=None, env=None):
    return cluster.wait(cluster.run("sbatch", "--parsable", stdin=text, user=user, env=env).expect().out.strip())


def test_the_case_of_a_script_with_several_faults(cluster):
    env = with_modules(cluster)
    report = Checked(cluster, CASE, env=env)
    assert report.brief() == [
        ("slurm-script-syntax", 3, ""),
        (LOG, 6, "#SBATCH -e parts_model.err.%j"),
        (LOG, 7, "#SBATCH -o parts_model.out.%j"),
        ("module-missing", 14, "module load cuda/9.0"),
        ("slurm-script-syntax", 15, GPU),
        (FOLDER, 16, ""),
        ("slurm-gpu-request?", 15, GPU),
    ]
    shown = cluster.berth("submit", "--check", "job.sh", env=env).expect(1).out
    assert "job.sh:15: #SBATCH --gres=gpu:1\n" in shown and f"mended, moved above line 14: {GPU}\n" in shown
    assert "job.sh:14: module load cuda/8.0\n" in shown and "mended: module load cuda/9.0\n" in shown
    Checked(cluster, report.mended(), env=env).assert_no_error()
    assert run_job(cluster, report.mended(), env=env)["TresPerNode"] == "gres:gpu:1"


def test_the_case_on_a_cluster_that_counts_no_gpus(shared_cluster):
    cluster = shared_cluster(CONSTRAINT_ONLY)
    env = with_modules(cluster)
    report = Checked(cluster, CASE, env=env)
    assert ("slurm-script-syntax", 15, "") in report.brief() and "slurm-gpu-request" not in report
    Checked(cluster, report.mended(), env=env).assert_no_error()


@pytest.mark.parametrize(
    ("value", "mended", "words"),
    [
        ("out/%j.log", "%j.log", "does not exist"),
        ("log/%j.log", "logs/%j.log", "does not exist"),
        ("close/a.log", "a.log", "does not exist"),
        ("closed/a.log", "a.log", "not writable"),
        ("logs", "logs/slurm-%j.out", "is a folder"),
        ("logs/%j/a.log", "a.log", "does not exist"),
    ],
)
def test_a_log_that_the_job_could_not_open(cluster, value, mended, words):
    cluster.path("closed").mkdir(0o755)
    cluster.path("logs").mkdir()
    cluster.path("logs").chmod(0o777)
    report = Checked(cluster, script(GPU, f"#SBATCH -o {value}", "mkdir -p out"), user=ALICE)
    assert report.brief() == [(LOG, 3, f"#SBATCH -o {mended}")] and words in report.cause(LOG).summary
    assert [run_job(cluster, text, ALICE)["JobState"] for text in (report.text, report.mended())] == [
        "FAILED",
        "COMPLETED",
    ]


def test_logs_count_from_the_working_folder_with_their_patterns_filled_in(cluster):
    cluster.write("project/logs/root/name/keep", "")
    assert Checked(cluster, script(GPU, "#SBATCH -D project -J name -o logs/%u/%x/%j", "true")).findings == []
    assert Checked(cluster, script(GPU, "#SBATCH -D project", "true"), user=ALICE).brief() == [
        (LOG, 4, f"#SBATCH --output={HOME}/slurm-%j.out")
    ]
    assert Checked(cluster, script(GPU, "#SBATCH --chdir=porject", "true")).brief() == [
        (FOLDER, 3, "#SBATCH --chdir=project")
    ]


BODIES = {
    "cd projetc": [(FOLDER, 3, "cd project")],
    "P=project; cd $P/src && cd ../../gone || exit": [(FOLDER, 3, None)],
    'cd "$SLURM_SUBMIT_DIR"/project\ncd src\n./absent 2>&1': [(MISSING, 5, None)],
    "cd project; ./data": [(MISSING, 3, None)],
    "source venv/bin/activate": [(MISSING, 3, None)],
    "source project/enter.sh\ncd absent": [(FOLDER, 4, "")],
    "pyhton train.py": [(f"{MISSING}?", 3, None)],
    "source activate absent": [(f"{MISSING}?", 3, None)],
    "conda activate ./project": [
        ("env-not-inherited?", 3, 'eval "$(conda shell.bash hook)" && conda activate ./project')
    ],
    "python3 -u absent.py": [(f"{MISSING}?", 3, None)],
    "echo A=1 > made.sh; . ./made.sh": [],
    "cd absent || true": [(f"{FOLDER}?", 3, None)],
    "if [ -n $A ]; then\n cd absent\nfi": [(f"{FOLDER}?", 4, None)],
    "tar xf a.tar\ncd a": [(f"{FOLDER}?", 4, None)],
    "cd /local/scratch": [(f"{FOLDER}?", 3, None)],
    "X=$(python3 -m prepare)\ncd a": [(f"{FOLDER}?", 4, None)],
    "[ -f keys ] && . ./keys\nif [ -d absent ]; then\n cd absent\nfi": [],
    "cp -r project copy; (cd copy)\ngit clone https://example.org/a.git\ncd a": [],
    'echo A=1>a.sh; echo "A">b.sh; echo >| c.sh; . a.sh; . b.sh; . c.sh': [],
    "cd project && true &\ncd project && true &\nfor d in a b; do (cd $d && true); done": [],
    "for ((i=0;i<3;i++)); do a[i]=1; done\nfor((;;)); do break; done\ntime { true; }\ntime (true)": [],
    "mapfile -t A < <(ls a; ls b)\nexec > >(tee a/b)\ndisown\n[[ a > b/c ]]": [],
    "case $1 in\n -l|--lr) A=(\n --lr 3\n );;\n -x ) ;;\n (-y | -z) ;;\nesac": [],
    "cd project | cat\ncd project\nf() (\n true\n)": [],
    "cat <<\\E\nE\necho 'a<<b' $(date\n# it's\n)\n((a = 1 << 2))\ncd absent": [(FOLDER, 9, "")],
    'cd "$(dirname "$0")"': [(f"{FOLDER}?", 3, None)],
    'cd "${SLURM_SUBMIT_DIR:-$(dirname "$0")}"': [],
    "date > out/a\ndate >> out/b": [(LOG, 3, None)],
    "mkdir -p out/a\ndate > out/a/b 2>&1": [],
    "cd project; enter.sh": [(MISSING, 3, None)],
    "RATE = 0.1": [(SYNTAX, 3, "RATE=0.1")],
    "echo \\ \n -a \\\n # -b \\\n -c\n -d": [(SYNTAX, 3, "echo \\"), (SYNTAX, 5, ""), (SYNTAX, 6, " -c \\")],
    "if true; then\n date": [(SYNTAX, 4, None)],
    "date\nfi\ndate": [(SYNTAX, 4, None)],
    'echo "a': [(SYNTAX, 3, None)],
    "cat <<E\n E\ndate": [(f"{SYNTAX}?", 3, None)],
    "shopt -s extglob\nls !(a)\nexit\n) notes": [],
    "mkdir -p a/b; cd a; cd b": [],
    'cd $SLURM_TMPDIR; cd in; cd "$(mktemp -d)"; cd run_${SLURM_ARRAY_TASK_ID:-0}': [],
    "(cd project; cd src)\ncd project": [],
    "make\n./built": [],
    "list=(\n one\n two\n)\nf() {\n echo $1\n}\nf one\nfor x in a b; do echo $x; done": [],
    "case $1 in\n a|b) echo;;\n *) exit 1;;\nesac\nn=$((1 + 2)); ((n++))\nsort <project/data >out 2>&1": [],
    "exit\ncd absent": [],
    "[[ -z $A || ./absent == $B ]] && echo": [],
    "srun --container-image=x /opt/inside": [],
}


def test_folders_and_files_that_the_commands_name(cluster):
    cluster.write("project/src/keep", "")
    cluster.write("project/data", "")
    cluster.write("project/enter.sh", "cd project\n")
    assert {body: Checked(cluster, script(GPU, body)).brief() for body in BODIES} == BODIES


def test_modules_are_loaded_in_order_as_the_job_would(cluster):
    env = with_modules(cluster, compiler=f"prepend-path MODULEPATH {WORK}/inner")
    cluster.write("inner/mpi/4", "#%Module\n")
    assert (
        Checked(cluster, script(GPU, "module purge", "ml compiler", "module load mpi/4 cuda"), env=env).findings == []
    )
    assert Checked(cluster, script(GPU, "module add cuda mpi/4"), env=env).brief() == [
        ("module-missing", 3, "module add cuda")
    ]
    assert Checked(cluster, script(GPU, f"module use {WORK}/inner", "module load mpi"), env=env).findings == []


def test_lines_of_modules_share_one_call_and_keep_their_own_findings(cluster):
    env = with_modules(cluster, one="", two="")
    cluster.write("counted", f'#!/bin/sh\necho >> {WORK}/calls\nexec {LMOD} "$@"\n', 0o755)
    env["LMOD_CMD"] = f"{WORK}/counted"
    assert Checked(cluster, script(GPU, "module load one", "module load two", "ml cuda/9.0"), env=env).findings == []
    assert cluster.path("calls").read_text() == "\n"
    report = Checked(cluster, script(GPU, "module load cuda/12.3", "module load two"), env=env)
    assert report.brief() == [("module-missing", 3, "module load cuda/12.4")]


def test_a_shell_that_lacks_the_module_function(cluster):
    env = {**with_modules(cluster), "BASH_FUNC_module%%": None}
    report = Checked(cluster, script(GPU, "module load cuda"), env=env)
    assert report.brief() == [("env-not-inherited?", 1, "#!/bin/bash -l")]
    assert "module: command not found" in cluster.path(run_job(cluster, report.text, env=env)["StdOut"]).read_text()
    assert Checked(cluster, report.mended(), env=env).findings == []


@pytest.mark.parametrize(
    "lines",
    [
        "bin/app",
        "cd bin\nsrun -n 1 --mpi none --label app 2>&1 | tee log",
        "export PATH=$PWD/bin:$PATH\nfor seed in 1 2; do OMP_NUM_THREADS=1 time app $seed; done",
        "mpirun -np 2 timeout 5 bin/app",
        "berth run --gpus 1 -- bin/app",
    ],
)
def test_a_program_with_no_code_for_the_card_that_the_gres_names(cluster, lines):
    text = script(GPU, lines)
    cluster.write("bin/app", program(fatbin=linked("sm_75")), 0o755)
    report = Checked(cluster, text)
    assert report.brief() == [(NO_CODE, text.count("\n"), None)] and "h100 (sm_90)" in report.cause(NO_CODE).summary
    assert Checked(cluster, text, "--driver", "535.104.05", "--gpu", "T4").findings == []
    cluster.write("bin/app", program(fatbin=linked("sm_90")), 0o755)
    assert Checked(cluster, text).findings == []


def test_a_program_that_suits_only_some_of_the_nodes(shared_cluster):
    cluster = shared_cluster(TWO_KINDS)
    cluster.write("app", program(fatbin=linked("sm_90")), 0o755)
    assert "h100" in Checked(cluster, script(GPU, "./app")).finding(NO_CODE, "warning").evidence
    assert Checked(cluster, script("#SBATCH --gres=gpu:h100:1", "./app")).findings == []
    Checked(cluster, script("#SBATCH --gres=gpu:tesla_t4:1", "./app")).cause(NO_CODE)
    Checked(cluster, script("#SBATCH --gres=gpu:tesla_t4:1", "make", "./app")).finding(NO_CODE, "warning")


def test_the_driver_is_judged_only_where_it_is_known(cluster):
    cluster.write("app", program(fatbin=linked("sm_90"), source=static_runtime("13.0")), 0o755)
    text = script(GPU, "./app")
    report = Checked(cluster, text)
    assert report.findings == [] and "berth machine --partition gpu" in report.json["unchecked"][0]
    assert Checked(cluster, text, "--driver", "535.104.05", "--gpu", "H100").brief()[0][:2] == ("driver-too-old", 3)
    cluster.write("node.json", cluster.nodes["n1"].berth("machine").out)
    assert Checked(cluster, text, "--machine", "node.json").findings == []


def test_the_profile_that_was_remembered_for_the_partition(make_cluster):
    cluster = make_cluster(Layout(nodes=(Node(driver="535.104.05"),), partitions=("gpu Nodes=ALL Default=YES",)))
    cluster.write("app", program(fatbin=linked("sm_90"), source=static_runtime("13.0")), 0o755)
    assert Checked(cluster, script(GPU, "./app")).findings == []
    cluster.berth("machine", "--partition", "gpu").expect()
    assert "535.104.05" in Checked(cluster, script(GPU, "./app")).cause("driver-too-old").summary


def test_a_library_that_a_module_or_an_export_brings(cluster):
    env = with_modules(cluster, solver=f"prepend-path LD_LIBRARY_PATH {WORK}/far/away")
    cluster.write("far/away/libsolver.so.1", library("libsolver.so.1"))
    cluster.write("app", program(needs=["libsolver.so.1"]), 0o755)
    elsewhere = ("--driver", "580.65.06", "--gpu", "H100")
    for lines in ("module load solver", "L=far/away; export LD_LIBRARY_PATH=$PWD/$L:$LD_LIBRARY_PATH"):
        assert Checked(cluster, script(GPU, lines, "./app"), *elsewhere, env=env).findings == []
    unexported = script(GPU, "LD_LIBRARY_PATH=far/away", "./app")
    assert Checked(cluster, unexported, *elsewhere).brief() == [("library-missing", 4, None)]
    assert run_job(cluster, unexported)["ExitCode"] == "127:0"
    assert Checked(cluster, script(GPU, 'eval "$(site-setup)"', "./app"), *elsewhere).brief() == [
        ("library-missing?", 4, None)
    ]


@pytest.mark.parametrize(
    ("make", "prefix", "lines"),
    [
        (make_venv, "/pretend/venv", "source /pretend/venv/bin/activate"),
        (make_conda, "/pretend/forge/envs/work", ". /pretend/forge/etc/profile.d/conda.sh; conda activate work"),
        (make_conda, "/pretend/other/envs/work", "export CONDA_ENVS_PATH=/pretend/other/envs; source activate work"),
    ],
    ids=["venv", "conda activate", "source activate"],
)
def test_the_framework_of_the_environment_that_the_script_activates(cluster, make, prefix, lines):
    environment = make(cluster.login, prefix)
    install_cuda(environment)
    install_torch(environment, architectures=("sm_70", "sm_75"))
    for path in (f"{prefix}/bin/activate", "/pretend/forge/etc/profile.d/conda.sh"):
        cluster.login.files.write(path, "exit 1\n")
    cluster.write("train.py", "import torch\n")
    cluster.write("plot.py", "import json\n")
    assert Checked(cluster, script(GPU, lines, "srun python train.py")).brief() == [(NO_CODE, 4, None)]
    assert Checked(cluster, script(GPU, lines, "python plot.py")).brief() == [(f"{NO_CODE}?", 4, None)]


def test_nothing_of_the_script_is_run_and_no_secret_shown(cluster):
    cluster.write("setup.sh", "touch sourced\n")
    text = script(
        GPU, "export HF_TOKEN=opensesame123", "X=$(touch expanded)", ". setup.sh", "cd $HF_TOKEN `touch quoted`"
    )
    assert "opensesame123" not in str(Checked(cluster, text).json)
    assert sorted(entry.name for entry in cluster.path(".").iterdir()) == ["job.sh", "setup.sh"]


def test_a_script_in_another_language(cluster):
    report = Checked(cluster, f"#!{shutil.which('env')} python3\n{GPU}\ncd = 1\n")
    assert report.findings == [] and "python3 scripts" in report.json["unchecked"][0]
    assert Checked(cluster, f"#!/bin/bahs\n{GPU}\ntrue\n").brief()[0][:2] == (MISSING, 1)


def test_a_path_that_only_the_job_knows_is_not_called_missing(cluster):
    report = Checked(cluster, script(GPU, "python3 $NAME", "cd $SCRATCH", "python3 train.py"))
    assert report.json["unchecked"][:2] == [
        f"line {n}: a file whose path is known only when the job runs" for n in (3, 5)
    ]
