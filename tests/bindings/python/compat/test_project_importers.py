"""`Project` compiles the model that was asked for, or says why it cannot."""

import numpy as np
import onnx
import pytest

import skerry
from camera_models import Net
from skerry.compat.onnc import _import_models
from support import snr_db

X = np.random.default_rng(0).standard_normal((8, 4), np.float32)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    return skerry.Project("importers")


def compiled(project):
    return skerry.InferenceSession(project.compile("c", keep_float=True)["path"])


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ([["Identity", (1, 3)]], ["scores"]),
        (["features"], ["features"]),
        ([["features", (1, 6)], "scores"], ["features", "scores"]),
        (["dense"], None),
        ([["dense", (1, 6)]], None),
    ],
)
def test_outputs_are_chosen_after_an_exporter_that_takes_none(
    outputs, expected, project, monkeypatch
):
    """Only `./dev test --full` has TensorFlow, so a model in ONNX stands in for its export."""
    net = Net(x=(1, 4))
    features = net("MatMul", "x", net.normal(4, 6))
    model = net.model(features=features, scores=net("MatMul", features, net.normal(6, 3)))
    del model.graph.output[0]
    kind = skerry.ModelFormat.TFLITE
    monkeypatch.setitem(_import_models._EXPORTERS, kind, lambda r: onnx.save(model, r.output))
    if expected is None:
        with pytest.raises(skerry.Error, match="no value 'dense'; its outputs are 'scores'"):
            project.add_model(model, None, kind, model_outputs=outputs)
    else:
        project.add_model(model, None, kind, model_outputs=outputs)
        assert [output.name for output in compiled(project).get_outputs()] == expected


@pytest.mark.full
@pytest.mark.parametrize(
    ("forward", "is_traceable"),
    [
        (lambda x: x * 2 if x.sum() > 0 else -x, False),
        (lambda x: x + x.abs().max().item(), False),
        (lambda x: x * 2 if x.shape[1] == 4 else -x, True),
    ],
)
def test_a_trace_that_lost_a_branch_is_refused(forward, is_traceable, project, torch):
    module = type("Branching", (torch.nn.Module,), {"forward": staticmethod(forward)})()
    if is_traceable:
        project.add_model(module, model_inputs=[["input", (1, 4), float]])
        assert snr_db(compiled(project).run(None, {"input": X[:1]})[0], 2 * X[:1]) > 100
    else:
        with pytest.raises(skerry.Error, match="depends on the values of its tensors"):
            project.add_model(module, X)


def test_samples_that_the_input_s_type_would_ruin_are_refused(project):
    net = Net(x=(1, 4))
    model = net.model(y=net("Cast", "x", to=onnx.TensorProto.FLOAT))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    for samples, value in [(np.full((8, 4), 0.5), "0.5"), (np.full((8, 4), 300), "300")]:
        with pytest.raises(skerry.Error, match=f"takes uint8, which cannot hold the {value} "):
            project.add_model(model, samples)
    project.add_model(model, np.full((8, 4), 255.0))
