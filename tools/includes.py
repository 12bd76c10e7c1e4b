"""Reads the #include lines of C and C++ files, whatever conditions they stand under."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def includes(file: Path, folders: Sequence[Path]) -> Iterator[tuple[int, Path]]:
    """The line and the path of each header that `file` includes from its folder or `folders`."""
    for number, line in enumerate(file.read_text("utf-8", "replace").splitlines(), 1):
        if match := _INCLUDE.match(line):
            places = (folder / match[1] for folder in (file.parent, *folders))
            if header := next((place for place in places if place.is_file()), None):
                yield number, header.resolve()
