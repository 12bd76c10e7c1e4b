"""Results as a Markdown table and as JSON."""

import math
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.measure import Result, geometric_mean

LEGEND = """\
Times are medians, with the interquartile range in brackets. Speed is the fastest peer's time over
Skerry's, so above 1.00x Skerry is faster; its range is from the worst round to the best."""


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    cpu = facts.get("model name", platform.machine())
    if "cpu family" in facts:  # Virtual machines often hide the generation from the name.
        cpu += f" (family {facts['cpu family']}, model {facts['model']})"
    return {
        "cpu": cpu,
        "logical_cpus": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "skerry_isa": os.environ.get("SKERRY_ISA"),
    }


def versions(results: Sequence[Result]) -> dict[str, str]:
    return {timing.engine: timing.version for result in results for timing in result.timings}


class Table:
    """Gives one line at a time, so that each result can be shown as soon as it is known."""

    def __init__(self, models: Sequence[str], engines: Sequence[str]) -> None:
        self._titles = ["Model", *(f"{e}, ms" for e in engines), "Speed", "Range", "Agreement"]
        first = max(map(len, [*models, "Geometric mean"]))
        self._widths = [first, *[17] * len(engines), 6, 11, 9]

    def header(self) -> str:
        rules = ["-" * self._widths[0], *("-" * (width - 1) + ":" for width in self._widths[1:])]
        return f"{self._line(self._titles)}\n{self._line(rules)}"

    def row(self, result: Result) -> str:
        if result.error:
            return self._speed_alone(result.model, "failed")
        times = [f"{_three_digits(t.median_ms)} ({t.spread:3.0%})" for t in result.timings]
        extremes = f"{min(result.round_ratios):.2f}-{max(result.round_ratios):.2f}"
        agreement = "exact" if math.isinf(result.agreement_db) else f"{result.agreement_db:.0f} dB"
        return self._line([result.model, *times, f"{result.ratio:.2f}x", extremes, agreement])

    def footer(self, results: Sequence[Result]) -> str:
        mean = geometric_mean(results)
        return self._speed_alone("Geometric mean", "none" if mean is None else f"{mean:.2f}x")

    def _speed_alone(self, title: str, speed: str) -> str:
        return self._line([title, *[""] * (len(self._widths) - 4), speed, "", ""])

    def _line(self, cells: Sequence[str]) -> str:
        padded = [cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)]
        padded[0] = cells[0].ljust(self._widths[0])
        return f"| {' | '.join(padded)} |"


def _three_digits(value: float) -> str:
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def as_json(result: Result) -> dict[str, Any]:
    if result.error:
        return {"model": result.model, "error": result.error}
    return {
        "model": result.model,
        "ratio": result.ratio,
        "round_ratios": result.round_ratios,
        # JSON has no infinity, so null stands for outputs that are exactly equal.
        "agreement_db": None if math.isinf(result.agreement_db) else result.agreement_db,
        "engines": {
            timing.engine: {
                "median_ms": timing.median_ms,
                "spread": timing.spread,
                "round_medians_ms": timing.round_medians_ms,
                "runs": sum(map(len, timing.rounds_ms)),
            }
            for timing in result.timings
        },
    }
