"""Checks the rules of the tree's layout, which docs/architecture.md explains.

- A layer includes only from itself and from the layers before it.
- Folders that share a parent do not include each other in a circle, and Python's modules do not
  import each other in one.
- Only the platform layer includes the operating system's headers.
- No folder holds more than `MOST_FILES` files.
"""

import argparse
import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from tools.includes import includes

LAYERS = [
    "include/skerry",
    "src/core/base",
    "src/core/platform",
    "src/core/encoding",
    "src/core/graph",
    "src/core/onnx",
    "src/core/ops",
    "src/core/backend",
    "src/core/passes",
    "src/core/runtime",
    "src/backends",
    "src/train",
    "src/quantize",
    "src/targets",
    "src/tools",
]
PLATFORM = "src/core/platform"
PACKAGE = "bindings/python/skerry"
MOST_FILES = 25

SYSTEM_HEADER = re.compile(
    r"#\s*include\s*<((sys|linux|net\w*)/\S+|csignal|(unistd|fcntl|signal|pthread|poll|spawn|sched"
    r"|dirent|dlfcn|termios|pwd|malloc|windows)\.h)>"
)


def layer_of(path: Path) -> int | None:
    return next((i for i, layer in enumerate(LAYERS) if path.is_relative_to(layer)), None)


def circles(needs: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """`needs[a][b]` is a place where `a` depends on `b`."""
    left = {name: dict(others) for name, others in needs.items()}
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            return
        except graphlib.CycleError as error:
            names = error.args[1][::-1]
            places = [left[a].pop(b) for a, b in pairwise(names)]
            yield f"a circle: {' -> '.join(names)}; see {', '.join(places)}"


def include_faults(root: Path, files: Sequence[Path]) -> Iterator[str]:
    needs: dict[str, dict[str, str]] = defaultdict(dict)
    for name in files:
        if name.suffix not in (".c", ".cpp", ".h") or name.parts[0] == "tests":
            continue
        text = (root / name).read_text("utf-8", "replace")
        if name.parts[0] in ("src", "bindings") and not name.is_relative_to(PLATFORM):
            for match in SYSTEM_HEADER.finditer(text):
                yield f"{name}: includes <{match[1]}>; call the system from {PLATFORM}"
        if name.parts[0] not in ("include", "src"):
            continue
        own = layer_of(name)
        if own is None:
            yield f"{name}: is in no layer; move it, or list its folder in tools/layers.py"
            continue
        for line, found in includes(root / name, [root / "include", root / "src"]):
            header = found.relative_to(root)
            other = layer_of(header)
            if other is None or other > own:
                source = header.parent if other is None else LAYERS[other]
                yield (
                    f"{name}:{line}: {LAYERS[own]} may not include from {source}; "
                    f"move what both need into {LAYERS[own]} or an earlier layer"
                )
            elif other == own:
                for depth in range(1, min(len(name.parts), len(header.parts))):
                    a, b = (str(Path(*path.parts[:depth])) for path in (name, header))
                    if a != b:
                        needs[a][b] = f"{name}:{line}"
                        break
    yield from circles(needs)


def import_faults(root: Path, files: Sequence[Path]) -> Iterator[str]:
    modules = {
        ".".join(name.relative_to(Path(PACKAGE).parent).with_suffix("").parts): name
        for name in files
        if name.is_relative_to(PACKAGE) and name.suffix in (".py", ".pyi")
    }

    def module_named(name: str) -> str | None:
        return next((m for m in (name, f"{name}.__init__") if m in modules), None)

    needs: dict[str, dict[str, str]] = defaultdict(dict)
    for module, name in modules.items():
        for node in ast.walk(ast.parse((root / name).read_bytes())):
            if isinstance(node, ast.Import):
                targets = [module_named(alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parents = module.split(".")[: -node.level] if node.level else []
                source = ".".join([*parents, *filter(None, [node.module])])
                targets = [
                    module_named(f"{source}.{alias.name}") or module_named(source)
                    for alias in node.names
                ]
            else:
                continue
            needs[module].update({t: f"{name}:{node.lineno}" for t in targets if t})
    yield from circles(needs)


def faults(root: Path, files: Sequence[Path]) -> Iterator[str]:
    """`files` are relative to `root`."""
    for folder, count in Counter(name.parent for name in files).items():
        if count > MOST_FILES:
            yield f"{folder}: holds {count} files; split it into folders of at most {MOST_FILES}"
    yield from include_faults(root, files)
    yield from import_faults(root, files)


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the rules of the tree's layout.")
    parser.add_argument("root", type=Path, help="the checkout")
    root = parser.parse_args().root.resolve()
    if not (root / "src").is_dir():
        parser.error(f"{root} has no src folder")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=root, text=True).split("\0")
    found = list(faults(root, sorted(Path(name) for name in names if (root / name).is_file())))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
