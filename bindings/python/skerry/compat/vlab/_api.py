"""`dAIEdgeVLabAPI`: the calls that start benchmarks, and those about the lab as a whole."""

import contextlib
import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from skerry._checks import StrPath, whole
from skerry._core import Error, version
from skerry._errors import as_error
from skerry._schema import PIXELS, as_flags, as_text
from skerry._store import entries, new_entry
from skerry.compat._pictures import copy_processor_config
from skerry.compat.vlab import _results
from skerry.compat.vlab._config import FILE_KEYS, SIDES, OnDeviceTrainingConfig
from skerry.compat.vlab._reports import Json
from skerry.compat.vlab._results import JOB_NAME, STATUSES, TRAINING, Id, Results
from skerry.compat.vlab._uploads import Uploads
from skerry.lab.base._documents import read_document
from skerry.lab.job._devices import resolve

Callback = Callable[[Json], Any] | None

_RUNTIMES = ("ort", "onnx", "onnxruntime", "skerry")
_PARAMETERS = ("threads", "backend", "precision", "shape", *PIXELS)


def _absent(what: str, instead: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise Error(f"Skerry has no {what}; {instead}")

    refuse.__doc__ = f"Raises `skerry.Error`: Skerry has no {what}."
    return refuse


class dAIEdgeVLabAPI(Results):
    """VLab's client, which here runs each benchmark as jobs of `skerry.lab` on your own boards.

    Of `config_file`, only `devices` is used. There is no server, so no other argument counts.
    """

    def __init__(
        self,
        config_file: StrPath | None = None,
        url: str | None = None,
        port: int | None = None,
        base_path: str = "",
        ssl: bool = True,
        auto_refresh: bool = False,
    ) -> None:
        super().__init__()
        self._datasets = Uploads(self._lab.home / "vlab/datasets", "data set")
        self._models = Uploads(self._lab.home / "vlab/models", "model")
        setup = {} if config_file is None else read_document(Path(config_file), "yaml")
        devices = setup.get("devices") or {}
        if not (isinstance(devices, dict) and all(isinstance(to, str) for to in devices.values())):
            raise Error(f"in '{config_file}', devices needs lines such as  rpi5: ssh:pi@rpi5.local")
        self._devices = {str(name): os.path.expandvars(to) for name, to in devices.items()}

    def startBenchmark(
        self,
        target: str,
        runtime: str,
        model_path: StrPath,
        inference_number: int = 20,
        dataset: StrPath | None = None,
        callback: Callback = None,
        target_uids: list[str] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> str:
        """Times the model. With a `dataset`, it also runs on all of that, for the raw outputs."""
        if unknown := [key for key in parameters or {} if key not in _PARAMETERS]:
            raise Error(f"there is no parameter {unknown[0]!r}; there are {', '.join(_PARAMETERS)}")
        given = dict(parameters or {})
        for key in PIXELS.keys() & given.keys():
            if not isinstance(value := given[key], bool):
                given[key] = value is not None and as_text(PIXELS[key], value)
        flags = as_flags(given)
        runs = f"--runs={whole(inference_number, 'inference_number', 1)}"
        kind = _results.RANDOM_DATA if dataset is None else _results.USER_DATA
        with self._new(kind, target, runtime, model_path, target_uids) as (folder, record):
            data = [] if dataset is None else [str(self._datasets.find(dataset))]
            if data and copy_processor_config(model_path, folder):
                # The config must lie beside the model, but other benchmarks may share the upload.
                link = folder / Path(record["model"]).name
                link.symlink_to(record["model"])
                record["model"] = str(link)
            self._submit(record, ["bench", record["model"], *data, runs, *flags])
            if data:
                self._submit(record, ["run", record["model"], *data, *flags])
        return self._started(record, callback)

    def startOdtBenchmark(
        self,
        target: str,
        runtime: str,
        model_path: StrPath,
        config: OnDeviceTrainingConfig,
        target_uids: list[str] | None = None,
        callback: Callback = None,
    ) -> str:
        """Trains from a zip of ONNX Runtime's training artifacts."""
        if not isinstance(config, OnDeviceTrainingConfig):
            config = OnDeviceTrainingConfig(config)
        settings = json.loads(config.get_config_str())
        with self._new(TRAINING, target, runtime, model_path, target_uids) as (folder, record):
            for side in map(settings.get, SIDES):
                for key in filter(side.get, FILE_KEYS):
                    side[key] = str(self._datasets.find(str(side[key]), config._folder))
            (file := folder / "config.json").write_text(json.dumps(settings, indent=2) + "\n")
            self._submit(record, ["train", record["model"], "--config", str(file)])
        return self._started(record, callback)

    def uploadDataset(self, path: StrPath) -> str:
        """Keeps a copy of the file, and gives the name that stands for it."""
        return self._datasets.add(path)

    def getDatasets(self) -> list[str]:
        """The names of the uploaded data sets, oldest first."""
        return self._datasets.names()

    def deleteDataset(self, name: str) -> bool:
        """Deletes the copy. False if there is none of that name."""
        return self._datasets.remove(name)

    def uploadModel(self, model: StrPath) -> str:
        """Keeps a copy of the file, and gives the name that stands for it."""
        return self._models.add(model)

    def getModels(self, platform: str | None = None) -> list[str]:
        """The names of the uploaded models, oldest first. No platform has models of its own."""
        return self._models.names() if platform in (None, "user_models") else []

    def getBenchmarks(
        self,
        engine: str | None = None,
        platform: str | None = None,
        benchmark_type: str | None = None,
        model: str | None = None,
        status: str | None = None,
        page: int | None = None,
        page_length: int | None = None,
    ) -> Json:
        """The "count" of those that match, and a page of them as "benchmarks", newest first."""
        status = "queued" if status == "pending" else status
        if status not in (None, *STATUSES.values()):
            raise Error(f"a status is one of {', '.join(STATUSES.values())}, but got {status!r}")
        wanted = {"engine": engine, "platform": platform, "benchmark_type": benchmark_type}
        wanted |= {"model": model, "status": status}
        infos = (self.getBenchmarkInfo(r["jobs"][0]) for r in reversed(entries(self._records)))
        found = [info for info in infos if all(v in (None, info[k]) for k, v in wanted.items())]
        length = whole(100 if page_length is None else page_length, "page_length", 1)
        start = (whole(1 if page is None else page, "page", 1) - 1) * length
        return {"count": len(found), "benchmarks": found[start : start + length]}

    def deleteBenchmark(self, id: Id) -> bool:
        """Stops it, if it runs. Its jobs stay on the lab's record."""
        for job in reversed(self._jobs(id)):
            self._lab.cancel(job.id)
        with as_error(f"cannot delete benchmark {id}"):
            shutil.rmtree(self._folder(id))
        return True

    def getAvailableConfigurations(self, full: bool = False) -> Json:
        """The "targets" with their addresses, and the "runtimes" with their parameters."""
        runtimes = {name: {"parameters": list(_PARAMETERS)} for name in _RUNTIMES}
        return {"targets": self._targets(), "runtimes": runtimes}

    def getAvailableParameters(self, engine: str) -> list[str]:
        """The keys that `startBenchmark` takes in its `parameters`."""
        _check_runtime(engine)
        return list(_PARAMETERS)

    def getAPIStatus(self) -> Json:
        """The "status", always "OK" since there is no server, and Skerry's "version"."""
        return {"status": "OK", "version": version()}

    def login(self, *credentials: object, **options: object) -> bool:
        """No account is needed, so any will do."""
        return True

    refresh = login

    def logout(self) -> None:
        """There is no account to leave."""

    convertModel = _absent("service that converts models", "skerry.Project imports them to ONNX")
    getPublicBenchmarks = _absent("public benchmarks", "getBenchmarks() lists your own")
    startFLExperiment = waitFLExperimentResult = getFLExperimentStatus = getFLExperimentReport = (
        getFLExperimentResult
    ) = getFLExperimentDefinition = getFLExperimentHistory = _absent(
        "federated learning", "startOdtBenchmark() trains on one device"
    )

    def _targets(self) -> dict[str, str]:
        return {"local": "local"} | self._lab.devices() | self._devices

    @contextlib.contextmanager
    def _new(
        self, kind: str, target: str, runtime: str, model: StrPath, uids: list[str] | None
    ) -> Iterator[tuple[Path, Json]]:
        """A benchmark's folder and record. On an error, neither they nor its jobs are left."""
        if target not in self._targets() and not str(target).startswith("ssh:"):
            raise Error(
                f"the target {target!r} is no saved device; those are {', '.join(self._targets())}."
                f" Name your board with `skerry lab devices add {target} ssh:USER@HOST`"
            )
        if uids:
            raise Error("target_uids picks among VLab's boards; give your board's name as target")
        _check_runtime(runtime)
        with new_entry(self._records) as (folder, record):
            record |= {"benchmark_type": kind, "target": target, "engine": runtime, "jobs": []}
            record["model"] = str(self._models.find(model))
            try:
                yield folder, record
            except BaseException:
                for id in record["jobs"]:
                    self._lab.cancel(id)
                raise

    def _submit(self, record: Json, command: list[str]) -> None:
        target: str = record["target"]
        device = self._devices.get(target, target)
        record["address"] = resolve(self._lab.home, device)
        name = f"{JOB_NAME}{record['id']}"
        record["jobs"].append(self._lab.submit(command, device=device, name=name))

    def _started(self, record: Json, callback: Callback) -> str:
        id = str(record["jobs"][0])
        if callback is not None:
            threading.Thread(target=self.notifyOnBenchmarkResult, args=(id, callback)).start()
        return id


def _check_runtime(runtime: str) -> None:
    if str(runtime).lower() not in _RUNTIMES:
        raise Error(
            f"there is no runtime {runtime!r} here: Skerry runs ONNX models itself. Convert the "
            "model to ONNX, and give 'ort'"
        )
