"""A loaded model, with the interface of onnxruntime's session."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skerry import _core
from skerry._core import Error
from skerry._messages import warn
from skerry.compat.ort._options import RunOptions, SessionOptions, thread_count
from skerry.compat.ort._providers import COMPILING, CPU, ProviderOptions, Providers, choose_provider
from skerry.compat.tidl._calibration import Calibration
from skerry.compat.tidl._emulation import Emulation, host_counters, open_artifacts
from skerry.compat.tidl._provider_options import ProviderSettings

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
        self._provider, self._provider_options = choose_provider(providers, provider_options)
        self._calibration: Calibration | None = None
        self._emulation: Emulation | None = None
        self._host_nanoseconds = 0
        if self._provider == CPU:
            self._model = _open(path_or_bytes, self._options)
            self._emulation = Emulation(split) if (split := self._model.split()) else None
            return
        settings = ProviderSettings(self._provider_options)
        threads = thread_count(self._options)
        if self._provider == COMPILING:
            self._model = _open(path_or_bytes, self._options)
            self._calibration = Calibration(path_or_bytes, self._model, settings, threads)
        else:
            self._model, self._emulation = open_artifacts(path_or_bytes, settings, threads)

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

    def get_providers(self) -> list[str]:
        """The provider in use, and then the CPU if that is another."""
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The options of each of `get_providers`, as text."""
        options = {str(key): str(value) for key, value in self._provider_options.items()}
        return {self._provider: options, CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """A session keeps its provider. One that Skerry lacks gives a warning."""
        wanted = choose_provider(providers, provider_options)
        if wanted != (self._provider, self._provider_options):
            raise Error(f"this session keeps its provider and options; make one with {wanted[0]}")


def _open(source: object, options: SessionOptions) -> _core.Model:
    threads = thread_count(options)
    if options.precision not in ("fp32", "bf16"):
        raise Error(f"precision is {options.precision!r}; set it to 'fp32' or 'bf16'")
    bf16 = options.precision == "bf16"
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.open_bytes(bytes(source), threads, options._optimize, bf16)
    if isinstance(source, str | os.PathLike):
        path = os.fsencode(source)
        if b"\0" in path:
            raise Error("the path holds a NUL; pass a model's contents as bytes, not as a str")
        return _core.open_file(path, threads, options._optimize, bf16)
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
