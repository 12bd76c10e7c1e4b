"""An engine in a process of its own, which runs when asked and is quiet in between."""

import contextlib
import gc
import importlib
import multiprocessing
import os
import re
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np

from bench import BenchError
from bench.engine import Case, Engine, Outputs

# A process is quiet once it uses under this share of a core for a whole window.
QUIET_SHARE = 0.02
QUIET_WINDOW_SECONDS = 0.02
QUIET_TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True)
class Loaded:
    """A model has been loaded and run once."""

    version: str
    outputs: Outputs
    time_ms: float
    # Of the whole process so far, imports included.
    peak_megabytes: float


@dataclass(frozen=True)
class Turn:
    times_ms: list[float]
    outputs: Outputs


class Worker:
    """Holds one model at a time. Every call returns only when the engine has stopped spinning.

    The process starts with the first model. A failure ends it, and the next model starts another.
    """

    def __init__(self, engine: type[Engine], threads: int, isa: str | None = None) -> None:
        self.engine = engine
        self._threads = threads
        self._environment = dict(engine.isa_caps.get(isa or "", {}))
        self._process: BaseProcess | None = None

    def load(self, case: Case) -> Loaded:
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            arguments = (far_end, self.engine, self._threads, self._environment)
            self._process = context.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()
            far_end.close()
        loaded: Loaded = self._ask(case)
        return loaded

    def take_turn(self, seconds: float) -> Turn:
        turn: Turn = self._ask(seconds)
        return turn

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None

    def _ask(self, request: Case | float) -> Any:
        assert self._process is not None
        try:
            self._pipe.send(request)
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            reply = BenchError(f"its process ended with status {self._process.exitcode}")
        if isinstance(reply, BenchError):
            self.close()
            raise reply
        return reply


def _serve(
    pipe: Connection, engine_type: type[Engine], threads: int, environment: dict[str, str]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends this process.
    os.dup2(2, 1)  # What a library prints must not end up inside a table.
    os.environ.update(environment)
    engine: Engine | None = None
    reply: Loaded | Turn
    try:
        while True:
            request = pipe.recv()
            if isinstance(request, Case):
                engine = None
                gc.collect()
                engine, reply = _load(engine_type, request, threads)
            else:
                assert engine is not None
                reply = _take_turn(engine, request)
            _wait_until_quiet()
            pipe.send(reply)
    except (EOFError, BrokenPipeError):
        pass  # The parent has gone.
    except Exception as error:
        pipe.send(BenchError(str(error) or repr(error)))


def _load(engine_type: type[Engine], case: Case, threads: int) -> tuple[Engine, Loaded]:
    importlib.import_module(engine_type.module)
    start = time.perf_counter()
    engine = engine_type(case, threads)
    engine.run()
    time_ms = 1e3 * (time.perf_counter() - start)
    peak = peak_megabytes()
    return engine, Loaded(engine.version, _outputs(engine), time_ms, peak)


def peak_megabytes() -> float:
    """Of this process. Not from getrusage, whose peak starts from that of the parent."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def _take_turn(engine: Engine, seconds: float) -> Turn:
    run = engine.run
    run()  # Untimed, because the engine before this one has taken over the caches.
    times_ms: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times_ms or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times_ms.append(1e3 * (time.perf_counter() - start))
    return Turn(times_ms, _outputs(engine))


def _outputs(engine: Engine) -> Outputs:
    return [np.asarray(output) for output in engine.outputs()]


def _wait_until_quiet() -> None:
    deadline = time.monotonic() + QUIET_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(QUIET_WINDOW_SECONDS)
        used = time.process_time() - before
        if used < QUIET_SHARE * QUIET_WINDOW_SECONDS and _runnable_threads() <= 1:
            return
    raise BenchError("it keeps using the CPU while idle, which would slow the other engines")


def _runnable_threads() -> int:
    """Counts the caller, and any spinning thread, even one that has been kept off the CPU."""
    count = 0
    for status in Path("/proc/self/task").glob("*/status"):
        with contextlib.suppress(OSError):  # The thread has ended.
            count += "State:\tR" in status.read_text()
    return count
