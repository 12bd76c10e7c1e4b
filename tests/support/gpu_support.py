"""Runs a model on Vulkan's device, which in CI is lavapipe, and on the CPU."""

from collections import Counter

import numpy as np

import skerry
from agreement import MIN_DB, Pair

MIN_SHARE = 0.99


def gpu_session(model):
    """For a path or bytes."""
    return skerry.InferenceSession(model, skerry.SessionOptions(backend="vulkan"))


class GpuPair(Pair):
    """One model on the GPU, with the CPU as its reference. `pytest -s` shows the figures."""

    def __init__(self, model, name=None):
        source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
        self.name = name or getattr(model, "name", "model")
        self.session = gpu_session(source)
        self.reference = skerry.InferenceSession(source)
        self.outputs = [output.name for output in self.reference.get_outputs()]
        self.worst = np.inf
        self.submissions = []  # Of each run

    def run(self, feeds, reference_feeds=None, unrated=()):
        self.feeds = feeds
        before = self.session._backend.submissions()
        sides = super().run(feeds, reference_feeds, unrated)
        self.submissions.append(self.session._backend.submissions() - before)
        return sides

    def check(self, min_db=MIN_DB, on_cpu=(), submissions=1):
        """`on_cpu` has the operators that the last run may leave to the CPU."""
        steps = self.session._model.profile(self.feeds)["steps"]
        share = sum(step["device_macs"] for step in steps) / sum(step["macs"] for step in steps)
        fallbacks = Counter((step["op"], step["fallback"]) for step in steps if not step["device"])
        print(
            f"\n{self.name}: {self.worst:.0f} dB at worst, {share:.2%} of the multiply-adds on the "
            f"GPU, submissions {self.submissions}, on the CPU {dict(fallbacks)}"
        )
        assert self.worst >= min_db
        assert share >= MIN_SHARE
        assert {op for op, _ in fallbacks} <= set(on_cpu)
        assert self.submissions[-1] == submissions
