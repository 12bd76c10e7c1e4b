"""Paths and helpers that many test files share."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]

# The sanitizer run points this at its own build.
PROGRAM = Path(os.environ.get("SKERRY_PROGRAM", ROOT / "build/release/bin/skerry")).absolute()
ARM_PROGRAM = ROOT / "build/aarch64/bin/skerry"

DATA = Path(os.environ.get("SKERRY_TEST_DATA", ROOT.parent / "shared/data")).absolute()


def shared_data(name):
    """The path of a file or folder of test data. Skips the test if it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{path} is absent; set SKERRY_TEST_DATA to the folder of test data")
    return path


def run_skerry(*args, status=0, env=None, **options):
    """Runs the program, checks its exit status, and gives the finished process, with text output.

    With `status=None`, any of the program's own statuses will do, but a crash will not. `env` adds
    to the environment, and `options` go to `subprocess.run`.
    """
    # A sanitizer's report must not pass for the program's own status 1.
    sanitizers = {"ASAN_OPTIONS": "exitcode=70", "UBSAN_OPTIONS": "exitcode=70"}
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 600}
    done = subprocess.run(
        [PROGRAM, *map(str, args)],
        env={**os.environ, **sanitizers, **(env or {})},
        encoding="utf-8",
        check=False,
        **(defaults | options),
    )
    allowed = (0, 1, 2) if status is None else (status,)
    assert done.returncode in allowed, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def snr_db(actual, expected):
    """The power of `expected` over that of the difference, in decibels. Infinite if they agree."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    noise = np.sum(np.square(actual - expected))
    if noise == 0:
        return np.inf
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.sum(np.square(expected)) / noise))


def value_info(name, example, shape=None):
    """Declares a value like `example`: an array, or a list of arrays for a sequence."""
    if isinstance(example, list):
        element = helper.np_dtype_to_tensor_dtype(example[0].dtype)
        return helper.make_tensor_sequence_value_info(name, element, shape)
    example = np.asarray(example)
    element = helper.np_dtype_to_tensor_dtype(example.dtype)
    return helper.make_tensor_value_info(name, element, example.shape if shape is None else shape)


def make_model(nodes, feeds, initializers=None, *, outputs=None, shapes=None, opset=21):
    """A model of one graph. Give a session its `SerializeToString()`.

    `nodes` is one node or a list. `feeds` maps each input's name to an example, which gives its
    type and shape; `shapes` overrides some shapes, as in `{"x": ["batch", 3]}`. `outputs` holds
    names or ValueInfoProtos, by default the last node's outputs. ONNX infers their types.
    """
    nodes = [nodes] if isinstance(nodes, onnx.NodeProto) else list(nodes)
    if outputs is None:
        outputs = [name for name in nodes[-1].output if name]
    graph = helper.make_graph(
        nodes,
        "test",
        [value_info(name, value, (shapes or {}).get(name)) for name, value in feeds.items()],
        [onnx.ValueInfoProto(name=o) if isinstance(o, str) else o for o in outputs],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (initializers or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    # The oldest IR version that fits, since ONNX Runtime lags behind the newest. From version 4 on,
    # initializers need not be listed as inputs.
    ir_version = max(4, helper.find_min_ir_version_for(opsets))
    domains = sorted({node.domain for node in nodes} - {"", "ai.onnx"})
    opsets += [helper.make_opsetid(domain, 1) for domain in domains]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
    # Copy only the outputs' types, so that the model has no hints about the values in between.
    inferred = onnx.shape_inference.infer_shapes(model).graph
    known = {v.name: v for v in (*inferred.output, *inferred.input) if v.HasField("type")}
    for output in model.graph.output:
        if not output.HasField("type") and output.name in known:
            output.CopyFrom(known[output.name])
    return model
