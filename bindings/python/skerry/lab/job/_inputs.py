"""The files that a command reads, and their hashes."""

import contextlib
import hashlib
import json
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

from skerry._core import Error
from skerry.lab.base._files import file_version
from skerry.lab.base._secrets import is_url
from skerry.lab.buckets import _buckets
from skerry.lab.job._command import Command

# How protobuf writes an external tensor's key "location", and the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x1f])")
_DATA_NAME = re.compile(r'"(?:train|test)_file"\s*:\s*("(?:[^"\\]|\\.)+")')
_ARTIFACTS = ("checkpoint", "checkpoint.data", "eval_model.onnx", "optimizer_model.onnx")


def inputs_of(command: Command, folder: Path) -> list[str]:
    """The paths, from `folder`, and the URLs: those given, and the files that these name."""
    found: list[str] = []

    def note(role: str, place: str) -> str:
        found.append(place)
        if not is_url(place):
            for choices in companions(role, place, folder):
                found.extend([path for path in choices if os.path.exists(folder / path)][:1])
        return place

    command.map_inputs(folder, note)
    return list(dict.fromkeys(found))


def companions(role: str, place: str, folder: Path) -> Iterator[list[str]]:
    """For each further file that the program may read with `place`, where it looks, in order."""
    path, beside = folder / place, os.path.dirname(place)
    if role == "--config" and path.is_file():
        for name in _data_names(path):
            yield [os.path.join(beside, name), os.path.join(beside, os.path.basename(name)), name]
    if role == "MODEL" and path.is_file():
        # A link's weights may lie beside the link, or beside its target.
        homes = [beside, *([str(path.resolve().parent)] if path.is_symlink() else [])]
        yield from ([os.path.join(home, name) for home in homes] for name in _external_names(path))
        above = [os.path.normpath(os.path.join(beside, ".."))] * (path.parent.name == "onnx")
        yield [os.path.join(home, "preprocessor_config.json") for home in (beside, *above)]
        if (stem := place.removesuffix("training_model.onnx")) != place:
            for name in _ARTIFACTS:
                yield [stem + name]
                if name.endswith(".onnx"):
                    yield from companions(role, stem + name, folder)


def hashes(command: Command, folder: Path) -> dict[str, str]:
    """The SHA-256 of each file and folder. A URL has its store's mark of the version instead."""
    found = {}
    for place in inputs_of(command, folder):
        if is_url(place):
            found[place] = _buckets.version_of(place)
        elif not os.path.exists(folder / place) or not place:
            raise Error(f"the input '{place}' is not there, seen from '{folder}'")
        else:
            found[place] = sha256(folder / place, _written(command, folder))
    return found


def file_versions(command: Command, folder: Path) -> list[str]:
    """Far cheaper than `hashes`, and changes whenever an input here is written."""
    paths = (folder / place for place in inputs_of(command, folder) if not is_url(place))
    return [file_version(file) for path in paths for file in files_of(path, command, folder)]


def files_of(path: Path, command: Command, folder: Path) -> Iterator[Path]:
    """The file, or the folder's files but for the command's own results."""
    return _files_in(path, _written(command, folder))


def sha256(path: Path, skipped: frozenset[str] = frozenset()) -> str:
    """Of a file, or of the names and hashes of a folder's files."""
    if path.is_file():
        with path.open("rb") as contents:
            return hashlib.file_digest(contents, "sha256").hexdigest()
    if not path.is_dir():
        raise Error(f"'{path}' is no plain file, so a job cannot read it later; save it first")
    digest = hashlib.sha256()
    for file in _files_in(path, skipped):
        digest.update(os.fsencode(f"{sha256(file)}  {file.relative_to(path)}\0"))
    return digest.hexdigest()


def _written(command: Command, folder: Path) -> frozenset[str]:
    paths = [os.path.realpath(folder / place) for place in command.outputs()]
    return frozenset(path + ending for path in paths for ending in ("", ".dot"))


def _files_in(path: Path, skipped: frozenset[str]) -> Iterator[Path]:
    """As the program does, this leaves out hidden files and links to a folder above."""
    if path.is_file():
        yield path
    elif path.is_dir():
        skipped |= {os.path.realpath(path)}
        for entry in sorted(path.iterdir()):
            is_ignored = entry.name.startswith(".") or entry.name == "lost+found"
            if not is_ignored and os.path.realpath(entry) not in skipped:
                yield from _files_in(entry, skipped)


def _data_names(config: Path) -> list[str]:
    """Searched for and not parsed, since the program allows comments in its JSON."""
    contents, names = config.read_bytes(), []
    for quoted in _DATA_NAME.findall(contents.decode(json.detect_encoding(contents), "replace")):
        with contextlib.suppress(ValueError):  # The command will say what is wrong with it
            names.append(json.loads(quoted).replace("\\", "/"))
    return names


def _external_names(model: Path) -> list[str]:
    if model.stat().st_size == 0:
        return []
    names = set()
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        for match in _LOCATION.finditer(contents):
            length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(match[1]))
            names.add(os.fsdecode(contents[match.end() : match.end() + length]))
    return sorted(names)
