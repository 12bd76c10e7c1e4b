"""A command line of the `skerry` program, taken apart far enough to find its files."""

import dataclasses
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from skerry._core import Error
from skerry.lab.base._errors import UsageError
from skerry.lab.base._secrets import is_url, refuse_credentials

ON_ANY_DEVICE = ("run", "eval", "bench", "train")
COMMANDS = (*ON_ANY_DEVICE, "inspect", "quantize", "compile", "targets")
SWITCHES = (
    *("--help", "--json", "--bgr", "--letterbox", "--profile", "--float"),
    *("--keep-data", "--new-head", "--no-shuffle", "--overwrite", "--reinit", "--resume"),
    *("--per-tensor", "--power-of-two", "--signed", "--symmetric"),
)
DATA_FLAGS = ("--data", "--samples", "--test-data")  # Each takes several, and NAME=PATH
FILE_FLAGS = ("--config", "--labels", "--test-truth", "--truth")
_LONG_FORMS = {"-o": "--output", "-h": "--help"}


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    operands: tuple[str, ...] = ()
    flags: tuple[tuple[str, str | None], ...] = ()

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        """What is wrong with the flags is left for `check` to find."""
        name, *rest = _checked_words(words)
        operands: list[str] = []
        flags: list[tuple[str, str | None]] = []
        open_list = None
        while rest:
            word = rest.pop(0)
            if word == "--":
                operands += [f"./{w}" if w.startswith("-") else w for w in rest]
                break
            if word.startswith("-") and word != "-":
                flags.append(_take_flag(word, rest))
                open_list = flags[-1][0] if flags[-1][0] in DATA_FLAGS else None
            elif open_list and (operands or rest):  # The last word may have to be the model
                flags.append((open_list, word))
            else:
                operands.append(word)
        return cls(name, tuple(operands), tuple(flags))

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

    def resuming(self) -> Self:
        return self.without("--overwrite").set("--resume")

    def map_inputs(self, folder: Path, change: Callable[[str, str], str]) -> Self:
        """Passes each path or URL that is read through `change`, after its flag, MODEL or INPUT."""

        def changed(role: str, text: str) -> str:
            start = _path_start(text, folder) if role in ("INPUT", *DATA_FLAGS) else 0
            path, array = _split_array(text[start:], folder)
            return text[:start] + change(role, path) + array

        operands = (changed("INPUT" if i else "MODEL", w) for i, w in enumerate(self.operands))
        flags = (
            (flag, changed(flag, value) if value and flag in DATA_FLAGS + FILE_FLAGS else value)
            for flag, value in self.flags
        )
        return dataclasses.replace(self, operands=tuple(operands), flags=tuple(flags))

    def check(self) -> None:
        """Has the program read the line, with a model that is not there, so that nothing runs."""
        if self.has("--help"):
            raise UsageError(f"--help is no job; run `skerry {self.name} --help`")
        with tempfile.TemporaryDirectory() as empty:
            operands = ("absent.onnx", *self.operands[1:]) if self.operands else ()
            probe = dataclasses.replace(self, operands=operands)
            if self.value("--output"):
                probe = probe.set("--output", "output")
            if report := self.value("--report"):
                probe = probe.set("--report", "./" + os.path.basename(report))
            done = subprocess.run(
                [program(), *probe.words()],
                cwd=empty,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
        if done.returncode == 2:
            raise UsageError(os.fsdecode(done.stderr).removeprefix("error: ").strip())


def program() -> Path:
    """Inside the package in a wheel, and beside it in a build folder."""
    package = Path(__file__).absolute().parents[2]
    for path in (package / "bin/skerry", package.parent.parent / "bin/skerry"):
        if path.is_file():
            return path
    raise Error(f"the program bin/skerry is missing from '{package}'; install Skerry again")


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


def _take_flag(word: str, rest: list[str]) -> tuple[str, str | None]:
    flag, _, value = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
    flag = _LONG_FORMS.get(flag, flag)
    if flag in SWITCHES:
        return (word if value else flag), None
    return flag, value or (rest.pop(0) if rest else None)


def _path_start(text: str, folder: Path) -> int:
    """Where the path starts in a PATH or NAME=PATH. Both may hold '=' too."""
    starts = [0, *(at + 1 for at, c in enumerate(text[:-1]) if c == "=")]
    paths = ((at, _split_array(text[at:], folder)[0]) for at in starts)
    return next((at for at, path in paths if is_url(path) or os.path.exists(folder / path)), 0)


def _split_array(text: str, folder: Path) -> tuple[str, str]:
    """FILE.npz:ARRAY as the file and the rest, unless a file has that whole name."""
    match = re.fullmatch(r"(.*\.npz)(:.+)", text, re.IGNORECASE | re.DOTALL)
    return (match[1], match[2]) if match and not os.path.exists(folder / text) else (text, "")
