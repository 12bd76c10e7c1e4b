"""The options that scripts for onnxruntime set. Few of them have an effect in Skerry."""

import operator
from dataclasses import dataclass, field
from enum import IntEnum

from skerry._core import Error


class GraphOptimizationLevel(IntEnum):
    """Has no effect: Skerry always optimizes."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    """Has no effect: nodes run in turn, each on all threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    """Has no effect: Skerry chooses the order of nodes."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# Slots make a misspelt attribute an error.
@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """`intra_op_num_threads` is the threads of a run; 0 is one for each usable core.

    `backend` is "cpu", "gpu", "auto", "vulkan" or "cuda". `precision` is "fp32", "bf16" on the CPU,
    or "fp16" or "tf32" on a GPU. The other attributes are ONNX Runtime's, and have no effect.
    """

    intra_op_num_threads: int = 0
    precision: str = "fp32"
    backend: str = "cpu"

    # As in ONNX Runtime, these are attributes, and no arguments.
    inter_op_num_threads: int = field(default=0, init=False)
    graph_optimization_level: GraphOptimizationLevel = field(
        default=GraphOptimizationLevel.ORT_ENABLE_ALL, init=False
    )
    execution_mode: ExecutionMode = field(default=ExecutionMode.ORT_SEQUENTIAL, init=False)
    execution_order: ExecutionOrder = field(default=ExecutionOrder.DEFAULT, init=False)
    enable_cpu_mem_arena: bool = field(default=True, init=False)
    enable_mem_pattern: bool = field(default=True, init=False)
    enable_mem_reuse: bool = field(default=True, init=False)
    use_deterministic_compute: bool = field(default=False, init=False)
    use_per_session_threads: bool = field(default=True, init=False)
    log_severity_level: int = field(default=-1, init=False)
    log_verbosity_level: int = field(default=0, init=False)
    logid: str = field(default="", init=False)
    enable_profiling: bool = field(default=False, init=False)
    profile_file_prefix: str = field(default="", init=False)
    optimized_model_filepath: str = field(default="", init=False)

    # False runs each operator as the model has it: a reference for tests.
    _optimize: bool = field(default=True, init=False, repr=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, which has no effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """The value that `add_session_config_entry` was given."""
        if key not in self._entries:
            raise Error(f"no entry {key!r} was added with add_session_config_entry")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Has no effect: Skerry plans for each shape that it is given."""


@dataclass(slots=True)
class RunOptions:
    """Has no effect. Scripts for ONNX Runtime give it to `InferenceSession.run`."""

    log_severity_level: int = field(default=-1, init=False)
    log_verbosity_level: int = field(default=0, init=False)
    logid: str = field(default="", init=False)
    only_execute_path_to_fetches: bool = field(default=False, init=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: Skerry writes no log."""


def thread_count(options: SessionOptions) -> int:
    """Checks `intra_op_num_threads`. Like 0, a negative number asks for the default."""
    try:
        threads = operator.index(options.intra_op_num_threads)
    except TypeError:
        raise Error(
            f"intra_op_num_threads must be an int, but got {options.intra_op_num_threads!r}"
        ) from None
    # The engine refuses too many threads, if the number fits its type.
    return max(0, min(threads, 2**31 - 1))
