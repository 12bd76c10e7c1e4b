"""Results as a Markdown table and as JSON."""

import datetime
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from bench.common.machine import machine
from bench.measure import Setup
from bench.results import Result, Timing, geometric_mean

LEGEND = """\
Times are medians, with the interquartile range in brackets; the lowest is bold. Speed is the peer's
time over Skerry's, so above 1.00x Skerry is faster; its range spans the rounds."""

MAX_NOTE_LENGTH = 300


def versions(results: Sequence[Result]) -> dict[str, str]:
    return {t.engine: t.version for result in results for t in result.timings if t.version}


def provenance(command: str, engine_versions: Mapping[str, str]) -> str:
    facts = machine()
    engines = ", ".join(f"{name} {version}" for name, version in engine_versions.items())
    today = datetime.datetime.now(datetime.UTC).date()
    caps = "".join(f"{name}={value} " for name, value in facts["inherited_caps"].items())
    where = "{cpu}, {logical_cpus} logical CPUs, {system}".format(**facts)
    return f"Measured on {today} by `{caps}{command}`\non {where}.\n{engines}."


def as_text(text: str) -> str:
    """One line that neither Markdown, HTML nor a terminal will act on."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)


class GrowingTable:
    """A table of any cells, which is printed as it grows. The first `labels` columns align left."""

    def __init__(self, titles: Sequence[str], labels: int = 1) -> None:
        self._columns = len(titles)
        self._lines: list[str] = []
        self.add(titles)
        self.add(["---"] * labels + ["--:"] * (len(titles) - labels))

    def add(self, cells: Sequence[str]) -> None:
        self._lines.append(f"| {' | '.join([*cells, *[''] * (self._columns - len(cells))])} |")
        print(self._lines[-1], flush=True)

    def finish(self, command: Sequence[str], engine_versions: Mapping[str, str]) -> str:
        """Gives the whole table, and under it how it was measured."""
        footer = provenance(shlex.join(command), engine_versions)
        print(f"\n{footer}")
        return "\n".join([*self._lines, "", footer])


class Table:
    """Gives one line at a time, so that each result can be shown as soon as it is known."""

    def __init__(self, models: Sequence[str], setup: Setup) -> None:
        self._setup = setup
        names = [engine.name for engine in setup.engines]
        first = max(len(as_text(name)) for name in [*models, "Geometric mean"])
        columns = [("Model", first), ("Speed", 6), ("Range", 9)]
        columns += [(f"{name}, ms", 15) for name in names]
        columns += [("Memory", 0)] * setup.startup
        columns += [(f"{name}, peak MB", 0) for name in names if setup.startup]
        columns += [("Agreement", 0)]
        self._titles = [title for title, _ in columns]
        self._widths = [max(len(title), width) for title, width in columns]

    def header(self) -> str:
        *rest, last = self._setup.rivals
        rivals = f"the fast{'er' if len(rest) == 1 else 'est'} of {', '.join(rest)} and " * bool(
            rest
        )
        rules = ["-" * self._widths[0], *("-" * (width - 1) + ":" for width in self._widths[1:])]
        caption = f"At {self._setup}. Speed is over {rivals}{last}."
        return f"{caption}\n\n{self._line(self._titles)}\n{self._line(rules)}"

    def row(self, result: Result) -> str:
        cells = [as_text(result.model), *ratio_cells(result)]
        lowest = min((t.median_ms for t in result.timings if not t.failure), default=0.0)
        cells += [_time_cell(timing, lowest) for timing in result.timings]
        if self._setup.startup:
            cells.append("none" if result.error else f"{result.memory_ratio:.2f}x")
            cells += [
                f"{t.median_megabytes:.0f}" if t.peak_megabytes else "" for t in result.timings
            ]
        if not result.ours.failure:
            cells.append(str(result.ours.agreement))
        return self._line(cells)

    def footer(self, results: Sequence[Result]) -> str:
        """The mean, then the reason for each gap in the table."""
        mean = geometric_mean(results)
        text = self._line(["Geometric mean", "none" if mean is None else f"{mean:.2f}x"])
        notes = [
            f"- {as_text(result.model)}: {as_text(note).rstrip('.')}."
            for result in results
            for note in [*(_shortened(t.fault) for t in result.timings if t.fault), *result.notes]
        ]
        return "\n".join([text, "", *notes]).rstrip()

    def _line(self, cells: Sequence[str]) -> str:
        cells = [*cells, *[""] * (len(self._widths) - len(cells))]
        padded = [cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)]
        padded[0] = cells[0].ljust(self._widths[0])
        return f"| {' | '.join(padded)} |"


def ratio_cells(result: Result) -> list[str]:
    """The speed, and its range over the rounds."""
    if result.error:
        return ["none", ""]
    ratios = result.round_ratios
    return [f"{result.ratio:.2f}x", f"{min(ratios):.2f}-{max(ratios):.2f}"]


def three_digits(number: float) -> str:
    return f"{number:.{max(0, 2 - math.floor(math.log10(number)))}f}"


def _time_cell(timing: Timing, lowest: float) -> str:
    if timing.failure:
        return "failed"
    median = timing.median_ms
    text = three_digits(median)
    text = f"**{text}**" if median == lowest else text
    text += "" if timing.spread is None else f" ({timing.spread:.0%})"
    return f"{text}, disagrees" if timing.fault else text


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_NOTE_LENGTH else text[:MAX_NOTE_LENGTH] + "…"


def as_json(setup: Setup, results: Sequence[Result]) -> dict[str, Any]:
    return {
        "batch": setup.batch,
        "threads": setup.threads,
        "isa": setup.isa,
        "startup": setup.startup,
        "ratio_over": setup.rivals,
        "geometric_mean": geometric_mean(results),
        "results": [_result_json(result) for result in results],
    }


def _result_json(result: Result) -> dict[str, Any]:
    engines = {timing.engine: _timing_json(timing) for timing in result.timings}
    known = {"model": result.model, "engines": engines, "notes": result.notes}
    if result.error:
        return known | {"error": result.error}
    return known | {"ratio": result.ratio, "round_ratios": result.round_ratios}


def _timing_json(timing: Timing) -> dict[str, Any]:
    fault = {"error": timing.fault} if timing.fault else {}
    if timing.failure:
        return fault
    return fault | {
        "median_ms": timing.median_ms,
        "spread": timing.spread,
        "round_medians_ms": timing.round_medians_ms,
        "runs": sum(map(len, timing.rounds_ms)),
        # JSON has no infinity, so without an error, null stands for outputs that are equal.
        "agreement_db": None if math.isinf(timing.agreement.db) else timing.agreement.db,
        **({} if (same := timing.agreement.decisions) is None else {"same_decisions": same}),
        **({"peak_megabytes": timing.peak_megabytes} if timing.peak_megabytes else {}),
    }
