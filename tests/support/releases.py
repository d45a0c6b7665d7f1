"""Installs berth outside the checkout in each way that a user can, and says what must then hold."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support.outcome import Outcome

PROJECT = Path(__file__).resolve().parents[2]
SUMS_ARE_RIGHT = "0 of the sums are wrong"
CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(berth 0.1 REQUIRED)
foreach(kind berth static)
  add_executable(with_${kind} vector_add.c)
  target_link_libraries(with_${kind} berth::${kind})
endforeach()
"""


def outcome_of(*command: str | Path, **variables: str) -> Outcome:
    """In the root folder, and with no variable that leads back to the checkout."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "MAKE", "MFLAGS"))}
    done = subprocess.run(command, env={**env, **variables}, cwd="/", capture_output=True, text=True, check=False)
    return Outcome(done.returncode, done.stdout, done.stderr)


def output_of(*command: str | Path, **variables: str) -> str:
    return outcome_of(*command, **variables).expect().out.strip()


def only(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    assert len(found) == 1, f"{folder} should hold one {pattern}, as `make dist` leaves it, and holds {len(found)}"
    return found[0]


def unpack_tarball(dist: Path, folder: Path) -> Path:
    """Returns the prefix."""
    output_of("tar", "--extract", "--file", only(dist, "*.tar.gz"), "--directory", folder)
    return only(folder, "berth-*")


def pip(prefix: Path, *arguments: str | Path, **variables: str) -> Outcome:
    """Makes the virtual environment where there is none."""
    if not (prefix / "bin/python").exists():
        output_of(sys.executable, "-m", "venv", "--without-pip", prefix)
    return outcome_of(sys.executable, "-m", "pip", "--python", prefix / "bin/python", *arguments, **variables)


def git_url(folder: Path) -> str:
    """Of a new repository with all of the working tree that git does not ignore."""
    output_of("git", "init", "--quiet", "--bare", folder)
    git = ("git", "-C", PROJECT, "--git-dir", folder, "--work-tree", PROJECT)
    output_of(*git, "add", "--all")
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    output_of(*git, *author, "commit", "--quiet", "--no-verify", "--message", "The working tree")
    return f"git+{folder.as_uri()}"


def run_verify(prefix: Path, **variables: str) -> Outcome:
    """As the manual has it typed, with the prefix on PATH."""
    path = f"{prefix / 'bin'}:{os.environ['PATH']}"
    assert shutil.which("berth", path=path) == str(prefix / "bin/berth")
    return outcome_of("berth", "run", "--", "berth", "verify", PATH=path, **variables).expect()


def build_with_pkg_config(prefix: Path, folder: Path) -> Path:
    flags = output_of("pkg-config", "--cflags", "--libs", "berth", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    source = shutil.copy(PROJECT / "examples/vector_add.c", folder)
    output_of("cc", "-o", folder / "with_pkg_config", source, *shlex.split(flags))
    return folder / "with_pkg_config"


def build_with_cmake(prefix: Path, folder: Path) -> list[Path]:
    """One program with the shared library, and one with the static."""
    shutil.copy(PROJECT / "examples/vector_add.c", folder)
    (folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    output_of("cmake", "-S", folder, "-B", folder / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", folder / "out")
    return [folder / "out/with_berth", folder / "out/with_static"]


def elf_files(folder: Path) -> list[Path]:
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not file.is_symlink()]
    return [file for file in files if file.read_bytes().startswith(b"\x7fELF")]


def check_manual(prefix: Path) -> None:
    """The man pages and the completions lie where man and each shell look for them."""
    share = PROJECT / "share"
    places = {str(page.relative_to(share)): page for page in share.glob("man/*/*")}
    places["bash-completion/completions/berth"] = share / "completions/berth.bash"
    places["zsh/site-functions/_berth"] = share / "completions/berth.zsh"
    places["fish/vendor_completions.d/berth.fish"] = share / "completions/berth.fish"
    for place, source in places.items():
        assert (prefix / "share" / place).read_bytes() == source.read_bytes()
    # In Ubuntu's minimized images, man is a script that only says so.
    if shutil.which("man") and "minimized" not in outcome_of("man", "--version").out:
        found = output_of("env", "-u", "MANPATH", "man", "-w", "berth-run", PATH=f"{prefix}/bin:/usr/bin:/bin")
        assert found == f"{prefix}/share/man/man1/berth-run.1"


def check_installed(prefix: Path) -> None:
    """What must hold of the Python package, however it was built."""
    python, command = prefix / "bin/python", prefix / "bin/berth"
    assert command.read_bytes().startswith(b"\x7fELF"), "the command must start without Python"
    check_manual(prefix)
    code = "import berth, importlib.metadata as m; print(berth.__version__, m.version('berth-gpu'))"
    version, recorded = output_of(python, "-c", code).split()
    assert version == recorded
    assert output_of(command, "--version") == output_of(python, "-m", "berth", "--version") == f"berth {version}"
    assert output_of(python, "-c", "from berth import *; print(doctor().layers[-1].name)") == "program"
    code = "import berth; print(float(berth.full((2, 3), 2.0).sum()))"
    assert output_of(python, "-c", code, BERTH_BACKEND="cpu") == "12.0"

    package = Path(output_of(python, "-c", "import berth; print(berth.get_include())")).parent
    assert (package / "py.typed").exists() and only(package.parent, "berth_gpu-*/licenses/NOTICE")
    for file in (command, *elf_files(package)):
        needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", file, LC_ALL="C"))
        assert all(re.match(r"(lib(c|m|dl|rt|pthread|berth)\.so|ld-linux)", name) for name in needed), (file, needed)
    assert SUMS_ARE_RIGHT in output_of(build_with_pkg_config(package, prefix), BERTH_BACKEND="cpu")
