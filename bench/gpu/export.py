"""Writes a case's network, its data and PyTorch's outputs into a folder."""

import importlib.util
import sys
import types
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.gpu import networks
from bench.gpu.cases import CHECKED_BATCHES, Case
from bench.networks import randomize


def _do_without_onnx() -> None:
    """The exporter imports `onnx` only to look for custom functions, and we define none."""
    if sys.modules.get("onnx") or importlib.util.find_spec("onnx"):
        return
    stand_in: Any = types.ModuleType("onnx")
    empty = types.SimpleNamespace(graph=types.SimpleNamespace(node=[]))
    stand_in.load_model_from_string = lambda _: empty
    sys.modules["onnx"] = stand_in


def export(case: Case, folder: Path, threads: int) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    network, draw = getattr(networks, case.network)(case.tiny)
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    if case.training:
        # Training starts from PyTorch's own initial weights, but the exporter merges equal ones.
        for value in network.state_dict().values():
            if value.ndim == 1:
                value += torch.rand_like(value) / 100
        (data,) = draw(case.batch * case.training.batches).values()
        for name, array in {"data": data, "truth": torch.randint(10, data.shape[:1])}.items():
            np.save(folder / f"timed_{name}.npy", array.numpy())
            np.save(folder / f"checked_{name}.npy", array[: case.batch * CHECKED_BATCHES].numpy())
        inputs = {"input": data[: case.batch]}
    else:
        randomize(network, inputs=list(draw(2).values()))
        inputs = draw(case.batch)
        for name, array in inputs.items():
            np.save(folder / f"inputs/{name}.npy", array.numpy())
        np.save(folder / "pytorch.npy", network(*inputs.values()).numpy())
    torch.save((network, None if case.training else list(inputs.values())), folder / "network.pt")

    _do_without_onnx()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            str(folder / "partial.onnx"),
            input_names=list(inputs),
            output_names=["output"],
            # Folding would merge each BatchNorm into its convolution.
            do_constant_folding=not case.training,
            dynamo=False,
            opset_version=17,
        )
    (folder / "partial.onnx").rename(folder / "model.onnx")
