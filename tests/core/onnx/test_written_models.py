"""The plug-in that checks every ONNX file that Skerry writes in a test."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import skerry
from cli_support import save_array, save_model
from skerry.quantization import quant_pre_process
from support import run_skerry
from written_models import WATCH

X = np.random.default_rng(0).standard_normal((8, 4), np.float32)


@pytest.fixture
def source(tmp_path):
    nodes = [make_node("MatMul", ["x", "w"], ["h"]), make_node("Tanh", ["h"], ["y"])]
    return save_model(tmp_path, nodes, {"x": X}, {"w": X.T}, shapes={"x": ["batch", 4]})


def test_it_finds_what_skerry_wrote_even_if_that_is_replaced(source, tmp_path):
    out = tmp_path / "deep/out.onnx"
    run_skerry("quantize", source, "--samples", save_array(tmp_path, X), "-o", out)
    quantized = out.read_bytes()
    out.write_bytes(quantized[:-9])
    quant_pre_process(source, tmp_path / "plain.onnx")
    skerry.compile(source, "tda4vm", tmp_path / "folder", X, bits=16)
    found = {file.path.name: file for file in WATCH.take()}
    assert found.keys() == {"out.onnx", "plain.onnx", "model.qdq.onnx", "model.float.onnx"}
    assert found["out.onnx"].model == quantized
    assert all(file.sources == [source.read_bytes()] for file in found.values())
    assert [name for name, file in found.items() if file.for_tidl] == ["model.float.onnx"]


@pytest.mark.parametrize("source_is_sound", [True, False])
def test_a_fault_is_excused_only_by_the_source(source, tmp_path, source_is_sound):
    quant_pre_process(source, tmp_path / "plain.onnx")
    WATCH.take()
    if not source_is_sound:
        model = onnx.load(source)
        model.graph.node[1].op_type = "Tahn"
        onnx.save(model, source)
    # Another program stands in for a Skerry that misspells an operator.
    script = "LC_ALL=C sed s/Tanh/Tahn/g plain.onnx > spoiled.onnx; :"
    subprocess.run(["sh", "-c", script, source], cwd=tmp_path, check=True)
    (spoiled,) = WATCH.take()
    assert len(list(spoiled.faults(full=False))) == (2 if source_is_sound else 0)
