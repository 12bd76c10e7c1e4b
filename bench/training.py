"""Times training steps in Skerry, PyTorch and ONNX Runtime Training, and compares their losses."""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench import BenchError, models, report, suite
from bench.results import Result, Timing

WORKER = Path(__file__).with_name("training_worker.py")
ONNX_RUNTIME_PYTHON = models.cache_folder() / "ort-training/bin/python"
BATCHES = 4


def prepare(name: str, folder: Path) -> int:
    """Writes the model, with and without its loss, and some batches. Gives the size of one."""
    import torch

    from bench.training_networks import TASKS

    task = TASKS[name]
    network = task.network()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(task.batch),),
            folder / "model.onnx",
            input_names=["input"],
            output_names=["scores"],
            do_constant_folding=False,
            dynamo=False,
            opset_version=17,
        )
    model = onnx.load(folder / "model.onnx")
    loss = "NegativeLogLikelihoodLoss" if task.nll else "SoftmaxCrossEntropyLoss"
    model.graph.node.append(onnx.helper.make_node(loss, ["scores", "labels"], ["loss"]))
    declare = onnx.helper.make_tensor_value_info
    model.graph.input.append(declare("labels", onnx.TensorProto.INT64, task.batch[:1]))
    model.graph.output[0].CopyFrom(declare("loss", onnx.TensorProto.FLOAT, []))
    onnx.save(model, folder / "loss.onnx")

    generator = np.random.default_rng(0)
    np.save(folder / "images.npy", generator.standard_normal((BATCHES, *task.batch), np.float32))
    np.save(folder / "labels.npy", generator.integers(0, 10, (BATCHES, task.batch[0])))
    settings = {"name": name, "adamw": task.adamw, "momentum": task.momentum, "nll": task.nll}
    settings["parameters"] = [key for key, _ in network.named_parameters()]
    (folder / "task.json").write_text(json.dumps(settings))
    return task.batch[0]


@contextlib.contextmanager
def worker(engine: str, folder: Path, threads: int) -> Iterator["subprocess.Popen[str]"]:
    python = ONNX_RUNTIME_PYTHON if engine == "ONNX Runtime" else sys.executable
    path = [os.environ.get("PYTHONPATH", ""), str(WORKER.parents[1])]
    with subprocess.Popen(
        [python, "-P", WORKER, engine, folder, str(threads)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


def reply(process: "subprocess.Popen[str]", seconds: float | None = None) -> dict[str, Any]:
    assert process.stdin is not None
    assert process.stdout is not None
    if seconds is not None:
        print(seconds, file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        raise BenchError(f"a worker ended with status {process.wait()}; see its message above")
    answer: dict[str, Any] = json.loads(line)
    return answer


def measure(name: str, folder: Path, threads: int, options: argparse.Namespace) -> Result:
    timings = [Timing(engine) for engine in options.engines]
    with contextlib.ExitStack() as stack:
        processes, losses = [], []
        for timing in timings:
            processes.append(stack.enter_context(worker(timing.engine, folder, threads)))
            first = reply(processes[-1])
            timing.version = first["version"]
            losses.append(first["first_loss"])
        if max(losses) - min(losses) > 1e-3:
            raise BenchError(f"the first losses of {name} differ: {losses}")
        for turn in range(options.rounds * len(timings)):
            index = (turn + turn // len(timings)) % len(timings)
            answer = reply(processes[index], options.seconds / options.rounds)
            if not math.isfinite(answer["loss"]):
                raise BenchError(f"{timings[index].engine} has diverged on {name}")
            timings[index].rounds_ms.append([1e3 * answer["seconds"]])
            timings[index].peak_megabytes.append(answer["peak"])
    return Result(name, timings[0], timings[1:], ["PyTorch"])


def row(result: Result, batch: int, threads: int) -> list[str]:
    cells = [f"{result.model}, batch {batch}", str(threads)]
    for peer in result.peers:
        ratios = result.round_ratios_over(peer)
        cells.append(f"{result.ratio_over(peer):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})")
    for timing in result.timings:
        speed = 1e3 * batch / timing.median_ms
        cells.append(f"{speed:,.{int(speed < 100)}f}; {max(timing.peak_megabytes):,.0f} MB")
    return cells


def main(arguments: Sequence[str]) -> None:
    names = ["lenet", "cnn", "resnet18"]
    parser = argparse.ArgumentParser(prog="./dev bench training", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(names)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=int, default=4, metavar="N", help="turns an engine")
    parser.add_argument("--seconds", type=float, default=2, help="for each engine and row")
    parser.add_argument(
        "--write", action="store_true", help="rewrite docs/results/performance.md's table"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.models) - set(names):
        parser.error(f"no model is called {min(unknown)}; there are {', '.join(names)}")
    options.engines = ["Skerry", "PyTorch", *["ONNX Runtime"] * ONNX_RUNTIME_PYTHON.exists()]

    titles = ["Model", "Threads", *(f"Over {peer}" for peer in options.engines[1:])]
    table = report.GrowingTable([*titles, *options.engines])
    results = []
    for name in options.models or names:
        with tempfile.TemporaryDirectory() as folder:
            batch = prepare(name, Path(folder))
            for threads in options.threads:
                results.append(measure(name, Path(folder), threads, options))
                table.add(row(results[-1], batch, threads))
    section = table.finish([*parser.prog.split(), *arguments], report.versions(results))
    if options.write:
        suite.write_text(suite.PAGE, "training", section)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchError as error:
        sys.exit(f"error: {error}")
