"""Each kind of HTML report in a real browser, as on a phone and on a desktop."""

import contextlib
import json
import os
import shutil

import numpy as np
import onnx
from onnx import helper

from browser import WIDTHS, Browser, needs_browser
from support import make_model, run_skerry

LONG = "a_name_that_never_breaks_" * 6


def write_reports(folder):
    """A page of each kind, on a model whose names are long."""
    random = np.random.default_rng(0)
    x = random.normal(size=(24, 4, 8, 8)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", [LONG, "w"], ["a"], name=f"/{LONG}/Conv", pads=[1] * 4),
        helper.make_node("Softsign", ["a"], ["b"], name="on the CPU"),
        helper.make_node("Conv", ["b", "v"], ["c"], name=f"{LONG}2"),
        helper.make_node("Flatten", ["c"], [f"{LONG}scores"], name="flatten"),
    ]
    shapes = {"w": (8, 4, 3, 3), "v": (6, 8, 8, 8)}
    weights = {k: random.normal(0, 0.1, shape).astype(np.float32) for k, shape in shapes.items()}
    model = f"{LONG}.onnx"
    onnx.save(make_model(nodes, {LONG: x[:1]}, weights), folder / model)
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", np.arange(24) % 6)
    (folder / "labels.txt").write_text("".join(f"{LONG}{name}\n" for name in "abcdef"))

    judged = "--data x.npy --truth y.npy --labels labels.txt"
    lines = {
        "run": f"run {model} x.npy --labels labels.txt",
        "eval": f"eval {model} {judged}",
        "inspect": f"inspect {model}",
        "bench": f"bench {model} --runs 2",
        "train": f"train {model} {judged} --test-data x.npy --test-truth y.npy -o trained",
        "quantize": f"quantize {model} --samples x.npy --truth y.npy -o int8.onnx",
    }
    for target in ("cortex-m4", "tda4vm"):
        lines[f"inspect {target}"] = f"inspect {model} --target {target}"
        lines[f"compile {target}"] = (
            f"compile {model} --samples x.npy --target {target} -o {target}"
        )
    lines["bench tda4vm"] = "bench tda4vm --runs 2"
    if shutil.which("qemu-system-arm") and shutil.which("arm-none-eabi-gcc"):
        lines["bench qemu"] = "bench cortex-m4 --device qemu"
    for name, line in lines.items():
        run_skerry(*line.split(), "--threads", 1, "--report", f"{name}.html", cwd=folder)

    sweep = {"models": model, "data": "x.npy", "truth": "y.npy", "precisions": ["fp32", "int8"]}
    (folder / "sweep.json").write_text(json.dumps(sweep | {"bench": {"runs": 2}}))
    home = {"SKERRY_HOME": os.fspath(folder / "home")}
    run_skerry("lab", "sweep", "sweep.json", "-o", "sweep", cwd=folder, env=home)
    return [*(folder / f"{name}.html" for name in lines), folder / "sweep/results.html"]


@needs_browser
def test_reports_fit_the_screen_and_need_nothing_else(tmp_path):
    pages = write_reports(tmp_path)
    bad = tmp_path / "bad.html"
    bad.write_text(
        "<div class='card'><table style='width:400px'><td>a</table></div>"
        "<img src='absent.png'><script>absent()</script>"
    )
    with contextlib.closing(Browser(tmp_path / "profile")) as browser:
        kinds = {fault.split(":")[0] for fault in browser.faults(bad, 360)}
        assert kinds >= {"overflow", "cut off", "request", "script"}
        faults = {(p.name, width): browser.faults(p, width) for p in pages for width in WIDTHS}
    assert {where: found for where, found in faults.items() if found} == {}
