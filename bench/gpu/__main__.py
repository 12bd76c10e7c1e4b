"""Tests Skerry's GPU back end, checks whole models and training, and times them against PyTorch."""

import argparse
import datetime
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.common.arguments import count, duration, some_of
from bench.common.machine import machine
from bench.gpu import tables
from bench.gpu.bundle import NAME
from bench.gpu.cases import CASES, DRIVERS, PRECISIONS
from bench.gpu.record import Record
from bench.gpu.runner import Runner
from bench.gpu.verdicts import faults

PARTS = {
    "tests": "the kernel tests",
    "checks": "whole models and training, against the CPU and PyTorch",
    "speed": "Skerry's times",
    "pytorch": "PyTorch's times",
    "start": "a cold and a warm start",
    "scaling": "Skerry on 1 to 16 threads of the CPU",
}
GROUPS = {
    group: [name for name, case in CASES.items() if case.group == group]
    for group in ("targets", "layers", "others")
}
# Models, data sets and checkpoints go into memory if it has this much room, since disks are slow.
WORK_BYTES = 8e9


def make_parser() -> argparse.ArgumentParser:
    lines = ["parts:", *(f"  {name}: {text}" for name, text in PARTS.items()), "", "cases:"]
    lines += [f"  {group}: {', '.join(names)}" for group, names in GROUPS.items()]
    parser = argparse.ArgumentParser(
        prog=f"{NAME}/run",
        description=__doc__,
        epilog="\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("results"), metavar="DIR", help="for the results")
    for flag, known, default in (
        ("--parts", PARTS, "all"),
        ("--cases", [*GROUPS, *CASES], "all"),
        ("--drivers", DRIVERS, "each that has a device"),
        ("--precisions", PRECISIONS, "fp32,tf32,fp16, but only fp32 for `others`"),
    ):
        add(flag, type=some_of(known), metavar="NAME,...", help=f"default: {default}")
    add("--filter", default="*", metavar="PATTERN", help="GoogleTest's, for the kernel tests")
    add("--profile", action="store_true", help="write each kernel's time into profiles.txt")
    add("--seconds", type=duration, default=0.4, help="for each timing (default: 0.4)")
    add("--steps", type=count, default=20, metavar="N", help="to check in training (default: 20)")
    add("--limit", type=duration, default=450, metavar="S", help="for the run (default: 450)")
    add("--process-limit", type=duration, default=150, metavar="S", help="default: 150")
    add("--keep", type=Path, metavar="DIR", help="keep models and kernels there, for later runs")
    add("--rehearse", action="store_true", help="tiny networks, with PyTorch on the CPU")
    return parser


def main(arguments: Sequence[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    options.parts = options.parts or list(PARTS)
    chosen = [name for word in options.cases or CASES for name in GROUPS.get(word, [word])]
    options.cases = list(dict.fromkeys(chosen))

    record = Record(options.output)
    record.add(
        "run",
        command=shlex.join([parser.prog, *arguments]),
        date=str(datetime.datetime.now(datetime.UTC).date()),
        emulated=options.rehearse,
        tiny=options.rehearse,
        **machine(),
    )
    memory = Path("/dev/shm")
    has_room = memory.is_dir() and shutil.disk_usage(memory).free > WORK_BYTES
    with tempfile.TemporaryDirectory(dir=memory if has_room else None) as scratch:
        runner = Runner(options, record, (options.keep or Path(scratch)).resolve())
        with record.attempt("run"):
            runner.run()
        record.add("run", spent_s=round(runner.clock.elapsed()))
    summary = tables.summary(record.rows)
    (options.output / "summary.md").write_text(summary + "\n")
    print(f"\n{summary}")
    return 1 if faults(record.rows) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
