"""The test sets of MLPerf Tiny."""

import numpy as np
from PIL import Image

from support import shared_data


def samples_of(name):
    """With their classes, or for the autoencoder with None."""
    data = shared_data("mlperf-tiny")
    if name == "vww":
        rows = [line.split("\t") for line in (data / "vww_truth.tsv").read_text().splitlines()]
        images = np.stack([Image.open(data / "vww_images" / file) for file, _ in rows])
        planes = images[..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)
        return planes, np.array([int(label) for _, label in rows])
    truth = None if name == "autoencoder" else np.load(data / f"{name}_truth.npy")
    return np.load(data / f"{name}_samples.npz")["input_1"], truth
