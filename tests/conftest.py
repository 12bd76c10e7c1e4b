"""Options and fixtures for every test."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from ssh_support import Board

pytest.register_assert_rewrite(
    "agreement",
    "gpu_support",
    "gradient_support",
    "hub_models",
    "real_models",
    "report_support",
    "support",
)

# Left alone, these libraries report their use to their makers.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

# Compiled GPU kernels and the self-test's passes stay out of the user's own cache.
os.environ["SKERRY_GPU_CACHE"] = str(Path(__file__).parents[1] / "build/gpu-cache")

# A shell's background job ignores SIGINT, as would every program that a test then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Property tests draw the same examples every time, and a slow machine does not fail them.
settings.register_profile("skerry", derandomize=True, deadline=None, database=None)
settings.load_profile("skerry")


def pytest_configure(config):
    # Imported late, so that the processes that it starts get the variables above.
    config.pluginmanager.import_plugin("written_models")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        return
    for item in items:
        if item.get_closest_marker("full"):
            item.add_marker(pytest.mark.skip(reason="slow; `./dev test --full` runs it"))


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        # Imported late, because tests of the program alone need no module.
        from skerry import _core

        metafunc.parametrize("isa", _core.supported_isas(), indirect=True)


@pytest.fixture
def isa(request, monkeypatch):
    """Repeats a test on each instruction set that this CPU has, and gives its name."""
    monkeypatch.setenv("SKERRY_ISA", request.param)
    return request.param


@pytest.fixture
def board(tmp_path_factory, monkeypatch):
    """A board that `--device ssh:board` reaches, from this process and those that it starts."""
    with contextlib.closing(Board(tmp_path_factory.mktemp("board"))) as started:
        monkeypatch.setenv("PATH", started.env["PATH"])
        yield started


@pytest.fixture
def software_gpu(monkeypatch):
    """Leaves lavapipe as the only GPU of the processes that a test starts. Gives the variables."""
    variables = {
        "VK_ICD_FILENAMES": f"/usr/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json",
        "CUDA_VISIBLE_DEVICES": "",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


@pytest.fixture(scope="session")
def torch():
    """PyTorch, on one thread. Only `./dev test --full` installs it."""
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    return module
