"""The calls of VLab's client that follow a benchmark, which is one or two jobs of the lab."""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skerry._checks import StrPath
from skerry._errors import Error, as_error
from skerry._folders import Folder
from skerry._messages import printable
from skerry._store import RECORD, read_json
from skerry.compat.vlab import _reports
from skerry.compat.vlab._reports import Json
from skerry.lab import Job, Lab
from skerry.lab.job._outputs import RESULT

Id = str | int

# A benchmark's jobs have this name, and then the number of its record.
JOB_NAME = "VLab benchmark "
RANDOM_DATA, USER_DATA, TRAINING = "TYPE1", "TYPE2", "TYPE3"
STATUSES = {
    "failed": "failed",
    "cancelled": "canceled",
    "running": "running",
    "queued": "queued",
    "done": "success",
}


class Results:
    def __init__(self) -> None:
        self.logger = logging.getLogger("skerry.vlab")
        self._lab = Lab()
        self._records = self._lab.home / "vlab/benchmarks"

    def getBenchmarkStatus(self, id: Id) -> Json:
        """Its "id", and its "status": queued, running, success, failed or canceled."""
        states = {job.state for job in self._jobs(id)}
        if states == {"done", "queued"}:
            states = {"running"}
        return {"id": str(id), "status": next(STATUSES[s] for s in STATUSES if s in states)}

    def getBenchmarkInfo(self, id: Id) -> Json:
        """Its status, "platform", "model", "engine", "benchmark_type", and the lab's "jobs"."""
        record = self._record(id)
        return self.getBenchmarkStatus(id) | {
            "platform": record["target"],
            "model": Path(record["model"]).name,
            **{key: record[key] for key in ("engine", "benchmark_type", "jobs")},
        }

    def waitBenchmarkResult(
        self,
        id: Id,
        save_path: StrPath | None = None,
        model_name_only: bool = True,
        interval: float = 2,
        verbose: bool = False,
    ) -> Json:
        """Waits until it has ended, in whatever way. `verbose` shows the log as it grows."""
        for job in self._jobs(id):
            for line in self._lab.logs(job.id, follow=True) if verbose else ():
                print(line, file=sys.stderr, flush=True)
            self._lab.wait(job.id)
        if verbose or self.getErrorLog(id):
            ending = [self.getBenchmarkStatus(id)["status"], self.getErrorLog(id)]
            print(printable(f"Benchmark {id}: {': '.join(filter(None, ending))}"), file=sys.stderr)
        return self.getBenchmarkResult(id, save_path, model_name_only)

    def notifyOnBenchmarkResult(self, id: Id, callback: Callable[[Json], Any]) -> None:
        """Waits for the result, and calls `callback` with it."""
        callback(self.waitBenchmarkResult(id))

    def getBenchmarkResult(
        self, id: Id, save_path: StrPath | None = None, model_name_only: bool = True
    ) -> Json:
        """The report, the two logs and the outputs, as they stand. `save_path` gets their files."""
        return {
            "report": self.getBenchmarkReport(id, save_path),
            "user_log": self.getInfoLog(id, save_path),
            "error_log": self.getErrorLog(id, save_path),
            "raw_output": self.getBinaryOutput(id, save_path),
            "model_output": self.getModelOutput(id, save_path, model_name_only),
        }

    def getBenchmarkReport(self, id: Id, save_path: StrPath | None = None) -> Json | None:
        """The figures, under VLab's keys. None unless it has succeeded."""
        record, job = self._record(id), self._jobs(id)[0]
        if self.getBenchmarkStatus(id)["status"] != "success":
            return None
        with as_error(f"cannot read the result of benchmark {id}"):
            result = json.loads((self._lab._files(job.id) / RESULT).read_bytes())
            if record["benchmark_type"] == TRAINING:
                trained = self._lab._files(job.id) / "model.onnx"
                report = _reports.training_report(record, job, result, trained)
            else:
                report = _reports.inference_report(record, job, result)
        _save(save_path, f"{job.id}_benchmark_report.json", json.dumps(report, indent=2) + "\n")
        return report

    def getInfoLog(self, id: Id, save_path: StrPath | None = None) -> str:
        """The log so far."""
        jobs = self._jobs(id)
        text = "".join(f"{line}\n" for job in jobs for line in self._lab.logs(job.id))
        _save(save_path, f"{jobs[0].id}_user_log.txt", text)
        return text

    def getErrorLog(self, id: Id, save_path: StrPath | None = None) -> str | None:
        """Why it failed, or None."""
        jobs = self._jobs(id)
        if text := "\n".join(dict.fromkeys(job.error for job in jobs if job.error)):
            _save(save_path, f"{jobs[0].id}_error_log.txt", printable(text) + "\n")
        return text or None

    def getBinaryOutput(self, id: Id, save_path: StrPath | None = None) -> bytes | None:
        """After a run on a data set: the bytes of each output in turn, for all samples."""
        jobs = self._jobs(id)
        if self._record(id)["benchmark_type"] != USER_DATA or jobs[-1].state != "done":
            return None
        with as_error(f"cannot read the outputs of benchmark {id}"):
            folder = self._lab._files(jobs[-1].id)
            data = _reports.raw_output(json.loads((folder / RESULT).read_bytes()), folder)
        _save(save_path, f"{jobs[0].id}_output.bin", data)
        return data

    def getModelOutput(
        self, id: Id, save_path: StrPath | None = None, name_only: bool = True
    ) -> bytes | str | None:
        """After training: the name of the model's file in `save_path`, or else its bytes."""
        job = self._jobs(id)[0]
        if self._record(id)["benchmark_type"] != TRAINING or job.state != "done":
            return None
        with as_error(f"cannot read the model of benchmark {id}"):
            data = (self._lab._files(job.id) / "model.onnx").read_bytes()
        _save(save_path, name := f"{job.id}_model.onnx", data)
        return name if name_only else data

    def _folder(self, id: Id) -> Path:
        name = self._lab.status(int(id)).name if str(id).isdecimal() else None
        number = (name or "").removeprefix(JOB_NAME)
        file = self._records / number / RECORD
        # A deleted record's number may have gone to a later benchmark.
        if not (number.isdecimal() and file.exists() and read_json(file)["jobs"][0] == int(id)):
            raise Error(f"there is no benchmark {id!r}; getBenchmarks() lists them")
        return file.parent

    def _record(self, id: Id) -> Json:
        return read_json(self._folder(id) / RECORD)

    def _jobs(self, id: Id) -> list[Job]:
        return [self._lab.status(number) for number in self._record(id)["jobs"]]


def _save(folder: StrPath | None, name: str, contents: str | bytes) -> None:
    if folder is not None:
        data = contents.encode() if isinstance(contents, str) else contents
        with as_error(f"cannot save '{name}' in '{folder}'"):
            Folder(Path(folder), "benchmark", unverified=[name]).write({name: data})
