"""Turns the items of a data set into files that fit a model's inputs."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from skerry._core import Error
from skerry._messages import Log
from skerry.compat.onnc._import_models import comes_from
from skerry.compat.onnc._pick_samples import spread
from skerry.compat.onnc._project_types import TensorSpec

CLASSES = "classes.npy"  # Beside the samples, if each came with its class

_CLASS_KEYS = ("label", "labels", "y", "y_train", "target")
_SHAPE_HINT = "give model_inputs, such as [['input', (1, 3, 96, 96), float]]"


def _as_array(value: Any) -> Any:
    """PIL's images stay as they are, and a memory map stays on disk."""
    if comes_from(value, "PIL"):
        return value
    if comes_from(value, "torch"):
        value = value.detach().cpu()
    array = np.asanyarray(value)
    if array.dtype.kind not in "biuf":
        raise Error(f"a sample must hold numbers or an image, but is a {type(value).__name__}")
    return array


def _parts(item: Any, names: list[str]) -> list[Any]:
    """What an item has for each input, without its labels."""
    if isinstance(item, Mapping):
        unnamed = [f"arr_{i}" for i in range(len(names))]
        only = list(item) if len(item) == 1 else []
        for keys in (names, unnamed, only, ["image"], ["pixel_values"], ["x"], ["x_train"]):
            if len(keys) == len(names) and all(key in item for key in keys):
                return [_as_array(item[key]) for key in keys]
        raise Error(f"the samples have the keys {list(item)}, but the model's inputs are {names}")
    if not isinstance(item, list | tuple) or (item and np.isscalar(item[0])):
        item = [item]
    if item and _holds_all_inputs(item[0]):
        return _parts(item[0], names)
    if len(item) < len(names):
        raise Error(f"each sample needs a part for each of the inputs {names}, but has {len(item)}")
    return [_as_array(part) for part in item[: len(names)]]


def _classes(item: Any, inputs: int, rows: int) -> list[int] | None:
    """The class of each of an item's `rows` samples, as a number or a one-hot row."""
    label: Any = None
    if isinstance(item, Mapping):
        label = next((item[key] for key in _CLASS_KEYS if key in item), None)
    elif isinstance(item, list | tuple) and item and not np.isscalar(item[0]):
        label = next(iter(item[1 if _holds_all_inputs(item[0]) else inputs :]), None)
    try:
        array = np.asarray(label.detach().cpu() if comes_from(label, "torch") else label)
    except (TypeError, ValueError):  # Such as a detector's boxes
        return None
    if array.dtype.kind not in "biuf" or array.size == 0 or array.size % rows or array.ndim > 2:
        return None
    array = array.reshape(rows, -1)
    if array.shape[1] > 1:
        is_one_hot = np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all()
        return [int(n) for n in array.argmax(1)] if is_one_hot else None
    return [int(n) for n in array[:, 0]] if ((array >= 0) & (array % 1 == 0)).all() else None


def _save_classes(items: list[Any], inputs: int, sizes: list[int], most: int, folder: Path) -> None:
    """Saves the classes of the chosen samples, if all have one. Item `i` has `sizes[i]` samples."""
    classes: list[int] = []
    for item, size in zip(items, sizes, strict=True):
        if (found := _classes(item, inputs, size) if size else []) is None:
            return
        classes += found
    np.save(folder / CLASSES, np.array(classes, np.int64)[spread(len(classes), most)])


def _holds_all_inputs(value: Any) -> bool:
    """Whether the first part of an item is a group of inputs, as in `((image, mask), label)`."""
    is_arrays = isinstance(value, list) and all(hasattr(part, "shape") for part in value)
    return is_arrays or isinstance(value, Mapping | tuple)


def input_like(items: list[Any], is_one_array: bool, log: Log) -> TensorSpec:
    """Infers the single input of a model from its samples. Images become channels-first."""
    parts = [_parts(item, ["input"])[0] for item in items]
    shapes = {
        (len(x.getbands()), x.height, x.width) if comes_from(x, "PIL") else x.shape for x in parts
    }
    if is_one_array or all(len(shape) == 4 for shape in shapes):  # Batches
        shapes = {shape[1:] for shape in shapes}
    if len(shapes) != 1:
        raise Error(f"the samples do not tell the shape of the model's input; {_SHAPE_HINT}")
    shape = shapes.pop()
    log(f"Going by the samples, the input is {[1, *shape]}; if it is not, {_SHAPE_HINT}")
    is_index = getattr(parts[0], "dtype", None) in (np.int32, np.int64)
    return TensorSpec("input", (1, *shape), parts[0].dtype.name if is_index else "float32")


def _fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return len(shape) == len(wanted) and all(
        n in (size, -1) for size, n in zip(shape, wanted, strict=True)
    )


def _rows(array: Any, spec: TensorSpec, notes: set[str]) -> Any:
    """A view of `array` with an axis of samples, each of the input's whole shape."""
    if spec.shape is None:
        return array[:, None]
    wanted = (1, *spec.shape[1:]) if spec.shape[:1] == (-1,) else spec.shape
    count = math.prod(wanted)
    for lead in range(3):
        shape = array.shape[lead:]
        for form in (shape, (1, *shape), (1, 1, *shape), (1, *shape, 1)):
            if _fits(form, wanted) and (shape or count == 1):
                return array.reshape(-1, *form)
    axes = len(wanted) - 1
    if axes in (2, 3) and wanted[0] == 1 and array.ndim >= axes:
        rows = array.reshape(-1, 1, *array.shape[-axes:])
        for where, move in (("first", (-1, 2)), ("last", (2, -1))):
            moved = np.moveaxis(rows, *move)
            if _fits(moved.shape[1:], wanted):
                notes.add(f"The samples of '{spec.name}' were transposed to channels {where}")
                return moved
    images = ", or PIL images, which Skerry resizes" if axes == 3 and wanted[0] == 1 else ""
    raise Error(
        f"the input '{spec.name}' has the shape {list(spec.shape)}, but the samples have "
        f"{list(array.shape)}; give arrays of the input's shape{images}"
    )


def _cast(samples: Any, dtype: str, name: str) -> Any:
    """Raises if a cast to integers changes a value, as it would for pixels from 0 to 1."""
    with np.errstate(invalid="ignore"):
        array = samples.astype(dtype)
    if array.dtype.kind != "f" and (changed := samples[array != samples]).size:
        raise Error(
            f"the input '{name}' takes {dtype}, which cannot hold the {changed[0]:g} in its "
            f"samples; give them as {dtype}, in the range that the model expects"
        )
    return array


def _save_images(images: list[Any], folder: Path) -> None:
    for number, image in enumerate(images):
        plain = image if image.mode in ("L", "RGB", "I;16") else image.convert("RGB")
        plain.save(folder / f"{number:07}.png", compress_level=1)


def save_samples(
    items: list[Any], inputs: list[TensorSpec], most: int, folder: Path, log: Log
) -> dict[str, str]:
    """Gives the name of the folder that it wrote for each input. Pictures get `CLASSES` too."""
    if not items:
        raise Error("there are no samples; give some that are like the model's real inputs")
    parts = [_parts(item, [spec.name for spec in inputs]) for item in items]
    files: dict[str, str] = {}
    counts: set[int] = set()
    for position, spec in enumerate(inputs):
        files[spec.name] = f"input{position}"
        (place := folder / files[spec.name]).mkdir()
        column = [part[position] for part in parts]
        if all(comes_from(x, "PIL") for x in column):
            _save_images(column, place)
            _save_classes(items, len(inputs), [1] * len(column), most, folder)
            counts.add(len(column))
            continue
        notes: set[str] = set()
        batches = [_rows(np.asanyarray(x), spec, notes) for x in column]
        ends = np.cumsum([len(batch) for batch in batches])
        counts.add(int(ends[-1]))
        rows = []
        for index in spread(int(ends[-1]), most):
            batch = int(np.searchsorted(ends, index, "right"))
            rows.append(batches[batch][index - ends[batch]])
            if np.isnan(rows[-1]).any():
                raise Error(f"sample {index} of '{spec.name}' holds NaN; mend it or leave it out")
        if len({row.shape for row in rows}) != 1:
            raise Error(f"the samples of '{spec.name}' are none, or differ in size; {_SHAPE_HINT}")
        # Bytes may be pixels, which are scaled and not just cast.
        are_bytes = rows[0].dtype == np.uint8 and spec.dtype.startswith("float")
        array = _cast(np.stack(rows), "uint8" if are_bytes else spec.dtype, spec.name)
        if rows[0].dtype != array.dtype:
            notes.add(
                f"The samples of '{spec.name}' were cast from {rows[0].dtype} to {spec.dtype}"
            )
        for note in sorted(notes):
            log(note)
        if are_bytes:
            _save_classes(items, len(inputs), [len(batch) for batch in batches], most, folder)
        else:
            log(f"The values of '{spec.name}' span {array.min():.4g} to {array.max():.4g}")
        for number, row in enumerate(array):
            np.save(place / f"{number:07}.npy", row)
    if len(counts) > 1:
        raise Error(f"the inputs have unequal numbers of samples: {sorted(counts)}")
    count = counts.pop()
    log(f"Using {min(count, most)} samples" + (f" of {count:,}, spread evenly" * (count > most)))
    return files
