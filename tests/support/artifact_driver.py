"""One script for both `onnxruntime.training` and `skerry.training`, which differ only in name.

ONNX Runtime Training has an environment of its own, where this file runs as a program.
"""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
RUNTIME_PYTHON = CACHE / "skerry/ort-training/bin/python"


def generate(package, model, folder, loss, optimizer, frozen=(), **options):
    """`optimizer` is a name, or for ONNX Runtime the arguments of a clipping AdamW block."""
    artifacts = importlib.import_module(f"{package}.training.artifacts")
    if isinstance(optimizer, dict):
        optim = importlib.import_module(f"{package}.training.onnxblock").optim
        optimizer = optim.AdamW(**optimizer | {"clip_grad": optim.ClipGradNorm(0.05)})
    else:
        optimizer = artifacts.OptimType[optimizer]
    model = onnx.load(model)
    os.makedirs(folder, exist_ok=True)
    artifacts.generate_artifacts(
        model,
        [weight.name for weight in model.graph.initializer if weight.name not in frozen],
        list(frozen),
        artifacts.LossType[loss],
        optimizer,
        folder,
        **options,
    )


def train(package, folder, data, result, checkpoint=None, rate=None, schedule=None):
    """Takes a step for each batch in `data`. Writes what came of it to the folder `result`."""
    api = importlib.import_module(f"{package}.training.api")
    options = importlib.import_module(package).SessionOptions()
    options.intra_op_num_threads = 1
    state = api.CheckpointState.load_checkpoint(checkpoint or f"{folder}/checkpoint")
    module = api.Module(
        f"{folder}/training_model.onnx", state, f"{folder}/eval_model.onnx", "cpu", options
    )
    optimizer = api.Optimizer(f"{folder}/optimizer_model.onnx", module)
    if rate is not None:
        optimizer.set_learning_rate(rate)
    if schedule and package == "onnxruntime":  # It takes each of the two counts for the other.
        schedule = [schedule[1], schedule[0], schedule[2]]
    scheduler = schedule and api.LinearLRScheduler(optimizer, *schedule)
    with np.load(data) as arrays:
        batches = list(zip(arrays["x"], arrays["y"], strict=True))
    found = {"losses": []}
    for x, y in batches:
        outputs = module(x, y)
        found["losses"].append(float(outputs[0] if isinstance(outputs, tuple) else outputs))
        for name, parameter in state.parameters:
            if parameter.requires_grad:
                found.setdefault(f"first gradient of {name}", parameter.grad.copy())
        optimizer.step()
        module.lazy_reset_grad()
        if scheduler:
            scheduler.step()
    outputs = module.eval()(*batches[0])
    found |= {
        f"eval {i}": v for i, v in enumerate(outputs if type(outputs) is tuple else [outputs])
    }
    found |= {f"weight {name}": parameter.data for name, parameter in state.parameters}
    found |= {f"property {name}": value for name, value in state.properties}
    found["inputs"] = module.input_names()
    os.makedirs(result, exist_ok=True)
    np.savez(f"{result}/found.npz", **found)
    state.properties["steps"] = len(batches)
    state.properties["loss"] = found["losses"][-1]
    state.properties["note"] = "ünï"
    api.CheckpointState.save_checkpoint(state, f"{result}/checkpoint", True)
    module.export_model_for_inferencing(f"{result}/model.onnx", ["output"])


def call(package, function, **arguments):
    """Runs `generate` or `train` with either package. Gives the arrays that `train` found."""
    text = json.dumps(arguments, default=str)
    if package == "skerry":
        function(package, **json.loads(text))
    else:
        assert RUNTIME_PYTHON.exists(), "`./dev test --full` makes ONNX Runtime's environment"
        done = subprocess.run(
            [RUNTIME_PYTHON, "-I", __file__, function.__name__, text],
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == 0, done.stderr[-3000:]
    return dict(np.load(f"{arguments['result']}/found.npz")) if function is train else None


if __name__ == "__main__":
    {"generate": generate, "train": train}[sys.argv[1]]("onnxruntime", **json.loads(sys.argv[2]))
