"""From TIDL's lists of layers to the names that the compiler takes."""

from collections.abc import Mapping, Sequence

from skerry import _core
from skerry._checks import model_source
from skerry._core import Error
from skerry._keywords import option_values
from skerry._messages import nearest, warn
from skerry.compat.tidl._provider_options import LAYER_LISTS, ProviderSettings

Shapes = Mapping[str, Sequence[int]]
Lists = dict[str, list[str]]  # Names of nodes, by keyword


class LayerNames:
    """Maps the names in a user's model to the nodes that remain once it has been optimized."""

    def __init__(self, model: object, target: str, shapes: Shapes) -> None:
        options = option_values("compile", {"target": target, "shapes": shapes})
        original, final = _core.nodes(*model_source(model), options)
        self.remaining = {name: op for name, op, _, _ in final}
        successors: dict[str, str | None] = {
            out: name for name, *_, outputs in final for out in outputs
        }
        # A name is a node's, or else an output's. A node that was fused with others maps to the
        # remaining node that computes its output, or the output of a later node of the fusion.
        by_output: dict[str, str | None] = {name: name for name in shapes}
        by_name: dict[str, str | None] = {name: name for name in self.remaining}
        for name, op, inputs, outputs in reversed(original):
            successor: str | None = name
            if name not in self.remaining:
                successor = next(filter(None, map(successors.get, outputs)), None)
            if self.remaining.get(name) != op:
                successors |= {value: successors.get(value) or successor for value in inputs}
            by_name[name] = successor
            by_output |= dict.fromkeys(outputs, successor)
        self._nodes = by_output | by_name

    def named(self, option: str, names: list[str]) -> list[str]:
        """Raises for a name that the model lacks. One that was optimized away is skipped."""
        for name in names:
            if name not in self._nodes:
                raise Error(
                    f"{option} names {name!r}, which the model lacks; "
                    f"the nearest is {nearest(name, self._nodes)!r}"
                )
        found = [node for name in names if (node := self._nodes[name])]
        for name in names:
            if self._nodes[name]:
                continue
            remark = f"{option} names {name!r}, which is folded into a neighbour or a constant"
            if option == "allow_list:layer_name" and not found:
                raise Error(f"no layer would be offloaded: {remark}")
            warn(remark)
        return found

    def keywords(self, settings: ProviderSettings) -> Lists:
        """Those of `skerry.compile`, and "only_nodes"."""
        return {LAYER_LISTS[key]: self.named(key, names) for key, names in settings.layers.items()}


def resolve_lists(model: object, settings: ProviderSettings, shapes: Shapes) -> Lists:
    """`LayerNames.keywords`, without loading the model if there are no lists."""
    if not any(settings.layers.values()):
        return {}
    return LayerNames(model, settings.target, shapes).keywords(settings)
