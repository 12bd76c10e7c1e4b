"""The process that hands one job to Ray as a task, and receives its log and files.

Ray places the task, and starts it again if its node dies. `_ray` reads this process's reports. A
line on standard input stops the job gently; the end of that input stops it at once.
"""

import contextlib
import dataclasses
import json
import logging
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import ray

from skerry._core import Error, version
from skerry._schema import GPU_BACKENDS
from skerry.lab.cluster import _remote
from skerry.lab.cluster._ray import timeout_seconds
from skerry.lab.cluster._shipment import Shipment
from skerry.lab.job._task import Task

RETRIES = 8  # After a node or its worker has died. A command that fails is not tried again
_BOARD_CPUS = 0.25  # The node only talks to the board
_HEAD = {"node:__internal_head__": 0.001}  # Ray's name for the one node that cannot be replaced
_POLL_SECONDS = 0.2
_SHUTDOWN_SECONDS = 2
_CONNECT_TRIES = 3


def main(address: str, request: str) -> None:
    _Driver().run(address, Task(**json.loads(Path(request).read_bytes())), Path(request).parent)


def gpus_for(task: Task, cluster_has_gpu: bool) -> int:
    """How many to reserve. A board's GPU is not the cluster's."""
    command = task.parsed
    backend = "auto" if command.name == "backends" else (command.value("--backend") or "").lower()
    wants_one = backend in GPU_BACKENDS or (backend == "auto" and cluster_has_gpu)
    return int(wants_one and task.device == "local")


def reserve(task: Task, largest: int) -> tuple[Task, float]:
    """The task with its threads set, and the CPUs to reserve. `largest` is the most on a node."""
    command = task.parsed
    if task.device.startswith("ssh:"):
        return task, _BOARD_CPUS
    if command.name in ("inspect", "targets", "backends"):
        return task, 1
    # Ray pins nothing to cores, so a benchmark is undisturbed only if it has the whole node.
    least = max(largest, 1) if command.name == "bench" and task.device == "local" else 1
    threads = int(command.value("--threads") or 0) or least
    command = command.set("--threads", str(threads))
    return dataclasses.replace(task, command=command.words()), max(threads, least)


def _connect(address: str) -> None:
    """A head starts a server for each ray:// client, and now and then that one fails to come up."""
    for tries_left in reversed(range(_CONNECT_TRIES)):
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            return
        except ConnectionAbortedError:
            if tries_left == 0:
                raise
            ray.shutdown()


class _Driver:
    def __init__(self) -> None:
        self._reports = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)  # Ray prints, too
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._nodes: list[dict[str, float]] = []  # The resources of each that is alive
        self._mailbox: Any = None

    def run(self, address: str, task: Task, work: Path) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        ending: dict[str, str | None]
        try:
            shipment = Shipment(task, work)
            _connect(address)
            self._poll_nodes()
            threading.Thread(target=self._keep_polling_nodes, daemon=True).start()
            ending = {"error": self._follow(shipment)}
        except Exception as error:
            is_local = isinstance(error, Error) or getattr(error, "filename", None)
            lines = str(error).strip().splitlines() or [type(error).__name__]
            ending = {"error": str(error)} if is_local else {"lost": " ".join(lines[:6])}
        if "error" in ending:
            with contextlib.suppress(Exception):
                ray.shutdown()  # Frees the job's share of the cluster now
        self._report(**ending)
        os._exit(0)

    def _follow(self, shipment: Shipment) -> str | None:
        """Runs the job to its end. Gives the reason if it failed."""
        gpus = gpus_for(shipment.task, self._largest(gpus=1) > 0)
        task, cpus = reserve(shipment.task, self._largest(gpus))
        ray.cloudpickle.register_pickle_by_value(_remote)
        mailbox = ray.remote(num_cpus=0, resources=_HEAD)(_remote.Mailbox).remote()
        self._mailbox = mailbox
        chunks = [ray.put(chunk) for chunk in shipment.chunks()]
        needs = {"num_cpus": cpus, "num_gpus": gpus}
        function = ray.remote(**needs, max_retries=RETRIES, max_calls=1)(_remote.attempt)
        outcome = function.remote(version(), dataclasses.asdict(task), chunks, mailbox)
        with_gpu = ", and one of its GPUs" * gpus
        self._report(log=f"note: Ray has the job, which needs {cpus:g} of a node's CPUs{with_gpu}")

        last_possible = time.monotonic()
        while True:
            has_ended = bool(ray.wait([outcome], timeout=_POLL_SECONDS)[0])
            lines, files, has_begun = ray.get(mailbox.collect.remote(self._stopping.is_set()))
            shipment.receive(files, lambda text: self._report(log=f"note: {text}"))
            for line in lines:
                self._report(log=line)
            if has_ended:
                return _reason(outcome)
            if self._stopping.is_set() and not has_begun:
                return "the job was stopped"
            if cpus <= self._largest(gpus):
                last_possible = time.monotonic()
            elif time.monotonic() - last_possible > timeout_seconds():
                return _shortfall(cpus, gpus, self._largest(gpus))

    def _largest(self, gpus: int) -> int:
        """The most CPUs on a node that has that many GPUs."""
        sizes = (node.get("CPU", 0) for node in self._nodes if node.get("GPU", 0) >= gpus)
        return int(max(sizes, default=0))

    def _poll_nodes(self) -> None:
        """Lists the nodes, and sends an empty report as a sign that the cluster answers."""
        self._nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._report()

    def _keep_polling_nodes(self) -> None:
        while True:
            time.sleep(1)
            with contextlib.suppress(Exception):
                self._poll_nodes()

    def _listen(self) -> None:
        for _ in sys.stdin:
            self._stopping.set()
        # A head lets a ray:// client's job run on for as long as that client may reconnect.
        threading.Timer(_SHUTDOWN_SECONDS, os._exit, [1]).start()
        with contextlib.suppress(Exception):
            ray.get(self._mailbox.collect.remote(True))
        os._exit(1)

    def _report(self, **report: str | None) -> None:
        with self._lock:
            print(json.dumps(report), file=self._reports)


def _shortfall(cpus: float, gpus: int, largest: int) -> str:
    waited = f"but for {timeout_seconds():g} s no node"
    patience = "or raise SKERRY_RAY_TIMEOUT if the cluster grows by itself"
    if gpus and not largest:
        return (
            f"the job needs a GPU, {waited} has had one; give --backend auto, add a node with a "
            f"GPU (`ray start --num-gpus 1` if Ray does not detect it), {patience}"
        )
    return (
        f"the job needs {cpus:g} CPUs, {waited}{' with a GPU' * gpus} has had more than {largest}; "
        f"lower --threads, add a node, {patience}"
    )


def _reason(outcome: Any) -> str | None:
    try:
        reason: str | None = ray.get(outcome)
    except ray.exceptions.RayTaskError as error:
        return f"unexpected failure on the node: {error.cause!r}"
    except ray.exceptions.RayError as error:
        return f"Ray gave up on the job: {str(error).strip().splitlines()[0]}"
    return reason
