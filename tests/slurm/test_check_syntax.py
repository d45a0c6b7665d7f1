"""The check reads a script as the real sbatch does."""

import re
from pathlib import Path

import pytest

from support.checking import GPU, Checked, sbatch_takes, script
from support.rig import HOME

SYNTAX = "slurm-script-syntax"
PROJECT = Path(__file__).resolve().parents[2]

# Each asks for N CPUs a task, and a node has 16.
SPELLINGS = [
    "#SBATCH -c N",
    "#SBATCH -cN",
    "#SBATCH --cpus-per-task=N",
    "#SBATCH --cpus-per-task N",
    "#SBATCH --cpus-per-t=N",
    "#SBATCH\t-c\t'N'  ",
    '#SBATCH "--cpus-per-task"="N"#comment',
    "#SBATCH-c N",
    "#SBATCH -Qvc N # -c 99",
    "#SBATCH -J 'a # b' --comment=\"it's\" -c \\N",
    "#SBATCH -c\n#SBATCH N",
    "#SBATCH -c 99\n\n   # a comment\n##SBATCH -c 98\n#SBATCH -c +N",
    '#SBATCH -c N "" -c 99',
    "#SBATCH\n#SBATCH # -c 99\n#SBATCH --nice --exclusive=user -k -c N",
    "#SLURM -c N",
    "#SBATCH -c 1\n#SBATCH hetjob\n#SBATCH -c N",
]

VALID = """
-t 5 | -t 5:30 | -t 1:00:00 | -t 0-1 | -t 0-1:30 | -t 1-00:00:00 | -t 1- | -t 0 | -t UNLIMITED | -t 1440 | -t 0:90:00
-t 2-0 --time-min=10 | --mem=0 | --mem 1g | --mem=1GB | --mem=2048K | --mem=32000 | -N 1-5 | -N 3 -n 2 | -n 33 -O
--mem-per-cpu=3000 -n 16 | --tasks-per-node=16 -N2 | --gres=gpu | --gres=gpu:h100 | --gres=gres:gpu:1 | --gres=none
--gres=gpu:3 --gres=gpu:2 | --gres=gpu:1 --gpus-per-node=3 | -G 4 | -G h100:3 | -G h100 | --gpus-per-task=1 -n4
-C nvd,nvd | -C [nvd*1] | -C (nvd) | -p short,gpu -t 60 | -w n[1-2] | -x n1 | -a 0-1000 | -a 1,3-9:2%2
--mail-type=begin,End --mail-user=<ada@lab.org> | --comment='<why> {x}' | -J run[1] | -o %x-%j.out -e /dev/null
--export=ALL,A={b} | -A any -q any | -H | --begin=now+1hour | -d singleton | --nice=5 | -a [1-3] | -o {a}.log
--signal=B:USR1@60 --requeue --open-mode=append | --exclusive | --hint=nomultithread | --export=NONE | -W
"""

REFUSED = {
    "-t 10m": "-t 00:10:00",
    "--time=1:2:3:4": "--time=1-2:3:4",
    "-t=10": "-t10",
    "--time = 10": "--time=10",
    "--mem=1.5G": "--mem=1536M",
    "--mem 4 G": "--mem 4G",
    "--mem=1G --mem-per-cpu=100": "--mem=1G",
    "-n 0 -t 5": "-t 5",
    "-N 2-1 -t 5": "-t 5",
    "-a 5-1 -t 5": "-t 5",
    "--mail-type=never -t 5": "-t 5",
    "--mail-type=BEGIN, END": "--mail-type=BEGIN,END",
    "-J my first job # why": '-J "my first job" # why',
    "-J 'open": "-J 'open'",
    "-J 'shut' --comment=\"it's": "-J 'shut' --comment=\"it's\"",
    "-t 5 five minutes": "-t 5",
    "--partiton=gpu": "--partition=gpu",
    "--cpus_per_task 2": "--cpus-per-task 2",
    "--workdir=/": "--chdir=/",
    "--part=gpu --nod=1": "--part=gpu --nodes=1",
    "--requeue=yes": "--requeue",
    "-mem=4G": "--mem=4G",
    "\N{EN DASH}-time=5": "--time=5",
    "nodes=1": "--nodes=1",
    "-t 5 -J": "-t 5",
    "-t 5 -Z": "-t 5",
    "-n $TASKS": "-n 4",
    "--mail-user=<your address> -t 5": "-t 5",
    "-t <hh:mm:ss> -n 1": "-n 1",
    "--mem={{ memory }} -n 1": "-n 1",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_means_what_it_does_to_sbatch(cluster, spelling):
    for count, fits in ((16, True), (17, False)):
        text = script(GPU, re.sub(r"N\b", str(count), spelling), "true")
        assert "hetjob" in text or sbatch_takes(cluster, text) == fits
        found = Checked(cluster, text).brief()
        assert [kind for kind, _, _ in found] == ([] if fits else ["slurm-request-impossible"])


def test_what_sbatch_takes_gets_no_error(cluster):
    wrong = {}
    for options in re.split(r" \| |\n", VALID.strip()):
        text = script(f"#SBATCH {options}", "true")
        report = Checked(cluster, text)
        if report.errors or report.trial:
            wrong[options] = str(report)
    assert wrong == {}


def test_what_sbatch_refuses_is_found_and_mended(cluster):
    found = {}
    for options, mended in REFUSED.items():
        text = script(GPU, f"#SBATCH {options}", "true")
        assert not sbatch_takes(cluster, text), options
        found[options] = Checked(cluster, text, env={"TASKS": "4"}).brief()
        assert sbatch_takes(cluster, script(f"#SBATCH {mended}", "true")), mended
    assert found == {options: [(SYNTAX, 3, f"#SBATCH {mended}")] for options, mended in REFUSED.items()}


def test_the_table_has_each_option_of_this_sbatch(cluster):
    """getopt names the long options that an abbreviation could be, and says which of them need a value."""
    table = (PROJECT / "src/inspect/slurm/options.c").read_text()
    kinds = dict(re.findall(r'\{"([\w-]+)", [^,]+, SBATCH_(\w+)', table))
    listing = cluster.run(
        "sh", "-c", "for start in a b c d e g h i j k l m n o p q r s t u v w; do sbatch --$start; done"
    ).err
    names = set(re.findall(r"'--([a-z][\w-]+)'", listing))
    assert len(names) > 90 and names - set(kinds) == set()
    bare = sorted(names - {"help", "usage", "version"})
    said = cluster.run("sh", "-c", "for name; do sbatch --$name; done", "-", *bare).err
    needy = set(re.findall(r"'--([\w-]+)' requires an argument", said))
    assert needy == {name for name in bare if kinds[name] not in ("SWITCH", "OPTIONAL")}


def test_variables_beat_the_script_and_flags_beat_both(cluster):
    long, short = script(GPU, "#SBATCH -t 2-0", "true"), script(GPU, "#SBATCH -t 5", "true")
    assert Checked(cluster, long, env={"SBATCH_TIMELIMIT": "5"}).brief() == []
    found = Checked(cluster, short, env={"SBATCH_TIMELIMIT": "2-0"}).cause("slurm-request-impossible")
    assert "SBATCH_TIMELIMIT=2-0" in found.evidence and "export SBATCH_TIMELIMIT=1-00:00:00" in found.fix
    assert Checked(cluster, long, "--time", "5", env={"SBATCH_TIMELIMIT": "3-0"}).brief() == []


@pytest.mark.parametrize("variable", ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
def test_a_job_for_another_cluster_is_not_judged_by_this_one(cluster, variable):
    checked = Checked(cluster, script(GPU, "#SBATCH -p theirs", "true"), env={variable: "other"})
    assert checked.brief() == [] and "for another cluster: other" in str(checked.json)


def test_a_line_for_pbs_counts_as_it_does_for_sbatch(cluster):
    text = script(GPU, "#SBATCH -p gpu", "true", "#PBS -q batch")
    assert not sbatch_takes(cluster, text)
    assert Checked(cluster, text).brief() == [("slurm-request-impossible", 5, "#PBS -q gpu")]
    assert Checked(cluster, text.replace("-p gpu", "--ignore-pbs")).findings == []
    over = script("#PBS -l nodes=1,walltime=48:00:00", "true")
    assert Checked(cluster, over).brief() == [("slurm-request-impossible", 2, "#PBS -l nodes=1,walltime=1-00:00:00")]


def test_directives_that_sbatch_ignores(cluster):
    text = script(
        GPU, "  #SBATCH -c 2", "#sbatch -n 2", "#SBTACH -t 5", "# SBATCH -J off", "set -e", "#SBATCH --mem=1G"
    )
    report = Checked(cluster, text)
    assert report.brief() == [
        (SYNTAX, 3, "#SBATCH -c 2"),
        (SYNTAX, 4, "#SBATCH -n 2"),
        (SYNTAX, 5, "#SBATCH -t 5"),
        (SYNTAX, 8, "#SBATCH --mem=1G"),
        (f"{SYNTAX}?", 6, "#SBATCH -J off"),
    ]
    fields = ("CPUs/Task", "NumTasks", "TimeLimit", "MinMemoryNode", "JobName")
    for written, expected in (
        (text, ["1", "1", "1-00:00:00", None, "sbatch"]),
        (report.mended(), ["2", "2", "00:05:00", "1G", "off"]),
    ):
        job = cluster.job(cluster.run("sbatch", "--parsable", "-H", stdin=written).expect().out.strip())
        assert [job.get(field) for field in fields] == expected


def test_lines_that_only_look_like_directives(cluster):
    text = script(
        GPU,
        "##SBATCH -c 99",
        "# sbatch --array=1-3 job.sh",
        "cat > next.sh <<'END'",
        "#SBATCH -c 99",
        "END",
        "echo '",
        "#SBATCH -c 99'",
        "#SBATCH lines end above",
    )
    assert Checked(cluster, text).findings == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text.replace(b"\n", b"\r\n"), "DOS line ends"),
        (lambda text: text.replace(b"\n", b"\r"), "carriage returns"),
        (lambda text: b"\xef\xbb\xbf" + text, "byte-order mark"),
    ],
    ids=["CRLF", "CR", "BOM"],
)
def test_the_command_mends_a_file_from_another_system(cluster, damage, words):
    good = script(GPU, "#SBATCH -t 5", "cd .", "true").encode()
    found = Checked(cluster, damage(good)).cause(SYNTAX)
    assert words in found.summary
    cluster.run("sh", "-c", found.fix.splitlines()[-1]).expect()
    assert cluster.path("job.sh").read_bytes() == good


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", "empty"),
        (script("true").encode("utf-16"), "UTF-16"),
        (b"#!/bin/sh\n\0", "not text"),
        (b"\n#!/bin/sh\n", "#!"),
    ],
)
def test_a_file_that_is_no_script(cluster, text, words):
    assert not sbatch_takes(cluster, text)
    assert words in Checked(cluster, text).cause(SYNTAX).summary


def test_placeholders_and_variables_that_sbatch_would_take(cluster):
    cluster.write(f"{HOME}/logs/keep", "")
    text = script(
        GPU,
        "#SBATCH -A <account>",
        "#SBATCH --mail-user=your.name@example.com",
        "#SBATCH -o ~/logs/$SLURM_JOB_ID.out",
        "#SBATCH -e ${SLURM_JOB_NAME}.err",
        "python3 <your script>",
    )
    assert sbatch_takes(cluster, text)
    assert Checked(cluster, text).brief() == [
        (SYNTAX, 3, ""),
        ("slurm-log-path", 5, f"#SBATCH -o {HOME}/logs/%j.out"),
        (SYNTAX, 7, None),
        (f"{SYNTAX}?", 4, ""),
        (f"{SYNTAX}?", 6, "#SBATCH -e %x.err"),
    ]


def test_an_option_of_a_sites_plugin(cluster):
    wrapper = '[ "$1" != --help ] || { /usr/bin/sbatch --help; echo "      --site-image=NAME   an image"; }'
    env = cluster.wrap("sbatch", wrapper)
    assert Checked(cluster, script(GPU, "#SBATCH --site-image ubuntu", "true"), env=env).findings == []
    assert Checked(cluster, script(GPU, "#SBATCH --site-other=1", "true"), env=env).brief() == [(SYNTAX, 3, "")]
