"""Whether a traced PyTorch module still computes what the module does."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from skerry._core import Error
from skerry._session import InferenceSession
from skerry.compat.onnc._project_types import TensorSpec

# A relative error above this cannot come from rounding.
_MOST_ERROR = 0.01


def check_trace(
    torch: Any, module: Any, device: Any, inputs: list[TensorSpec], model: Path
) -> None:
    """A trace keeps only the path that its example took, and the Python numbers that it met.

    So this runs both on random inputs of each sign, and raises if they differ.
    """
    session = InferenceSession(model)
    random = np.random.default_rng(0)
    for sign in (1, -1):
        arrays = {spec.name: _random_input(spec, sign, random) for spec in inputs}
        try:
            first, second = (_results(torch, module, device, arrays) for _ in range(2))
        except Exception:  # The module may take only real inputs, and can raise anything
            continue
        # The exporter drops an input that its path never read.
        traced = session.run(None, {x.name: arrays[x.name] for x in session.get_inputs()})
        for theirs, again, ours in zip(first, second, traced, strict=False):
            if _agree(again, theirs) and not _agree(ours, theirs):
                raise Error(
                    "the module's forward depends on the values of its tensors, as in `if x.sum() "
                    "> 0` or `x.item()`, so its traced model gives other results; write that with "
                    "torch.where, or export it yourself with torch.cond and pass the ONNX file"
                )


def _random_input(spec: TensorSpec, sign: int, random: np.random.Generator) -> Any:
    """Integers are 1, which suits an index, a length and a mask."""
    shape = spec.fixed_shape() or ()
    is_real = np.dtype(spec.dtype).kind == "f"
    return np.asarray(sign * 2 * random.random(shape) if is_real else np.ones(shape), spec.dtype)


def _results(torch: Any, module: Any, device: Any, arrays: dict[str, Any]) -> list[Any]:
    def flattened(value: Any) -> Iterator[Any]:
        if isinstance(value, torch.Tensor):
            yield value.cpu().double().numpy()
        elif isinstance(value, Mapping | list | tuple):
            for part in value.values() if isinstance(value, Mapping) else value:
                yield from flattened(part)

    with torch.no_grad():
        return list(flattened(module(*(torch.tensor(x, device=device) for x in arrays.values()))))


def _agree(actual: Any, expected: Any) -> bool:
    if actual.shape != expected.shape:
        return False
    finite = np.isfinite(expected)
    error = np.linalg.norm(actual[finite] - expected[finite])
    return bool(error <= _MOST_ERROR * np.linalg.norm(expected[finite]) + 1e-6)
