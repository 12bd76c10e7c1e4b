"""`skerry.compile`."""

from collections.abc import Callable
from typing import Any

from skerry._core import Error
from skerry._jobs import StrPath
from skerry._quantize import Extras, quantize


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
    _log: Callable[[str], object] | None = None,
    **quantizing: Any,
) -> dict[str, Any]:
    """Compiles `model` into the folder `output`, and gives its report.json as a dict.

    A float model needs `samples`, or `keep_float`. `ram` and `flash` are budgets, in bytes or as
    text such as "64K". The other keywords are those of `skerry.quantize`.
    """
    known = {"bits", *(key for key in quantize.__kwdefaults__ or () if not key.startswith("_"))}
    if unknown := sorted(quantizing.keys() - known):
        known |= {"name", "ram", "flash", "keep_float"}
        raise Error(f"there is no option '{unknown[0]}'; there are {', '.join(sorted(known))}")
    options = {
        "target": target,
        "name": name,
        "ram": None if ram is None else str(ram),
        "flash": None if flash is None else str(flash),
        "float": bool(keep_float),
    }
    extras = Extras(stacklevel=3, compiling=options, log=_log)
    return quantize(model, samples, output, _extras=extras, **quantizing)
