"""The package's tensors: the tests of inside/ on the CPU and the pretend driver, and what takes a process's life."""

import glob
import os
import re
import textwrap

import pytest

from support.components import imported
from support.python_cases import pretend_cards, run_cases, run_python

CASES = ["test_operators.py", "test_indexing.py", "test_making.py"]


@pytest.fixture
def python(build):
    """python(CODE, VARIABLE=VALUE...) runs after `import berth`, on the CPU unless told otherwise."""

    def run(code, **env):
        return run_python(build, "-c", f"import berth\n{textwrap.dedent(code)}", **{"BERTH_BACKEND": "cpu", **env})

    return run


@pytest.fixture
def card(build, tmp_path):
    return {**pretend_cards(build, tmp_path), "BERTH_BACKEND": "gpu"}


def test_on_the_cpu(build):
    imported("numpy")
    run_cases(build, [*CASES, "test_dlpack.py"], BERTH_BACKEND="cpu")


def test_on_a_pretend_card(build, card):
    imported("numpy")
    run_cases(build, CASES, **card)


def test_on_two_pretend_cards(build, tmp_path):
    run_cases(build, ["test_two_cards.py"], BERTH_DEVICE_LIMIT="8M", **pretend_cards(build, tmp_path, 2))


def other_pythons():
    found = glob.glob("/usr/bin/python3.*") + glob.glob(os.path.expanduser("~/.pyenv/versions/3.*/bin/python3.*"))
    versions = {int(match[1]): path for path in found if (match := re.search(r"/python3\.(\d+)$", path))}
    return [pytest.param(path, id=f"3.{minor}") for minor, path in sorted(versions.items()) if minor >= 9]


@pytest.mark.parametrize("interpreter", other_pythons())
def test_every_python_needs_nothing_else(build, interpreter):
    code = """
        import berth, sys
        names = [getattr(berth, name) for name in berth.__all__]
        x = berth.from_dlpack(berth.arange(4.0).reshape(2, 2))
        left = x.__dlpack__(), x
        print((x @ x.T + 1)[[1], ::-1].tolist(), "numpy" in sys.modules)
    """
    done = run_python(build, "-S", "-W", "error", "-c", textwrap.dedent(code), python=interpreter, BERTH_BACKEND="cpu")
    assert (done.expect().out, done.err) == ("[[14.0, 4.0]] False\n", "")


@pytest.mark.parametrize("first", ["Tensor", "zeros", "exp", "conv2d", "from_dlpack", "serve_cupy", "float32"])
def test_any_name_can_be_the_first_one_used(python, first):
    assert python(f"berth.{first}; print(berth.ones(2).sum().item())").expect().out == "2.0\n"


def test_settings_come_before_the_first_tensor(python):
    code = """
        for wrong in ({"device_limt": 1}, {"precision": "quad"}, {"threads": "1 backend=gpu"}):
            try:
                berth.configure(**wrong)
            except berth.SettingError as error:
                print(error)
        berth.configure(precision="double", codegen=False, device_limit=None, devices=[0, 1])
        x = berth.ones(2) + 1
        print(x.dtype, berth.statistics()["kernels"]["run"])
        berth.configure(precision="double")
        berth.configure(precision="half")
    """
    done = python(code, BERTH_PRECISION="half")
    misspelt, unknown, smuggled, made = done.out.splitlines()
    assert "device-limit" in misspelt and "quad" in unknown and "threads cannot be" in smuggled and made == "float64 2"
    assert "berth.SettingError: it is too late to set precision: cpu is in use" in done.err


def test_statistics_are_printed_when_asked_and_at_exit(python):
    done = python("(berth.ones(9) * 2).tolist(); berth.print_statistics()", BERTH_STATS="on").expect()
    assert all(text.startswith("berth statistics for cpu") and "multiply" in text for text in (done.out, done.err))


def test_without_a_gpu_nothing_is_served(python):
    for name in ("serve_torch", "serve_cupy", "torch_pool"):
        assert "berth.DeviceError: berth can serve" in python(f"berth.{name}()").err


def test_the_cpu_works_beside_a_broken_driver(python, card, tmp_path):
    (tmp_path / "fault.cuInit").write_text("999")
    done = python("print(berth.ones(2, device='cpu').sum().item()); berth.ones(1)", **card)
    assert done.out == "2.0\n" and "berth.DeviceError" in done.err


def test_a_full_card_can_be_tried_more_often_than_a_process_has_contexts(python, card, tmp_path):
    fault = tmp_path / "fault.context"
    fault.write_text("2")
    code = f"""
        import os
        refusals = 0
        for _ in range(520):
            try:
                berth.device("gpu")
            except berth.OutOfMemoryError:
                refusals += 1
        os.unlink("{fault}")
        print(refusals, berth.ones(2).tolist())
    """
    assert python(code, **card).expect().out == "520 [1.0, 1.0]\n"


FORK = """
    import os, sys
    x, capsule = berth.ones(2) + 1, berth.ones(1).__dlpack__()
    if os.fork() == 0:
        for code in ("x + 1", "x.tolist()", "x.__dlpack__()", "berth.ones(2, device='cpu') + x", "berth.ones(2)"):
            try:
                print(eval(code).tolist())
            except (berth.ForkError, berth.ArgumentError) as error:
                print(type(error).__name__)
        print("forked" in repr(x), berth.arange(3, device="cpu").tolist())
        del x, capsule
        sys.exit()
    print(os.wait()[1], x.tolist())
"""


def test_a_child_cannot_use_its_parents_tensors_and_can_make_its_own(python):
    done = python(FORK).expect()
    assert done.out.splitlines() == [*["ForkError"] * 4, "[1.0, 1.0]", "True [0, 1, 2]", "0 [2.0, 2.0]"]
    assert "Exception" not in done.err


def test_a_child_cannot_use_its_parents_gpu(python, card):
    lines = python(FORK, **card).expect().out.splitlines()
    assert lines == [*["ForkError"] * 3, "ArgumentError", "ForkError", "True [0, 1, 2]", "0 [2.0, 2.0]"]


def test_other_threads_run_while_a_call_blocks(python, card, tmp_path):
    code = f"""
        import os, threading
        x = berth.ones(2).compute()
        fault = "{tmp_path}/fault.cuStreamSynchronize"
        # The pretend driver reads this at each wait, and is held up until the pipe is opened for writing.
        os.mkfifo(fault)
        waiter = threading.Thread(target=berth.synchronize)
        waiter.start()
        with open(fault, "w"):
            os.unlink(fault)
        waiter.join()
        print(x.tolist())
    """
    assert python(code, **card).expect().out == "[1.0, 1.0]\n"


def test_exit_is_quiet_with_all_kinds_of_sharing_left(python):
    imported("numpy")
    code = """
        import numpy, threading
        def churn():
            while True:
                numpy.from_dlpack(berth.from_dlpack(numpy.ones(4)) + 1)
                started.set()
        started = threading.Event()
        chain = numpy.from_dlpack(berth.from_dlpack(numpy.ones(3)))
        numpy.left = [chain, berth.from_dlpack(numpy.ones(2)).__dlpack__(), berth.ones(1)]
        numpy.left.append(numpy.left)
        for _ in range(2):
            threading.Thread(target=churn, daemon=True).start()
        started.wait()
    """
    done = python(code)
    assert (done.status, done.err) == (0, "")


def test_a_pickle_from_a_gpu_can_be_read_without_one(python, card):
    read = "x = pickle.loads(data); print(x.device, x.tolist(), flush=True)"
    code = f"""
        import os, pickle
        data = pickle.dumps(berth.ones(2))
        child = os.fork()
        child and os.wait()
        {read}
        child and print(data)
    """
    forked, same, data = python(code, **card).expect().out.splitlines()
    elsewhere = python(f"import pickle; data = {data}; {read}").expect()
    assert (forked, same, elsewhere.out) == ("cpu [1.0, 1.0]", "gpu:0 [1.0, 1.0]", "cpu [1.0, 1.0]\n")
    assert "cannot use gpu:0" in elsewhere.err
