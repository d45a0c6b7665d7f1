"""Making tensors, reading them, and their lives, on the default device."""

import array
import copy
import errno
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import berth

NAMES = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]


def used():
    return berth.statistics()["memory"]["used_bytes"]


@pytest.mark.parametrize("name", NAMES)
def test_arrays_of_each_type_come_and_go(name, tmp_path):
    data = (np.arange(12) % 5).reshape(3, 4).astype(name)
    locked = data.copy()
    locked.flags.writeable = False
    swapped = data.astype(data.dtype.newbyteorder())
    for given in (data, data.T, data[::-1, 1::2], data[:0], data[:, :0], data[1, 1, ...], data[1, 1], locked, swapped):
        x = berth.tensor(given)
        assert (x.dtype, x.device, x.shape, x.tolist()) == (name, berth.device(), given.shape, given.tolist())
        assert x.numpy().dtype == name and np.array_equal(np.asarray(x), given)
    berth.save(tmp_path / "x.npy", berth.tensor(data).T)
    assert np.array_equal(np.load(tmp_path / "x.npy"), data.T)
    np.save(tmp_path / "y.npy", data)
    assert berth.load(tmp_path / "y.npy").tolist() == data.tolist()


@pytest.mark.parametrize(
    ("data", "asked", "name", "values"),
    [
        (True, None, "bool", True),
        ([[1, True]], None, "int64", [[1, 1]]),
        ((1, 2.5), None, "float32", [1, 2.5]),
        ([], None, "float32", []),
        ([[], []], int, "int64", [[], []]),
        (range(2), np.float16, "float16", [0, 1]),
        ([2**63 - 1], None, "int64", [2**63 - 1]),
        ([0.1], float, "float64", [0.1]),
        ([1.9, -1.9], "int32", "int32", [1, -1]),
        ([2**60 + 1, -1.9, 1e30, -np.inf, np.nan], "int64", "int64", [2**60 + 1, -1, 2**63 - 1, -(2**63), 0]),
        ([1, 300.0, -1.5], "uint8", "uint8", [1, 255, 0]),
        ([0, 2], bool, "bool", [False, True]),
        ([1.00390625], berth.bfloat16, "bfloat16", [1]),
        ([np.arange(2), np.ones(2)], None, "float64", [[0, 1], [1, 1]]),
        (np.array([-3], "int8"), None, "int32", [-3]),
        (np.array([2**32 - 1], "uint32"), None, "int64", [2**32 - 1]),
        (array.array("d", [0.1]), None, "float64", [0.1]),
        (b"ab", None, "uint8", [97, 98]),
    ],
)
def test_data_gives_its_type(data, asked, name, values):
    x = berth.tensor(data, asked)
    assert (x.dtype.name, x.tolist()) == (name, values)


def test_tensor_copies_and_asarray_shares():
    data = np.zeros(2)
    copied, shared = berth.tensor(data), berth.asarray(data)
    again = berth.tensor(copied)
    data[0] = copied[1] = 1
    assert (copied.tolist(), shared.tolist(), again.tolist()) == ([0, 1], [1, 0], [0, 0])
    assert shared.device == "cpu" and berth.asarray(shared) is shared
    copied.numpy()[0] = 5
    assert copied.tolist() == [0, 1]


def test_makers():
    assert berth.zeros((1, 2)).tolist() == [[0, 0]] and berth.ones(2, bool).tolist() == [True, True]
    assert (berth.empty((2, 0)).shape, berth.zeros(()).shape, berth.zeros(1).dtype) == ((2, 0), (), np.float32)
    for value, name in ((True, "bool"), (2**62 + 1, "int64"), (0.5, "float32")):
        assert (berth.full(1, value).dtype, berth.full(1, value).tolist()) == (name, [value])
    for bounds in ((4,), (5, 2), (2, 11, 3), (5, -4, -2), (0, 1, 0.25), (2**60, 2**60 + 2)):
        assert berth.arange(*bounds).tolist() == np.arange(*bounds).tolist()


def test_random_numbers_follow_their_seed():
    for make, mean in ((berth.uniform, 0.5), (berth.normal, 0)):
        assert make(5, seed=np.int64(1)).tolist() == make(5, seed=1).tolist() != make(5, seed=2).tolist()
        assert make(5).tolist() != make(5).tolist() and abs(float(make(2000, seed=3).mean()) - mean) < 0.1
    assert berth.uniform(5, seed=1).tolist() == berth.uniform(5, seed=1, device="cpu").tolist()


def test_numbers_and_text():
    x = berth.tensor([[1.5, -20], [0.1, float("nan")]])
    assert (float(x[0, 0]), int(x[0, 0]), bool(x[0, 0]), f"{x[0, 0]:.2f}") == (1.5, 1, True, "1.50")
    assert [type(berth.tensor(value).item()) for value in (True, 1, 1.0)] == [bool, int, float]
    where = f"device='{x.device}')"
    assert repr(x) == f"tensor([[  1.5, -20.0],\n        [  0.1,   nan]], dtype=float32, {where}"
    assert repr(x[:0]) == f"tensor([], shape=(0, 2), dtype=float32, {where}"
    large = f"tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=int64, {where}"
    assert repr(berth.arange(2000)) == large


def test_copies_and_pickles_are_their_own():
    x = berth.tensor([[1, 2, 3]], "bfloat16").T
    copies = [copy.copy(x), copy.deepcopy(x), x.copy(), pickle.loads(pickle.dumps(x))]
    x[0] = 9
    assert all((each.dtype, each.device, each.tolist()) == (x.dtype, x.device, [[1], [2], [3]]) for each in copies)


def test_the_garbage_collector_frees_them():
    gc.collect()
    before = used()
    x = berth.empty(1000)
    view, cycle = x[1:], [berth.empty(500)]
    cycle.append(cycle)
    del x, cycle
    gc.collect()
    assert used() == before + 4000
    for _ in range(300):
        view = view + 1
    del view
    assert used() == before


def test_threads_share_tensors():
    table = berth.zeros((4, 8))

    def work(row):
        with berth.on("cpu"):
            assert berth.ones(1).device == "cpu"
        for _ in range(25):
            table[row] += berth.full(8, float(row))
            with pytest.raises(ValueError, match=rf"\[{row + 9}\]"):
                table + berth.ones(row + 9)
        return table[row].sum()

    with ThreadPoolExecutor(4) as threads:
        assert [float(total) for total in threads.map(work, range(4))] == [0, 200, 400, 600]


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("berth.tensor([[1], [1, 2]])", ValueError, "not all of one length"),
        ("berth.tensor([1, [2]])", ValueError, "not all of one length"),
        ("endless = []; endless.append(endless); berth.tensor(endless)", ValueError, "at most 8 axes"),
        ("berth.tensor(np.array(['a']))", TypeError, "not str"),
        ("berth.tensor('text')", TypeError, "not str"),
        ("berth.tensor(np.ones(1, complex))", TypeError, "not complex"),
        ("berth.tensor([2**63])", ValueError, "outside the range of int64"),
        ("berth.tensor(np.array([2**63], 'uint64'))", ValueError, "outside the range of int64"),
        ("berth.tensor([256], 'uint8')", ValueError, "outside the range of uint8"),
        ("berth.zeros(2, 'int8')", TypeError, "no type 'int8'"),
        ("berth.tensor([2**63, 0.5], 'int64')", ValueError, "outside the range of int64"),
        ("berth.zeros(-1)", ValueError, "^berth.zeros: .*-1"),
        ("berth.ones(-1)", ValueError, "^berth.ones: "),
        ("berth.full(-1, 2**60)", ValueError, "^berth.full: "),
        ("berth.clip([1, 2], [1, 2, 3])", ValueError, "^berth.clip: "),
        ("berth.zeros(2**64 + 1)", ValueError, "outside the range"),
        ("berth.zeros(1.5)", TypeError, "integer"),
        ("berth.zeros(1, device='tpu')", ValueError, "no device named"),
        ("berth.zeros(1, device='gpu:99')", berth.DeviceError, "no gpu:99"),
        ("berth.full(1, 0.5, int)", ValueError, "not a value"),
        ("berth.full(1, 123456789.5, 'int32')", ValueError, "123456789.5 is not a value"),
        ("berth.zeros(1, device=np.int64(99))", berth.DeviceError, "no gpu:99"),
        ("berth.arange(2**63 - 2, 2**63 + 1)", ValueError, f"{2**63} is outside the range of int64"),
        ("berth.arange(0, 1e300, 1e-300)", ValueError, "too many"),
        ("berth.arange(0, 1, 0)", ValueError, "no range"),
        ("berth.normal(1, int)", ValueError, "floating"),
        ("berth.load('/no/such.npy')", FileNotFoundError, "^berth.load: cannot read /no/such.npy: No such"),
        ("berth.load('/no/such.npy')", berth.FileError, "/no/such.npy"),
        ("berth.save('/no/such.npy', [1])", berth.MissingFileError, "^berth.save: cannot write"),
        ("berth.save('/dev/full', [1])", berth.FileError, "No space left"),
        ("berth.ones(2) @ berth.ones(())", ValueError, "^berth.matmul: .* use berth.multiply$"),
        ("berth.ones(6).reshape(4)", ValueError, "^(?!.*berth_)"),
        ("berth.save('a\\0b', [1])", ValueError, "NUL"),
    ],
)
def test_mistakes_are_named(code, kind, words):
    with pytest.raises(kind, match=words):
        exec(code, {"berth": berth, "np": np})


def test_a_file_that_fails_has_the_systems_cause(tmp_path):
    (tmp_path / "text.npy").write_text("No such file or directory")
    for path, number in ((tmp_path, errno.EISDIR), (tmp_path / "absent", errno.ENOENT), (tmp_path / "text.npy", None)):
        with pytest.raises(berth.FileError) as raised:
            berth.load(path)
        assert raised.value.errno == number and isinstance(raised.value, FileNotFoundError) == (number == errno.ENOENT)
