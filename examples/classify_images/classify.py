"""Classifies photos with a pretrained ResNet-50, and prints the five likeliest labels of each."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import skerry

REPOSITORY = "timm/resnet50.a1_in1k"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skerry/classify_images"
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


def export(model: Path, labels: Path) -> None:
    """Downloads the network and saves it as ONNX, with its labels. Only this needs PyTorch."""
    import timm
    import torch

    print(f"Exporting {REPOSITORY} to {model}", file=sys.stderr)
    network = timm.create_model(f"hf-hub:{REPOSITORY}", pretrained=True).eval()
    descriptions = timm.data.ImageNetInfo().label_descriptions()
    model.parent.mkdir(parents=True, exist_ok=True)
    labels.write_text(json.dumps([text.split(",")[0] for text in descriptions], indent=0))
    # The model gets its name last, so that an interrupted export is not taken for a whole one.
    with tempfile.TemporaryDirectory(dir=model.parent) as folder:
        scratch = Path(folder) / model.name
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(
            network, example, scratch, input_names=["image"], external_data=False, verbose=False
        )
        scratch.replace(model)


def read_photo(path: Path) -> NDArray[np.float32]:
    """ImageNet's usual recipe: the short side to 256, then the middle 224x224, normalised."""
    with Image.open(path) as file:
        photo = ImageOps.exif_transpose(file).convert("RGB")
    width, height = (256 * side // min(photo.size) for side in photo.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    photo = photo.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(photo.crop((left, top, left + 224, top + 224)), np.float32) / 255
    return ((pixels - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)[np.newaxis]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path, metavar="PHOTO")
    parser.add_argument(
        "--folder", type=Path, default=CACHE, help="keeps the model (default: %(default)s)"
    )
    arguments = parser.parse_args()

    model, labels = arguments.folder / "resnet50.onnx", arguments.folder / "labels.json"
    if not (model.exists() and labels.exists()):
        export(model, labels)
    names = json.loads(labels.read_text())
    session = skerry.InferenceSession(model)

    for path in arguments.photos:
        try:
            image = read_photo(path)
        except OSError as error:
            sys.exit(f"error: cannot read {path} as a photo: {error}")
        logits = session.run(None, {"image": image})[0][0]
        odds = np.exp(logits - logits.max())
        print(path)
        for index in np.argsort(-logits)[:5]:
            print(f"  {odds[index] / odds.sum():6.1%}  {names[index]}")


if __name__ == "__main__":
    main()
