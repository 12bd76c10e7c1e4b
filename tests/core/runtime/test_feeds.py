"""What ONNX Runtime takes beyond a model's plain inputs: scalars in a list, and initializers."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_graph, make_node

import skerry
from cli_support import save_array
from one_node import assert_same, floats, ints, onnx_runtime, run, sample
from support import make_model, run_skerry, shared_data, value_info


@pytest.mark.parametrize("rate", [ints(8), ints(8).reshape(1, 1), [8]])
def test_one_element_passes_for_a_scalar(rate):
    nodes = [
        make_node("Cast", ["rate"], ["r"], to=onnx.TensorProto.FLOAT),
        make_node("Div", ["x", "r"], ["y"]),
    ]
    x = sample(2, 3)
    model = make_model(nodes, {"x": x, "rate": np.int64(1)})
    expected = onnx_runtime(model, {"x": x, "rate": np.asarray(rate)})
    assert_same(run(model, {"x": x, "rate": rate})[0], expected[0])
    with pytest.raises(skerry.Error, match=r"'rate' should be int64 \[\], but is int64 \[2\]"):
        run(model, {"x": x, "rate": ints(8, 8)})


def test_silero_takes_its_rate_in_a_list():
    model = onnx.load(shared_data("models/silero_vad.onnx"))
    feeds = {"input": sample(1, 576) / 9, "state": sample(2, 1, 128) / 9, "sr": ints(16000)}
    for actual, expected in zip(run(model, feeds), onnx_runtime(model, feeds), strict=True):
        assert_same(actual, expected, 1e-4)


X = sample(1, 8, 6, 6)
DEFAULTS = {"w": sample(8, 8, 3, 3), "gain": floats(2), "shape": ints(1, -1)}
OTHERS = {"w": -DEFAULTS["w"] / 3, "gain": floats(5), "shape": ints(8, 4, 4)}


def with_defaults():
    """The gain is read within a branch, and would otherwise be folded into the weights."""
    branch = make_graph(
        [make_node("Mul", ["c", "gain"], ["g"])], "branch", [], [value_info("g", X, [None] * 4)]
    )
    nodes = [
        make_node("Conv", ["x", "w"], ["c"]),
        make_node("If", ["yes"], ["scaled"], then_branch=branch, else_branch=branch),
        make_node("Reshape", ["scaled", "shape"], ["y"]),
    ]
    output = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    model = make_model(nodes, {"x": X}, DEFAULTS | {"yes": True}, outputs=[output])
    model.graph.input.extend(
        value_info(name, value, [None] if name == "shape" else None)
        for name, value in DEFAULTS.items()
    )
    return model


def test_a_value_fed_for_an_initializer_is_used():
    model = with_defaults()
    session = skerry.InferenceSession(model.SerializeToString())
    for names in (["gain"], [], ["w"], ["shape"], list(OTHERS), ["gain"], []):
        feeds = {"x": X} | {name: OTHERS[name] for name in names}
        assert_same(session.run(None, feeds)[0], onnx_runtime(model, feeds)[0], 1e-4)
    assert [value.name for value in session.get_inputs()] == ["x"]
    assert [value.name for value in session.get_overridable_initializers()] == list(DEFAULTS)
    assert "Mul" not in session._model.graph(), "defaults that are not fed stay constants"
    with pytest.raises(skerry.Error, match=r"'gain' should be float32 \[1\]"):
        session.run(None, {"x": X, "gain": floats(1, 2)})
    with pytest.raises(skerry.Error, match="no input named 'yes'"):
        session.run(None, {"x": X, "yes": np.array(False)})


def test_before_ir_version_4_initializers_are_constants_as_in_onnx_runtime():
    model = make_model(make_node("Add", ["x", "w"], ["y"]), {"x": X}, {"w": X}, opset=8)
    model.graph.input.append(value_info("w", X))
    model.ir_version = 3
    for engine in (run, onnx_runtime):
        with pytest.raises(Exception, match=r"no input named 'w'|Invalid input name: w"):
            engine(model, {"x": X, "w": X})


def test_the_file_may_go_but_not_change_before_an_initializer_is_fed(tmp_path):
    model, path = with_defaults(), tmp_path / "m.onnx"
    feeds = {"x": X, "gain": OTHERS["gain"]}
    onnx.save(model, path)
    session = skerry.InferenceSession(path)
    path.unlink()
    assert_same(session.run(None, feeds)[0], onnx_runtime(model, feeds)[0], 1e-4)

    onnx.save(model, path)
    session = skerry.InferenceSession(path)
    path.write_bytes(b"another file")
    with pytest.raises(skerry.Error, match="has changed since it was loaded"):
        session.run(None, feeds)
    assert_same(session.run(None, {"x": X})[0], onnx_runtime(model, {"x": X})[0], 1e-4)


@pytest.mark.parametrize("form", ["named", "by file", "archive"])
def test_the_program_feeds_initializers_too(tmp_path, form):
    model = with_defaults()
    onnx.save(model, tmp_path / "m.onnx")
    feeds = {"x": X, "w": OTHERS["w"], "gain": OTHERS["gain"]}
    files = {name: save_array(tmp_path, value, name) for name, value in feeds.items()}
    np.savez(tmp_path / "all.npz", **feeds)
    arguments = {
        "named": [f"{name}={path}" for name, path in files.items()],
        "by file": files.values(),
        "archive": [tmp_path / "all.npz"],
    }[form]
    run_skerry("run", tmp_path / "m.onnx", *arguments, "-o", tmp_path / "out")
    assert_same(np.load(tmp_path / "out/y.npy"), onnx_runtime(model, feeds)[0], 1e-4)


def test_the_program_takes_one_element_for_a_scalar(tmp_path):
    x = sample(4, 3)
    node = make_node("Mul", ["x", "gain"], ["y"])
    model = make_model(node, {"x": x, "gain": np.float32(1)}, shapes={"x": ["n", 3]})
    onnx.save(model, tmp_path / "m.onnx")
    files = save_array(tmp_path, x), save_array(tmp_path, floats(3), "gain")
    run_skerry("run", tmp_path / "m.onnx", *files, "-o", tmp_path / "out")
    assert_same(np.load(tmp_path / "out/y.npy"), x * 3)
