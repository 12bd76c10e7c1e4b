"""Runs a job on a Ray cluster.

Ray's client takes over signals, and hangs or ends its process when the cluster dies. So it lives in
a child, `_driver`, which reports here in lines of JSON, at least once a second.
"""

import contextlib
import dataclasses
import importlib.util
import json
import os
import re
import select
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skerry._errors import Error, UsageError
from skerry._messages import Log
from skerry.lab.base._background import installation, last_error_line, python_command
from skerry.lab.job._process import STOP_SECONDS
from skerry.lab.job._task import Task

_ADDRESS = re.compile(r"(?P<client>ray://)?(?P<host>[\w.-]+|\[[\w:]+\])(:(?P<port>\d{1,5}))?")
_CLIENT_PORT = 10001
_CONNECT_SECONDS = 10


def check(address: str) -> None:
    """Checks the address and the installation, without contacting the cluster."""
    _endpoint(address)
    timeout_seconds()
    if importlib.util.find_spec("ray") is None:
        raise Error("--ray needs a package that is missing: pip install 'skerry[ray]'")


def timeout_seconds() -> float:
    """Seconds to wait for a silent cluster, or for a node that can run the job to join."""
    text = os.environ.get("SKERRY_RAY_TIMEOUT") or "120"
    if not re.fullmatch(r"[1-9]\d{0,6}", text):
        raise UsageError(f"SKERRY_RAY_TIMEOUT needs a whole number of seconds, but is '{text}'")
    return float(text)


def execute(address: str, task: Task, work: Path, log: Log) -> None:
    """Does what `_execute.execute` does, on a node of the cluster."""
    check(address)
    _require_listener(address)
    request, errors = work / "ray.json", work / "ray.log"
    request.write_text(json.dumps(dataclasses.asdict(task)))
    module = "skerry.lab.cluster._driver"
    command = python_command(installation(), module, address, request.absolute())
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    # Ray Client has its own timeout for a silent head, which is 30 seconds by default.
    environment = os.environ | {"RAY_CLIENT_RECONNECT_GRACE_PERIOD": f"{timeout_seconds():.0f}"}
    with (
        errors.open("wb") as file,
        subprocess.Popen(
            command, cwd="/", env=environment, stderr=file, start_new_session=True, **pipes
        ) as driver,
    ):
        reports = _Reports(driver, log)
        try:
            last = reports.last(silence=timeout_seconds())
        except KeyboardInterrupt:
            if reports.is_connected:
                with contextlib.suppress(OSError):
                    assert driver.stdin is not None
                    driver.stdin.write(b"stop\n")
                    reports.last(silence=STOP_SECONDS, most=2 * STOP_SECONDS)
            raise
        finally:
            driver.kill()
    if last is None:
        silence = f"no answer in {timeout_seconds():g} s"
        last = {"lost": silence if reports.is_silent else last_error_line(errors)}
    if "lost" in last and reports.is_connected:
        raise Error(f"lost the Ray cluster at {address}: {last['lost']}; check its head")
    if "lost" in last:
        raise _unreachable(address, last["lost"])
    if last["error"] is not None:
        raise Error(last["error"])


class _Reports:
    def __init__(self, driver: subprocess.Popen[bytes], log: Log) -> None:
        assert driver.stdout is not None
        self._pipe, self._log, self._rest = driver.stdout, log, b""
        self.is_connected = self.is_silent = False

    def last(self, silence: float, most: float = float("inf")) -> dict[str, Any] | None:
        """Logs the reports up to the one that ends the job. None if that does not come."""
        for line in self._lines(silence, time.monotonic() + most):
            report: dict[str, Any] = json.loads(line)
            if "error" in report or "lost" in report:
                return report
            self.is_connected = True
            if "log" in report:
                self._log(report["log"])
        return None

    def _lines(self, silence: float, deadline: float) -> Iterator[bytes]:
        while time.monotonic() < deadline:
            while b"\n" in self._rest:
                line, _, self._rest = self._rest.partition(b"\n")
                yield line
            self.is_silent = not select.select([self._pipe], [], [], silence)[0]
            if self.is_silent or not (more := self._pipe.read(1 << 16)):
                return
            self._rest += more


def _endpoint(address: str) -> tuple[str, int] | None:
    if address == "auto":
        return None
    parts = _ADDRESS.fullmatch(address)
    port = int(parts["port"] or (_CLIENT_PORT if parts["client"] else 0)) if parts else 0
    if not parts or not 0 < port < 1 << 16:
        raise UsageError(f"--ray needs ray://HOST[:PORT], HOST:PORT or auto, but got '{address}'")
    return parts["host"].strip("[]"), port


def _require_listener(address: str) -> None:
    """Fails quickly if nothing listens at the address. Ray itself would try for minutes."""
    if endpoint := _endpoint(address):
        try:
            socket.create_connection(endpoint, _CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise _unreachable(address, str(error)) from None


def _unreachable(address: str, cause: str) -> Error:
    return Error(
        f"cannot reach the Ray cluster at {address}: {cause}. Check that its head runs; from a "
        f"machine that is not one of its nodes, give ray://HEAD:{_CLIENT_PORT}"
    )
