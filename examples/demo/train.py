"""Trains the demo's classifier on Fashion-MNIST, and writes fashion.onnx beside this script.

Needs PyTorch, onnx, onnxscript and Debian's dataset-fashion-mnist. The demo itself does not run it.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

EPOCHS = 8
BATCH_SIZE = 128
LEARNING_RATE = 5e-3


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Images scaled to 0..1, which is how Skerry feeds pixels by default, and their classes."""

    def read(name: str, header_bytes: int) -> torch.Tensor:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header_bytes))

    return read("images-idx3", 16).reshape(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def make_network() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((1, 16), (16, 32), (32, 64)):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * 3 * 3, 10))


def train(network: nn.Module, images: torch.Tensor, classes: torch.Tensor) -> None:
    network.to(memory_format=torch.channels_last)
    steps = len(images) // BATCH_SIZE
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, EPOCHS * steps)
    for epoch in range(EPOCHS):
        total_loss = 0.0
        for batch in torch.randperm(len(images)).split(BATCH_SIZE)[:steps]:
            loss = nn.functional.cross_entropy(network(images[batch]), classes[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1}: loss {total_loss / steps:.3f}", flush=True)
    network.to(memory_format=torch.contiguous_format).eval()


def accuracy(network: nn.Module, images: torch.Tensor, classes: torch.Tensor) -> float:
    with torch.no_grad():
        predictions = torch.cat([network(batch).argmax(1) for batch in images.split(BATCH_SIZE)])
    return float((predictions == classes).float().mean())


def export(network: nn.Module, path: Path) -> None:
    program = torch.onnx.export(
        network,
        (torch.zeros(2, 1, 28, 28),),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    # The exporter notes a stack trace on each node, with the paths of the machine that it ran on.
    graph = model.graph
    del graph.value_info[:]
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("fashion.onnx"))
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = make_network()
    train(network, *read_split(arguments.data, "train"))
    print(f"test accuracy {accuracy(network, *read_split(arguments.data, 't10k')):.2%}")
    export(network, arguments.output)


if __name__ == "__main__":
    main()
