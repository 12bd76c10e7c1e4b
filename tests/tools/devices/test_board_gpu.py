"""A board's GPU over ssh. Here it is lavapipe."""

import os
import re
import shutil
import subprocess

import pytest

from cli_support import json_of, working_folder
from support import ARM_PROGRAM, ROOT, run_skerry

BENCH = ["bench", "m.onnx", "--runs=1", "--device", "ssh:board"]
OWN_PROGRAM = ROOT / f"build/release/bin/skerry-{os.uname().machine}-glibc"


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(working_folder(tmp_path / "work"))


def give_variables(board, **variables):
    """The board's shell gets these."""
    ssh = board.folder / "bin/ssh"
    words = " ".join(f"{name}={value}" for name, value in variables.items())
    last_word = f'set -- "${{@:1:$#-1}}" "env {words} sh"'
    ssh.write_text(ssh.read_text().replace("#!/bin/sh\n", f"#!/bin/bash\n{last_word}\n"))


@pytest.mark.parametrize("program", [OWN_PROGRAM, ARM_PROGRAM.with_name("skerry-aarch64-glibc")])
def test_the_program_needs_only_the_glibc_of_jetpack_6(program):
    if program != OWN_PROGRAM and not ARM_PROGRAM.exists():
        pytest.skip("needs the cross build of `./dev test`")
    headers = subprocess.check_output(
        ["readelf", "--dynamic", "--version-info", program], text=True
    )
    libraries = set(re.findall(r"Shared library: \[(.*)]", headers))
    assert {name for name in libraries if not name.startswith("ld-linux")} == {
        "libc.so.6",
        "libm.so.6",
    }
    versions = re.findall(r"Name: (\S+)", headers)
    assert max(tuple(map(int, v.removeprefix("GLIBC_").split("."))) for v in versions) <= (2, 35)


def test_a_board_computes_on_its_gpu(board, work, software_gpu):
    # A board needs a shader compiler of its own, and Debian 12's does not load.
    (programs := board.cache / "skerry/board/programs").mkdir(parents=True)
    (programs / "libskerry_shaderc.so").symlink_to(ROOT / "build/release/src/libskerry_shaderc.so")
    give_variables(board, **software_gpu)
    result = json_of(*BENCH, "--backend", "vulkan")
    assert (result["backend"], result["gpu_mac_share"]) == ("vulkan", 1)
    assert result["board"]["device"] == "ssh:board"
    assert "software" in run_skerry(*BENCH, "--backend", "gpu", status=1).stderr
    assert json_of(*BENCH, "--backend", "auto")["backend"] == "cpu"
    (program,) = (path for path in programs.iterdir() if not path.is_symlink())
    assert program.read_bytes() == OWN_PROGRAM.read_bytes()


@pytest.mark.parametrize(
    ("getconf", "words"), [("echo glibc 2.17", "but it has 2.17"), ("exit 1", "finds none")]
)
def test_a_board_without_that_glibc_has_only_its_cpu(board, work, tmp_path, getconf, words):
    (tmp_path / "getconf").write_text(f"#!/bin/sh\n{getconf}\n")
    (tmp_path / "getconf").chmod(0o755)
    give_variables(board, PATH=f"{tmp_path}:/usr/bin:/bin")
    assert words in run_skerry(*BENCH, "--backend", "gpu", status=1).stderr
    done = run_skerry(*BENCH, "--backend", "auto")
    assert words in done.stderr and "Latency" in done.stdout


def test_the_program_finds_a_shader_compiler_beside_itself(tmp_path, software_gpu, monkeypatch):
    shutil.copy(OWN_PROGRAM, tmp_path)
    (tmp_path / "libskerry_shaderc.so").symlink_to(ROOT / "build/release/src/libskerry_shaderc.so")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert "emulated" in subprocess.check_output([OWN_PROGRAM.name, "backends"], text=True)
