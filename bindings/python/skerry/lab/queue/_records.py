"""The database of jobs, which many processes share."""

import contextlib
import dataclasses
import datetime
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skerry._errors import Error, as_error

STATES = ("queued", "running", "done", "failed", "cancelled")
ACTIVE = "state IN ('queued', 'running')"

# Each step takes the schema from one version to the next. Add steps, and never change one.
MIGRATIONS = (
    (
        """CREATE TABLE jobs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            state TEXT NOT NULL DEFAULT 'queued',
            queue TEXT NOT NULL,  -- The machine or the cluster that it waits for
            request TEXT NOT NULL,  -- JSON: the task, and what else was known when it was submitted
            environment TEXT,  -- The path of its environment, until it ends
            cancelling INTEGER NOT NULL DEFAULT 0,
            starts INTEGER NOT NULL DEFAULT 0,
            submitted TEXT NOT NULL,
            started TEXT,
            ended TEXT,
            error TEXT)""",
        "CREATE INDEX jobs_by_state ON jobs (state, queue, id)",
    ),
)


@dataclasses.dataclass(frozen=True)
class Job:
    """A job as it stood when it was asked for. Times are ISO 8601, in UTC."""

    id: int
    state: str  # queued, running, done, failed or cancelled
    name: str | None
    command: list[str]
    device: str
    ray: str | None
    output: str | None
    folder: str  # The working folder
    inputs: dict[str, str]  # The hash of each
    version: str  # Skerry's
    submitted: str
    started: str | None
    ended: str | None
    error: str | None  # Why it failed


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


class Records:
    """Each use has a connection of its own, so threads and forks may share this."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "jobs.db"

    def work(self, id: int) -> Path:
        return self.folder / "jobs" / str(id)

    def create(self) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if not self.file.exists():  # Closing a file would drop this process's locks on it
            sqlite3.connect(self.file).close()

    def select(self, query: str, *values: object) -> list[sqlite3.Row]:
        if not self.file.exists():
            return []
        with self._connection() as database:
            return database.execute(query, values).fetchall()

    def update(self, query: str, *values: object) -> bool:
        """Whether any row was changed."""
        with self.transaction() as database:
            return database.execute(query, values).rowcount > 0

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.commit()

    def row(self, id: int) -> sqlite3.Row:
        is_id = isinstance(id, int) and not isinstance(id, bool) and 0 < id < 1 << 63
        rows = self.select("SELECT * FROM jobs WHERE id = ?", id) if is_id else []
        if not rows:
            raise Error(f"there is no job {id!r} in '{self.folder}'; `skerry lab list` lists them")
        return rows[0]

    def is_idle(self) -> bool:
        return not self.select(f"SELECT 1 FROM jobs WHERE {ACTIVE} LIMIT 1")

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        # SQLite's default journal, unlike its write-ahead log, also works in a home on NFS.
        address = f"{self.file.as_uri()}?mode=rw"
        problem = f"cannot use the jobs in '{self.file}' (SKERRY_HOME moves them)"
        with as_error(problem, sqlite3.Error):
            database = sqlite3.connect(address, timeout=120, isolation_level=None, uri=True)
            with contextlib.closing(database):
                database.row_factory = sqlite3.Row
                if self._version(database) < len(MIGRATIONS):
                    self._migrate(database)
                yield database

    def _version(self, database: sqlite3.Connection) -> int:
        version: int = database.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise Error(f"'{self.file}' is from a newer Skerry; use that, or another SKERRY_HOME")
        return version

    def _migrate(self, database: sqlite3.Connection) -> None:
        database.execute("BEGIN IMMEDIATE")
        version = self._version(database)  # Another process may have been first
        for statement in (statement for step in MIGRATIONS[version:] for statement in step):
            database.execute(statement)
        if version == 0:  # The files of a deleted database's jobs must not pass for new ones'
            names = (path.name for path in self.folder.glob("jobs/*"))
            last = max(map(int, filter(str.isdecimal, names)), default=0)
            database.execute("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", [last])
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        database.commit()


def request_of(row: sqlite3.Row) -> dict[str, Any]:
    return dict(json.loads(row["request"]))


def job_of(row: sqlite3.Row) -> Job:
    request = request_of(row)
    return Job(
        **{key: row[key] for key in ("id", "state", "submitted", "started", "ended", "error")},
        **{key: request[key] for key in ("name", "command", "device", "ray", "version")},
        **{key: request["task"][key] for key in ("output", "folder", "inputs")},
    )
