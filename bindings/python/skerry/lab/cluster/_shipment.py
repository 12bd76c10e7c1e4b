"""Sends a job's inputs to a Ray node, which shares no disk with us, and receives its results.

A node keeps each input at its absolute path below a folder of its own, the mirror.
"""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from skerry._core import Error
from skerry._folders import Folder, files_in
from skerry._messages import Log
from skerry.lab.base._files import file_version, replacing, store_once
from skerry.lab.base._secrets import is_url
from skerry.lab.job import _inputs
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import FILES, PLAN, RESULT, RUN_RESULTS, TRAINING_FILES
from skerry.lab.job._task import Task

Chunk = list[tuple[str, bytes]]  # Pieces, each to be appended to the file of that name

MIRROR = "mirror"
_EARLIER_RUN = "earlier-run"
_MIRROR_MARK = "/:skerry-mirror:"  # Stands for that folder until the node has made it
_CHUNK_BYTES = 32 << 20  # So that no data set has to fit in memory


class Shipment:
    """The submitter's side. `task` is the task as the node runs it, with its results in `files`."""

    def __init__(self, task: Task, work: Path) -> None:
        self._command, self._folder = task.parsed, task.cwd
        self._files = work / FILES
        command, name = self._command, self._command.name
        own, report = command.value("--output"), command.value("--report")
        self._output = self._folder / own if own else self._files
        self._report = self._folder / report if report else None
        if own and name == "quantize":
            task = dataclasses.replace(task, model_name=self._output.name)
        if name == "train":
            checkpoint = file_version(self._output / "checkpoint")
            if checkpoint != store_once(work / "checkpoint-before", checkpoint):
                command = command.resuming()
        command = command.without("--output").map_inputs(self._folder, self._moved)
        self.task = dataclasses.replace(task, command=command.words())
        # The program would refuse to lose what is there, but on a node it cannot see that.
        self._results = None
        if own and name == "quantize":
            self._results = _folder_of_file(self._output, ".data")
        elif own:
            replaces = RUN_RESULTS if command.has("--overwrite") else ()
            self._results = Folder(self._output, name, task.local_inputs(), expendable=replaces)
            self._results.check({"compile": [PLAN], "train": RUN_RESULTS}.get(name, ()))

    def chunks(self) -> Iterator[Chunk]:
        chunk: Chunk = []
        room = _CHUNK_BYTES
        for name, source in self._sources().items():
            with source.open("rb") as file:
                while True:
                    chunk.append((name, file.read(room)))
                    room -= len(chunk[-1][1])
                    if room > 0:
                        break
                    yield chunk
                    chunk, room = [], _CHUNK_BYTES
        yield chunk

    def receive(self, files: Mapping[str, bytes | None], note: Log) -> None:
        """Puts a whole result where a run here would, and among the job's files."""
        paths = {}
        for name, contents in files.items():
            if contents is None:
                (self._files / name).unlink(missing_ok=True)
                continue
            with replacing(self._files / name) as draft:
                draft.write_bytes(contents)
            paths[name] = self._files / name
        paths.pop(RESULT, None)
        names = (self._report.name, f"{self._report.name}.dot") if self._report else ()
        page = {name: paths.pop(name) for name in names if name in paths}
        if self._results and paths:
            self._results.write(paths, note)
            if self._results.kind == "train":  # From now on the run there is this one
                self._results = dataclasses.replace(self._results, ours=paths, expendable=())
        if self._report and page:
            _folder_of_file(self._report, ".dot").write(page, note)

    def _sources(self) -> dict[str, Path]:
        """The files here, by their paths on the node."""
        found: dict[str, Path] = {}

        def add(place: str, seen_as: str) -> None:
            source, base = self._folder / place, MIRROR + os.path.normpath(self._folder / seen_as)
            for file in _inputs.files_of(source, self._command, self._folder):
                name = str(base / file.relative_to(source))
                if not found.setdefault(name, file).samefile(file):
                    raise Error(f"a node cannot tell '{file}' from '{found[name]}'; rename one")

        def add_input(role: str, place: str) -> str:
            if not is_url(place):
                add(place, place)
                for choices in _inputs.companions(role, place, self._folder):
                    # A config's absolute paths lead nowhere there, so their files lie beside it.
                    is_moved = role == "--config" and os.path.isabs(choices[-1])
                    for choice in [c for c in choices if os.path.exists(self._folder / c)][:1]:
                        # A model is no link there, so its weights lie beside it too.
                        seen_as = choices[0] if role == "MODEL" else choice
                        add(choice, choices[1] if is_moved else seen_as)
            return place

        self._command.map_inputs(self._folder, add_input)
        # From these the program decides, as it would here, whether it may train into the folder.
        earlier = (self._output / name for name in TRAINING_FILES if self._command.name == "train")
        return found | {f"{_EARLIER_RUN}/{file.name}": file for file in earlier if file.exists()}

    def _moved(self, _role: str, place: str) -> str:
        if is_url(place) or not (os.path.isabs(place) or ".." in Path(place).parts):
            return place
        return _MIRROR_MARK + os.path.normpath(self._folder / place)


def _folder_of_file(file: Path, companion: str) -> Folder:
    """For a file that the user named, and the one that may go beside it, with that ending."""
    beside = [file.name + companion] if file.exists() else []
    return Folder(file.parent, "job", expendable=[file.name], unverified=beside)


def unpack(task: Task, chunks: Iterable[Chunk], work: Path) -> Task:
    """The node's side. Gives a `Shipment`'s task with the paths of this machine."""
    for name, piece in (entry for chunk in chunks for entry in chunk):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        with (work / name).open("ab") as file:
            file.write(piece)
    if earlier := files_in(work / _EARLIER_RUN):
        Folder(work / FILES, "train").write(earlier)
    mirror = str(work / MIRROR)
    os.makedirs(mirror + task.folder, exist_ok=True)
    command = Command.parse([word.replace(_MIRROR_MARK, mirror) for word in task.command])
    if report := command.value("--report"):
        command = command.set("--report", str(work / FILES / os.path.basename(report)))
    return dataclasses.replace(task, command=command.words(), folder=mirror + task.folder)
