"""Execution providers, as onnxruntime calls the places where a model can run."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from skerry._core import Error

CPU = "CPUExecutionProvider"

ProviderOptions = Mapping[Any, Any]
Providers = Sequence[str | tuple[str, ProviderOptions]]


def get_available_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def check_providers(providers: Providers | None, options: Sequence[ProviderOptions] | None) -> None:
    """Warns of the providers that Skerry lacks. The CPU stands in for them."""
    names = [_name_of(p) for p in ([providers] if isinstance(providers, str) else providers or [])]
    if names and options and len(options) != len(names):
        raise Error(
            f"got {len(names)} providers and {len(options)} provider_options; "
            "pass one dict of options for each provider"
        )
    if missing := [name for name in names if name != CPU]:
        warnings.warn(f"Skerry has no {' or '.join(missing)}; using {CPU}", stacklevel=3)


def _name_of(provider: object) -> str:
    match provider:
        case str(name) | (str(name), Mapping()):
            return name
    raise Error(f"a provider must be a name or a (name, options) pair, but got {provider!r}")
