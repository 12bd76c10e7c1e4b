"""A model that was compiled for an accelerator: its runs, its figures and its layer dumps."""

import json
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skerry import _core
from skerry._checks import model_source
from skerry._errors import Error, as_error
from skerry._folders import Folder
from skerry.compat.ort._providers import COMPILING
from skerry.compat.tidl import _contradictions, _unfinished
from skerry.compat.tidl._provider_options import ProviderSettings

_DUMP_LIST = "layers.json"
# TIDL's name for each phase of a subgraph, with the key of its estimate.
_PHASES = {"copy_in": "copy_in_ms", "proc": "ms", "copy_out": "copy_out_ms"}


class Emulation:
    def __init__(self, split: _core.Split, settings: ProviderSettings | None = None) -> None:
        self._split = split
        self.source = split.source()
        self._report = split.report()
        self._host: tuple[float, float, Sequence[float | None]] | None = None
        self._level = settings.debug_level if settings else 0
        self._trace = settings.trace_folder if settings and self._level in (3, 4, 5) else None
        self._lock = threading.Lock()

    def run(self, names: list[str], feeds: dict[str, Any]) -> list[Any]:
        outputs, self._host, dumps = self._split.run(names, feeds, self._trace is not None)
        if self._trace is not None:
            with self._lock:
                _write_dumps(dumps, self._trace, with_floats=self._level > 3)
        return outputs

    def analysis(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self._report)
        total, copies, parts = self._host or (None, None, [None] * len(report["subgraphs"]))
        for subgraph, seconds in zip(report["subgraphs"], parts, strict=True):
            subgraph["host_ms"] = _milliseconds(seconds)
        return report | {"host_ms": _milliseconds(total), "host_copy_ms": _milliseconds(copies)}

    def counters(self) -> dict[str, int] | None:
        """The estimated times, as timestamps from 0. None if the target has no estimates."""
        report = json.loads(self._report)
        total = report["estimate"]
        if total is None:
            return None
        clock = 0
        stamps = {}
        for number, subgraph in enumerate(report["subgraphs"]):
            cost = subgraph["estimate"]
            for phase, key in _PHASES.items():
                start, clock = clock, clock + round(cost[key] * 1e6)
                if subgraph["device"] != "cpu":
                    stamps[f"ts:subgraph_{number}_{phase}_start"] = start
                    stamps[f"ts:subgraph_{number}_{phase}_end"] = clock
        ddr = {"ddr:read_end": total["ddr_read_bytes"], "ddr:write_end": total["ddr_written_bytes"]}
        return host_counters(clock) | stamps | ddr | {"estimated": 1}


def host_counters(nanoseconds: int) -> dict[str, int]:
    zeros = dict.fromkeys(("ddr:read_start", "ddr:read_end", "ddr:write_start", "ddr:write_end"), 0)
    return {"estimated": 0, "ts:run_start": 0, "ts:run_end": nanoseconds} | zeros


def onnx_source(source: object) -> tuple[bytes, bool]:
    """Like `model_source`, but raises for a compiled folder."""
    contents, is_path = model_source(source)
    if is_path and os.path.isdir(contents):
        raise Error(
            f"'{os.fsdecode(contents)}' is a folder, but the provider takes the ONNX model; "
            "give that, or open a compiled folder with no provider"
        )
    return contents, is_path


def open_folder(settings: ProviderSettings, threads: int) -> tuple[_core.Model, Emulation]:
    model = _core.open_file(os.fsencode(settings.folder), threads, True)
    split = model.split()
    if split is None:
        raise Error(
            f"'{settings.folder}' was not compiled for an accelerator; compile with {COMPILING}"
        )
    emulation = Emulation(split, settings)
    if settings.debug_level > 0:
        print(_layers_text(emulation.analysis()), file=sys.stderr)
    return model, emulation


def open_artifacts(
    source: object, settings: ProviderSettings, threads: int
) -> tuple[_core.Model, Emulation]:
    """Raises unless the folder holds a finished compilation of `source` that fits `settings`."""
    folder = settings.folder
    fingerprint, is_quantized = _core.identify(*onnx_source(source))
    _unfinished.require_finished(folder)
    if not os.path.exists(folder / "plan.json"):
        raise Error(
            f"'{folder}' holds no artifacts of Skerry's; run a session with {COMPILING} on "
            "calibration_frames frames first"
        )
    model, emulation = open_folder(settings, threads)
    if emulation.source != fingerprint:
        raise Error(
            f"the artifacts in '{folder}' were compiled from another model, or from other weights; "
            f"compile this one with {COMPILING}, or give its own artifacts_folder"
        )
    if settings.names_target and (target := emulation.analysis()["target"]) != settings.target:
        raise Error(
            f"the artifacts in '{folder}' are for {target}, not {settings.target}; "
            "compile again, or leave the option 'target' out"
        )
    if remarks := _contradictions.find(source, is_quantized, settings, emulation.analysis()):
        raise Error(
            f"{'; '.join(remarks)}. Such options act when compiling: compile again with "
            f"{COMPILING}, or leave them out to run '{folder}' as it is"
        )
    return model, emulation


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1e3


def _layers_text(report: dict[str, Any]) -> str:
    """Names are quoted, so that their control characters do not reach the terminal."""
    lines = []
    for layer in report["layers"]:
        device = report["subgraphs"][layer["subgraph"]]["device"]
        cost = f", an estimated {layer['estimate']['ms']:.3f} ms" if layer["estimate"] else ""
        lines.append(f"{layer['name']!r}: subgraph {layer['subgraph']}, on {device}{cost}")
    lines += [f"{node['name']!r} falls back: {node['reason']!r}" for node in report["fallbacks"]]
    return "\n".join(lines + report["notes"])


def _write_dumps(dumps: list[dict[str, Any]], folder: Path, with_floats: bool) -> None:
    def fill(drafts: Path) -> None:
        for dump in dumps:
            numbers = dump.pop("numbers")
            np.save(drafts / dump["file"], numbers)
            if with_floats and dump["scale"] is not None:
                dump["float_file"] = dump["file"].removesuffix(".npy") + ".float.npy"
                reals = (numbers.astype(np.float32) - dump["zero"]) * np.float32(dump["scale"])
                np.save(drafts / dump["float_file"], reals)
        (drafts / _DUMP_LIST).write_text(json.dumps(dumps, indent=2) + "\n")

    with as_error("cannot write the layer dumps", Error, advice="set trace_folder"):
        Folder(folder, "trace", ours=_earlier_dumps(folder)).replace(fill)


def _earlier_dumps(folder: Path) -> list[str]:
    try:
        dumps = json.loads((folder / _DUMP_LIST).read_bytes())
        names = [name for dump in dumps for name in (dump["file"], dump.get("float_file")) if name]
        return [_DUMP_LIST, *map(os.path.basename, names)]
    except (OSError, ValueError, KeyError, TypeError):
        return []
