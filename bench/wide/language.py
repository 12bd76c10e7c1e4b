"""Language models with a cache, and their feeds for a prompt and for the step after one."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers

from bench.engine import Tensors

PROMPT_TOKENS = 128
CACHED_TOKENS = 512


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives its cache as plain tensors: a key and a value for each layer."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        position_ids: torch.Tensor,
        past: list[torch.Tensor],
    ) -> tuple[torch.Tensor, ...]:
        cache: Any = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.network(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
        ).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export(repository: str, path: Path, *, dynamo: bool) -> None:
    """With every operator spelled out, as PyTorch's exporters write it."""
    network = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    config = network.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    count = 2 * config.num_hidden_layers
    size = config.hidden_size // config.num_attention_heads
    past = [torch.zeros(1, heads, 5, size) for _ in range(count)]
    ids, mask = torch.ones(1, 3, dtype=torch.int64), torch.ones(1, 8, dtype=torch.int64)
    tokens = {"input_ids": "new", "attention_mask": "total", "position_ids": "new"}
    pasts = [f"past.{i}" for i in range(count)]
    axes = {name: {1: axis} for name, axis in tokens.items()} | {n: {2: "past"} for n in pasts}
    any_size = torch.export.Dim.DYNAMIC
    open_sizes: dict[str, Any] = (
        {"dynamic_shapes": (*[{1: any_size}] * 3, [{2: any_size}] * count)}
        if dynamo
        else {"dynamic_axes": axes, "opset_version": 17}
    )
    torch.onnx.export(
        Decoder(network).eval(),
        (ids, mask, torch.arange(5, 8)[None], past),
        path,
        input_names=[*tokens, *pasts],
        output_names=["logits"] + [f"present.{i}" for i in range(count)],
        dynamo=dynamo,
        verbose=False,
        **open_sizes,
    )


def build_with_genai(repository: str, path: Path) -> None:
    """In 4 bits, with GroupQueryAttention, as the model builder of ONNX Runtime GenAI writes it."""
    from huggingface_hub import snapshot_download

    source = snapshot_download(repository, allow_patterns=["*.json", "*.safetensors"])
    folder = path.parent / "built"
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
    options = ["-i", source, "-o", folder, "-c", folder, "--extra_options", "hf_token=false"]
    subprocess.run([*builder, *map(str, options)], check=True, capture_output=True)
    onnx.save(onnx.load(folder / "model.onnx"), path)
    shutil.rmtree(folder)


def tokens(repository: str) -> list[int]:
    """The text is the project's licence, repeated."""
    text = (Path(__file__).resolve().parents[2] / "LICENSE").read_text() * 4
    return list(transformers.AutoTokenizer.from_pretrained(repository)(text)["input_ids"])


def feeds(repository: str, path: Path, label: str) -> Tensors:
    """A cache is the one that the model computes."""
    text = tokens(repository)
    session = onnxruntime.InferenceSession(path)
    declared = {value.name: value.shape for value in session.get_inputs()}
    pasts = [name for name in declared if name.startswith("past")]

    def step(begin: int, end: int, cache: list[Any]) -> Tensors:
        given = {
            "input_ids": np.array([text[begin:end]]),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(begin, end)[None],
            **dict(zip(pasts, cache, strict=True)),
        }
        return {name: given[name] for name in declared}

    config = transformers.AutoConfig.from_pretrained(repository)
    size = config.hidden_size // config.num_attention_heads
    empty = [np.zeros((1, declared[name][1], 0, size), np.float32) for name in pasts]
    if label == "prompt":
        return step(0, PROMPT_TOKENS, empty)
    _, *cache = session.run(None, step(0, CACHED_TOKENS, empty))
    return step(CACHED_TOKENS, CACHED_TOKENS + 1, cache)
