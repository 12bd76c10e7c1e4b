"""Checks gradients against differences of a reference's results."""

import numpy as np
import pytest
from onnx import helper

from skerry import _core
from support import make_model

# For each precision of a reference: the step of a difference, and the error that it leaves. That is
# the step squared, plus the rounding over the step, and at least that of Skerry's float32.
DIFFERENCES = {np.float64: (1e-6, 1e-4), np.float32: (1e-2, 2e-3)}


def typed(values, dtype):
    return {n: v.astype(dtype) if v.dtype == np.float64 else v for n, v in values.items()}


def with_loss(nodes, names):
    """The loss is the sum of the values `names` times the inputs of the same names with "_by"."""
    nodes = list(nodes)
    for name in names:
        nodes.append(helper.make_node("Mul", [name, f"{name}_by"], [f"{name}_terms"]))
        nodes.append(helper.make_node("ReduceSum", [f"{name}_terms"], [f"{name}_sum"], keepdims=0))
    return [*nodes, helper.make_node("Sum", [f"{name}_sum" for name in names], ["loss"])]


def check_gradients(nodes, constants, trained, reference, dtype=np.float64, *, opset=21, threads=1):
    """Gives the learner and its feeds. `reference` gets the float64 constants as `dtype`."""

    def results(**changed):
        model = make_model(nodes, {}, typed(constants | changed, dtype), opset=opset)
        return dict(zip(nodes[-1].output, map(np.asarray, reference(model, {})), strict=True))

    rng = np.random.default_rng(1)
    factors = {n: rng.standard_normal(y.shape) for n, y in results().items() if y.dtype.kind == "f"}

    def expected_loss(**changed):
        outputs = results(**changed)
        return sum(np.sum(outputs[name] * factor) for name, factor in factors.items())

    feeds = typed({f"{name}_by": factor for name, factor in factors.items()}, np.float32)
    model = make_model(with_loss(nodes, factors), feeds, typed(constants, np.float32), opset=opset)
    learner = _core.Learner(model.SerializeToString(), trained, threads)
    (loss,) = learner.differentiate(feeds)
    assert loss == pytest.approx(expected_loss(), rel=1e-4, abs=1e-4)

    step, tolerance = DIFFERENCES[dtype]
    for name, gradient in learner.gradients().items():
        value = constants[name]
        assert gradient.shape == value.shape
        # Along a random direction a wrong element shows. Along the gradient, so does its length.
        for direction in rng.standard_normal(value.shape), np.sign(gradient, dtype=np.float64):
            ahead, behind = (np.asarray(value + s * direction) for s in (step, -step))
            slope = (expected_loss(**{name: ahead}) - expected_loss(**{name: behind})) / (2 * step)
            error = tolerance * (np.linalg.norm(gradient) + (abs(slope) + 1) / 10)
            assert np.sum(gradient * direction) == pytest.approx(slope, abs=error), name
    return learner, feeds
