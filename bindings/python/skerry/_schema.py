"""The options of the commands, as the compiled module declares them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from skerry import _core

if TYPE_CHECKING:
    from skerry._core import Option

OPTIONS = _core.options()
READ = ("input_file", "truth", "samples")  # The kinds that name files
WRITTEN = ("output_file", "output_folder")
GPU_BACKENDS = ("gpu", "vulkan", "cuda")  # With these, it is an error to find no GPU


def flags(command: str) -> dict[str, "Option"]:
    """The options of its command line, by flag. An operand has a name such as MODEL."""
    return {o["flag"]: o for o in OPTIONS[command] if o["has_flag"]}


def keywords(command: str) -> dict[str, "Option"]:
    """The options of its Python function, by keyword."""
    return {o["keyword"]: o for o in OPTIONS[command] if o["has_keyword"]}


def sweep_keys(command: str) -> dict[str, "Option"]:
    """The options that a sweep file may set, by key."""
    return {
        flag[2:].replace("-", "_"): option
        for flag, option in flags(command).items()
        if option["in_sweeps"] and option["kind"] not in READ + WRITTEN
    }


PIXELS = {key: o for key, o in sweep_keys("eval").items() if o["group"].startswith("Pixels")}


def as_text(option: "Option", value: object) -> str:
    """As the flag takes it. A list or an array becomes one text, such as 224x224."""
    if isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return str(value)
    separator = "x" if option["kind"] in ("sizes", "mapping") else ","
    return separator.join(as_text(option, item) for item in value)


def as_flags(settings: Mapping[str, object]) -> list[str]:
    """The words of a command line, for keys that have _ for -. True is a switch that is given."""
    return [
        "--" + key.replace("_", "-") + ("" if value is True else f"={value}")
        for key, value in settings.items()
        if value is not False
    ]
