"""berth.lease(): cards for a process that already runs."""

import os
import signal

import pytest

from support.cards import A100, H100, bus
from support.components import imported
from support.jobs import is_alive, kill, wait_until
from support.python_package import install_package
from support.rig import NOBODY

VARIABLES = "{name: value for name, value in os.environ.items() if name.startswith(('CUDA_', 'BERTH_'))}"
CHILDREN = "open(f'/proc/self/task/{os.getpid()}/children').read().split()"


def holders(rig):
    return [[lease["pid"] for lease in gpu["leases"]] for gpu in rig.status()]


def wait_for_the_queue(python):
    wait_until(lambda: "wait" in python.job.err, "the line that says why it waits")


def test_a_block_holds_a_card_and_restores_the_variables(rig2, start):
    python = start(rig2, CUDA_DEVICE_ORDER="FASTEST_FIRST")
    before = python(VARIABLES)
    code = f"""with berth.lease(gpus=1) as held:
        inside = [repr(held), {VARIABLES}, berth.status().gpus[1].leases[0].pid, subprocess.getoutput('gpu-job')]
    \ninside"""
    name, variables, holder, child = python(code)
    assert name == f"<lease of GPU 1 ({H100.name})>" and holder == python.pid
    assert variables["CUDA_VISIBLE_DEVICES"] == "1" and variables["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    assert bus(1) in child.lower() and bus(0) not in child.lower()
    assert python(VARIABLES) == before and holders(rig2) == [[], []] and python(CHILDREN) == []
    assert "context" not in python.job.err


def test_an_exception_ends_it(rig, start):
    python = start(rig)
    python.raises("ZeroDivisionError", "with berth.lease(1): 1 / 0\n0")
    assert holders(rig) == [[]] and python(VARIABLES) == {}


def test_it_lasts_across_cells_even_when_its_object_is_dropped(rig, start):
    python = start(rig)
    python("import gc\nberth.lease(1).acquire()\ngc.collect()")
    assert holders(rig) == [[python.pid]]
    assert python("subprocess.run('berth run --gpus 1 --no-wait -- gpu-job'.split(), stdout=-3).returncode") == 0


def test_it_waits_its_turn_and_says_so(rig, start):
    holder, python = rig.hold("--gpus", "1"), start(rig)
    python.begin("held = berth.lease(1).acquire()\nuse_cuda()")
    wait_for_the_queue(python)
    assert start(rig)("[each.pid for each in berth.status().queue]") == [python.pid]
    holder.finish()
    assert python.answer() == {"value": [bus(0)]} and holders(rig) == [[python.pid]]


def test_an_interrupt_ends_the_wait_and_not_a_lease(rig, start):
    holder, python = rig.hold("--gpus", "1"), start(rig)
    python.begin("berth.lease(1).acquire()")
    wait_for_the_queue(python)
    os.killpg(python.pid, signal.SIGINT)
    assert python.answer()["raised"] == "KeyboardInterrupt"
    assert python("berth.status().queue") == [] and python(CHILDREN) == [] and python(VARIABLES) == {}
    holder.finish()
    python("held = berth.lease(1).acquire()\n0")
    python.raises("KeyboardInterrupt", "os.killpg(0, signal.SIGINT)\nsignal.pause()")
    assert holders(rig) == [[python.pid]]


@pytest.mark.parametrize("option", ["wait=False", "timeout=0.05", "timeout='0.05s'", "timeout=0"])
def test_no_card_comes_free(rig, start, option):
    holder, python = rig.hold("--gpus", "1"), start(rig)
    assert python.raises("BusyError", f"berth.lease(1, {option}).acquire()")
    assert holders(rig) == [[holder.pid]] and python(CHILDREN) == []


def test_the_options_of_run(make_rig, start):
    rig = make_rig(H100, A100, H100)
    python = start(rig)
    python("def cards(*a, **k):\n  with berth.lease(*a, **k) as held: return [gpu.index for gpu in held.gpus]\n0")
    assert python("cards(1, gpu_type='A100')") == [1] and python("cards('all')") == [0, 1, 2]
    assert python("cards(2, memory='60G')") == python("cards(2, memory=60 << 30)") == [0, 2]
    assert python.raises("Error", "cards(1, memory='1T')") and python.raises("Error", "cards(4)")
    for wrong, named in (
        ("0", "--gpus"),
        ("'two'", "--gpus"),
        ("1, memory='lots'", "lots"),
        ("timeout='soon'", "soon"),
    ):
        assert named in python.raises("ArgumentError", f"cards({wrong})")
    python.raises("TypeError", "cards(True)")


def test_two_that_share(rig, start):
    first, second = start(rig), start(rig)
    for python in (first, second):
        python("held = berth.lease(1, share=True, memory='10G', wait=False).acquire()\n0")
    assert sorted(holders(rig)[0]) == sorted([first.pid, second.pid])


def test_another_user_must_wait(rig, start, as_root):
    start(rig)("berth.lease(1).acquire()")
    start(rig, user=NOBODY).raises("BusyError", "berth.lease(wait=False).acquire()")


def test_a_machine_without_a_gpu(make_rig, start):
    python = start(make_rig())
    assert python("berth.lease().acquire().gpus") == []
    assert "no NVIDIA GPU" in python.raises("Error", "berth.lease(1).acquire()")


def test_it_is_too_late_for_fewer_cards_than_cuda_has(rig2, start):
    python = start(rig2)
    said = python.raises("TooLateError", "use_cuda()\nberth.lease(1).acquire()")
    assert "already started in this process with 2" in said and "Restart" in said and holders(rig2) == [[], []]
    assert len(python("berth.lease(2).acquire().gpus")) == 2


def test_a_second_lease_is_on_the_card_that_cuda_has(rig2, start):
    python = start(rig2)
    assert python("with berth.lease(1): cards = use_cuda(context=True)\ncards") == [bus(1)]
    assert "keeps a CUDA context and its memory on GPU 1" in python.job.err and holders(rig2) == [[], []]
    other = rig2.hold("--gpus", "1", env={"CUDA_VISIBLE_DEVICES": "1"})
    python.raises("BusyError", "berth.lease(1, wait=False).acquire()")
    other.finish()
    rig2.occupy(1, python.pid, 20 << 30)
    for count in ("1", ""):
        assert python(f"with berth.lease({count}): seen = {VARIABLES}\nseen")["CUDA_VISIBLE_DEVICES"] == "1"


def test_the_death_of_the_process_ends_it_though_a_worker_lives(rig, start):
    python = start(rig)
    fork = "worker = ctypes.PyDLL(None).fork()\nif worker == 0: signal.pause()\nworker"
    python("held = berth.lease(1).acquire()\n0")
    workers = [python(fork.replace("ctypes.PyDLL(None)", way)) for way in ("os", "ctypes.PyDLL(None)")]
    try:
        kill(python.pid)
        wait_until(lambda: holders(rig) == [[]], "the lease to end")
        assert all(map(is_alive, workers))
    finally:
        for worker in workers:
            kill(worker)


def test_a_forked_worker_neither_ends_nor_keeps_it(rig, start):
    python = start(rig)
    python("held = berth.lease(1).acquire()\nif os.fork() == 0: held.release(); os._exit(held.held)\n0")
    assert python("os.wait()[1]") == 0 and holders(rig) == [[python.pid]]
    python("import multiprocessing\npool = multiprocessing.get_context('fork').Pool(1)\nheld.release()")
    assert holders(rig) == [[]] and python("pool.apply(abs, [-1])") == 1


def test_it_outlives_its_command(rig, start):
    python = start(rig)
    (command,) = python(f"held = berth.lease(1).acquire()\n{CHILDREN}")
    kill(int(command))
    assert holders(rig) == [[python.pid]]
    python("held.release()\nheld.release()")
    assert holders(rig) == [[]]


def test_within_a_job_of_run_the_card_stays_the_jobs(rig, venv, build):
    install_package(rig, build)
    code = """import berth, ctypes
with berth.lease(1, wait=False):
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
print(berth.status().gpus[0].state)"""
    outcome = rig.berth("run", "--gpus", "1", "--", venv.python, "-c", code).expect()
    assert outcome.out == "leased\n" and "has ended" not in outcome.err


def test_one_inside_another(rig2, start):
    python = start(rig2)
    code = f"with berth.lease(2):\n  with berth.lease(1, wait=False): inner = {VARIABLES}\n  outer = {VARIABLES}\n"
    masks = python(code + "[each['CUDA_VISIBLE_DEVICES'] for each in (inner, outer)]")
    assert masks == ["1", "0,1"] and holders(rig2) == [[], []]


def test_an_outer_lease_lasts_until_the_inner_one_ends(rig2, start):
    python = start(rig2)
    python("outer, inner = berth.lease(1).acquire(), berth.lease(1).acquire()\nouter.release()")
    assert python(VARIABLES)["CUDA_VISIBLE_DEVICES"] == "1" and python.pid in holders(rig2)[1]
    python("inner.release()")
    assert python(VARIABLES) == {} and holders(rig2) == [[], []] and python(CHILDREN) == []


def test_a_cell_that_is_run_again_leaves_no_lease_behind(rig, start):
    python = start(rig)
    for _ in range(3):
        python("held = berth.lease(1).acquire()\n0")
    python("held.release()")
    assert holders(rig) == [[]] and python(VARIABLES) == {} and python(CHILDREN) == []
    python("berth.lease(1).acquire()\nwith berth.lease(1): pass\n0")
    assert holders(rig) == [[python.pid]]


def test_numpys_numbers_and_an_endless_timeout(rig, start):
    np = imported("numpy")
    python = start(rig)
    python(f"sys.path.append({os.path.dirname(np.__path__[0])!r})\nimport numpy as np\n0")
    for options in ("np.int64(1), timeout=np.float64(30)", "timeout=float('inf')"):
        assert python(f"with berth.lease({options}) as held: count = len(held.gpus)\ncount") == 1


def test_the_current_folder_may_be_gone(rig, start):
    python = start(rig)
    python("os.mkdir('gone')\nos.chdir('gone')\nos.rmdir('../gone')")
    assert python("with berth.lease(1): fine = [berth.doctor().ok, berth.setup().ok]\nfine") == [True, True]
