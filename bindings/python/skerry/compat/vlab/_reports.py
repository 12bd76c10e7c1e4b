"""Skerry's results under VLab's keys, odd spellings included. What was not measured is None."""

import statistics
from pathlib import Path
from typing import Any

import numpy as np

from skerry.lab import Job
from skerry.lab.job._command import query_program

Json = dict[str, Any]

_NEVER_KNOWN = (
    *("version_tag", "flash_size", "flash_usage", "load_accelerator"),
    *("ambiant_temperature", "enery_efficiency", "FLOPs"),
)


def inference_report(record: Json, job: Job, result: Json) -> Json:
    times = result["latency_ms"]
    return _common(record, job, result, Path(record["model"])) | {
        "inference_engine": "skerry",
        "nb_infernece": result["runs"],
        "ram_peak": _ram_percent(result["board"]),
        "inference_latency": {
            key: times[key] / 1000 if key in times else None
            for key in ("mean", "std", "min", "max", "median", "p90")
        },
    }


def training_report(record: Json, job: Job, result: Json, trained: Path) -> Json:
    def over_epochs(key: str) -> Json | None:
        values = [epoch[key] for epoch in result["epochs"]]
        if not values or None in values:
            return None
        spread = {"mean": statistics.fmean(values), "std": statistics.pstdev(values)}
        return {"min": min(values), "max": max(values), **spread, "epochs": values}

    return _common(record, job, result, trained) | {
        "train_engine": "skerry",
        "ram_peak_usage": _ram_percent(result["board"]),
        "loss_train": over_epochs("train_loss"),
        "loss_test": over_epochs("test_loss"),
        "accuracy_train": over_epochs("train_accuracy"),
        "accuracy_test": over_epochs("test_accuracy"),
        "epoch_seconds": over_epochs("train_seconds"),
    }


def raw_output(result: Json, folder: Path) -> bytes:
    """What `run` saved, without headers: all samples of one output, then those of the next."""
    files = (folder / Path(file["path"]).name for file in result["files"])
    return b"".join(np.load(file, mmap_mode="r").tobytes() for file in files)


def _common(record: Json, job: Job, result: Json, model: Path) -> Json:
    board = result["board"]
    seconds, joules = board["seconds"], board["energy_joules"]
    return {
        "format_version": 1,
        "version": job.version,
        "date": job.started,
        "target": record["target"],
        "target_id": record.get("address", board["device"]),
        "model_file_name": Path(record["model"]).name,
        "benchmark_type": record["benchmark_type"],
        "model_size": model.stat().st_size,
        "nb_parameters_model": (query_program("inspect", model) or {}).get("parameters"),
        "ram_size": board["memory_bytes"],
        "load_cpu": 100 * board["cpu_seconds"] / seconds / board["cores"] if seconds else None,
        "temperature": board["temperature_celsius"],
        "power_consumption": joules / seconds if joules is not None and seconds else None,
        **dict.fromkeys(_NEVER_KNOWN),
        "emulated": board["emulated"],
        "skerry": result,
    }


def _ram_percent(board: Json) -> float | None:
    total = board["memory_bytes"]
    return 100 * board["peak_memory_bytes"] / total if total else None
