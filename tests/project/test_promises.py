"""What a release offered keeps working, and what it stored keeps opening."""

import enum
import importlib
import inspect
import json
import os
import re
import shutil

import numpy as np
import pytest

import skerry
from cli_support import json_of
from skerry.compat.ort._checkpoint_state import CheckpointState, Parameter
from skerry.lab import Job, Lab
from support import ROOT, run_skerry

STORED = ROOT / "tests/stored"
ARCHIVES = sorted(STORED.glob("*.zip"))
TRAIN = ["train", "model.onnx", "--data", "x.npy", "--truth", "y.npy", "--batch-size", 4]
MODULES = ["", ".backend", ".lab", ".quantization", ".training.api", ".training.artifacts", ".vlab"]
# Users are given these, and make none, so their constructors may change.
GIVEN = (skerry.Deployment, skerry.ModelMetadata, skerry.NodeArg, CheckpointState, Job, Parameter)


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def stored(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    return tmp_path


def test_compiled_folders_give_what_they_gave(stored):
    for folder, expected in json.loads((stored / "outputs.json").read_text()).items():
        (actual,) = skerry.InferenceSession(folder).run(None, {"x": np.load("x.npy")[:1]})
        np.testing.assert_allclose(actual, expected, rtol=1e-6, err_msg=folder)


def test_a_job_is_on_record_and_its_checkpoint_resumes(stored):
    lab = Lab()
    assert [(job.name, job.state) for job in lab.list()] == [("stored", "done")]
    assert lab.devices() == {"rpi5": "ssh:pi@raspberrypi.local"}
    before = json.loads((lab.fetch(1, "run") / "report.json").read_text())["epochs"]
    after = json_of(*TRAIN, "--epochs", 3, "--resume", "-o", "run")["epochs"]
    unbroken = json_of(*TRAIN, "--epochs", 3, "-o", "unbroken")["epochs"]
    assert after[:2] == before
    assert after[2]["train_loss"] == pytest.approx(unbroken[2]["train_loss"], rel=1e-4)


def test_a_project_keeps_its_experiments_and_compiles_again(stored):
    project = skerry.Project("stored")
    assert project.save("old").report["target"] == "nvdla-small"
    project.compile("c")
    assert [experiment["target"] for experiment in project.experiments()] == ["nvdla-small", "c"]


def python_objects():
    """Each public name, and what it stands for: None for an attribute of an instance."""
    for module in (importlib.import_module(f"skerry{name}") for name in MODULES):
        for key in module.__all__:
            yield from members(f"{module.__name__}.{key}", getattr(module, key))
    yield from members("skerry.training.api.CheckpointState.parameters[]", Parameter)


def members(name, value):
    yield name, value
    for kind in getattr(value, "__mro__", ()):
        if kind.__module__.startswith("skerry."):
            found = {*vars(kind), *inspect.get_annotations(kind)}
            found |= set(re.findall(r"\bself\.(\w+)", inspect.getsource(kind)))
            for key in (key for key in found if not key.startswith("_")):
                yield f"{name}.{key}", getattr(value, key, None)


def python_names():
    for name, value in python_objects():
        yield name
        function = value.__init__ if inspect.isclass(value) and value not in GIVEN else value
        if inspect.isfunction(function) or inspect.ismethod(function):
            for key, parameter in inspect.signature(function).parameters.items():
                if key != "self" and "VAR" not in parameter.kind.name:
                    yield f"{name}({key})"
    for part in ("calibrate", "preprocess", "quant_utils", "shape_inference"):
        module = importlib.import_module(f"skerry.quantization.{part}")
        yield from (f"{module.__name__}.{key}" for key in module.__all__)


def test_public_names_have_docstrings_and_are_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    code = set(re.findall(r"\w+", " ".join(re.findall(r"`+[^`]+`+", manual))))
    objects = dict(python_objects())
    described = {k: v for k, v in objects.items() if callable(v) or isinstance(v, property)}
    # A dataclass without a docstring is given its signature as one.
    assert [k for k, v in described.items() if re.match(r"$|\w+\(", v.__doc__ or "")] == []
    names = (name for name, value in objects.items() if not isinstance(value, enum.Enum))
    assert [name for name in names if re.findall(r"\w+", name)[-1] not in code] == []


def flags():
    commands = ["run", "eval", "inspect", "bench", "quantize", "train", "compile", "targets"]
    jobs = [
        "submit",
        "status",
        "logs",
        "wait",
        "cancel",
        "fetch",
        "list",
        "sweep",
        "devices",
        "run",
    ]
    for command in [*commands, "backends", "demo", *(f"lab {name}" for name in jobs)]:
        yield f"skerry {command}"
        text = run_skerry(*command.split(), "--help").stdout
        for flag in re.findall(r"^ +(?:-\w(?: \w+)?, ?)?(--[\w-]+)", text, re.M):
            yield f"skerry {command} {flag}"


def json_keys():
    def keys(value, path):
        for item in value if isinstance(value, list) else []:
            yield from keys(item, f"{path}[]")
        for key, item in value.items() if isinstance(value, dict) else []:
            yield f"{path}.{key}"
            if key not in ("inputs", "devices") or isinstance(item, list):  # Keyed by users' names
                yield from keys(item, f"{path}.{key}")

    samples = ["model.onnx", "--samples", "x.npy", "-o"]
    commands = {
        "run": ["run", "model.onnx", "x.npy", "-o", "outputs"],
        "eval": ["eval", "model.onnx", "--data", "x.npy", "--truth", "y.npy"],
        "inspect": ["inspect", "model.onnx"],
        "bench": ["bench", "model.onnx", "--runs", 2, "--profile"],
        "quantize": ["quantize", *samples, "int8.onnx"],
        "train": [*TRAIN, "--epochs", 1, "-o", "trained"],
        "targets": ["targets"],
        "backends": ["backends"],
        "bench on a GPU": ["bench", "model.onnx", "--runs", 1, "--backend", "vulkan"],
        "lab status": ["lab", "status", 1],
        "lab devices": ["lab", "devices"],
    }
    for target in ("cortex-m4", "nvdla-small"):
        commands[f"compile {target}"] = ["compile", *samples, "new", "--target", target]
    commands["eval of a folder"] = ["eval", "new", *commands["eval"][2:]]
    for name, command in commands.items():
        yield from keys(json_of(*command), f"JSON of {name}: ")


@pytest.mark.parametrize("stored", ARCHIVES[-1:], indirect=True)
def test_the_public_surface_is_listed_and_all_there(stored):
    present = {*python_names(), *flags(), *json_keys()}
    listed = set((STORED / "public.txt").read_text().splitlines())
    assert sorted(listed - present) == [], "these are gone"
    if os.environ.get("UPDATE_PUBLIC"):
        (STORED / "public.txt").write_text("".join(f"{line}\n" for line in sorted(present)))
    else:
        assert sorted(present - listed) == [], "these are new; UPDATE_PUBLIC=1 lists them"
