"""Reads the small files that people write by hand: TOML, JSON and YAML."""

import json
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from skerry._core import Error


def read_document(path: Path, language: str) -> dict[Any, Any]:
    """The file's top table. An error quotes no line, since the file may hold a password."""
    try:
        data = path.read_bytes()
        # JSON's detection reads the byte order mark, so it works for any text.
        text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
        document = _PARSERS[language](text)
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    except UnicodeError:
        raise Error(f"cannot read '{path}': it is not Unicode text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"'{path}' is not valid {language.upper()}: {error}") from None
    if not isinstance(document, dict | None):
        raise Error(f"'{path}' should hold keys with their values")
    return document or {}


def _require_unique(keys: Iterable[object]) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise ValueError(f"it has the key {key!r} twice; keep one")
        seen.add(key)


def _json(text: str) -> Any:
    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _require_unique(key for key, _ in pairs)
        return dict(pairs)

    return json.loads(text, object_pairs_hook=table)


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _require_unique(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            return super().construct_mapping(node, deep)

    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        advice = "indent with spaces, and put odd characters in quotes"
        raise ValueError(f"it goes wrong{place}; {advice}") from None


_PARSERS: dict[str, Callable[[str], Any]] = {"toml": tomllib.loads, "json": _json, "yaml": _yaml}
