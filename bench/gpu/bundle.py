"""Packs a build and these scripts for a machine that has a GPU, Python and PyTorch."""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench import BenchError

NAME = "skerry-gpu-bench"
MOST_BYTES = 50_000_000
# Each target's file in a build folder, and its folder in the bundle.
BUILT = {"bin/skerry": "bin", "tests/skerry_gpu_tests": "bin", "src/libskerry_shaderc.so": "lib"}
# These are loaded at run time, so `ldd` does not list them. NVIDIA's Vulkan driver needs the last
# two even without a display, and containers often lack them.
LOADED = ("libvulkan.so.1", "libEGL.so.1", "libXext.so.6")
# The GPU's driver shares these with the program, so they must be that machine's own.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")

LAUNCHER = """\
#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
export PYTHONPATH="$here${PYTHONPATH:+:$PYTHONPATH}" PYTHONSAFEPATH=1 PYTHONUNBUFFERED=1
exec "${PYTHON:-python3}" -m bench.gpu "$@"
"""


def listed_libraries(*command: str | Path) -> dict[str, Path]:
    """The lines `NAME => PATH` that `ldd` or `ldconfig` prints. The first of each name counts."""
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if missing := re.findall(r"(\S+) => not found", text):
        raise BenchError(f"{command[-1]} needs {', '.join(missing)}, which this machine lacks")
    lines = re.findall(r"^\s+(\S+).* => (/.*?)(?: \(0x\w+\))?$", text, re.MULTILINE)
    return {name: Path(path) for name, path in reversed(lines)}


def libraries_for(binaries: Sequence[Path]) -> dict[str, Path]:
    installed = listed_libraries("/sbin/ldconfig", "-p")
    if missing := [name for name in LOADED if name not in installed]:
        raise BenchError(f"this machine lacks {', '.join(missing)}; `./dev bench gpu` installs all")
    libraries = {name: installed[name] for name in LOADED}
    for file in [*binaries, *libraries.values()]:
        libraries |= listed_libraries("ldd", file)
    return {name: path for name, path in libraries.items() if not SYSTEM.match(name)}


def pack(build: Path, archive: Path) -> None:
    binaries = {f"{to}/{Path(name).name}": build.resolve() / name for name, to in BUILT.items()}
    if missing := [path for path in binaries.values() if not path.exists()]:
        raise BenchError(f"there is no {missing[0]}; build skerry_cli and skerry_gpu_tests")
    libraries = libraries_for(list(binaries.values()))
    binaries |= {f"lib/{name}": path for name, path in libraries.items()}

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, source in binaries.items():
            (folder / name).parent.mkdir(exist_ok=True)
            subprocess.run(["strip", "-o", folder / name, source], check=True)
        scripts = Path(__file__).resolve().parents[1]
        shutil.copytree(scripts, folder / "bench", ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "run").write_text(LAUNCHER)
        for path in (folder, folder / "run"):
            path.chmod(0o755)
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
            tar.add(folder, NAME)
    if (size := archive.stat().st_size) > MOST_BYTES:
        raise BenchError(f"{archive} has {size / 1e6:.0f} MB, too many; pack a release build")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu.bundle", description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, such as build/release")
    parser.add_argument("-o", "--output", type=Path, default=Path(f"dist/{NAME}.tar.gz"))
    options = parser.parse_args(arguments)
    pack(options.build, options.output)
    print(f"Wrote {options.output}, of {options.output.stat().st_size / 1e6:.1f} MB. On the GPU:")
    print(f"  tar xf {options.output.name} && {NAME}/run -o results")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchError as error:
        sys.exit(f"error: {error}")
