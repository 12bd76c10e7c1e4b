"""Times Skerry against other engines, and checks that their outputs agree."""

import argparse
import json
import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from bench import BenchError, models, report, shared, suite, wide
from bench.cases import parse_cases
from bench.common.arguments import count, counts, duration, some_of
from bench.common.machine import machine
from bench.engine import Case, Engine
from bench.engines import HEADLINE, PEERS, Skerry
from bench.measure import Setup, measure
from bench.results import Result
from bench.suite import SUITE, Job

EXAMPLES = """\
examples:
  ./dev bench
  ./dev bench resnet18 resnet50 mobilenet_v2 --threads 1 --json results.json
  ./dev bench others --batch 16 --seconds 10 --engines onnxruntime,openvino
  ./dev bench --write threads,startup
  ./dev bench ocr.onnx x=1x3x48x192 vad.onnx input=1x576 sr=rate.npy"""


def make_parser() -> argparse.ArgumentParser:
    sets = "\n".join(
        textwrap.fill(f"  {name}: {', '.join(members)}", 79, subsequent_indent="    ")
        for name, members in (
            models.SETS | {"all": ("main", "others"), "shared": shared.INPUTS} | wide.SETS
        ).items()
    )
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"sets of models:\n{sets}\n\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help="a name, a set, or an .onnx file and then any INPUT=SHAPE or INPUT=FILE.npy "
        "(default: main)",
    )
    add(
        "--engines",
        type=some_of(PEERS),
        metavar="PEER,...",
        help=f"of {', '.join(PEERS)} (default: all)",
    )
    add("--threads", type=counts, metavar="N,...", help="default: 1,2")
    add("--batch", type=count, metavar="N", help="default: 1")
    add("--isa", choices=["avx2"], help="hold Skerry and OpenVINO to this instruction set")
    add("--startup", action="store_true", help="time loading and one run, in fresh processes")
    add("--rounds", type=count, default=6, metavar="N", help="turns an engine (default: 6)")
    add("--seconds", type=duration, default=1.2, help="for each engine and row (default: 1.2)")
    add(
        "--write",
        type=some_of(SUITE),
        nargs="?",
        const=list(SUITE),
        metavar="TABLE,...",
        help=f"rewrite tables in docs/results: {', '.join(SUITE)} (default: all)",
    )
    add("--json", type=Path, metavar="FILE", help="also write the results to this file")
    return parser


def choose_engines(options: argparse.Namespace) -> list[type[Engine]]:
    usable = [
        name
        for name, peer in PEERS.items()
        if (not options.isa or options.isa in peer.isa_caps)
        and (not options.startup or peer in HEADLINE)
    ]
    if unusable := [name for name in options.engines or [] if name not in usable]:
        mode = f"--isa {options.isa}" if options.isa else "--startup"
        raise BenchError(
            f"{mode} works only with {', '.join(usable)}; leave out {', '.join(unusable)}"
        )
    return [Skerry, *(PEERS[name] for name in options.engines or usable)]


def choose_jobs(options: argparse.Namespace, page: Path) -> list[Job]:
    if not options.write:
        engines, batch = choose_engines(options), options.batch or 1
        return [
            Job(
                options.models or ["main"],
                Setup(engines, threads, batch, options.isa, options.startup),
            )
            for threads in options.threads or [1, 2]
        ]
    for name in ("models", "engines", "threads", "batch", "isa", "startup"):
        if getattr(options, name):
            given = "the models" if name == "models" else f"--{name}"
            raise BenchError(f"--write runs the standard suite; leave out {given}")
    for name in options.write:
        suite.split_page(SUITE[name].page(page), name)
    return [SUITE[name] for name in options.write]


def run_table(cases: Sequence[Case], setup: Setup, options: argparse.Namespace) -> list[Result]:
    table = report.Table([case.name for case in cases], setup)
    print(table.header(), flush=True)
    results = []
    for result in measure(cases, setup, options.rounds, options.seconds):
        results.append(result)
        print(table.row(result), flush=True)
    print(table.footer(results), end="\n\n", flush=True)
    for result in results:
        if result.error:
            print(report.as_text(f"error: {result.model}: {result.error}"), file=sys.stderr)
    return results


def main(arguments: Sequence[str], page: Path = suite.PAGE) -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args(arguments)
    if options.json and options.json.is_dir():
        parser.error(f"--json takes a file, and {options.json} is a folder")
    try:
        jobs = [
            (job, parse_cases(job.models, job.setup.batch)) for job in choose_jobs(options, page)
        ]
    except (BenchError, OSError) as error:
        parser.error(str(error))

    tables: list[tuple[Setup, list[Result]]] = []
    for job, cases in jobs:
        if not cases:
            continue
        results = run_table(cases, job.setup, options)
        tables.append((job.setup, results))
        if job.section:  # At once, so that an interruption loses only the table in progress.
            scale = f"--rounds {options.rounds} --seconds {options.seconds:g}"
            rerun = f"{parser.prog} --write {job.section} {scale}"
            suite.write_section(job.page(page), job.section, job.setup, results, rerun)

    results = [result for _, table in tables for result in table]
    command = shlex.join([*parser.prog.split(), *arguments])
    if results:
        print(report.LEGEND, report.provenance(command, report.versions(results)), sep="\n\n")
    if options.json:
        document = {
            "command": command,
            "machine": machine(),
            "versions": report.versions(results),
            "tables": [report.as_json(*table) for table in tables],
        }
        with models.written_whole(options.json) as scratch:
            scratch.write_text(json.dumps(document, indent=2) + "\n")
    return 1 if any(result.error for result in results) else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
