"""The import and `python -m berth`."""

from pathlib import Path

from support.python_package import install_package

PROJECT = Path(__file__).resolve().parents[2]


def test_importing_it_does_nothing(rig, venv, build):
    install_package(rig, build)
    code = """if True:
        import os, sys
        def state():
            files = {line.split()[-1] for line in open("/proc/self/maps") if "/" in line}
            return dict(os.environ), os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"), files
        before, modules = state(), set(sys.modules)
        import berth
        print(state() == before, set(sys.modules) - modules)
    """
    assert venv.run(code).expect().out == "True {'berth'}\n" and not rig.calls()


def test_the_names_for_type_checkers_are_the_real_ones(rig, start):
    source = (PROJECT / "python/berth/__init__.py").read_text()
    python = start(rig)
    assert sorted(line.split()[-1] for line in source.splitlines() if "    from ." in line) == python("berth.__all__")
    assert "no attribute 'doctr'" in python.raises("AttributeError", "berth.doctr")


def test_the_module_becomes_the_command(rig, venv, build):
    install_package(rig, build)
    job = ("run", "--", "sh", "-c", "grep SigIgn /proc/self/status; exit 7")
    assert rig.run(venv.python, "-m", "berth", *job).expect(7).out == rig.berth(*job).expect(7).out
