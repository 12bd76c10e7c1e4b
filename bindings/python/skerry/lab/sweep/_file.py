"""Reads a sweep file. Its keys come from the commands' options, whose values are checked later."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skerry import _schema
from skerry._core import Error
from skerry._messages import nearest
from skerry.lab.base._documents import read_document
from skerry.lab.base._secrets import is_url

FORMAT_VERSION = 1
NO_TARGET = "none"
BITS = {"auto": "auto", "int8": "8", "int16": "16", "mixed": "mixed"}
ROUNDED = ("bf16", "fp16", "tf32")  # A float model runs in these by --precision
PRECISIONS = ("fp32", *ROUNDED, *BITS)

Value = str | int | float | bool
Flags = dict[str, Value]

_LANGUAGES = {".toml": "toml", ".json": "json", ".yaml": "yaml", ".yml": "yaml"}
_AXES = ("models", "precisions", "targets", "devices")
_FILES = ("data", "truth", "labels", "samples", "samples_truth")
_TRUTHS = {"truth": "data", "samples_truth": "samples"}
# These describe a model, and so stand outside the sections.
_OF_EVAL = [key for key in _schema.sweep_keys("eval") if key != "backend"]
_SCORING = [key for key in _OF_EVAL if key not in (*_schema.PIXELS, "shape")]
_OF_A_MODEL = (*_FILES, *_OF_EVAL)
_OPTIONS = {
    key: option for name in _schema.OPTIONS for key, option in _schema.sweep_keys(name).items()
}


def _section_keys(section: str) -> list[str]:
    """[quantize] also holds the quantizer's keys for the rows that compile."""
    elsewhere = {*_OF_EVAL, *(_schema.sweep_keys("quantize") if section == "compile" else ())}
    return [key for key in _schema.sweep_keys(section) if key not in elsewhere]


SECTIONS = {name: _section_keys(name) for name in ("train", "quantize", "compile", "bench")}


@dataclass(frozen=True)
class Input:
    """A file, folder or URL that a step reads. `prefix` is the `NAME=` of one input of several."""

    place: str
    prefix: str = ""


@dataclass(frozen=True)
class Model:
    name: str
    file: Input
    files: dict[str, list[Input]]
    pixels: list[str]
    shapes: list[str]
    scoring: Flags


@dataclass(frozen=True)
class Training:
    files: dict[str, list[Input]]
    device: str


@dataclass(frozen=True)
class Sweep:
    models: list[Model]
    precisions: list[str]
    targets: list[str]
    devices: list[str]
    training: Training | None
    settings: dict[str, dict[str, list[Value]]]  # The values of each key of each section


def one_of(name: object, known: Collection[str], what: str) -> str:
    """`name` as `known` spells it."""
    by_form = {other.lower().replace("-", "_"): other for other in known}
    if found := by_form.get(str(name).strip().lower().replace("-", "_")):
        return found
    raise Error(
        f"there is no {what} {str(name)!r}; did you mean {nearest(str(name), known)!r}? "
        f"There are {', '.join(known)}"
    )


def read_sweep(file: Path, targets: Mapping[str, str]) -> Sweep:
    """`targets` gives the proper name for each name of a target."""
    if file.suffix.lower() not in _LANGUAGES:
        raise Error(f"the name of a sweep file ends in .toml, .json or .yaml, unlike '{file}'")
    document = read_document(file, _LANGUAGES[file.suffix.lower()])
    try:
        return _sweep(document, file.absolute().parent, {NO_TARGET: NO_TARGET, **targets})
    except Error as error:
        raise Error(f"in '{file}': {error}") from None


def _sweep(document: dict[Any, Any], folder: Path, targets: Mapping[str, str]) -> Sweep:
    if str(version := document.get("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise Error(f"format_version is {version!r}, and this Skerry reads {FORMAT_VERSION}")
    top = _table(document, ("format_version", *_AXES, *_OF_A_MODEL, *SECTIONS), "the file")
    if "models" not in top:
        raise Error('it names no model; add a line such as models = ["model.onnx"]')

    settings, training = {}, None
    for section, names in SECTIONS.items():
        fixed = ("data", "truth", "device") if section == "train" else ()
        table = _table(top.get(section, {}), (*fixed, *names), f"[{section}]")
        settings[section] = {key: _values(key, table[key]) for key in table if key not in fixed}
        if section == "train" and section in top:
            if "data" not in table:
                raise Error("[train] needs data of its own to learn from, and its truth")
            device = _single("device", table.get("device", "local"))
            training = Training(_files(table, folder), device)

    def axis(key: str, default: str) -> list[Value]:
        return _values(key, top.get(key, default))

    precisions = [one_of(name, PRECISIONS, "precision") for name in axis("precisions", "fp32")]
    chosen = [targets[one_of(name, targets, "target")] for name in axis("targets", NO_TARGET)]
    return Sweep(
        _models(top, folder),
        list(dict.fromkeys(precisions)),
        list(dict.fromkeys(chosen)),
        [str(name) for name in axis("devices", "local")],
        training,
        settings,
    )


def _table(table: object, known: Collection[str], place: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise Error(f"{place} should hold keys with their values, but is {table!r}")
    found = {}
    for spelling, value in table.items():
        if place.startswith("[") and spelling not in known and spelling in _AXES + _OF_A_MODEL:
            raise Error(f"{spelling!r} is no key of {place}; move it above the first section")
        owners = [f"[{name}]" for name, keys in SECTIONS.items() if spelling in keys]
        if owners and spelling not in known:
            axis = f", or did you mean '{spelling}s'?" if f"{spelling}s" in known else ""
            way_out = f"move it to {' or '.join(owners)}{axis}"
            raise Error(f"{spelling!r} is no key of {place}; {way_out}")
        if (key := one_of(spelling, known, f"key of {place} named")) in found:
            raise Error(f"{place} has the key {key!r} twice; keep one")
        found[key] = value
    return found


def _listed(key: str, value: object) -> list[Any]:
    if value is None or value == []:
        raise Error(f"{key!r} is empty; give it a value, or take it out")
    return value if isinstance(value, list) else [value]


def _scalar(key: str, value: object) -> Value:
    if key in _OPTIONS and _OPTIONS[key]["kind"] == "boolean":
        if not isinstance(value, bool):
            raise Error(f"{key!r} is true or false, without quotes, but got {value!r}")
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise Error(f"{key!r} takes text or a number, but got {value!r}")
    if isinstance(value, float) and not math.isfinite(value):
        raise Error(f"{key!r} takes a finite number, but got {value}")
    if not str(value).isprintable():
        raise Error(f"{key!r} has a control character in {value!r}; in a path, write / for \\")
    return value


def _values(key: str, value: object) -> list[Value]:
    return list(dict.fromkeys(_scalar(key, item) for item in _listed(key, value)))


def _single(key: str, value: object) -> str:
    if len(values := _values(key, value)) > 1:
        raise Error(f"{key!r} takes one value, but got {value!r}")
    return str(values[0])


def _input(key: str, text: str, folder: Path, *, named: bool = False) -> Input:
    starts = [0, *(at + 1 for at, letter in enumerate(text[:-1]) if letter == "=" and named)]
    for start in starts:
        if is_url(text[start:]):
            return Input(text[start:], text[:start])
        for spelling in (text[start:], text[start:].replace("\\", "/")):
            if os.path.exists(path := folder / os.path.expanduser(spelling)):
                return Input(str(path), text[:start])
    missing = folder / text[starts[-1] :]
    beside = os.listdir(missing.parent) if os.path.isdir(missing.parent) else []
    guess = nearest(missing.name, beside)
    raise Error(
        f"{key!r} names '{missing}', which is not there"
        + (f"; did you mean {guess!r}?" if guess else ".")
        + " Paths start from the sweep file's folder"
    )


def _files(table: Mapping[str, Any], folder: Path) -> dict[str, list[Input]]:
    files = {}
    for key in filter(table.__contains__, _FILES):
        many = key in ("data", "samples")
        texts = _values(key, table[key]) if many else [_single(key, table[key])]
        files[key] = [_input(key, str(text), folder, named=many) for text in texts]
    for truth, data in _TRUTHS.items():
        if truth in files and data not in files:
            raise Error(f"there is a {truth!r} but no {data!r}; add what it is the truth of")
    return files


def _models(top: Mapping[str, Any], folder: Path) -> list[Model]:
    models: dict[str, Model] = {}
    entries = _listed("models", top["models"])
    tables = [entry if isinstance(entry, dict) else {"path": entry} for entry in entries]
    for entry, own in zip(entries, tables, strict=True):
        own = _table(own, ("path", "name", *_OF_A_MODEL), "a model")
        if "path" not in own:
            raise Error(f"the model {entry!r} needs a 'path'")
        # A truth belongs to its data.
        table = {key: top[key] for key in top if _TRUTHS.get(key) not in own} | own
        text = _single("models", own["path"])
        pixels = {key: _pixel_value(key, table[key]) for key in _schema.PIXELS if key in table}
        shapes = _values("shape", table["shape"]) if "shape" in table else []
        model = Model(
            _single("name", own.get("name", _default_name(text, tables))),
            _input("models", text, folder),
            _files(table, folder),
            _schema.as_flags(pixels),
            [f"--shape={shape}" for shape in shapes],
            {key: _scalar(key, table[key]) for key in _SCORING if key in table},
        )
        if models.setdefault(model.name, model) != model:
            raise Error(f"two models are called {model.name!r}; give one of them a 'name'")
    return list(models.values())


def _default_name(path: str, tables: list[dict[str, Any]]) -> str:
    """The file's name without `.onnx`, or the path as written if another model would share that."""

    def short(text: str) -> str:
        return Path(text).name.removesuffix(".onnx")

    others = {str(table.get("path")) for table in tables if "name" not in table} - {path}
    taken = [*map(short, others), *(table.get("name") for table in tables), "", ".."]
    return path if short(path) in taken else short(path)


def _pixel_value(key: str, value: object) -> Value:
    """A list is one value here, such as a mean for each channel."""
    if not isinstance(value, list):
        return _scalar(key, value)
    return _schema.as_text(_OPTIONS[key], [_scalar(key, item) for item in _listed(key, value)])
