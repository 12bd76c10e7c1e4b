"""`CheckpointState`, and its views of parameters and properties."""

import numbers
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skerry import _core
from skerry._checks import StrPath, path_bytes
from skerry._core import Error

Property = int | float | str


class CheckpointState:
    """Weights, the optimizer's state and the caller's properties. Modules change it in place."""

    def __init__(self, checkpoint: _core.Checkpoint) -> None:
        if not isinstance(checkpoint, _core.Checkpoint):
            raise Error("make a CheckpointState with CheckpointState.load_checkpoint(path)")
        self._checkpoint = checkpoint
        self._lock = threading.RLock()  # Guards this state and its modules
        self._frozen_writes = 0  # A module compiles again when this count changes
        self._gradients: Callable[[], dict[str, Any]] = dict  # Those of the latest module
        self._user: _core.Module | None = None  # Its GPU may have newer values than the arrays
        self._look_up_arrays()

    @classmethod
    def load_checkpoint(cls, checkpoint_uri: StrPath) -> Self:
        """Reads a checkpoint of Skerry's or of ONNX Runtime's."""
        return cls(_core.Checkpoint(path_bytes(checkpoint_uri, "the checkpoint")))

    @classmethod
    def save_checkpoint(
        cls,
        state: "CheckpointState",
        checkpoint_uri: StrPath,
        include_optimizer_state: bool = False,
    ) -> None:
        """Writes `state` to a file. To resume training, include the optimizer's state."""
        path = path_bytes(checkpoint_uri, "the checkpoint")
        with state._lock:
            state._fetch()
            state._checkpoint.save(path, bool(include_optimizer_state))

    @property
    def parameters(self) -> "Parameters":
        """The weights by name, each with `name`, `data`, `grad` and `requires_grad`."""
        return Parameters(self)

    @property
    def properties(self) -> "Properties":
        """The caller's own numbers and texts by name, which are saved with the weights."""
        return Properties(self)

    def _look_up_arrays(self) -> None:
        """The arrays are views of the checkpoint's memory."""
        self._trainable = self._checkpoint.trainable()
        self._arrays: dict[str, NDArray[Any]] = self._trainable | self._checkpoint.frozen()

    def _fetch(self, will_write: bool = False) -> None:
        """Brings the arrays and the optimizer's state up to date."""
        if self._user is not None:
            self._user.fetch(will_write)

    def _hand_to(self, module: _core.Module | None) -> None:
        if module is not self._user:
            self._fetch(will_write=True)
            self._user = module

    def _require_weights(self) -> None:
        if self._checkpoint.nominal:
            raise Error(
                "the checkpoint is a nominal one, without weights; give its Module all of them "
                "first, with copy_buffer_to_parameters(buffer, trainable_only=False)"
            )

    def _write(self, name: str, values: NDArray[Any]) -> None:
        self._fetch(will_write=True)
        self._arrays[name][...] = values
        self._frozen_writes += name not in self._trainable


class Parameter:
    """`data` and `grad` give copies. Assign to `data` to change the parameter."""

    def __init__(self, name: str, state: CheckpointState) -> None:
        self._name = name
        self._state = state

    @property
    def name(self) -> str:
        """As in the model."""
        return self._name

    @property
    def requires_grad(self) -> bool:
        """False if the parameter is frozen."""
        return self._name in self._state._trainable

    @property
    def data(self) -> NDArray[Any]:
        """A copy of the values. What is assigned must have their type and shape."""
        with self._state._lock:
            self._state._require_weights()
            self._state._fetch()
            return self._state._arrays[self._name].copy()

    @data.setter
    def data(self, value: ArrayLike) -> None:
        new = np.asarray(value)
        with self._state._lock:
            self._state._require_weights()
            old = self._state._arrays[self._name]
            if (new.dtype, new.shape) != (old.dtype, old.shape):
                raise Error(
                    f"parameter {self._name!r} is {old.dtype} {list(old.shape)}, "
                    f"but got {new.dtype} {list(new.shape)}"
                )
            self._state._write(self._name, new)

    @property
    def grad(self) -> NDArray[Any] | None:
        """None if the parameter is frozen, or the state has no module yet."""
        with self._state._lock:
            gradient = self._state._gradients().get(self._name)
            return None if gradient is None else np.array(gradient)

    def __repr__(self) -> str:
        return f"Parameter(name={self.name}, requires_grad={self.requires_grad})"


class Parameters:
    """Like a dict, but it iterates over pairs of a name and its `Parameter`."""

    def __init__(self, state: CheckpointState) -> None:
        self._state = state

    def __getitem__(self, name: str) -> Parameter:
        if name not in self:
            raise KeyError(f"the checkpoint has no parameter named {name!r}")
        return Parameter(name, self._state)

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self[name].data = value

    def __contains__(self, name: object) -> bool:
        return name in self._state._arrays

    def __iter__(self) -> Iterator[tuple[str, Parameter]]:
        return ((name, self[name]) for name in sorted(self._state._arrays))

    def __len__(self) -> int:
        return len(self._state._arrays)


class Properties:
    """Like a dict of int64, float32 and str values, but it iterates over pairs."""

    def __init__(self, state: CheckpointState) -> None:
        self._state = state

    def __getitem__(self, name: str) -> Property:
        if name not in self:
            raise KeyError(f"the checkpoint has no property named {name!r}")
        return self._all()[name]

    def __setitem__(self, name: str, value: Property) -> None:
        given: object = value
        if isinstance(given, numbers.Integral):
            value = int(given)
            if not -(2**63) <= value < 2**63:
                raise Error(f"property {name!r} must fit int64, but got {value}")
        elif isinstance(given, numbers.Real):
            value = float(given)
        elif not isinstance(given, str):
            raise Error(f"property {name!r} must be an int, a float or a str, but got {value!r}")
        with self._state._lock:
            self._state._checkpoint.set_property(name, value)

    def __contains__(self, name: object) -> bool:
        return name in self._all()

    def __iter__(self) -> Iterator[tuple[str, Property]]:
        return iter(self._all().items())

    def __len__(self) -> int:
        return len(self._all())

    def _all(self) -> dict[str, Property]:
        with self._state._lock:
            return self._state._checkpoint.properties()
