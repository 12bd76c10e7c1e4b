"""What the tests of the commands share."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios

import numpy as np
import onnx
from onnx import helper

from support import PROGRAM, make_model, run_skerry


def json_of(*args):
    """What a command prints with `--json`. Python's parser alone would let NaN through."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run_skerry(*args, "--json").stdout, parse_constant=refuse)


def save_model(folder, *args, **options):
    """Saves the result of `make_model`, and gives its path."""
    onnx.save(make_model(*args, **options), folder / "model.onnx")
    return folder / "model.onnx"


def save_array(folder, array, name="x"):
    np.save(folder / f"{name}.npy", array)
    return folder / f"{name}.npy"


def echo_model(folder, classes, batch="batch", dtype=np.float32):
    """A model whose scores are its input."""
    node = helper.make_node("Identity", ["x"], ["y"])
    x = np.zeros((1, classes), dtype)
    return save_model(folder, node, {"x": x}, shapes={"x": [batch, classes]})


def working_folder(folder):
    """Makes it, with a classifier `m.onnx` whose weights are external, `x.npy` and `y.npy`."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((600, 64)).astype(np.float32)
    weights = {"w": rng.standard_normal((64, 8)).astype(np.float32) / 8}
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    model = make_model(node, {"x": x}, weights, shapes={"x": ["batch", 64]})
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights.bin")
    save_array(folder, x)
    save_array(folder, x[:, :8].argmax(1), "y")
    return folder


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def peak_memory(*args):
    """The most bytes that a successful command had resident."""
    # A child's figure starts from its parent's, so a small parent has to stand in between.
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    # A sanitizer would hold on to freed memory.
    env = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
    command = [sys.executable, "-S", "-c", script, PROGRAM, *map(str, args)]
    return 1024 * int(subprocess.check_output(command, env=env))


def on_terminal(*args, columns=80, env=None):
    """All that a successful command writes to a terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | (env or {})
    command = [PROGRAM, *map(str, args)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        text = b""
        try:
            while piece := os.read(ours, 4096):
                text += piece
        except OSError:  # How Linux says that the other end is closed
            pass
    os.close(ours)
    assert process.returncode == 0, text
    return text.decode().replace("\r\n", "\n")
