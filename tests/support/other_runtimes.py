"""Versions of ONNX Runtime, each in a process of its own, so that a crash is only a fault.

There this file runs as a program, and answers one request a line. `./dev test --full` makes the
environments of the older ones.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skerry"


class Runtime:
    """One process, which starts when it is first needed and serves all tests."""

    def __init__(self, python):
        self.python = Path(python)
        self._process = None
        # Before any test changes them
        self._environment, self._temporary = dict(os.environ), tempfile.gettempdir()

    def exists(self):
        return self.python.exists()

    def fault(self, model):
        """Why it cannot load the model, which is a path or bytes. None if it can."""
        if not isinstance(model, bytes):
            return self._ask(model=os.fspath(model))
        with tempfile.NamedTemporaryFile(dir=self._temporary) as copy:
            copy.write(model)
            copy.flush()
            return self._ask(model=copy.name)

    def run(self, model, feeds):
        with tempfile.TemporaryDirectory() as folder:
            arrays = f"{folder}/arrays.npz"
            np.savez(arrays, **feeds)
            fault = self._ask(model=os.fspath(model), arrays=arrays)
            assert fault is None, fault
            with np.load(arrays) as outputs:
                return list(outputs.values())

    def _ask(self, **request):
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._process = subprocess.Popen(
                [self.python, "-I", __file__], cwd="/", env=self._environment, **pipes
            )
            atexit.register(self._process.communicate)
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        status, self._process = self._process.wait(), None
        return f"it crashed, with status {status}"


NEWEST = Runtime(sys.executable)
TIDL = Runtime(CACHE / "ort-tidl/bin/python")  # The version that TI's tools are built on
TRAINING = Runtime(CACHE / "ort-training/bin/python")


def open_session(model):
    """With the default optimizations, as a user would have."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def serve():
    # The library prints to standard output, where only answers may go.
    answers, sys.stdout = sys.stdout, sys.stderr
    for request in map(json.loads, sys.stdin):
        fault = None
        try:
            session = open_session(request["model"])
            if "arrays" in request:
                np.savez(request["arrays"], *session.run(None, dict(np.load(request["arrays"]))))
        except Exception as error:  # Its errors share no other base
            fault = str(error)
        print(json.dumps(fault), file=answers, flush=True)


if __name__ == "__main__":
    serve()
