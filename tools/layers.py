"""Checks that each folder of src/ includes only from itself and from those listed before it."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.includes import includes

LAYERS = [
    "include/skerry",
    "src/base",
    "src/micro",
    "src/kernels",
    "src/graph",
    "src/formats",
    "src/data",
    "src/ops",
    "src/passes",
    "src/runtime",
    "src/train",
    "src/quantize",
    "src/targets",
    "src/devices",
    "src/report",
    "src/api",
    "src/cli",
]


def layer_of(path: Path, root: Path) -> int | None:
    return next((i for i, layer in enumerate(LAYERS) if path.is_relative_to(root / layer)), None)


def faults(root: Path) -> Iterator[str]:
    folders = [root / "include", root / "src"]
    for file in sorted(path for folder in folders for path in folder.rglob("*")):
        if file.suffix not in (".c", ".cpp", ".h", ".inc"):
            continue
        name, own = file.relative_to(root), layer_of(file, root)
        if own is None:
            yield f"{name}: is in no layer; move it, or list its folder in tools/layers.py"
            continue
        for line, header in includes(file, folders):
            other = layer_of(header, root)
            if other is None or other > own:
                source = header.parent if other is None else LAYERS[other]
                yield (
                    f"{name}:{line}: {LAYERS[own]} may not include from {source}; "
                    f"move what both need into {LAYERS[own]} or an earlier layer"
                )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the checkout")
    root = parser.parse_args().root.resolve()
    if not (root / "src").is_dir():
        parser.error(f"{root} has no src folder")
    found = list(faults(root))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
