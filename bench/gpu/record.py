"""The files of a run, which are kept up to date so that a run that is cut short loses nothing."""

import contextlib
import json
import math
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import BenchError

# Each key is a path, such as "skerry/resnet50/vulkan/fp32".
Rows = dict[str, dict[str, Any]]


def _finite(value: Any) -> Any:
    """JSON has no infinity, so 999 stands for it, and -999 for its negative and for NaN."""
    if isinstance(value, float) and not math.isfinite(value):
        return 999 if value > 0 else -999
    return value


class Record:
    def __init__(self, folder: Path) -> None:
        self.rows: Rows = {}
        self._folder = folder
        self._lock = threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("log.txt", "profiles.txt", "summary.md"):
            (folder / name).unlink(missing_ok=True)

    def add(self, key: str, **facts: Any) -> None:
        with self._lock:
            self.rows.setdefault(key, {}).update({k: _finite(v) for k, v in facts.items()})
            partial = self._folder / "results.partial"
            partial.write_text(json.dumps(self.rows, indent=1, sort_keys=True) + "\n")
            partial.replace(self._folder / "results.json")

    def append(self, file: str, title: str, text: str) -> None:
        with self._lock, (self._folder / file).open("a") as stream:
            stream.write(f"== {title}\n{text.rstrip()}\n\n")

    def has_failed(self, key: str) -> bool:
        return "error" in self.rows.get(key, {})

    @contextlib.contextmanager
    def attempt(self, key: str) -> Iterator[None]:
        """Makes a failure within the block that row's error, and goes on after the block."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, BenchError)
            self.add(key, error=(str(error) if expected else repr(error)).partition("\n")[0])
            self.append("log.txt", key, str(error) if expected else traceback.format_exc())
