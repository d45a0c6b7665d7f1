""".npy files pass between libberth and NumPy, and damaged ones are refused by name."""

import io
import os
import struct

import pytest

from support.components import imported

np = imported("numpy")
FILE_ERROR, BF16 = 10, 6


@pytest.fixture
def copy(build, here, tmp_path):
    def through(content, *arguments, to=None):
        (tmp_path / "in put.npy").write_bytes(content)
        return here(build / "tests/tools/library_user", "copy", "in put.npy", to or "out.npy", *arguments, cwd=tmp_path)

    return through


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version=version)
    return file.getvalue()


def with_header(text, elements=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + elements


@pytest.mark.parametrize("kind", ["?", "u1", "i4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 1, 3, 1, 1, 2, 1, 2)])
def test_the_elements_come_back_byte_for_byte(copy, tmp_path, kind, shape):
    array = np.asarray(np.random.default_rng(1).uniform(0, 200, shape)).astype(kind)
    copy(saved(array)).expect()
    found = np.load(tmp_path / "out.npy")
    assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert ((tmp_path / "out.npy").stat().st_size - array.nbytes) % 64 == 0


@pytest.mark.parametrize(
    ("kind", "wider"),
    [
        ("i1", "i4"),
        (">i2", "i4"),
        ("u2", "i4"),
        (">u4", "i8"),
        ("u8", "i8"),
        (">i8", "i8"),
        (">f2", "f2"),
        (">f4", "f4"),
        (">f8", "f8"),
    ],
)
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_other_types_orders_and_versions_are_read(copy, tmp_path, kind, wider, version):
    array = np.asfortranarray((np.arange(24).reshape(2, 3, 4) * 5 - (0 if "u" in kind else 60)).astype(kind))
    copy(saved(array, version)).expect()
    found = np.load(tmp_path / "out.npy")
    assert found.dtype == wider and np.array_equal(found, array)


def test_a_file_of_several_pieces(copy, tmp_path):
    array = np.arange(2_200_001).astype("i2")
    copy(saved(array)).expect()
    assert np.array_equal(np.load(tmp_path / "out.npy"), array)


def test_bf16_is_saved_as_f32(copy, tmp_path):
    copy(saved(np.array([1 + 2**-7, 1 + 2**-9, np.inf], "f4")), str(BF16)).expect()
    found = np.load(tmp_path / "out.npy")
    assert found.dtype == "f4" and found.tolist() == [1 + 2**-7, 1, np.inf]


def test_a_header_from_another_writer(copy, tmp_path):
    copy(with_header('{"shape" : ( 2L ,1L ), "fortran_order":False,"descr":"u1"}', b"\7\10")).expect()
    assert np.load(tmp_path / "out.npy").tolist() == [[7], [8]]


def plain(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


DAMAGED = {
    "it is empty": b"",
    "not a .npy file": b"1,2,3\n4,5,6\n",
    "unzip it": b"PK\3\4 and so on",
    "version 9": b"\x93NUMPY\x09\0\0\0",
    "header is cut short": saved(np.zeros(3))[:40],
    "ends before the last element of f64[3]": saved(np.zeros(3))[:-1],
    "ends before the last element of f32[1000000000000]": plain("(1000000000000,)"),
    "overflows": plain(f"({2**40}, {2**40})"),
    "negative": plain("(-1,)"),
    "not a tuple of lengths": plain("(2, x)"),
    "more than 8 axes": saved(np.zeros((1,) * 9)),
    "lacks descr": with_header("{'shape': ()}"),
    "'c8'": saved(np.zeros(1, "c8")),
    "'O'": saved(np.array([None])),
    "records": saved(np.zeros(1, [("a", "f4")])),
    "too large for i64": saved(np.array([2**63], "u8")),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_file_that_cannot_be_read_is_named(copy, tmp_path, cause):
    error = copy(DAMAGED[cause]).expect(FILE_ERROR).err
    assert error.startswith("berth_load: cannot read in put.npy: ") and cause in error
    assert not (tmp_path / "out.npy").exists()


def test_saving_follows_a_link_and_keeps_the_mode(copy, tmp_path):
    (tmp_path / "real.npy").touch(0o600)
    (tmp_path / "out.npy").symlink_to("real.npy")
    copy(saved(np.arange(3))).expect()
    assert np.load(tmp_path / "real.npy").tolist() == [0, 1, 2]
    assert (tmp_path / "out.npy").is_symlink() and (tmp_path / "real.npy").stat().st_mode & 0o777 == 0o600


def test_a_failed_save_leaves_the_old_file(build, copy, here, tmp_path):
    assert (
        "cannot write no/out.npy: No such file" in copy(saved(np.zeros(9999)), to="no/out.npy").expect(FILE_ERROR).err
    )
    assert "No space left" in copy(saved(np.zeros(9999)), to="/dev/full").expect(FILE_ERROR).err
    (tmp_path / "out.npy").write_text("precious")
    limited = 'trap "" XFSZ; ulimit -f 8; exec "$0" copy "in put.npy" out.npy'
    assert (
        "too large"
        in here("sh", "-c", limited, build / "tests/tools/library_user", cwd=tmp_path).expect(FILE_ERROR).err
    )
    assert (tmp_path / "out.npy").read_text() == "precious" and sorted(os.listdir(tmp_path)) == [
        "in put.npy",
        "out.npy",
    ]
