"""The calls in a real Jupyter kernel."""

import json

from support.components import imported
from support.python_layout import make_venv
from support.python_package import install_package
from support.python_session import KERNEL_CLIENT

START_CUDA = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"


def run_cells(rig, build, *cells):
    imported("ipykernel")
    install_package(rig, build)
    python = make_venv(rig, system_site=True).python
    kernel = {"argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"], "display_name": "Python"}
    rig.files.write("/pretend/jupyter/kernels/python3/kernel.json", json.dumps(kernel))
    printed = rig.run(python, "-c", KERNEL_CLIENT, *cells, env={"JUPYTER_PATH": "/pretend/jupyter"}).expect().out
    return [json.loads(line) for line in printed.splitlines()]


def test_a_healthy_machine_that_is_shared(rig2, build):
    holder = rig2.hold("--gpus", "1")
    setup, doctor, waited, leased, status = run_cells(
        rig2,
        build,
        "import berth; berth.setup()",
        "berth.doctor()",
        "with berth.lease(gpus=2): print('never')",
        "with berth.lease(gpus=1):\n    !echo mask $CUDA_VISIBLE_DEVICES\n    print(berth.status().summary)",
        "berth.status()",
    )
    assert setup["text/plain"].startswith("Nothing needed repair") and "stderr" not in setup
    assert "<table>" in doctor["text/html"] and "cuInit works, and sees 2 GPUs" in doctor["text/html"]
    assert "waiting" in waited["stderr"] and waited["error"].startswith("KeyboardInterrupt") and "stdout" not in waited
    assert leased["stdout"].split() == ["mask", "0", "0", "of", "2", "free."]
    assert f">{holder.pid}<" in status["text/html"] and status["text/plain"].endswith("1 of 2 free.")
    assert "waiting" not in status["text/plain"]


def test_the_broken_container(broken, build):
    before, blocked, setup, shell, started, after, verified = run_cells(
        broken,
        build,
        "import berth; berth.doctor()",
        "berth.verify()",
        "berth.setup()",
        "!nvidia-smi && gpu-job --ptx",
        START_CUDA,
        "berth.doctor()",
        "berth.verify(backend='cpu')",
    )
    assert ">driver-lib-not-on-path<" in before["text/html"] and "import berth; berth.setup()" in before["text/html"]
    assert "Call berth.setup() first" in blocked["text/html"]
    assert "berth: repair: using driver" in setup["stderr"] and "1 repair made." in setup["text/html"]
    assert "H100" in shell["stdout"] and "result 0" in shell["stdout"] and started["text/plain"] == "0"
    assert "driver-lib-not-on-path" not in after["text/plain"] and ">pass<" in verified["text/html"]
