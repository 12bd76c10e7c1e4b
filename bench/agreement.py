"""Whether an engine's outputs are right."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench.engine import Outputs

MIN_AGREEMENT_DB = 80.0
# One value that rounds the other way makes more do so in each later layer, so two right engines
# differ by about as much as each differs from the float model.
MIN_QUANTIZED_AGREEMENT_DB = 15.0
# The share of a quantized language model's next tokens that must be the reference's.
MIN_SAME_TOKENS = 0.9


def agreement_db(actual: Outputs, expected: Outputs) -> float:
    """The signal-to-noise ratio of the worst output. NaNs and wrong shapes give minus infinity."""
    if len(actual) != len(expected):
        return -math.inf
    return min(map(_output_db, actual, expected))


def _output_db(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape:
        return -math.inf
    if np.array_equal(actual, expected):
        return math.inf
    reference = expected.astype(np.float64)
    with np.errstate(all="ignore"):
        ratio = float(10 * np.log10(np.sum(reference**2) / np.sum((actual - reference) ** 2)))
    return -math.inf if math.isnan(ratio) else ratio


def same_share(actual: ArrayLike, expected: ArrayLike) -> float:
    """The share of decisions, such as next tokens, that are the expected ones."""
    same_shape = np.shape(actual) == np.shape(expected)
    return float(np.mean(np.equal(actual, expected))) if same_shape else 0.0


def channels_first(actual: Outputs, expected: Outputs) -> Outputs:
    """Moves the last axis to second place in each image whose shape is not the expected one."""
    shapes = [output.shape for output in expected]
    return [
        np.moveaxis(output, -1, 1)
        if output.ndim > 2 and [output.shape] != shapes[index : index + 1]
        else output
        for index, output in enumerate(actual)
    ]


def outvoted(reference: Outputs, ours: Outputs, witness: Outputs) -> dict[int, float]:
    """The outputs on which two engines agree with each other, and neither with the reference.

    Each one's index is mapped to our agreement with the reference.
    """
    if not len(reference) == len(ours) == len(witness):
        return {}
    return {
        index: _output_db(first, expected)
        for index, (expected, first, second) in enumerate(
            zip(reference, ours, witness, strict=True)
        )
        if _output_db(first, second) >= MIN_AGREEMENT_DB
        and max(_output_db(first, expected), _output_db(second, expected)) < MIN_AGREEMENT_DB
    }
