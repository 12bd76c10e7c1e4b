"""Runs a sweep's steps as jobs, but for those that its folder holds already.

A step is known by a hash of its command and of the contents of its inputs. `steps/HASH.json` names
its job while that runs, and `steps/HASH/` appears, whole, once it is done.
"""

import contextlib
import hashlib
import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from skerry._core import Error, version
from skerry._messages import Log
from skerry._store import FORMAT_VERSION, read_json
from skerry.lab.base._files import replacing
from skerry.lab.job import _inputs
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import RESULT
from skerry.lab.queue._client import Client
from skerry.lab.queue._records import Job
from skerry.lab.sweep._file import Input
from skerry.lab.sweep._plan import Step
from skerry.lab.sweep._table import Outcome

_POLL_SECONDS = 0.1
_JOB = "job.json"
# The model that each command leaves in its folder. A compiled folder is one itself.
_PRODUCTS = {"train": "model.onnx", "quantize": "model.onnx", "compile": "."}


def command_of(step: Step, model: str) -> list[str]:
    files = (word for flag, file in step.files for word in (flag, file.prefix + file.place))
    return [step.verb, model, *files, *step.flags]


class Runner:
    def __init__(
        self, lab: Client, folder: Path, addresses: Mapping[str, str], ray: str | None, say: Log
    ) -> None:
        self._lab, self._folder, self._addresses = lab, folder, addresses
        self._ray, self._say = ray, say
        self._hashes: dict[str, dict[str, str]] = {}
        self._outcomes: dict[Step, Outcome] = {}
        self._active: dict[Step, tuple[int, Path]] = {}
        self._count = 0

    def run(self, steps: Sequence[Step]) -> dict[Step, Outcome]:
        """`steps` has each one once, after that which makes its model."""
        self._count = len(steps)
        # Last and one by one, so that the sweep's own work does not disturb them.
        alone = [step for step in steps if self._times_its_host(step) and self._ray is None]
        self._finish([step for step in steps if not self._times_its_host(step) or self._ray])
        for step in alone:
            self._finish([step])
        return self._outcomes

    def _times_its_host(self, step: Step) -> bool:
        return step.verb == "bench" and self._addresses[step.device] == "local"

    def _finish(self, waiting: list[Step]) -> None:
        announced: set[int] = set()
        while waiting or self._active:
            waiting = [step for step in waiting if not self._start(step)]
            queued = {job.id for job in self._lab.list(state="queued")}
            running = {job.id for job in self._lab.list(state="running")}
            for step, (id, place) in list(self._active.items()):
                if id in running - announced:
                    self._say(f"Running {step.label}, as job {id}")
                    announced.add(id)
                if id not in queued and id not in running and (job := self._lab.status(id)).ended:
                    del self._active[step]
                    self._collect(step, job, place)
            time.sleep(_POLL_SECONDS if self._active else 0)

    def _start(self, step: Step) -> bool:
        """False if it has to wait for its model."""
        if isinstance(step.model, Input):
            model = step.model.place
        elif (before := self._outcomes.get(step.model)) is None:
            return False
        elif before.model is None:
            self._end(step, Outcome(error=before.error), "Not run, for want of its model")
            return True
        else:
            model = str(self._folder / before.model)
        try:
            inputs = [self._hash(step, model)]
            inputs += [self._hash(step, file.place, flag) for flag, file in step.files]
            place = self._folder / "steps" / self._key(step, model, inputs)
            if outcome := self._kept(step, place):
                self._end(step, outcome, "Done before")
                return True
            if job := self._earlier_job(place):
                self._say(f"Picking up job {job.id}: {step.label}")
            else:
                job = self._submit(step, model, place, inputs)
            self._active[step] = job.id, place
        except (Error, OSError) as error:
            self._fail(step, None, str(error))
        return True

    def _hash(self, step: Step, place: str, flag: str | None = None) -> dict[str, str]:
        """Of an input, and of the files that it names."""
        if place not in self._hashes:
            command = Command(step.verb).set(flag, place) if flag else Command(step.verb, (place,))
            self._hashes[place] = _inputs.hashes(command, self._folder)
        return self._hashes[place]

    def _key(self, step: Step, model: str, inputs: list[dict[str, str]]) -> str:
        # A file's name counts, since it may tell a format or a class; its folder does not.
        names = [(flag, file.prefix, os.path.basename(file.place)) for flag, file in step.files]
        address = self._addresses[step.device]
        is_timed_on_ray = self._times_its_host(step) and self._ray is not None
        facts = [version(), os.environ.get("SKERRY_ISA"), address, is_timed_on_ray]
        facts += [os.path.basename(model)]
        contents = [list(hashes.values()) for hashes in inputs]
        text = json.dumps([facts, names, sorted(step.flags), contents])
        return f"{step.verb}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    def _kept(self, step: Step, place: Path) -> Outcome | None:
        """None unless the step's folder is there, and sound."""
        with contextlib.suppress(Error, OSError, ValueError, KeyError):
            id, result = read_json(place / _JOB)["id"], json.loads((place / RESULT).read_bytes())
            if step.verb not in _PRODUCTS:
                return Outcome(id, result)
            if (model := place / _PRODUCTS[step.verb]).exists():
                return Outcome(id, result, model=str(model.relative_to(self._folder)))
        return None

    def _earlier_job(self, place: Path) -> Job | None:
        with contextlib.suppress(Error, KeyError):
            noted = read_json(place.with_suffix(".json"))
            job = self._lab.status(noted["id"])
            # The number alone may be that of a job in another home.
            if job.submitted == noted["submitted"] and job.state not in ("failed", "cancelled"):
                return job
        return None

    def _submit(self, step: Step, model: str, place: Path, inputs: list[dict[str, str]]) -> Job:
        # The keys to a board are on this machine, and not on the cluster.
        ray = None if self._addresses[step.device].startswith("ssh:") else self._ray
        command = command_of(step, model)
        id = self._lab.submit(command, device=step.device, ray=ray, name=f"sweep: {step.label}")
        job = self._lab.status(id)
        for name, digest in (item for hashes in inputs for item in hashes.items()):
            if job.inputs.get(name, digest) != digest:
                self._lab.cancel(id)
                raise Error(f"'{name}' changed while the sweep ran; run it again")
        with replacing(place.with_suffix(".json")) as draft:
            draft.write_text(_job_text(job))
        return job

    def _collect(self, step: Step, job: Job, place: Path) -> None:
        draft = place.with_name(f".{place.name}")
        try:
            if job.state != "done":
                raise Error(job.error or f"job {job.id} was cancelled")
            if self._kept(step, place) is None:  # Steps with the same contents share a job
                shutil.rmtree(draft, ignore_errors=True)
                self._lab.fetch(job.id, draft)
                (draft / _JOB).write_text(_job_text(job))
                shutil.rmtree(place, ignore_errors=True)
                draft.rename(place)
            if (outcome := self._kept(step, place)) is None:
                raise Error(f"job {job.id} left no result; run the sweep again")
        except (Error, OSError) as error:
            self._fail(step, job.id, str(error))
        else:
            self._end(step, outcome, "Done")
        place.with_suffix(".json").unlink(missing_ok=True)

    def _fail(self, step: Step, id: int | None, reason: str) -> None:
        self._end(step, Outcome(id, error=f"{step.verb} failed: {reason}"), "Failed", f": {reason}")

    def _end(self, step: Step, outcome: Outcome, state: str, detail: str = "") -> None:
        self._outcomes[step] = outcome
        self._say(f"[{len(self._outcomes)}/{self._count}] {state}: {step.label}{detail}")


def _job_text(job: Job) -> str:
    record = {"format_version": FORMAT_VERSION, "id": job.id, "submitted": job.submitted}
    return json.dumps(record | {"command": job.command, "inputs": job.inputs}, indent=2) + "\n"
