"""Elementwise operators fuse into one step, and give the bits that they give alone."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

from one_node import ints, onnx_runtime
from skerry import _core
from support import make_model, snr_db

# Each is correctly rounded in float32, so NumPy gives the same bits.
UNARY = {"Neg": np.negative, "Abs": np.abs, "Sqrt": np.sqrt, "Floor": np.floor}
UNARY |= {"Reciprocal": np.reciprocal, "Relu": lambda x: np.maximum(x, 0)}
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
BINARY |= {"Max": np.maximum, "Min": np.minimum}
COMPARISONS = {"Less": np.less, "LessOrEqual": np.less_equal, "Equal": np.equal}
COMPARISONS |= {"Greater": np.greater, "GreaterOrEqual": np.greater_equal}
LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
REDUCTIONS = {"ReduceSum": np.sum, "ReduceMean": np.mean, "ReduceMax": np.max, "ReduceMin": np.min}

SHAPES = [(), (7,), (1000,), (37, 3), (5, 160), (3, 2500), (2, 3, 5, 17), (9, 1, 300), (70, 64, 65)]


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def load(model, threads=1, optimize=True):
    return _core.open_bytes(model.SerializeToString(), threads=threads, optimize=optimize)


def steps_of(model, feeds):
    return [step["op"] for step in load(model).profile(feeds)["steps"]]


class RandomExpression:
    """Random operators on broadcast inputs, each with its value by NumPy."""

    def __init__(self, seed, shape, with_nan=True):
        self.rng = np.random.default_rng(seed)
        self.shape, self.with_nan = shape, with_nan
        self.nodes, self.feeds, self.constants, self.values = [], {}, {}, {}
        self.floats = [self.leaf(shape)]

    def pick(self, choices):
        return list(choices)[self.rng.integers(len(choices))]

    def leaf(self, shape=None, dtype=np.float32):
        if shape is None:
            shape = [size if self.rng.random() < 0.6 else 1 for size in self.shape]
            shape = shape[self.rng.integers(len(shape) + 1) :]
        value = np.asarray(self.rng.integers(-8, 9, shape) / 3, np.float32)
        if self.with_nan and value.size > 20:
            value.flat[self.rng.integers(value.size, size=3)] = [np.nan, np.inf, -np.inf]
        name = f"v{len(self.values)}"
        is_constant = self.feeds and self.rng.random() < 0.3
        self.values[name] = np.asarray(value > 0) if dtype is bool else value
        (self.constants if is_constant else self.feeds)[name] = self.values[name]
        return name

    def add(self, op, function, *inputs, **attributes):
        name = f"v{len(self.values)}"
        with np.errstate(all="ignore"):
            self.values[name] = np.asarray(function(*(self.values[i] for i in inputs)))
        self.nodes.append(make_node(op, inputs, [name], **attributes))
        return name

    def add_one_of(self, table, *inputs):
        op = self.pick(table)
        y = self.add(op, table[op], *inputs)
        # ONNX leaves open which of 0 and -0 is the larger, and a later division would show it.
        return self.add("Add", np.add, y, self.number(0)) if op in ("Max", "Min", "Relu") else y

    def number(self, value):
        name = f"v{len(self.values)}"
        self.values[name] = self.constants[name] = np.float32(value)
        return name

    def operand(self):
        chance = self.rng.random()
        if chance < 0.15:
            return self.number(self.pick([0, 0, 0.5]))
        if chance < 0.3:
            return self.add_one_of(UNARY, self.leaf())
        return self.leaf() if chance < 0.6 else self.pick(self.floats)

    def condition(self):
        chance = self.rng.random()
        if chance < 0.2:
            return self.leaf(dtype=bool)
        if chance < 0.4:
            return self.add_one_of(LOGIC, self.condition(), self.condition())
        return self.add_one_of(COMPARISONS, self.operand(), self.operand())

    def grow(self, count):
        for _ in range(count):
            chance, last = self.rng.random(), self.floats[-1]
            pair = [last, self.operand()][:: self.pick([1, -1])]
            if chance < 0.2:
                y = self.add_one_of(UNARY, last)
            elif chance < 0.4:
                y = self.add("Where", np.where, self.condition(), *pair)
            elif chance < 0.45:
                mask = self.add("Cast", np.float32, self.condition(), to=TensorProto.FLOAT)
                y = self.add("Mul", np.multiply, mask, last)
            else:
                y = self.add_one_of(BINARY, *pair)
            self.floats.append(y)
        return self.values[y]

    def model(self, is_open):
        shapes = {name: [f"{name}_{i}" for i in range(x.ndim)] for name, x in self.feeds.items()}
        return make_model(self.nodes, self.feeds, self.constants, shapes=shapes if is_open else {})


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_random_expressions_give_the_bits_of_numpy(isa, shape):
    for seed in range(4 if np.prod(shape) > 1e5 else 40):
        g = RandomExpression(seed, shape)
        expected = g.grow(1 + seed % 8 * seed % 29)
        session = load(g.model(is_open=seed % 2), threads=1 + seed % 3)
        np.testing.assert_array_equal(session.run([], g.feeds)[0], expected, f"seed {seed}")


@pytest.mark.parametrize("shape", [*SHAPES[1:], (3, 9000), (40000,), (4, 0, 3)], ids=str)
def test_random_reductions_match_numpy_at_any_thread_count(isa, shape):
    for seed in range(12):
        g = RandomExpression(seed, shape, with_nan=seed % 4 == 0)
        factor = g.add("Mul", np.multiply, g.floats[0], g.leaf())
        terms = g.values[factor if seed % 3 else g.add("Sub", np.subtract, factor, g.leaf())]
        op = g.pick(REDUCTIONS) if terms.size else "ReduceSum"
        axes = [axis for axis in range(len(shape)) if g.rng.random() < 0.6] or [0]
        g.constants["axes"] = ints(*axes)
        g.nodes.append(make_node(op, [g.nodes[-1].output[0], "axes"], ["y"], keepdims=seed % 2))
        model = g.model(is_open=seed > 8)
        with np.errstate(all="ignore"):
            expected = REDUCTIONS[op](terms.astype(float), tuple(axes), keepdims=bool(seed % 2))
        alone, shared = (load(model, threads).run([], g.feeds)[0] for threads in (1, 3))
        assert alone.shape == expected.shape
        tolerance = 1e-5 * np.sqrt(terms.size / max(expected.size, 1))
        np.testing.assert_allclose(alone, expected, 1e-5, tolerance, err_msg=f"seed {seed}")
        assert alone.tobytes() == shared.tobytes()
        assert len(steps_of(model, g.feeds)) == 1


@pytest.mark.parametrize("shape", [(20000, 5), (9000,)], ids=str)
def test_a_sample_sums_to_the_same_bits_in_any_batch(shape):
    x = noise(3, *shape)
    nodes = [make_node("Tanh", ["x"], ["t"]), make_node("ReduceSum", ["t", "axes"], ["y"])]
    session = load(make_model(nodes, {"x": x}, {"axes": ints(1)}, shapes={"x": ["n", *shape]}))
    assert session.run([], {"x": x})[0][:1].tobytes() == session.run([], {"x": x[:1]})[0].tobytes()


FUNCTIONS = """Sigmoid Tanh Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Elu Selu Softplus Softsign
Mish ThresholdedRelu Log Sin Cos Atan Sign Round Ceil"""


@pytest.mark.parametrize("op", FUNCTIONS.split())
def test_a_function_inside_a_chain_is_one_step(isa, op):
    feeds = {"x": noise(9, 77), "row": noise(77), "column": noise(9, 1)}
    nodes = [
        make_node("Mul", ["x", "row"], ["a"]),
        make_node(op, ["a"], ["b"]),
        make_node("PRelu", ["b", "row"], ["c"]),
        make_node("Add", ["c", "column"], ["d"]),
        make_node("Mul", ["d", "a"], ["y"]),
    ]
    model = make_model(nodes, feeds)
    [y] = load(model).run([], feeds)
    np.testing.assert_allclose(y, onnx_runtime(model, feeds)[0], rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(y, load(model, optimize=False).run([], feeds)[0])
    assert len(steps_of(model, feeds)) == 1


@pytest.mark.parametrize("power", [-3, -1, 0.5, 2, 4, 7])
def test_a_power_is_one_step_with_its_neighbours(power):
    feeds = {"x": noise(300)}
    nodes = [make_node("Abs", ["x"], ["a"]), make_node("Pow", ["a", "power"], ["y"])]
    model = make_model(nodes, feeds, {"power": np.float32(power)})
    np.testing.assert_allclose(load(model).run([], feeds)[0], np.abs(feeds["x"]) ** power, 1e-6)
    assert len(steps_of(model, feeds)) == 1


@pytest.mark.parametrize("size", [5, 1000, 1 << 20])
def test_a_selection_between_two_bounds_drops_nan_and_the_bounds(isa, size):
    x, g = np.resize(np.float32([0, 6, 3, np.nan, -1, np.inf, 1e-9]), size), noise(size)
    nodes = [
        make_node("Greater", ["x", "zero"], ["above"]),
        make_node("Less", ["x", "six"], ["below"]),
        make_node("And", ["above", "below"], ["inside"]),
        make_node("Where", ["inside", "g", "zero"], ["y"]),
        make_node("Neg", ["y"], ["negative"]),
    ]
    feeds, constants = {"x": x, "g": g}, {"zero": np.float32(0), "six": np.float32(6)}
    for count, sign in [(4, 1), (5, -1)]:
        [y] = load(make_model(nodes[:count], feeds, constants)).run([], feeds)
        np.testing.assert_array_equal(y, sign * np.where((x > 0) & (x < 6), g, 0))


def test_a_broadcast_value_and_a_shared_one_get_steps_of_their_own():
    feeds = {"x": noise(50, 40), "row": noise(40)}
    nodes = [
        make_node("Exp", ["row"], ["small"]),
        make_node("Mul", ["x", "small"], ["product"]),
        make_node("Tanh", ["product"], ["shared"]),
        make_node("Neg", ["shared"], ["negative"]),
        make_node("Exp", ["negative"], ["y"]),
    ]
    model = make_model(nodes, feeds, outputs=["shared", "y"])
    assert steps_of(model, feeds) == ["Exp", "Mul+Tanh", "Neg+Exp"]


def test_a_constant_of_one_element_can_add_axes():
    feeds = {"x": noise(5)}
    nodes = [make_node("Add", ["x", "one"], ["a"]), make_node("Relu", ["a"], ["y"])]
    [y] = load(make_model(nodes, feeds, {"one": np.ones((1, 1, 1), np.float32)})).run([], feeds)
    np.testing.assert_array_equal(y, np.maximum(feeds["x"] + 1, 0)[None, None], strict=True)


def test_sizes_that_do_not_broadcast_are_an_error():
    feeds = {"a": noise(4), "b": noise(5)}
    nodes = [make_node("Exp", ["a"], ["e"]), make_node("Add", ["e", "b"], ["y"], name="sum")]
    session = load(make_model(nodes, feeds, shapes={"a": ["m"], "b": ["n"]}))
    with pytest.raises(_core.Error, match=r"(?s)'sum'.*broadcast"):
        session.run([], feeds)


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ("Add:b Relu", ["Conv", "Conv+Add+Relu"]),
        ("Relu Add:b Tanh", ["Conv+Relu", "Conv+Add+Tanh"]),
        ("Relu Neg Exp", ["Conv+Relu", "Neg+Exp"]),
        ("Tanh Sub:a", ["Conv", "Tanh+Sub"]),
        ("Relu Mul:scale Add:scale Relu Conv:w", ["Conv+Relu", "Mul+Add+Relu+Conv"]),
        ("Relu Neg GlobalAveragePool", ["Conv+Relu", "Neg+ReduceMean"]),
    ],
)
def test_a_layer_takes_the_steps_that_suit_its_kernel(isa, chain, expected):
    feeds = {"x": noise(2, 16, 5, 5)}
    constants = {"w": noise(16, 16, 1, 1) / 4, "scale": noise(16, 1, 1)}
    nodes = [make_node("Conv", ["x", "w"], [name]) for name in "ba"]
    for step in chain.split():
        op, *others = step.split(":")
        nodes.append(make_node(op, [nodes[-1].output[0], *others], [f"v{len(nodes)}"]))
    model = make_model(nodes, feeds, constants)
    assert snr_db(load(model).run([], feeds)[0], onnx_runtime(model, feeds)[0]) > 110
    assert [op for op in steps_of(model, feeds) if op != "Transpose"] == expected
