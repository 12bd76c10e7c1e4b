"""What an engine is given, and what it must do with it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
Outputs = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    feeds: Tensors
    # The size that the feeds give to each named dimension of the model's inputs.
    dimensions: dict[str, int]
    output_names: list[str]
    quantized: bool = False
    # Of a quantized model: the file that it was made from, and its first output's axis of classes.
    float_path: Path | None = None
    class_axis: int | None = None


class Engine(ABC):
    """One model, loaded in its own precision, at the engine's best settings for latency."""

    name: ClassVar[str]
    # What it imports, and only inside its own process.
    module: ClassVar[str]
    # The converter that makes its own format, which `Case.path` then leads to.
    converter: ClassVar[str | None] = None
    # For each instruction set that it can be held to, the environment that does so.
    isa_caps: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    # Whether its converter may have moved the channels of an output to the last axis.
    channels_last: ClassVar[bool] = False
    version: str

    @abstractmethod
    def __init__(self, case: Case, threads: int) -> None:
        """Does all that need not be repeated for each run."""

    @abstractmethod
    def run(self) -> None:
        """Computes every output from the case's feeds. This is timed."""

    @abstractmethod
    def outputs(self) -> Outputs:
        """Those of the last run, in the ONNX model's order. This is not timed."""
