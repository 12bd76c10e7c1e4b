"""Runs Skerry's programs and PyTorch in processes of their own, each within a time limit."""

import importlib
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from bench import BenchError

BUNDLE = Path(__file__).resolve().parents[2]


class Clock:
    def __init__(self, whole: float, each: float) -> None:
        self._start, self._whole, self._each = time.monotonic(), whole, each

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def allowance(self) -> float:
        """The seconds that a process may take if it starts now."""
        if (left := self._whole - self.elapsed()) < 1:
            raise BenchError("not run, since the time of --limit is over")
        return min(left, self._each)


class ProgramError(BenchError):
    """The first line says how the program ended, and `output` is all that it printed."""

    def __init__(self, reason: str, command: list[str], output: str) -> None:
        super().__init__(f"{reason}\n$ {shlex.join(command)[:500]}\n{output[-4000:]}")
        self.reason, self.output = reason, output


def cache_variables(folder: Path) -> dict[str, str]:
    """Sends Skerry's cache of kernels to `folder`, and the drivers' caches too."""
    folder.mkdir(parents=True, exist_ok=True)
    names = ("XDG_CACHE_HOME", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH")
    return dict.fromkeys(names, str(folder))


class Programs:
    """Those of the bundle."""

    def __init__(self, clock: Clock, cache: Path) -> None:
        # PyTorch's packages bring NVRTC, but put it where no loader looks.
        nvrtc = [file for path in sys.path for file in Path(path).glob("nvidia/*/lib/libnvrtc.so*")]
        folders = [BUNDLE / "lib", *(file.parent for file in nvrtc[:1])]
        paths = [*map(str, folders), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        self._environment = os.environ | cache_variables(cache)
        self._environment["LD_LIBRARY_PATH"] = os.pathsep.join(paths)
        self._clock = clock

    def run(self, name: str, *arguments: object, variables: Mapping[str, str] = {}) -> str:
        """Gives what it wrote to its standard output."""
        command = [str(BUNDLE / "bin" / name), *map(str, arguments)]
        limit = self._clock.allowance()
        try:
            done = subprocess.run(
                command,
                env={**self._environment, **variables},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=limit,
            )
        except subprocess.TimeoutExpired as late:
            output = ((late.stdout or b"") + (late.stderr or b"")).decode(errors="replace")
            raise ProgramError(f"stopped after {limit:.0f} s", command, output) from None
        output, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
        if done.returncode != 0:
            stated = [line for line in errors.splitlines() if line.startswith("error: ")]
            reason = stated[0] if stated else f"ended with status {done.returncode}"
            raise ProgramError(reason.removeprefix("error: "), command, output + errors)
        return output

    def skerry(self, *arguments: object, variables: Mapping[str, str] = {}) -> Any:
        return json.loads(self.run("skerry", *arguments, "--json", variables=variables))


def _serve(connection: Connection) -> None:
    while True:
        name, arguments, keywords = connection.recv()
        try:
            module, function = name.split(".")
            work = getattr(importlib.import_module(f"bench.gpu.{module}"), function)
            connection.send((work(*arguments, **keywords), None))
        except Exception as error:
            connection.send((None, f"{type(error).__name__}: {error}\n{traceback.format_exc()}"))


class TorchProcess:
    """Calls this package's functions in a process that has PyTorch.

    A failure can spoil a CUDA context for good, so the call after one gets a new process.
    """

    # PyTorch takes seconds to import, so all such processes are forks of one that has done that.
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload(["torch"])

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._process: BaseProcess | None = None

    def call(self, function: str, *arguments: object, **keywords: object) -> Any:
        limit = self._clock.allowance()
        if not self._process:
            self._connection, theirs = self._context.Pipe()
            process = self._context.Process(target=_serve, args=(theirs,), daemon=True)
            process.start()
            theirs.close()
            self._process = process
        result, error = None, f"PyTorch was stopped after {limit:.0f} s"
        try:
            self._connection.send((function, arguments, keywords))
            if self._connection.poll(limit):
                result, error = self._connection.recv()
        except (EOFError, OSError):
            error = "PyTorch's process died"
        if error:
            self.close()
            raise BenchError(error)
        return result

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join(10)
            self._process = None
