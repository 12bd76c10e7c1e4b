"""What goes with a model's pictures: the config that scales them, or classes that show how."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skerry import _core
from skerry._checks import StrPath
from skerry._keywords import option_values
from skerry._messages import Log
from skerry._reporter import reporting


def copy_processor_config(model: StrPath, folder: Path) -> bool:
    """Copies the model's `preprocessor_config.json` into `folder`. False if it has none."""
    config = os.fsdecode(_core.processor_config(os.fsencode(model)))
    if config:
        shutil.copyfile(config, folder / os.path.basename(config))
    return bool(config)


def fit_scaling(model: Path, keywords: Mapping[str, Any], log: Log) -> dict[str, Any]:
    """The keywords of the usual scaling under which `model` gets the classes of the samples right.

    `keywords` are those of `skerry.compile`. There are none to add if the samples are no pictures,
    if their scaling is known, or if they have no classes. Raises an error if none fits.
    """
    given = dict(keywords)
    with reporting(given.pop("progress", None), log) as reporter:
        flags = _core.fit_scaling(os.fsencode(model), option_values("compile", given), reporter)
    return {name: True if text == "true" else text for name, text in flags.items()}
