"""Draws Skerry's speed over each peer as SVG: bars that leave 1x to either side, on a log scale."""

import math
from collections.abc import Sequence
from html import escape

from bench.results import Result, Timing

WIDTH, LEFT, RIGHT, TOP, ROW, GAP = 760, 330, 730, 100, 17, 14
# Each has a contrast of about 4 to 1 against both white and near black, as the page shows through.
INK, WIN, LOSS = "#767d87", "#2f7fdb", "#d4590b"


def draw(results: Sequence[Result], subtitle: str) -> str:
    ratios = [
        ratio
        for result in results
        for peer in result.peers
        if _gap(result, peer) is None
        for ratio in (result.ratio_over(peer), *result.round_ratios_over(peer))
    ]
    # The axis is symmetric, so that a loss is as long as a win by the same factor.
    octaves = max([1, *(math.ceil(abs(math.log2(ratio))) for ratio in ratios)])
    bottom = TOP + sum(ROW * len(result.peers) + GAP for result in results) - GAP
    middle = _x(1, octaves)
    parts = [
        _text(8, 22, "Skerry's speed over each peer", 'font-size="17" font-weight="600"'),
        _text(8, 42, f"{subtitle}. Thin lines span the rounds."),
        _text(middle - 10, 68, "← Skerry is slower", f'text-anchor="end" fill="{LOSS}"'),
        _text(middle + 10, 68, "Skerry is faster →", f'fill="{WIN}"'),
    ]
    for power in range(-octaves, octaves + 1):
        if power % math.ceil(octaves / 4) == 0:
            x = _x(2.0**power, octaves)
            parts.append(_line(x, TOP - 6, x, bottom + 4, 0.2 if power else 1))
            parts.append(_text(x, TOP - 12, f"{2.0**power:.3g}x", 'text-anchor="middle"'))
    y = TOP
    for result in results:
        parts.append(_text(8, y + 13, result.model, 'font-size="13" font-weight="600"'))
        for peer in result.peers:
            parts += _row(result, peer, y, octaves)
            y += ROW
        y += GAP
        if result is not results[-1]:
            parts.append(_line(8, y - GAP / 2, WIDTH - 8, y - GAP / 2, 0.2))
    size = f'width="{WIDTH}" height="{bottom + 12}" viewBox="0 0 {WIDTH} {bottom + 12}"'
    font = f'font-family="Inter, Helvetica, Arial, sans-serif" font-size="12" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, *parts, "</svg>\n"])


def _gap(result: Result, peer: Timing) -> str | None:
    """Why there is no bar."""
    if peer.failure:
        return "could not run it"
    return "Skerry failed or disagrees" if result.ours.fault else None


def _row(result: Result, peer: Timing, y: float, octaves: int) -> list[str]:
    name = _text(170, y + 13, peer.engine)
    middle = _x(1, octaves)
    if gap := _gap(result, peer):
        return [name, _text(middle + 6, y + 13, gap, 'font-style="italic"')]
    ratio, rounds = result.ratio_over(peer), result.round_ratios_over(peer)
    end, low, high = (_x(value, octaves) for value in (ratio, min(rounds), max(rounds)))
    colour = WIN if ratio >= 1 else LOSS
    box = f'x="{min(middle, end):.1f}" y="{y + 3}" width="{abs(end - middle):.1f}" height="11"'
    style = f'fill="{colour}" font-weight="600" text-anchor="end"'
    parts = [
        name,
        _text(LEFT - 24, y + 13, f"{ratio:.2f}x", style),
        f'<rect {box} fill="{colour}" fill-opacity="{0.3 if peer.fault else 0.8}"/>',
        _line(low, y + 8.5, high, y + 8.5, 1),
    ]
    if peer.fault:  # On the side that the bar leaves free.
        x, anchor = (middle - 6, "end") if ratio >= 1 else (middle + 6, "start")
        parts.append(
            _text(x, y + 13, "it disagrees", f'font-style="italic" text-anchor="{anchor}"')
        )
    return parts


def _x(ratio: float, octaves: int) -> float:
    return LEFT + (RIGHT - LEFT) * (1 + math.log2(ratio) / octaves) / 2


def _line(x1: float, y1: float, x2: float, y2: float, opacity: float) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="{INK}" stroke-opacity="{opacity}"/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(printable)}</text>'
