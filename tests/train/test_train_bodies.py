"""Training through Loop, Scan and If, against the same models written without them."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import skerry
from skerry import _core
from skerry.training import api, artifacts
from support import run_skerry
from train_support import changed, command, fit, model_of, random, reference, weights_of

X, Y = random(10, 5, 3), random(10, 2)
SETTINGS = {"optimizer": "sgd", "lr": 0.2, "batch_size": 4, "shuffle": False}
WEIGHTS = {"wx": (3, 4), "wh": (4, 4), "head": (4, 2)}
CONSTANTS = {"h0": np.zeros((1, 4), "f"), "five": 5, "one": 1, "zero": 0, "yes": True}


def cell(x, h, out, extra=""):
    return f"{out}a = MatMul({x}, wx) {out}b = MatMul({h}, wh) {out}c = Add({out}a, {out}b) " + (
        extra.format(f"{out}c", out) or f"{out} = Tanh({out}c) "
    )


def network(body, steps=5, **more):
    text = f"""g (float[N, {steps}, 3] x) => (float[N, 2] y) {{
        n = Shape<end=1>(x) size = Concat<axis=0>(n, width) start = Expand(h0, size)
        {body}
        y = MatMul(h, head)
    }}"""
    return model_of(text, **WEIGHTS, **CONSTANTS, width=[4], **more)


def unrolled(order=range(5), mean=False, extra="", **more):
    body, states = "", ["start"]
    for t in order:
        body += f"t{t} = Constant<value_int={t}>() x{t} = Gather<axis=1>(x, t{t}) "
        body += cell(f"x{t}", states[-1], f"s{t}", extra)
        states.append(f"s{t}")
    last = f"h = Mean({', '.join(states[1:])})" if mean else f"h = Identity({states[-1]})"
    return network(body + last, **more)


def loop(head="five, yes", outputs="h", carried="", results="", tail="go = Identity(on)", extra=""):
    return f"""[rnn] {outputs} = Loop({head}, start{", empty" * bool(carried)}) <body = b (
            int64 t, bool on, float[N, 4] old{carried}) => (bool go, float[N, 4] new{results}) {{
        xt = Gather<axis=1>(x, t) {cell("xt", "old", "new", extra)} {tail}
    }}>"""


SCAN = f"""h = Scan(start, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
    body = b (float[N, 4] old, float[N, 3] xt) => (float[N, 4] new) {{
        {cell("xt", "old", "new")}
    }}>"""
MEAN = " h = ReduceMean<axes=[0], keepdims=0>(all)"
BY_SHAPE = "sizes = Shape(x) steps = Gather(sizes, one) "
FORMS = {
    "five trips": (lambda: network(loop()), {}),
    "a trip for each step": (lambda: network(BY_SHAPE + loop("steps, yes"), steps="T"), {}),
    "while": (
        lambda: network(loop('"", yes', tail="next = Add(t, one) go = Less(next, five)")),
        {},
    ),
    "stacked outputs": (
        lambda: network(
            loop(
                outputs="last, all",
                results=", float[N, 4] copy",
                tail="go = Identity(on) copy = Identity(new)",
            )
            + MEAN
        ),
        {"mean": True},
    ),
    "a list": (
        lambda: network(
            "empty = SequenceEmpty() "
            + loop(
                outputs="last, list",
                carried=", seq(float[N, 4]) some",
                results=", seq(float[N, 4]) more",
                tail="go = Identity(on) more = SequenceInsert(some, new)",
            )
            + " all = ConcatFromSequence<axis=0, new_axis=1>(list)"
            + MEAN
        ),
        {"mean": True},
    ),
    "a scan backwards": (lambda: network(SCAN), {"order": range(4, -1, -1)}),
    "a loop in a branch": (
        lambda: network(
            f"""{BY_SHAPE} long = Greater(steps, one) h = If(long) <
            then_branch = a () => (float[N, 4] inner) {{ {loop(outputs="inner")} }},
            else_branch = b () => (float[N, 4] same) {{ same = Identity(start) }}>"""
        ),
        {},
    ),
}


def assert_same_training(model, plain, tmp_path):
    ours = fit(model, X, Y, tmp_path / "a", test_data=X, test_truth=Y, **SETTINGS)
    theirs = fit(plain, X, Y, tmp_path / "b", **SETTINGS)
    assert sorted(ours["parameters"]) == sorted(theirs["parameters"])
    assert_allclose(*([e["train_loss"] for e in r["epochs"]] for r in (ours, theirs)), rtol=1e-5)
    a, b = (reference(tmp_path / name / "model.onnx", X) for name in "ab")
    assert_allclose(a, b, atol=1e-5)
    assert ours["epochs"][-1]["test_loss"] == pytest.approx(((a - Y) ** 2).mean(), rel=1e-4)


@pytest.mark.parametrize("name", FORMS)
def test_weights_that_a_body_reads_are_trained(tmp_path, name):
    make, plain = FORMS[name]
    assert_same_training(make(), unrolled(**plain), tmp_path)
    assert changed(make(), tmp_path / "a") == set(WEIGHTS)
    kinds = {node.op_type for node in onnx.load(tmp_path / "a/model.onnx").graph.node}
    assert kinds & {"Loop", "Scan"}


def test_weights_that_a_body_holds_are_trained(tmp_path):
    model = network(loop())
    (body,) = (n.attribute[0].g for n in model.graph.node if n.op_type == "Loop")
    wx, wh = model.graph.initializer[:2]
    body.initializer.append(wx)
    body.node.insert(0, onnx.helper.make_node("Constant", [], ["wh"], value=wh))
    del model.graph.initializer[:2]
    assert_same_training(model, unrolled(), tmp_path)


def test_a_scan_over_the_weights_of_layers(tmp_path):
    first = "start2 = ReduceMean<axes=[1], keepdims=0>(x) in = MatMul(start2, wx) "
    scan = """h = Scan(in, layers) <num_scan_inputs=1, body = b (float[N, 4] a, float[4, 4] w) =>
        (float[N, 4] c) { m = MatMul(a, w) c = Tanh(m) }>"""
    plain = """u = Gather(layers, zero) v = Gather(layers, one)
        a = MatMul(in, u) b = Tanh(a) c = MatMul(b, v) h = Tanh(c)"""
    models = [network(first + body, layers=(2, 4, 4)) for body in (scan, plain)]
    assert_same_training(*models, tmp_path)
    assert "layers" in changed(models[0], tmp_path / "a")


def test_batch_norm_in_a_body_moves_its_statistics_on_each_trip(tmp_path):
    extra = "{1} = BatchNormalization({0}, scale, shift, mean, var) "
    more = {"scale": (4,), "shift": (4,), "mean": np.zeros(4, "f"), "var": np.ones(4, "f")}
    model = network(loop(extra=extra), **more)
    fit(model, X, Y, tmp_path, lr=0, epochs=1, batch_size=10)
    w, h, mean = weights_of(model), np.zeros((10, 4)), 0
    for t in range(5):
        c = X[:, t] @ w["wx"] + h @ w["wh"]
        h = (c - c.mean(0)) / np.sqrt(c.var(0) + 1e-5) * w["scale"] + w["shift"]
        mean = 0.9 * mean + 0.1 * c.mean(0)
    assert_allclose(weights_of(tmp_path / "model.onnx")["mean"], mean, atol=1e-5)


def test_dropout_in_a_body_drops_only_in_training(tmp_path):
    model = network(loop(extra="{1} = Dropout({0}, half) "), half=np.float32(0.5))
    (epoch,) = fit(model, X, Y, tmp_path, lr=0, epochs=1, test_data=X, test_truth=Y)["epochs"]
    assert epoch["test_loss"] == pytest.approx(((reference(model, X) - Y) ** 2).mean(), rel=1e-5)
    assert epoch["train_loss"] != pytest.approx(epoch["test_loss"], rel=0.01)


def test_fresh_weights_in_a_body_have_the_range_of_their_layer(tmp_path):
    model = network(loop())
    fit(model, X, Y, tmp_path, reinit=True, lr=0, epochs=1)
    assert changed(model, tmp_path) == set(WEIGHTS)
    assert 0.4 < abs(weights_of(tmp_path / "model.onnx")["wh"]).max() <= 0.5


UNTIL = "m = ReduceMax<keepdims=0>(new) go = Less(m, limit)"
BRANCH = f"""m = ReduceMax<keepdims=0>(x) small = Less(m, limit) x0 = Gather<axis=1>(x, zero)
    [rnn] h = If(small) <then_branch = a () => (float[N, 4] p) {{ {cell("x0", "start", "p")} }},
    else_branch = b () => (float[N, 4] q) {{ q = MatMul(x0, wx) }}>"""


@pytest.mark.parametrize("body", [loop(tail=UNTIL), BRANCH], ids=["Loop", "If"])
@pytest.mark.parametrize("frozen", ["wx,wh", "rnn"])
def test_a_path_that_the_data_decides_is_an_error_unless_frozen(tmp_path, body, frozen):
    model = network(body, limit=np.float32(9))
    args = [*command(tmp_path, model, X, Y), "-o", tmp_path / "out", "--threads", 1]
    said = run_skerry(*args, status=1).stderr
    assert all(part in said for part in ("'rnn'", "depends on the data", "--freeze", "wx", "wh"))
    assert not (tmp_path / "out/checkpoint").exists()
    run_skerry(*args, "--freeze", frozen)
    assert changed(model, tmp_path / "out") == {"head"}


def test_a_loop_that_never_ends_is_refused():
    model = model_of(
        """g (float[2] x) => (float y) {
        h = Loop("", yes, x) <body = b (int64 t, bool on, float[2] a) => (bool on, float[2] c) {
            c = Mul(a, w) }>
        y = ReduceSum<keepdims=0>(h) }""",
        yes=True,
        w=(2,),
    )
    learner = _core.Learner(model.SerializeToString(), ["w"], 1)
    with pytest.raises(skerry.Error, match="over 100000 nodes"):
        learner.differentiate({"x": random(2)})


def test_artifacts_of_a_loop_train_its_weights(tmp_path):
    gradients = []
    for i, model in enumerate([network(loop()), unrolled()]):
        folder = tmp_path / str(i)
        loss = artifacts.LossType.MSELoss
        artifacts.generate_artifacts(model, list(WEIGHTS), loss=loss, artifact_directory=folder)
        state = api.CheckpointState.load_checkpoint(folder / "checkpoint")
        module = api.Module(folder / "training_model.onnx", state)
        module(X, Y)
        gradients.append(state.parameters["wh"].grad)
    assert abs(gradients[0]).max() > 0
    assert_allclose(*gradients, atol=1e-6)


def test_a_wrong_size_of_one_does_not_broadcast_in_training(tmp_path):
    """The number of channels depends on the data, so only a run can check it."""
    text = """g (float[N, 3] x) => (float[N, 2] y) {
        m = ReduceMax<axes=[0], keepdims=0>(x) kept = Greater(m, low) c = Compress<axis=1>(x, kept)
        [norm] n = BatchNormalization(c, scale, shift, mean, var) y = MatMul(n, w)
    }"""
    model = model_of(
        text, low=np.float32(0), scale=(3,), shift=(3,), mean=(3,), var=np.ones(3, "f"), w=(3, 2)
    )
    x = np.ones((8, 3), "f")
    run = {"batch_size": 2, "shuffle": False, "only": "w"}
    fit(model, x, Y[:8], tmp_path / "a", **run)
    x[4:6, 1:] = -1
    with pytest.raises(skerry.Error, match=r"'norm'.*1 channels"):
        fit(model, x, Y[:8], tmp_path / "b", **run)
