"""Draws Skerry's speed over each peer as SVG, with the reports' chart of ratios."""

from collections.abc import Sequence

from bench.results import Result, Timing


def draw(results: Sequence[Result], subtitle: str) -> str:
    from skerry._core import ratio_chart

    texts = (
        "Skerry's speed over each peer",
        f"{subtitle}. Thin lines span the rounds.",
        "Skerry is slower",
        "Skerry is faster",
    )
    bars = [(r.model, peer.engine, *_bar(r, peer)) for r in results for peer in r.peers]
    return ratio_chart(texts, bars)


def _bar(result: Result, peer: Timing) -> tuple[float | None, float, float, str]:
    """The ratio, its lowest and highest in any round, and a remark."""
    if peer.failure:
        return None, 1, 1, "could not run it"
    if result.ours.fault:
        return None, 1, 1, "Skerry failed or disagrees"
    rounds = result.round_ratios_over(peer)
    return result.ratio_over(peer), min(rounds), max(rounds), "it disagrees" if peer.fault else ""
