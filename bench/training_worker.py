"""Takes training steps in one engine, for as long as each line of its input says.

It is a script that needs only NumPy, since ONNX Runtime Training has an environment of its own.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], float]
RATE = 1e-3


def skerry_step(folder: Path, task: dict[str, Any], threads: int) -> tuple[str, Step]:
    from skerry import _core

    learner = _core.Learner((folder / "loss.onnx").read_bytes(), task["parameters"], threads)
    optimizer = _core.Optimizer(learner, task["adamw"], task["momentum"])
    batches = batches_of(folder)

    def step() -> float:
        images, labels = batches()
        (loss,) = learner.differentiate({"input": images, "labels": labels})
        optimizer.step(RATE)
        return float(loss)

    return _core.version(), step


def torch_step(folder: Path, task: dict[str, Any], threads: int) -> tuple[str, Step]:
    import torch

    from bench.training_networks import TASKS

    torch.set_num_threads(threads)
    network = TASKS[task["name"]].network().to(memory_format=torch.channels_last).train()
    weights = network.parameters()
    optimizer = (
        torch.optim.AdamW(weights, RATE, weight_decay=0, fused=True)
        if task["adamw"]
        else torch.optim.SGD(weights, RATE, task["momentum"], fused=True)
    )
    functions = torch.nn.functional
    criterion = functions.nll_loss if task["nll"] else functions.cross_entropy
    batches = batches_of(
        folder, lambda x: torch.from_numpy(x).to(memory_format=torch.channels_last)
    )

    def step() -> float:
        images, labels = batches()
        optimizer.zero_grad()
        loss = criterion(network(images), torch.from_numpy(labels))
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return torch.__version__, step


def onnx_runtime_step(folder: Path, task: dict[str, Any], threads: int) -> tuple[str, Step]:
    import onnx
    import onnxruntime
    from onnxruntime.training import api, artifacts

    onnxruntime.set_default_logger_severity(3)
    if not (folder / "optimizer_model.onnx").exists():
        model = onnx.load(folder / "model.onnx")
        artifacts.generate_artifacts(
            model,
            task["parameters"],
            [t.name for t in model.graph.initializer if t.name not in task["parameters"]],
            artifacts.LossType.CrossEntropyLoss,
            artifacts.OptimType.AdamW if task["adamw"] else artifacts.OptimType.SGD,
            folder,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    state = api.CheckpointState.load_checkpoint(folder / "checkpoint")
    module = api.Module(folder / "training_model.onnx", state, session_options=options)
    optimizer = api.Optimizer(folder / "optimizer_model.onnx", module)
    optimizer.set_learning_rate(RATE)
    batches = batches_of(folder)

    def step() -> float:
        loss = module(*batches())
        optimizer.step()
        module.lazy_reset_grad()
        return float(loss)

    return onnxruntime.__version__, step


def batches_of(folder: Path, prepare: Callable[[Any], Any] = lambda x: x) -> Callable[[], Any]:
    """Gives the same few batches in turn, already in the engine's layout."""
    images, labels = np.load(folder / "images.npy"), np.load(folder / "labels.npy")
    batches = [(prepare(x), y) for x, y in zip(images, labels, strict=True)]

    def next_batch() -> Any:
        batches.append(batches.pop(0))
        return batches[-1]

    return next_batch


ENGINES = {"Skerry": skerry_step, "PyTorch": torch_step, "ONNX Runtime": onnx_runtime_step}


def main(engine: str, folder: str, threads: str) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    task = json.loads(Path(folder, "task.json").read_text())
    version, step = ENGINES[engine](Path(folder), task, int(threads))
    print(json.dumps({"version": version, "first_loss": step()}), file=replies, flush=True)
    for line in sys.stdin:
        times: list[float] = []
        while sum(times) < float(line) or not times:
            start = time.perf_counter()
            loss = step()
            times.append(time.perf_counter() - start)
        (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        time.sleep(0.3)  # Until its workers have stopped spinning
        reply = {"seconds": float(np.median(times)), "loss": loss, "peak": int(peak) * 1024 / 1e6}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
