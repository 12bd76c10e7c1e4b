"""Rewrites the tables of docs/results/gpu.md from the results.json of a run."""

import argparse
import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import BenchError
from bench.gpu.cases import CASES, DRIVERS, PRECISIONS, STANDARD
from bench.gpu.record import Rows
from bench.gpu.verdicts import faults, faults_of, loss_error

PAGE = Path(__file__).resolve().parents[2] / "docs/results/gpu.md"
TITLES = {"vulkan": "Vulkan", "cuda": "CUDA"}
MODES = ("eager", "graphs")
MOST_FAULTS_SHOWN = 15


def _table(titles: Sequence[str], lines: Sequence[Sequence[str]], left: int = 2) -> str:
    """Is empty without lines. The first `left` columns are text, and the rest figures."""
    rules = ["---"] * left + ["--:"] * (len(titles) - left)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (titles, rules, *lines)) * bool(lines)


def _figure(value: float | None) -> str:
    """With three significant digits."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value else "-"


class Tables:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        used = {word for key in rows if not key.startswith("driver/") for word in key.split("/")}
        self.drivers = [driver for driver in DRIVERS if driver in used]
        self.titles = [TITLES[driver] for driver in self.drivers]

    def _keys(self, name: str, precision: str) -> list[str]:
        precision = "fp32" if precision == "default" else precision
        return [f"skerry/{name}/{driver}/{precision}" for driver in self.drivers]

    def _values(self, keys: Sequence[str], fact: str) -> list[float | None]:
        return [self.rows.get(key, {}).get(fact) for key in keys]

    def _pytorch(self, fact: str, *path: str) -> float | None:
        """The least of all configurations under `path`."""
        prefix = "/".join(["pytorch", *path, ""])
        keys = [key for key in self.rows if key.startswith(prefix)]
        return min(filter(None, self._values(keys, fact)), default=None)

    def _marked(self, key: str, text: str) -> str:
        return f"{text} (fault)" if key in self.rows and any(faults_of(self.rows, key)) else text

    def _speed_lines(self, group: str) -> Iterator[list[str]]:
        for name, case in CASES.items():
            for precision in (*PRECISIONS, "default") if case.group == group else ():
                keys = self._keys(name, precision)
                ours = self._values(keys, "ms")
                theirs = [self._pytorch("ms", name, precision, mode) for mode in MODES]
                if not any(theirs) and (precision == "default" or not any(ours)):
                    continue
                cells = [case.title, precision]
                for ms, target in zip(theirs, case.targets, strict=True):
                    ratios = [f"{ms / time:.2f}x" if ms and time else "-" for time in ours]
                    wanted = f" ({target:g}x)" if target and precision != "default" else ""
                    cells.append(", ".join(ratios) + wanted)
                cells += map(self._marked, keys, map(_figure, ours))
                resident = self._pytorch("resident_ms", name, precision)
                yield [*cells, *map(_figure, [*theirs, resident])]

    def speed(self, group: str) -> str:
        titles = ["Work", "Precision", "Over eager", "Over graphs"]
        titles += [f"{title}, ms" for title in (*self.titles, "Eager", "Graphs", "Resident")]
        return _table(titles, list(self._speed_lines(group)))

    def layers(self) -> str:
        lines = []
        for name, case in CASES.items():
            for precision in PRECISIONS:
                keys = self._keys(name, precision)
                if macs := max(filter(None, self._values(keys, "macs")), default=None):
                    times = self._values(keys, "resident_ms")
                    times.append(self._pytorch("resident_ms", name, precision))
                    *ours, theirs = (_figure(ms and 2e-9 * macs / ms) for ms in times)
                    lines.append([case.title, precision, *map(self._marked, keys, ours), theirs])
        titles = [f"{title}, TFLOP/s" for title in (*self.titles, "PyTorch")]
        return _table(["Layer", "Precision", *titles], lines)

    def _check(self, name: str, key: str) -> str:
        row, words = self.rows.get(key, {}), []
        if "pytorch_db" in row:
            decibels = [row.get("cpu_db"), row["pytorch_db"]]
            words += [{None: "-", 999: "equal"}.get(db) or f"{db:.0f} dB" for db in decibels]
        if "losses" in row and (expected := self.rows.get(f"cpu/{name}", {}).get("losses")):
            words.append(f"{loss_error(row['losses'], expected):.1e}")
        if "repeatable" in row:
            words.append("same twice" if row["repeatable"] else "differs")
        if words and "gpu_mac_share" in row:
            words.append(f"{row['gpu_mac_share']:.1%}")
        return self._marked(key, ", ".join(words)) if words else ""

    def checks(self) -> str:
        lines = []
        for name, case in CASES.items():
            for precision in PRECISIONS:
                if any(cells := [self._check(name, key) for key in self._keys(name, precision)]):
                    lines.append([case.title, precision, *cells])
        return _table(["Work", "Precision", *self.titles], lines)

    def tests(self) -> str:
        lines = []
        for driver in self.drivers:
            if "passed" in (row := self.rows.get(f"tests/{driver}", {})):
                counts = [row["passed"], len(row["failed"]), len(row["skipped"]), row["not_run"]]
                lines.append([TITLES[driver], *map(str, counts)])
        return _table(["Kernel tests", "Passed", "Failed", "Skipped", "Not run"], lines, 1)

    def start(self) -> str:
        lines = []
        for driver in self.drivers:
            if any(times := self._values([f"start/{driver}/{s}" for s in ("cold", "warm")], "ms")):
                lines.append([TITLES[driver], *map(_figure, times)])
        return _table([f"Start of {CASES[STANDARD].title}", "Cold, ms", "Warm, ms"], lines, 1)

    def threads(self) -> str:
        times = {
            int(key.removeprefix("threads/")): row["ms"]
            for key, row in self.rows.items()
            if key.startswith("threads/") and "ms" in row
        }
        lines = [
            [str(threads), _figure(ms), f"{times[1] / ms:.1f}x" if 1 in times else "-"]
            for threads, ms in sorted(times.items())
        ]
        return _table(["CPU threads", f"{CASES[STANDARD].title}, ms", "Over one"], lines, 1)

    def faults(self) -> str:
        """Rows that have the same fault share a line."""
        keys_of = defaultdict(list)
        for key, text in faults(self.rows).items():
            keys_of[text].append(key)
        lines = [
            f"- {keys[0]}{f' and {len(keys) - 1} more' * (len(keys) > 1)}: {text[:300]}"
            for text, keys in keys_of.items()
        ]
        if (more := len(lines) - MOST_FAULTS_SHOWN) > 0:
            lines[MOST_FAULTS_SHOWN:] = [f"- There are {more} more in results.json."]
        return "\n".join(["Faults:", "", *lines]) if lines else "No check found a fault."

    def provenance(self) -> str:
        run = self.rows["run"]
        lines = ["**Emulated: these times say nothing of a GPU.**"] * run["emulated"]
        if run.get("tiny"):
            lines.append("The networks and batches are far smaller than their titles say.")
        lines.append("Measured on {date} by `{command}`".format(**run))
        lines.append("on {cpu}, {logical_cpus} logical CPUs, {system}.".format(**run))
        for driver in DRIVERS:
            if row := self.rows.get(f"driver/{driver}"):
                lines.append(f"{TITLES[driver]}: {(row['device'] or row['reason']).rstrip('.')}.")
        if "version" in self.rows.get("pytorch", {}):
            lines.append("PyTorch {version}, on {device}.".format(**self.rows["pytorch"]))
        return "\n".join(lines)

    def sections(self) -> dict[str, str]:
        return {
            "tests": self.tests(),
            "checks": self.checks(),
            "start": self.start(),
            "threads": self.threads(),
            "layers": self.layers(),
            "others": self.speed("others"),
            "targets": self.speed("targets"),
        }


def summary(rows: Rows) -> str:
    tables = Tables(rows)
    blocks = [*tables.sections().values(), tables.provenance(), tables.faults()]
    return "\n\n".join(filter(None, blocks))


def main(arguments: Sequence[str], page: Path = PAGE) -> None:
    from bench.suite import write_text  # It needs `onnx`, which the bundle does without.

    parser = argparse.ArgumentParser(prog="./dev bench gpu --write", description=__doc__)
    parser.add_argument("results", type=Path, help="tables that it lacks stay as they are")
    tables = Tables(json.loads(parser.parse_args(arguments).results.read_text()))
    if tables.rows["run"]["emulated"]:
        raise BenchError("these results are emulated; the page takes only those of a real GPU")
    for section, text in tables.sections().items():
        if text:
            write_text(page, section, f"{text}\n\n{tables.provenance()}")
    print(tables.faults())


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
