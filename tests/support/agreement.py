"""Runs a real model here and in ONNX Runtime, and keeps how well they agree."""

import numpy as np
import onnxruntime

import skerry
from support import snr_db

MIN_DB = 80


def reference_session(model, optimize=True, threads=0):
    """ONNX Runtime's, for a path, bytes or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
    return onnxruntime.InferenceSession(source, options)


class Pair:
    """One model in both engines. `pytest -s` shows the figures."""

    def __init__(self, path, optimize_reference=True):
        self.name = path.name
        self.session = skerry.InferenceSession(path)
        self.reference = reference_session(path, optimize_reference)
        self.outputs = [output.name for output in self.reference.get_outputs()]
        self.worst = np.inf

    def run(self, feeds, reference_feeds=None, unrated=()):
        """Our outputs and the reference's, by name. With state, each is fed its own."""
        actual = self.session.run(self.outputs, feeds)
        expected = self.reference.run(self.outputs, reference_feeds or feeds)
        for name, ours, theirs in zip(self.outputs, actual, expected, strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
            if name not in unrated:
                self.worst = np.minimum(self.worst, snr_db(ours, theirs))  # Keeps a NaN
        return [dict(zip(self.outputs, values, strict=True)) for values in (actual, expected)]

    def check(self, min_db=MIN_DB):
        print(f"\n{self.name}: {self.worst:.0f} dB at worst")
        assert self.worst >= min_db
