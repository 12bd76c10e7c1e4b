"""Writes the manual's tables of flags and of sweep keys, from the schemas of the built module.

PYTHONPATH=build/release/python python -m tools.option_tables
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skerry import _schema
from skerry.lab.sweep._file import SECTIONS

if TYPE_CHECKING:
    from skerry._core import Option

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = [DOCS / "reference/cli.md", DOCS / "lab/sweeps.md"]
TABLE = re.compile(r"(<!-- tools\.option_tables: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |".replace("  |", " |") for row in (heads, *rows)]
    lines.insert(1, "|---" * len(heads) + "|")
    return "".join(f"{line}\n" for line in lines)


def row(option: "Option") -> tuple[str, str, str]:
    names = filter(None, (option["short_flag"], option["flag"]))
    usage = ", ".join(f"`{name} {option['placeholder']}".rstrip() + "`" for name in names)
    meaning = re.sub(r"--[a-z-]+", r"`\g<0>`", option["help"]).replace("|", r"\|")
    return usage, meaning, "Required" if option["is_required"] else option["default"]


def rows(command: str) -> list[tuple[str, str, str]]:
    return [row(option) for flag, option in _schema.flags(command).items() if flag[0] == "-"]


def table_named(name: str) -> str:
    """The table of a command leaves out the common flags, and `compile`'s those of `quantize`."""
    if name == "sweep":
        keys = ((f"`[{s}]`", ", ".join(f"`{key}`" for key in SECTIONS[s])) for s in SECTIONS)
        return table(("Section", "Keys"), keys)
    common = [cells for cells in rows("run") if cells in rows("eval") and cells in rows("bench")]
    if name == "common":
        return table(
            ("Flag", "Commands", "Meaning", "Default"),
            ((cells[0], commands_with(cells), *cells[1:]) for cells in common),
        )
    shown = common + (rows("quantize") if name == "compile" else [])
    return table(("Flag", "Meaning", "Default"), (r for r in rows(name) if r not in shown))


def commands_with(cells: tuple[str, str, str]) -> str:
    commands = [name for name in _schema.OPTIONS if "MODEL" in _schema.flags(name)]
    having = [f"`{name}`" for name in commands if cells in rows(name)]
    lacking = [f"`{name}`" for name in commands if cells not in rows(name)]
    if len(lacking) > 1:
        return ", ".join(having)
    return f"All but {lacking[0]}" if lacking else "All"


def updated(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    return TABLE.sub(lambda found: found[1] + table_named(found[2]) + found[3], text)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(updated(path), encoding="utf-8")
