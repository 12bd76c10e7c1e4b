"""Runs the node tests of the installed onnx in Skerry and in ONNX Runtime, and prints the counts.

PYTHONPATH=build/release/python python -m tools.node_tests [--list] [ENGINE...]
"""

import argparse
import importlib
import os
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.runner import Runner

Verdict = Literal["pass", "wrong", "refused"]


def node_tests() -> list[TestCase]:
    """ONNX computes them on the spot, which takes some seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)  # type: ignore[arg-type, unused-ignore]


def arrays(values: Sequence[Any]) -> list[Any]:
    return [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def compare(case: TestCase, expected: Sequence[Any], actual: Sequence[Any]) -> None:
    """ONNX's comparison, on whole items: its own loop lets a sequence be cut short."""
    assert len(actual) == len(expected), f"{len(actual)} values instead of {len(expected)}"
    for e, a in zip(arrays(expected), actual, strict=True):
        if e is None or a is None:
            assert e is a, "only one of the two is an empty optional"
        elif isinstance(e, list):
            assert isinstance(a, list), "a tensor instead of a sequence"
            compare(case, e, a)
        else:
            Runner.assert_similar_outputs([e], [a], case.rtol, case.atol)


def judge(
    case: TestCase, prepare: Callable[[Any], Any], refusal: type[Exception]
) -> tuple[Verdict, str]:
    """The verdict and its cause. An exception that is no `refusal` is passed on."""
    assert case.data_sets
    try:
        prepared = prepare(case.model)
        results = [prepared.run(arrays(inputs)) for inputs, _ in case.data_sets]
    except refusal as error:
        return "refused", str(error)
    try:
        for (_, expected), actual in zip(case.data_sets, results, strict=True):
            compare(case, expected, actual)
    except AssertionError as error:
        return "wrong", str(error)
    return "pass", ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("engines", nargs="*", default=["skerry", "onnxruntime"], metavar="ENGINE")
    parser.add_argument("--list", action="store_true", help="name each test that does not pass")
    arguments = parser.parse_args()
    # Lets ONNX Runtime try opsets that are newer than it is.
    os.environ.setdefault("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")

    cases = node_tests()
    print(f"onnx {onnx.__version__}: {len(cases)} node tests")
    for name in arguments.engines:
        engine, backend = map(importlib.import_module, (name, f"{name}.backend"))
        engine.set_default_logger_severity(4)
        counts: Counter[Verdict] = Counter()
        for case in cases:
            verdict, cause = judge(case, backend.prepare, getattr(engine, "Error", Exception))
            counts[verdict] += 1
            if arguments.list and verdict != "pass":
                print(f"  {verdict} {case.name}: {' '.join(cause.split())[:300]}")
        print(
            f"{name} {engine.__version__}: {counts['pass']} pass, {counts['wrong']} wrong, "
            f"{counts['refused']} refused"
        )


if __name__ == "__main__":
    main()
