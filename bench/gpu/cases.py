"""What is checked and timed, and what each case must reach."""

from dataclasses import dataclass, replace
from typing import Literal

DRIVERS = ("vulkan", "cuda")
PRECISIONS = ("fp32", "tf32", "fp16")
# The check of training takes this many batches an epoch, from the start of the data.
CHECKED_BATCHES = 4


@dataclass(frozen=True)
class Training:
    optimizer: Literal["sgd", "adamw"]
    rate: float
    momentum: float
    # In one epoch of the timed run.
    batches: int
    loss: Literal["cross-entropy", "nll"] = "cross-entropy"


@dataclass(frozen=True)
class Case:
    title: str
    # A function of `networks`.
    network: str
    batch: int
    # The kernels are tuned on `targets` and `layers`, and not on `others`.
    group: Literal["targets", "others", "layers"]
    # The speed that it should have over PyTorch, eager and with CUDA graphs.
    targets: tuple[float | None, float | None] = (None, None)
    training: Training | None = None
    # Whether the network and its inputs are cut down, so that a software driver can run them.
    tiny: bool = False

    @property
    def has_images(self) -> bool:
        """Whether PyTorch has two layouts to choose from."""
        return self.network not in ("minilm", "text_classifier", "lstm", "product")

    def shrunk(self) -> "Case":
        training = self.training and replace(self.training, batches=CHECKED_BATCHES)
        return replace(self, batch=min(self.batch, 4), training=training, tiny=True)


CASES = {
    "train_lenet": Case(
        "Training LeNet, batch 64",
        "lenet",
        64,
        "targets",
        (5, 1.2),
        Training("sgd", 0.01, 0.5, batches=200, loss="nll"),
    ),
    "resnet50": Case("ResNet-50, batch 1", "resnet50", 1, "targets", (2, 1)),
    "mobilenet": Case("MobileNetV2, batch 1", "mobilenet_v2", 1, "targets", (2, 1)),
    "minilm": Case("MiniLM, batch 1", "minilm", 1, "targets", (2, 1)),
    "resnet50_64": Case("ResNet-50, batch 64", "resnet50", 64, "targets", (0.8, None)),
    "train_resnet18": Case(
        "Training ResNet-18, batch 64",
        "resnet18",
        64,
        "targets",
        (0.8, None),
        Training("sgd", 0.001, 0.9, batches=8),
    ),
    "product": Case("Product, 4096 x 4096 x 4096", "product", 4096, "layers"),
    "convolution": Case("3x3 convolution, 64 x 256 x 28 x 28", "convolution", 64, "layers"),
    "vit": Case("ViT-B/16, batch 1", "vit", 1, "others"),
    "mobilenet_64": Case("MobileNetV2, batch 64", "mobilenet_v2", 64, "others"),
    "minilm_64": Case("MiniLM, batch 64", "minilm", 64, "others"),
    "lstm": Case("LSTM, batch 16", "lstm", 16, "others"),
    "train_encoder": Case(
        "Training an encoder, batch 32",
        "text_classifier",
        32,
        "others",
        training=Training("adamw", 0.0001, 0, batches=8),
    ),
}
# The case whose start, and whose scaling on the CPU, are measured.
STANDARD = "resnet50"
