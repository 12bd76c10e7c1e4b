"""Execution providers, as onnxruntime calls the places where a model can run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from skerry import _core
from skerry._core import Error
from skerry._messages import nearest, warn
from skerry.compat.ort._options import SessionOptions

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
GPUS = ("TensorrtExecutionProvider", CUDA, "DmlExecutionProvider")  # Each means any real GPU
COMPILING = "SkerryCompilationProvider"
EXECUTING = "SkerryExecutionProvider"

_STAND_INS = {"TIDLCompilationProvider": COMPILING, "TIDLExecutionProvider": EXECUTING}
_PRECISION_SWITCHES = {"trt_fp16_enable": "fp16", "use_tf32": "tf32"}

ProviderOptions = Mapping[Any, Any]
Providers = Sequence[str | tuple[str, ProviderOptions]]


def why_no_gpu(backend: str = "gpu") -> str:
    """Empty if that back end can be used here. This loads its driver."""
    try:
        _core.Backend(backend, "fp32")
    except Error as error:
        return str(error)
    return ""


def get_available_providers() -> list[str]:
    """A GPU's if one is usable, the CPU's, and those for an accelerator.

    To find out, it loads the GPU's driver.
    """
    # The fastest comes first, for scripts that pass this list on as it is.
    return [*(() if why_no_gpu() else GPUS), CPU, COMPILING, EXECUTING]


def get_device() -> str:
    """It is "GPU" if a real one has passed its self-test, and otherwise "CPU"."""
    return "CPU" if why_no_gpu() else "GPU"


def require_first_gpu(device_id: object) -> None:
    if str(device_id) != "0":
        raise Error(
            f"Skerry uses one GPU, which is device 0, and not {device_id!r}; to choose another of "
            "NVIDIA's, set CUDA_VISIBLE_DEVICES before the program starts"
        )


def open_backend(name: str, precision: str, model: bytes = b"") -> _core.Backend:
    """Warns if it lacks that precision. `model` is a path, if it may be a compiled folder's."""
    backend = _core.Backend(name, precision, model)
    if backend.warning():
        warn(backend.warning())
    return backend


@dataclass(frozen=True)
class Chosen:
    """The providers that are used, with their options. Only those of a GPU can be several."""

    providers: dict[str, dict[Any, Any]]
    asks_for_gpu: bool = field(compare=False)  # Even if there is none

    @property
    def name(self) -> str:
        return next(iter(self.providers))

    def open_backend(self, options: SessionOptions, model: bytes) -> _core.Backend:
        """A back end or a precision that `options` name goes before the providers'."""
        name, precision = options.backend, options.precision
        if self.asks_for_gpu and name == "cpu":
            name = "auto"
        if self.name in GPUS and precision == "fp32":
            asked = (each for key, each in _PRECISION_SWITCHES.items() if self._is_on(key))
            precision = next(asked, precision)
        return open_backend(name, precision, model)

    def _is_on(self, key: str) -> bool:
        return any(
            str(given.get(key)).lower() in ("1", "true") for given in self.providers.values()
        )


def choose_providers(
    providers: Providers | None,
    options: Sequence[ProviderOptions] | None,
    known: Sequence[str] = (COMPILING, EXECUTING),
    backend: str = "cpu",
) -> Chosen:
    """The first that is `known`, the CPU's, or a usable GPU's. It warns of those that it lacks.

    Falling back to the CPU would give float results where a chip's were asked for, so that is an
    error if an accelerator's provider is misspelt, is TI's own, or comes too late.
    """
    pairs = _pairs(providers, options)
    usable = [pair for pair in pairs if pair[0] in (CPU, *GPUS, *known)]
    missing = [pair for pair in pairs if pair[0] not in (CPU, *GPUS, *known)]
    gpus = {name: given for name, given in usable if name in GPUS}
    asks_for_gpu = bool(usable) and usable[0][0] in GPUS
    no_gpu = asks_for_gpu and why_no_gpu("gpu" if backend in ("cpu", "auto") else backend)
    if no_gpu and backend not in ("cpu", "auto"):
        raise Error(no_gpu)
    if no_gpu:
        usable = [pair for pair in usable if pair[0] not in GPUS]
    name, chosen = usable[0] if usable else (CPU, {})
    for other, given in missing if name not in known and known else ():
        if other.lower().startswith(("skerry", "tidl")) or "artifacts_folder" in given:
            raise Error(
                f"Skerry has no {other}; write {_STAND_INS.get(other) or nearest(other, known)} "
                f"in its place, or leave only {CPU} to run the model in float"
            )
    if passed_over := [o for o, given in usable[1:] if given and o in known and o != name]:
        raise Error(
            f"{passed_over[0]} has options but would not be used, since {name} comes first; "
            "put it first, or leave it out"
        )
    if missing:
        warn(f"Skerry has no {' or '.join(other for other, _ in missing)}; using {name}")
    if no_gpu:
        warn(f"this machine has no {' or '.join(gpus)}; using {name}, since {no_gpu}")
    if name not in GPUS:
        return Chosen({name: {} if name == CPU else chosen}, asks_for_gpu)
    for given in gpus.values():
        require_first_gpu(given.get("device_id", 0))
    return Chosen(gpus, asks_for_gpu)


def _pairs(
    providers: Providers | None, options: Sequence[ProviderOptions] | None
) -> list[tuple[str, dict[Any, Any]]]:
    pairs = [_pair(p) for p in ([providers] if isinstance(providers, str) else providers or [])]
    if not (pairs and options):
        return pairs
    if isinstance(options, Mapping) or len(options) != len(pairs):
        count = "a dict of" if isinstance(options, Mapping) else len(options)
        raise Error(
            f"got {len(pairs)} providers and {count} provider_options; "
            "pass one dict of options for each provider"
        )
    return [
        (name, own | _pair((name, more or {}))[1])
        for (name, own), more in zip(pairs, options, strict=True)
    ]


def _pair(provider: object) -> tuple[str, dict[Any, Any]]:
    match provider:
        case str(name):
            return name, {}
        case (str(name), Mapping() as options):
            return name, dict(options)
    raise Error(f"a provider must be a name or a (name, options) pair, but got {provider!r}")
