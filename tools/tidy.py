"""Runs clang-tidy, in parallel, on the files that have not passed it in their present form.

A pass leaves a stamp, named by a hash of all that bears on it: the file, the project's headers that
it reaches, its flags, .clang-tidy and the tool's version. The checkout's path is not among them, so
every clone can use the same stamps. A file that the build compiles as part of its folder's unit is
checked through that unit. Run it from the root of the checkout.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.includes import includes

# The compile commands are GCC's, with warnings that Clang does not know.
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
TIDY += ["--extra-arg=-Wno-unused-command-line-argument"]
TIDY += ["--extra-arg=-Wno-ignored-optimization-argument"]

# And with optimizations that it refuses.
GCC_ONLY = re.compile(r" -f(no-)?reorder-blocks\S*")


def compile_flags(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}


def include_folders(flags: list[str]) -> list[Path]:
    root = Path.cwd()
    return [root / "include", root / "src", *(Path(f[2:]) for f in flags if f.startswith("-I"))]


def units_of(flags: dict[Path, list[str]]) -> dict[Path, Path]:
    """For each source file that another one includes: that other one."""
    return {
        source: unit
        for unit in flags
        if unit.is_file()
        for _, source in includes(unit, include_folders(flags[unit]))
        if source.suffix == ".cpp"
    }


def reached_from(file: Path, folders: list[Path]) -> set[Path]:
    reached, pending = {file}, [file]
    while pending:
        new = {header for _, header in includes(pending.pop(), folders)} - reached
        reached |= new
        pending += new
    return reached


def stamp_name(file: Path, flags: list[str], version: str) -> str:
    root = Path.cwd()
    folders = include_folders(flags)
    settings = {folder / ".clang-tidy" for folder in file.parents if folder.is_relative_to(root)}
    contents = {
        os.path.relpath(path): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(reached_from(file, folders) | settings)
        if path.is_file()
    }
    options = [f.replace(str(root), "") for f in flags if f[:2] in ("-D", "-W", "-f", "-m", "-s")]
    return hashlib.sha256(json.dumps([TIDY, version, options, contents]).encode()).hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("stamps", type=Path, help="the folder of stamps")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    # The later lines of the version describe the machine.
    version = subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]
    flags = compile_flags(args.build)
    args.stamps.mkdir(parents=True, exist_ok=True)
    (for_clang := args.build / "tidy").mkdir(exist_ok=True)
    commands = (args.build / "compile_commands.json").read_text()
    (for_clang / "compile_commands.json").write_text(GCC_ONLY.sub("", commands))

    def stamp(file: Path) -> Path:
        return Path(args.stamps, stamp_name(file, flags.get(file, []), version))

    def passes(file: Path) -> bool:
        before = stamp(file)
        # A file that the build does not compile, such as an example, borrows another file's flags.
        command = [*TIDY, f"--extra-arg=-I{Path.cwd() / 'include'}", "-p", for_clang, file]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            print(f"{os.path.relpath(file)} failed:\n{done.stdout}{done.stderr}", flush=True)
        elif stamp(file) == before:  # Not edited meanwhile
            before.touch()
        return done.returncode == 0

    units = units_of(flags)
    files = sorted({units.get(file.resolve(), file.resolve()) for file in args.files})
    changed = [file for file in files if not stamp(file).exists()]
    print(f"checking {len(changed)} of {len(files)} files; the rest have passed", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, changed))) else 1


if __name__ == "__main__":
    sys.exit(main())
