"""Stands in for `onnxruntime.training.api`."""

import math
import numbers
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skerry import _core
from skerry._checks import StrPath, names, path_bytes, whole
from skerry._core import Error
from skerry._reporter import reporting
from skerry.compat.ort._checkpoint_state import CheckpointState
from skerry.compat.ort._options import SessionOptions, thread_count
from skerry.compat.ort._providers import require_first_gpu


class _Buffer(np.ndarray[Any, np.dtype[np.float32]]):
    """An array that also answers as the OrtValue that ONNX Runtime gives in its place."""

    def numpy(self) -> NDArray[np.float32]:
        return np.asarray(self)


class Module:
    """Call it with the model's inputs and the labels, for the loss and the additional outputs.

    In training mode, each call adds to the gradients. `device` is "cpu", or "cuda" for any real
    GPU. A back end that `session_options` name goes before it.
    """

    def __init__(
        self,
        train_model_uri: StrPath,
        state: CheckpointState,
        eval_model_uri: StrPath | None = None,
        device: str = "cpu",
        session_options: SessionOptions | None = None,
    ) -> None:
        if not isinstance(state, CheckpointState):
            raise Error(f"state must be a CheckpointState, but got {type(state).__name__}")
        options = session_options or SessionOptions()
        backend = _backend_for(device, options)
        precision = "fp32" if backend == "cpu" else options.precision
        self.training = True
        self._state = state
        self._optimizer: _core.OptimizerGraph | None = None
        training = path_bytes(train_model_uri, "the training model")
        has_eval = eval_model_uri is not None
        evaluation = path_bytes(eval_model_uri, "the eval model") if has_eval else None
        self._graph_files = [os.path.abspath(path) for path in (training, evaluation) if path]
        with state._lock, reporting() as reporter:
            state._hand_to(None)
            settings = (thread_count(options), backend, precision, reporter)
            self._module = _core.Module(training, evaluation, state._checkpoint, *settings)
            self._frozen_writes = state._frozen_writes
            state._look_up_arrays()
            state._gradients = self._module.gradients

    def __call__(self, *user_inputs: Any) -> Any:
        wanted = self.input_names()
        if len(user_inputs) != len(wanted):
            raise Error(
                f"the module takes {len(wanted)} inputs ({', '.join(wanted)}), "
                f"but got {len(user_inputs)}"
            )
        with self._current() as module:
            outputs = module.step(dict(zip(wanted, user_inputs, strict=True)), bool(self.training))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def train(self, mode: bool = True) -> Self:
        """Sets `training`, which chooses between the training graph and the eval graph."""
        self.training = mode
        return self

    def eval(self) -> Self:
        """Later calls run the eval graph, and leave the gradients alone."""
        return self.train(False)

    def lazy_reset_grad(self) -> None:
        """The next training step replaces the gradients."""
        with self._current() as module:
            module.reset_gradients()

    def get_parameters_size(self, trainable_only: bool = True) -> int:
        """The count of their elements."""
        return sum(array.size for array in self._arrays(trainable_only).values())

    def get_contiguous_parameters(self, trainable_only: bool = False) -> _Buffer:
        """A float32 copy, in the order of the training graph's inputs."""
        with self._state._lock:
            self._state._require_weights()
            self._state._fetch()
            flat = [array.ravel() for array in self._floats(trainable_only).values()]
            return np.concatenate(flat).view(_Buffer)

    def copy_buffer_to_parameters(self, buffer: Any, trainable_only: bool = True) -> None:
        """Takes what `get_contiguous_parameters` gives, or an array like it."""
        flat = np.asarray(buffer.numpy() if hasattr(buffer, "numpy") else buffer)
        size = self.get_parameters_size(trainable_only)
        if flat.dtype != np.float32 or flat.size != size:
            raise Error(
                f"with trainable_only={trainable_only}, the buffer must hold {size} float32 "
                f"numbers, but holds {flat.size} of {flat.dtype}"
            )
        state = self._state
        with state._lock:
            arrays = self._floats(trainable_only)
            if len(arrays) < len(self._arrays(False)):
                state._require_weights()
            flat = flat.ravel()
            for name, array in arrays.items():
                state._write(name, flat[: array.size].reshape(array.shape))
                flat = flat[array.size :]
            state._checkpoint.nominal = False

    def export_model_for_inferencing(
        self, inference_model_uri: StrPath, graph_output_names: Iterable[str]
    ) -> None:
        """Saves the part of the eval graph that those tensors need, with the present weights."""
        path = path_bytes(inference_model_uri, "the inference model")
        for file in filter(os.path.exists, self._graph_files):
            _core.spare_model(file, path)
        with self._current() as module:
            module.export(path, names(graph_output_names, "graph_output_names"))

    def input_names(self) -> list[str]:
        """What a call takes, in the present mode."""
        return self._module.inputs(bool(self.training))

    def output_names(self) -> list[str]:
        """What a call gives, in the present mode."""
        return self._module.outputs(bool(self.training))

    @contextmanager
    def _current(self) -> Iterator[_core.Module]:
        with self._state._lock:
            self._state._hand_to(self._module)
            if self._frozen_writes != self._state._frozen_writes:
                self._module.recompile()
                self._frozen_writes = self._state._frozen_writes
            yield self._module

    def _arrays(self, trainable_only: bool) -> dict[str, NDArray[Any]]:
        arrays = self._state._trainable if trainable_only else self._state._arrays
        return {name: arrays[name] for name in self._module.parameters() if name in arrays}

    def _floats(self, trainable_only: bool) -> dict[str, NDArray[Any]]:
        arrays = self._arrays(trainable_only)
        for name, array in arrays.items():
            if array.dtype != np.float32:
                raise Error(
                    f"a buffer holds float32, but {name!r} is {array.dtype}; "
                    "use trainable_only=True, or the state's parameters"
                )
        return arrays


class Optimizer:
    """Updates a module's weights from its gradients. The rate starts at 0.001, on a resume too."""

    def __init__(self, optimizer_uri: StrPath, module: Module) -> None:
        if not isinstance(module, Module):
            raise Error(f"module must be a Module, but got {type(module).__name__}")
        self._graph = _core.OptimizerGraph(path_bytes(optimizer_uri, "the optimizer model"))
        self._module = module
        self.set_learning_rate(0.001)
        with module._current():
            self._take_over()

    def step(self) -> None:
        """Updates the weights. The gradients stay until `Module.lazy_reset_grad`."""
        with self._module._current() as module:
            self._take_over()
            module.update(self._rate)

    def set_learning_rate(self, learning_rate: float) -> None:
        """Sets the rate of the steps to come."""
        self._rate = _rate(learning_rate)

    def get_learning_rate(self) -> float:
        """The rate of the next step."""
        return self._rate

    def _take_over(self) -> None:
        if self._module._optimizer is not self._graph:
            self._module._optimizer = None
            self._module._module.use_optimizer(self._graph)
            self._module._optimizer = self._graph


class LinearLRScheduler:
    """Raises the rate from 0 to `initial_lr` over the warm-up, then lowers it to 0 at the end."""

    def __init__(
        self, optimizer: Optimizer, warmup_step_count: int, total_step_count: int, initial_lr: float
    ) -> None:
        self._optimizer = optimizer
        self._checkpoint = optimizer._module._state._checkpoint
        self._warmup = whole(warmup_step_count, "warmup_step_count", 0, 2**63 - 1)
        self._total = whole(total_step_count, "total_step_count", 0, 2**63 - 1)
        if self._warmup > self._total:
            raise Error(
                f"a warm-up of {self._warmup} steps does not fit a total of {self._total}; "
                "ONNX Runtime 1.19 swaps these two arguments by mistake, but Skerry does not"
            )
        self._peak = _rate(initial_lr)
        self._checkpoint.set_initial_rate(self._peak)
        self.step()

    def step(self) -> None:
        """Sets the rate for the number of updates that the optimizer has finished."""
        done = self._checkpoint.updates()
        if done < self._warmup:
            factor = done / self._warmup
        else:
            factor = max(0, (self._total - done) / max(1, self._total - self._warmup))
        self._optimizer.set_learning_rate(self._peak * factor)


def _backend_for(device: object, options: SessionOptions) -> str:
    kind, _, number = str(device).lower().partition(":")
    if kind not in ("cpu", "cuda"):
        raise Error(f"device must be 'cpu' or 'cuda', but got {device!r}")
    if kind == "cuda":
        require_first_gpu(number or 0)
    return "gpu" if kind == "cuda" and options.backend == "cpu" else options.backend


def _rate(value: object) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise Error(f"the learning rate must be a finite number, but got {value!r}")
    return float(np.float32(float(value)))
