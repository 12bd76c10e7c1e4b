"""A command line of the `skerry` program, as the program's own parser takes it apart."""

import dataclasses
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from skerry import _core, _schema
from skerry._errors import Error, UsageError
from skerry.lab.base._secrets import is_url, refuse_credentials

COMMANDS = [name for name in _schema.OPTIONS if name not in ("demo", "lab")]
ON_ANY_DEVICE = [name for name in COMMANDS if "--device" in _schema.flags(name)]


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    operands: tuple[str, ...] = ()
    flags: tuple[tuple[str, str | None], ...] = ()

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        """A flag that is missing, or has a bad value, is left for `check` to find."""
        texts = _checked_words(words)
        try:
            given = _core.split_command_line(texts)
        except Error as error:
            raise UsageError(str(error)) from None
        if given is None:
            raise UsageError(f"--help is no job; run `skerry {texts[0]} --help`")
        operands = (text or "" for flag, text in given if not flag.startswith("-"))
        return cls(
            texts[0],
            tuple(f"./{text}" if text.startswith("-") else text for text in operands),
            tuple(pair for pair in given if pair[0].startswith("-")),
        )

    def words(self) -> list[str]:
        flags = (word for flag in self.flags for word in flag if word is not None)
        return [self.name, *self.operands, *flags]

    def has(self, flag: str) -> bool:
        return any(name == flag for name, _ in self.flags)

    def value(self, flag: str) -> str | None:
        return dict(self.flags).get(flag)

    def without(self, *flags: str) -> Self:
        return dataclasses.replace(self, flags=tuple(f for f in self.flags if f[0] not in flags))

    def set(self, flag: str, value: str | None = None) -> Self:
        return dataclasses.replace(self, flags=((flag, value), *self.without(flag).flags))

    def with_default(self, flag: str, value: str | None) -> Self:
        """Sets the flag if the command takes it, and has not been given it."""
        is_open = flag in _schema.flags(self.name) and not self.has(flag)
        return self.set(flag, value) if value is not None and is_open else self

    def resuming(self) -> Self:
        return self.without("--overwrite").set("--resume")

    def map_inputs(self, folder: Path, change: Callable[[str, str], str]) -> Self:
        """Passes each path or URL that is read through `change`, after its flag, MODEL or INPUT."""

        options = _schema.flags(self.name)

        def changed(role: str, text: str) -> str:
            if options[role]["kind"] not in _schema.READ:
                return text
            start = _path_start(text, folder) if options[role]["kind"] == "samples" else 0
            path, array = _split_array(text[start:], folder)
            return text[:start] + change(role, path) + array

        operands = (changed("INPUT" if i else "MODEL", w) for i, w in enumerate(self.operands))
        flags = ((flag, value and changed(flag, value)) for flag, value in self.flags)
        return dataclasses.replace(self, operands=tuple(operands), flags=tuple(flags))

    def outputs(self) -> list[str]:
        """The files and folders that its flags name for it to write."""
        written = (f for f, o in _schema.flags(self.name).items() if o["kind"] in _schema.WRITTEN)
        return [place for flag in written if (place := self.value(flag))]

    def check(self) -> None:
        """Raises if the program would refuse the line as wrong usage. No file is read."""
        # The program never sees an output's URL, which may have any ending.
        command = self.set("--output", "output") if is_url(self.value("--output") or "") else self
        try:
            _core.check_command_line(command.words())
        except Error as error:
            raise UsageError(str(error)) from None


def program() -> Path:
    """Inside the package in a wheel, and beside it in a build folder."""
    package = Path(__file__).absolute().parents[2]
    for path in (package / "bin/skerry", package.parent.parent / "bin/skerry"):
        if path.is_file():
            return path
    raise Error(f"the program bin/skerry is missing from '{package}'; install Skerry again")


def query_program(*words: object) -> dict[str, Any] | None:
    """The JSON that a quick command prints, or None if it fails."""
    call = [str(program()), *map(str, words), "--json"]
    done = subprocess.run(call, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else None


def _checked_words(words: Sequence[str]) -> list[str]:
    if isinstance(words, str | bytes) or not isinstance(words, Sequence):
        raise UsageError("a command is a list of words, such as ['bench', 'model.onnx']")
    texts = []
    for word in words:
        if not isinstance(word, str | os.PathLike | int | float) or "\0" in str(word):
            raise UsageError(f"a command's words are texts, paths or numbers, but got {word!r}")
        texts.append(os.fsdecode(word) if isinstance(word, os.PathLike) else str(word))
        refuse_credentials(texts[-1])
    if texts[:1] == ["skerry"]:
        del texts[0]
    if not texts or texts[0] not in COMMANDS:
        cause = f"'{texts[0]}' is not a command" if texts else "a command must follow --"
        raise UsageError(f"{cause}; a job is one of {', '.join(COMMANDS)}")
    return texts


def _path_start(text: str, folder: Path) -> int:
    """Where the path starts in a PATH or NAME=PATH. Both may hold '=' too."""
    starts = [0, *(at + 1 for at, c in enumerate(text[:-1]) if c == "=")]
    paths = ((at, _split_array(text[at:], folder)[0]) for at in starts)
    return next((at for at, path in paths if is_url(path) or os.path.exists(folder / path)), 0)


def _split_array(text: str, folder: Path) -> tuple[str, str]:
    """FILE.npz:ARRAY as the file and the rest, unless a file has that whole name."""
    match = re.fullmatch(r"(.*\.npz)(:.+)", text, re.IGNORECASE | re.DOTALL)
    return (match[1], match[2]) if match and not os.path.exists(folder / text) else (text, "")
