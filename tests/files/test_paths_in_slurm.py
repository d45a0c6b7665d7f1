"""Odd paths in batch scripts and their logs, on SLURM's real daemons."""

import json

import pytest

from support.odd_paths import FOLDER_VARIABLES, PRINTABLE, UNPRINTABLE, inside
from support.rig import WORK

# SLURM gives % and \ a meaning of its own in the name of a log.
FOR_LOGS = PRINTABLE.replace("\\", "")


def folder_with_script(cluster, name):
    cluster.write(f"{name}/{name}", '#!/bin/sh\n#SBATCH -t 5\ntest -e "$1" && echo found\n', 0o755).parent.chmod(0o777)
    return f"{WORK}/{name}"


@pytest.mark.parametrize("form", [[], ["--nodes", "2", "--"]], ids=["script", "command"])
def test_a_job_and_its_log_in_an_odd_folder(cluster, name, form):
    folder = folder_with_script(cluster, name)
    submit = inside(folder, "berth", "submit", "--wait", *form, f"./{name}", f"./{name}")
    assert "found\n" in cluster.run(*submit, env=dict.fromkeys(FOLDER_VARIABLES, folder)).expect().out


def test_a_script_that_sbatch_reads_despite_how_it_was_typed(cluster):
    cluster.write(
        "typed.sh", "#!/bin/sh\n\n \n# é\n#SBATCH\t-t\t7 \n\n#SBATCH --gres=gpu:2\n\techo é".encode("latin-1")
    )
    queued = cluster.berth("submit", "--json", "--hold", "typed.sh").expect().json
    job = cluster.job(queued["job"])
    assert not queued["findings"] and job["TimeLimit"] == "00:07:00" and job["TresPerNode"].endswith("gpu:2")
    cluster.write("small.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\n#sbatch -t 7\n#SBATCH\xa0--mem=1M\ntrue")
    findings = cluster.berth("submit", "--json", "--check", "small.sh").expect(1).json["findings"]
    assert sorted(each["mended_line"] for each in findings) == ["#SBATCH --mem=1M", "#SBATCH -t 7"]


def test_the_flags_that_take_a_path(cluster):
    folder = folder_with_script(cluster, FOR_LOGS)
    escaped = FOR_LOGS.replace("%", "%%")
    flags = (f"--chdir={FOR_LOGS}", f"--output={escaped}.logs/out", f"--stats-json={FOR_LOGS}.json")
    cluster.write(f"{folder}/pyvenv.cfg", "")
    done = cluster.berth("submit", "--wait", *flags, "--env", folder, "--", f"./{FOR_LOGS}", folder).expect()
    assert "found\n" in done.out and "found\n" in cluster.path(f"{folder}/{FOR_LOGS}.logs/out").read_text()
    assert json.loads(cluster.path(f"{folder}/{FOR_LOGS}.json").read_text())["schema"] == 1


def test_a_partitions_profile(cluster):
    env = {"XDG_DATA_HOME": folder_with_script(cluster, PRINTABLE)}
    assert len(cluster.berth("machine", "--partition", "gpu", env=env).expect().json["gpus"]) == 2


def test_what_no_directive_can_hold_is_refused(cluster):
    folder = folder_with_script(cluster, UNPRINTABLE)
    for flag in ("--chdir", "--output", "--error"):
        assert "directive cannot hold a line end" in cluster.berth("submit", flag, folder, "--", "true").expect(2).err
    fetched = cluster.berth("machine", "--partition", "gpu", env={"XDG_DATA_HOME": folder})
    assert "directive cannot name" in fetched.expect(2).err
