"""DLPack on the CPU: with NumPy, and with capsules made here, for what NumPy never sends."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest

import berth

NEW_NUMPY = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
Lengths = ctypes.POINTER(ctypes.c_int64)


def struct(**fields):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


Described = struct(
    data=ctypes.c_void_p,
    device=ctypes.c_int32,
    ordinal=ctypes.c_int32,
    rank=ctypes.c_int32,
    kind=ctypes.c_uint8,
    bits=ctypes.c_uint8,
    lanes=ctypes.c_uint16,
    shape=Lengths,
    strides=Lengths,
    offset=ctypes.c_uint64,
)
Versioned = struct(
    major=ctypes.c_uint32,
    minor=ctypes.c_uint32,
    manager=ctypes.c_void_p,
    deleter=Deleter,
    flags=ctypes.c_uint64,
    tensor=Described,
)


def python_function(name, *types):
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
pointer_in = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
NAME = b"dltensor_versioned"


class Producer:
    """Offers the floats 0 to 11, `skew` bytes past an aligned address, and counts the calls of its deleter."""

    def __init__(self, shape=(3, 4), strides=None, skew=0, major=1, flags=0, **changes):
        self.memory = np.zeros(64, "uint8")[skew : skew + 48].view("float32")
        self.memory[:] = range(12)
        self.deleted = 0
        steps = strides and (ctypes.c_int64 * len(shape))(*strides)
        tensor = Described(
            self.memory.ctypes.data, 1, 0, len(shape), 2, 32, 1, (ctypes.c_int64 * len(shape))(*shape), steps
        )
        for name, value in changes.items():
            setattr(tensor, name, value)
        self.managed = Versioned(major, 9, None, Deleter(self.delete), flags, tensor)

    def delete(self, _):
        # A deleter may use berth, and fail in it.
        with pytest.raises(ValueError, match="broadcast"):
            berth.ones(2, device="cpu") + berth.ones(3, device="cpu")
        self.deleted += 1

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **wishes):
        return new_capsule(ctypes.addressof(self.managed), NAME, None)


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with berth.on("cpu"):
        yield


def counts():
    return berth.statistics()["memory"]["used_bytes"], berth.statistics()["kernels"]["run"]


def look_into(capsule):
    return Versioned.from_address(pointer_in(capsule, NAME))


@pytest.mark.parametrize("name", ["uint8", "int32", "int64", "float16", "float32", "float64", *["bool"] * NEW_NUMPY])
def test_numpy_there_and_back_is_the_same_memory(name):
    whole = (np.arange(24) % 5).reshape(4, 6).astype(name)
    repeated = np.lib.stride_tricks.as_strided(whole, (3, 6), (0, whole.itemsize))
    for theirs in (whole, whole.T, whole[::-1, 4::-2], whole[2, 3, ...], whole[:0], repeated):
        ours = berth.from_dlpack(theirs, copy=False)
        assert (ours.dtype, ours.shape, ours.tolist()) == (name, theirs.shape, theirs.tolist())
        back = np.from_dlpack(ours)
        assert np.array_equal(back, theirs) and (not back.size or back.ctypes.data == theirs.ctypes.data)


def test_each_sees_the_others_changes():
    theirs = np.zeros(3)
    ours = berth.from_dlpack(theirs)
    theirs[0] = 1
    ours[1:] = 2
    ours *= 3
    assert theirs.tolist() == [3, 6, 6]
    made = berth.zeros(2)
    seen = made.__array__(copy=False)
    made += 1
    assert seen.tolist() == [1, 1]


@pytest.mark.parametrize(
    "code",
    [
        "x + 1", "+x", "x.astype(int)", "x.sum()", "x.mean(0)", "x @ x", "x.T * 2", "berth.softmax(x)", "x[[1]]",
        "berth.where(x > 2, 0, x)", "berth.max_pool2d(x[None, None], 2)", "x.T.reshape(-1)", "berth.stack([x])",
    ],
)  # fmt: skip
def test_an_operator_gives_what_it_would_have_given_at_once(code):
    theirs = np.array([[1.0, 2], [3, 5]])
    wanted = eval(code, {"berth": berth, "x": berth.tensor(theirs)}).tolist()
    result = eval(code, {"berth": berth, "x": berth.from_dlpack(theirs)})
    theirs[...] = -7
    assert result.tolist() == wanted


def test_the_same_holds_for_memory_that_we_gave_away():
    ours = berth.arange(3.0).compute()
    before = ours + 1
    capsule = ours.__dlpack__(max_version=(1, 0))
    during = ours + 2
    ctypes.memset(look_into(capsule).tensor.data, 0, 12)
    assert (before.tolist(), during.tolist(), ours.tolist()) == ([1, 2, 3], [2, 3, 4], [0, 0, 0])
    del capsule
    kernels = counts()[1]
    (ours * ours + ours).compute()
    assert counts()[1] == kernels + 1


def test_frozen_memory_is_fused_and_read_only():
    theirs = np.arange(3.0)
    ours, kernels = berth.from_dlpack(theirs, frozen=True), counts()[1]
    assert (ours * ours + ours).tolist() == [0, 2, 6] and counts()[1] == kernels + 1
    with pytest.raises(ValueError, match="read-only"):
        ours[0] = 1
    assert np.from_dlpack(ours).ctypes.data == theirs.ctypes.data


def test_two_imports_of_one_array_may_overlap():
    theirs = np.arange(50000.0)
    berth.from_dlpack(theirs)[...] = berth.from_dlpack(theirs[::-1])
    assert np.array_equal(theirs, np.arange(50000.0)[::-1])


def test_an_array_lasts_until_its_last_view_goes_in_whichever_thread():
    theirs = np.ones(4)
    watch = weakref.ref(theirs)
    held = [np.from_dlpack(berth.from_dlpack(theirs)[1:])]
    del theirs
    assert watch() is not None
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert watch() is None


def test_a_capsule_that_nobody_uses_frees_its_tensor_even_during_an_exception():
    gc.collect()
    before, producer = counts()[0], Producer()
    with pytest.raises(ZeroDivisionError):
        print(berth.empty(99).__dlpack__(), berth.from_dlpack(producer).__dlpack__(max_version=(1, 2)), 1 / 0)
    assert (counts()[0], producer.deleted) == (before, 1)


def test_a_capsule_is_used_once():
    capsule = berth.ones(1).__dlpack__()
    assert '"dltensor"' in repr(capsule) and berth.from_dlpack(capsule).tolist() == [1]
    for wrong in (capsule, [1]):
        with pytest.raises(TypeError, match="yet to be used"):
            berth.from_dlpack(wrong)


@pytest.mark.parametrize(
    ("layout", "values"),
    [
        ({"shape": (2, 2)}, [[0, 1], [2, 3]]),
        ({"shape": (3,), "strides": (-2,), "offset": 20}, [5, 3, 1]),
        ({"shape": (3,), "strides": (2**62 - 2,), "offset": 20}, [5, 3, 1]),  # as CuPy says -2
        ({"shape": (2, 2), "strides": (0, 3)}, [[0, 3], [0, 3]]),
        ({"shape": (), "offset": 8}, 2),
        ({"shape": (0, 2), "data": None}, []),
        ({"shape": (2,), "device": 3}, [0, 1]),
        ({"shape": (2,), "kind": 4, "bits": 16, "offset": 6, "strides": (2,)}, [1, 2]),
        ({"shape": (2,), "kind": 6, "bits": 8}, [False, False]),
    ],
)
def test_layouts(layout, values):
    producer = Producer(**layout)
    ours = berth.from_dlpack(producer, copy=False)
    assert (ours.tolist(), producer.deleted) == (values, 0)
    del ours
    assert producer.deleted == 1


def test_misaligned_memory_is_copied_unless_that_is_forbidden():
    producer = Producer((3,), (-2,), skew=1, offset=20)
    ours = berth.from_dlpack(producer)
    assert ((ours + 1).tolist(), producer.deleted) == ([6, 4, 2], 1)
    with pytest.raises(BufferError, match="not aligned"):
        berth.from_dlpack(producer, copy=False)
    assert producer.deleted == 2


@pytest.mark.parametrize(
    ("layout", "kind", "words"),
    [
        ({"major": 2, "device": 99, "rank": 99}, BufferError, "of DLPack 2"),
        ({"kind": 0, "bits": 16}, BufferError, "no type for int16"),
        ({"kind": 10, "bits": 8}, BufferError, "code 10"),
        ({"lanes": 4}, BufferError, "4 lanes"),
        ({"shape": (1,) * 9}, BufferError, "9 axes"),
        ({"shape": (-1,)}, ValueError, "-1"),
        ({"shape": (4,), "strides": (2**62,)}, ValueError, "overflow"),
        ({"data": None}, ValueError, "NULL"),
    ],
)
def test_what_is_refused_is_deleted_once(layout, kind, words):
    producer = Producer(**layout)
    with pytest.raises(kind, match=words):
        berth.from_dlpack(producer)
    assert producer.deleted == 1


def test_another_kind_of_device_is_refused():
    with pytest.raises(BufferError, match="device type 10"):
        berth.from_dlpack(Producer(device=10))


def test_read_only_stays_so():
    producer = Producer(flags=1)
    ours = berth.from_dlpack(producer)
    with pytest.raises(ValueError, match="read-only"):
        ours.T[0] += 1
    with pytest.raises(BufferError, match="read-only"):
        ours.__dlpack__()
    capsules = [
        tensor.__dlpack__(max_version=(1, 0), copy=copy)
        for tensor, copy in ((ours, None), (ours, True), (berth.ones(1), None), (berth.broadcast_to([1], 2), None))
    ]
    assert [look_into(capsule).flags for capsule in capsules] == [1, 2, 0, 1]
    changed = berth.from_dlpack(producer, copy=True)
    changed += 1
    assert (producer.memory[0], producer.deleted) == (0, 1)
    del ours, capsules


def test_what_we_send():
    ours = berth.zeros((4, 6), "bfloat16")
    capsules = (
        ours.__dlpack__(max_version=(7, 0), dl_device=(1, 0), stream=-1),
        ours[1, ::-2].__dlpack__(max_version=(1, 0)),
    )
    whole, part = (look_into(capsule).tensor for capsule in capsules)
    assert (look_into(capsules[0]).major, ours.__dlpack_device__(), whole.data % 256) == (1, (1, 0), 0)
    assert (whole.device, whole.kind, whole.bits, whole.shape[:2], whole.strides[:2]) == (1, 4, 16, [4, 6], [6, 1])
    assert (part.data + part.offset - whole.data, part.rank, part.shape[0], part.strides[0]) == (22, 1, 3, -2)
    assert '"dltensor"' in repr(ours.__dlpack__(max_version=(0, 8)))
    for wishes, kind in (({"stream": 5}, ValueError), ({"dl_device": (2, 0), "copy": False}, BufferError)):
        with pytest.raises(kind):
            ours.__dlpack__(**wishes)
