"""A sweep's figures: one record a row, and the same as CSV and as the cells of a table."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skerry import _core
from skerry._messages import printable, table
from skerry.lab.sweep._file import NO_TARGET, ROUNDED
from skerry.lab.sweep._plan import Row, Step, value_text

Record = dict[str, Any]

_FIGURES = "top1 top5 loss samples latency_ms instructions timing memory_bytes memory flash_bytes"
_CAVEATS = {kind: f" ({kind})" for kind in ("estimated", "emulated", "planned", "firmware")}


@dataclass(frozen=True)
class Outcome:
    """Of a step: its JSON, or else the reason for its failure."""

    job: int | None = None
    result: Record | None = None
    error: str | None = None
    model: str | None = None  # What it made, as a path from the sweep's folder


def record_of(number: int, row: Row, outcomes: Mapping[Step, Outcome]) -> Record:
    ran = {verb: outcomes[step] for verb, step in row.steps.items()}
    results = {verb: outcome.result for verb, outcome in ran.items() if outcome.result is not None}
    errors = [outcome.error for outcome in ran.values() if outcome.error]
    made = [outcome.model for outcome in ran.values() if outcome.model]
    record: Record = {
        "row": number,
        "model": row.model,
        "precision": row.precision,
        "target": None if row.target == NO_TARGET else row.target,
        "device": row.device,
        "settings": row.settings,
        "state": "failed" if errors else "done",
        **dict.fromkeys([*_FIGURES.split(), "cpu", "train_seconds"]),
        "path": made[-1] if made and not errors else None,
        "error": errors[0] if errors else None,
        "gpu": None,
        "jobs": {verb: outcome.job for verb, outcome in ran.items() if outcome.job is not None},
    }
    if (trained := results.get("train")) and not _is_emulated(trained):
        record["train_seconds"] = sum(epoch["train_seconds"] for epoch in trained["epochs"])
    if judged := results.get("eval"):
        record |= {key: judged[key] for key in ("top1", "top5", "loss", "samples")}
    if compiled := results.get("compile"):
        record |= {"memory_bytes": compiled["sram_size"], "memory": "planned"}
        record["flash_bytes"] = compiled["flash_size"]
        if compiled.get("estimate"):
            record |= {"latency_ms": compiled["estimate"]["ms"], "timing": "estimated"}
    if timed := results.get("bench"):
        record["memory_bytes"] = timed["peak_memory_bytes"]
        if "instructions" in timed:
            record |= {key: timed[key] for key in ("instructions", "flash_bytes")}
            record |= {"timing": "instructions", "memory": "firmware"}
        else:
            kind = "emulated" if _is_emulated(timed) else "measured"
            record |= {"latency_ms": timed["latency_ms"]["median"], "cpu": timed["cpu"]}
            record |= {"timing": kind, "memory": kind, "gpu": (timed.get("gpu") or {}).get("name")}
    return record


def _is_emulated(result: Record) -> bool:
    """Under QEMU, or on a GPU that is a software driver."""
    return any((result.get(part) or {}).get("emulated") for part in ("board", "gpu"))


def precision_notes(rows: Sequence[Row], outcomes: Mapping[Step, Outcome]) -> Iterator[str]:
    """A sentence for each row whose back end had no units for its precision."""
    for number, row in enumerate(rows, 1):
        timed = outcomes[row.steps["bench"]].result if row.precision in ROUNDED else None
        if timed and (used := timed["precision"]) != row.precision:
            yield f"Row {number} ran in {used}, since its back end lacks {row.precision}."


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def csv_text(records: Sequence[Record]) -> str:
    def cell(value: Any) -> Any:
        if not isinstance(value, str | bool):
            return value
        # A spreadsheet would run such text as a formula.
        text = one_line(value_text(value))
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    varied = list(dict.fromkeys(key for record in records for key in record["settings"]))
    plain = [key for key in records[0] if key not in ("settings", "jobs")]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*plain, *(f"settings.{key}" for key in varied)])
    for record in records:
        values = [*(record[key] for key in plain), *map(record["settings"].get, varied)]
        writer.writerow(map(cell, values))
    return text.getvalue()


def time_text(ms: float) -> str:
    return _core.time_text(ms / 1000)


def bytes_text(count: float) -> str:
    return _core.scaled_text(count) + (" B" if count < 999.5 else "B")


def cells_of(record: Record) -> dict[str, str]:
    accuracy = latency = memory = ""
    if record["top1"] is not None:
        accuracy = f"{record['top1']:.2%}" + (_CAVEATS["emulated"] if record["target"] else "")
    if record["timing"] == "instructions":
        latency = f"{_core.scaled_text(record['instructions'])} instructions"
    elif record["timing"]:
        latency = time_text(record["latency_ms"]) + _CAVEATS.get(record["timing"], "")
    if record["memory"]:
        memory = bytes_text(record["memory_bytes"]) + _CAVEATS.get(record["memory"], "")
    cells = {
        "Row": str(record["row"]),
        "Model": record["model"],
        "Settings": " ".join(f"{k}={value_text(v)}" for k, v in record["settings"].items()),
        "Precision": record["precision"],
        "Target": record["target"] or "",
        "Device": record["device"],
        "GPU": record.get("gpu") or "",
        "State": "failed" if record["error"] else "",
        "Top-1": accuracy,
        "Latency": latency,
        "Memory": memory,
    }
    return {title: one_line(text) for title, text in cells.items()}


NUMERIC = ("Row", "Top-1", "Latency", "Memory")


def table_of(records: Sequence[Record]) -> list[dict[str, str]]:
    """The cells of each row, without the columns that are empty in all."""
    rows = [cells_of(record) for record in records]
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    return [{title: row[title] for title in titles} for row in rows]


def failures(records: Sequence[Record]) -> list[str]:
    """A sentence for each reason, with the rows that share it."""
    rows: dict[str, list[str]] = {}
    for record in records:
        if record["error"]:
            rows.setdefault(record["error"], []).append(str(record["row"]))
    return [
        one_line(f"Row{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {reason}")
        for reason, numbers in rows.items()
    ]


def table_text(records: Sequence[Record]) -> str:
    rows = table_of(records)
    text = table([list(rows[0]), *(list(row.values()) for row in rows)], right=NUMERIC)
    reasons = failures(records)
    return "\n".join([text, "", *reasons]) if reasons else text
