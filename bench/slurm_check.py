"""Times `berth submit --check`, which should take under 0.3 s: on the cluster that is here, beside
`sbatch --test-only`, and on a made-up listing of 5,000 nodes. It queues nothing.

usage: slurm_check.py BERTH
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import race

NODES = 5000
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
CONFIGURATION = """ClusterName             = large
GresTypes               = gpu
MaxArraySize            = 1001
SelectType              = select/cons_tres
SelectTypeParameters    = CR_CORE_MEMORY
SLURM_VERSION           = 22.05.8
"""
NODE = (
    "NodeName=g{number:04} Arch=x86_64 CoresPerSocket=32  CPUAlloc={used} CPUEfctv=64 CPUTot=64 CPULoad=12.07"
    " AvailableFeatures=ib,rack{rack} ActiveFeatures=ib,rack{rack} Gres=gpu:{card}:4(S:0-1) GresDrain=N/A"
    " GresUsed=gpu:{card}:{used}(IDX:0-{used}) NodeAddr=g{number:04} NodeHostName=g{number:04} Version=22.05.8"
    " OS=Linux 5.14.0 #1 SMP  RealMemory=500000 AllocMem=64000 FreeMem=412345 Sockets=2 Boards=1 State=MIXED"
    " ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A Partitions=gpu,half  BootTime=2025-01-01T00:00:00"
    " SlurmdStartTime=2025-01-01T00:00:00 LastBusyTime=2025-01-01T00:00:00 CfgTRES=cpu=64,mem=500000M,billing=64"
    " AllocTRES=cpu={used},mem=64000M CapWatts=n/a CurrentWatts=0 AveWatts=0\n"
)
PARTITIONS = (
    f"PartitionName=gpu Default=YES MaxTime=1-00:00:00 Nodes=g[0001-{NODES}] State=UP\n"
    f"PartitionName=half Default=NO MaxTime=02:00:00 Nodes=g[0001-{NODES // 2}] State=UP\n"
)
START = "#!/bin/bash -l\n#SBATCH -t 10\n#SBATCH --gres=gpu:1\n"
SCRIPTS = {
    "good.sh": f"{START}cd .\nsrun python3 -c pass\n",
    "faulty.sh": f"{START}#SBATCH -t 99-0 -N 9999 -c 999 --mem=99T -C none\ncd absent\n#SBATCH -J late\n",
    "modules.sh": f"{START}module load one\nmodule load two\nsrun python3 -c pass\n",
}


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)


def checks(berth: str, *variables: str) -> dict[str, list[str]]:
    check = ["env", *variables, berth, "submit", "--check"]
    commands = {
        "a good script": [*check, "good.sh"],
        "a script with seven faults": ["sh", "-c", '! "$@"', "-", *check, "faulty.sh"],
    }
    if os.path.exists(LMOD):
        modules = [f"LMOD_CMD={LMOD}", f"MODULEPATH={os.path.abspath('modules')}"]
        commands["a script that loads two modules"] = ["env", *modules, *check, "modules.sh"]
    return commands


def measure_real(berth: str) -> None:
    trial = ["sbatch", "--test-only", "good.sh"]
    has_cluster = shutil.which("sbatch") and os.path.exists(os.environ.get("SLURM_CONF", "/etc/slurm/slurm.conf"))
    if not has_cluster or subprocess.run(trial, capture_output=True).returncode != 0:
        print("skipped: a real cluster, as none here takes a job with one GPU")
        return
    print("berth submit --check, on this cluster")
    race({**checks(berth), "sbatch --test-only": trial}, 20)


def measure_large(berth: str) -> None:
    nodes = (
        NODE.format(number=number, used=number % 4, rack=number // 40, card="a100" if number % 3 else "h100")
        for number in range(1, NODES + 1)
    )
    for name, text in {"config": CONFIGURATION, "partition": PARTITIONS, "node": "".join(nodes)}.items():
        write(f"answers/{name}", text)
    write("bin/scontrol", '#!/bin/sh\nfor last; do :; done\nexec cat "answers/$last"\n')
    write("bin/sbatch", "#!/bin/sh\n")
    print(f"berth submit --check, on a listing of {NODES:,} nodes; the controller's own time is not in it")
    race({**checks(berth, f"PATH={os.path.abspath('bin')}:{os.environ['PATH']}")}, 20)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    berth = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in {**SCRIPTS, "modules/one": "#%Module\n", "modules/two": "#%Module\n"}.items():
            write(name, text)
        measure_real(berth)
        measure_large(berth)


if __name__ == "__main__":
    main()
