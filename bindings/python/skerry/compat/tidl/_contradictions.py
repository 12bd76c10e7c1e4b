"""Finds the options of a session that disagree with how its artifacts were compiled."""

import math
from collections.abc import Iterator
from typing import Any

from skerry.compat.tidl._layer_lists import LayerNames, Lists
from skerry.compat.tidl._provider_options import ProviderSettings


def find(
    model: object, is_quantized: bool, settings: ProviderSettings, analysis: dict[str, Any]
) -> list[str]:
    """A sentence for each disagreement. `analysis` describes the artifacts."""
    parts = [part for part in analysis["subgraphs"] if part["device"] != "cpu"]
    layers = [x for x in analysis["layers"] if analysis["subgraphs"][x["subgraph"]] in parts]
    shapes = {port["name"]: port["shape"] for port in analysis["inputs"] if port["shape"]}
    lists: Lists = {}
    found: list[str] = []
    if settings.denied_operators or any(settings.layers.values()):
        known = LayerNames(model, analysis["target"], shapes)
        lists = known.keywords(settings)
        # The user's lists cannot name the layers that the quantizer added, so those are left out.
        nodes = [node for part in parts for node in part["nodes"] if node in known.remaining]
        own = [layer for layer in layers if layer["name"] in known.remaining]
        found += _in_layer_lists(settings, lists, nodes, own)
    if settings.max_subgraphs is not None and len(parts) > settings.max_subgraphs:
        found.append(
            f"max_num_subgraphs is {settings.max_subgraphs}, but the artifacts offload {len(parts)}"
        )
    if is_quantized:  # A quantized model keeps its own widths and scales.
        return found
    if analysis["estimate"] is not None:
        found += _in_precision(settings, lists, parts, layers)
    elif settings.names_bits and settings.bits != 32:
        found.append("tensor_bits asks for integers, but the artifacts are in float")
    return found


def _in_layer_lists(
    settings: ProviderSettings, lists: Lists, nodes: list[str], layers: list[Any]
) -> Iterator[str]:
    operators = {op for layer in layers for op in layer["op"].split("+")}
    if denied := [op for op in settings.denied_operators if op in operators]:
        yield f"the deny list names {', '.join(denied)}, which the artifacts offload"
    if denied := [node for node in lists.get("deny_nodes", []) if node in nodes]:
        yield f"deny_list:layer_name names {denied[0]!r}, which the artifacts offload"
    allowed = lists.get("only_nodes")
    if allowed and (others := [node for node in nodes if node not in allowed]):
        yield f"allow_list:layer_name leaves out {others[0]!r}, which the artifacts offload"


def _in_precision(
    settings: ProviderSettings, lists: Lists, parts: list[Any], layers: list[Any]
) -> Iterator[str]:
    widths = {layer["bits"] for layer in layers}
    widens = settings.bits == "mixed" or lists.get("widen") or lists.get("widen_weights")
    others = widths - {settings.bits} - ({8, 16} if widens and settings.bits != 16 else set())
    if settings.names_bits and others:
        yield f"tensor_bits is {settings.bits}, but the artifacts have layers in {min(others)} bits"
    wide = lists.get("widen", [])
    if narrow := [x["name"] for x in layers if x["name"] in wide and x["bits"] == 8]:
        yield f"output_feature_16bit_names_list names {narrow[0]!r}, which has 8 bits"
    scales = [port["scale"] for part in parts for port in part["inputs"] + part["outputs"]]
    if settings.power_of_two and any(scale and math.frexp(scale)[0] != 0.5 for scale in scales):
        yield "quantization_scale_type is 1, but the artifacts' scales are not powers of two"
