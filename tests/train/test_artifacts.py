"""`skerry.training`, against real artifacts and against values measured on ONNX Runtime 1.19.2."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper, parser

import skerry
from artifact_models import BEYOND_THE_RUNTIME, DENSE, RESIDUAL, Network
from skerry.training.api import CheckpointState, LinearLRScheduler, Module, Optimizer
from skerry.training.artifacts import LossType, OptimType, generate_artifacts
from support import shared_data


def open_artifacts(folder, checkpoint="checkpoint", prefix=""):
    options = skerry.SessionOptions(intra_op_num_threads=1)
    state = CheckpointState.load_checkpoint(folder / f"{prefix}{checkpoint}")
    graphs = [folder / f"{prefix}{name}_model.onnx" for name in ("training", "eval", "optimizer")]
    module = Module(graphs[0], state, graphs[1], session_options=options)
    return state, module, Optimizer(graphs[2], module)


def made(network, folder, **options):
    request = {
        "requires_grad": list(network.weights),
        "frozen_params": list(network.frozen),
        "loss": LossType.CrossEntropyLoss,
        "optimizer": OptimType.AdamW,
    }
    generate_artifacts(network.model(), artifact_directory=folder, **request | options)
    return open_artifacts(folder, prefix=options.get("prefix", ""))


def first_batch(network):
    return [array[0] for array in network.batches().values()]


def output_of(model, x):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def test_real_artifacts_train_and_export(tmp_path):
    folder = shared_data("ort-training")
    _, module, optimizer = open_artifacts(folder)
    x, target = (
        np.full([axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim], fill, "f")
        for value, fill in zip(
            onnx.load(folder / "eval_model.onnx").graph.input, (0.5, 1), strict=False
        )
    )
    assert module(x, target) == pytest.approx(0.96933329, rel=1e-6)
    optimizer.step()
    after = module.eval()(x, target)
    assert after < 0.969
    name = onnx.load(folder / "training_network.onnx").graph.output[0].name
    module.export_model_for_inferencing(tmp_path / "model.onnx", [name])
    assert np.abs(output_of(tmp_path / "model.onnx", x) - 1).mean() == pytest.approx(after, 1e-5)


def dot_product(folder, optimizer):
    """Its gradient is its input."""
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float loss)'
        "<float[2] w = {1, 2}> { p = Mul (x, w) loss = ReduceSum <keepdims = 0> (p) }"
    )
    generate_artifacts(model, ["w"], None, None, optimizer, folder)
    return open_artifacts(folder)


@pytest.mark.parametrize(
    ("kind", "passes", "expected"),
    [
        (OptimType.AdamW, 1, [0.99900007, 1.99975979]),
        (OptimType.SGD, 1, [0.99949998, 2.0]),
        (OptimType.SGD, 2, [0.99900001, 2.0]),
    ],
)
def test_an_update_is_the_runtimes(tmp_path, kind, passes, expected):
    state, module, optimizer = dot_product(tmp_path, kind)
    module(np.float32([7, 7]))
    module.lazy_reset_grad()
    for _ in range(passes):
        module(np.float32([0.5, 1e-5]))
    optimizer.step()
    assert_allclose(state.parameters["w"].data, expected, rtol=1e-7)


def test_the_schedule_follows_the_finished_updates(tmp_path):
    _, _, optimizer = dot_product(tmp_path, OptimType.SGD)
    scheduler = LinearLRScheduler(optimizer, 2, 6, 1.0)
    rates = []
    for _ in range(8):
        rates.append(optimizer.get_learning_rate())
        optimizer.step()
        scheduler.step()
    assert rates == [0, 0.5, 1, 0.75, 0.5, 0.25, 0, 0]


def test_running_statistics_are_frozen_with_a_note_and_move_all_the_same(tmp_path):
    one, zero = np.ones(1, "f"), np.zeros(1, "f")
    network = Network(
        (1,),
        "n = BatchNormalization (x, scale, bias, mean, var) output = MatMul (n, w)",
        {"scale": one, "bias": zero, "mean": zero, "var": one, "w": np.ones((1, 3), "f")},
    )
    with pytest.warns(UserWarning, match="are frozen: mean, var$"):
        state, module, _ = made(network, tmp_path)
    x = np.float32([[1], [2], [3], [6]])
    module(x, np.zeros(4, np.int64))
    assert not state.parameters["mean"].requires_grad
    assert_allclose([state.parameters[name].data[0] for name in ("mean", "var")], [0.3, 1.25], 1e-6)
    module.export_model_for_inferencing(tmp_path / "model.onnx", ["n"])
    assert_allclose(output_of(tmp_path / "model.onnx", x), (x - 0.3) / 1.25**0.5, rtol=1e-5)


def test_statistics_that_the_exporter_merged_are_parted(tmp_path):
    network = Network(
        (3,),
        "mean = Identity (bias) output = BatchNormalization (x, one, bias, mean, one)",
        {"one": np.ones(3, "f"), "bias": np.zeros(3, "f")},
    )
    state, module, _ = made(network, tmp_path)
    module(*first_batch(network))
    moved = {name for name, p in state.parameters if not np.isin(p.data, (0, 1)).any()}
    assert moved == {"mean_", "one_"}


@pytest.mark.parametrize("name", ["residual", *BEYOND_THE_RUNTIME])
def test_generated_graphs_compute_the_model(tmp_path, name):
    network = BEYOND_THE_RUNTIME.get(name, RESIDUAL)
    _, module, optimizer = made(network, tmp_path, prefix="a_", additional_output_names=["output"])
    onnx.checker.check_model(tmp_path / "a_eval_model.onnx", full_check=True)
    onnx.checker.check_model(tmp_path / "a_training_model.onnx")
    assert (module.input_names(), module.output_names()) == (["x", "labels"], ["loss", "output"])
    x, labels = first_batch(network)
    assert_allclose(module.eval()(x, labels)[1], output_of(network.model(), x), atol=1e-5)
    before = module.train()(x, labels)[0]
    optimizer.step()
    assert module(x, labels)[0] < before


def test_softmax_twice_is_warned_of_and_cured(tmp_path):
    network = Network((4,), "logits = Gemm (x, w) output = Softmax (logits)", {"w": (4, 3)})
    with pytest.warns(UserWarning, match=r"softmax twice.* below 0\.551.*\['logits'\]"):
        made(network, tmp_path)
    _, module, _ = made(network, tmp_path, loss_input_names=["logits"])
    x, labels = first_batch(network)
    chances = output_of(network.model(), x)[range(len(x)), labels]
    assert module(x, labels) == pytest.approx(-np.log(chances).mean(), rel=1e-5)


def test_a_saved_state_resumes_to_the_same_bits(tmp_path):
    def run(module, optimizer):
        for x, y in zip(*RESIDUAL.batches().values(), strict=True):
            module(x, y)
            optimizer.step()
            module.lazy_reset_grad()
        return module.get_contiguous_parameters().numpy()

    state, *first = made(RESIDUAL, tmp_path)
    run(*first)
    state.properties["epoch"] = np.int64(3)
    state.properties["best"] = np.float32(0.5)
    state.properties["note"] = "ünï"
    CheckpointState.save_checkpoint(state, tmp_path / "with", include_optimizer_state=True)
    CheckpointState.save_checkpoint(state, tmp_path / "without")
    expected = run(*first)
    back, *second = open_artifacts(tmp_path, "with")
    assert dict(iter(back.properties)) == {"epoch": 3, "best": 0.5, "note": "ünï"}
    assert_array_equal(run(*second), expected)
    assert (run(*open_artifacts(tmp_path, "without")[1:]) != expected).any()


def test_a_write_to_a_frozen_parameter_is_seen_and_keeps_the_gradients(tmp_path):
    state, module, _ = made(RESIDUAL, tmp_path, additional_output_names=["output"])
    batch = first_batch(RESIDUAL)
    before = [module.train(mode)(*batch)[1] for mode in (True, False)]
    gradient = state.parameters["w4"].grad
    state.parameters["b4"] = state.parameters["b4"].data + 1
    assert_allclose(module(*batch)[1], before[1] + 1, atol=1e-5)
    assert_allclose(module.train()(*batch)[1], before[0] + 1, atol=1e-5)
    assert_allclose(state.parameters["w4"].grad, 2 * gradient, atol=1e-5)
    assert state.parameters["b4"].grad is None


def test_a_nominal_checkpoint_trains_once_it_has_weights(tmp_path):
    _, full, _ = made(RESIDUAL, tmp_path, nominal_checkpoint=True)
    _, module, _ = open_artifacts(tmp_path, "nominal_checkpoint")
    batch = first_batch(RESIDUAL)
    weights = [numpy_helper.to_array(w).ravel() for w in RESIDUAL.model().graph.initializer]
    assert_array_equal(full.get_contiguous_parameters(), np.concatenate(weights))
    with pytest.raises(skerry.Error, match="nominal"):
        module(*batch)
    with pytest.raises(skerry.Error, match="nominal"):
        module.copy_buffer_to_parameters(full.get_contiguous_parameters(True))
    module.copy_buffer_to_parameters(full.get_contiguous_parameters(), trainable_only=False)
    assert module(*batch) == full(*batch)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"requires_grad": ["w9"]}, "no initializer named 'w9'"),
        ({"requires_grad": []}, "names no weight"),
        ({"frozen_params": ["w1"]}, "'w1' cannot be both"),
        ({"additional_output_names": ["z"]}, "no tensor named 'z'"),
        ({"loss_input_names": ["z"]}, "no tensor named 'z'"),
        ({"loss": None}, "should be one float32 number"),
        ({"loss": "mse"}, "LossType.MSELoss"),
        ({"ort_format": True}, r"\.ort format"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, options, message):
    with pytest.raises(skerry.Error, match=message):
        made(DENSE, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_what_the_runtime_lacks_points_to_skerry_train(tmp_path):
    network = Network(
        (1, 3, 3),
        "grid = Mul (x, x) g = Reshape (grid, shape) pair = Concat <axis = 3> (g, g)"
        "s = GridSample (x, pair) f = Flatten (s) output = MatMul (f, w)",
        {"w": (9, 3)},
        {"shape": np.array([-1, 3, 3, 1])},
    )
    with pytest.raises(skerry.Error, match=r"node 's' needs an operator .*`skerry train`"):
        made(network, tmp_path)


def test_files_that_do_not_belong_together_are_named(tmp_path):
    state, module, _ = made(DENSE, tmp_path / "a")
    other, *_ = made(BEYOND_THE_RUNTIME["old"], tmp_path / "b", optimizer=OptimType.SGD)
    training, evaluation = tmp_path / "a/training_model.onnx", tmp_path / "a/eval_model.onnx"
    CheckpointState.save_checkpoint(other, tmp_path / "b/checkpoint", True)
    shutil.copy(tmp_path / "a/optimizer_model.onnx", tmp_path / "b")
    (tmp_path / "cut").write_bytes((tmp_path / "a/checkpoint").read_bytes()[:200])
    for attempt, message in [
        (lambda: Module(training, other), "the checkpoint is not that of"),
        (lambda: Module(evaluation, state), "is not a training graph"),
        (lambda: Module(training, state, training), "where the eval graph was expected"),
        (lambda: Module(training, state).eval()(), "has no eval graph"),
        (lambda: Module(training, state, device="tpu"), "'cpu' or 'cuda'"),
        (lambda: Module(training, state, device="cuda:1"), "uses one GPU"),
        (lambda: Optimizer(evaluation, module), "not the graph of an AdamW or SGD"),
        (lambda: open_artifacts(tmp_path / "b"), "state of another optimizer"),
        (lambda: module(np.ones((1, 4), "f")), r"2 inputs \(x, labels\), but got 1"),
        (lambda: module(np.ones((1, 4), "f"), np.array([3])), "label 3 is out of range"),
        (lambda: module.export_model_for_inferencing(tmp_path / "m", ["z"]), "no tensor named"),
        (lambda: module.copy_buffer_to_parameters(np.ones(2, "f")), "must hold 51 float32"),
        (lambda: CheckpointState.load_checkpoint(tmp_path), r"folder.* 1\.15"),
        (lambda: CheckpointState.load_checkpoint(training), "is not a checkpoint"),
        (lambda: CheckpointState.load_checkpoint(tmp_path / "cut"), "damaged or cut off"),
    ]:
        with pytest.raises(skerry.Error, match=message):
            attempt()
