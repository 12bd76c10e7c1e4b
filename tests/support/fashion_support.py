"""Fashion-MNIST, from Debian's dataset-fashion-mnist, and a classifier that was trained on it."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest

from support import ROOT

FASHION_MODEL = ROOT / "tests/data/fashion.onnx"
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
IMAGES, TRUTH = FASHION / "t10k-images-idx3-ubyte.gz", FASHION / "t10k-labels-idx1-ubyte.gz"


def read_test_set():
    """The pixels, as 10000x28x28 bytes, and the classes. Skips the test if they are absent."""
    if not IMAGES.exists():
        pytest.skip(f"{IMAGES} is absent; install dataset-fashion-mnist")
    pixels = np.frombuffer(gzip.decompress(IMAGES.read_bytes()), np.uint8, offset=16)
    classes = np.frombuffer(gzip.decompress(TRUTH.read_bytes()), np.uint8, offset=8)
    return pixels.reshape(-1, 28, 28), classes
