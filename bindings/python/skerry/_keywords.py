"""Makes Python keywords of a command's options, and turns their values into what the module takes.

Only types are checked here. The compiled module checks ranges and choices, as it does for flags.
"""

import inspect
import json
import numbers
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from skerry import _schema
from skerry._checks import Names, StrPath, names, path_bytes
from skerry._errors import Error, as_error

if TYPE_CHECKING:
    from skerry._core import Option, OptionValue

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ANNOTATIONS: Mapping[str, Any] = {
    "boolean": bool,
    "integer": int,
    "number": float,
    "bytes": int | str,
    "text": str,
    "sizes": int | Sequence[int] | str,
    "numbers": float | Sequence[float] | str,
    "names": Names,
    "mapping": Mapping[str, Any],
    **dict.fromkeys(("input_file", *_schema.WRITTEN), StrPath),
}
_TYPES: Mapping[str, tuple[Any, str]] = {
    "integer": (numbers.Real, "an int"),
    "text": (str, "a str"),
    "mapping": (Mapping, "a dict by the inputs' names"),
}


class UnknownKeywordError(Error, TypeError):
    """It is a `TypeError` too, as it is for any Python function."""


def with_options(function: _Function) -> _Function:
    """Lists the options of the command of that name in the function's signature and docstring."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    options = _schema.keywords(function.__name__)
    added = [_parameter(o) for key, o in options.items() if key not in signature.parameters]
    function.__dict__["__signature__"] = signature.replace(parameters=[*own, *added])
    lines = (_description(option) for key, option in options.items() if key != "model")
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
    return function


def option_values(
    command: str, given: Mapping[str, Any], **internal: Any
) -> dict[str, "list[OptionValue]"]:
    """For the compiled module. None leaves an option out. Users cannot set the `internal` ones."""
    public = _schema.keywords(command).keys() - {"model"}
    if unknown := sorted(given.keys() - public):
        listed = ", ".join(sorted(public))
        raise UnknownKeywordError(f"there is no option '{unknown[0]}'; there are {listed}")
    options = {option["keyword"]: option for option in _schema.OPTIONS[command]}
    return {
        key: _values(options[key], value)
        for key, value in {**given, **internal}.items()
        if value is not None or options[key]["is_required"]
    }


def are_paths(items: object) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(i, str | os.PathLike) for i in items)


def _parameter(option: "Option") -> inspect.Parameter:
    kind, text = option["kind"], option["value"]
    annotation = _ANNOTATIONS.get(kind, Any)
    if kind == "choice":
        annotation = Literal[tuple(int(c) if c.isdigit() else c for c in option["choices"])]
    is_json = text and kind in ("boolean", "integer", "number")
    return inspect.Parameter(
        option["keyword"],
        inspect.Parameter.KEYWORD_ONLY,
        default=json.loads(text) if is_json else text or None,
        annotation=annotation if text or annotation is Any else annotation | None,
    )


def _description(option: "Option") -> str:
    name = option["keyword"] + "=False" * option["is_negated"]
    default = f" (default: {option['default']})" if option["default"] else ""
    text = f"{name}: {option['help']}{default}"
    return textwrap.fill(text, 92, initial_indent="    ", subsequent_indent="        ")


def _values(option: "Option", value: Any) -> "list[OptionValue]":
    kind, keyword = option["kind"], option["keyword"]
    if kind == "samples" and isinstance(value, Mapping):
        return [_data(part, f"{keyword}[{key!r}]", str(key)) for key, part in value.items()]
    if kind == "samples" and are_paths(value):
        return [_data(path, f"each of {keyword}") for path in value]
    if kind in ("samples", "truth"):
        return [_data(value, keyword)]
    if kind in ("input_file", *_schema.WRITTEN):
        return [(path_bytes(value, keyword), None, None)]
    if kind in ("names", "mapping") and isinstance(value, Mapping):
        return [(_schema.as_text(option, value[key]), key, None) for key in names(value, keyword)]
    if kind == "names":
        return [(name, None, None) for name in names(value, keyword)]
    if kind == "boolean" and not isinstance(value, str):
        return [(str(bool(value)).lower(), None, None)]
    if kind in _TYPES and not isinstance(value, _TYPES[kind][0]):
        raise Error(f"{keyword} must be {_TYPES[kind][1]}, but got {value!r}")
    return [(_schema.as_text(option, value), None, None)]


def _data(data: object, what: str, key: str | None = None) -> "OptionValue":
    """A path, or an array that messages call `what`."""
    if isinstance(data, str | os.PathLike):
        return path_bytes(data, what), key, None
    problem = f"{what} must be a path or an array of numbers"
    with as_error(problem, TypeError, ValueError, RuntimeError):
        return what, key, np.asarray(data)
