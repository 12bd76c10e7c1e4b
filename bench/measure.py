"""Times the engines in alternating turns, and checks their outputs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench import BenchError
from bench.agreement import QUANTIZED_NEEDS, Agreement, channels_first, chaotic_needs, outvoted
from bench.convert import converted
from bench.engine import Case, Engine, Outputs
from bench.engines import HEADLINE, OnnxRuntime, OpenVino, Unfused
from bench.results import Result, Timing
from bench.worker import Loaded, Worker


@dataclass(frozen=True)
class Setup:
    """What the rows of a table have in common. Skerry is the first engine."""

    engines: Sequence[type[Engine]]
    threads: int = 1
    batch: int = 1
    isa: str | None = None
    # Whether to time loading and the first run in a fresh process, in place of later runs.
    startup: bool = False

    @property
    def rivals(self) -> list[str]:
        peers = self.engines[1:]
        return [peer.name for peer in [peer for peer in peers if peer in HEADLINE] or peers]

    def __str__(self) -> str:
        text = f"batch {self.batch}, {self.threads} thread{'s' if self.threads > 1 else ''}"
        text += f", held to {self.isa.upper()}" if self.isa else ""
        return f"start-up, {text}" if self.startup else text


def measure(cases: Sequence[Case], setup: Setup, rounds: int, seconds: float) -> Iterator[Result]:
    """Gives each engine `seconds` in all for each case, and one process for all the cases."""
    workers = [Worker(engine, setup.threads, setup.isa) for engine in setup.engines]
    untimed = [] if OnnxRuntime in setup.engines else [Worker(OnnxRuntime, setup.threads)]
    unfused = Worker(Unfused, 1)
    try:
        for case in cases:
            references = [unfused] if case.quantized else untimed
            yield _measure_case(case, setup, workers, references, rounds, seconds)
    finally:
        for worker in (*workers, *untimed, unfused):
            worker.close()


def _measure_case(
    case: Case,
    setup: Setup,
    workers: Sequence[Worker],
    untimed: Sequence[Worker],
    rounds: int,
    seconds: float,
) -> Result:
    timings = {worker: Timing(worker.engine.name) for worker in (*workers, *untimed)}
    result = Result(case.name, timings[workers[0]], [timings[w] for w in workers[1:]], setup.rivals)
    # This also brings the file into the page cache for all, before a start-up is timed.
    first_outputs: dict[type[Engine], Outputs] = {}
    for worker, timing in timings.items():
        with _noting_failure(timing):
            loaded = _load(worker, case)
            timing.version, first_outputs[worker.engine] = loaded.version, loaded.outputs
    reference = Unfused if case.quantized else OnnxRuntime
    if reference not in first_outputs:
        reason = next(t.failure for w, t in timings.items() if w.engine is reference)
        for timing in result.timings:
            timing.failure = timing.failure or f"there are no outputs to check against: {reason}"
        return result
    expected = _expected(case, first_outputs, reference, workers[0].engine, result.notes)
    if case.quantized:
        needed = _quantized_needs(case, first_outputs, untimed[0], result.notes)
        for timing in result.timings:
            timing.needed = needed

    for first in range(rounds):
        for step in range(len(workers)):
            worker = workers[(first + step) % len(workers)]
            if (timing := timings[worker]).failure:
                continue
            with _noting_failure(timing):
                if setup.startup:
                    outputs = _time_startup(worker, case, timing)
                else:
                    turn = worker.take_turn(seconds / rounds)
                    timing.rounds_ms.append(turn.times_ms)
                    outputs = turn.outputs
                if worker.engine.channels_last:
                    outputs = channels_first(outputs, expected)
                # ONNX Runtime is held to its own first run, even where that was outvoted.
                against = first_outputs[reference] if worker.engine is reference else expected
                agreement = Agreement.of(outputs, against, case.class_axis)
                timing.agreement = timing.agreement.worst(agreement)
    return result


@contextlib.contextmanager
def _noting_failure(timing: Timing) -> Iterator[None]:
    try:
        yield
    except BenchError as error:
        timing.failure, timing.rounds_ms, timing.peak_megabytes = str(error), [], []


def _load(worker: Worker, case: Case) -> Loaded:
    if converter := worker.engine.converter:
        case = dataclasses.replace(case, path=converted(case, converter))
    return worker.load(case)


def _time_startup(worker: Worker, case: Case, timing: Timing) -> Outputs:
    worker.close()
    loaded = _load(worker, case)
    timing.rounds_ms.append([loaded.time_ms])
    timing.peak_megabytes.append(loaded.peak_megabytes)
    return loaded.outputs


def _quantized_needs(
    case: Case, outputs: dict[type[Engine], Outputs], reference: Worker, notes: list[str]
) -> Agreement:
    """The float model is run only if some engine misses the fixed limits."""

    def agreement(actual: Outputs) -> Agreement:
        return Agreement.of(actual, outputs[reference.engine], case.class_axis)

    all_agree = not any(agreement(found).shortfall(QUANTIZED_NEEDS) for found in outputs.values())
    if all_agree or case.float_path is None or not case.float_path.exists():
        return QUANTIZED_NEEDS
    of_float_model = agreement(
        reference.load(dataclasses.replace(case, path=case.float_path)).outputs
    )
    needed = chaotic_needs(of_float_model)
    if needed != QUANTIZED_NEEDS:
        notes.append(f"the float model's own agreement is {of_float_model}, so {needed} will do")
    return needed


def _expected(
    case: Case,
    outputs: dict[type[Engine], Outputs],
    reference: type[Engine],
    ours: type[Engine],
    notes: list[str],
) -> Outputs:
    """ONNX Runtime's outputs, except those on which Skerry and OpenVINO together outvote it."""
    expected = list(outputs[reference])
    witness = outputs.get(OpenVino, [])
    disputed = outvoted(expected, outputs.get(ours, []), witness)
    for index in disputed:
        expected[index] = witness[index]
    if disputed:
        listed = ", ".join(f"{case.output_names[i]} ({db:.0f} dB)" for i, db in disputed.items())
        notes.append(
            f"{ours.name} falls short of ONNX Runtime's values for {listed}. So does OpenVINO, and "
            "the two agree with each other, so OpenVINO is the reference for these"
        )
    return expected
