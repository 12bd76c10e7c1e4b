"""The config.json of a training job."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skerry._checks import StrPath
from skerry._errors import Error, as_error
from skerry._messages import warn
from skerry.lab.base._documents import read_document

SIDES = ("input", "output")
FILE_KEYS = ("train_file", "test_file")
_NEEDED = {
    "learning_parameters": ("batch_size", "epochs"),
    **dict.fromkeys(SIDES, ("shape", "dtype", "train_file")),
}


def _gaps(config: Mapping[str, Any]) -> list[str]:
    return [
        f"{section}.{key}"
        for section, keys in _NEEDED.items()
        for key in keys
        if not isinstance(config.get(section), dict) or config[section].get(key) is None
    ]


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value)  # A path, or a framework's type


class OnDeviceTrainingConfig:
    """What `startOdtBenchmark` trains on, and how. `config` holds it as a dict.

    It is made from a file, JSON text or a dict; or empty, for the three setters to fill.
    """

    def __init__(self, config: StrPath | dict[str, Any] | None = None) -> None:
        self._folder = Path()
        self.config: dict[str, Any] = {}
        if config is None:
            return
        if isinstance(config, dict):
            self.config = copy.deepcopy(config)
        elif isinstance(config, str) and config.lstrip().startswith("{"):
            with as_error("the config is not valid JSON", ValueError):
                self.config = json.loads(config)
        elif isinstance(config, str | os.PathLike):
            self.config = read_document(Path(config), "json")
            self._folder = Path(config).absolute().parent
        else:
            raise Error(f"a config is a path, JSON text or a dict, not {type(config).__name__}")
        self.get_config_str()

    def _section(self, name: str) -> dict[str, Any]:
        section: dict[str, Any] = self.config.setdefault(name, {})
        return section

    @property
    def learning_parameters(self) -> dict[str, Any]:
        """The section of that name, with "batch_size" and "epochs"."""
        return self._section("learning_parameters")

    @property
    def input_spec(self) -> dict[str, Any]:
        """The section "input", which describes the samples."""
        return self._section("input")

    @property
    def output_spec(self) -> dict[str, Any]:
        """The section "output", which describes their truth."""
        return self._section("output")

    def set_learning_parameters(self, batch_size: int, epochs: int, **kwargs: Any) -> None:
        """Further keywords may be `learning_rate`, `seed` and `shuffle`."""
        self.config["learning_parameters"] = dict(batch_size=batch_size, epochs=epochs, **kwargs)

    def set_input_config(
        self,
        name: str,
        shape: Sequence[int],
        dtype: object,
        train_file: StrPath,
        test_file: StrPath,
    ) -> None:
        """Describes the files of samples, which are raw. `shape` is that of one sample."""
        self._set("input", name, shape, dtype, train_file, test_file)

    def set_output_config(
        self,
        name: str,
        shape: Sequence[int],
        dtype: object,
        train_file: StrPath,
        test_file: StrPath,
    ) -> None:
        """Describes the files of the truth, likewise."""
        self._set("output", name, shape, dtype, train_file, test_file)

    def _set(self, side: str, *values: object) -> None:
        self.config[side] = dict(zip(("name", "shape", "dtype", *FILE_KEYS), values, strict=True))

    @staticmethod
    def validate_config(config: Mapping[str, Any]) -> bool:
        """Whether it is complete. A warning names what is not."""
        if gaps := _gaps(config):
            warn(f"the config lacks {', '.join(gaps)}")
        return not gaps

    def get_config_str(self) -> str:
        """The config as JSON. Raises if it is not complete."""
        if gaps := _gaps(self.config):
            raise Error(f"the config lacks {', '.join(gaps)}; add what is missing")
        return json.dumps(self.config, indent=2, default=_plain)

    def get_input_data_files(self) -> list[StrPath]:
        """The files that it names: those of the samples, then those of the truth."""
        sections = map(self._section, SIDES)
        return [section[key] for section in sections for key in FILE_KEYS if section.get(key)]
