"""Operators, reductions and layers beside NumPy's, on the default device."""

import math
import operator

import numpy as np
import pytest

import berth

RANDOM = np.random.default_rng(1)
A, B = RANDOM.uniform(0.5, 2, (3, 4)).astype("float32"), RANDOM.uniform(0.5, 2, 4).astype("float32")
CUBE = RANDOM.normal(size=(2, 3, 4))
WHOLE, DIVISORS = np.array([[7, -7, 0, 5]]), np.array([[2], [-3]])
TIES = np.array([[5], [0]])  # each meets a smaller, an equal and a greater one of WHOLE
MASKS = np.array([True, True, False, False]), np.array([True, False, True, False])
OPERATORS = [
    *((name, A, B, 1.5) for name in ("add", "sub", "mul", "truediv", "pow", "lt", "le", "gt", "ge", "eq", "ne")),
    *((name, WHOLE + 20, DIVISORS, -3) for name in ("add", "floordiv", "mod")),
    *((name, WHOLE, TIES, 5) for name in ("lt", "le", "gt", "ge", "eq", "ne")),
    *((name, *MASKS, True) for name in ("and_", "or_", "xor")),
]
FUNCTIONS = {
    "rsqrt": lambda x: x**-0.5,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf, otypes=["float32"]),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
    "log_softmax": lambda x: x - np.log(np.exp(x).sum(-1, keepdims=True)),
    "layer_norm": lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5),
}


def same(ours, theirs):
    theirs = np.asarray(theirs)
    assert isinstance(ours, berth.Tensor) and (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=2e-5, atol=2e-6)


def kernels():
    return berth.statistics()["kernels"]["run"]


@pytest.mark.parametrize(("name", "a", "b", "number"), OPERATORS)
def test_operators_with_tensors_numbers_and_arrays_on_either_side(name, a, b, number):
    apply, x, y = getattr(operator, name), berth.tensor(a), berth.tensor(b)
    for ours, theirs in (((x, y), (a, b)), ((x, number), (a, number)), ((number, x), (number, a))):
        same(apply(*ours), apply(*theirs))
    same(apply(x, b), apply(a, b))
    same(apply(a, y), apply(a, b))


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        *((name, A, B) for name in ("iadd", "isub", "imul", "itruediv", "ipow")),
        *((name, WHOLE, -2) for name in ("ifloordiv", "imod")),
        *((name, *MASKS) for name in ("iand", "ior", "ixor")),
    ],
)
def test_in_place_operators_change_views_and_not_earlier_results(name, a, b):
    x = berth.tensor(a)
    view, earlier = x[..., ::2], +x
    assert getattr(operator, name)(x, b) is x
    same(view, getattr(operator, name)(a.copy(), b)[..., ::2])
    same(earlier, a)


def test_one_sided_operators_and_numpys_numbers():
    x = berth.tensor(A)
    same(abs(-x), A)
    same(~berth.tensor(MASKS[0]), ~MASKS[0])
    same(np.float32(2) * x + np.int64(1), 2 * A + 1)
    same(berth.tensor(WHOLE) + [1, 2, 3, 4], WHOLE + np.arange(1, 5))  # noqa: RUF005
    assert (berth.tensor([2**62]) + (2**53 + 1)).tolist() == [2**62 + 2**53 + 1]


@pytest.mark.parametrize(
    "name",
    [
        *["negative", "abs", "floor", "ceil", "round", "sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos"],
        *FUNCTIONS,
    ],
)
def test_functions(name):
    data = A if name in ("sqrt", "rsqrt", "log", "log1p") else A * np.float32([1, -1, -1, 1])
    same(getattr(berth, name)(berth.tensor(data)), (FUNCTIONS.get(name) or getattr(np, name))(data))


def test_functions_of_several():
    x, y = berth.tensor(A), berth.tensor(B)
    for name in ("add", "subtract", "multiply", "divide", "power", "minimum", "maximum"):
        same(getattr(berth, name)(x, y), getattr(np, name)(A, B))
    for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or"):
        same(getattr(berth, name)(berth.tensor(WHOLE), TIES), getattr(np, name)(WHOLE, TIES))
    for name in ("floor_divide", "remainder"):
        same(getattr(berth, name)(berth.tensor(WHOLE), DIVISORS), getattr(np, name)(WHOLE, DIVISORS))
    same(berth.logical_not(berth.tensor(WHOLE)), WHOLE == 0)
    same(berth.where(x > 1, x, 0), np.where(A > 1, A, np.float32(0)))
    same(berth.clip(x, 0.75, 1.5), np.clip(A, 0.75, 1.5))
    same(berth.concatenate([x, x * 2], -1), np.concatenate([A, A * 2], -1))
    same(berth.stack([x, x * 2], 1), np.stack([A, A * 2], 1))
    same(berth.take(x, [[-1, 0]], 1), np.take(A, [[-1, 0]], 1))
    same(berth.take(x, [5]), np.take(A, [5]))
    assert berth.exp(0).item() == 1 and berth.maximum(2, [1, 3]).tolist() == [2, 3]


def test_whole_powers_of_integers_stay_whole():
    for exponent in (0, 1, 2, 5):
        assert (berth.tensor([4099, -3, 0]) ** exponent).tolist() == [4099**exponent, (-3) ** exponent, 0**exponent]
    same(berth.tensor([2], "int32") ** 3, np.array([8], "int32"))
    # What is not a tensor has no width at which to wrap.
    assert berth.pow([2], 64).item() == berth.pow(np.int32(2), 64).item() == berth.pow(2, 64).item() == 2.0**64
    same(berth.tensor([2]) ** -1, np.array([0.5], "float32"))


def test_numpys_reductions_and_pythons_numbers():
    x = berth.tensor(A)
    for reduce in (np.sum, np.mean, np.max, np.min, np.any, np.all):
        same(reduce(x, axis=0), reduce(A, axis=0))
    same(x.sum(dtype="float64"), A.sum(dtype="float64"))
    same(x * 2**70, A * np.float32(2**70))
    assert round(x[0, 0], 2) == round(float(A[0, 0]), 2)


def test_products():
    x = berth.tensor(A)
    same(x @ x.T, A @ A.T)
    same(x @ B, A @ B)
    same(A @ x.T, A @ A.T)
    same(berth.matmul(berth.tensor(CUBE), berth.tensor(CUBE).mT), CUBE @ CUBE.swapaxes(1, 2))
    x @= np.eye(4, dtype="float32") * 2
    same(x, A * 2)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "argmax", "argmin", "any", "all"])
def test_reductions_by_axis_and_keepdims(name):
    data = CUBE > 0.5 if name in ("any", "all") else CUBE
    several = [] if name.startswith("arg") else [(0, 2), (2, 0, 1), ()]
    for given, axes in ((data, [None, 0, -1, *several]), (data[0, 0], [None, 0]), (data[0, 0, 0, ...], [None])):
        for axis in axes:
            for keepdims in (False, True):
                wanted = getattr(given, name)(axis, keepdims=keepdims)
                same(getattr(berth.tensor(given), name)(axis, keepdims=keepdims), wanted)
    if name not in ("any", "all"):
        same(getattr(berth, name)(berth.tensor(data), axis=1), getattr(np, name)(data, axis=1))


def test_a_mean_over_several_axes_is_rounded_once():
    halves = np.random.default_rng(2).normal(size=(7, 5, 9)).astype("float16")
    assert berth.tensor(halves).mean((0, 2)).tolist() == halves.mean((0, 2), dtype="float64").astype("float16").tolist()


def test_an_expression_is_one_kernel_and_only_when_it_is_needed():
    x = berth.tensor(A)
    before = kernels()
    y = berth.tanh(2 * x * x - 1) / (x + 3)
    centred = y - y.mean(-1, keepdims=True)
    assert (centred.shape, centred.dtype, kernels()) == ((3, 4), "float32", before)
    centred.numpy()
    assert kernels() == before + 1
    (x * x).sum(0).numpy()
    assert kernels() == before + 2


def test_layers():
    chance = np.random.default_rng(3)
    images, filters = chance.normal(size=(1, 2, 5, 6)), chance.normal(size=(3, 2, 2, 3))
    x, weights = berth.tensor(images), berth.tensor(filters)
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2]
    window = {"stride": (2, 1), "padding": (1, 0)}
    output = berth.conv2d(x, weights, **window)
    same(output, np.einsum("nchwij,ocij->nohw", windows, filters))
    # A gradient is the adjoint: <conv(x, w), g> = <x, by x> = <w, by w>.
    energy = (output * output).sum().numpy()
    same((berth.conv2d_image_gradient(x.shape, weights, output, **window) * x).sum(), energy)
    same((berth.conv2d_filter_gradient(x, weights.shape, output, **window) * weights).sum(), energy)
    tiles = images[:, :, :4].reshape(1, 2, 2, 2, 3, 2)
    for name in ("max", "mean"):
        pooled = getattr(berth, f"{name}_pool2d")(x, 2)
        same(pooled, getattr(tiles, name)((3, 5)))
        same((getattr(berth, f"{name}_pool2d_gradient")(x, pooled, 2) * x).sum(), (pooled * pooled).sum().numpy())


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("x + x.T", ValueError, "do not broadcast"),
        ("x @ x", ValueError, "columns must match"),
        ("x + 'text'", TypeError, "unsupported operand"),
        ("x + 1j", TypeError, "unsupported operand"),
        ("x // 2", TypeError, "integers"),
        ("n & 1", TypeError, "bitwise"),
        ("~n", TypeError, "bitwise"),
        ("n += 0.5", TypeError, "cannot hold"),
        ("n /= 2", TypeError, "cannot hold"),
        ("x[0] += x", ValueError, "shape"),
        ("n + 2**64", ValueError, "outside the range"),
        ("n.astype('uint8') + 256", ValueError, "outside the range"),
        ("x.sum(out=x)", TypeError, "no `out`"),
        ("x.sum('')", TypeError, "integer"),
        ("x.sum(2)", IndexError, "no axis 2"),
        ("x.sum(2**32)", IndexError, "no axis"),
        ("x.sum(1000)", IndexError, "no axis"),
        ("x.sum((0, -2))", ValueError, "twice"),
        ("x[:0].max()", ValueError, "no elements"),
        ("bool(x)", ValueError, "not one number"),
        ("hash(x)", TypeError, "unhashable"),
        ("berth.concatenate([])", ValueError, "no tensors"),
        ("berth.stack([x, x.T])", ValueError, "shapes differ"),
        ("berth.max_pool2d(x[None, None], 2, stride=0)", ValueError, "stride cannot be 0"),
        ("berth.max_pool2d(x[None, None], 2**32 + 2)", ValueError, "extent cannot"),
        ("berth.Tensor([1])", TypeError, "berth.tensor"),
    ],
)
def test_mistakes_are_named_and_change_nothing(code, kind, words):
    x, n = berth.tensor(A), berth.tensor(WHOLE)
    with pytest.raises(kind, match=words):
        exec(code, {"berth": berth, "x": x, "n": n})
    same(x, A)
    same(n, WHOLE)


def test_what_is_no_operand_is_unequal():
    assert (berth.ones(2) == None) is False and (berth.ones(2) != "text") is True  # noqa: E711


def test_a_list_is_not_rounded_before_it_meets_float64():
    x, tenths = berth.ones(2, "float64"), [0.1, 0.2]
    results = [x * tenths, tenths * x, berth.multiply(tenths, np.ones(2)), berth.where(x < 0, np.ones(2), tenths)]
    results += [berth.concatenate([x, tenths])[2:], berth.tensor([np.array(tenths)])[0], berth.tensor(list(x * tenths))]
    assert [each.tolist() for each in results] == [tenths] * len(results)
    assert (x @ tenths).item() == sum(tenths) and (berth.ones(2) * tenths).dtype == "float32"
    assert (x + range(2)).tolist() == [1, 2]


def test_a_stacked_number_takes_the_floating_type_of_the_tensors():
    same(berth.stack([berth.ones((), "float64"), 0.1, 2]), np.array([1, 0.1, 2]))
    same(berth.stack([0.5, berth.ones((), "float16")]), np.array([0.5, 1], "float16"))
    same(berth.stack([berth.ones((), "int32"), 0.5]), np.array([1, 0.5], "float32"))


def test_a_list_is_assigned_as_the_tensors_type():
    doubles, whole, small = berth.zeros((2, 1), "float64"), berth.zeros(1, "int64"), berth.zeros(2, "uint8")
    doubles[0], doubles[[False, True]], whole[:] = [0.1], [0.2], [123456789.0]
    assert (doubles.tolist(), whole.tolist()) == ([[0.1], [0.2]], [123456789])
    with pytest.raises(berth.ArgumentError, match="range of uint8"):
        small[:] = [1, 300]


def test_a_number_may_be_a_tensor_or_numpys_bool():
    assert berth.full(2, np.True_).tolist() == [True, True] and berth.arange(berth.tensor(2)).tolist() == [0, 1]
    assert berth.take(berth.ones(2), []).shape == (0,)


def test_an_array_is_changed_in_place_by_a_tensor():
    whole, x = np.ones((2, 2)), berth.tensor([1.0, 2.0])
    row = whole[0]
    row += x
    assert isinstance(row, np.ndarray) and whole.tolist() == [[2, 3], [1, 1]]
    same(np.float64(2) * x, np.float32([2, 4]))
    assert np.square(x).tolist() == [1, 4] and np.prod(x) == 2
    for change in (lambda: np.add(row, 1, out=x), lambda: np.add.at(x, [0], 1)):
        with pytest.raises(TypeError):
            change()
