"""A loaded model, with the interface of onnxruntime's session."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skerry import _core
from skerry._core import Error
from skerry._messages import warn
from skerry.compat.ort._options import RunOptions, SessionOptions, thread_count
from skerry.compat.ort._providers import (
    COMPILING,
    CPU,
    CUDA,
    EXECUTING,
    GPUS,
    Chosen,
    ProviderOptions,
    Providers,
    choose_providers,
)

# What serves accelerators is imported where it is used, since it would double the time to import.
if TYPE_CHECKING:
    from skerry.compat.tidl._calibration import Calibration
    from skerry.compat.tidl._emulation import Emulation

# ONNX's other names are NumPy's without the underscore.
_ONNX_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e8m0fnu": "float8e8m0",
    "float4_e2m1fn": "float4e2m1",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as the model declares it."""

    name: str
    type: str
    """Such as "tensor(float)" or "seq(tensor(int64))"."""
    shape: list[Any]
    """An int for a fixed axis, a str for a named one, else None. Empty if the rank is open."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says about itself."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A loaded model. Several threads may call `run` at once. Failures raise `skerry.Error`."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Loads an ONNX file, its bytes, or a compiled folder, which it then emulates."""
        self._options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(self._options, SessionOptions):
            raise Error(
                "sess_options must be a skerry.SessionOptions or None, but got "
                f"{type(sess_options).__module__}.{type(sess_options).__name__}"
            )
        # Two options promise a file, and whoever set them would look for it.
        if self._options.enable_profiling:
            warn("enable_profiling writes no file; use `skerry bench MODEL --profile`")
        if self._options.optimized_model_filepath:
            warn("optimized_model_filepath writes no file; Skerry optimizes a model at each load")
        self._model: _core.Model
        self._calibration: Calibration | None = None
        self._emulation: Emulation | None = None
        self._host_nanoseconds = 0
        chosen = choose_providers(providers, provider_options, backend=self._options.backend)
        if chosen.name in (COMPILING, EXECUTING):
            self._load_for_accelerator(path_or_bytes, chosen)
            return
        self._load(path_or_bytes, chosen)
        if split := self._model.split():
            from skerry.compat.tidl._emulation import Emulation

            self._emulation = Emulation(split)

    def _load_for_accelerator(self, path_or_bytes: Any, chosen: Chosen) -> None:
        from skerry.compat.tidl._calibration import Calibration
        from skerry.compat.tidl._emulation import open_artifacts
        from skerry.compat.tidl._provider_options import ProviderSettings

        settings = ProviderSettings(chosen.providers[chosen.name])
        threads = thread_count(self._options)
        if chosen.name == COMPILING:
            self._load(path_or_bytes, chosen)
            self._calibration = Calibration(path_or_bytes, self._model, settings, threads)
        else:
            self._model, self._emulation = open_artifacts(path_or_bytes, settings, threads)
            self._backend = chosen.open_backend(self._options, os.fsencode(settings.folder))
            self._chosen = chosen

    def _load(self, source: object, chosen: Chosen) -> None:
        threads, optimize = thread_count(self._options), self._options._optimize
        if isinstance(source, bytes | bytearray | memoryview):
            path, backend = b"", chosen.open_backend(self._options, b"")
            self._model = _core.open_bytes(bytes(source), threads, optimize, backend)
        else:
            path = _path_of(source)
            backend = chosen.open_backend(self._options, path)
            self._model = _core.open_file(path, threads, optimize, backend)
        self._path = path and os.path.abspath(path)
        self._chosen, self._backend = chosen, backend

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them for `None` or `[]`."""
        if type(input_feed) is not dict:
            input_feed = _as_dict(input_feed)
        if type(output_names) is not list:
            output_names = [] if output_names is None else _as_list(output_names)
        start = time.perf_counter_ns()
        outputs = (self._emulation or self._model).run(output_names, input_feed)
        self._host_nanoseconds = time.perf_counter_ns() - start
        if self._calibration is not None and (compiled := self._calibration.add(input_feed)):
            self._model, self._emulation = compiled
        return outputs

    def get_analysis(self) -> dict[str, Any]:
        """How the model is split, the estimates for the chip, and the host's times for one run."""
        if self._emulation is not None:
            return self._emulation.analysis()
        if self._calibration is not None:
            raise Error(f"there is no analysis yet: {self._calibration.shortfall()}")
        raise Error(f"the model was not compiled for an accelerator; use {COMPILING}")

    def get_benchmark_data(self) -> dict[str, int]:
        """The estimates for one run, as TIDL's timestamps in nanoseconds and DDR counters in bytes.

        Where there is no estimate, "estimated" is 0, and the run's time is the host's.
        """
        from skerry.compat.tidl._emulation import host_counters

        counters = self._emulation.counters() if self._emulation else None
        host = self._host_nanoseconds
        return (counters or host_counters(host)) | {"host:run_ns": host}

    get_TI_benchmark_data = get_benchmark_data

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that `run` takes. Weights are not among them."""
        return [_node_arg(value) for value in self._model.info()["inputs"]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model. `run` takes them too, but needs none."""
        return [_node_arg(value) for value in self._model.info()["overridable"]]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in the order in which `run` gives them all."""
        return [_node_arg(value) for value in self._model.info()["outputs"]]

    def get_modelmeta(self) -> ModelMetadata:
        """The model's producer, descriptions, version and metadata."""
        return ModelMetadata(*self._model.info()["metadata"])

    def get_session_options(self) -> SessionOptions:
        """The options that the session was made with."""
        return self._options

    def get_backend(self) -> str:
        """The back end that it got: "cpu", "vulkan" or "cuda"."""
        return self._backend.name()

    def get_precision(self) -> str:
        """The precision that it got, which is "fp32" if the back end has no units for another."""
        return self._backend.precision()

    def get_providers(self) -> list[str]:
        """The providers in use, and last the CPU. A GPU is CUDA's, unless another named it."""
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The options of each of `get_providers`, as text."""
        providers = self._chosen.providers
        if self.get_backend() == "cpu" and self._chosen.name in GPUS:
            providers = {}  # The model is a compiled folder
        elif self.get_backend() != "cpu" and self._chosen.name == CPU:
            providers = {CUDA: {}}
        return {
            name: {str(key): str(value) for key, value in given.items()}
            for name, given in providers.items()
        } | {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Moves between the CPU and a GPU, by loading the model's file again.

        A session stays where it is, and warns, if it was made from bytes or its options chose the
        GPU. An accelerator's provider cannot be set or changed.
        """
        backend = self._options.backend
        wanted = choose_providers(providers, provider_options, backend=backend)
        if providers and wanted.name == CPU and "cpu" not in (backend, self.get_backend()):
            warn(f"backend={backend!r} keeps this session on the GPU; make one with backend='cpu'")
            return
        if wanted == self._chosen:
            return
        if {wanted.name, self._chosen.name} & {COMPILING, EXECUTING}:
            raise Error(f"this session keeps its provider and options; make one with {wanted.name}")
        if self._path:
            self._load(os.fsdecode(self._path), wanted)
        else:
            warn(f"a session made from bytes keeps its provider; make one with {wanted.name}")


def _path_of(source: object) -> bytes:
    if isinstance(source, str | os.PathLike):
        path = os.fsencode(source)
        if b"\0" in path:
            raise Error("the path holds a NUL; pass a model's contents as bytes, not as a str")
        return path
    hint = ""
    if hasattr(source, "SerializeToString"):
        hint = "; pass model.SerializeToString()"
    elif hasattr(source, "read"):
        hint = "; pass file.read()"
    raise Error(f"the model must be a path or bytes, but got {type(source).__name__}{hint}")


def _as_dict(feeds: object) -> dict[str, Any]:
    if not isinstance(feeds, Mapping):
        raise Error(
            f"the inputs must be a dict from name to array, but got {type(feeds).__name__}; "
            "call run(None, {name: array})"
        )
    return dict(feeds)


def _as_list(names: Any) -> list[str]:
    if isinstance(names, str | bytes) or not hasattr(names, "__iter__"):
        raise Error(f"the output names must be a list or None, but got {names!r}")
    return list(names)


def _node_arg(value: _core.ValueInfo) -> NodeArg:
    kind = f"tensor({_ONNX_TYPE_NAMES.get(value['dtype'], value['dtype'].replace('_', ''))})"
    shape = value["shape"] or []
    if value["sequence"]:
        kind, shape = f"seq({kind})", []
    if value["optional"]:
        kind = f"optional({kind})"
    return NodeArg(value["name"], kind, shape)
