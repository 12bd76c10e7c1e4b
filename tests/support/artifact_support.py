"""A job for `skerry train` on the training artifacts of ONNX Runtime."""

import json

import numpy as np
from numpy.testing import assert_allclose

from artifact_driver import call, train
from artifact_models import DENSE
from skerry.training.api import CheckpointState
from skerry.training.artifacts import LossType, OptimType, generate_artifacts
from support import run_skerry


class Job:
    """A folder with artifacts, 30 samples and a config for batches of 5."""

    def __init__(self, folder, network=DENSE, loss="CrossEntropyLoss", optimizer="AdamW", **more):
        self.folder = folder
        self.artifacts = folder / "artifacts"
        self.out = folder / "out"
        generate_artifacts(
            network.model(),
            list(network.weights),
            list(network.frozen),
            LossType[loss],
            OptimType[optimizer],
            self.artifacts,
            **more,
        )
        self.batches = network.batches(loss)
        self.write_data(*(array.reshape(30, *array.shape[2:]) for array in self.batches.values()))

    def write_data(self, x, y):
        self.x, self.y = x, y
        self.config = {"learning_parameters": {"batch_size": 5, "epochs": 1}}
        for section, array in (("input", x), ("output", y)):
            array.tofile(self.folder / f"{section}.bin")
            self.config[section] = {
                "name": section,
                "shape": array.shape[1:],
                "dtype": array.dtype.name,
                "train_file": f"{section}.bin",
                "test_file": f"{section}.bin",
            }

    def run(self, *flags, source=None, status=0):
        path = self.folder / "config.json"
        path.write_text(json.dumps(self.config))
        data = [] if "--data" in flags else ["--config", path]
        flags = (*data, "-o", self.out, "--no-shuffle", "--threads", 1, *flags)
        return run_skerry("train", source or self.artifacts, *flags, status=status).stderr

    def epoch(self):
        return json.loads((self.out / "report.json").read_text())["epochs"][-1]

    def steps(self, package, name, **options):
        np.savez(self.folder / "data.npz", **self.batches)
        data, result = self.folder / "data.npz", self.folder / name
        return call(package, train, folder=self.artifacts, data=data, result=result, **options)

    def assert_weights(self, expected):
        for name, parameter in CheckpointState.load_checkpoint(self.out / "checkpoint").parameters:
            assert_allclose(parameter.data, expected[f"weight {name}"], atol=2e-5, err_msg=name)
