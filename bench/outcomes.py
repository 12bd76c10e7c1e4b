"""What default settings keep of real tasks: `python -m bench.outcomes [TASK...]`.

The quantized files run in ONNX Runtime. A model for an accelerator runs in Skerry's emulation.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.outcome_tasks import TASKS, Run
from bench.quantization import session


@dataclass(frozen=True)
class Outcome:
    verdict: str
    figure: float
    mac_share: float
    size_ratio: float  # To the float file
    seconds: float


def runner(path: Path) -> Run:
    import skerry

    model = skerry.InferenceSession(path) if path.is_dir() else session(path)
    first = model.get_outputs()[0].name
    return lambda feed: model.run([first], feed)[0]


def outcome(name: str, target: str | None = None, bits: str = "auto") -> Outcome:
    import skerry

    task = TASKS[name]
    source, feeds = task.model(), task.feeds()
    samples, others = feeds[: task.samples], feeds[task.samples :]
    options = {"bits": int(bits) if bits.isdigit() else bits}
    with tempfile.TemporaryDirectory() as folder:
        path = file = Path(folder) / "quantized"
        start = time.perf_counter()
        if target is None:
            report = findings = skerry.quantize(source, samples, path, **options)  # type: ignore[arg-type]
        else:
            report = skerry.compile(source, target, path, samples, **options)  # type: ignore[arg-type]
            findings, file = report["quantization"], path / "model.qdq.onnx"
        seconds = time.perf_counter() - start
        return Outcome(
            report["verdict"],
            task.score(runner(source), runner(path), others),
            findings["mac_share_8bit"],
            file.stat().st_size / source.stat().st_size,
            seconds,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.outcomes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--target", help="compile for this one, in place of quantizing")
    parser.add_argument("--bits", default="auto", choices=("auto", "8", "16", "mixed"))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TASKS):
        parser.error(f"no task is called {', '.join(unknown)}; choose from {', '.join(TASKS)}")

    columns = ("Model", "Verdict", "Figure", "Value", "Multiply-adds in 8 bits", "Size", "Seconds")
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name in arguments.names or TASKS:
        found = outcome(name, arguments.target, arguments.bits)
        cells = (
            *(f"`{name}`", found.verdict, TASKS[name].figure, f"{found.figure:.4f}"),
            *(f"{found.mac_share:.0%}", f"{found.size_ratio:.0%}", f"{found.seconds:.0f}"),
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
