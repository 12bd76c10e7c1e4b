"""Models of other frameworks, as ONNX files. Each framework's own exporter does the work."""

import importlib
import os
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skerry import _core
from skerry._checks import model_source
from skerry._core import Error
from skerry.compat.onnc._check_trace import check_trace
from skerry.compat.onnc._project_types import ModelFormat, TensorSpec, open_sizes

_KERAS = (ModelFormat.KERAS_MODEL, ModelFormat.TF_KERAS_MODEL, ModelFormat.H5)
# Their exporters cannot be told which outputs to give.
_KEEP_THEIR_OUTPUTS = (*_KERAS, ModelFormat.SAVED_MODEL, ModelFormat.TFLITE)


@dataclass
class ExportRequest:
    model: Any
    output: Path
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    allow_pickle: bool
    from_samples: Callable[[], TensorSpec]  # For a model that does not say what it takes


def comes_from(value: object, package: str) -> bool:
    """Whether the value's class, or a base of it, is from that package. It imports nothing."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def detect_format(model: Any) -> ModelFormat:
    if isinstance(model, str | os.PathLike):
        return _format_of_file(Path(model))
    if comes_from(model, "keras") or comes_from(model, "tf_keras"):
        return ModelFormat.KERAS_MODEL
    if comes_from(model, "torch"):
        return ModelFormat.PT_NN_MODULE
    if comes_from(model, "tensorflow") and hasattr(model, "node"):
        return ModelFormat.GRAPHDEF
    if isinstance(model, bytes) or hasattr(model, "opset_import"):
        return ModelFormat.ONNX
    raise Error(
        f"a {type(model).__name__} is no model; give a path, an ONNX model, a PyTorch module or a "
        "Keras model"
    )


def _format_of_file(path: Path) -> ModelFormat:
    if (path / "saved_model.pb").is_file() or path.name == "saved_model.pb":
        return ModelFormat.SAVED_MODEL
    if not path.is_file():
        kind = "is a folder without a saved_model.pb" if path.is_dir() else "does not exist"
        raise Error(f"the model '{path}' {kind}")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = [name.rpartition("/")[2] for name in archive.namelist()]
        if "config.json" in names:
            return ModelFormat.H5
        return ModelFormat.TORCH_TRACED if "constants.pkl" in names else ModelFormat.PTH
    signs = {
        ModelFormat.H5: start.startswith(b"\x89HDF"),
        ModelFormat.TFLITE: start[4:] == b"TFL3",
        ModelFormat.PTH: start.startswith(b"\x80"),
        ModelFormat.PB: start.startswith(b"\x0a") and path.suffix.lower() != ".onnx",
    }
    return next((kind for kind, fits in signs.items() if fits), ModelFormat.ONNX)


def export(kind: ModelFormat, request: ExportRequest) -> None:
    try:
        _EXPORTERS[kind](request)
        if request.outputs and kind in _KEEP_THEIR_OUTPUTS and not _describes_outputs(request):
            request.model = request.output
            _from_onnx(request)
    except Error:
        raise
    except Exception as error:  # The exporters raise all kinds
        cause = str(error)
        if "safe_mode" in cause:
            cause = "it holds code, such as a Lambda layer; if you trust it, pass allow_pickle=True"
        raise Error(f"cannot convert the model, as {kind.name}, to ONNX: {cause}") from error


def _describes_outputs(request: ExportRequest) -> bool:
    """Whether `request.outputs` only describes the exported outputs, and selects no others.

    The exporter renames outputs, so one also counts as the same if its shape is.
    """
    own = _core.open_file(os.fsencode(request.output), 1, False).info()["outputs"]
    if len(own) != len(request.outputs):
        return False
    for value, spec in zip(own, request.outputs, strict=True):
        shape = open_sizes(value["shape"] or ())
        if spec.name != value["name"] and (spec.shape is None or spec.shape[1:] != shape[1:]):
            return False
    return True


def _needed(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this model needs {error.name}; get it with: pip install 'skerry[{extra}]'"
        raise Error(message) from None


def _from_onnx(request: ExportRequest) -> None:
    source, is_path = model_source(request.model)
    if request.outputs:
        source, is_path = _with_outputs(source, is_path, request.outputs), False
    _core.save_portable(source, is_path, os.fsencode(request.output), False, False)


def _with_outputs(source: bytes, is_path: bool, outputs: list[TensorSpec]) -> bytes:
    onnx = _needed("onnx", "torch")
    model = onnx.load(os.fsdecode(source)) if is_path else onnx.load_from_string(source)
    inferred = onnx.shape_inference.infer_shapes(model).graph
    known = {value.name: value for value in (*inferred.value_info, *inferred.output)}
    if missing := [spec.name for spec in outputs if spec.name not in known]:
        names = ", ".join(repr(value.name) for value in inferred.output)
        raise Error(f"the model has no value '{missing[0]}'; its outputs are {names}")
    del model.graph.output[:]
    model.graph.output.extend(known[spec.name] for spec in outputs)
    return bytes(model.SerializeToString())


def _from_torch(request: ExportRequest) -> None:
    module = request.model
    is_file = isinstance(module, str | os.PathLike)
    if is_file and not request.allow_pickle:
        raise Error(
            f"'{module}' holds pickles, and loading those can run any code. If you trust the file, "
            "pass allow_pickle=True; or load it yourself, and pass the module"
        )
    torch = _needed("torch", "torch")
    _needed("onnx", "torch")
    if is_file and detect_format(module) == ModelFormat.TORCH_TRACED:
        if not hasattr(torch.jit, "load"):
            raise Error(
                f"'{module}' is TorchScript, which PyTorch {torch.__version__} no longer reads; "
                "install the PyTorch that saved it, or pass the module"
            )
        module = torch.jit.load(module, map_location="cpu")
    elif is_file:
        module = torch.load(module, map_location="cpu", weights_only=False)
    if not isinstance(module, torch.nn.Module):
        raise Error(
            f"the model is a {type(module).__name__}, and no module. Weights alone have no layers: "
            "build the module, call its load_state_dict, and pass that"
        )
    inputs = _complete(request)
    device = next((parameter.device for parameter in module.parameters()), "cpu")
    example = tuple(
        torch.zeros(spec.fixed_shape(), dtype=getattr(torch, spec.dtype), device=device)
        for spec in inputs
    )
    modes = [(part, part.training) for part in module.modules()]
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.onnx.export(
                module.eval(),
                example,
                str(request.output),
                input_names=[spec.name for spec in inputs],
                output_names=[spec.name for spec in request.outputs] or None,
                opset_version=17,
                dynamo=False,
            )
        # Most of these are about shapes, which are fixed here, so only a comparison can tell.
        if any(warning.category.__name__ == "TracerWarning" for warning in caught):
            check_trace(torch, module, device, inputs, request.output)
    finally:
        for part, mode in modes:
            part.training = mode


def _complete(request: ExportRequest) -> list[TensorSpec]:
    """The inputs, each with a fixed shape and a type."""
    inputs = request.inputs or [TensorSpec("input", None, "")]
    if len(inputs) == 1 and inputs[0].fixed_shape() is None:
        seen = request.from_samples()
        inputs = [TensorSpec(inputs[0].name, seen.shape, inputs[0].dtype or seen.dtype)]
    for spec in inputs:
        if spec.fixed_shape() is None:
            raise Error(f"the input '{spec.name}' needs a fixed shape in model_inputs")
    return [TensorSpec(spec.name, spec.shape, spec.dtype or "float32") for spec in inputs]


def _from_keras(request: ExportRequest) -> None:
    tf = _needed("tensorflow", "tensorflow")
    convert = _needed("tf2onnx.convert", "tensorflow")
    model = request.model
    if isinstance(model, str | os.PathLike):
        safe = not request.allow_pickle
        model = tf.keras.models.load_model(model, compile=False, safe_mode=safe)
    if not any(spec.shape for spec in request.inputs) and getattr(model, "inputs", None):
        names = [spec.name for spec in request.inputs] or [x.name for x in model.inputs]
        request.inputs = [
            TensorSpec(name, open_sizes(x.shape), tf.as_dtype(x.dtype).name)
            for name, x in zip(names, model.inputs, strict=True)
        ]
    signature = [tf.TensorSpec(s.fixed_shape(), s.dtype, s.name) for s in _complete(request)]

    def forward(*inputs: Any) -> Any:
        return model(inputs[0] if len(inputs) == 1 else list(inputs), training=False)

    # Of the recurrent layers, tf2onnx knows only LSTM. It leaves the others as loops.
    loops = [
        layer
        for layer in _layers_of(model)
        if isinstance(layer, tf.keras.layers.RNN)
        and not isinstance(layer, tf.keras.layers.LSTM)
        and not layer.unroll
    ]
    try:
        for layer in loops:
            layer.unroll = True
        convert.from_function(
            tf.function(forward), signature, opset=17, output_path=str(request.output)
        )
    finally:
        for layer in loops:
            layer.unroll = False


def _layers_of(layer: Any) -> Iterator[Any]:
    """A Keras layer or model, and all within it."""
    yield layer
    halves = [getattr(layer, f"{way}_layer", None) for way in ("forward", "backward")]
    for part in [*getattr(layer, "layers", ()), *halves]:
        if part is not None:
            yield from _layers_of(part)


def _tf2onnx(request: ExportRequest, flag: str, path: Path, *more: str) -> None:
    """Runs the converter in a process of its own, since TensorFlow may abort on a damaged file."""
    _needed("tf2onnx", "tensorflow")
    files = [f"{flag}={path.absolute()}", f"--output={request.output}"]
    command = [sys.executable, "-m", "tf2onnx.convert", "--opset=17", *files, *more]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or "tf2onnx gave no reason")


def _from_saved_model(request: ExportRequest) -> None:
    path = Path(request.model)
    _tf2onnx(request, "--saved-model", path.parent if path.is_file() else path)


def _from_tflite(request: ExportRequest) -> None:
    _tf2onnx(request, "--tflite", Path(request.model))


def _from_frozen_graph(request: ExportRequest) -> None:
    graph = request.model
    if isinstance(graph, str | os.PathLike):
        tf = _needed("tensorflow", "tensorflow")
        graph = tf.compat.v1.GraphDef.FromString(Path(graph).read_bytes())
    read = {name.partition(":")[0] for node in graph.node for name in node.input}
    ends = [n.name for n in graph.node if n.name not in read and n.op not in ("Const", "NoOp")]
    starts = [node.name for node in graph.node if node.op == "Placeholder"]

    def listed(specs: list[TensorSpec], found: list[str]) -> str:
        names = [spec.name for spec in specs] or found
        return ",".join(name if ":" in name else f"{name}:0" for name in names)

    frozen = request.output.with_suffix(".pb")
    frozen.write_bytes(graph.SerializeToString())
    inputs, outputs = listed(request.inputs, starts), listed(request.outputs, ends)
    _tf2onnx(request, "--graphdef", frozen, f"--inputs={inputs}", f"--outputs={outputs}")
    frozen.unlink()


_EXPORTERS = {
    ModelFormat.ONNX: _from_onnx,
    ModelFormat.PT_NN_MODULE: _from_torch,
    ModelFormat.PTH: _from_torch,
    ModelFormat.TORCH_TRACED: _from_torch,
    **dict.fromkeys(_KERAS, _from_keras),
    ModelFormat.SAVED_MODEL: _from_saved_model,
    ModelFormat.PB: _from_frozen_graph,
    ModelFormat.GRAPHDEF: _from_frozen_graph,
    ModelFormat.TFLITE: _from_tflite,
}
