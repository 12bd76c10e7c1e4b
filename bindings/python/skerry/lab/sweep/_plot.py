"""A scatter plot of accuracy against a cost. It is HTML, so its text keeps its size on a phone."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from skerry.lab.sweep._table import Record, cells_of

# A cost that spans more than this factor gets a logarithmic axis.
_WIDEST_LINEAR = 30
# Points within this many percent of each other, across and up, share a label.
_NEAR = (5, 7)
# The width and height of a letter, in percent of the narrowest plot.
_LETTER = (2.4, 6.5)


@dataclass(frozen=True)
class _Axis:
    ticks: list[float]
    scale: Callable[[float], float] = float

    def percent(self, value: float) -> float:
        low, high = self.scale(self.ticks[0]), self.scale(self.ticks[-1])
        return 100 * (self.scale(value) - low) / (high - low)


def _linear(low: float, high: float) -> _Axis:
    rough = (high - low) / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return _Axis([step * n for n in range(first, last + 1)])


def _cost_axis(costs: Sequence[float]) -> _Axis:
    low, high = min(costs), max(costs)
    if low <= 0 or high <= low * _WIDEST_LINEAR:
        return _linear(0, high * 1.05 or 1)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return _Axis([10.0**power for power in powers], math.log10)


def _accuracy_axis(accuracies: Sequence[float]) -> _Axis:
    margin = max((max(accuracies) - min(accuracies)) / 10, 0.005)
    return _linear(max(min(accuracies) - margin, 0), min(max(accuracies) + margin, 1))


def _kind(precision: str) -> str:
    return precision.replace(" ", "-")


def _labels(points: Mapping[tuple[float, float], list[str]]) -> Iterator[str]:
    """Each lies above or below its point, on the nearest line that has room."""
    taken: list[tuple[float, float, float]] = []
    for (x, y), numbers in points.items():
        text = ", ".join(numbers[::-1]) if len(numbers) <= 4 else f"{len(numbers)} rows"
        half = (len(text) + 1) * _LETTER[0] / 2
        middle = min(max(x, half), 104 - half)
        lines = [y + n * _LETTER[1] for n in (1, -1, 2, -2, 3)]
        blocked = [up for at, up, reach in taken if abs(at - middle) < reach + half]
        free = (line for line in lines if all(abs(line - up) > _LETTER[1] - 1 for up in blocked))
        taken.append((middle, next(free, lines[0]), half))
        yield f"<b style='left:{middle:.1f}%;bottom:{taken[-1][1]:.1f}%'>{text}</b>"


def plot(title: str, records: Sequence[Record], key: str, text: Callable[[float], str]) -> str:
    """Each record is a point that links to its row. `text` spells a value of `key`."""
    across = _cost_axis([record[key] for record in records])
    up = _accuracy_axis([record["top1"] for record in records])
    parts = [
        f"<p style='bottom:{up.percent(tick):.1f}%'><span>{100 * tick:.4g}%</span></p>"
        for tick in up.ticks
    ]
    for tick in across.ticks:
        number, _, unit = text(tick).partition(" ")
        label = f"{float(number):g} {unit}" if tick else "0"
        parts.append(f"<div style='left:{across.percent(tick):.1f}%'><span>{label}</span></div>")

    labels: dict[tuple[float, float], list[str]] = {}
    for record in sorted(records, key=lambda record: -record[key]):
        x, y = across.percent(record[key]), up.percent(record["top1"])
        tip = escape(" · ".join(filter(None, cells_of(record).values())))
        parts.append(
            f"<a href='#row-{record['row']}' class='{_kind(record['precision'])}' "
            f"style='left:{x:.1f}%;bottom:{y:.1f}%' title='{tip}'></a>"
        )
        near = (at for at in labels if abs(at[0] - x) < _NEAR[0] and abs(at[1] - y) < _NEAR[1])
        labels.setdefault(next(near, (x, y)), []).append(str(record["row"]))
    parts += _labels(labels)

    kinds = dict.fromkeys(record["precision"] for record in records)
    legend = "".join(f"<span><i class='{_kind(kind)}'></i>{kind}</span>" for kind in kinds)
    title += "" if across.scale is float else ", logarithmic"
    body = "\n".join(parts)
    return (
        f"<figure class='card chart'><figcaption><b>{title}</b>{legend}</figcaption>\n"
        f"<div class='scatter'>\n{body}\n</div></figure>\n"
    )
