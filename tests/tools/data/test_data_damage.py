"""Randomly damaged files end in a result or a message, never in a signal."""

import io
import random

import numpy as np
import pytest
from PIL import Image

from data_support import Probe, idx_bytes, numbers
from support import run_skerry

PIXELS = numbers(8, 8, 3, dtype="u1")
WRITERS = {
    "x.npy": lambda file: np.save(file, np.asfortranarray(PIXELS)),
    "x.npz": lambda file: np.savez_compressed(file, x=PIXELS, y=PIXELS[0]),
    "x.idx": lambda file: file.write(idx_bytes(PIXELS[None])),
    "x.jpg": lambda file: Image.fromarray(PIXELS).save(file, "JPEG", progressive=True),
    "x.png": lambda file: Image.fromarray(PIXELS).save(file, "PNG"),
    "x.bmp": lambda file: Image.fromarray(PIXELS).convert("1").save(file, "BMP"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files(tmp_path, name):
    file = io.BytesIO()
    WRITERS[name](file)
    model = Probe(tmp_path, [1, 8, 8, 3], metadata={"skerry.image.scale": "1"}).model
    chance = random.Random(name)
    for _ in range(40):
        damaged = bytearray(file.getvalue())
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / name).write_bytes(damaged)
        done = run_skerry("run", model, tmp_path / name, status=None, timeout=60)
        assert done.returncode == 0 or name in done.stderr
