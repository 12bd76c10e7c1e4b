"""Whether an engine's outputs are right."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench.engine import Outputs

MIN_AGREEMENT_DB = 80.0
# One value that rounds the other way makes more do so in each later layer, so two right engines
# differ by about as much as each differs from the float model.
MIN_QUANTIZED_AGREEMENT_DB = 15.0
# The share of a quantized model's classes or next tokens that must be the reference's.
MIN_SAME_DECISIONS = 0.9
# A chaotic model magnifies each rounding, so no fixed limit suits it. An engine may then be this
# share as far from the reference as the float model is, which is half of that error's power.
MOST_OF_QUANTIZATION_ERROR = 0.7


@dataclass(frozen=True)
class Agreement:
    """How close outputs are to the expected ones, or how close they must be."""

    db: float = math.inf
    # The share of next tokens, or of pixels' classes, that are the same. None if there are none.
    decisions: float | None = None

    @classmethod
    def of(cls, actual: Outputs, expected: Outputs, class_axis: int | None) -> "Agreement":
        db = agreement_db(actual, expected)
        if class_axis is None or db == -math.inf:
            return cls(db)
        return cls(db, same_share(actual[0].argmax(class_axis), expected[0].argmax(class_axis)))

    def __str__(self) -> str:
        text = {math.inf: "exact", -math.inf: "none"}.get(self.db, f"{self.db:.0f} dB")
        return text if self.decisions is None else f"{text}, {self.decisions:.0%}"

    def worst(self, other: "Agreement") -> "Agreement":
        shares = [share for share in (self.decisions, other.decisions) if share is not None]
        return Agreement(min(self.db, other.db), min(shares, default=None))

    def shortfall(self, needed: "Agreement") -> str | None:
        if self.db == -math.inf:
            return "an output has the wrong shape, or is not finite"
        if self.db < needed.db:
            return f"{self.db:.1f} dB, where {needed.db:.0f} are needed"
        if self.decisions is not None and self.decisions < (needed.decisions or 0):
            same = f"{self.decisions:.0%} of the same decisions"
            return f"{same}, where {needed.decisions:.0%} are needed"
        return None


FLOAT_NEEDS = Agreement(MIN_AGREEMENT_DB)
QUANTIZED_NEEDS = Agreement(MIN_QUANTIZED_AGREEMENT_DB, MIN_SAME_DECISIONS)


def chaotic_needs(of_float_model: Agreement) -> Agreement:
    """What a quantized model needs, if its float model agrees with the reference only that well."""
    if of_float_model.db <= 0:  # Then it is no yardstick: outputs of zero would be as close.
        return QUANTIZED_NEEDS
    db = of_float_model.db - 20 * math.log10(MOST_OF_QUANTIZATION_ERROR)
    same = of_float_model.decisions
    decisions = None if same is None else 1 - MOST_OF_QUANTIZATION_ERROR * (1 - same)
    return QUANTIZED_NEEDS.worst(Agreement(db, decisions))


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
