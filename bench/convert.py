"""Converts a model to a peer's own format, once, and keeps the result in the user's cache folder.

`python -m bench.convert CONVERTER MODEL SHAPES FOLDER` is the process that does so.
"""

import hashlib
import importlib.metadata
import inspect
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from bench import BenchError, models
from bench.engine import Case

# ./dev installs onnx2tf here, without its pinned packages, which clash with the peers'.
ONNX2TF_FOLDER = models.cache_folder() / "onnx2tf"
FAILURE = "failure.txt"


def converted(case: Case, converter: str) -> Path:
    """The folder with the converted model. A converter's refusal is kept too, and raised."""
    shapes = json.dumps({name: feed.shape for name, feed in case.feeds.items()})
    source, status = case.path.resolve(), case.path.stat()
    steps = [_fix_shapes, CONVERTERS[converter], *[_suit_integers_to_pnnx] * (converter == "pnnx")]
    recipe = [inspect.getsource(step) for step in steps]
    facts = (source, status.st_size, status.st_mtime_ns, shapes, _version(converter), recipe)
    key = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    folder = models.cache_folder() / "converted" / f"{source.stem}.{converter}.{key}"
    if not folder.exists():
        print(f"Converting {case.name} with {converter}", file=sys.stderr)
        with models.written_whole(folder) as scratch:
            scratch.mkdir()
            command = [sys.executable, "-m", "bench.convert", converter, source, shapes, scratch]
            done = subprocess.run(
                list(map(str, command)),
                cwd=Path(__file__).parents[1],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            if -done.returncode in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                raise BenchError(f"{converter} was stopped")
            if "ModuleNotFoundError" in done.stdout and done.returncode != 0:
                raise BenchError(f"{converter} lacks a package: {done.stdout.splitlines()[-1]}")
            if done.returncode != 0:
                last = done.stdout.strip().splitlines()[-1:] or [f"status {done.returncode}"]
                (scratch / FAILURE).write_text(re.sub(r"\x1b\[[0-9;]*m", "", last[0]))
            (scratch / "model.onnx").unlink(missing_ok=True)
    if (folder / FAILURE).exists():
        raise BenchError(f"{converter} cannot convert it: {(folder / FAILURE).read_text()}")
    return folder


def _version(converter: str) -> str:
    path = [*sys.path, str(ONNX2TF_FOLDER)]
    for distribution in importlib.metadata.distributions(name=converter, path=path):
        return distribution.version
    raise BenchError(f"{converter} is not installed; ./dev bench installs it")


def _fix_shapes(source: str, shapes: dict[str, list[int]]) -> None:
    """Writes model.onnx with known sizes and constants folded, which every converter likes best."""
    import onnxruntime

    model = onnx.load(source)
    for value in model.graph.input:
        sizes = shapes.get(value.name, [])
        for dimension, size in zip(value.type.tensor_type.shape.dim, sizes, strict=False):
            dimension.dim_value = size
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = "model.onnx"
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _suit_integers_to_pnnx(graph: onnx.GraphProto) -> None:
    """Rewrites the uses of integer inputs that pnnx stumbles on, without changing the results."""
    tables = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    for value in graph.input:
        if value.type.tensor_type.elem_type != onnx.TensorProto.INT64:
            continue
        for node in graph.node:
            is_lookup = node.op_type == "Gather" and node.input[1] == value.name
            if is_lookup and node.input[0] in tables and not any(a.i for a in node.attribute):
                # It runs the model with 7 in every integer input, so a table needs eight rows.
                table = tables[node.input[0]]
                padding = ((0, max(0, 8 - table.dims[0])), (0, 0))
                rows = np.pad(onnx.numpy_helper.to_array(table), padding)
                table.CopyFrom(onnx.numpy_helper.from_array(rows, table.name))
                del node.attribute[:]

        # ncnn cannot cast integers, so a mask that is only reshaped and cast comes in as floats.
        chain = [value.name]
        while len(users := [node for node in graph.node if chain[-1] in node.input]) == 1:
            (user,) = users
            if (
                user.op_type == "Cast"
                and onnx.helper.get_node_attr_value(user, "to") == onnx.TensorProto.FLOAT
            ):
                user.op_type = "Identity"
                del user.attribute[:]
                for info in (value, *graph.value_info):
                    if info.name in chain:
                        info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            if user.op_type != "Unsqueeze" or user.input[0] != chain[-1]:
                break
            chain.append(user.output[0])


def _pnnx() -> None:
    model = onnx.load("model.onnx")
    _suit_integers_to_pnnx(model.graph)
    onnx.save(model, "model.onnx")
    # The program itself, since its Python package imports PyTorch.
    program = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    if status := subprocess.call([program, "model.onnx", "fp16=0"]):
        sys.exit(f"it ended with status {status}")
    for file in Path().glob("model.pnnx*"):
        file.unlink()


def _mnn() -> None:
    # The native converter. Importing MNN.tools would run pip, and its commands upload a log.
    import _tools

    files = ["--modelFile", "model.onnx", "--MNNModel", "model.mnn"]
    settings = ["--optimizePrefer", "2", "--useGeluApproximation", "0"]
    _tools.mnnconvert(["mnnconvert", "--framework", "ONNX", *files, *settings])
    if not Path("model.mnn").exists():
        sys.exit(1)


def _onnx2tf() -> None:
    sys.path.append(str(ONNX2TF_FOLDER))
    import onnx2tf

    # This backend writes the flatbuffer itself, and needs no TensorFlow.
    onnx2tf.convert(
        "model.onnx",
        output_folder_path=".",
        tflite_backend="flatbuffer_direct",
        not_use_onnxsim=True,
        verbosity="error",
    )
    Path("model_float16.tflite").unlink(missing_ok=True)


CONVERTERS: dict[str, Callable[[], None]] = {"pnnx": _pnnx, "mnn": _mnn, "onnx2tf": _onnx2tf}

if __name__ == "__main__":
    os.chdir(sys.argv[4])
    _fix_shapes(sys.argv[2], json.loads(sys.argv[3]))
    CONVERTERS[sys.argv[1]]()
