"""Checks at submission, so that a job does not wait in the queue only to be refused."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from skerry._core import Error
from skerry.lab.base._files import nearest_existing
from skerry.lab.buckets import _buckets, _claim
from skerry.lab.job._command import ON_ANY_DEVICE
from skerry.lab.job._outputs import PLAN, RUN_RESULTS, TRAINING_FILES, local_path, same_place
from skerry.lab.job._task import Task


def require_runnable(task: Task, earlier: Callable[[], Iterable[Task]] = tuple) -> None:
    """`earlier` gives the jobs that have not ended, which may yet save a checkpoint to resume."""
    command, folder = task.parsed, task.cwd
    if command.name == "train":
        _require_free_folder(task, earlier)
    elif command.name in ON_ANY_DEVICE and (model := local_path(command.operands[0], folder)):
        _require_model(model, command.operands[0], task.device)
    if command.name in ("run", "train", "compile") and (own := command.value("--output")):
        nearest = nearest_existing(folder / own)
        if not nearest.is_dir():
            raise Error(f"'{nearest}' is a file; give a folder for the results")


def require_own_output(task: Task, active: Mapping[int, Task]) -> None:
    """`active` has the jobs that have not ended. Only to resume one may a job share its output."""
    resumes = task.parsed.has("--resume")
    for id, other in active.items():
        if not (task.output and other.output) or (resumes and other.command[0] == "train"):
            continue
        if same_place(task.output, task.cwd, other.output, other.cwd):
            raise _claim.output_taken(task.output, f"job {id}")


def _require_model(model: Path, name: str, device: str) -> None:
    """These faults are final, since an input may not change after its job is submitted."""
    if device == "qemu" and not model.is_dir():
        raise Error(
            f"'{name}' is no compiled folder, which QEMU needs; make one with "
            f"`skerry compile {name} --target cortex-m4 -o DIR`"
        )
    if model.is_dir() and not (model / PLAN).exists():
        raise Error(
            f"'{name}' is a folder without a {PLAN}; give an ONNX file, or a folder that "
            "`skerry compile` wrote"
        )
    if device == "qemu":
        try:
            target = str(json.loads((model / PLAN).read_bytes())["target"])
        except (ValueError, LookupError, TypeError):
            return  # The program will say what is wrong with it
        if not target.startswith("cortex-"):
            raise Error(f"QEMU has no board for the target '{target}'; compile for a Cortex-M")


def _require_free_folder(task: Task, earlier: Callable[[], Iterable[Task]]) -> None:
    command, folder = task.parsed, task.cwd
    resumes = command.has("--resume")
    if command.has("--overwrite"):
        if resumes:
            raise Error("give --resume or --overwrite, but not both")
        return
    for place in _folders_of(task):
        # Asked first, so that a job which ends meanwhile has left its checkpoint.
        if resumes and any(
            same_place(place, folder, other, Path(job.folder))
            for job in earlier()
            for other in _folders_of(job)
        ):
            continue
        found = _run_in(place, folder)
        if "checkpoint" in found and not resumes:
            raise Error(
                f"'{place}' holds a run already; give --resume to go on with it, --overwrite to "
                "replace it, or another folder"
            )
        if found and "checkpoint" not in found:
            why = ", and there is no checkpoint to resume" if resumes else ""
            raise Error(
                f"'{place}/{found[0]}' would be lost{why}; give --overwrite, or another folder"
            )


def _folders_of(task: Task) -> list[str]:
    """The folders and URLs in which the task leaves a training run."""
    command = task.parsed
    places = (command.value("--output"), task.output) if command.name == "train" else ()
    return [place for place in dict.fromkeys(places) if place]


def _run_in(place: str, folder: Path) -> list[str]:
    if (here := local_path(place, folder)) is not None:
        return [name for name in RUN_RESULTS if os.path.exists(here / name)]
    return sorted(set(_buckets.listing(place)) & set(TRAINING_FILES))
