"""The benchmark's models, exported on first use and then kept in the user's cache folder.

`python -m bench.models NAME...` exports them ahead of time and prints their paths.
"""

import argparse
import contextlib
import multiprocessing
import os
import sys
import tempfile
import types
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import onnx

from bench import BenchError

MAIN = ("resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "minilm")
OTHERS = (
    "squeezenet1_1",
    "shufflenet_v2_x1_0",
    "densenet121",
    "googlenet",
    "resnext50_32x4d",
    "regnet_y_400mf",
    "mnasnet1_0",
    "convnext_tiny",
    "vgg11_bn",
)
INT8 = tuple(f"{name}.int8" for name in MAIN if name != "minilm")
SETS = {"main": MAIN, "others": OTHERS, "all": MAIN + OTHERS, "int8": INT8}

# The remaining classifiers are torchvision's, with random weights.
PRETRAINED = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MINILM_TOKENS = 128

T = TypeVar("T")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skerry"


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a scratch path, and moves it to `path` once the block has succeeded.

    Files written beside it, such as external data, move first: if `path` exists, so do they.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        scratch = Path(folder) / path.name
        yield scratch
        for file in sorted(Path(folder).iterdir(), key=lambda file: file == scratch):
            file.replace(path.parent / file.name)


def expand(names: Iterable[str]) -> list[str]:
    """Replaces each set's name with its models, and refuses a name that is neither."""
    models = [model for name in names for model in SETS.get(name, (name,))]
    if unknown := [model for model in models if model not in SETS["all"] + INT8]:
        raise BenchError(
            f"no model is called {', '.join(unknown)}. Give a path that ends in .onnx, "
            f"a set ({', '.join(SETS)}) or one of {', '.join(SETS['all'])}"
        )
    return list(dict.fromkeys(models))


def model_path(name: str, batch: int = 1) -> Path:
    """The ONNX file of a named model at a fixed batch size."""
    path = cache_folder() / "models" / f"{name if batch == 1 else f'{name}.batch{batch}'}.onnx"
    if not path.exists():
        print(f"Exporting {name} to {path}", file=sys.stderr)
        in_own_process(_export, name, batch, path)
    return path


def in_own_process(function: Callable[..., T], *arguments: object) -> T:
    """That process ends, so PyTorch's threads and memory are gone before any timing."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _export(name: str, batch: int, path: Path) -> None:
    with written_whole(path) as scratch:
        if name == "minilm":
            _fetch_minilm(batch, scratch)
        elif name in INT8:
            _quantize(model_path(name.removesuffix(".int8"), batch), batch, scratch)
        else:
            _export_classifier(name, batch, scratch)


def _export_classifier(name: str, batch: int, path: Path) -> None:
    import torch

    from bench import networks

    torch.set_num_threads(1)
    if name in PRETRAINED:
        network = networks.pretrained(PRETRAINED[name])
    else:
        network = networks.randomize(networks.torchvision_classifier(name))
    # This exporter writes GlobalAveragePool, which ONNX Runtime runs in its blocked layout, and
    # an opset that every peer's converter reads.
    networks.export(network, path, (batch, 3, 224, 224), dynamo=False)


def _quantize(source: Path, batch: int, path: Path) -> None:
    """With ONNX Runtime's quantizer, in the form that it and OpenVINO run fastest."""
    import numpy as np
    from onnxruntime import quantization

    (name,) = (value.name for value in onnx.load(source).graph.input)
    noise = np.random.default_rng(1).standard_normal((4, batch, 3, 224, 224), np.float32)
    samples = iter([{name: image} for image in noise])
    reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        path, path, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def _fetch_minilm(batch: int, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    model = onnx.load(hf_hub_download(MINILM_REPOSITORY, "onnx/model.onnx"))
    for value in (*model.graph.input, *model.graph.output):
        dimensions = value.type.tensor_type.shape.dim
        dimensions[0].dim_value = batch
        dimensions[1].dim_value = MINILM_TOKENS
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.models", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", help="a model or a set of models")
    parser.add_argument("--batch", type=int, default=1)
    arguments = parser.parse_args()
    try:
        for name in expand(arguments.names):
            print(model_path(name, arguments.batch), flush=True)
    except BenchError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
