"""Makes the files of the wide set on first use, and keeps them in the user's cache folder."""

import sys
from pathlib import Path

import numpy as np

from bench import models
from bench.engine import Tensors


def model_and_feeds(name: str) -> tuple[Path, Tensors]:
    folder = models.cache_folder() / "wide"
    model, _, label = name.partition("@")
    path, feeds = folder / f"{model}.onnx", folder / f"{name}.npz"
    if not feeds.exists():
        print(f"Exporting {name} to {folder}", file=sys.stderr)
        models.in_own_process(_make, path, label, feeds)
    return path, dict(np.load(feeds))


def _make(path: Path, label: str, feeds: Path) -> None:
    import torch

    from bench.wide import forms, networks

    torch.set_num_threads(1)
    name, _, form = path.stem.partition(".")
    network, source = networks.NETWORKS[name], path.with_stem(name)
    if not source.exists():
        with models.written_whole(source) as scratch, torch.no_grad():
            network.export(scratch)
    if not path.exists():
        with models.written_whole(path) as scratch:
            forms.quantize(form, source, scratch, lambda: network.feeds(source, label))
    with models.written_whole(feeds) as scratch:
        np.savez(scratch, allow_pickle=False, **network.feeds(path, label))
