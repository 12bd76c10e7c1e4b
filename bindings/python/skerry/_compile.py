"""`skerry.compile`."""

from collections.abc import Mapping, Sequence
from typing import Any

from skerry import _core
from skerry._checks import StrPath, optional_whole
from skerry._core import Error
from skerry._messages import Log
from skerry._quantize import DEFAULTS, run_quantizer


def compile(
    model: Any,
    target: str,
    output: StrPath,
    samples: Any = None,
    *,
    name: str = "",
    ram: int | str | None = None,
    flash: int | str | None = None,
    keep_float: bool = False,
    max_subgraphs: int | None = None,
    **quantizing: Any,
) -> dict[str, Any]:
    """Compiles `model` for `target` into the folder `output`, and gives its report.json as a dict.

    `skerry targets` lists the targets. A float model needs `samples`, or `keep_float`. `name`
    starts each name in the C. `ram` and `flash` are budgets, in bytes or as text such as "64K".
    `max_subgraphs` is for an accelerator. The model, the samples and the other keywords are as for
    `skerry.quantize`.
    """
    own = dict(name=name, ram=ram, flash=flash, keep_float=keep_float, max_subgraphs=max_subgraphs)
    return run_compiler(model, target, output, samples, own | quantizing)


KEYWORDS: Mapping[str, Any] = {**(compile.__kwdefaults__ or {}), **DEFAULTS}


def run_compiler(
    model: Any,
    target: str,
    output: StrPath,
    samples: Any,
    keywords: Mapping[str, Any],
    only_nodes: Sequence[str] = (),
    log: Log | None = None,
) -> dict[str, Any]:
    """As `compile`. If there are `only_nodes`, no others are offloaded."""
    if unknown := sorted(keywords.keys() - KEYWORDS.keys()):
        raise Error(f"there is no option '{unknown[0]}'; there are {', '.join(sorted(KEYWORDS))}")
    given = {**KEYWORDS, **keywords, "model": model, "samples": samples, "output": output}
    return run_quantizer(
        _core.compile,
        given,
        log,
        target=target,
        name=given["name"],
        ram=None if given["ram"] is None else str(given["ram"]),
        flash=None if given["flash"] is None else str(given["flash"]),
        float=bool(given["keep_float"]),
        max_subgraphs=optional_whole(given["max_subgraphs"], "max_subgraphs", 0),
        only_nodes=only_nodes,
    )
