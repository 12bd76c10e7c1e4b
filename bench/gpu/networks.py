"""The benchmark's networks in plain PyTorch, so that it needs no library of models.

Each public function gives the real architecture, or with `tiny` a few narrow layers of it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench import training_networks


class Workload(NamedTuple):
    network: nn.Module
    # Gives that many random samples, by the names of the inputs.
    draw: Callable[[int], dict[str, Tensor]]


class Module(nn.Module):  # type: ignore[misc]
    """A base that mypy accepts, though it does not read PyTorch."""


class Residual(Module):
    def __init__(self, body: Sequence[nn.Module], shortcut: Sequence[nn.Module] = ()) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


def _noise(*shape: int) -> Callable[[int], dict[str, Tensor]]:
    return lambda count: {"input": torch.randn(count, *shape)}


def _images(tiny: bool) -> Callable[[int], dict[str, Tensor]]:
    return _noise(3, 64, 64) if tiny else _noise(3, 224, 224)


def _conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def _head(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]


def _resnet(depths: Sequence[int], bottleneck: bool, tiny: bool) -> Workload:
    channels = base = 8 if tiny else 64
    relu = nn.ReLU(inplace=True)
    layers = [*_conv_norm(3, channels, 7, 2), relu, nn.MaxPool2d(3, 2, 1)]
    for stage, depth in enumerate([1, 1] if tiny else depths):
        width = base << stage
        outputs = 4 * width if bottleneck else width
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            if bottleneck:
                body = [*_conv_norm(channels, width, 1), relu, *_conv_norm(width, width, 3, stride)]
            else:
                body = _conv_norm(channels, width, 3, stride)
            body += [relu, *_conv_norm(width, outputs, 1 if bottleneck else 3)]
            shortcut = _conv_norm(channels, outputs, 1, stride) if channels != outputs else []
            layers += [Residual(body, shortcut), relu]
            channels = outputs
    return Workload(nn.Sequential(*layers, *_head(channels)), _images(tiny))


def resnet18(tiny: bool) -> Workload:
    return _resnet([2, 2, 2, 2], False, tiny)


def resnet50(tiny: bool) -> Workload:
    return _resnet([3, 4, 6, 3], True, tiny)


def mobilenet_v2(tiny: bool) -> Workload:
    # For each stage: its channels, its blocks, and the stride of the first.
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    channels, last = 32, 64 if tiny else 1280
    relu6 = nn.ReLU6(inplace=True)
    layers = [*_conv_norm(3, channels, 3, 2), relu6]
    for stage, (outputs, depth, stride) in enumerate(stages[:2] if tiny else stages):
        for block in range(depth):
            wide = 6 * channels if stage > 0 else channels
            body = [*_conv_norm(channels, wide, 1), relu6] if stage > 0 else []
            body += [*_conv_norm(wide, wide, 3, 1 if block else stride, groups=wide), relu6]
            body += _conv_norm(wide, outputs, 1)
            layers += [Residual(body)] if block else body
            channels = outputs
    layers += [*_conv_norm(channels, last, 1), relu6]
    return Workload(nn.Sequential(*layers, *_head(last)), _images(tiny))


class SelfAttention(Module):
    """With one product for queries, keys and values if `joined`, as in ViT, or else with three."""

    def __init__(self, width: int, heads: int, joined: bool) -> None:
        super().__init__()
        self.heads = heads
        sizes = [3 * width] if joined else [width] * 3
        self.projections = nn.ModuleList(nn.Linear(width, size) for size in sizes)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        batch, tokens, _ = x.shape
        parts = [projection(x) for projection in self.projections]
        if len(parts) == 1:
            joined = parts[0].view(batch, tokens, 3, self.heads, -1)
            parts = joined.permute(2, 0, 3, 1, 4).unbind(0)
        else:
            parts = [part.view(batch, tokens, self.heads, -1).transpose(1, 2) for part in parts]
        mixed = functional.scaled_dot_product_attention(*parts, attn_mask=mask)
        return self.output(mixed.transpose(1, 2).reshape(batch, tokens, -1))


def _feed_forward(width: int) -> list[nn.Module]:
    return [nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]


class BertLayer(Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, joined=False)
        self.rest = nn.Sequential(
            nn.LayerNorm(width, 1e-12), Residual(_feed_forward(width)), nn.LayerNorm(width, 1e-12)
        )

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return self.rest(x + self.attention(x, mask))


class MiniLm(Module):
    """BERT in the sizes of all-MiniLM-L6-v2. It gives the last layer's state of every token."""

    def __init__(self, tiny: bool) -> None:
        super().__init__()
        self.vocabulary, self.tokens, self.width = (100, 16, 32) if tiny else (30522, 128, 384)
        depth, heads = (1, 2) if tiny else (6, 12)
        self.words, self.places, self.kinds = (
            nn.Embedding(count, self.width) for count in (self.vocabulary, 512, 2)
        )
        self.norm = nn.LayerNorm(self.width, 1e-12)
        self.layers = nn.ModuleList(BertLayer(self.width, heads) for _ in range(depth))
        self.register_buffer("positions", torch.arange(self.tokens)[None], persistent=False)

    def forward(self, ids: Tensor, seen: Tensor | None, kinds: Tensor | None) -> Tensor:
        x = self.words(ids) if kinds is None else self.words(ids) + self.kinds(kinds)
        x = self.norm(x + self.places(self.positions))
        mask = None
        if seen is not None:
            mask = (1 - seen[:, None, None, :].to(x.dtype)) * torch.finfo(x.dtype).min
        for layer in self.layers:
            x = layer(x, mask)
        return x

    def draw(self, count: int) -> dict[str, Tensor]:
        ids = torch.randint(self.vocabulary, (count, self.tokens))
        lengths = torch.randint(self.tokens * 3 // 4, self.tokens, (count, 1))
        return {
            "input_ids": ids,
            "attention_mask": (self.positions < lengths).long(),
            "token_type_ids": torch.randint_like(ids, 2),
        }


def minilm(tiny: bool) -> Workload:
    network = MiniLm(tiny)
    return Workload(network, network.draw)


class TextClassifier(Module):
    def __init__(self, encoder: MiniLm) -> None:
        super().__init__()
        self.encoder, self.head = encoder, nn.Linear(encoder.width, 10)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.encoder(ids, None, None).mean(1))


def text_classifier(tiny: bool) -> Workload:
    encoder = MiniLm(tiny)
    return Workload(TextClassifier(encoder), lambda n: {"input": encoder.draw(n)["input_ids"]})


class VisionTransformer(Module):
    def __init__(self, patches: int, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.pos_embed = nn.Parameter(torch.zeros(1, patches + 1, width))
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.layers = nn.Sequential()
        for _ in range(depth):
            for body in ([SelfAttention(width, heads, joined=True)], _feed_forward(width)):
                self.layers.append(Residual([nn.LayerNorm(width, 1e-6), *body]))
        self.norm, self.head = nn.LayerNorm(width, 1e-6), nn.Linear(width, 1000)

    def forward(self, images: Tensor) -> Tensor:
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], 1) + self.pos_embed
        return self.head(self.norm(self.layers(x))[:, 0])


def vit(tiny: bool) -> Workload:
    sizes = (16, 32, 1, 2) if tiny else (196, 768, 12, 12)
    return Workload(VisionTransformer(*sizes), _images(tiny))


class SequenceClassifier(Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, width, num_layers=2, batch_first=True)
        self.head = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


def lstm(tiny: bool) -> Workload:
    steps, features, width = (5, 8, 16) if tiny else (100, 256, 512)
    return Workload(SequenceClassifier(features, width), _noise(steps, features))


def lenet(tiny: bool) -> Workload:
    return Workload(training_networks.lenet(), _noise(1, 28, 28))


def product(tiny: bool) -> Workload:
    size = 64 if tiny else 4096
    return Workload(nn.Linear(size, size, bias=False), _noise(size))


def convolution(tiny: bool) -> Workload:
    channels, size = (16, 8) if tiny else (256, 28)
    layer = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
    return Workload(layer, _noise(channels, size, size))
