"""What a new shape costs in planning: `python -m tools.planning ENCODER.onnx DECODER.onnx`.

The encoder is all-MiniLM-L6-v2, and the decoder is distilgpt2 as the tests export it.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import skerry

Feeds = dict[str, NDArray[Any]]


def sentences() -> Iterator[Feeds]:
    for length in range(8, 72):
        ones = np.ones((1, length), np.int64)
        yield {"input_ids": ones, "attention_mask": ones, "token_type_ids": ones}


def decoder_steps() -> Iterator[Feeds]:
    for seen in range(8, 72):
        past = np.zeros((1, 12, seen, 64), np.float32)
        yield {
            "input_ids": np.array([[1]]),
            "attention_mask": np.ones((1, seen + 1), np.int64),
            "position_ids": np.array([[seen]]),
        } | {f"past.{i}": past for i in range(12)}


def measure(path: Path, calls: Iterable[Feeds]) -> None:
    """Makes each call twice. The second finds its plan, so the difference is all that it cost."""
    options = skerry.SessionOptions()
    options.intra_op_num_threads = 1
    session = skerry.InferenceSession(path, options)

    def timed(feeds: Feeds) -> float:
        start = time.perf_counter()
        session.run(None, feeds)
        return time.perf_counter() - start

    rows = []
    for feeds in calls:
        before = session._model.planning()["seconds"]
        first, second = timed(feeds), timed(feeds)
        rows.append((session._model.planning()["seconds"] - before, first - second, second))
    planner, extra, run = 1000 * np.median(rows, axis=0)
    print(f"{path.name}: planner {planner:.2f} ms, first run {extra:+.2f} ms, run {run:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.planning", description=__doc__)
    parser.add_argument("encoder", type=Path)
    parser.add_argument("decoder", type=Path)
    arguments = parser.parse_args()
    measure(arguments.encoder, sentences())
    measure(arguments.decoder, decoder_steps())


if __name__ == "__main__":
    main()
