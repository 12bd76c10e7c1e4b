"""`Lab.sweep`: plans a sweep, runs it, and writes its results."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from skerry._checks import StrPath, path_bytes
from skerry._core import Error, version
from skerry._errors import UsageError, as_error
from skerry._folders import Folder
from skerry._messages import Log, nearest
from skerry.lab.base._files import locked
from skerry.lab.base._secrets import is_url, redact
from skerry.lab.job import _devices
from skerry.lab.job._command import Command, program
from skerry.lab.job._task import check
from skerry.lab.queue._client import Client
from skerry.lab.sweep._file import FORMAT_VERSION, Sweep, read_sweep
from skerry.lab.sweep._jobs import Runner, command_of
from skerry.lab.sweep._page import page_text
from skerry.lab.sweep._plan import Plan, Step
from skerry.lab.sweep._table import Outcome, Record, csv_text, one_line, precision_notes, record_of

_RESULTS = ("results.json", "results.csv", "results.html")


def sweep(
    self: Client,
    file: StrPath,
    output: StrPath | None = None,
    *,
    ray: str | None = None,
    quiet: bool = False,
) -> Record:
    """Runs the jobs of a sweep file, and gives what its results.json holds.

    `output` is the folder for that, by default NAME-results beside the file. `ray` is a
    cluster's address. Progress goes to standard error, unless `quiet`. A row that fails has its
    `error` in the results, and does not raise.
    """

    def say(text: str) -> None:
        if not quiet:
            print(one_line(redact(text)), file=sys.stderr, flush=True)

    source = Path(os.fsdecode(path_bytes(file, "a sweep file")))
    if output is None:
        output = source.parent / f"{source.stem}-results"
    if is_url(place := os.fsdecode(path_bytes(output, "the output"))):
        raise UsageError("a sweep's output is a folder on this machine, and not a URL")
    with as_error(f"cannot run the sweep '{source}' in '{place}'"):
        wanted = read_sweep(source, _targets())
        try:
            addresses = _addresses(self, wanted)
            plan = Plan(wanted, addresses)
            steps = list(dict.fromkeys(step for row in plan.rows for step in row.steps.values()))
            _check(steps, addresses)
        except Error as error:
            raise Error(f"in '{source}': {error}") from None
        folder = Path(place).absolute()
        (folder / "steps").mkdir(parents=True, exist_ok=True)
        with locked(folder / "steps/lock") as lock:
            if lock is None:
                raise Error(f"another sweep is running in '{place}'; wait, or give another folder")
            _results_in(folder).check(_RESULTS)
            for note in plan.notes:
                say(f"note: {note}")
            say(f"Rows: {len(plan.rows)}. Steps: {len(steps)}.")
            try:
                outcomes = Runner(self, folder, addresses, ray, say).run(steps)
            except KeyboardInterrupt:
                say("note: the jobs that are queued go on; run the sweep again to pick them up")
                raise
            report = _write(source.name, plan, outcomes, folder, say)
    say(f"Wrote results.html, results.csv and results.json in '{place}'")
    return report


def _targets() -> dict[str, str]:
    targets = json.loads(subprocess.check_output([program(), "targets", "--json"]))["targets"]
    return {t[key]: t["name"] for key in ("name", "alias") for t in targets if t[key]}


def _addresses(lab: Client, wanted: Sweep) -> dict[str, str]:
    addresses = {}
    for name in ["local", *wanted.devices, *([wanted.training.device] if wanted.training else [])]:
        try:
            addresses[name] = _devices.resolve(lab.home, name)
        except UsageError as error:
            if is_url(name):
                raise
            guess = nearest(name, [*_devices.BUILT_IN, *lab.devices()])
            raise Error(f"{error}. Did you mean {guess!r}?") from None
    return addresses


def _check(steps: Iterable[Step], addresses: dict[str, str]) -> None:
    """Checks each step's command, and words an error in the file's terms."""
    for step in steps:
        try:
            check(Command.parse(command_of(step, "MODEL")), addresses[step.device])
        except UsageError as error:
            text = str(error).partition("\nSee ")[0]
            keys = re.sub(r"(?<!\S)--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), text)
            raise Error(keys) from None


def _write(name: str, plan: Plan, outcomes: dict[Step, Outcome], folder: Path, say: Log) -> Record:
    """Writes the results in their three forms, and gives what results.json holds."""
    rows = [record_of(number, row, outcomes) for number, row in enumerate(plan.rows, 1)]
    report: Record = {"format_version": FORMAT_VERSION, "version": version(), "sweep": name}
    notes = list(plan.notes)
    for note in precision_notes(plan.rows, outcomes):
        notes.append(note)
        say(f"warning: {note}")
    report |= {"rows": rows, "notes": notes}
    texts = {
        "results.json": json.dumps(report, indent=2) + "\n",
        "results.csv": csv_text(rows),
        "results.html": page_text(name, rows, notes),
    }
    _results_in(folder).write({file: text.encode() for file, text in texts.items()}, say)
    return report


def _results_in(folder: Path) -> Folder:
    try:
        is_a_sweeps = "sweep" in json.loads((folder / "results.json").read_bytes())
    except (OSError, ValueError, TypeError):
        is_a_sweeps = False
    return Folder(folder, "sweep", unverified=_RESULTS if is_a_sweeps else ())
