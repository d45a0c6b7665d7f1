"""What a test cluster consists of, and the files that tell SLURM so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from support.cards import H100, Card
from support.machine import VERSION
from support.rig import Rig

SLURM = "/pretend/slurm"  # configuration, state and the daemons' logs
CONFIGURATION = f"{SLURM}/slurm.conf"
PORT = 6817
LOGIN_ADDRESS = "127.0.0.10"


@dataclass(frozen=True)
class Node:
    """A pretend machine, named n1, n2... by its place in the layout."""

    cards: tuple[Card, ...] = (H100, H100)
    gres: str | None = "gpu:h100"  # "gpu" has no type; with None, SLURM does not know of the cards
    features: str = "nvd"
    cpus: int = 16
    megabytes: int = 32000
    driver: str = VERSION
    prepare: Callable[[Rig], None] | None = None  # changes the machine before its slurmd starts


@dataclass(frozen=True)
class Layout:
    nodes: tuple[Node, ...] = (Node(), Node())
    # What follows PartitionName= in slurm.conf.
    partitions: tuple[str, ...] = (
        "gpu Nodes=ALL Default=YES MaxTime=1-0",
        "short Nodes=n1 MaxTime=30 MaxNodes=1 MaxMemPerNode=8000",
    )
    settings: tuple[str, ...] = ()  # lines of slurm.conf, which replace those of the same name
    name: str = "sandbox"


def _lose_driver_libraries(machine: Rig) -> None:
    machine.remove_libraries()


TYPED = Layout()
UNTYPED = Layout(nodes=(Node(gres="gpu"), Node(gres="gpu")))
CONSTRAINT_ONLY = Layout(nodes=(Node(gres=None), Node(cards=(), gres=None, features="plain")))
BROKEN = Layout(nodes=(Node(prepare=_lose_driver_libraries),))
# With no cgroup, SLURM samples a job's memory and cancels it.
MEMORY_WATCHED = Layout(
    nodes=(Node(),),
    settings=(
        "JobAcctGatherType=jobacct_gather/linux",
        "JobAcctGatherParams=OverMemoryKill",
        "JobAcctGatherFrequency=1",
    ),
)

SETTINGS = f"""
SlurmctldHost=login({LOGIN_ADDRESS})
SlurmctldPort={PORT}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={SLURM}/munge.socket
StateSaveLocation={SLURM}/state
SlurmdSpoolDir={SLURM}/spool-%n
SlurmctldPidFile={SLURM}/slurmctld.pid
SlurmdPidFile={SLURM}/slurmd-%n.pid
SlurmctldLogFile={SLURM}/slurmctld.log
SlurmdLogFile={SLURM}/slurmd-%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
SlurmdTimeout=0
MinJobAge=3600
KillWait=2
"""


def address_of(number: int) -> str:
    return f"127.0.0.{10 + number}"


def hosts_file(layout: Layout) -> str:
    nodes = "".join(f"{address_of(number)} n{number}\n" for number in range(1, len(layout.nodes) + 1))
    return f"127.0.0.1 localhost\n{LOGIN_ADDRESS} login\n{nodes}"


def configuration_files(layout: Layout) -> dict[str, str]:
    settings = {line.partition("=")[0]: line for line in (*SETTINGS.split(), *layout.settings)}
    lines = [f"ClusterName={layout.name}", *settings.values()]
    devices = []
    for number, node in enumerate(layout.nodes, 1):
        line = f"NodeName=n{number} NodeAddr={address_of(number)} Port={PORT + number}"
        line += f" CPUs={node.cpus} RealMemory={node.megabytes}"
        line += f" Features={node.features}" if node.features else ""
        if node.gres and node.cards:
            kind = node.gres.partition(":")[2]
            line += f" Gres={node.gres}:{len(node.cards)}"
            for index in range(len(node.cards)):
                devices.append(f"NodeName=n{number} Name=gpu {kind and 'Type=' + kind} File={SLURM}/nvidia{index}")
        lines.append(line)
    lines += ["GresTypes=gpu"] if devices else []
    lines += [f"PartitionName={partition}" for partition in layout.partitions]
    return {
        "slurm.conf": "\n".join(lines) + "\n",
        "gres.conf": "\n".join(devices) + "\n",
        # slurmd loads a plugin though it uses no cgroup, and that of version 2 would want systemd.
        "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
    }
