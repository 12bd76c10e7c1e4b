"""Conversions that the compiled module leaves to NumPy. It takes ordinary arrays directly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry._core import Error


def dtype_named(name: str) -> np.dtype[Any]:
    """The NumPy type for one of Skerry's element types."""
    if name == "string":
        return np.dtype(object)
    if name in np.sctypeDict:
        return np.dtype(name)
    try:
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, name)
    except (ImportError, AttributeError):
        raise Error(
            f"NumPy has no {name} of its own; add it with: pip install --upgrade ml_dtypes"
        ) from None
    return np.dtype(scalar)


def string_array(strings: list[str], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.array(strings, dtype=object).reshape(shape)


def plain_array(value: Any, dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    """`value` as an aligned, row-major array of `dtype`, for the input called `name`.

    An array has a type of its own, which must match. Lists and Python's numbers are converted.
    """
    try:
        if dtype.kind == "O":
            return np.asarray(value, dtype=object)
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"input {name!r} cannot be made into an array: {error}") from None

    if type(value) in (list, tuple, range, bool, int, float):
        array = _convert_numbers(value, array, dtype, name)
    elif array.dtype.kind in "OSU" and not isinstance(value, np.ndarray):
        raise Error(f"input {name!r} must be an array of {dtype}, but got {type(value).__name__}")
    elif array.dtype.name != dtype.name:
        module = "np" if dtype.type.__module__ == "numpy" else "ml_dtypes"
        target = "bool" if dtype.kind == "b" else f"{module}.{dtype}"
        method = "x" if isinstance(value, np.ndarray | np.generic) else "np.asarray(x)"
        raise Error(
            f"input {name!r} must be {dtype}, but got {array.dtype.name}; "
            f"convert it with {method}.astype({target})"
        )
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _convert_numbers(
    value: Any, loose: NDArray[Any], dtype: np.dtype[Any], name: str
) -> NDArray[Any]:
    """`loose` is `value` in the type that NumPy chose. Floats may round, and integers may not."""
    if loose.dtype.kind not in "OSUc":
        try:
            array = np.array(value, dtype)
            if "float" in dtype.name or np.array_equal(array.astype(loose.dtype), loose):
                return array
        except (OverflowError, TypeError, ValueError):
            pass
    raise Error(f"input {name!r} must be {dtype}, but got values that {dtype} cannot hold")
