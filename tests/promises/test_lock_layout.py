"""Two releases on one machine share its cards, so each must write and read the locks of formats/locks-1.tsv."""

import json
import os
import time
from pathlib import Path

from support.cards import GIB
from support.jobs import wait_until
from support.promises import FORMATS
from support.queueing import can_have, enqueue

ROWS = [line.split("\t") for line in (FORMATS / "locks-1.tsv").read_text().splitlines() if not line.startswith("#")]
IN_JOB_7 = {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0,1", "CUDA_VISIBLE_DEVICES": "0,1"}

# Holds the locks of its first argument. One whose value is null is a ticket, and has to show signs of life.
OLD_RELEASE = """
import fcntl, json, os, select, struct, sys, time
table = os.open("/dev/nvidiactl", os.O_RDWR)
print("pid", os.getpid(), flush=True)
locks = json.loads(sys.stdin.readline())
def lock(kind, start, length):
    fcntl.fcntl(table, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, start, length, 0))
while True:
    for start, value in locks:
        length = 1 + (int(time.monotonic() * 4) % 2**15 if value is None else value)
        lock(fcntl.F_WRLCK, start, length)
        if value is None:
            lock(fcntl.F_UNLCK, start + length, 2**15)
    print("held", flush=True)
    if select.select([0], [], [], 0.2)[0]:
        break
"""


def boot():
    return int(time.clock_gettime(time.CLOCK_BOOTTIME))


def stored_locks(who, **names):
    names = {"user": os.getuid(), "namespace": os.stat("/proc/self/ns/pid").st_ino % 2**28, **names}
    return {eval(start, names): eval(value, names) for owner, start, value, _ in ROWS if owner == who}


def locks_of(pid):
    lines = (line for file in Path(f"/proc/{pid}/fdinfo").iterdir() for line in read_if_there(file).splitlines())
    ends = (map(int, line.split()[-2:]) for line in lines if line.startswith("lock:"))
    return {first: last - first for first, last in ends}


def read_if_there(file):
    try:
        return file.read_text()
    except OSError:  # the descriptor was closed meanwhile
        return ""


def test_berth_writes_them(rig2):
    started = boot()
    holder = rig2.hold("--gpus=2", "--share", "--memory=8G", env=IN_JOB_7)
    waiter = enqueue(rig2, "--gpus=2", env=IN_JOB_7)
    token = locks_of(holder.run.pid)[0x2000000200000000]
    [line] = {(start - (3 << 59)) >> 39 for start in locks_of(waiter.pid) if 3 << 59 <= start < 1 << 61}
    for who, pid, job in (("holder", holder.run.pid, holder.pid), ("waiter", waiter.pid, waiter.pid)):
        wanted = stored_locks(who, token=token, line=line, job=job, boot="boot", beat="beat")

        def has_them(pid=pid, wanted=wanted):
            found, beat = locks_of(pid), int(time.monotonic() * 4)
            fits = {"boot": lambda value: started <= value <= boot(), "beat": lambda value: (beat - value) % 2**15 < 9}
            return all(at in found and fits.get(value, value.__eq__)(found[at]) for at, value in wanted.items())

        wait_until(has_them, f"the {who} has its locks")


def test_berth_reads_them(rig2):
    old = {}
    for who in ("holder", "waiter"):
        old[who] = rig2.start("python3", "-ISc", OLD_RELEASE)
        names = {"token": 0x12345678, "line": 99, "job": int(old[who].line_after("pid ")), "boot": boot() - 5}
        old[who].type(json.dumps(list(stored_locks(who, beat=None, **names).items())) + "\n")
        old[who].expect("held")

    def status():
        document = rig2.berth("status", "--json", env=IN_JOB_7).expect().json
        return document if all(ticket["place"] for ticket in document["queue"]) else None

    document = wait_until(status, "the waiter is seen alive")
    for [lease] in (gpu["leases"] for gpu in document["gpus"]):
        assert (lease["pid"], lease["kind"], lease["memory"]) == (old["holder"].pid, "shared", 8 * GIB)
        assert lease["seconds"] >= 5
    [ticket] = document["queue"]
    assert (ticket["pid"], ticket["place"], ticket["gpus"], ticket["share"]) == (old["waiter"].pid, 1, 2, False)

    # The waiter's claims keep one who could share behind it, and the lease keeps out one who cannot.
    sharing = ("--share", "--memory=1G")
    wait_until(lambda: can_have(rig2, *sharing, env=IN_JOB_7) is None, "the waiter is seen alive")
    old["waiter"].finish()
    assert can_have(rig2, *sharing, env=IN_JOB_7) and can_have(rig2, "--gpus=1", env=IN_JOB_7) is None
