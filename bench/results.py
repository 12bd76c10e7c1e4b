"""What was measured, and the ratios that follow from it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.agreement import FLOAT_NEEDS, Agreement


@dataclass
class Timing:
    """One engine's runs of one model. With a `failure`, it has none."""

    engine: str
    version: str = ""
    rounds_ms: list[list[float]] = field(default_factory=list)
    agreement: Agreement = field(default_factory=Agreement)
    needed: Agreement = FLOAT_NEEDS
    failure: str | None = None
    # Measured only at start-up, once a round.
    peak_megabytes: list[float] = field(default_factory=list)

    @property
    def round_medians_ms(self) -> list[float]:
        return [statistics.median(times) for times in self.rounds_ms]

    @property
    def median_ms(self) -> float:
        """Each round counts once, however many runs fitted into it."""
        return statistics.median(self.round_medians_ms)

    @property
    def median_megabytes(self) -> float:
        return statistics.median(self.peak_megabytes)

    @property
    def spread(self) -> float | None:
        """The interquartile range of all runs, as a fraction of the median."""
        runs = [time for times in self.rounds_ms for time in times]
        if len(runs) < 2:
            return None
        low, _, high = statistics.quantiles(runs, method="inclusive")
        return (high - low) / self.median_ms

    @property
    def fault(self) -> str | None:
        if self.failure:
            return f"{self.engine} failed: {self.failure}"
        shortfall = self.agreement.shortfall(self.needed)
        return shortfall and f"{self.engine} disagrees: {shortfall}"


@dataclass
class Result:
    """The engines' runs of one model."""

    model: str
    ours: Timing
    peers: list[Timing]
    # The names of the peers over the fastest of which the ratio is taken.
    rivals: Sequence[str]
    notes: list[str] = field(default_factory=list)

    @property
    def timings(self) -> list[Timing]:
        return [self.ours, *self.peers]

    @property
    def error(self) -> str | None:
        """Why there is no ratio."""
        if self.ours.fault:
            return self.ours.fault
        return None if self._timed_rivals else "no peer that the ratio is over could run it"

    @property
    def ratio(self) -> float:
        """Skerry's speed over the fastest rival's. Above 1, Skerry is faster."""
        return self.ratio_over(self._fastest_rival)

    @property
    def round_ratios(self) -> list[float]:
        return self.round_ratios_over(self._fastest_rival)

    @property
    def memory_ratio(self) -> float:
        """Skerry's peak over the lowest of a rival. Below 1, Skerry takes less."""
        return self.ours.median_megabytes / min(t.median_megabytes for t in self._timed_rivals)

    def ratio_over(self, peer: Timing) -> float:
        return peer.median_ms / self.ours.median_ms

    def round_ratios_over(self, peer: Timing) -> list[float]:
        pairs = zip(self.ours.round_medians_ms, peer.round_medians_ms, strict=True)
        return [theirs / ours for ours, theirs in pairs]

    @property
    def _timed_rivals(self) -> list[Timing]:
        # One that disagrees still counts, since leaving it out could only flatter Skerry.
        return [peer for peer in self.peers if peer.engine in self.rivals and not peer.failure]

    @property
    def _fastest_rival(self) -> Timing:
        return min(self._timed_rivals, key=lambda peer: peer.median_ms)


def geometric_mean(results: Sequence[Result]) -> float | None:
    """None if any model has no ratio, since a mean of the others would flatter Skerry."""
    if any(result.error for result in results):
        return None
    return statistics.geometric_mean(result.ratio for result in results)
