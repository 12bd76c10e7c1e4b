"""The flags of `skerry lab`."""

import argparse
from typing import Any, NoReturn

from skerry._errors import UsageError
from skerry.lab.queue._records import STATES

_EXAMPLES = """Examples:
  skerry lab devices add rpi5 ssh:pi@rpi5.local
  skerry lab submit --device rpi5 -- train artifacts.zip --config config.json
  skerry lab logs 1 --follow
  skerry lab wait 1 && skerry lab fetch 1 -o trained

`skerry lab COMMAND --help` lists the flags of a command."""

_SWEEP_FILE = """A sweep file, in TOML, JSON or YAML:
  models = ["small.onnx", "large.onnx"]
  data = "test_x.npy"
  truth = "test_y.npy"
  samples = "calibration.npy"
  precisions = ["fp32", "int8"]
  targets = ["none", "cortex-m4"]
  devices = ["local", "qemu"]"""


class Parser(argparse.ArgumentParser):
    """Words its errors as the program does."""

    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**options, allow_abbrev=False, formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")


def parse(words: list[str]) -> argparse.Namespace:
    if words[:1] == ["sweep"]:
        return _sweep_parser().parse_args(words[1:], argparse.Namespace(action="sweep"))
    about = "Queue commands as jobs for boards and clusters, and follow them"
    parser = Parser(prog="skerry lab", description=about, epilog=_EXAMPLES)
    actions = parser.add_subparsers(dest="action", required=True, metavar="COMMAND")

    def add(name: str, summary: str, *, has_id: bool = False, has_json: bool = False) -> Parser:
        action = actions.add_parser(name, help=summary, description=summary)
        if has_id:
            action.add_argument("id", metavar="ID", type=int, help="As `submit` printed it")
        if has_json:
            action.add_argument("--json", action="store_true", help="Print JSON")
        return action

    submit = add("submit", "Queue a command as a job, and print its id")
    submit.add_argument("--name", help="What `list` shows in place of the command")
    _add_job_flags(submit)
    foreground = add("run", "Run one job in the foreground, and keep no record")
    foreground.add_argument(
        "--backend", metavar="NAME", help="For a command that takes a --backend, and is given none"
    )
    _add_job_flags(foreground)
    add("status", "Show a job's state and record", has_id=True, has_json=True)
    listing = add("list", "List the jobs, oldest first", has_json=True)
    listing.add_argument("--state", choices=STATES, help="Only those in this state")
    listing.add_argument("--last", metavar="N", type=int, help="Only the newest N")
    logs = add("logs", "Print a job's log", has_id=True)
    logs.add_argument("-f", "--follow", action="store_true", help="Go on until the job ends")
    wait = add("wait", "Wait for a job; fail unless it ends as done", has_id=True, has_json=True)
    wait.add_argument("--timeout", metavar="S", type=float, help="Give up after so many seconds")
    add("cancel", "Stop a job, or take it off the queue", has_id=True)
    fetch = add("fetch", "Copy a job's results and log", has_id=True)
    fetch.add_argument("-o", "--output", metavar="DIR", required=True, help="The folder for them")
    fetch.add_argument("--overwrite", action="store_true", help="Replace files with other contents")
    _add_device_actions(add("devices", "List, add or remove named devices", has_json=True))
    add("sweep", "Run the jobs of a sweep file, and compare them")  # Only for the help

    given = parser.parse_args(words)
    if given.action in ("submit", "run") and given.command[:1] == ["--"]:
        del given.command[0]
    return given


def _sweep_parser() -> Parser:
    about = "Run the jobs of a sweep file, and compare them. A second run skips what is done"
    parser = Parser(prog="skerry lab sweep", description=about, epilog=_SWEEP_FILE)
    parser.add_argument("file", metavar="FILE", help="As below")
    parser.add_argument("-o", "--output", metavar="DIR", help="Default: NAME-results, beside FILE")
    parser.add_argument("--ray", metavar="ADDRESS", help="Run the jobs on this Ray cluster")
    parser.add_argument("--json", action="store_true", help="Print JSON in place of the table")
    return parser


def _add_job_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    parser.add_argument(
        "--device", metavar="NAME", help="local (default), qemu, ssh:... or a saved name"
    )
    parser.add_argument(
        "-o", "--output", metavar="URL", help="A folder or a bucket, for a copy of the job's files"
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="Run it on this Ray cluster")
    parser.add_argument(
        "command", metavar="COMMAND", nargs=argparse.REMAINDER, help="Such as: bench model.onnx"
    )


def _add_device_actions(parser: Parser) -> None:
    changes = parser.add_subparsers(dest="change", metavar="ACTION")
    listing = changes.add_parser("list", help="List them (the default)")
    listing.add_argument("--json", action="store_true", default=argparse.SUPPRESS)
    adding = changes.add_parser("add", help="Save a name, or give it a new address")
    adding.add_argument("name", metavar="NAME")
    adding.add_argument("address", metavar="ADDRESS", help="ssh:[USER@]HOST[:PORT], local or qemu")
    changes.add_parser("remove", help="Forget a name").add_argument("name", metavar="NAME")
