"""Views, indexing and assignment beside NumPy's, on the default device."""

import random

import numpy as np
import pytest

import berth

DATA = np.arange(120).reshape(2, 3, 4, 5)
MASK = DATA[..., 0, 0] % 40 == 0
S = np.s_


def same(ours, theirs):
    assert (ours.shape, ours.tolist()) == (theirs.shape, theirs.tolist())


def random_key(chance, with_arrays):
    def end():
        return chance.choice([None, chance.randrange(-7, 7)])

    kinds = [
        lambda: chance.randrange(-2, 2),
        lambda: slice(end(), end(), chance.choice([None, 1, 2, -1, -3, 10**30])),
        lambda: slice(None),
        *[lambda: chance.choice([[0, -1], [[1], [0]], [1]])] * with_arrays,
    ]
    key = [chance.choice(kinds)() for _ in range(chance.randrange(5))]
    for extra in chance.sample([None, None, ...], chance.randrange(3)):
        key.insert(chance.randrange(len(key) + 1), extra)
    return tuple(key)


def test_random_indices_select_as_in_numpy():
    x, chance = berth.tensor(DATA), random.Random(1)
    for round_ in range(200):
        key = random_key(chance, round_ % 4 == 0)
        assert (key, x[key].shape, x[key].tolist()) == (key, DATA[key].shape, DATA[key].tolist())


def test_random_indices_assign_as_in_numpy():
    x, data, chance = berth.tensor(DATA), DATA.copy(), random.Random(2)
    for round_ in range(60):
        key = random_key(chance, False)
        x[key] = data[key] = -round_ if round_ % 2 else data[key] * 2
        assert (key, x.tolist()) == (key, data.tolist())


@pytest.mark.parametrize(
    "key",
    [MASK, S[MASK, 1], S[:, [True, False, True]], S[DATA > 100], S[[]], True, S[0, False], np.int32(1), S[MASK, [1]]],
    ids=lambda key: type(key).__name__,
)
def test_masks_and_other_indices(key):
    same(berth.tensor(DATA)[key], DATA[key])


def test_tensors_as_indices():
    x = berth.tensor(DATA[0, 0])
    same(x[berth.arange(4), x.argmax(1)], DATA[0, 0].max(1))
    same(x[x > 16], np.array([17, 18, 19]))
    same(x[x[0, 1]], DATA[0, 0, 1])
    assert [10, 11][x[0, 1]] == 11


@pytest.mark.parametrize(("key", "value"), [(DATA > 50, 0), (MASK, DATA[0, 0]), (S[:, [True, False, True], 1], 7)])
def test_assigning_through_a_mask(key, value):
    x, data = berth.tensor(DATA), DATA.copy()
    x[key] = data[key] = value
    same(x, data)


def test_an_assignment_may_overlap_and_cast():
    x = berth.arange(6)
    x[1:] = x[:-1]
    x[::-1] += x
    x[:2] = [[9.9, 8.9]]
    assert x.tolist() == [9, 8, 3, 3, 3, 4]


def test_views_share_their_elements():
    x = berth.zeros((2, 3), "int32") + 1
    x.T[2][0] = 5
    x.reshape(-1)[4] = 6
    for row in x:
        row[0] = 7
    assert x.tolist() == [[7, 1, 5], [7, 6, 1]] and len(x) == 2 and 6 in x and 2 not in x


def test_shapes():
    x = berth.tensor(DATA)
    assert (x.shape, x.ndim, x.size, x.nbytes) == (DATA.shape, 4, 120, 960)
    same(x.T, DATA.T)
    same(x.transpose(2, 0, 3, 1), DATA.transpose(2, 0, 3, 1))
    same(berth.transpose(x, (1, -1, 0, 2)), DATA.transpose(1, -1, 0, 2))
    same(x.transpose(np.argsort([1, 3, 0, 2])), DATA.transpose(2, 0, 3, 1))
    same(x.swapaxes(0, -2).reshape(-1, 6), DATA.swapaxes(0, -2).reshape(-1, 6))
    same(berth.reshape(x, (4, 30)), DATA.reshape(4, 30))
    same(x[:1, :, :1].squeeze(), DATA[0, :, 0])
    same(x[:1, :, :1].squeeze(2), DATA[:1, :, 0])
    same(berth.broadcast_to(x[0, 0, 0], (2, 5)), np.broadcast_to(DATA[0, 0, 0], (2, 5)))


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("x[2]", IndexError, "no place 2 along axis 0"),
        ("x[0, -4]", IndexError, "no place -4 along axis 1"),
        ("x[[0, 2]]", IndexError, "out of range"),
        ("x[[0], [3]]", IndexError, "out of range"),
        ("x[[-3]]", IndexError, "out of range"),
        ("x[[0, 1], [0, 1, 2]]", IndexError, "broadcast"),
        ("x[0, 0, 0, 0, 0]", IndexError, "too many"),
        ("x[..., ...]", IndexError, "only one"),
        ("x[1.5]", IndexError, "an index is"),
        ("x['name']", IndexError, "an index is"),
        ("x[[True]]", IndexError, "mask of shape"),
        ("x[::0]", ValueError, "zero"),
        ("x[[0]] = 1", IndexError, "cannot scatter"),
        ("x[x > 117] = [1, 2]", IndexError, "cannot scatter"),
        ("x[0] = [1, 2]", ValueError, "does not fit"),
        ("y = x.astype('uint8'); y[y > 1] = 300", ValueError, "outside the range"),
        ("berth.broadcast_to(x, (2, *x.shape))[...] = 0", ValueError, "more than once"),
        ("x.reshape(7, -1)", ValueError, "no one length"),
        ("x[None, None, None, None, None]", ValueError, "at most 8 axes"),
        ("x.transpose(0, 1)", ValueError, "all 4 axes"),
        ("x.squeeze(0)", ValueError, "other than 1"),
        ("len(x.sum())", TypeError, "no length"),
        ("iter(x.sum())", TypeError, "no length"),
    ],
)
def test_mistakes_are_named_and_change_nothing(code, kind, words):
    x = berth.tensor(DATA)
    with pytest.raises(kind, match=words):
        exec(code, {"berth": berth, "x": x})
    same(x, DATA)
