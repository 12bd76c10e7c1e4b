"""Times the engines in alternating turns, and compares their outputs and their speed."""

import contextlib
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import BenchError
from bench.cases import Case
from bench.engines import Engine
from bench.worker import Worker

MIN_AGREEMENT_DB = 80.0


@dataclass
class Timing:
    """One engine's runs of one model."""

    engine: str
    version: str
    rounds_ms: list[list[float]] = field(default_factory=list)

    @property
    def round_medians_ms(self) -> list[float]:
        return [statistics.median(times) for times in self.rounds_ms]

    @property
    def median_ms(self) -> float:
        """Each round counts once, however many runs fitted into it."""
        return statistics.median(self.round_medians_ms)

    @property
    def spread(self) -> float:
        """The interquartile range of all runs, as a fraction of the median."""
        low, _, high = statistics.quantiles(time for times in self.rounds_ms for time in times)
        return (high - low) / self.median_ms


@dataclass
class Result:
    """The engines' runs of one model. With an `error`, it has no timings."""

    model: str
    timings: list[Timing] = field(default_factory=list)
    agreement_db: float = math.nan
    error: str | None = None

    @property
    def fastest_peer(self) -> Timing:
        return min(self.timings[1:], key=lambda timing: timing.median_ms)

    @property
    def ratio(self) -> float:
        """Skerry's speed over the fastest peer's. Above 1, Skerry is faster."""
        return self.fastest_peer.median_ms / self.timings[0].median_ms

    @property
    def round_ratios(self) -> list[float]:
        ours, theirs = self.timings[0].round_medians_ms, self.fastest_peer.round_medians_ms
        return [peer / skerry for skerry, peer in zip(ours, theirs, strict=True)]


def geometric_mean(results: Sequence[Result]) -> float | None:
    """None if any model failed, since a mean of the others would flatter Skerry."""
    if any(result.error for result in results):
        return None
    return statistics.geometric_mean(result.ratio for result in results)


def agreement_db(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """The signal-to-noise ratio of the worst output. NaNs and wrong shapes give minus infinity."""
    if [output.shape for output in actual] != [output.shape for output in expected]:
        return -math.inf
    worst = math.inf
    for ours, theirs in zip(actual, expected, strict=True):
        if np.array_equal(ours, theirs):
            continue
        reference = theirs.astype(np.float64)
        with np.errstate(all="ignore"):
            ratio = float(10 * np.log10(np.sum(reference**2) / np.sum((ours - reference) ** 2)))
        worst = min(worst, -math.inf if math.isnan(ratio) else ratio)
    return worst


def measure(
    case: Case, engines: Sequence[type[Engine]], threads: int, rounds: int, seconds: float
) -> Result:
    """Gives each engine `seconds` in all, and checks the last timed outputs of every turn."""
    result = Result(case.name, agreement_db=math.inf)
    try:
        with contextlib.ExitStack() as stack:
            workers = [
                stack.enter_context(contextlib.closing(Worker(engine, case, threads)))
                for engine in engines
            ]
            result.timings = [
                Timing(engine.name, worker.version)
                for engine, worker in zip(engines, workers, strict=True)
            ]
            for first in range(rounds):
                _run_round(workers, first, seconds / rounds, result)
    except BenchError as error:
        return Result(case.name, error=str(error))
    return result


def _run_round(workers: Sequence[Worker], first: int, seconds: float, result: Result) -> None:
    order = [(first + step) % len(workers) for step in range(len(workers))]
    turns = {index: workers[index].take_turn(seconds) for index in order}
    for index, timing in enumerate(result.timings):
        timing.rounds_ms.append(turns[index].times_ms)
        if index == 1:
            continue
        agreement = agreement_db(turns[index].outputs, turns[1].outputs)
        if agreement < MIN_AGREEMENT_DB:
            raise BenchError(
                f"{timing.engine} disagrees with {result.timings[1].engine}: "
                f"{agreement:.1f} dB, where {MIN_AGREEMENT_DB:.0f} are needed"
            )
        if index == 0:
            result.agreement_db = min(result.agreement_db, agreement)
