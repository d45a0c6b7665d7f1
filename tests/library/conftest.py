"""Fixtures for the tests of libberth as users get it: installed, and through its examples."""

import gzip
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest

from support.outcome import Outcome


def run(*command, env=None, **options):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("BERTH_")}
    variables.update({"BERTH_BACKEND": "cpu", **(env or {})})
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600, check=False, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture(scope="session")
def here():
    """here(COMMAND...) runs on this machine, and computes on its CPU."""
    return run


@pytest.fixture
def example(build):
    """example(RIG, NAME, ARGUMENT...) runs an example on a pretend machine."""

    def start(rig, name, *arguments, **env):
        rig.files.copy(build / "examples" / name, f"/pretend/bin/{name}")
        return rig.run(name, *arguments, env={"BERTH_VENDOR_LIBRARIES": "off", **env})

    return start


@pytest.fixture(scope="session")
def write_stripes():
    """write_stripes(FOLDER) leaves a tiny data set there, in which class N is a bright row or column N."""

    def write(folder: Path, training=96, test=24):
        chance = random.Random(1)
        for prefix, count in (("train", training), ("t10k", test)):
            labels = [i % 8 for i in range(count)]
            pixels = bytes(
                chance.randrange(60) + 190 * (label == (at // 4 if label < 4 else 4 + at % 4))
                for label in labels
                for at in range(16)
            )
            images = struct.pack(">4I", 0x803, count, 4, 4) + pixels
            (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
            (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + bytes(labels))
        return folder

    return write
