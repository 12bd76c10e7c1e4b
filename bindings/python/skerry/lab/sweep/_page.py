"""A sweep's page. Figures of different kinds never share a plot."""

from collections.abc import Sequence
from functools import partial

from skerry._core import Page, scaled_text
from skerry.lab.sweep import _table
from skerry.lab.sweep._table import Record, bytes_text, cells_of, one_line, time_text

# In the order of `Ink`, so that a precision has the same colour and shape on every page.
_SERIES = ("fp32", "int8", "int16", "bf16", "mixed", "as given", "auto", "fp16", "tf32")
_SPELLINGS = {"latency_ms": time_text, "instructions": scaled_text, "memory_bytes": bytes_text}
# For each section, the key that tells a figure's kind, and for each kind its plot.
_SECTIONS = {
    ("Accuracy against latency", "timing"): {
        "measured": ("Measured latency", "latency_ms"),
        "estimated": ("Estimated latency, from a cost model", "latency_ms"),
        "instructions": ("Instructions under QEMU, not a time", "instructions"),
    },
    ("Accuracy against memory", "memory"): {
        "measured": ("Measured peak memory of the process", "memory_bytes"),
        "planned": ("RAM that the compiler planned", "memory_bytes"),
        "firmware": ("RAM of the firmware under QEMU", "memory_bytes"),
    },
}


def _figures(records: Sequence[Record]) -> list[tuple[str, str, str]]:
    done = [record for record in records if not record["error"]]
    items = []
    for title, column, key, kind, best in (
        ("Most accurate", "Top-1", "top1", None, max),
        ("Fastest measured", "Latency", "latency_ms", "timing", min),
        ("Least measured memory", "Memory", "memory_bytes", "memory", min),
    ):
        rows = [r for r in done if r[key] is not None and (not kind or r[kind] == "measured")]
        if rows:
            cells = cells_of(best(rows, key=lambda record: record[key]))
            words = filter(None, (cells[name] for name in ("Model", "Precision", "Target")))
            items.append((title, cells[column], f"row {cells['Row']}: {', '.join(words)}"))
    failed = len(records) - len(done)
    return [*items, ("Rows", str(len(records)), f"{failed} failed" if failed else "all done")]


def _tick_text(key: str, value: float) -> str:
    number, _, unit = _SPELLINGS[key](value).partition(" ")
    return f"{float(number):g} {unit}"


def _point(record: Record, key: str) -> tuple[float, float, int, str, str, str, str]:
    series, row = record["precision"], str(record["row"])
    tooltip = " · ".join(filter(None, cells_of(record).values()))
    return record[key], record["top1"], _SERIES.index(series), series, row, tooltip, f"row-{row}"


def page_text(name: str, records: Sequence[Record], notes: Sequence[str]) -> str:
    page = Page("Sweep", one_line(name))
    page.add_figures(_figures(records))
    judged = [record for record in records if record["top1"] is not None]
    for (heading, kind_key), kinds in _SECTIONS.items():
        charts = [
            (title, points, partial(_tick_text, key))
            for kind, (title, key) in kinds.items()
            if (points := [_point(record, key) for record in judged if record[kind_key] == kind])
        ]
        if charts:
            page.add_heading(heading)
            page.add_note(
                "Top-1 accuracy. The numbers are those of the rows; up and left is better.", False
            )
            page.add_scatters(charts)
    if any(record["timing"] == "emulated" for record in records):
        page.add_note("Times under an emulator say nothing of a board, and are not plotted.", False)

    table = _table.table_of(records)
    page.add_heading("Rows")
    page.add_table(
        [(title, title in _table.NUMERIC) for title in table[0]],
        [list(cells.values()) for cells in table],
        [bool(record["error"]) for record in records],
    )
    for reason in _table.failures(records):
        page.add_note(reason, True)
    for note in notes:
        page.add_note(one_line(note), False)
    return page.html()
