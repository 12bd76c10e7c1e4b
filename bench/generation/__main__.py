"""Times SmolLM2-135M's decoding loop, with 4-bit weights, in Skerry, ONNX Runtime and llama.cpp."""

import argparse
import importlib.util
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence

from bench import BenchError, models, report, suite
from bench.agreement import MIN_SAME_DECISIONS, same_share
from bench.common.arguments import count, counts, some_of
from bench.generation import files
from bench.generation.loops import (
    Decoder,
    Generated,
    LanguageModel,
    LlamaCpp,
    LlamaCppNoFlash,
    OnnxRuntime,
    Skerry,
    generate,
)

MODELS = ("smollm2.int4", "smollm2_genai")
PEERS: dict[str, list[type[Decoder]]] = {
    "onnxruntime": [OnnxRuntime],
    "llama.cpp": [LlamaCpp, LlamaCppNoFlash],
}
PROMPT_TOKENS = 512
STEPS = 128

Entrant = tuple[type[Decoder], LanguageModel]


def model_for(engine: type[Decoder], name: str) -> LanguageModel:
    return files.gguf_model() if issubclass(engine, LlamaCpp) else files.onnx_model(name)


def measure(
    entrants: Sequence[Entrant], threads: int, text: Sequence[int], rounds: int
) -> dict[Entrant, list[Generated]]:
    """The entrants take turns, each time in a fresh process."""
    runs: dict[Entrant, list[Generated]] = {entrant: [] for entrant in entrants}
    for first in range(rounds):
        for step in range(len(runs)):
            entrant = list(runs)[(first + step) % len(runs)]
            run = models.in_own_process(generate, *entrant, threads, text, PROMPT_TOKENS)
            runs[entrant].append(run)
    return runs


def rows(runs: Sequence[Sequence[Generated]], expected: Sequence[int]) -> Iterator[list[str]]:
    """From each engine's rounds, with Skerry's first. Raises if its tokens are wrong."""
    shares = [min(same_share(run.next_tokens, expected) for run in rounds) for rounds in runs]
    if shares[0] < MIN_SAME_DECISIONS:
        raise BenchError(
            f"only {shares[0]:.0%} of Skerry's next tokens are the float model's, "
            f"where {MIN_SAME_DECISIONS:.0%} are needed"
        )

    def row(title: str, figure: Callable[[Generated], float]) -> list[str]:
        medians = [statistics.median(map(figure, rounds)) for rounds in runs]
        ratios = [f"{medians[0] / theirs:.2f}x" for theirs in medians[1:]]
        return [title, *(f"{median:,.0f}" for median in medians), *ratios]

    yield row("Prompt, tokens/s", lambda run: PROMPT_TOKENS / run.prompt_seconds)
    yield row("Steps, tokens/s", lambda run: STEPS / run.steps_seconds)
    yield row("Peak MB", lambda run: run.peak_megabytes)
    yield ["Same tokens", *(f"{s:.0%}" + ", disagrees" * (s < MIN_SAME_DECISIONS) for s in shares)]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev bench generation", description=__doc__)
    add = parser.add_argument
    add("--models", type=some_of(MODELS), default=MODELS, metavar="MODEL,...", help="default: all")
    add("--engines", type=some_of(PEERS), default=PEERS, metavar="PEER,...", help="default: all")
    add("--threads", type=counts, default=[1, 2], metavar="N,...", help="default: 1,2")
    add("--rounds", type=count, default=3, metavar="N", help="turns an engine (default: 3)")
    add("--write", action="store_true", help=f"rewrite the table of {suite.TASKS_PAGE.name}")
    options = parser.parse_args(arguments)
    engines: list[type[Decoder]] = [Skerry, *(e for name in options.engines for e in PEERS[name])]
    if LlamaCpp in engines and not importlib.util.find_spec("llama_cpp"):
        parser.error("llama-cpp-python is not installed; give --engines onnxruntime")

    text, following = files.text_and_next_tokens(PROMPT_TOKENS + STEPS)
    entrants = {name: [(e, model_for(e, name)) for e in engines] for name in options.models}
    names = [engine.name for engine in engines]
    table = report.GrowingTable(
        ["Model", "Threads", "Figure", *names, *(f"Skerry / {name}" for name in names[1:])], 3
    )
    versions = {}
    for threads in options.threads:
        everyone = [entrant for group in entrants.values() for entrant in group]
        runs = measure(everyone, threads, text, options.rounds)
        versions = {
            engine.name.partition(",")[0]: rounds[0].version for (engine, _), rounds in runs.items()
        }
        for name, group in entrants.items():
            for cells in rows([runs[entrant] for entrant in group], following[PROMPT_TOKENS - 1 :]):
                table.add([name, str(threads), *cells])
    section = table.finish([*parser.prog.split(), *arguments], versions)
    if options.write:
        suite.write_text(suite.TASKS_PAGE, "generation", section)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchError as error:
        sys.exit(f"error: {error}")
