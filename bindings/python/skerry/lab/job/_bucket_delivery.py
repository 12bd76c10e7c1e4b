"""Copies a job's files to a bucket, where nothing can change several files at once.

So the earlier job's files go first, and `result.json` comes last: a URL never holds the results of
two jobs, and holds all of one once it has that file. The log lists the SHA-256 of each, which
shows the next job whether a user has changed one.
"""

import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from skerry._core import Error
from skerry._folders import files_in
from skerry._messages import Log, printable
from skerry.lab.buckets import _buckets
from skerry.lab.job import _inputs
from skerry.lab.job._delivery import is_a_jobs_log
from skerry.lab.job._outputs import COMPILED, LOG, PLAN, RESULT, TRAINING_FILES

_STORED = re.compile(r"^note: storing (.+), of SHA-256 (\w{64})$", re.MULTILINE)


def check(url: str, files: Mapping[str, Path | None], expendable: Collection[str]) -> list[str]:
    """Raises if `files` would replace a user's file. Gives the earlier job's files to remove."""
    log = (_buckets.read(url, LOG) or b"").decode(errors="replace")
    stored, there = dict(_STORED.findall(log)), _buckets.existing(url, files)

    def is_a_jobs(name: str) -> bool:
        if name in TRAINING_FILES and name not in stored and "checkpoint" in expendable:
            return True  # Part of the run to resume, which the user may have uploaded
        # Skerry 0.1 listed no checksums.
        if name in (LOG, RESULT) or not stored:
            return is_a_jobs_log(log)
        return stored.get(printable(name)) == _sha256(url, name)

    for name in there:
        if name in expendable or is_a_jobs(name):
            continue
        if (source := files[name]) is None or _inputs.sha256(source) != _sha256(url, name):
            raise Error(
                f"'{url.rstrip('/')}/{name}' is not from an earlier job, or was changed since, and "
                "would be lost; move it, or give another URL"
            )
    rest = _buckets.existing(url, (n for n in stored if n not in files and _is_part(n, files)))
    return [*there, *filter(is_a_jobs, rest)]


def deliver(
    folder: Path, url: str, expendable: Collection[str], spared: Collection[str], log: Log
) -> None:
    """Files of the names `expendable` are replaced or removed, whoever made them."""
    files = files_in(folder)
    outdated = {*check(url, files, expendable), *expendable, RESULT} - {"checkpoint", LOG}
    for name in sorted(files.keys() - {LOG, RESULT}):
        log(f"note: storing {name}, of SHA-256 {_inputs.sha256(files[name])}")
    base = url.rstrip("/")
    gone = sorted(outdated, key=lambda name: name != RESULT)
    _buckets.remove(url, [name for name in gone if f"{base}/{name}" not in spared])
    # Weights precede the file that names them.
    for name in sorted(files, key=lambda n: (n != LOG, n == RESULT, not n.endswith(".data"), n)):
        _buckets.upload(files[name], f"{base}/{name}")


def _is_part(name: str, names: Collection[str]) -> bool:
    """Whether an earlier job's file could be mistaken for a part of the result that has `names`."""

    def output_of(name: str) -> str:
        return re.sub(r"(\.\d+){0,2}\.npy$", "", name)

    if name.endswith(".npy"):
        return output_of(name) in map(output_of, names)
    if PLAN in names:
        return COMPILED.fullmatch(name.partition("/")[0]) is not None
    return "checkpoint" in names and name in TRAINING_FILES


def _sha256(url: str, name: str) -> str:
    with tempfile.TemporaryDirectory(prefix="skerry-") as scratch:
        _buckets.download(f"{url.rstrip('/')}/{name}", copy := Path(scratch, "copy"))
        return _inputs.sha256(copy)
