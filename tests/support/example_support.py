"""Runs the scripts of examples/, and reads the data that they write."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import skerry
from support import ROOT


def run_example(script, *arguments):
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / script, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(Path(skerry.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_idx(images, labels):
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    classes = np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)
    return pixels.reshape(-1, 28, 28), classes
