"""`skerry.Project`, which has the interface of `onnc.bench`."""

import datetime
import functools
import hashlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skerry import _core, _store
from skerry._checks import StrPath, member, whole
from skerry._commands import run_command
from skerry._core import Error
from skerry._messages import table
from skerry.compat._pictures import copy_processor_config, fit_scaling
from skerry.compat.onnc import _project_types
from skerry.compat.onnc._deployment import LOG, SIZES, Deployment
from skerry.compat.onnc._fit_samples import CLASSES, input_like, save_samples
from skerry.compat.onnc._import_models import ExportRequest, detect_format, export
from skerry.compat.onnc._pick_samples import load_arrays, pick
from skerry.compat.onnc._project_types import DatasetFormat, ModelFormat, TensorSpec


def login(*_args: object, **_keywords: object) -> None:
    """Does nothing: Skerry needs no account."""


class _Log(list[str]):
    def __call__(self, text: str) -> None:
        self.append(text)
        if not text.startswith("warning:"):  # Python's warnings show those
            print(text, file=sys.stderr)


class Project:
    """Models and their compilations, kept in `SKERRY_HOME` under a `name`.

    Call `add_model`, `compile` and `save`. A name that was used before opens that project again.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise Error(f"a project needs a name, but got {name!r}")
        self.name = name
        self._slug = re.sub("[^a-z0-9]+", "_", name.lower()).strip("_")[:40]
        digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
        self._c_name = self._slug if self._slug[:1].isalpha() else f"model_{self._slug or digest}"
        self._path = _store.home() / "projects" / f"{self._slug}-{digest}"
        self._model: int | None = None
        self._experiment: int | None = None

    def set_builder_log_level(self, level: str) -> None:
        """Has no effect: the log always goes to standard error, and into the `Deployment`."""

    def add_model(
        self,
        model: Any,
        samples: Any = None,
        model_format: ModelFormat = ModelFormat.NON_SPECIFIED,
        sample_format: DatasetFormat = DatasetFormat.NON_SPECIFIED,
        model_inputs: Any = None,
        model_outputs: Any = None,
        inputs_as_nchw: object = None,
        batch_dim: int | None = 0,
        *,
        max_samples: int = 200,
        allow_pickle: bool = False,
    ) -> None:
        """Converts the model to ONNX, and keeps it with `max_samples` of the samples.

        `model` is a path, or an ONNX, PyTorch or Keras model. `samples` is a path, an array or a
        framework's data set. `model_inputs` and `model_outputs` list a `Tensor` or a
        `[name, shape, dtype]` for each. A file that can hold code needs `allow_pickle`.
        `inputs_as_nchw` has no effect, and `batch_dim` can only be 0.
        """
        model_format = member(model_format, ModelFormat, "model_format")
        sample_format = member(sample_format, DatasetFormat, "sample_format")
        if batch_dim not in (0, None):
            raise Error(
                "the samples must lie along axis 0; move that axis there, as np.moveaxis does"
            )
        most = whole(max_samples, "max_samples", 1)
        given = _project_types.specs_of(model_inputs, "model_inputs")
        outputs = _project_types.specs_of(model_outputs, "model_outputs")
        detected = detect_format(model)
        kind = detected if model_format == ModelFormat.NON_SPECIFIED else model_format
        log = _Log()
        data = load_arrays(samples, sample_format)
        items = [] if data is None or isinstance(data, Path) else pick(data, most, log)
        is_one_array = isinstance(data, tuple | Mapping) or hasattr(data, "shape")

        with _store.new_entry(self._path / "models") as (folder, record):
            onnx = folder / "model.onnx"
            from_samples = functools.partial(input_like, items, is_one_array, log)
            export(kind, ExportRequest(model, onnx, given, outputs, allow_pickle, from_samples))
            if is_path := isinstance(model, str | os.PathLike):
                copy_processor_config(model, folder)
            inputs = _inputs_of(onnx, given, log)
            files: Any = None
            if isinstance(data, Path):
                files = str(data.absolute())
            elif data is not None:
                files = save_samples(items, inputs, most, folder, log)
            record |= {
                "project": self.name,
                "source": str(model) if is_path else type(model).__name__,
                "format": kind.name,
                "shapes": {spec.name: spec.fixed_shape() for spec in inputs if spec.fixed_shape()},
                "samples": files,
                "max_samples": most,
                "logs": log,
            }
        self._model = record["id"]

    def compile(
        self, target: str, converter_params: Mapping[str, Any] | None = None, **options: Any
    ) -> dict[str, Any]:
        """Compiles the model that was added last, as a new experiment, which it describes.

        The options are the keywords of `skerry.compile`. If the samples are pictures with labels,
        and nothing says how they are scaled, the usual scaling that fits the labels is added.
        """
        model = self._entry("models", self._model, "has no model; call add_model")
        options = {**(converter_params or {}), **options}
        samples = model["samples"]
        if isinstance(samples, dict):
            samples = {name: Path(model["path"], file) for name, file in samples.items()}
        defaults = {
            "name": self._c_name.rstrip("_") if _core.target(target)["writes_c"] else "",
            "shapes": model["shapes"],
            "max_samples": model["max_samples"],
        }
        log = _Log(model["logs"])
        with _store.new_entry(self._path / "experiments") as (folder, record):
            source = Path(model["path"], "model.onnx")
            given = dict(target=target, output=folder, samples=samples, **(defaults | options))
            if samples is not None and not options.get("keep_float"):
                classes = Path(model["path"], CLASSES)
                truth = options.get("truth", classes if classes.exists() else None)
                options |= fit_scaling(source, given | {"truth": truth}, log)
            report = run_command("compile", source, given | options, log)
            log(report["verdict_text"])
            log(f"Compiled for {SIZES.format_map(report)}")
            (folder / LOG).write_text("".join(f"{line}\n" for line in log), "utf-8", "replace")
            quantization = report["quantization"] or {}
            outputs = report.get("emulated_outputs") or quantization.get("outputs")
            ratios = [output["snr_db"] for output in outputs or ()]
            record |= {
                "created": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
                "model": model["id"],
                "source": model["source"],
                "options": options,
                **{key: report[key] for key in ("target", "sram_size", "flash_size")},
                "snr_db": min((ratio for ratio in ratios if ratio is not None), default=None),
            }
        self._experiment = record["id"]
        return self._entry("experiments", self._experiment, "")

    def save(self, path: StrPath, experiment: int | None = None) -> Deployment:
        """Copies an experiment, by default the last, to a folder. `experiment` is an id."""
        wanted = self._experiment if experiment is None else experiment
        entry = self._entry("experiments", wanted, "has no experiment; call compile")
        return Deployment(entry["path"]).deploy(path)

    def experiments(self) -> list[dict[str, Any]]:
        """All that were ever compiled under this name, oldest first."""
        return _store.entries(self._path / "experiments")

    def compare(self) -> str:
        """The experiments as a table."""
        rows = [["Id", "Model", "Target", "RAM", "Flash", "SNR", "Options"]]
        rows += [
            [
                str(e["id"]),
                Path(e["source"]).name,
                e["target"],
                f"{e['sram_size']:,}",
                f"{e['flash_size']:,}",
                "" if e["snr_db"] is None else f"{e['snr_db']:.1f} dB",
                ", ".join(f"{key}={value}" for key, value in e["options"].items()),
            ]
            for e in self.experiments()
        ]
        return table(rows)

    def _entry(self, kind: str, number: int | None, lack: str) -> dict[str, Any]:
        entries = _store.entries(self._path / kind)
        found = [entry for entry in entries if number in (None, entry["id"])]
        if not found and entries:
            lack = f"has no number {number} among its {kind}; it has {[e['id'] for e in entries]}"
        if not found:
            raise Error(f"the project '{self.name}' {lack}")
        return found[-1]


def _inputs_of(model: Path, given: list[TensorSpec], log: _Log) -> list[TensorSpec]:
    """The model's own, with the shapes that the caller gave: by name, or else by position."""
    found = _core.open_file(os.fsencode(model), 1, True).info()["inputs"]
    by_name = {spec.name: spec for spec in given}
    names = [value["name"] for value in found]
    if not by_name.keys() <= set(names):
        if len(given) != len(found) or by_name.keys() & set(names):
            raise Error(f"model_inputs names {list(by_name)}, but the model's inputs are {names}")
        by_name = dict(zip(names, given, strict=True))
    inputs = []
    for value in found:
        name, dtype = value["name"], value["dtype"]
        shape = None if value["shape"] is None else _project_types.open_sizes(value["shape"])
        if (spec := by_name.get(name)) and spec.shape:
            shape = spec.shape
        if spec and spec.dtype and spec.dtype != dtype:
            log(f"The input '{name}' stays {dtype}, though model_inputs says {spec.dtype}")
        inputs.append(TensorSpec(name, shape, dtype))
    return inputs
