"""A sweep's page. Figures of different kinds never share a plot."""

from collections.abc import Sequence
from html import escape

from skerry._core import page_style
from skerry.lab.sweep._plot import plot
from skerry.lab.sweep._table import (
    NUMERIC,
    Record,
    bytes_text,
    cells_of,
    count_text,
    failures,
    one_line,
    table_of,
    time_text,
)

# What a sweep adds to the style of the commands' reports.
_STYLE = """
.beside { grid-template-columns: repeat(auto-fit, minmax(min(100%, 360px), 1fr)); }
.figures dd { overflow-wrap: anywhere; }
td:not(.right) { min-width: 10ch; white-space: normal; overflow-wrap: anywhere; }
.right:first-child { width: 1%; }
@media (max-width: 760px) {
  /* A row folds into two lines: what it is, and its figures. */
  table, thead, tbody { display: block; font-size: 12px; }
  tr { display: flex; flex-wrap: wrap; gap: 0 8px; padding: 6px 10px; }
  tr::before { content: ''; order: 1; flex-basis: 100%; }
  tr :is(th, td):nth-child(n) { padding: 0; overflow-wrap: anywhere; }
  td:empty:not(.right) { display: none; }
  .right:first-child { width: auto; font-weight: 650; }
  .right:not(:first-child) { order: 2; flex: 5; white-space: normal; }
  :not(.right) + .right:not(:first-child) { flex: 2; }
}
.chart span { white-space: nowrap; }
.chart figcaption b { flex-basis: 100%; }
.scatter { position: relative; height: 230px; margin: 22px 16px 26px 42px; }
.scatter * { position: absolute; }
.scatter p { width: 100%; margin: 0; border-top: 1px solid var(--line); }
.scatter p span { right: calc(100% + 8px); top: -10px; }
.scatter div { height: 100%; border-left: 1px solid var(--line); }
.scatter div span { top: calc(100% + 5px); transform: translateX(-50%); }
.scatter a { width: 12px; height: 12px; margin: -6px; border: 1px solid var(--card); }
.scatter a:is(:hover, :focus) { outline: 2px solid var(--ink); z-index: 1; }
.scatter b { translate: -50% 50%; font-weight: 500; white-space: nowrap; pointer-events: none; }
.fp32 { background: var(--accent); border-radius: 50%; }
.bf16 { background: #9467d0; border-radius: 50% 50% 0 0; }
.int8 { background: var(--heat); }
.int16 { background: #2fa584; transform: rotate(45deg); }
.mixed { background: #d45d9b; border-radius: 50% 0; }
.as-given { background: var(--wire); border-radius: 25%; }
"""

_SPELLINGS = {"latency_ms": time_text, "instructions": count_text, "memory_bytes": bytes_text}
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


def _note(text: str, tone: str = "") -> str:
    return f"<p class='note {tone}'>{escape(one_line(text))}</p>\n"


def _figures(records: Sequence[Record]) -> str:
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
    items.append(("Rows", str(len(records)), f"{failed} failed" if failed else "all done"))
    item = "<div><dt>{}</dt><dd>{}</dd><dd>{}</dd></div>\n"
    return f"<dl class='figures'>\n{''.join(item.format(*map(escape, i)) for i in items)}</dl>\n"


def _plots(records: Sequence[Record]) -> str:
    judged = [record for record in records if record["top1"] is not None]
    body = ""
    for (heading, kind_key), kinds in _SECTIONS.items():
        plots = [
            plot(title, points, key, _SPELLINGS[key])
            for kind, (title, key) in kinds.items()
            if (points := [record for record in judged if record[kind_key] == kind])
        ]
        if plots:
            body += f"<h2>{heading}</h2>\n"
            body += _note(
                "Top-1 accuracy. The numbers are those of the rows; up and left is better."
            )
            body += f"<div class='beside'>\n{''.join(plots)}</div>\n"
    if any(record["timing"] == "emulated" for record in records):
        body += _note("Times under an emulator say nothing of a board, and are not plotted.")
    return body


def _table(records: Sequence[Record]) -> str:
    def line(tag: str, cells: dict[str, str]) -> str:
        starts = {True: f"<{tag} class='right'>", False: f"<{tag}>"}
        return "".join(f"{starts[t in NUMERIC]}{escape(cells[t])}</{tag}>" for t in cells)

    table = table_of(records)
    rows = "".join(
        f"<tr id='row-{record['row']}' class='{'error' if record['error'] else ''}'>"
        f"{line('td', cells)}</tr>\n"
        for record, cells in zip(records, table, strict=True)
    )
    heading = line("th", {title: title for title in table[0]})
    return (
        f"<h2>Rows</h2>\n<div class='card'><table><thead><tr>{heading}</tr></thead>\n"
        f"<tbody>\n{rows}</tbody></table></div>\n"
    )


def page_text(name: str, records: Sequence[Record], notes: Sequence[str]) -> str:
    title = escape(one_line(name))
    remarks = [*(_note(reason, "error") for reason in failures(records)), *map(_note, notes)]
    return f"""<!DOCTYPE html>
<html lang='en'>
<head>
<meta charset='utf-8'/>
<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'"/>
<meta name='viewport' content='width=device-width, initial-scale=1'/>
<title>{title} · Sweep</title>
<style>{page_style()}{_STYLE}</style>
</head>
<body>
<header><div><p>Skerry · Sweep</p><h1>{title}</h1></div></header>
<main>
{_figures(records)}{_plots(records)}{_table(records)}{"".join(remarks)}</main>
</body>
</html>
"""
