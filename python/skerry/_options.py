"""The options that scripts for onnxruntime set. Skerry needs only the number of threads."""

import operator
import warnings
from dataclasses import dataclass, field
from enum import IntEnum

from skerry._core import Error


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# Slots make a misspelt attribute an error.
@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """Only the first two have an effect. 0 threads is one for each usable core."""

    intra_op_num_threads: int = 0
    precision: str = "fp32"

    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = ""
    optimized_model_filepath: str = ""

    # False runs each operator as the model has it: a reference for tests.
    _optimize: bool = field(default=True, init=False, repr=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, which has no effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"no entry {key!r} was added with add_session_config_entry")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Has no effect: Skerry plans for each shape that it is given."""


@dataclass(slots=True, kw_only=True)
class RunOptions:
    """Has no effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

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


def warn_of_unwritten_files(options: SessionOptions) -> None:
    """Two options promise a file, and whoever set them would look for it."""
    if options.enable_profiling:
        message = "enable_profiling writes no file; use `skerry bench MODEL --profile`"
        warnings.warn(message, stacklevel=3)
    if options.optimized_model_filepath:
        message = "optimized_model_filepath writes no file; Skerry optimizes a model at each load"
        warnings.warn(message, stacklevel=3)
