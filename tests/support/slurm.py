"""A throw-away cluster: the real munged, slurmctld and slurmd, each host a pretend machine with its own name.

The hosts share a network of their own, so clusters never meet and nothing outside can be reached. They share HOME and
WORK too, and nothing else under /pretend: TMPDIR is each host's own. The login node has no GPU and no driver.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import shutil
import signal
import socket
import stat
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from support.cards import Card
from support.jobs import Job, wait_until
from support.machine import VERSION
from support.outcome import Outcome
from support.rig import HOME, WORK, Changes, Rig, Word
from support.slurm_layout import CONFIGURATION, PORT, SLURM, TYPED, Layout, configuration_files, hosts_file

ALICE, BOB = 61001, 61002  # for `user=`; without it, commands run as root
USERS = {"alice": ALICE, "bob": BOB}
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "DEADLINE"}
DAEMON_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
FIRST_DELAY = 3  # seconds before a new controller starts any job; its clock begins as far behind
CLONE_NEWUTS = 0x04000000


def why_unavailable() -> str | None:
    if os.getuid() != 0:
        return "only root can start SLURM's daemons"
    for program in ("munged", "slurmctld", "slurmd", "sbatch", "ip", "unshare"):
        if not shutil.which(program, path=DAEMON_PATH):
            return f"{program} is not installed: run scripts/setup test"
    if subprocess.run(["unshare", "--net", "--uts", "--mount", "true"], capture_output=True).returncode != 0:
        return "root may not make namespaces here"
    return None


class Host(Rig):
    """A rig that is part of a cluster."""

    def __init__(self, cluster: Cluster, name: str, cards: Sequence[Card] = (), version: str = VERSION) -> None:
        super().__init__(cluster.folder / name, cluster.build, cards, version)
        self.name = name
        self._network = cluster.network
        self.env["SLURM_CONF"] = CONFIGURATION
        self.files.write("/etc/hosts", hosts_file(cluster.layout))
        users = "".join(f"{user}:x:{uid}:{uid}::{HOME}:/bin/sh\n" for user, uid in USERS.items())
        groups = "".join(f"{user}:x:{uid}:\n" for user, uid in USERS.items())
        self.files.write("/etc/passwd", Path("/etc/passwd").read_text() + users)
        self.files.write("/etc/group", Path("/etc/group").read_text() + groups)
        self.files.make_folder(SLURM)
        for shared in (HOME, WORK, SLURM):
            self.files.extra_mounts += ["--dev-bind", str(cluster.path(shared)), shared]

    def _launch(self, env: Changes, user: int | None, terminal: bool = False) -> dict[str, Any]:
        launch = super()._launch(env, user, terminal)
        step_inside = launch["preexec_fn"]
        libc = ctypes.CDLL(None, use_errno=True)

        def join() -> None:
            if libc.setns(self._network, 0) != 0 or libc.unshare(CLONE_NEWUTS) != 0:
                raise OSError(ctypes.get_errno(), "cannot join the cluster")
            socket.sethostname(self.name)
            step_inside()

        return {**launch, "preexec_fn": join}

    def close_jobs(self, but: Sequence[Job]) -> None:
        for job in self._jobs:
            if job not in but:
                job.close()
        self._jobs = [job for job in self._jobs if job in but]


class Cluster:
    """`login` and `nodes["n1"]` are rigs. A job is named by its number, or as "7_2" in an array."""

    def __init__(self, folder: Path, build: Path, layout: Layout = TYPED) -> None:
        self.folder, self.build, self.layout = folder, build, layout
        self.nodes: dict[str, Host] = {}
        self._hosts: list[Host] = []
        self._daemons: dict[str, Job] = {}
        keeper, pipe = Path(__file__).with_name("private-network"), subprocess.PIPE
        self._keeper = subprocess.Popen([keeper], stdin=pipe, stdout=pipe, start_new_session=True)
        assert self._keeper.stdout
        self.network = os.open(f"/proc/{int(self._keeper.stdout.readline())}/ns/net", os.O_RDONLY)
        umask = os.umask(0o022)
        try:
            self._assemble()
            self._boot()
        except BaseException:
            self.stop()
            raise
        finally:
            os.umask(umask)

    def _assemble(self) -> None:
        for shared, mode in ((HOME, 0o1777), (WORK, 0o1777), (SLURM, 0o755)):
            self.path(shared).mkdir(parents=True)
            self.path(shared).chmod(mode)
        for name, text in configuration_files(self.layout).items():
            self.write(f"{SLURM}/{name}", text)
        for index in range(max(len(node.cards) for node in self.layout.nodes)):
            # The null device's numbers: never those of a real GPU.
            os.mknod(self.path(f"{SLURM}/nvidia{index}"), stat.S_IFCHR | 0o666, os.makedev(1, 3))
        self.write(f"{SLURM}/munge.key", os.urandom(64).hex(), 0o600)
        self.write(f"{SLURM}/clock", struct.pack("q", -FIRST_DELAY))
        shutil.copy(self.build / "tests/pretend/bin/slurm-clock.so", self.path(f"{SLURM}/clock.so"))
        self.login = Host(self, "login")
        self._hosts.append(self.login)
        for number, node in enumerate(self.layout.nodes, 1):
            host = self.nodes[f"n{number}"] = Host(self, f"n{number}", node.cards, node.driver)
            self._hosts.append(host)
            if node.prepare:
                node.prepare(host)

    def _start_daemon(self, name: str, host: Host, *command: str, **env: str) -> None:
        self._daemons[name] = host.start(*command, env={"PATH": DAEMON_PATH, **env}, user=0)

    def _await(self, name: str, is_ready: Callable[[], bool]) -> None:
        daemon = self._daemons[name]
        wait_until(lambda: daemon.process.poll() is not None or is_ready(), f"{name} is ready")
        assert daemon.process.poll() is None, f"{name} ended: {daemon.err}"

    def _await_port(self, name: str, port: int) -> None:
        sockets = Path(f"/proc/{self._keeper.pid}/net/tcp")
        self._await(name, lambda: f":{port:04X} 00000000:0000 0A" in sockets.read_text())

    def _boot(self) -> None:
        files = [f"--{kind}-file={SLURM}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._start_daemon("munged", self.login, "munged", "-F", "-f", f"--socket={SLURM}/munge.socket", *files)
        self._await("munged", self.path(f"{SLURM}/munge.socket").exists)
        self.start_controller()
        for name in self.nodes:
            self.start_node(name)
        idle = f"idle {len(self.nodes)}"
        self._await("slurmctld", lambda: self.slurm("sinfo", "-ah", "-o", "%t %D").strip() == idle)
        self.advance_clock(FIRST_DELAY)

    def stop(self) -> None:
        """Ends every process of the cluster, jobs too, and removes its files."""
        self._keeper.communicate()
        os.close(self.network)
        for host in self._hosts:
            host.shut_down()
        shutil.rmtree(self.folder, ignore_errors=True)

    def reset(self) -> None:
        """For the next test: no job is left, and HOME and WORK are empty."""
        self.login.close_jobs(but=list(self._daemons.values()))
        wait_until(lambda: not self._cancel_all(), "the queue is empty", 0.05)
        for entry in (*self.path(HOME).iterdir(), *self.path(WORK).iterdir()):
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()

    def _cancel_all(self) -> list[str]:
        """Those that were left. Once is not enough: a job may be queueing itself, or another, just then."""
        if jobs := self.queue():
            self.login.run("scancel", *jobs, user=0)
        return jobs

    # The daemons. Only a test with a cluster of its own should stop one.

    def start_controller(self) -> None:
        clock = {"LD_PRELOAD": f"{SLURM}/clock.so", "PRETEND_CLOCK": f"{SLURM}/clock"}
        self._start_daemon("slurmctld", self.login, "slurmctld", "-D", **clock)
        self._await_port("slurmctld", PORT)

    def stop_controller(self) -> None:
        """It saves its state, and connections are then refused."""
        self._daemons["slurmctld"].process.terminate()
        self._daemons["slurmctld"].wait()

    @contextlib.contextmanager
    def silent_controller(self) -> Iterator[None]:
        """Meanwhile it takes connections and answers none. What was sent is acted on afterwards."""
        self._daemons["slurmctld"].process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._daemons["slurmctld"].process.send_signal(signal.SIGCONT)

    def advance_clock(self, seconds: int) -> None:
        """The controller's alone. It looks at time limits, and sends the signals that warn of them, every 30 s."""
        with self.path(f"{SLURM}/clock").open("r+b") as clock:
            (ahead,) = struct.unpack("q", clock.read())
            clock.seek(0)
            clock.write(struct.pack("q", ahead + seconds))

    def start_node(self, name: str) -> None:
        """Again after a change to the node's machine, so that new jobs see it."""
        if name in self._daemons:
            self._daemons[name].process.kill()
            self._daemons[name].wait()
        self._start_daemon(name, self.nodes[name], "slurmd", "-D", "-N", name)

    # Files. A relative path is in WORK, where commands start.

    def path(self, path: str) -> Path:
        """Where the test finds a file of HOME or WORK."""
        return self.folder / "shared" / os.path.join(WORK, path).lstrip("/")

    def write(self, path: str, content: str | bytes, mode: int = 0o644) -> Path:
        own = self.path(path)
        own.parent.mkdir(parents=True, exist_ok=True)
        own.write_bytes(content.encode() if isinstance(content, str) else content)
        own.chmod(mode)
        return own

    def wrap(self, command: str, script: str) -> dict[str, str]:
        """Returns the variables under which these lines of sh run in place of that command."""
        self.write(f"bin/{command}", f"#!/bin/sh\n{script}\n", 0o755)
        return {"PATH": f"{WORK}/bin:{self.login.env['PATH']}"}

    # Commands, on the login node.

    def run(self, *command: Word, env: Changes = None, user: int | None = None, stdin: str = "") -> Outcome:
        return self.login.run(*command, env=env, user=user, stdin=stdin)

    def berth(self, *arguments: Word, env: Changes = None, user: int | None = None, stdin: str = "") -> Outcome:
        return self.run("berth", *arguments, env=env, user=user, stdin=stdin)

    def slurm(self, *command: Word) -> str:
        """What a command that must succeed prints, as root."""
        return self.run(*command, user=0).expect().out

    def sbatch(self, script: str, *options: str, user: int | None = None) -> str:
        """Queues these lines of sh without berth, and returns the job's number."""
        return (
            self.run("sbatch", "--parsable", *options, stdin=f"#!/bin/sh\n{script}\n", user=user).expect().out.strip()
        )

    # Jobs.

    def queue(self) -> list[str]:
        """The jobs that have not ended."""
        return self.slurm("squeue", "--all", "-h", "-o", "%A").split()

    def job(self, job: str | int) -> dict[str, str]:
        """The fields of `scontrol show job`: JobState, ExitCode, StdOut, NodeList..."""
        text = self.slurm("scontrol", "show", "job", str(job)).split("\n\n")[0]
        return dict(re.findall(r"(?:^|\s)([A-Z][\w/:]*)=(.*?)(?= +[A-Z][\w/:]*=|$)", text, re.MULTILINE))

    def states(self, job: str | int) -> set[str]:
        """One, unless it is an array."""
        return set(self.slurm("squeue", "--all", "-h", "-t", "all", "-j", str(job), "-o", "%T").split())

    def wait(self, job: str | int, *states: str) -> dict[str, str]:
        """Until it, or all of an array, is in one of the states; by default until it has ended. Returns its fields."""
        wanted = set(states) or ENDED
        wait_until(lambda: self.states(job) <= wanted | ENDED, f"job {job} is {' or '.join(sorted(wanted))}", 0.05)
        fields = self.job(job)
        assert fields["JobState"] in wanted, fields
        return fields

    def log(self, job: str | int, stream: str = "StdOut") -> str:
        """Waits for its end. For a name with a pattern that scontrol does not fill in, use `path`."""
        return self.path(self.wait(job)[stream]).read_text(errors="replace")
