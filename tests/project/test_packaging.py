"""Each way to install Skerry, used from outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import skerry
import stand_ins
from docs_support import EXAMPLE_PAGES, blocks, first_block, run_block
from support import ROOT, make_model

pytestmark = pytest.mark.full

# What the manylinux standard lets a wheel expect of the system.
PLAIN_LINUX = r"(linux-vdso|ld-linux[\w-]*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so"


# An example needs these only to export a model that it downloads. A stand-in takes its place.
EXPORTERS = {"timm", "onnxscript"}


def outside(**variables):
    """An environment in which nothing leads to the checkout's build."""
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    return env | variables


def run(*command, cwd, **variables):
    env = outside(**variables)
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip_install(work, *arguments, **variables):
    pip = [sys.executable, "-m", "pip", "--python", work / "env/bin/python"]
    run(*pip, "install", *arguments, cwd=work, **variables)


@pytest.fixture
def work(tmp_path):
    """A folder with a model whose result for an image of ones is 1, 2 and 3, and such an image."""
    folder = tmp_path / "a user's folder"
    folder.mkdir()
    image = np.ones((1, 3, 224, 224), np.float32)
    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["flat"]),
        helper.make_node("Add", ["flat", "bias"], ["logits"]),
    ]
    model = make_model(nodes, {"image": image}, {"bias": np.float32([0, 1, 2])})
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    np.save(folder / "image.npy", image)
    return folder


def check_program(program, work):
    assert skerry.__version__ in run(program, "--version", cwd=work)
    run(program, "run", "model.onnx", "image.npy", "-o", "out", cwd=work)
    (output,) = (work / "out").rglob("*.npy")
    np.testing.assert_allclose(np.load(output).ravel(), [1, 2, 3], atol=1e-3)


def install_and_check(requirement, work, **variables):
    """Installs into a new environment, uses it, and gives the installed package's folder."""
    venv.create(work / "env", symlinks=True)
    python = work / "env/bin/python"
    pip_install(work, requirement, **variables)
    check_program(work / "env/bin/skerry", work)
    # With no cache of kernels, this needs the package's own shader compiler.
    on_gpu = [work / "env/bin/skerry", "bench", "model.onnx", "--runs=1", "--backend=vulkan"]
    assert "vulkan" in run(*on_gpu, cwd=work, XDG_CACHE_HOME=str(work / "cache"))
    assert run(python, "-c", first_block("docs/reference/python.md", "python"), cwd=work) == "2\n"
    script = "import importlib.metadata as m; print(m.version('skerry'))"
    assert run(python, "-c", script, cwd=work).strip() == skerry.__version__
    (package,) = work.glob("env/lib/*/site-packages/skerry")
    assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
    return package


def check_examples(work, **variables):
    """Runs copies of them, each with the installed Skerry and only what its own page installs."""
    for page in EXAMPLE_PAGES:
        runnable = [block for block in blocks(page, "sh") if block.to_run()]
        if not runnable:
            assert page.parent.name == "cpp"
            continue
        top = work.parent / page.parent.name
        folder, homes = stand_ins.lay_out(page, top)
        lines = [line for block in runnable for line in block.commands()]
        named = [name for line in lines if line.startswith("pip ") for name in line.split()[2:]]
        packages = sorted(set(named) - EXPORTERS)
        extras = work.parent / "-".join(["packages", *packages])
        if packages and not extras.exists():
            pip_install(work, "--target", extras, *packages)
        path = f"{work}/env/bin:{os.environ['PATH']}"
        env = outside(PATH=path, PYTHONPATH=str(extras), **homes, **variables)
        for block in runnable:
            run_block(block, folder, env)


def test_the_wheel_needs_only_a_plain_linux(work):
    wheel = run(ROOT / "dev", "package", cwd=work).strip()
    assert "manylinux" in Path(wheel).name
    package = install_and_check(wheel, work)
    for binary in (package / "bin/skerry", *package.glob("_core*.so")):
        libraries = run("ldd", binary, cwd=work).splitlines()
        assert sum("libskerry" in line for line in libraries) == 1
        foreign = [line for line in libraries if str(package.parent) not in line]
        assert [line for line in foreign if not re.search(PLAIN_LINUX, line)] == []


def test_the_two_wheels_reach_boards_and_run_the_examples(work, board):
    install_and_check(run(ROOT / "dev", "package", cwd=work).strip(), work)
    bench = [work / "env/bin/skerry", "bench", "model.onnx", "--runs=1", "--json", "--device"]
    said = subprocess.run([*bench, "ssh:board"], cwd=work, capture_output=True, text=True).stderr
    companion = ROOT / re.search("`pip install (.*)`", said)[1]
    pip_install(work, companion)
    for architecture in {os.uname().machine, "aarch64"}:
        result = json.loads(run(*bench, f"ssh:board/{architecture}", cwd=work))
        assert result["board"]["architecture"] == architecture
        assert list(work.glob(f"env/lib/*/site-packages/skerry_boards/*-{architecture}-glibc"))
    job = run(work / "env/bin/skerry", "lab", "run", "--", *bench[1:], "ssh:board", cwd=work)
    assert "latency_ms" in job
    check_examples(work)


def test_pip_installs_from_git_and_runs_the_examples(work, board):
    # With the compiler and the flags of the release build, ccache has nearly all of it.
    cache = (ROOT / "build/release/CMakeCache.txt").read_text()
    werror = re.search("^SKERRY_WERROR.*", cache, re.M)[0]
    compiler = os.environ.get("CXX", "c++")
    install_and_check(f"git+{ROOT.as_uri()}", work, CXX=compiler, CMAKE_ARGS=f"-D{werror}")
    # This way brings no programs for boards.
    programs = work / "programs"
    programs.mkdir()
    shutil.copy(ROOT / f"build/release/bin/skerry-{os.uname().machine}", programs)
    check_examples(work, SKERRY_BOARD_PROGRAMS=str(programs))


def test_cmake_finds_the_installed_library(work, tmp_path):
    run("cmake", "--install", ROOT / "build/release", "--prefix", tmp_path / "first", cwd=work)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    check_program(prefix / "bin/skerry", work)
    assert str(prefix) in run("ldd", prefix / "bin/skerry", cwd=work)

    (work / "CMakeLists.txt").write_text(first_block("docs/reference/cpp.md", "cmake"))
    (work / "main.cpp").write_text(first_block("docs/reference/cpp.md", "cpp"))
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=work)
    run("cmake", "--build", "build", cwd=work)
    assert run(work / "build/classify", cwd=work) == "2\n"
