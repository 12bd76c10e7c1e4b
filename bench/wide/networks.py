"""How each network of the wide set is exported or fetched, and what it is fed."""

import json
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import nn

from bench.engine import Tensors
from bench.networks import randomize
from bench.wide import SMOLLM2, language

GPT2 = "distilbert/distilgpt2"
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PHONEMES = "ɡˈʊd mˈɔːɹnɪŋ, hˈaʊ ɑːɹ juː tədˈeɪ?"  # noqa: RUF001


@dataclass(frozen=True)
class Network:
    export: Callable[[Path], object]
    # From the model's file, and the label after the name's `@`.
    feeds: Callable[[Path, str], Tensors]


class FirstOutput(nn.Module):  # type: ignore[misc]
    """Of a network that gives a tuple or a dictionary."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> Any:
        y = self.network(*inputs)
        y = tuple(y.values()) if isinstance(y, dict) else y
        return y[0] if isinstance(y, tuple) else y


class DilatedBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        convolutions = [nn.Conv1d(width, width, 3, padding=d, dilation=d) for d in (dilation, 1)]
        self.layers = nn.Sequential(*(m for c in convolutions for m in (nn.LeakyReLU(0.1), c)))

    def forward(self, x: torch.Tensor) -> Any:
        return x + self.layers(x)


def _noise(shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _export(network: nn.Module, inputs: Tensors, path: Path, dynamo: bool) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            FirstOutput(network).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            dynamo=dynamo,
            verbose=False,
            opset_version=None if dynamo else 17,
        )


def on_noise(
    make: Callable[[], nn.Module], *shape: int, dynamo: bool = False, random: bool = True
) -> Network:
    def export(path: Path) -> None:
        torch.manual_seed(0)
        network = make()
        if random:
            randomize(network, inputs=[torch.randn(2, *shape[1:])])
        _export(network, {"input": _noise(shape)}, path, dynamo)

    return Network(export, lambda *_: {"input": _noise(shape)})


def from_timm(name: str, side: int, dynamo: bool, **options: Any) -> Network:
    make = partial(timm.create_model, name, **options)
    return on_noise(make, 1, 3, side, side, dynamo=dynamo)


def from_torchvision(name: str, **options: Any) -> Callable[[], nn.Module]:
    return partial(torchvision.models.get_model, name, weights=None, **options)


def fetched(repository: str, name: str) -> Callable[[Path], object]:
    return lambda path: shutil.copyfile(hf_hub_download(repository, name), path)


def _tokens(path: Path, count: str) -> Tensors:
    shape = (1, int(count))
    known = {
        "input_ids": np.random.default_rng(0).integers(1000, 20000, shape),
        "attention_mask": np.ones(shape, np.int64),
        "token_type_ids": np.zeros(shape, np.int64),
    }
    names = [value.name for value in onnx.load(path, load_external_data=False).graph.input]
    return {name: known[name] for name in names}


def _distilbert(path: Path) -> None:
    network = transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
    inputs = {name: np.ones((1, 128), np.int64) for name in ("input_ids", "attention_mask")}
    _export(network, inputs, path, dynamo=True)


def _phonemes(*_: object) -> Tensors:
    voice = json.loads(Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_text())
    symbols = "^" + "".join(f"_{phoneme}" for phoneme in PHONEMES) + "_$"
    ids = [i for symbol in symbols for i in voice["phoneme_id_map"][symbol]]
    # Without noise, so that all engines give the same sound.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def _dilated() -> nn.Module:
    return nn.Sequential(*(DilatedBlock(128, 2**i) for i in range(6)))


def _recurrent(kind: Callable[..., nn.Module]) -> Network:
    return on_noise(partial(kind, 128, 256, 2, batch_first=True), 1, 100, 128, random=False)


def _language(repository: str, export: Callable[[str, Path], None]) -> Network:
    return Network(partial(export, repository), partial(language.feeds, repository))


_ssdlite = from_torchvision("ssdlite320_mobilenet_v3_large", weights_backbone=None)
_wav2vec2 = partial(transformers.AutoModelForCTC.from_pretrained, "facebook/wav2vec2-base-960h")

NETWORKS = {
    "deit_small": from_timm("deit_small_patch16_224", 224, dynamo=True),
    "beit_small": from_timm("beit_base_patch16_224", 224, False, embed_dim=384, num_heads=6),
    "swin_tiny": from_timm("swin_tiny_patch4_window7_224", 224, dynamo=False),
    "maxvit_nano": from_timm("maxvit_nano_rw_256", 256, dynamo=False),
    "mobilevit_xs": from_timm("mobilevit_xs", 256, dynamo=True),
    "efficientformer": from_timm("efficientformerv2_s0", 224, dynamo=True),
    "ssdlite_trunk": on_noise(lambda: _ssdlite().get_submodule("backbone"), 1, 3, 320, 320),
    "lraspp": on_noise(
        from_torchvision("lraspp_mobilenet_v3_large", weights_backbone=None), 1, 3, 384, 384
    ),
    "deeplabv3": on_noise(
        from_torchvision("deeplabv3_mobilenet_v3_large", weights_backbone=None), 1, 3, 384, 384
    ),
    "r2plus1d": on_noise(from_torchvision("r2plus1d_18"), 1, 3, 8, 64, 64, random=False),
    "s3d": on_noise(lambda: from_torchvision("s3d")().get_submodule("features"), 1, 3, 16, 96, 96),
    "whisper_encoder": Network(
        fetched("Xenova/whisper-tiny", "onnx/encoder_model.onnx"),
        lambda *_: {"input_features": _noise((1, 80, 3000)) / 2},
    ),
    "wav2vec2": on_noise(_wav2vec2, 1, 32000, random=False),
    "piper": Network(fetched(*VOICE), _phonemes),
    "lstm": _recurrent(nn.LSTM),
    "gru": _recurrent(nn.GRU),
    "dilated_1d": on_noise(_dilated, 1, 128, 2000, random=False),
    "text_encoder": Network(fetched("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), _tokens),
    "distilbert": Network(_distilbert, _tokens),
    "smollm2": _language(SMOLLM2, partial(language.export, dynamo=False)),
    "smollm2_genai": _language(SMOLLM2, language.build_with_genai),
    "distilgpt2": _language(GPT2, partial(language.export, dynamo=True)),
}
