"""Times whole tasks in Skerry, and in the scripts that a user would write with ONNX Runtime."""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench import BenchError, report, suite
from bench.common.arguments import count
from bench.results import Result, Timing
from bench.tasks.catalog import Catalog, Command, Task

ROOT = Path(__file__).resolve().parents[2]


def timed(command: Command, cores: int) -> tuple[float, Any]:
    """The seconds from the start of a process on that many cores to its end, and its JSON."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    start = time.perf_counter()
    done = subprocess.run(
        ["taskset", "--cpu-list", allowed, *map(str, command)], capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise BenchError(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return seconds, json.loads(done.stdout)


def measure(task: Task, cores: int, rounds: int) -> list[str]:
    """The task's row. The sides take turns, and a different one goes first each round."""
    sides = [(Timing("Skerry"), task.ours)]
    sides += [(Timing("Script"), task.theirs)] if task.theirs else []
    printed = {}
    for turn in range(rounds):
        for timing, command in sides[:: -1 if turn % 2 else 1]:
            seconds, printed[timing.engine] = timed(command, cores)
            if task.calls:
                seconds = printed[timing.engine]["seconds"] / task.calls
            timing.rounds_ms.append([1e3 * seconds])
    ours, *peers = (timing for timing, _ in sides)
    times = [report.three_digits(timing.median_ms) for timing, _ in sides]
    if not peers:
        return [task.name, "no peer", "", *times]
    try:
        agreement = task.compare(printed["Skerry"], printed["Script"])
    except BenchError as error:
        raise BenchError(f"{task.name}: {error}") from error
    result = Result(task.name, ours, peers, ["Script"])
    return [task.name, *report.ratio_cells(result), *times, agreement]


def main(arguments: Sequence[str]) -> None:
    import skerry

    parser = argparse.ArgumentParser(prog="./dev bench tasks", description=__doc__)
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        metavar="WORD",
        help="only the tasks that have one of these in their names",
    )
    add("--cores", type=count, default=1, metavar="N", help="for each side (default: 1)")
    add("--rounds", type=count, default=3, metavar="N", help="turns a side (default: 3)")
    add("--write", action="store_true", help=f"rewrite that table of {suite.TASKS_PAGE.name}")
    options = parser.parse_args(arguments)
    section = f"tasks-{options.cores}"
    if options.cores > len(os.sched_getaffinity(0)):
        parser.error(f"this process may use only {len(os.sched_getaffinity(0))} cores")
    if options.write:
        if options.words:
            parser.error("--write times every task; leave out the words")
        suite.split_page(suite.TASKS_PAGE, section)

    # The peers are installed, and so compiled. This lets Skerry's Python files be compiled too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        tasks = Catalog(ROOT / "build/release/bin/skerry", Path(scratch)).standard()
        chosen = [t for t in tasks if any(word in t.name for word in options.words or [""])]
        if not chosen:
            parser.error("no task has such a name. They are:\n" + "\n".join(t.name for t in tasks))
        titles = ["Task", "Speed", "Range", "Skerry, ms", "Script, ms", "Agreement"]
        table = report.GrowingTable(titles)
        for task in chosen:
            table.add(measure(task, options.cores, options.rounds))
    peers = {"ONNX Runtime": "onnxruntime", "Pillow": "pillow"}
    versions = {name: importlib.metadata.version(package) for name, package in peers.items()}
    text = table.finish(
        [*parser.prog.split(), *arguments], {"Skerry": skerry.__version__} | versions
    )
    if options.write:
        suite.write_text(suite.TASKS_PAGE, section, text)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchError as error:
        sys.exit(f"error: {error}")
