"""Skerry's quantizer against ONNX Runtime's: `python -m bench.quantization [MODEL...]`.

Both get the same samples, and both results run in ONNX Runtime on photos that neither has seen.
ONNX Runtime's results are kept in the user's cache folder, since its calibrators are slow.
"""

import argparse
import contextlib
import json
import logging
import math
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from bench import models
from bench.quantization_cases import CASES, Array, Case

CALIBRATORS = ("MinMax", "Entropy", "Percentile")  # The first is the default
SNR_PHOTOS = 150
EIGHT_BITS = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8)


@dataclass
class Score:
    snr_db: float
    top1: list[int]
    mac_share: float
    tensor_share: float


def session(model: Path | bytes, *, optimize: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without this, its products of uint8 and int8 saturate on a CPU that lacks VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def run(model: onnxruntime.InferenceSession, batch: Array) -> list[Array]:
    return list(model.run(None, {model.get_inputs()[0].name: batch}))


def shares(path: Path, batch: Array) -> tuple[float, float]:
    """The fractions of a QDQ file's multiply-adds and activation tensors that are in 8 bits.

    A tensor that only a Relu, a Clip or a MatMul's bias reads belongs to that layer's inside.
    """
    model = onnx.load(path)
    graph = model.graph
    constants = {tensor.name: tensor.data_type for tensor in graph.initializer}
    producers = {name: node for node in graph.node for name in node.output}
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in producers)
    outputs = run(session(model.SerializeToString(), optimize=False), batch)
    values = {graph.input[0].name: batch, **dict(zip(producers, outputs, strict=True))}

    def is_narrow(node: onnx.NodeProto | None, op: str) -> bool:
        return node is not None and node.op_type == op and constants[node.input[2]] in EIGHT_BITS

    def is_inside(name: str) -> bool:
        after = [node.op_type for node in readers[name]]
        is_product = name in producers and producers[name].op_type == "MatMul"
        return after in (["Relu"], ["Clip"]) or (is_product and after == ["Add"])

    macs = {True: 0, False: 0}
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            x, y = values[node.input[0]], values[node.output[0]]
            depth = x.shape[-1]
            if node.op_type == "Conv":
                kernel = next((t.dims for t in graph.initializer if t.name == node.input[1]), None)
                depth = math.prod((kernel or values[node.input[1]].shape)[1:])
            narrow = all(is_narrow(producers.get(x), "DequantizeLinear") for x in node.input[:2])
            macs[narrow] += y.size * depth
    tensors = [
        any(is_narrow(node, "QuantizeLinear") for node in readers[name])
        for name, value in values.items()
        if value.dtype == np.float32
        and not (name in producers and producers[name].op_type in ("DequantizeLinear", "Constant"))
        and not is_inside(name)
    ]
    return macs[True] / sum(macs.values()), statistics.mean(tensors)


def top1(case: Case, path: Path) -> list[int]:
    model = session(path)
    return [int(run(model, case.batch(photo))[0].argmax()) for photo in case.photos()[1]]


def score(case: Case, path: Path, *, with_top1: bool) -> Score:
    """Each output's noise is taken relative to its signal, and those ratios are averaged."""
    reference, model = session(case.locate(case.name)), session(path)
    held_out = case.photos()[1]
    powers = np.zeros((len(reference.get_outputs()), 2))
    for photo in held_out[:: len(held_out) // SNR_PHOTOS]:
        batch = case.batch(photo)
        pairs = zip(run(reference, batch), run(model, batch), strict=True)
        powers += [(np.square(x).sum(), np.square(y - x).sum()) for x, y in pairs]
    snr_db = -10 * math.log10(np.mean(powers[:, 1] / powers[:, 0]))
    classes = top1(case, path) if with_top1 and case.is_imagenet else []
    return Score(snr_db, classes, *shares(path, case.batch(held_out[0])))


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, case: Case) -> None:
        self.case = case
        self.input = session(case.locate(case.name)).get_inputs()[0].name
        self.set_range(0, len(self))

    def __len__(self) -> int:
        return self.case.samples

    def set_range(self, start_index: int, end_index: int) -> None:
        self.photos = iter(self.case.photos()[0][start_index:end_index])

    def get_next(self) -> dict[str, Array] | None:
        photo = next(self.photos, None)
        return None if photo is None else {self.input: self.case.batch(photo)}


def quantize_with_onnx_runtime(case: Case, calibrator: str, output: Path) -> None:
    model = onnx.load(case.locate(case.name))
    if model.opset_import[0].version < 13:  # The first with a scale for each channel
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, output)
    quantization.quant_pre_process(output, output, skip_symbolic_shape=True)
    with contextlib.redirect_stdout(None):
        quantization.quantize_static(
            output,
            output,
            Reader(case),
            per_channel=True,
            calibrate_method=quantization.CalibrationMethod[calibrator],
            # Ten samples at a time. Otherwise it holds every tensor of every sample at once.
            extra_options={} if calibrator == "MinMax" else {"CalibStridedMinMax": 10},
        )


def baselines(case: Case) -> tuple[list[int], dict[str, Score]]:
    """The float model's classes, and the score of each of ONNX Runtime's calibrators."""
    cache = models.cache_folder() / f"quantization/{case.name}.{onnxruntime.__version__}.json"
    if not cache.exists():
        scores = {}
        with tempfile.TemporaryDirectory() as folder:
            for calibrator in CALIBRATORS:
                path = Path(folder) / "model.onnx"
                quantize_with_onnx_runtime(case, calibrator, path)
                scores[calibrator] = asdict(score(case, path, with_top1=calibrator == "MinMax"))
        classes = top1(case, case.locate(case.name)) if case.is_imagenet else []
        with models.written_whole(cache) as scratch:
            scratch.write_text(json.dumps([classes, scores]))
    classes, scores = json.loads(cache.read_text())
    return classes, {name: Score(**fields) for name, fields in scores.items()}


def ours(case: Case, level: int) -> tuple[Score, float]:
    """The score, and the seconds that quantizing took."""
    import skerry

    samples = np.concatenate([case.batch(photo) for photo in case.photos()[0]])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        start = time.perf_counter()
        skerry.quantize(case.locate(case.name), samples, path, 8, accuracy_level=level)
        seconds = time.perf_counter() - start
        onnx.checker.check_model(path, full_check=True)
        return score(case, path, with_top1=True), seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.quantization", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=", ".join(CASES))
    parser.add_argument("--accuracy-level", type=int, choices=(0, 1), default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"no model is called {', '.join(unknown)}; choose from {', '.join(CASES)}")
    logging.disable(logging.WARNING)

    columns = ("Model", "Skerry", *CALIBRATORS, "Multiply-adds", "Tensors", "Top-1", "Seconds")
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    gains, margins = [], []
    for name in arguments.names or CASES:
        print(f"Quantizing {name}", file=sys.stderr)
        classes, theirs = baselines(CASES[name])
        our, seconds = ours(CASES[name], arguments.accuracy_level)
        both = (our, theirs[CALIBRATORS[0]])
        gains.append(our.snr_db - both[1].snr_db)
        margins.append(our.snr_db - max(s.snr_db for s in theirs.values()))
        cells = (
            f"`{name}`",
            *(f"{s.snr_db:.1f}" for s in (our, *theirs.values())),
            " / ".join(f"{s.mac_share:.1%}" for s in both),
            " / ".join(f"{s.tensor_share:.1%}" for s in both),
            " / ".join(f"{np.equal(s.top1, classes).mean():.1%}" for s in both if classes),
            f"{seconds:.0f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nMedian gain over the default calibrator: {statistics.median(gains):.1f} dB")
    print(f"Least gain over the best calibrator: {min(margins):.1f} dB")


if __name__ == "__main__":
    main()
