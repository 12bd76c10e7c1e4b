"""The files that a job writes, and the checks that none replaces one of its inputs."""

import dataclasses
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from skerry._core import Error
from skerry._messages import printable
from skerry.lab.base._files import identity
from skerry.lab.base._secrets import is_url, redact
from skerry.lab.buckets import _buckets
from skerry.lab.job import _inputs
from skerry.lab.job._command import Command, query_program

FILES = "files"  # The folder, within a job's working folder, that `fetch` copies
LOG, RESULT, PLAN = "log.txt", "result.json", "plan.json"
CHECKPOINT = ("checkpoint.data", "checkpoint")
TRAINING_FILES = (*CHECKPOINT, "model.onnx", "model.onnx.data", "report.json")
RUN_RESULTS = ("checkpoint", "model.onnx", "report.json")
COMPILED = re.compile(
    r"build|plan\.json|report\.(json|html)|model\.qdq\.onnx|(graph|subgraph_\d+)\.(svg|dot)"
)
_SAME_STORES = {"s3a": "s3", "gcs": "gs", "az": "abfs"}


@dataclasses.dataclass(frozen=True)
class InputGuard:
    """Keeps a command that runs in `folder` from replacing `places`, which are paths or URLs."""

    command: Command
    folder: Path
    places: Collection[str]

    def check_job(self, output: str | None, model_name: str) -> None:
        """Raises if the command, or the copy of its files to `output`, would replace an input."""
        command = self.command
        own, report = command.value("--output"), command.value("--report")
        ends = ("", ".data") if command.name == "quantize" else ()
        names = [os.path.basename(own or model_name) + end for end in ends]
        names += TRAINING_FILES if command.name == "train" else ()
        reports = [os.path.basename(report) + end for end in ("", ".dot")] if report else []

        def written_in(target: str) -> list[str]:
            """The names written in `target`. Of those that depend on the model, only inputs."""
            if command.name == "compile":
                return list(filter(COMPILED.fullmatch, self._names_in(target)))
            if command.name == "run":
                return _arrays_among(self._names_in(target), command, self.folder)
            return names

        if own:
            target = os.path.dirname(own) if command.name == "quantize" else own
            self.check(target, written_in(target))
        if report:
            self.check(os.path.dirname(report), reports)
        if output:
            self.check(output, [*written_in(output), LOG, RESULT, *reports])

    def check(self, target: str, names: Collection[str]) -> None:
        """Raises if one of `names` in `target`, a folder or a URL, is an input or holds one."""
        for place in self._replaced(target, names):
            raise Error(f"the job would replace its input '{place}'; give another output")

    def files(self, command: Command) -> dict[tuple[int, int], str]:
        """The local inputs but for the command's results, by identity, so no link hides one."""
        found = {}
        for place in self.places:
            if (path := local_path(place, self.folder)) is not None:
                for file in _inputs.files_of(path, command, self.folder):
                    if key := identity(file):
                        found[key] = place if file == path else f"{place}/{file.relative_to(path)}"
        return found

    def _replaced(self, target: str, names: Collection[str]) -> Iterator[str]:
        trains = self.command.name == "train"  # A run may lie in a subfolder of its own data
        if (here := local_path(target, self.folder)) is not None:
            paths = [path for name in names for path in (here / name, *(here / name).glob("**/*"))]
            if keys := list(filter(None, map(identity, paths))):
                command = self.command.set("--output", str(here)) if trains else self.command
                inputs = self.files(command)
                yield from (inputs[key] for key in keys if key in inputs)
            return
        for place in filter(is_url, self.places):
            if _first_name_below(target, place) in names:
                yield place
            elif (below := _first_name_below(place, target)) is not None and not (below and trains):
                there = _buckets.listing(target)
                yield from (f"{target.rstrip('/')}/{name}" for name in names if name in there)

    def _names_in(self, target: str) -> list[str]:
        """The names in `target` that are inputs, or lead to some. It may give more."""
        if (here := local_path(target, self.folder)) is not None:
            inputs = self.files(Command("run"))
            return [p.name for p in here.glob("*") if p.is_dir() or identity(p) in inputs]
        urls = list(filter(is_url, self.places))
        if any(_plain(target).startswith(_plain(url)) for url in urls):
            return _buckets.listing(target)
        return [name for url in urls if (name := _first_name_below(target, url))]


def _arrays_among(names: Iterable[str], command: Command, folder: Path) -> list[str]:
    """The names that `run` may write. If the model cannot be read here, every .npy name counts."""
    arrays = [name for name in names if name.endswith(".npy")]
    if not arrays or (model := local_path(command.operands[0], folder)) is None:
        return arrays
    if (info := query_program("inspect", model)) is None:
        return arrays

    def bare(name: str) -> str:
        return re.sub("[^a-z0-9]", "", name.lower())

    stems = "|".join(bare(out["name"]) or "output" for out in info["outputs"])
    return [name for name in arrays if re.fullmatch(rf"({stems})\d*npy", bare(name))]


def local_path(place: str, folder: Path) -> Path | None:
    """The path of a place on this machine. None for the URL of a remote store."""
    path = re.sub("^(file|local)://", "", place)
    return None if is_url(path) else folder / path


def same_place(one: str, its_folder: Path, other: str, others_folder: Path) -> bool:
    first, second = local_path(one, its_folder), local_path(other, others_folder)
    if first is None or second is None:
        return _plain(one) == _plain(other)
    return os.path.realpath(first) == os.path.realpath(second)


def _plain(url: str) -> str:
    """One spelling for each place, with a slash at its end."""
    scheme, _, path = url.partition("://")
    return f"{_SAME_STORES.get(scheme, scheme)}://{posixpath.normpath(path).strip('/')}/"


def _first_name_below(parent: str, url: str) -> str | None:
    parent, url = _plain(parent), _plain(url)
    return url.removeprefix(parent).partition("/")[0] if url.startswith(parent) else None


def append_to_log(work: Path, text: str) -> str:
    """Gives the text as it was written."""
    text = printable(redact(text))
    with (work / FILES / LOG).open("a", encoding="utf-8") as file:
        file.write(text + "\n")
    return text
