"""The engines under test. Each imports its library only inside its own process."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from numpy.typing import NDArray

from bench.cases import Case


class Engine(ABC):
    """One model, loaded in fp32 at the engine's best settings for latency."""

    name: ClassVar[str]
    version: str

    @abstractmethod
    def __init__(self, case: Case, threads: int) -> None:
        """Does all that need not be repeated for each run. This is not timed."""

    @abstractmethod
    def run(self) -> Sequence[NDArray[Any]]:
        """Runs the case's feeds, and gives the outputs in the model's order. This is timed."""


class Skerry(Engine):
    name = "Skerry"

    def __init__(self, case: Case, threads: int) -> None:
        import skerry

        self.version = skerry.__version__
        options = skerry.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = skerry.InferenceSession(case.path, options)
        self._feeds = case.feeds

    def run(self) -> Sequence[NDArray[Any]]:
        return self._session.run(None, self._feeds)


class OnnxRuntime(Engine):
    name = "ONNX Runtime"

    def __init__(self, case: Case, threads: int) -> None:
        import onnxruntime

        self.version = onnxruntime.__version__
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 3
        # Spinning is its fastest setting. The next engine's turn waits until that has died down.
        options.add_session_config_entry("session.intra_op.allow_spinning", "1")
        # Known sizes let it fold shape arithmetic, as Skerry does when it plans a shape.
        for dimension, size in case.dimensions.items():
            options.add_free_dimension_override_by_name(dimension, size)
        self._session = onnxruntime.InferenceSession(case.path, options, ["CPUExecutionProvider"])
        self._feeds = case.feeds

    def run(self) -> Sequence[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(None, self._feeds)
        return outputs


# Skerry comes first. The peers follow, led by the one whose outputs all others must match.
ENGINES: tuple[type[Engine], ...] = (Skerry, OnnxRuntime)
