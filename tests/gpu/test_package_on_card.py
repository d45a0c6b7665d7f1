"""The Python package with the real driver and frameworks. BERTH_TEST_WHEEL names a wheel to try."""

import json
import os
import textwrap

import pytest

from support.python_package import package_variables
from support.python_session import KERNEL_CLIENT

# Each has the driver compile PTX, and fails where it would fall back on the CPU.
PTX = """.version 7.0
.target sm_50
.address_size 64
.visible .entry nothing() { ret; }
"""
COMPILE_PTX = f"""
import ctypes
assert ctypes.CDLL("libcuda.so.1").cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), {PTX.encode()!r}) == 0
"""
JOBS = {
    "torch": "import torch; x = torch.ones(1, 1, 8, 8).cuda(); torch.conv2d(x, x); answer = int((x @ x).mean())"
    + COMPILE_PTX,
    "jax": "import jax; x = jax.device_put(jax.numpy.ones((8, 8)), jax.devices('cuda')[0]);"
    "answer = int((x @ x).mean())",
    "cupy": "import cupy; x = cupy.ones((8, 8)); answer = int((x @ x + cupy.sin(0 * x)).mean())" + COMPILE_PTX,
}
LOOKS_FOR_A_GPU = {
    "torch": "import torch; assert not torch.cuda.is_available()",
    "jax": "import jax; assert jax.default_backend() == 'cpu'",
    "cupy": "import cupy, contextlib\nwith contextlib.suppress(Exception): cupy.ones(1)",
}


@pytest.fixture(scope="module")
def variables(host, build, tmp_path_factory):
    settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "CUPY_CACHE_IN_MEMORY": "1"}
    if "BERTH_TEST_WHEEL" not in os.environ:
        return {**settings, **package_variables(build)}
    folder = tmp_path_factory.mktemp("installed")
    host.run(
        "python3", "-m", "pip", "install", "--no-index", "--target", folder, os.environ["BERTH_TEST_WHEEL"]
    ).expect()
    return {**settings, "PYTHONPATH": ":".join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))}


@pytest.fixture
def run(variables):
    """run(MACHINE, CODE...) is how a Python ended that did these in turn."""

    def start(machine, *parts):
        code = "\n".join(["import berth, json, os, subprocess, sys", *map(textwrap.dedent, parts)])
        outcome = machine.changed(**variables).run("python3", "-c", code)
        print(outcome)
        return outcome

    return start


@pytest.mark.parametrize("framework", JOBS)
@pytest.mark.parametrize(
    ("state", "cause"), [("broken_container", "driver-lib-not-on-path"), ("stub_first", "wrong-libcuda")]
)
def test_setup_mends_the_process_and_its_children(request, run, python_with, framework, state, cause):
    python_with(framework)
    job = f"{JOBS[framework]}\nassert answer == 8"
    run(
        request.getfixturevalue(state),
        f"found = berth.doctor(); print(found); assert found.findings[0].id == {cause!r}",
        "print(berth.setup().loaded); assert not berth.setup().repairs",
        f"child = subprocess.Popen([sys.executable, '-c', {job!r}])",
        job,
        "assert child.wait() == 0 and os.system('nvidia-smi -L') == 0",
        "found = berth.doctor(); print(found); assert found.ok and found.json['process']['cuda_started']",
        "assert not berth.setup().repairs",
    ).expect()


@pytest.mark.parametrize("framework", JOBS)
@pytest.mark.parametrize("state", ["broken_container", "stub_first"])
def test_it_is_too_late_once_a_framework_has_looked(request, run, python_with, framework, state):
    python_with(framework)
    outcome = run(request.getfixturevalue(state), LOOKS_FOR_A_GPU[framework], "berth.setup()")
    assert "berth.TooLateError" in outcome.err and "estart the kernel" in outcome.err


@pytest.mark.parametrize("framework", JOBS)
def test_after_a_mere_import_it_works_or_says_that_it_is_too_late(broken_container, run, python_with, framework):
    python_with(framework)
    outcome = run(broken_container, f"import {framework}", "print(berth.setup(force=True).ok)", JOBS[framework])
    assert outcome.out.split() == [str(outcome.status == 0)]


def test_in_a_notebook(broken_container, variables, python_with):
    python_with("torch")
    cells = [
        "import berth; berth.doctor()",
        "berth.setup()",
        "!nvidia-smi -L",
        JOBS["torch"] + "answer",
        "berth.status()",
    ]
    printed = broken_container.changed(**variables).run(python_with("ipykernel"), "-c", KERNEL_CLIENT, *cells).expect()
    print(printed)
    doctor, setup, shell, computed, status = map(json.loads, printed.out.splitlines())
    assert ">driver-lib-not-on-path<" in doctor["text/html"] and "repair: using driver" in setup["stderr"]
    assert "GPU 0" in shell["stdout"] and computed["text/plain"] == "8" and "<table>" in status["text/html"]


def test_a_lease_and_its_end(broken_container, run, python_with):
    python_with("torch")
    code = """
        berth.setup()
        before = dict(os.environ)
        import torch
        with berth.lease(gpus=1, timeout=120) as held:
            x = torch.ones(1 << 30, device="cuda")
            assert f"GPU-{torch.cuda.get_device_properties(0).uuid}" == held.gpus[0].uuid
            loader = iter(torch.utils.data.DataLoader(range(9), num_workers=2, persistent_workers=True))
            next(loader)
            during = berth.status()
        after = berth.status()
        print(during, after, sep="\\n", file=sys.stderr)
        assert all(os.environ.get(name) == before.get(name) for name in ("CUDA_VISIBLE_DEVICES", "BERTH_LEASE"))
        with berth.lease(gpus=1, timeout=10):
            assert int(x[:8].sum()) == 8
        leases = [[each.pid for gpu in status.gpus for each in gpu.leases] for status in (during, after)]
        print(json.dumps([os.getpid(), *leases]))
    """
    outcome = run(broken_container, code).expect()
    pid, during, after = json.loads(outcome.out)
    assert during == [pid] and after == [] and "keeps a CUDA context" in outcome.err


def test_verify_before_and_after_setup(broken_container, run):
    code = "assert not berth.verify().ok; berth.setup(); result = berth.verify(); print(result); assert result.ok"
    assert "The GPU computes correctly" in run(broken_container, code).expect().out
