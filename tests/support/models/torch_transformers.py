"""Pretrained transformers of which the hub has no ONNX file, exported once and then cached."""

import torch
import transformers

from bench import models
from bench.wide.language import Decoder


class Vision(torch.nn.Module):
    def __init__(self, network, outputs):
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, pixel_values):
        result = self.network(pixel_values=pixel_values)
        return tuple(result[name] for name in self.outputs)


def vit(path):
    network = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(Vision(network, ["logits"]).eval(), example, path, output_names=["logits"])


def detr(path):
    network = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    outputs = ["logits", "pred_boxes"]
    torch.onnx.export(
        Vision(network, outputs).eval(),
        (torch.zeros(1, 3, 256, 320),),
        path,
        input_names=["pixel_values"],
        output_names=outputs,
        dynamic_axes={"pixel_values": {2: "height", 3: "width"}},
        dynamo=False,
    )


def distilgpt2(path):
    network = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    count = 2 * network.config.n_layer
    past = [torch.zeros(1, 12, 5, 64) for _ in range(count)]
    ids, mask = torch.ones(1, 3, dtype=torch.int64), torch.ones(1, 8, dtype=torch.int64)
    size = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        Decoder(network).eval(),
        (ids, mask, torch.arange(5, 8)[None], past),
        path,
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past.{i}" for i in range(count)],
        output_names=["logits"] + [f"present.{i}" for i in range(count)],
        dynamic_shapes=({1: size}, {1: size}, {1: size}, [{2: size}] * count),
    )


def exported(name):
    versions = f"torch-{torch.__version__}/transformers-{transformers.__version__}"
    path = models.cache_folder() / "tests" / versions / f"{name}.onnx"
    if not path.exists():
        with models.written_whole(path) as scratch, torch.no_grad():
            globals()[name](scratch)
    return path
