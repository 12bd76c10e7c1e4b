"""The parts of a run. Exports and checks go side by side; then one thing at a time is timed."""

import argparse
import contextlib
import hashlib
import itertools
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import BenchError
from bench.agreement import agreement_db
from bench.gpu.cases import CASES, CHECKED_BATCHES, DRIVERS, PRECISIONS, STANDARD
from bench.gpu.kernel_tests import run_tests
from bench.gpu.processes import Clock, Programs, TorchProcess, cache_variables
from bench.gpu.record import Record

CORES = len(os.sched_getaffinity(0))
# The first one compiles the kernels, and is left out.
TIMED_EPOCHS = 6


def profile_text(layers: list[dict[str, Any]]) -> str:
    """One line for each step of a plan."""
    lines = [f"{'us':>8} {'TFLOP/s':>7} {'GB/s':>5}  operator | kernel | output"]
    for layer in layers:
        ms = layer["ms"]
        rates = [2e-9 * layer["macs"] / ms, 1e-6 * layer["bytes"] / ms] if ms else [0, 0]
        what = f"{layer['op']} | {layer['kernel']} | {'x'.join(map(str, layer['shape']))}"
        if reason := layer["fallback"]:
            what += f" | on the CPU: {reason}"
        lines.append(f"{1e3 * ms:8.1f} {rates[0]:7.1f} {rates[1]:5.0f}  {what}")
    lines.append(f"{1e3 * sum(layer['ms'] for layer in layers):8.1f} in {len(layers)} steps")
    return "\n".join(lines)


class Runner:
    def __init__(self, options: argparse.Namespace, record: Record, work: Path) -> None:
        self.options, self.record, self.work = options, record, work
        self.clock = Clock(options.limit, options.process_limit)
        self.programs = Programs(self.clock, work / "cache")
        self.pytorch = TorchProcess(self.clock)
        self.torch_device = "cpu" if options.rehearse else "cuda"
        self.cases = {name: c.shrunk() if options.rehearse else c for name, c in CASES.items()}
        self.drivers: list[str] = []
        self._drivers_known = threading.Event()
        self._cores = threading.Semaphore(CORES)

    def run(self) -> None:
        parts = self.options.parts
        names = self.options.cases if {"checks", "speed", "pytorch"} & set(parts) else []
        standard = [STANDARD] if {"start", "scaling"} & set(parts) else []
        self._say("Exporting and checking")
        jobs = {"backends": self._probe_and_test}
        if "pytorch" in parts:
            jobs["pytorch"] = self._start_pytorch
        for name in [*names, *standard]:
            jobs[f"case/{name}"] = partial(self._prepare, name, name in names and "checks" in parts)
        self._side_by_side(jobs)

        ready = [name for name in names if not self.record.has_failed(f"case/{name}")]
        # The most wanted figures come first, in case the time runs out.
        for precision in self.options.precisions or PRECISIONS:
            timed = [name for name in ready if precision in self._precisions(name)]
            if timed and {"speed", "pytorch"} & set(parts):
                self._say(f"Timing in {precision}")
            for name in timed:
                if "speed" in parts:
                    self._time_skerry(name, precision)
                if "pytorch" in parts:
                    self._time_pytorch(name, precision)
        self.pytorch.close()
        if "start" in parts:
            self._time_starts()
        if "scaling" in parts:
            self._time_threads()
        self._say("Done")

    def _say(self, text: str) -> None:
        print(f"{self.clock.elapsed():4.0f} s  {text}", flush=True)

    @contextlib.contextmanager
    def _step(self, key: str) -> Iterator[None]:
        """Notes the error of the block, and adds its time to the row's."""
        start = time.monotonic()
        with self.record.attempt(key):
            yield
        spent = self.record.rows.get(key, {}).get("spent_s", 0) + time.monotonic() - start
        self.record.add(key, spent_s=round(spent, 1))

    def _side_by_side(self, jobs: Mapping[str, Callable[[], None]]) -> None:
        def run(key: str) -> None:
            with self._step(key):
                jobs[key]()

        with ThreadPoolExecutor(max(len(jobs), 1)) as pool:
            list(pool.map(run, jobs))

    def _precisions(self, name: str) -> list[str]:
        usual = ["fp32"] if self.cases[name].group == "others" else list(PRECISIONS)
        return list(self.options.precisions or usual)

    def _probe_and_test(self) -> None:
        """A driver that the self-test refuses still gets the kernel tests, which tell why."""
        wanted = self.options.drivers or DRIVERS
        present, self.drivers = list(wanted), list(wanted)
        with self.record.attempt("backends"):
            listed = self.programs.skerry("backends")["backends"]
            self.record.add("backends", listed=listed)
            for driver in wanted:
                entries = [entry for entry in listed if entry["name"] == driver]
                usable = [entry for entry in entries if entry["usable"]]
                best = (usable or entries or [{"device": "", "reason": "it is not listed"}])[0]
                self.record.add(f"driver/{driver}", device=best["device"], reason=best["reason"])
                if best.get("emulated"):
                    self.record.add("run", emulated=True)
                if usable:
                    continue
                self.drivers.remove(driver)
                if best["device"] or self.options.drivers:
                    self.record.add(f"driver/{driver}", error=best["reason"])
                if not best["device"]:
                    present.remove(driver)
            if not present:
                raise BenchError("no driver has a device")
        self._drivers_known.set()
        if "tests" in self.options.parts:
            test = partial(run_tests, self.programs, self.record)
            shards = max(CORES // 2, 1)
            self._side_by_side(
                {f"tests/{d}": partial(test, d, self.options.filter, shards) for d in present}
            )

    def _start_pytorch(self) -> None:
        self.record.add("pytorch", **self.pytorch.call("pytorch.describe", self.torch_device))

    def _prepare(self, name: str, checks: bool) -> None:
        case, folder = self.cases[name], self._folder(name)
        threads = min(CORES, 8 if case.batch > 1 else 2)
        if not (folder / "model.onnx").exists():
            with self._cores, contextlib.closing(TorchProcess(self.clock)) as process:
                process.call("export.export", case, folder, threads)
        if not checks:
            return
        on_cpu = ["--threads", threads]
        reference = None
        with self._cores, self._step(key := f"cpu/{name}"):
            if case.training:
                self.record.add(key, losses=self._train_briefly(name, on_cpu)["losses"])
            else:
                reference = self._output(name, on_cpu)
                expected = np.load(folder / "pytorch.npy")
                self.record.add(key, pytorch_db=agreement_db([reference], [expected]))

        def check(key: str, driver: str, precision: str) -> None:
            flags = ["--backend", driver, "--precision", precision]
            with self._cores:
                if case.training:
                    self._check_training(key, name, flags)
                else:
                    self._check_inference(key, name, flags, reference)

        self._drivers_known.wait()
        jobs: dict[str, Callable[[], None]] = {}
        for precision, driver in itertools.product(self._precisions(name), self.drivers):
            key = f"skerry/{name}/{driver}/{precision}"
            jobs[key] = partial(check, key, driver, precision)
        self._side_by_side(jobs)

    def _folder(self, name: str) -> Path:
        return self.work / (f"{name}.tiny" if self.options.rehearse else name)

    def _model_and_inputs(self, name: str) -> list[str]:
        folder = self._folder(name)
        inputs = [f"{path.stem}={path}" for path in sorted(folder.glob("inputs/*.npy"))]
        return [str(folder / "model.onnx"), *inputs]

    def _output(self, name: str, flags: list[Any]) -> Any:
        with tempfile.TemporaryDirectory(dir=self.work) as scratch:
            self.programs.run("skerry", "run", *self._model_and_inputs(name), *flags, "-o", scratch)
            return np.load(Path(scratch, "output.npy"))

    def _bench(self, name: str, *flags: object, variables: Mapping[str, str] = {}) -> Any:
        arguments = self._model_and_inputs(name)
        return self.programs.skerry("bench", *arguments, *flags, variables=variables)

    def _train(self, name: str, data: str, *flags: object) -> Any:
        """Gives the report, with each epoch's loss and a hash of the trained model."""
        case, folder = self.cases[name], self._folder(name)
        assert case.training
        settings = case.training
        with tempfile.TemporaryDirectory(dir=self.work) as scratch:
            report = self.programs.skerry(
                *("train", folder / "model.onnx", "-o", scratch, *flags),
                *("--data", folder / f"{data}_data.npy", "--truth", folder / f"{data}_truth.npy"),
                *("--batch-size", case.batch, "--loss", settings.loss, "--lr", settings.rate),
                *("--optimizer", settings.optimizer),
                *(["--momentum", settings.momentum] if settings.momentum else []),
            )
            report["hash"] = hashlib.sha256(Path(scratch, "model.onnx").read_bytes()).hexdigest()
        report["losses"] = [epoch["train_loss"] for epoch in report["epochs"]]
        return report

    def _train_briefly(self, name: str, flags: list[Any]) -> Any:
        epochs = -(-self.options.steps // CHECKED_BATCHES)
        return self._train(name, "checked", "--no-shuffle", "--epochs", epochs, *flags)

    def _note_placement(self, key: str, report: dict[str, Any]) -> None:
        facts = ("backend", "precision", "gpu_mac_share")
        self.record.add(key, **{fact: report[fact] for fact in facts})

    def _check_inference(self, key: str, name: str, flags: list[str], reference: Any) -> None:
        output = self._output(name, flags)
        expected = np.load(self._folder(name) / "pytorch.npy")
        self.record.add(key, pytorch_db=agreement_db([output], [expected]))
        if reference is not None:
            self.record.add(key, cpu_db=agreement_db([output], [reference]))
        if "speed" not in self.options.parts:
            self._note_placement(key, self._bench(name, *flags, "--runs", 1))

    def _check_training(self, key: str, name: str, flags: list[str]) -> None:
        first = self._train_briefly(name, flags)
        self.record.add(key, losses=first["losses"])
        self._note_placement(key, first)
        self.record.add(key, repeatable=self._train_briefly(name, flags)["hash"] == first["hash"])

    def _time_skerry(self, name: str, precision: str) -> None:
        timer = self._time_training if self.cases[name].training else self._time_inference
        for driver in self.drivers:
            key = f"skerry/{name}/{driver}/{precision}"
            if not self.record.has_failed(key):  # Or a hang would cost its time limit again
                with self._step(key):
                    timer(key, name, ["--backend", driver, "--precision", precision])

    def _time_inference(self, key: str, name: str, flags: list[str]) -> None:
        is_layer = self.cases[name].group == "layers"
        profile = ["--profile"] if self.options.profile or is_layer else []
        report = self._bench(name, *flags, "--seconds", self.options.seconds, *profile)
        latency = report["latency_ms"]
        self.record.add(key, ms=latency["median"], latency_ms=latency, runs=report["runs"])
        self._note_placement(key, report)
        if self.options.profile:
            self.record.append("profiles.txt", key, profile_text(report["profile"]["layers"]))
        if is_layer:
            steps = [step for step in report["profile"]["layers"] if step["macs"]]
            macs = sum(step["macs"] for step in steps)
            self.record.add(key, resident_ms=sum(step["ms"] for step in steps), macs=macs)

    def _time_training(self, key: str, name: str, flags: list[str]) -> None:
        settings = self.cases[name].training
        assert settings
        report = self._train(name, "timed", *flags, "--epochs", TIMED_EPOCHS)
        steps_ms = [1e3 * epoch["train_seconds"] / settings.batches for epoch in report["epochs"]]
        self.record.add(key, ms=statistics.median(steps_ms[1:]), epochs_ms=steps_ms)
        self._note_placement(key, report)
        if self.options.profile:
            with self.record.attempt(f"profile/{key}"):
                report = self._train(name, "checked", *flags, "--epochs", 4, "--profile")
                self.record.append("profiles.txt", key, profile_text(report["profile"]["layers"]))

    def _time_pytorch(self, name: str, precision: str) -> None:
        case = self.cases[name]
        precisions = [precision, "default"] if precision == "fp32" else [precision]
        layouts = ["contiguous", "channels_last"] if case.has_images else ["contiguous"]
        modes = ["eager", "graphs"] if self.torch_device == "cuda" else ["eager"]
        for chosen, layout, mode in itertools.product(precisions, layouts, modes):
            with self._step(key := f"pytorch/{name}/{chosen}/{mode}/{layout}"):
                facts = self.pytorch.call(
                    *("pytorch.measure", case, self._folder(name), self.options.seconds),
                    device=self.torch_device,
                    precision=chosen,
                    graphs=mode == "graphs",
                    channels_last=layout == "channels_last",
                )
                self.record.add(key, **facts)

    def _time_starts(self) -> None:
        self._say("Timing starts")
        for driver in self.drivers:
            with tempfile.TemporaryDirectory(dir=self.work) as cache:
                variables = cache_variables(Path(cache))
                for state in ("cold", "warm"):
                    with self._step(key := f"start/{driver}/{state}"):
                        flags = ["--backend", driver, "--runs", 1]
                        report = self._bench(STANDARD, *flags, variables=variables)
                        times = {name: report[name] for name in ("load_ms", "first_run_ms")}
                        times["open_ms"] = report["gpu"]["open_ms"]
                        self.record.add(key, ms=sum(times.values()), **times)

    def _time_threads(self) -> None:
        self._say("Timing the CPU")
        for threads in (count for count in (1, 2, 4, 8, 16) if count <= CORES):
            with self._step(key := f"threads/{threads}"):
                flags = ["--threads", threads, "--seconds", 2 * self.options.seconds]
                self.record.add(key, ms=self._bench(STANDARD, *flags)["latency_ms"]["median"])
