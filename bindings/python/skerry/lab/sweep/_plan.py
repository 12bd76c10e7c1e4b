"""Turns a sweep into rows, and each row into steps. Equal steps are one step."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass, field
from pathlib import Path

from skerry import _core
from skerry._checks import path_bytes
from skerry._core import Error
from skerry._schema import GPU_BACKENDS, as_flags, sweep_keys
from skerry.lab.sweep._file import BITS, NO_TARGET, ROUNDED, Flags, Input, Model, Sweep, Value

AS_GIVEN = "as given"
MOST_ROWS = 10_000
BORROWED_SAMPLES = 500
_IN_SEVERAL_SECTIONS = ("backend", "precision")


@dataclass(frozen=True)
class Step:
    """A command, whose model is a file or what another step makes."""

    verb: str
    model: "Input | Step"
    files: tuple[tuple[str, Input], ...]  # Each with its flag
    flags: tuple[str, ...]
    device: str
    label: str = field(compare=False)


@dataclass(frozen=True)
class Row:
    model: str
    precision: str
    target: str
    device: str
    settings: Flags  # Those that vary in the sweep
    steps: dict[str, Step]  # By their verbs, in the order of running


class Plan:
    """`addresses` gives each device's address, so that a name for QEMU counts as QEMU."""

    def __init__(self, sweep: Sweep, addresses: Mapping[str, str]) -> None:
        self._sweep, self._addresses = sweep, addresses
        self.notes: list[str] = []
        axes: list[Sized] = [sweep.models, sweep.precisions, sweep.targets, sweep.devices]
        axes += [values for table in sweep.settings.values() for values in table.values()]
        if (count := math.prod(map(len, axes))) > MOST_ROWS:
            raise Error(f"the sweep has {count:,} combinations; split it, to {MOST_ROWS:,} at most")
        self._varied = {
            key for table in sweep.settings.values() for key in table if len(table[key]) > 1
        }
        self._used: set[str] = set()
        rows = (row for model in sweep.models for row in self._rows(model))
        distinct = {(row.model, row.device, *row.steps.values()): row for row in rows}
        self.rows = list(distinct.values())
        if not self.rows:
            raise Error(f"no combination of the sweep can run. {' '.join(self.notes)}")
        for key in (key for table in sweep.settings.values() for key in table):
            if key not in self._used:
                self._note(f"The setting {key} applies to no row.")

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _rows(self, model: Model) -> Iterator[Row]:
        sweep = self._sweep
        precisions = sweep.precisions
        if _is_quantized(model):
            self._note(f"{model.name} is quantized already, so it runs as given.")
            precisions = [AS_GIVEN]
        choices = [_product(table) for table in sweep.settings.values()]
        for train, precision, target, device in itertools.product(
            choices[0], precisions, sweep.targets, sweep.devices
        ):
            if reason := _nonsense(precision, target, self._addresses[device]):
                self._note(f"Left out: {reason}.")
                continue
            for rest in itertools.product(*choices[1:]):
                if reason := _mismatch(precision, str(rest[-1].get("backend", "cpu")).lower()):
                    self._note(f"Left out: {reason}.")
                    continue
                yield self._row(model, precision, target, device, train, *rest)

    def _row(self, model: Model, precision: str, target: str, device: str, *sections: Flags) -> Row:
        address = self._addresses[device]
        train, quantize, compile_, bench = _applicable(precision, target, *sections)
        steps: dict[str, Step] = {}
        varied: Flags = {}
        words = [model.name]
        source: Input | Step = model.file

        def add(
            verb: str, files: Mapping[str, list[Input]], own: Flags, more: list[str], on: str
        ) -> Step:
            self._used |= own.keys()
            shown = {_shown_key(verb, key): own[key] for key in own if key in self._varied}
            varied.update(shown)
            words.extend(f"{key}={value_text(value)}" for key, value in shown.items())
            label = f"{verb} {' '.join(words)}" + (f" on {on}" if on != "local" else "")
            paths = tuple((f"--{flag}", path) for flag in files for path in files[flag])
            steps[verb] = Step(verb, source, paths, (*as_flags(own), *more), on, label)
            return steps[verb]

        reading = [*model.pixels, *model.shapes]
        if training := self._sweep.training:
            files = _pick(model.files, "labels") | training.files
            axis = as_flags({k: v for k, v in model.scoring.items() if k == "class_axis"})
            source = add("train", files, train, [*reading, *axis], training.device)
        words.append(precision)
        bits = [f"--bits={BITS[precision]}"] if precision in BITS else []
        samples = self._samples(model, quantize) if bits else {}
        if target != NO_TARGET:
            words.append(f"for {target}")
            more = [f"--target={target}", *bits, *["--float"] * (precision == "fp32"), *reading]
            source = add("compile", samples, quantize | compile_, more, "local")
        elif bits:
            source = add("quantize", samples, quantize, [*bits, *reading], "local")

        running = [f"--precision={precision}"] * (precision in ROUNDED)
        running += model.shapes if target == NO_TARGET else []
        if _has_truth(model):
            # The emulation gives the chip's bits, far faster than QEMU.
            on = device if target == NO_TARGET else "local"
            files = _pick(model.files, "data", "truth", "labels")
            backend = as_flags({key: bench[key] for key in bench if key == "backend"})
            add(
                "eval", files, {}, [*backend, *running, *model.pixels, *as_flags(model.scoring)], on
            )
        else:
            self._note(f"{model.name} has no data with a truth, so its accuracy is not measured.")
        if target == NO_TARGET or address == "qemu":
            add("bench", {}, bench, running, device)
        elif not _core.target(target)["has_cost_model"]:
            counts = "; the device qemu counts instructions" if _has_qemu(target) else ""
            self._note(f"An emulation's time says nothing of {target}, so none is given{counts}.")
        return Row(model.name, precision, target, device, varied, steps)

    def _samples(self, model: Model, quantize: Flags) -> dict[str, list[Input]]:
        """The files that calibrate. Without samples of its own, this caps them in `quantize`."""
        if "samples_truth" in model.files:
            truth = {"truth": model.files["samples_truth"]}
            return _pick(model.files, "samples", "labels") | truth
        if "samples" in model.files:
            return _pick(model.files, "samples")
        if training := self._sweep.training:
            samples = training.files["data"]
        elif samples := model.files.get("data", []):
            self._note(
                "Without samples, the data both calibrates and judges, which may flatter accuracy."
            )
        else:
            raise Error(
                f'quantizing {model.name} needs inputs; add a line such as samples = "x.npy"'
            )
        quantize.setdefault("max_samples", BORROWED_SAMPLES)
        return {"samples": samples}


def value_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _product(table: Mapping[str, list[Value]]) -> list[Flags]:
    return [dict(zip(table, values, strict=True)) for values in itertools.product(*table.values())]


def _pick(files: Mapping[str, list[Input]], *keys: str) -> dict[str, list[Input]]:
    return {key: files[key] for key in keys if key in files}


def _has_qemu(target: str) -> bool:
    return target != NO_TARGET and _core.target(target)["has_qemu"]


def _is_quantized(model: Model) -> bool:
    try:
        return _core.identify(path_bytes(model.file.place, "a model"), True)[1]
    except Error:
        return False  # Training artifacts, or a broken model, whose rows will say so


def _has_truth(model: Model) -> bool:
    folders = [Path(data.place) for data in model.files.get("data", [])]
    has_classes = any(next(folder.glob("[!.]*/"), None) for folder in folders)
    return "truth" in model.files or has_classes


def _nonsense(precision: str, target: str, address: str) -> str | None:
    if address == "qemu" and not _has_qemu(target):
        return "QEMU with anything but a Cortex-M target, since it runs nothing else"
    if target == NO_TARGET:
        return None
    if address.startswith("ssh:"):
        return f"{target} on boards, which would only emulate it"
    if precision in ROUNDED:
        return f"{precision} for {target}, which lacks it"
    widths = _core.target(target)["bits"]
    if precision != AS_GIVEN and {"fp32": 32, "int8": 8}.get(precision, 16) not in widths:
        return f"{precision} for {target}, which computes in {' or '.join(map(str, widths))} bits"
    return None


def _mismatch(precision: str, backend: str) -> str | None:
    if precision == "bf16" and backend in GPU_BACKENDS:
        return "bf16 on a GPU, since it is for the CPU"
    if precision in ("fp16", "tf32") and backend == "cpu":
        return f'{precision} on the CPU; for a GPU, give [bench] the line backend = "gpu"'
    return None


def _shown_key(verb: str, key: str) -> str:
    return f"{verb}_{key}" if key in _IN_SEVERAL_SECTIONS and verb != "bench" else key


def _applicable(precision: str, target: str, *sections: Flags) -> list[Flags]:
    """Copies of the sections, without the settings that mean nothing to this row."""
    train, quantize, _, bench = sections
    drop: list[str] = []
    if train.get("optimizer") != "sgd":
        drop += ["momentum"]
    if precision not in BITS:
        drop += quantize
    if precision != "mixed":
        drop += ["min_snr", "max_accuracy_loss"]
    if target != NO_TARGET:
        drop += quantize.keys() - sweep_keys("compile").keys()  # The target decides these
        drop += bench if _core.target(target)["max_subgraphs"] else [*bench, "max_subgraphs"]
    return [{key: table[key] for key in table if key not in drop} for table in sections]
