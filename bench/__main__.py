"""Times Skerry against other engines, and checks that their outputs agree."""

import argparse
import json
import math
import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from bench import BenchError, models, report
from bench.cases import Case, parse_cases
from bench.engines import ENGINES, Engine
from bench.measure import Result, geometric_mean, measure

EXAMPLES = """\
examples:
  ./dev bench
  ./dev bench resnet18 resnet50 mobilenet_v2 --threads 1 --json results.json
  ./dev bench others --batch 16 --seconds 10
  ./dev bench ocr.onnx x=1x3x48x192 vad.onnx input=1x576 sr=rate.npy"""


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def duration(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    sets = "\n".join(
        textwrap.fill(f"  {name}: {', '.join(models.SETS[name])}", 79, subsequent_indent="    ")
        for name in ("main", "others")
    )
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"sets of models:\n{sets}\n  all: both\n\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=["main"],
        metavar="MODEL",
        help="a name, a set, or an .onnx file and then any INPUT=SHAPE or INPUT=FILE.npy "
        "(default: main)",
    )
    add("--threads", type=counts, default=[1, 2], metavar="N,...", help="default: 1,2")
    add("--batch", type=count, default=1, metavar="N", help="default: 1")
    add("--rounds", type=count, default=10, metavar="N", help="turns an engine (default: 10)")
    add("--seconds", type=duration, default=3.0, help="for each engine and row (default: 3)")
    add("--json", type=Path, metavar="FILE", help="also write the results to this file")
    return parser


def run_table(
    cases: Sequence[Case],
    engines: Sequence[type[Engine]],
    threads: int,
    options: argparse.Namespace,
) -> list[Result]:
    table = report.Table([case.name for case in cases], [engine.name for engine in engines])
    print(f"Batch {options.batch}, {threads} thread{'s' if threads > 1 else ''}:\n")
    print(table.header(), flush=True)
    results = []
    for case in cases:
        results.append(measure(case, engines, threads, options.rounds, options.seconds))
        print(table.row(results[-1]), flush=True)
    print(table.footer(results), end="\n\n", flush=True)
    for result in results:
        if result.error:
            print(f"error: {result.model}: {result.error}", file=sys.stderr)
    return results


def main(arguments: Sequence[str], engines: Sequence[type[Engine]] = ENGINES) -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args(arguments)
    if options.json and options.json.is_dir():
        parser.error(f"--json takes a file, and {options.json} is a folder")
    try:
        cases = parse_cases(options.models, options.batch)
    except (BenchError, OSError) as error:
        parser.error(str(error))

    tables = {threads: run_table(cases, engines, threads, options) for threads in options.threads}
    results = [result for table in tables.values() for result in table]
    command = shlex.join([*parser.prog.split(), *arguments])
    machine, versions = report.machine(), report.versions(results)
    print(report.LEGEND, end="\n\n")
    print("Command:", command)
    print("Machine:", "{cpu}, {logical_cpus} logical CPUs, {system}".format(**machine))
    print("Engines:", ", ".join(f"{name} {version}" for name, version in versions.items()))
    if machine["skerry_isa"]:
        print("Skerry was held to", machine["skerry_isa"])

    if options.json:
        document = {
            "command": command,
            "machine": machine,
            "versions": versions,
            "tables": [
                {
                    "batch": options.batch,
                    "threads": threads,
                    "geometric_mean": geometric_mean(table),
                    "results": [report.as_json(result) for result in table],
                }
                for threads, table in tables.items()
            ],
        }
        with models.written_whole(options.json) as scratch:
            scratch.write_text(json.dumps(document, indent=2) + "\n")
    return 1 if any(result.error for result in results) else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
