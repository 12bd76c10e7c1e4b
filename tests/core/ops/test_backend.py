"""`skerry.backend`, and ONNX's node tests through it."""

import subprocess
import sys
import tomllib
import unittest
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest
from onnx.helper import make_node

import skerry
from one_node import assert_same, floats
from skerry import backend
from support import make_model
from tools import operators
from tools.node_tests import compare, judge, node_tests

EXCEPTIONS = tomllib.loads(Path(__file__).with_name("node_test_exceptions.toml").read_text())
LISTED = {
    name: (verdict, group)
    for verdict, groups in EXCEPTIONS.items()
    for group in groups
    for name in group["tests"]
}
GPU_SAMPLES = 40

A, B = floats(5, 7), floats(1, 2)
SUBTRACT = make_node("Sub", ["a", "b"], ["y"])


@pytest.fixture(scope="module")
def cases():
    return node_tests()


def test_node_tests_pass_unless_listed(cases, isa):
    listed = dict(LISTED)
    faults = []
    for case in cases:
        verdict, cause = judge(case, backend.prepare, skerry.Error)
        expected, group = listed.pop(case.name, ("pass", {}))
        if verdict == "pass":
            if group and not group.get("by_chance"):
                faults.append(f"{case.name} passes; take it off the list")
        elif verdict != expected or group.get("message", "") not in cause:
            faults.append(f"{case.name}, {verdict}: {cause}")
    faults += [f"{name} is listed, but ONNX has no such test" for name in listed]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "sample", [pytest.param(i, marks=[pytest.mark.full] * (i > 0)) for i in range(GPU_SAMPLES)]
)
def test_node_tests_pass_on_the_gpu_unless_listed(cases, sample):
    faults = []
    for case in cases[sample::GPU_SAMPLES]:
        verdict, cause = judge(case, partial(backend.prepare, backend="vulkan"), skerry.Error)
        expected, group = LISTED.get(case.name, ("pass", {}))
        if verdict != "pass" and (verdict != expected or group.get("message", "") not in cause):
            faults.append(f"{case.name}, {verdict}: {cause}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "actual", [[[A]], [[A, B * 1.01]], [[A, B.astype(float)]], [[A, B[None]]], [None], [A], []]
)
def test_the_comparison_notices_a_wrong_sequence(cases, actual):
    compare(cases[0], [[A, B]], [[A, B]])
    with pytest.raises(AssertionError):
        compare(cases[0], [[A, B]], actual)


@pytest.mark.usefixtures("cases")
def test_onnx_s_own_runner_takes_the_module():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = onnx.backend.test.BackendTest(backend).tests
    names = ["test_add_cpu", "test_single_relu_model_cpu", "test_add_cuda"]
    result = unittest.TestSuite(map(tests, names)).run(unittest.TestResult())
    assert (result.errors, result.failures) == ([], [])
    assert [test.id().rpartition(".")[2] for test, _ in result.skipped] == ["test_add_cuda"]


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}])
def test_each_way_to_run(inputs, tmp_path):
    model = make_model(SUBTRACT, {"a": A, "b": B})
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    session = skerry.InferenceSession(path)
    for source in (model, path, path.read_bytes(), session, backend.prepare(model)):
        assert_same(backend.run_model(source, inputs, intra_op_num_threads=2)[0], A - B)
    assert_same(backend.run_node(SUBTRACT, inputs)[0], A - B)


def test_run_node_with_an_opset_a_gap_or_a_sequence():
    x = np.zeros((1, 2, 2), np.float32)
    softmax = make_node("Softmax", ["x"], ["y"])
    assert_same(backend.run_node(softmax, x)[0], x + 0.5)
    assert_same(backend.run_node(softmax, x, opset_version=11)[0], x + 0.25)
    clip = make_node("Clip", ["x", "", "high"], ["y"])
    assert_same(backend.run_node(clip, [A, np.float32(6)])[0], floats(5, 6))
    join = make_node("ConcatFromSequence", ["x"], ["y"], axis=0)
    assert_same(backend.run_node(join, [[A, B]])[0], floats(5, 7, 1, 2))


def test_wrong_arguments():
    with pytest.raises(skerry.Error, match="no device 'CUDA'"):
        backend.run_node(SUBTRACT, [A, B], "CUDA")
    with pytest.raises(skerry.Error, match=r"got 1 inputs; pass one for each of \['a', 'b'\]"):
        backend.run_node(SUBTRACT, [A])
    with pytest.raises(skerry.Error, match="does not support: Frob"):
        backend.run_node(make_node("Frob", ["x"], ["y"]), [A])


def test_the_package_does_not_import_onnx():
    script = "import sys, skerry; sys.exit('onnx' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(skerry.__file__).parents[1])
    assert done.returncode == 0


def test_the_page_of_operators_is_current():
    assert operators.PAGE.read_text() == operators.page(), "run: python -m tools.operators"
