"""Writes docs/reference/operators.md from the operator tables of the built module.

PYTHONPATH=build/release/python python -m tools.operators
"""

from collections.abc import Iterable
from pathlib import Path

import onnx

from skerry import _core

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/operators.md"

TEMPLATE = """\
<!-- Written by `python -m tools.operators`. Change the operator tables or that script. -->

# Operators

Skerry runs {supported} of the {total} operators in the default domain of ONNX {version}, from
opset 7 on, and the functions that a model defines itself. Loading a model with any other operator
fails with a list of all that are missing. [Conformance](../results/conformance.md) says how they
are tested.

## Supported

A name without a domain is in the default one. Each family is a file of `src/core/ops`.

| Family | Operators |
|---|---|
{rows}

## Not supported

{missing}.
"""


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def page() -> str:
    families = {
        family: [name for name in names if not name.startswith("skerry.")]
        for family, names in _core.operators().items()
    }
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    # The loader turns Constant nodes into values, so no table has them.
    missing = standard.difference(["Constant"], *families.values())
    return TEMPLATE.format(
        supported=len(standard) - len(missing),
        total=len(standard),
        version=".".join(onnx.__version__.split(".")[:2]),
        rows="\n".join(f"| {f} | {listed(names)} |" for f, names in families.items() if names),
        missing=listed(missing) or "None",
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
