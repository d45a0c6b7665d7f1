"""Tiny real shared objects and programs, built with cc and returned as bytes for `rig.files.write`.

A symbol is "name" for a function or "&name" for a variable, and either may end in "@VERSION". `needs` maps each needed
library's name to the symbols taken from it, or is just the names. Every function that a file defines, and a program's
main, uses all that the file takes: so a program prints "ran" only if the whole chain binds.
"""

from __future__ import annotations

import functools
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Union

Needs = Union[Mapping[str, Sequence[str]], Sequence[str]]
COMPILER = os.environ.get("BERTH_TEST_COMPILER", "cc")


def _name(symbol: str) -> str:
    return symbol.lstrip("&").partition("@")[0]


def _uses(symbols: Sequence[str]) -> str:
    declared = [f"extern volatile int {_name(s)};" if s[0] == "&" else f"int {_name(s)}(void);" for s in symbols]
    terms = [_name(s) if s[0] == "&" else f"{_name(s)}()" for s in symbols]
    return "\n".join([*declared, f"static int use_all(void) {{ return {' + '.join(['0', *terms])}; }}\n"])


def _version_script(symbols: Sequence[str]) -> str:
    versions: dict[str, str] = {}
    for symbol in symbols:
        if version := symbol.partition("@")[2]:
            versions[version] = f"{versions.get(version, '')} {_name(symbol)};"
    return "".join(f"{version} {{{names} }};\n" for version, names in versions.items())


@functools.cache
def _compile(source: str, flags: tuple[str, ...], files: tuple[tuple[str, bytes], ...]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files:
            Path(folder, name).write_bytes(content)
        command = [COMPILER, "-pipe", "-w", "-fno-builtin", "-o", "out", "-x", "c", "-", "-x", "none", *flags]
        done = subprocess.run(command, input=source, cwd=folder, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return Path(folder, "out").read_bytes()


def _link(
    source: str,
    flags: list[str],
    *,
    defines: Sequence[str],
    needs: Needs,
    undefined: Sequence[str],
    rpath: str,
    runpath: str,
    fatbin: bytes,
    sections: Mapping[str, bytes] | None,
) -> bytes:
    taken = dict(needs) if isinstance(needs, Mapping) else dict.fromkeys(needs, ())
    files = {f"needed{number}.so": library(name, symbols) for number, (name, symbols) in enumerate(taken.items())}
    flags += ["-Wl,--no-as-needed", *files]
    if rpath or runpath:
        flags += [f"-Wl,--{'enable' if runpath else 'disable'}-new-dtags", "-Xlinker", f"-rpath={runpath or rpath}"]
    if script := _version_script(defines):
        files["versions"] = script.encode()
        flags.append("-Wl,--version-script=versions")
    lines = [_uses([*(symbol for symbols in taken.values() for symbol in symbols), *undefined])]
    lines += [
        f"int {_name(s)} = 1;" if s[0] == "&" else f"int {_name(s)}(void) {{ return use_all(); }}" for s in defines
    ]
    for name, content in {**({".nv_fatbin": fatbin} if fatbin else {}), **(sections or {})}.items():
        files[name] = content
        lines.append(rf'__asm__(".pushsection {name},\"a\"\n.balign 8\n.incbin \"{name}\"\n.popsection");')
    return _compile("\n".join([*lines, source]), tuple(flags), tuple(files.items()))


def library(
    soname: str,
    defines: Sequence[str] = (),
    *,
    needs: Needs = (),
    undefined: Sequence[str] = (),
    rpath: str = "",
    runpath: str = "",
    fatbin: bytes = b"",
    sections: Mapping[str, bytes] | None = None,
    source: str = "",
    flags: Sequence[str] = (),
) -> bytes:
    """An empty `soname` gives it none. It uses `undefined` without naming a library for them, and needs no libc."""
    own = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,lazy", *(["-Xlinker", f"-soname={soname}"] if soname else [])]
    return _link(
        source,
        [*own, *flags],
        defines=defines,
        needs=needs,
        undefined=undefined,
        rpath=rpath,
        runpath=runpath,
        fatbin=fatbin,
        sections=sections,
    )


def program(
    needs: Needs = (),
    *,
    rpath: str = "",
    runpath: str = "",
    fatbin: bytes = b"",
    sections: Mapping[str, bytes] | None = None,
    source: str = "",
    main: str = "",
    flags: Sequence[str] = (),
) -> bytes:
    """Runs the statements of `main`, which may return, and then prints "ran"."""
    body = f'#include <stdio.h>\n{source}\nint main(int argc, char **argv) {{ use_all(); {main}; puts("ran"); }}\n'
    return _link(
        body,
        ["-Wl,-z,lazy", *flags],
        defines=(),
        needs=needs,
        undefined=(),
        rpath=rpath,
        runpath=runpath,
        fatbin=fatbin,
        sections=sections,
    )


def as_32_bit(content: bytes) -> bytes:
    """The loader reads no further than the header's class."""
    return content[:4] + b"\x01" + content[5:]


def as_foreign(content: bytes) -> bytes:
    """For ppc64, which berth does not run on."""
    return content[:18] + (21).to_bytes(2, "little") + content[20:]
