"""The tasks: each side's command, and how their answers are compared."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from PIL import Image

from bench import BenchError, models, shared
from bench.agreement import FLOAT_NEEDS, MIN_SAME_DECISIONS, Agreement, same_share
from bench.tasks import scripts

Command = Sequence[object]
SCRIPT = (sys.executable, "-m", scripts.__name__)
CAMERA_PHOTOS = 16


@dataclass(frozen=True)
class Task:
    name: str
    ours: Command
    # None if no peer does this.
    theirs: Command | None = None
    # From the JSON that each side printed: how well they agree. It raises if they do not.
    compare: Callable[[Any, Any], str] = lambda *_: ""
    # If positive, each side prints the seconds of that many calls, in place of its process's time.
    calls: int = 0


def same_classes(ours: Any, theirs: Any) -> str:
    if [result["top"][0]["index"] for result in ours["results"]] != theirs:
        raise BenchError("the two sides give different classes")
    return "Same classes"


def same_accuracy(ours: Any, theirs: Any) -> str:
    if (right := round(ours["top1"] * ours["samples"])) != theirs:
        raise BenchError(f"Skerry counts {right} right answers, and the script {theirs}")
    return f"{right:,} right in both"


def same_outputs(ours: Any, theirs: Any) -> str:
    agreement = Agreement.of([np.array(ours["outputs"])], [np.array(theirs["outputs"])], None)
    if shortfall := agreement.shortfall(FLOAT_NEEDS):
        raise BenchError(f"the outputs disagree: {shortfall}")
    return str(agreement)


@dataclass(frozen=True)
class Classifier:
    path: Path
    preset: str

    @property
    def flags(self) -> list[str]:
        return ["--preprocess", self.preset, *["--bgr"] * (self.preset == "unit"), "--json"]

    def classes(self, path: Path, photos: Sequence[Path]) -> list[int]:
        return scripts.classify(str(path), self.preset, *map(str, photos))


class Catalog:
    """Makes tasks for Skerry's `program`, which write their files into `scratch`."""

    def __init__(self, program: Path, scratch: Path) -> None:
        self._program, self._scratch = program, scratch

    def run(self, name: str, model: Classifier, photos: Sequence[Path]) -> Task:
        ours = [self._program, "run", model.path, *photos, "--top", 1, *model.flags]
        theirs = [*SCRIPT, "classify", model.path, model.preset, *photos]
        return Task(f"`run`: {name}", ours, theirs, same_classes)

    def eval_photos(
        self, name: str, model: Classifier, photos: Sequence[Path], truth: Path
    ) -> Task:
        ours = [self._program, "eval", model.path, "--data", *photos, "--truth", truth]
        theirs = [*SCRIPT, "evaluate_photos", model.path, model.preset, truth, *photos]
        return Task(f"`eval`: {name}", [*ours, *model.flags], theirs, same_accuracy)

    def eval_digits(self, name: str, model: Path, images: Path, labels: Path) -> Task:
        ours = [self._program, "eval", model, "--data", images, "--truth", labels, "--json"]
        theirs = [*SCRIPT, "evaluate_digits", model, images, labels]
        return Task(f"`eval`: {name}", [*ours, "--preprocess", "raw"], theirs, same_accuracy)

    def quantize(
        self, name: str, model: Classifier, photos: Sequence[Path], *flags: object
    ) -> Task:
        """Calibrates on a third of the photos, and judges both results on the others."""
        samples = photos[::3]
        others = [photo for photo in photos if photo not in samples]
        files = self._scratch / "ours.onnx", self._scratch / "theirs.onnx"

        def compare(*_: object) -> str:
            expected = model.classes(model.path, others)
            ours, theirs = (same_share(model.classes(file, others), expected) for file in files)
            if ours < MIN_SAME_DECISIONS:
                raise BenchError(f"Skerry's model keeps only {ours:.0%} of the float one's classes")
            return f"{ours:.0%} and {theirs:.0%} of classes kept"

        ours = [self._program, "quantize", model.path, "--samples", *samples, "-o", files[0]]
        theirs = [*SCRIPT, "quantize", model.path, files[1], model.preset, *samples]
        name = f"`quantize`: {name}, {len(samples)} photos"
        return Task(name, [*ours, *flags, *model.flags], theirs, compare)

    def compile(self, name: str, model: Path, target: str, *flags: object) -> Task:
        ours = [self._program, "compile", model, "--target", target, "-o", self._scratch / target]
        return Task(f"`compile`: {name}, for {target}", [*ours, *flags, "--json"])

    def call(self, name: str, model: Path, callers: int, calls: int, timed: bool = True) -> Task:
        ours, theirs = (
            [*SCRIPT, "call", e, model, callers, calls] for e in ("skerry", "onnxruntime")
        )
        return Task(f"Python: {name}", ours, theirs, same_outputs, calls * timed)

    def standard(self) -> list[Task]:
        if reason := shared.why_absent():
            raise BenchError(reason)
        data, tiny = shared.data_folder(), shared.data_folder() / "mlperf-tiny"
        photos, small = (sorted(f.iterdir()) for f in (data / "imagenet/eval", tiny / "vww_images"))
        digits = [data / f"mnist/t10k-{n}-ubyte.gz" for n in ("images-idx3", "labels-idx1")]
        vww, mnist = Classifier(tiny / "vww.onnx", "unit"), shared.path("mnist8_cntk")
        resnet18, resnet50 = (
            Classifier(models.model_path(n), "imagenet") for n in models.PRETRAINED
        )
        plain = "--bits", 8, "--accuracy-level", 0
        samples = "--samples", *photos[::60], "--preprocess", "imagenet"
        return [
            self.run("resnet50, 1 photo", resnet50, photos[:1]),
            self.run(f"vww, {len(small)} photos of 96x96", vww, small),
            self.run("resnet18, 100 photos", resnet18, photos[::6]),
            self.run(f"resnet18, {CAMERA_PHOTOS} photos of 12 MP", resnet18, _enlarged(photos)),
            self.eval_digits("mnist8, 10,000 digits", mnist, *digits),
            self.eval_photos(
                "resnet18, 100 photos", resnet18, photos[1::6], data / "imagenet/eval.tsv"
            ),
            self.quantize("vww, by ranges alone", vww, small, *plain),
            self.quantize("vww, by default", vww, small),
            self.quantize("resnet18, by ranges alone", resnet18, photos[::4], *plain),
            self.quantize("resnet18, by default", resnet18, photos[::4]),
            self.compile("vww in int8", tiny / "vww.qdq.onnx", "cortex-m4"),
            self.compile("resnet18, 10 photos", resnet18.path, "nvdla-small", *samples),
            self.call("import, load and run mnist8", mnist, 1, 1, timed=False),
            self.call("a call of one Relu", self._relu(), 1, 50_000),
            self.call("a call of mnist8", mnist, 1, 5_000),
            self.call("a call of mnist8, from 8 threads", mnist, 8, 8_000),
            self.call("a call of resnet18, from 8 threads", resnet18.path, 8, 48),
        ]

    def _relu(self) -> Path:
        x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in "xy")
        graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self._scratch / "relu.onnx")
        return self._scratch / "relu.onnx"


def _enlarged(photos: Sequence[Path]) -> list[Path]:
    """Of a phone camera's size, with noise that gives them about the bytes of its files."""
    paths = [models.cache_folder() / f"photos/{i:02}.jpg" for i in range(CAMERA_PHOTOS)]
    for photo, path in zip(photos, paths, strict=False):
        if not path.exists():
            pixels = np.asarray(Image.open(photo).convert("RGB").resize((4000, 3000)), np.int16)
            noise = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), np.int16)
            with models.written_whole(path) as scratch:
                image = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))
                image.save(scratch, quality=92)
    return paths
