"""How `./dev` sets up a machine, with stand-ins for apt that only write down their arguments."""

import os
import shutil
import subprocess

import pytest

from support import ROOT


@pytest.fixture
def demo_without(tmp_path):
    """Runs `./dev demo` where the given packages are missing, and stops it at the first cmake."""

    def run(*missing, apt_status=0):
        stand_ins = {
            "dpkg-query": f'[[ " {" ".join(missing)} " != *" $4 "* ]] && echo "<installed>"',
            "apt-get": f'echo "apt-get $*"; exit {apt_status}',
            "sudo": '"$@"',
            "c++": "echo 12",
            "cmake": "exit 42",
        }
        for name, script in stand_ins.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
            (tmp_path / name).chmod(0o755)
        for name in ("bash", "dirname", "env", "nproc", "readlink"):
            (tmp_path / name).symlink_to(shutil.which(name))
        env = {**os.environ, "PATH": str(tmp_path)}
        return subprocess.run([ROOT / "dev", "demo"], env=env, capture_output=True, text=True)

    return run


def test_missing_packages_are_named_and_installed(demo_without):
    needed = "g++ dataset-fashion-mnist gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"
    done = demo_without(*needed.split(), "python3-venv", "libgtest-dev", "clang-19")
    assert f"missing packages: {needed}\n" in done.stderr
    (install,) = [line for line in done.stderr.splitlines() if line.startswith("apt-get install")]
    assert install.endswith(f" {needed}")
    assert done.returncode == 42


def test_apt_is_left_alone_if_nothing_is_missing(demo_without):
    done = demo_without()
    assert (done.returncode, done.stderr) == (42, "")


def test_a_failed_install_gives_the_line_to_run_by_hand(demo_without):
    done = demo_without("libfmt-dev", apt_status=100)
    assert done.returncode == 1
    assert done.stderr.endswith("apt-get update && apt-get install libfmt-dev\n")


@pytest.mark.parametrize(
    "args", [["tset"], ["lint", "--fix"], ["fuzz", "pdf"], ["fuzz", "--seconds", "0"]]
)
def test_wrong_usage(args):
    done = subprocess.run([ROOT / "dev", *args], capture_output=True, text=True)
    assert done.returncode == 2
    assert f"'{args[-1]}'; see ./dev help" in done.stderr
