"""From TIDL's lists of layers to the names that the compiler takes."""

from collections.abc import Mapping, Sequence

from skerry import _core
from skerry._checks import model_source
from skerry._core import Error
from skerry._keywords import option_values
from skerry._messages import nearest, warn
from skerry.compat.tidl._provider_options import Settings

_KEYWORDS = {
    "allow_list:layer_name": "only_nodes",
    "deny_list:layer_name": "deny_nodes",
    "output_feature_16bit_names_list": "widen",
    "params_16bit_names_list": "widen_weights",
}

Shapes = Mapping[str, Sequence[int]]


class Layers:
    """The nodes that are left of a model when it is split, and the names that lead to them."""

    def __init__(self, model: object, target: str, shapes: Shapes) -> None:
        options = option_values("compile", {"target": target, "shapes": shapes})
        original, final = _core.nodes(*model_source(model), options)
        self.remaining = {name: op for name, op, _, _ in final}
        heirs: dict[str, str | None] = {out: name for name, *_, outputs in final for out in outputs}
        # A layer goes by an output's name or, before that, by its own. One that was merged with
        # others has left its output, or that of a later part, to the node that they became.
        by_output: dict[str, str | None] = {name: name for name in shapes}
        by_name: dict[str, str | None] = {name: name for name in self.remaining}
        for name, op, inputs, outputs in reversed(original):
            heir: str | None = name
            if name not in self.remaining:
                heir = next(filter(None, map(heirs.get, outputs)), None)
            if self.remaining.get(name) != op:
                heirs |= {value: heirs.get(value) or heir for value in inputs}
            by_name[name] = heir
            by_output |= dict.fromkeys(outputs, heir)
        self._nodes = by_output | by_name

    def named(self, option: str, names: list[str]) -> list[str]:
        """Raises for a name that the model lacks. One that no longer computes is passed over."""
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

    def keywords(self, settings: Settings) -> dict[str, list[str]]:
        """Those of `skerry.compile`, and "only_nodes"."""
        return {
            keyword: self.named(option, settings.layers[option])
            for option, keyword in _KEYWORDS.items()
        }


def resolve(model: object, settings: Settings, shapes: Shapes) -> dict[str, list[str]]:
    """`Layers.keywords`, without loading the model if there are no lists."""
    if not any(settings.layers.values()):
        return {}
    return Layers(model, settings.target, shapes).keywords(settings)
