"""Converts a model to a peer's own format, once, and keeps the result in the user's cache folder.

`python -m bench.convert CONVERTER MODEL SHAPES FOLDER` is the process that does so.
"""

import ast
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

import onnx

from bench import BenchError, models, rewrites
from bench.engine import Case

# ./dev installs onnx2tf here, without its pinned packages, which clash with the peers'.
ONNX2TF_FOLDER = models.cache_folder() / "onnx2tf"
FAILURE = "failure.txt"


def converted(case: Case, converter: str) -> Path:
    """The folder with the converted model. A converter's refusal is kept too, and raised."""
    shapes = json.dumps({name: feed.shape for name, feed in case.feeds.items()})
    source, status = case.path.resolve(), case.path.stat()
    code = inspect.getsource(rewrites) + inspect.getsource(CONVERTERS[converter])
    recipe = ast.unparse(ast.parse(code))  # Without its comments and layout.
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


def _pnnx(model: onnx.ModelProto) -> None:
    rewrites.suit_pnnx(model.graph)
    onnx.save(model, "model.onnx")
    # The program itself, since its Python package imports PyTorch.
    program = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    if status := subprocess.call([program, "model.onnx", "fp16=0"]):
        sys.exit(f"it ended with status {status}")
    for file in Path().glob("model.pnnx*"):
        file.unlink()


def _mnn(model: onnx.ModelProto) -> None:
    # The native converter. Importing MNN.tools would run pip, and its commands upload a log.
    import _tools

    onnx.save(model, "model.onnx")
    files = ["--modelFile", "model.onnx", "--MNNModel", "model.mnn"]
    settings = ["--optimizePrefer", "2", "--useGeluApproximation", "0"]
    _tools.mnnconvert(["mnnconvert", "--framework", "ONNX", *files, *settings])
    if not Path("model.mnn").exists():
        sys.exit(1)


def _onnx2tf(model: onnx.ModelProto) -> None:
    sys.path.append(str(ONNX2TF_FOLDER))
    import onnx2tf

    # The rewrites use Clip and Pad in the form that they have had since opset 11.
    if any(not entry.domain and entry.version >= 11 for entry in model.opset_import):
        rewrites.suit_xnnpack(model.graph)
    onnx.save(model, "model.onnx")
    # This backend writes the flatbuffer itself, and needs no TensorFlow.
    onnx2tf.convert(
        "model.onnx",
        output_folder_path=".",
        tflite_backend="flatbuffer_direct",
        not_use_onnxsim=True,
        verbosity="error",
    )
    Path("model_float16.tflite").unlink(missing_ok=True)


CONVERTERS: dict[str, Callable[[onnx.ModelProto], None]] = {
    "pnnx": _pnnx,
    "mnn": _mnn,
    "onnx2tf": _onnx2tf,
}

if __name__ == "__main__":
    converter, source, shapes, folder = sys.argv[1:]
    os.chdir(folder)
    CONVERTERS[converter](rewrites.fix_shapes(onnx.load(source), json.loads(shapes)))
