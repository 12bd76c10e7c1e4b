"""An engine in a process of its own, which runs when asked and is quiet in between."""

import contextlib
import multiprocessing
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import BenchError
from bench.cases import Case
from bench.engines import Engine

MIN_RUNS = 3

# A process is quiet once it uses under this share of a core for a whole window.
QUIET_SHARE = 0.02
QUIET_WINDOW_SECONDS = 0.02
QUIET_TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True)
class Turn:
    times_ms: list[float]
    outputs: list[NDArray[Any]]


class Worker:
    """Every call returns only when the engine's threads have stopped spinning."""

    def __init__(self, engine: type[Engine], case: Case, threads: int) -> None:
        self._name = engine.name
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, engine, case, threads), daemon=True
        )
        self._process.start()
        far_end.close()
        self.version: str = self._receive()

    def take_turn(self, seconds: float) -> Turn:
        self._pipe.send(seconds)
        turn: Turn = self._receive()
        return turn

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _receive(self) -> Any:
        try:
            reply = self._pipe.recv()
        except EOFError:
            self._process.join()
            reply = BenchError(f"its process ended with status {self._process.exitcode}")
        if isinstance(reply, BenchError):
            self.close()
            raise BenchError(f"{self._name} failed: {reply}")
        return reply


def _serve(pipe: Connection, engine_type: type[Engine], case: Case, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends this process.
    try:
        engine = engine_type(case, threads)
        reply: str | Turn = engine.version
        while True:
            _wait_until_quiet()
            pipe.send(reply)
            reply = _take_turn(engine, pipe.recv())
    except (EOFError, BrokenPipeError):
        pass  # The parent has gone.
    except Exception as error:
        pipe.send(BenchError(str(error) or repr(error)))


def _take_turn(engine: Engine, seconds: float) -> Turn:
    # Untimed, because the engine before this one has taken over the caches.
    outputs = engine.run()
    times_ms: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times_ms) < MIN_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        outputs = engine.run()
        times_ms.append(1e3 * (time.perf_counter() - start))
    return Turn(times_ms, [np.asarray(output) for output in outputs])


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
