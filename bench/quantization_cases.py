"""The pretrained models on which quantizers are compared, and their photos."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import models, shared

Array = NDArray[np.float32]
DATA = shared.path("any").parents[1]


def _pixels(path: Path, width: int, height: int, *, crop: bool = False) -> Array:
    """Red, green and blue planes, from 0 to 255."""
    image = Image.open(path).convert("RGB")
    if crop:
        left, top = (image.width - width) // 2, (image.height - height) // 2
        image = image.crop((left, top, left + width, top + height))
    else:
        image = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(image, np.float32).transpose(2, 0, 1)


def _imagenet(path: Path) -> Array:
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return np.asarray((_pixels(path, 224, 224, crop=True) / 255 - mean) / deviation, np.float32)


@dataclass(frozen=True)
class Case:
    name: str
    locate: Callable[[str], Path]
    prepare: Callable[[Path], Array]
    samples: int = 100

    @property
    def is_imagenet(self) -> bool:
        return self.prepare is _imagenet

    def photos(self) -> tuple[list[Path], list[Path]]:
        """Those for calibration, and those held out."""
        if self.name == "vww":
            photos = sorted((DATA / "mlperf-tiny/vww_images").iterdir())
            return photos[: self.samples], photos[self.samples :]
        calibration = sorted((DATA / "imagenet/calibration").iterdir())
        return calibration[:: 100 // self.samples], sorted((DATA / "imagenet/eval").iterdir())

    def batch(self, photo: Path) -> Array:
        return np.ascontiguousarray(self.prepare(photo)[None], np.float32)


CASES = {
    case.name: case
    for case in (
        Case(
            "vww",
            lambda name: DATA / f"mlperf-tiny/{name}.onnx",
            lambda photo: _pixels(photo, 96, 96)[::-1] / np.float32(255),
        ),
        Case("ppocr_cls_v2", shared.path, lambda photo: _pixels(photo, 192, 48)[::-1] / 127.5 - 1),
        Case("yunet_n_dynamic", shared.path, lambda photo: _pixels(photo, 320, 256)[::-1]),
        Case("yolox_nano", shared.path, lambda photo: _pixels(photo, 416, 416)[::-1], samples=50),
        Case("resnet18", models.model_path, _imagenet),
        Case("resnet50", models.model_path, _imagenet),
    )
}
