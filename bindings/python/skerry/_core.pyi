"""The compiled module. Private: a session keeps its `Model` as `_model`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypedDict, type_check_only

@type_check_only
class ValueInfo(TypedDict):
    name: str
    dtype: str  # As NumPy names it
    shape: list[int | str | None] | None
    sequence: bool
    optional: bool

@type_check_only
class ModelInfo(TypedDict):
    inputs: list[ValueInfo]
    overridable: list[ValueInfo]  # The inputs that have an initializer
    outputs: list[ValueInfo]
    metadata: tuple[str, str, str, str, str, int, dict[str, str]]  # The fields of ModelMetadata

@type_check_only
class Step(TypedDict):
    name: str
    op: str  # With what was fused into it, such as "Conv+Add+Relu"
    kernel: str
    output_shape: tuple[int, ...]
    macs: int
    bytes: int
    seconds: float
    device: str  # Empty for the CPU
    device_macs: int  # A branch or a loop may have some on either side
    fallback: str  # Why it is on the CPU, if there is a device

@type_check_only
class Profile(TypedDict):
    steps: list[Step]
    arena_bytes: int

@type_check_only
class Planning(TypedDict):
    plans: int
    seconds: float

@type_check_only
class Target(TypedDict):
    name: str
    bits: list[int]
    max_subgraphs: int
    has_cost_model: bool
    has_qemu: bool
    writes_c: bool

@type_check_only
class Option(TypedDict):
    """See src/tools/options/schema.h."""

    flag: str
    short_flag: str
    keyword: str
    placeholder: str
    help: str
    group: str
    kind: str
    choices: list[str]
    default: str  # As the help describes it
    value: str  # What it has unless it is given, or empty
    is_required: bool
    is_negated: bool
    has_flag: bool
    has_keyword: bool
    in_sweeps: bool

OptionValue: TypeAlias = tuple[str | bytes, str | None, Any]  # Its text, key and array
_Options: TypeAlias = dict[str, list[OptionValue]]  # By keyword

class Error(RuntimeError): ...

class Storage:
    """The base of an output array."""

class Backend:
    """An open back end. See src/core/backend/choice.h."""

    def __init__(self, name: str, precision: str, model: bytes = b"") -> None: ...
    def name(self) -> str: ...
    def precision(self) -> str: ...
    def warning(self) -> str: ...
    def submissions(self) -> int:
        """How often the host has waited for the device so far. 0 for the CPU."""

class Model:
    def info(self) -> ModelInfo: ...
    def run(self, names: list[str], feeds: dict[str, Any]) -> list[Any]: ...
    def split(self) -> Split | None:
        """The same model, if it was compiled for an accelerator."""

    def profile(self, feeds: dict[str, Any]) -> Profile:
        """Runs once, and times each step."""

    def planning(self) -> Planning:
        """How many plans have been made so far, and the time that took."""

    def graph(self) -> str:
        """The graph after all passes."""

    def threads(self) -> int: ...
    def isa(self) -> str: ...
    def weight_bytes(self) -> int: ...

_HostTimes: TypeAlias = tuple[float, float, list[float]]  # Seconds: in all, copying, each subgraph
_SplitRun: TypeAlias = tuple[list[Any], _HostTimes, list[dict[str, Any]]]

class Split:
    def run(self, names: list[str], feeds: dict[str, Any], dumps_layers: bool) -> _SplitRun:
        """The outputs, the times, and each dump's layer, subgraph, scale, zero, file, numbers."""

    def report(self) -> str:
        """What its plan holds, as in report.json."""

    def source(self) -> str:
        """The fingerprint of the model that it was compiled from."""

class Learner:
    """A model whose first output is a loss. Its arrays share their memory with it."""

    def __init__(self, model: bytes, parameters: list[str], threads: int) -> None: ...
    def differentiate(
        self, feeds: dict[str, Any], weight: float = 1, accumulates: bool = False, seed: int = 0
    ) -> list[Any]: ...
    def state(self) -> dict[str, Any]: ...
    def gradients(self) -> dict[str, Any]: ...
    def profile(self, feeds: dict[str, Any]) -> Profile: ...

class Optimizer:
    def __init__(
        self,
        learner: Learner,
        adamw: bool,
        momentum: float = 0,
        weight_decay: float = 0,
        max_gradient_norm: float = 0,
    ) -> None: ...
    def step(self, rate: float) -> None: ...

class Checkpoint:
    """Its arrays share their memory with it."""

    nominal: bool

    def __init__(self, path: bytes) -> None: ...
    def save(self, path: bytes, with_optimizer: bool) -> None: ...
    def trainable(self) -> dict[str, Any]: ...
    def frozen(self) -> dict[str, Any]: ...
    def properties(self) -> dict[str, int | float | str]: ...
    def set_property(self, name: str, value: int | float | str) -> None: ...
    def updates(self) -> int: ...
    def set_initial_rate(self, rate: float, /) -> None: ...

class OptimizerGraph:
    def __init__(self, path: bytes, /) -> None: ...

class Module:
    """See src/train/artifacts/module.h."""

    def __init__(
        self,
        training: bytes,
        eval: bytes | None,
        checkpoint: Checkpoint,
        threads: int,
        backend: str,
        precision: str,
        sink: object,
    ) -> None: ...
    def fetch(self, will_write: bool) -> None: ...
    def step(self, feeds: dict[str, Any], training: bool) -> list[Any]: ...
    def reset_gradients(self) -> None: ...
    def use_optimizer(self, graph: OptimizerGraph, /) -> None: ...
    def update(self, rate: float, /) -> None: ...
    def recompile(self) -> None: ...
    def export(self, path: bytes, outputs: list[str]) -> None: ...
    def inputs(self, training: bool, /) -> list[str]: ...
    def outputs(self, training: bool, /) -> list[str]: ...
    def parameters(self) -> list[str]: ...
    def gradients(self) -> dict[str, Any]: ...

def generate_artifacts(
    model: bytes, is_path: bool, options: dict[str, Any], sink: object
) -> None: ...
def target(target: str) -> Target: ...
def accelerator(target: str) -> Target:
    """As `target`, but raises for one that the providers cannot use."""

def identify(model: bytes, is_path: bool) -> tuple[str, bool]:
    """The model's fingerprint, and whether it is quantized."""

_Nodes = list[tuple[str, str, list[str], list[str]]]

def nodes(model: bytes, is_path: bool, options: _Options) -> tuple[_Nodes, _Nodes]:
    """Each node's name, operator, inputs and outputs: in the model, and when it is split."""

def open_file(
    path: bytes, threads: int, optimize: bool, backend: Backend | None = None
) -> Model: ...
def open_bytes(
    model: bytes, threads: int, optimize: bool, backend: Backend | None = None
) -> Model: ...
def operators() -> dict[str, list[str]]:
    """The operators of each family, with their domain unless that is the default."""

_Columns = Iterable[tuple[str, bool]]  # Each title, and whether it is aligned to the right
_Point = tuple[float, float, int, str, str, str, str]  # The fields of ScatterPoint
_Bar = tuple[str, str, float | None, float, float, str]  # The fields of RatioChart::Bar

class Page:
    """An HTML report, made of the parts in src/tools/report. It escapes all text."""

    def __init__(self, kind: str, subject: str, /) -> None: ...
    def add_heading(self, title: str, /) -> None: ...
    def add_note(self, text: str, is_error: bool, /) -> None: ...
    def add_figures(self, figures: Iterable[tuple[str, str, str]], /) -> None: ...
    def add_scatters(
        self, charts: Iterable[tuple[str, list[_Point], Callable[[float], str]]], /
    ) -> None:
        """Each chart has a title, its points, and a function that spells a cost."""

    def add_table(self, columns: _Columns, rows: list[list[str]], failed: list[bool], /) -> None:
        """The rows get the ids row-1, row-2 and so on."""

    def html(self) -> str: ...

def table_text(columns: _Columns, rows: Sequence[Sequence[str]], /) -> str: ...
def ratio_chart(texts: tuple[str, str, str, str], bars: Iterable[_Bar], /) -> str:
    """SVG. The texts are the title, the subtitle, and the meanings of the left and right sides."""

def time_text(seconds: float, /) -> str: ...
def scaled_text(count: float, /) -> str: ...
def supported_isas() -> list[str]:
    """The instruction sets that this CPU has, the best last."""

def version() -> str: ...
def save_portable(
    model: bytes, is_path: bool, output: bytes, optimize: bool, external: bool
) -> None:
    """Writes a model in standard operators of their newest form, with its constants folded."""

def check_folder(folder: object, names: Iterable[str]) -> None:
    """`folder` is a `skerry._folders.Folder`, here and in `replace_folder`."""

def replace_folder(folder: object, fill: Callable[[bytes], None], sink: object) -> None:
    """`fill` gets the folder for the new files. `sink` has the method `note`."""

def spare_model(model: bytes, output: bytes) -> None:
    """Raises if `output` is the model's file, or one of its external data."""

def fit_scaling(model: bytes, options: _Options, sink: object) -> dict[str, str]:
    """The flags of the usual scaling that fits labelled pictures; none if it is known already."""

def processor_config(model: bytes, /) -> bytes:
    """The path of the model's `preprocessor_config.json`, or an empty one."""

def options() -> dict[str, list[Option]]:
    """Of each command."""

def split_command_line(words: list[str]) -> list[tuple[str, str | None]] | None:
    """Each flag, or name of an operand, with a value of it. None if the line asks for help."""

def check_command_line(words: list[str]) -> None: ...
def run_command(
    model: bytes,
    is_path: bool,
    command: str,
    options: _Options,
    feeds: Iterator[Any] | None,
    sink: object,
) -> str:
    """Gives the report as JSON. `sink` has the methods `update`, `note` and `warn`."""
