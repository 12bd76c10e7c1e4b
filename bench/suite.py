"""The standard suite, and its marked sections of the documentation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError, chart, models, report
from bench.common.machine import machine
from bench.engines import HEADLINE, PEERS, OnnxRuntime, OpenVino, Skerry
from bench.measure import Setup
from bench.results import Result

PAGE = Path(__file__).resolve().parents[1] / "docs/results/performance.md"
TASKS_PAGE = PAGE.with_name("tasks.md")
CHARTED = "main"


@dataclass(frozen=True)
class Job:
    """One table to measure."""

    models: Sequence[str]
    setup: Setup
    # The section of the page that it fills, if any.
    section: str | None = None

    def page(self, main_page: Path) -> Path:
        return main_page.with_name("startup.md") if self.setup.startup else main_page


STARTUP = Setup((Skerry, OnnxRuntime), startup=True)

SUITE = {
    name: Job([words], setup, name)
    for name, words, setup in (
        ("main", "main", Setup((Skerry, *PEERS.values()))),
        ("threads", "main", Setup((Skerry, *HEADLINE), threads=2)),
        ("batch", "main", Setup((Skerry, *HEADLINE), batch=16)),
        ("avx2", "main", Setup((Skerry, OpenVino), isa="avx2")),
        ("others", "others", Setup((Skerry, *HEADLINE))),
        ("shared", "shared", Setup((Skerry, *HEADLINE))),
        ("wide", "wide", Setup((Skerry, *HEADLINE))),
        ("unprofiled", "unprofiled", Setup((Skerry, *HEADLINE))),
        ("int8", "int8", Setup((Skerry, *HEADLINE))),
        ("startup", "main", STARTUP),
        ("startup-wide", "wide", STARTUP),
        ("startup-unprofiled", "unprofiled", STARTUP),
    )
}


def split_page(page: Path, section: str) -> tuple[str, str]:
    """All up to the section's generated part, and all after it."""
    begin, end = f"<!-- generated: {section} -->\n", f"<!-- end: {section} -->"
    found = re.fullmatch(f"(.*?{begin}).*?({end}.*)", page.read_text("utf-8"), re.DOTALL)
    if not found:
        raise BenchError(f"{page} lacks the lines {begin.strip()} and {end}; put them back")
    return found[1], found[2]


def write_section(
    page: Path, section: str, setup: Setup, results: Sequence[Result], command: str
) -> None:
    table = report.Table([result.model for result in results], setup)
    lines = [table.header(), *map(table.row, results), table.footer(results)]
    blocks = ["\n".join(lines), report.provenance(command, report.versions(results))]
    if section == CHARTED:
        picture = page.with_suffix(".svg")
        with models.written_whole(picture) as scratch:
            subtitle = f"Fp32, {setup}, {machine()['cpu']}"
            scratch.write_text(chart.draw(results, subtitle), "utf-8")
        blocks.insert(0, f"![Skerry's speed over each peer, from the table below]({picture.name})")
    write_text(page, section, "\n\n".join(blocks))


def write_text(page: Path, section: str, text: str) -> None:
    before, after = split_page(page, section)
    with models.written_whole(page) as scratch:
        scratch.write_text("\n".join([before, text, "", after]), "utf-8")
