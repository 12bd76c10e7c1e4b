"""Takes a few items, spread evenly, from a data set of any framework and any size."""

import itertools
import os
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skerry._errors import Error, as_error
from skerry._messages import Log
from skerry.compat.onnc._import_models import comes_from
from skerry.compat.onnc._project_types import DatasetFormat

# A stream that does not know its length may be endless.
MOST_STREAMED = 20_000


def spread(count: int, most: int) -> list[int]:
    """One random position from each of `most` equal strata.

    A fixed stride would miss some classes if the classes alternate.
    """
    taken, chance = min(count, most), random.Random(0)
    return [chance.randrange(i * count // taken, (i + 1) * count // taken) for i in range(taken)]


def load_arrays(samples: Any, kind: DatasetFormat) -> Any:
    """NumPy's files as arrays. Other paths stay as they are, for Skerry's own reader."""
    if not isinstance(samples, str | os.PathLike):
        return samples
    path = Path(samples)
    if not path.exists():
        raise Error(f"the samples '{path}' do not exist")
    is_numpy = kind in (DatasetFormat.NPY, DatasetFormat.NPZ)
    if path.is_dir():
        return _Files(files) if (files := sorted(path.glob("*.npy"))) else path
    return _load(path) if is_numpy or path.suffix.lower() in (".npy", ".npz") else path


def _load(path: Path) -> Any:
    with as_error(f"cannot read '{path}' as arrays of numbers", ValueError, EOFError):
        return np.load(path, mmap_mode="r", allow_pickle=False)


class _Files:
    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Any:
        return _load(self._paths[index])


def pick(samples: Any, most: int, log: Log) -> list[Any]:
    """Items as the data set gives them: each a sample or a batch, maybe with labels."""
    if isinstance(samples, tuple) and samples and _is_samples_and_labels(samples[0]):
        samples = samples[0]  # Keras's (train, test)
    is_array = hasattr(samples, "shape") and hasattr(samples, "__array__")
    if is_array or isinstance(samples, Mapping) or _is_samples_and_labels(samples):
        return [samples]
    if comes_from(samples, "torch") and hasattr(samples, "collate_fn"):
        return _from_loader(samples, most, log)
    if _has_positions(samples):
        return _by_position(samples.__getitem__, range(len(samples)), most, log)
    if not isinstance(samples, Iterable):
        raise Error(f"a {type(samples).__name__} holds no samples; give an array or a data set")
    return _from_stream(samples, most, log)


def _is_samples_and_labels(value: Any) -> bool:
    """Whether it is a tuple of the samples and the labels of a whole data set."""
    return (
        isinstance(value, tuple)
        and all(getattr(part, "ndim", 0) > 0 for part in value)
        and (len(value) == 2 or len({tuple(part.shape) for part in value}) > 1)
    )


def _has_positions(samples: Any) -> bool:
    is_stream = any(kind.__name__ == "IterableDataset" for kind in type(samples).__mro__)
    return hasattr(samples, "__getitem__") and hasattr(samples, "__len__") and not is_stream


def _by_position(
    read: Callable[[int], Any], order: Sequence[int], most: int, log: Log
) -> list[Any]:
    if len(order) > most:
        log(f"Taking {most} of the data set's {len(order):,} items, spread evenly")
    return [read(order[i]) for i in spread(len(order), most)]


def _from_loader(loader: Any, most: int, log: Log) -> list[Any]:
    """Reads the loader's data set directly, so that the choice is repeatable and fast."""
    data = loader.dataset
    is_default = loader.collate_fn.__module__.startswith("torch.")
    if not _has_positions(data):
        return _from_stream(data if is_default else loader, most, log)
    sampler = loader.sampler
    if loader.batch_size is None and loader.batch_sampler is not None:
        sampler = itertools.chain.from_iterable(loader.batch_sampler)
    covers_all = type(sampler).__name__ in ("SequentialSampler", "RandomSampler")
    order = range(len(data)) if covers_all else sorted(set(map(int, sampler)))

    def read(index: int) -> Any:
        item = data[index] if is_default or loader.batch_sampler is None else [data[index]]
        return item if is_default else loader.collate_fn(item)

    return _by_position(read, order, most, log)


def _from_stream(stream: Any, most: int, log: Log) -> list[Any]:
    try:
        limit = len(stream)
    except TypeError:
        limit = MOST_STREAMED
    kept: list[Any] = []
    count, chance = 0, random.Random(0)
    for count, item in enumerate(itertools.islice(stream, limit), 1):
        if count <= most:
            kept.append(item)
        elif (place := chance.randrange(count)) < most:
            kept[place] = item
    if count > most:
        part = "first " if count == MOST_STREAMED else ""
        log(f"Taking {most} of the data set's {part}{count:,} items, at random")
    return kept
