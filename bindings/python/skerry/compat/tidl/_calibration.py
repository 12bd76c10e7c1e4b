"""The compilation provider: it gathers the frames of a session's runs, and compiles at the last."""

import contextlib
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry import _core
from skerry._arrays import dtype_named
from skerry._commands import run_command
from skerry._errors import Error, as_error
from skerry._folders import Folder
from skerry._messages import warn
from skerry.compat.tidl import _unfinished
from skerry.compat.tidl._emulation import Emulation, onnx_source, open_folder
from skerry.compat.tidl._layer_lists import resolve_lists
from skerry.compat.tidl._provider_options import ProviderSettings

_CANNOT_KEEP = "cannot set the frames aside in artifacts_folder"


class _Frames:
    """Copies of the frames, in a nameless file, so that their number costs no memory."""

    def __init__(self, folder: Path, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._dtypes = dtypes
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.count = 0

    def add(self, feed: Mapping[str, Any]) -> None:
        arrays = {name: np.asarray(feed[name], dtype) for name, dtype in self._dtypes.items()}
        for name, array in arrays.items():
            if self.count > 0 and array.shape != self.shapes[name]:
                raise Error(
                    f"input {name!r} is {list(array.shape)}, but was {list(self.shapes[name])} in "
                    "the first frame; a compiled model has fixed shapes, so give all frames one"
                )
            if array.dtype.kind == "f" and np.isnan(array).any():
                raise Error(f"input {name!r} holds NaN, so the frame does not count; give another")
        self.shapes = {name: array.shape for name, array in arrays.items()}
        self._file.seek(self.count * sum(array.nbytes for array in arrays.values()))
        self._file.writelines(array.tobytes() for array in arrays.values())
        self._file.flush()
        self.count += 1

    def __iter__(self) -> Iterator[dict[str, NDArray[Any]]]:
        self._file.seek(0)
        for _ in range(self.count):
            yield {name: self._read(name) for name in self.shapes}

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()

    def _read(self, name: str) -> NDArray[Any]:
        shape, dtype = self.shapes[name], self._dtypes[name]
        data = self._file.read(math.prod(shape) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape)


class Calibration:
    """Several threads may call `add` at once."""

    def __init__(
        self, source: object, model: _core.Model, settings: ProviderSettings, threads: int
    ):
        contents, is_path = onnx_source(source)
        self._source = Path(os.fsdecode(contents)).absolute() if is_path else contents
        self._settings = settings
        self._threads = threads
        self._lock = threading.Lock()
        inputs = model.info()["inputs"]
        dtypes = {value["name"]: _dtype_of(value) for value in inputs}
        _, is_quantized = _core.identify(contents, is_path)
        if settings.expects_quantized and not is_quantized:
            warn("prequantized_model is set, but the model is in float; calibrating it")
        # Where the model tells its shapes, a wrong name is refused before the folder is touched.
        shapes = _fixed_shapes(inputs)
        self._lists = None if shapes is None else resolve_lists(self._source, settings, shapes)
        self._calibrates = settings.bits != 32 and not is_quantized
        # Without calibration, a frame is needed only for its shapes.
        self._promised = settings.frames if self._calibrates else 1

        Folder(settings.folder, "compile").check(["plan.json", "report.json", "model.qdq.onnx"])
        _unfinished.mark(settings.folder, 0, self._promised)
        with as_error(_CANNOT_KEEP):
            self._frames = _Frames(settings.folder, dtypes)
        self._finalizer = weakref.finalize(
            self, _give_up, self._frames, self._promised, settings.folder
        )

    def shortfall(self) -> str:
        return _unfinished.shortfall(self._frames.count, self._promised)

    def add(self, feed: Mapping[str, Any]) -> tuple[_core.Model, Emulation] | None:
        """Takes a frame that the model has run on. For the last, it gives the compiled model."""
        with self._lock:
            if not self._finalizer.alive:
                return None
            with as_error(_CANNOT_KEEP):
                self._frames.add(feed)
            folder = self._settings.folder
            try:
                if self._lists is None:
                    self._lists = resolve_lists(self._source, self._settings, self._shapes())
                if self._frames.count < self._promised:
                    _unfinished.mark(folder, self._frames.count, self._promised)
                    return None
                self._compile()
                compiled = open_folder(self._settings, self._threads)
            except BaseException:
                self._frames.count -= 1  # The next run tries again
                raise
            self._finalizer.detach()
            self._frames.close()
            _unfinished.clear(folder)
            return compiled

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: shape for name, shape in self._frames.shapes.items() if shape}

    def _compile(self) -> None:
        settings = self._settings
        options: dict[str, Any] = {
            **(self._lists or {}),
            "target": settings.target,
            "output": settings.folder,
            "bits": 8 if settings.bits == 32 else settings.bits,
            "keep_float": settings.bits == 32,
            "max_subgraphs": settings.max_subgraphs,
            "deny": settings.denied_operators,
            "shapes": self._shapes(),
            "threads": min(self._threads, 1024),
        }
        only_nodes = options.pop("only_nodes", ())
        if self._calibrates:
            options |= {
                "samples": iter(self._frames),
                "accuracy_level": settings.accuracy_level,
                "iterations": settings.iterations,
                "power_of_two": settings.power_of_two,
            }
        report = run_command("compile", self._source, options, only_nodes=only_nodes)
        if report["verdict"] == "poor":  # A session has no result to show it in.
            warn(report["verdict_text"].replace("--bits auto", "Leaving tensor_bits out"))


def _dtype_of(value: "_core.ValueInfo") -> np.dtype[Any]:
    if value["sequence"] or value["optional"] or value["dtype"] == "string":
        raise Error(
            f"the input {value['name']!r} is no plain tensor of numbers, which compiling needs; "
            "use CPUExecutionProvider"
        )
    return dtype_named(value["dtype"])


def _fixed_shapes(inputs: "list[_core.ValueInfo]") -> dict[str, list[int]] | None:
    """Of the inputs that have axes. None if any size is open."""
    shapes: dict[str, Any] = {value["name"]: value["shape"] for value in inputs}
    if any(s is None or not all(isinstance(n, int) and n >= 0 for n in s) for s in shapes.values()):
        return None
    return {name: shape for name, shape in shapes.items() if shape}


def _give_up(frames: _Frames, promised: int, folder: Path) -> None:
    frames.close()
    why = _unfinished.shortfall(frames.count, promised)
    warn(f"nothing was compiled into '{folder}': {why}")
