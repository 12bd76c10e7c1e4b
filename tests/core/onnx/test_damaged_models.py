"""A damaged model ends in a result or a message, in time and in memory, and never in a signal."""

import collections
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import damage
from support import ROOT, shared_data

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def written(text, *inputs):
    return lambda: (onnx.parser.parse_model(text).SerializeToString(), inputs)


def shared(name, *inputs):
    return lambda: (shared_data(name).read_bytes(), inputs)


BRANCHES = f"""
<ir_version: 8, opset_import: ["": 17]>
g (float[steps, 1, 2] x, bool fresh) => (float[steps, 2] y, int64[steps, 1] best)
<float[1, 8, 2] w = {{{", ".join(map(str, noise(16)))}}}, int64[2] flat = {{-1, 2}},
 int64[1] one = {{1}}>
{{
  states = If (fresh) <
    then_branch = a () => (float[steps, 1, 1, 2] s) {{ s = LSTM <hidden_size = 2> (x, w, w) }},
    else_branch = b () => (float[steps, 1, 1, 2] t) {{ t = Unsqueeze (x, one) }}>
  rows = Reshape (states, flat)
  y = Softmax <axis = 1> (rows)
  top, best = TopK <axis = -1> (y, one)
}}"""

# A model, its inputs, and how many copies the default run tries.
MODELS = {
    "cnn": (shared("models/mnist8_cntk.onnx", noise(1, 1, 28, 28)), 300),
    "branches": (written(BRANCHES, noise(3, 1, 2), np.array(True)), 400),
    "qdq": (shared("mlperf-tiny/kws.qdq.onnx", noise(1, 490)), 100),
    "qoperator": (shared("models/micro_kws_qoperator.onnx", noise(1, 1960)), 100),
    "detector": (shared("models/yunet_n_dynamic.onnx", noise(1, 3, 32, 32)), 30),
    "speech": (shared("models/silero_vad.onnx", noise(1, 576), noise(2, 1, 128), 16000), 30),
}


@pytest.mark.parametrize("times", [1, pytest.param(10, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", MODELS)
def test_damaged_copies(name, times, tmp_path):
    load, count = MODELS[name]
    file, inputs = load()
    path = tmp_path / "model.onnx"
    path.write_bytes(file)
    np.savez(path.with_suffix(".npz"), *inputs)
    first = 0 if times == 1 else count
    done = subprocess.run(
        [sys.executable, damage.__file__, path, str(first), str(first + times * count)],
        env={**os.environ, "PYTHONPATH": str(ROOT / "build/release/python")},
        capture_output=True,
        text=True,
        timeout=600 * times,
    )
    lines = done.stdout.strip().splitlines()
    assert done.returncode == 0, f"seed {lines[-1:]}, status {done.returncode}\n{done.stderr}"

    # The damage must be neither harmless nor so gross that nothing gets past the parser.
    endings = collections.Counter(line.split()[1] for line in lines)
    print(f"\n{name}: {dict(endings)}")
    assert endings.total() == times * count
    assert min(endings["unloaded"], endings["ran"]) >= endings.total() / 10
