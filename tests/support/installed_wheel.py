"""What must hold of the wheel, however it was built, once it is in a fresh virtual environment."""

from __future__ import annotations

import os
import re
import subprocess
import zipfile
from pathlib import Path

PROGRAM = "#include <berth.h>\n#include <stdio.h>\nint main(void) { return puts(berth_version()) < 0; }\n"


def output_of(*command: str | Path, **variables: str) -> str:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, env={**env, **variables}, cwd="/", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def check_wheel(wheel: Path) -> None:
    assert re.fullmatch(rf"berth_gpu-[\d.]+-py3-none-linux_{os.uname().machine}\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    assert "berth/py.typed" in names and all(name.startswith(("berth/", "berth_gpu-")) for name in names)
    assert "Requires-Python: >=3.9" in metadata and "Requires-Dist" not in metadata


def check_installed(prefix: Path) -> None:
    python, command = prefix / "bin/python", prefix / "bin/berth"
    assert command.read_bytes().startswith(b"\x7fELF"), "the command must start without Python"
    code = "import berth, importlib.metadata as m; print(berth.__version__, m.version('berth-gpu'))"
    version, recorded = output_of(python, "-c", code).split()
    assert version == recorded
    assert output_of(command, "--version") == output_of(python, "-m", "berth", "--version") == f"berth {version}"
    assert output_of(python, "-c", "import berth; print(berth.verify(backend='cpu').ok)") == "True"
    assert output_of(python, "-c", "from berth import *; print(doctor().layers[-1].name)") == "program"

    package = Path(output_of(python, "-c", "import berth; print(berth.get_include())")).parent
    for file in (command, *package.glob("lib/*.so*")):
        if file.read_bytes().startswith(b"\x7fELF"):
            needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", file, LC_ALL="C"))
            assert all(re.match(r"(lib(c|m|dl|rt|pthread|berth)\.so|ld-linux)", name) for name in needed), (
                file,
                needed,
            )
    (prefix / "program.c").write_text(PROGRAM)
    flags = output_of("pkg-config", "--cflags", "--libs", "berth", PKG_CONFIG_PATH=str(package / "lib/pkgconfig"))
    output_of("cc", "-o", prefix / "program", prefix / "program.c", *flags.split())
    assert output_of(prefix / "program") == version
