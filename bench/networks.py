"""PyTorch image classifiers and their export, for the benchmark and the tests."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn


def pretrained(repository: str) -> nn.Module:
    """A timm model from Hugging Face."""
    import timm

    network: nn.Module = timm.create_model(f"hf-hub:{repository}", pretrained=True)
    return network.eval()


def torchvision_classifier(name: str) -> nn.Module:
    """The architecture alone, without the heads that only training uses."""
    import torchvision

    has_extra_heads = name in ("googlenet", "inception_v3")
    options = {"aux_logits": False, "init_weights": False} if has_extra_heads else {}
    network: nn.Module = torchvision.models.get_model(name, weights=None, **options)
    return network


def randomize(
    network: nn.Module, size: int = 224, inputs: Sequence[torch.Tensor] = ()
) -> nn.Module:
    """Gives a network seeded random weights under which every layer shows in the output.

    Default initialisation would hide faults: biases are zero, ConvNeXt scales its blocks by 1e-6,
    and without BatchNorm statistics a MobileNet's activations fade to nothing. So all parameters
    are drawn afresh, and one pass over noise brings each layer's output to about unit size.
    That noise is two images of `size` pixels a side, unless there are `inputs`.
    """
    torch.manual_seed(0)
    network.requires_grad_(False)
    for name, parameter in network.named_parameters():
        if name.endswith("bias") or ".bias_" in name:
            parameter.normal_(0.1, 0.2)
        elif parameter.ndim == 1 or name.endswith("layer_scale"):
            parameter.uniform_(0.5, 1.0)
        else:
            parameter.normal_(0.0, parameter[0].numel() ** -0.5)

    hooks = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            hooks.append(layer.register_forward_hook(_rescale))
        elif isinstance(layer, nn.BatchNorm2d):
            hooks.append(layer.register_forward_pre_hook(_take_statistics))
    network.eval()(*inputs or [torch.randn(2, 3, size, size)])
    for hook in hooks:
        hook.remove()
    return network


def _rescale(
    layer: nn.Conv2d | nn.Linear, inputs: tuple[torch.Tensor], output: torch.Tensor
) -> torch.Tensor:
    size = output.square().mean().sqrt()
    for parameter in layer.parameters():
        parameter /= size
    return output / size


def _take_statistics(layer: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
    variance, layer.running_mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
    # The floor keeps a nearly constant channel from magnifying its own rounding errors.
    layer.running_var = variance + 0.1 * variance.mean()


def export(
    network: nn.Module,
    path: Path,
    shape: tuple[int, int, int, int],
    *,
    dynamo: bool,
    symbolic: bool = False,
) -> None:
    """Writes `input` to `logits` as ONNX. `symbolic` leaves the batch and image size open.

    `dynamo` picks PyTorch's default exporter, which puts the weights in a file beside the model,
    over the older one that is built on TorchScript.
    """
    axes = {0: "batch", 2: "height", 3: "width"}
    open_sizes: dict[str, Any] = (
        {"dynamic_shapes": (axes,)}
        if dynamo
        else {"dynamic_axes": {"input": axes, "logits": {0: "batch"}}}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(shape),),
            path,
            input_names=["input"],
            output_names=["logits"],
            dynamo=dynamo,
            verbose=False,
            opset_version=None if dynamo else 17,
            **(open_sizes if symbolic else {}),
        )
