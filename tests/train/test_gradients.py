"""Each operator's gradient, against differences of ONNX's reference evaluator in float64."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import skerry
from gradient_support import check_gradients
from one_node import OneNode, ints


class LayerNormalization(OpRun):
    """ONNX's own computes in float32, which is too coarse for differences."""

    def _run(self, x, scale, bias=0, *, axis, epsilon, stash_type):
        axes = tuple(range(axis % x.ndim, x.ndim))
        deviation = x - x.mean(axes, keepdims=True)
        return (deviation / np.sqrt(x.var(axes, keepdims=True) + epsilon) * scale + bias,)


def onnx_reference(model, feeds):
    return ReferenceEvaluator(model, new_ops=[LayerNormalization]).run(None, feeds)


class Weight:
    """Stands for an input that is trained."""

    def __init__(self, *shape, low=-2.0, high=2.0):
        self.shape, self.low, self.high = shape, low, high


def case(op, *inputs, outputs=1, **attributes):
    return pytest.param(op, inputs, outputs, attributes, id=op)


def check(nodes, constants, trained, threads=1):
    return check_gradients(nodes, constants, trained, onnx_reference, threads=threads)


def values_of(inputs):
    rng = np.random.default_rng(0)
    values = {
        f"in{i}": np.asarray(rng.uniform(x.low, x.high, x.shape) if isinstance(x, Weight) else x)
        for i, x in enumerate(inputs)
        if x is not None
    }
    return values, [f"in{i}" for i, x in enumerate(inputs) if isinstance(x, Weight)]


W = Weight
X = W(2, 3, 5)
IMAGE = W(2, 4, 7, 6)
POSITIVE = W(2, 3, 5, low=1.1)
UNIT = W(2, 3, 5, low=-0.9, high=0.9)
WIDE = W(4, 9, low=-5, high=5)
ZERO_ROW = np.float32([[0, 0, 0], [1, -2, 3]])

ELEMENTWISE = [
    *(
        case(op, WIDE)
        for op in [
            *("Relu", "LeakyRelu", "HardSigmoid", "HardSwish", "Sigmoid", "Tanh", "Elu", "Selu"),
            *("Celu", "Softplus", "Mish", "Softsign", "ThresholdedRelu", "Neg", "Abs", "Floor"),
        ]
    ),
    *(case(op, X) for op in ("Exp", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Asinh")),
    *(case(op, POSITIVE) for op in ("Sqrt", "Log", "Reciprocal", "Acosh")),
    *(case(op, UNIT) for op in ("Asin", "Acos", "Atanh", "Tan")),
    *(case(op, X, W(3, 1, low=0.5)) for op in ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu")),
    case("Gelu", WIDE, approximate="tanh"),
    case("Mul", W(4, 1), W(1, 6)),
    case("Add", W(), X),
    case("Mean", X, X, W(5)),
    case("Pow", POSITIVE, W(5)),
    case("Pow", X, np.float64(3)),
    case("Clip", X, np.float64(-1), np.float64(0.5)),
    case("Clip", X, W(high=-0.5), W(low=0.5)),
    case("Where", np.array([[True], [False], [True]]), X, W(5)),
]

MOVEMENT = [
    case("Reshape", X, ints(0, -1)),
    case("Flatten", IMAGE, axis=2),
    case("Transpose", IMAGE, perm=[2, 0, 3, 1]),
    case("Transpose", X),
    case("Expand", W(3, 1), ints(2, 1, 4)),
    case("Tile", X, ints(2, 1, 2)),
    case("Concat", X, np.ones((2, 1, 5)), W(2, 2, 5), axis=-2),
    case("Split", X, ints(1, 4), axis=2, outputs=2),
    case("Slice", IMAGE, ints(1, -4), ints(3, 99), ints(1, -1)),
    case("Slice", IMAGE, ints(-1), ints(0), ints(2), ints(-2)),
    case("Gather", W(6, 4), ints(1, 5, 1, -1).reshape(2, 2)),
    case("Gather", IMAGE, np.int32([2, 2, 0]), axis=2),
    case("Gather", X, np.int64(-1), axis=1),
    case("GatherElements", W(3, 2), ints(0, 2, 0, 0).reshape(2, 2)),
    case("GatherND", X, ints(1, 2, 1, 2).reshape(2, 2)),
    case("ReverseSequence", X, ints(2, 1, 0)),
    case("TopK", X, ints(2), axis=1, outputs=2),
    case("TopK", X, ints(3), largest=0, outputs=2),
    case("Pad", X, ints(0, 1, 2, 0, 0, 3)),
    case("Pad", X, ints(0, 1, 2, 0, 2, 3), mode="reflect"),
    case("DepthToSpace", IMAGE, blocksize=2),
    case("Trilu", X),
    case("CumSum", X, np.int64(2), exclusive=1),
    case("Resize", IMAGE, None, np.float32([1, 1, 2, 1.5])),
    case("Resize", IMAGE, None, None, ints(2, 4, 4, 9), mode="linear"),
    case("Resize", W(1, 2, 4, 5), None, np.float32([1, 1, 2, 2]), mode="cubic"),
]

REDUCTIONS = [
    *(case(f"Reduce{op}", X, ints(0, -1), keepdims=0) for op in ("Sum", "Mean", "Max", "Min")),
    *(case(f"Reduce{op}", X, ints(1)) for op in ("L1", "L2", "SumSquare", "LogSumExp")),
    case("ReduceMean", X),
    case("ReduceProd", X, ints(0, 1), keepdims=0),
    case("GlobalAveragePool", IMAGE),
    case("Softmax", X),
    case("Softmax", X, axis=1),
    case("LogSoftmax", X, axis=1),
    case("LayerNormalization", X, W(5), W(5)),
    case("LayerNormalization", X, W(3, 5), axis=1),
    case("InstanceNormalization", IMAGE, W(4), W(4)),
    case("BatchNormalization", IMAGE, np.ones(4), np.ones(4), np.ones(4), np.full(4, 3.0)),
    case("NegativeLogLikelihoodLoss", W(4, 3), ints(0, 2, 1, 2), np.array([1, 2, 0.5])),
    case("SoftmaxCrossEntropyLoss", W(4, 3), ints(0, 2, -1, 2), ignore_index=-1),
    case("SoftmaxCrossEntropyLoss", W(2, 3, 2), ints(0, 2, 1, 2).reshape(2, 2), reduction="none"),
]

LAYERS = [
    case("MatMul", X, W(5, 4)),
    case("MatMul", W(5), W(2, 5, 4)),
    case("MatMul", X, W(5)),
    case("MatMul", W(2, 1, 3, 5), W(4, 5, 2)),
    case("Gemm", W(3, 5), W(4, 5), W(4), transB=1),
    case("Gemm", W(5, 3), W(5, 4), W(3, 1), transA=1, alpha=0.5, beta=2.0),
    case("Einsum", X, W(2, 4, 5), equation="bik,bjk->bij"),
    case("Conv", IMAGE, W(5, 4, 3, 3), W(5), pads=[1, 1, 1, 1]),
    case("Conv", IMAGE, W(5, 4, 3, 2), strides=[2, 3], pads=[0, 1, 2, 0]),
    case("Conv", IMAGE, W(6, 2, 2, 3), group=2, dilations=[2, 1]),
    case("Conv", IMAGE, W(4, 1, 3, 3), group=4, pads=[1, 1, 1, 1]),
    case("Conv", IMAGE, W(4, 1, 3, 3), W(4), group=4, strides=[2, 2], pads=[1, 1, 1, 1]),
    case("Conv", IMAGE, W(8, 1, 1, 1), group=4, pads=[2, 0, 0, 2]),
    case("Conv", X, W(4, 3, 3), pads=[2, 0]),
    case("Conv", W(2, 4, 4, 3, 5), W(2, 2, 2, 2, 2), group=2, strides=[1, 1, 2]),
    case("ConvTranspose", W(2, 3, 3, 4), W(3, 2, 3, 2), W(2), strides=[2, 2], pads=[1, 0, 0, 1]),
    case("ConvTranspose", X, W(3, 2, 2), strides=[3], output_padding=[1]),
    case("MaxPool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
    case("MaxPool", X, kernel_shape=[2], dilations=[2]),
    case("MaxPool", W(1, 2, 4, 4, 4), kernel_shape=[2, 2, 2], strides=[2, 2, 2]),
    case("AveragePool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1]),
    case("AveragePool", IMAGE, kernel_shape=[2, 2], pads=[1, 1, 0, 0], count_include_pad=1),
    case("RNN", X, W(1, 4, 5, high=1), W(1, 4, 4, high=1), W(1, 8), hidden_size=4, outputs=2),
    case("GRU", X, W(1, 6, 5), W(1, 6, 2), W(1, 12), None, W(1, 3, 2), hidden_size=2, outputs=2),
    case("GRU", X, W(1, 6, 5), W(1, 6, 2), W(1, 12), hidden_size=2, linear_before_reset=1),
    case("LSTM", X, W(1, 8, 5), W(1, 8, 2), W(1, 16), None, None, W(1, 3, 2), hidden_size=2),
]


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attributes"), ELEMENTWISE + MOVEMENT + REDUCTIONS + LAYERS
)
def test_operators(op, inputs, outputs, attributes):
    names = ["" if x is None else f"in{i}" for i, x in enumerate(inputs)]
    node = helper.make_node(op, names, [f"out{i}" for i in range(outputs)], **attributes)
    check([node], *values_of(inputs))


@pytest.mark.parametrize(
    ("x", "w", "conv", "pool"),
    [
        ((3, 1, 12, 12), (20, 1, 5, 5), {}, {}),
        ((2, 5, 9, 8), (7, 5, 3, 3), {"pads": [1, 2, 0, 1]}, {"kernel_shape": [3, 3]}),
        ((2, 18, 11, 11), (3, 18, 2, 2), {"strides": [2, 1], "dilations": [1, 2]}, {}),
        ((1, 2, 40, 36), (2, 2, 1, 1), {}, {}),
        ((19, 3, 17), (4, 3, 3), {"pads": [1, 1]}, {"kernel_shape": [4], "strides": [4]}),
    ],
)
def test_the_zeros_behind_a_max_pool_are_skipped(isa, x, w, conv, pool):
    nodes = [
        helper.make_node("Conv", ["in0", "in1", "in2"], ["sums"], **conv),
        helper.make_node("Relu", ["sums"], ["active"]),
        helper.make_node(
            "MaxPool", ["active"], ["y"], **({"kernel_shape": [2, 2], "strides": [2, 2]} | pool)
        ),
    ]
    learner, feeds = check(nodes, *values_of([W(*x), W(*w), W(w[0])]), threads=2)
    assert [step["kernel"] for step in learner.profile(feeds)["steps"]].count("sparse") == 2


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((3, 17, 20, 19), (100, 17, 3, 3), {"pads": [1] * 4}),
        ((1, 3, 900), (5, 3, 4), {"pads": [2, 1]}),
        ((2, 37, 40, 9), (37, 1, 3, 3), {"pads": [1] * 4, "group": 37}),
    ],
)
def test_filter_gradients_in_blocks_are_the_same_on_any_threads(isa, x, w, attributes):
    nodes = [helper.make_node("Conv", ["in0", "in1"], ["y"], **attributes)]
    one, three = (check(nodes, *values_of([W(*x), W(*w)]), threads)[0] for threads in (1, 3))
    np.testing.assert_equal(one.gradients(), three.gradients())


@pytest.mark.parametrize("reduction", ["none", "add", "max", "min", "mean"])
def test_scatters_whose_indices_repeat(reduction):
    rng = np.random.default_rng(2)
    x, options = rng.standard_normal((4, 3)), {"reduction": reduction, "opset": 29}
    columns = ints(2, 2, 0, 1, 1, 1).reshape(3, 2)
    OneNode("ScatterElements", x, columns, rng.standard_normal((3, 2)), axis=1, **options).trains(
        0, 2
    )
    OneNode("ScatterND", x, ints(3, 0, 3)[:, None], rng.standard_normal((3, 3)), **options).trains(
        0, 2
    )


def test_a_product_with_no_zero_with_one_and_with_two():
    OneNode("ReduceProd", np.float32([[2, 3, -1], [2, 0, 4], [0, 5, 0]]), ints(1)).trains(0)


@pytest.mark.parametrize("op", ["Softplus", "Elu", "Celu", "Softsign", "Mish", "Gelu"])
def test_a_smooth_activation_has_its_slope_at_zero(op):
    OneNode(op, np.zeros(6, np.float32)).trains(0)


@pytest.mark.parametrize(
    "case",
    [
        OneNode("ReduceL2", ZERO_ROW, ints(1)),
        OneNode("LpPool", ZERO_ROW[None], kernel_shape=[2]),
        OneNode("LpPool", ZERO_ROW[None], kernel_shape=[2], p=3),
    ],
    ids=lambda case: case.node.op_type,
)
def test_the_norm_of_zeros_has_a_gradient_of_zero(case):
    case.trains(0)


def test_a_value_that_is_used_twice_and_one_that_is_not_used():
    nodes = [
        helper.make_node("Mul", ["in0", "in0"], ["a"]),
        helper.make_node("Add", ["a", "in0"], ["y"]),
    ]
    learner, _ = check(nodes, *values_of([X, W(3)]))
    assert not learner.gradients()["in1"].any()


def test_hardmax_is_flat():
    nodes = [
        helper.make_node("Hardmax", ["in0"], ["best"]),
        helper.make_node("Mul", ["best", "in0"], ["y"]),
    ]
    learner, _ = check(nodes, *values_of([W(2, 3)]))
    assert np.count_nonzero(learner.gradients()["in0"]) == 2


def test_an_operator_without_a_gradient_is_named():
    nodes = [helper.make_node("Det", ["in0"], ["y"], name="volume")]
    with pytest.raises(skerry.Error, match=r"'volume' \(Det\).*no gradient.*layers after it"):
        check(nodes, *values_of([W(3, 3)]))
