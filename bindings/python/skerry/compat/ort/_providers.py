"""Execution providers, as onnxruntime calls the places where a model can run."""

from collections.abc import Mapping, Sequence
from typing import Any

from skerry._core import Error
from skerry._messages import nearest, warn

CPU = "CPUExecutionProvider"
COMPILING = "SkerryCompilationProvider"
EXECUTING = "SkerryExecutionProvider"

_STAND_INS = {"TIDLCompilationProvider": COMPILING, "TIDLExecutionProvider": EXECUTING}

ProviderOptions = Mapping[Any, Any]
Providers = Sequence[str | tuple[str, ProviderOptions]]


def get_available_providers() -> list[str]:
    """The CPU, and the providers that compile for an accelerator and emulate it."""
    # The CPU comes first, for scripts that pass this list on as it is.
    return [CPU, COMPILING, EXECUTING]


def get_device() -> str:
    """Always "CPU": Skerry has no GPU back end."""
    return "CPU"


def choose_provider(
    providers: Providers | None,
    options: Sequence[ProviderOptions] | None,
    known: Sequence[str] = (COMPILING, EXECUTING),
) -> tuple[str, dict[Any, Any]]:
    """The first that is `known` or the CPU, with its options. It warns of those that are not.

    Falling back to the CPU would give float results where a chip's were asked for, so that is an
    error if an accelerator's provider is misspelt, is TI's own, or comes too late.
    """
    pairs = [_pair(p) for p in ([providers] if isinstance(providers, str) else providers or [])]
    if pairs and options:
        if isinstance(options, Mapping) or len(options) != len(pairs):
            count = "a dict of" if isinstance(options, Mapping) else len(options)
            raise Error(
                f"got {len(pairs)} providers and {count} provider_options; "
                "pass one dict of options for each provider"
            )
        pairs = [
            (name, own | _pair((name, more or {}))[1])
            for (name, own), more in zip(pairs, options, strict=True)
        ]
    usable = [pair for pair in pairs if pair[0] == CPU or pair[0] in known]
    name, chosen = usable[0] if usable else (CPU, {})
    missing = [pair for pair in pairs if pair[0] != CPU and pair[0] not in known]
    for other, given in missing if name == CPU and known else ():
        if other.lower().startswith(("skerry", "tidl")) or "artifacts_folder" in given:
            raise Error(
                f"Skerry has no {other}; write {_STAND_INS.get(other) or nearest(other, known)} "
                f"in its place, or leave only {CPU} to run the model in float"
            )
    if passed_over := [other for other, given in usable[1:] if given and other not in (CPU, name)]:
        raise Error(
            f"{passed_over[0]} has options but would not be used, since {name} comes first; "
            "put it first, or leave it out"
        )
    if missing:
        warn(f"Skerry has no {' or '.join(other for other, _ in missing)}; using {name}")
    return name, {} if name == CPU else chosen


def _pair(provider: object) -> tuple[str, dict[Any, Any]]:
    match provider:
        case str(name):
            return name, {}
        case (str(name), Mapping() as options):
            return name, dict(options)
    raise Error(f"a provider must be a name or a (name, options) pair, but got {provider!r}")
