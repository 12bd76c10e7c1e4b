"""Skerry against other engines on whole models. Run it with `./dev bench`."""

import os
import sys

# Left alone, these libraries report their use to their makers. Every process of the benchmark
# imports this package before any of them. OpenVINO has a stub for when its reporter is missing.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


class BenchError(Exception):
    """A failure whose message tells the user all that they need."""
