"""The pages of `--report`."""

import json
import os

import numpy as np
import pytest
from onnx import TensorProto, helper

from cli_support import echo_model, json_of, save_array, save_model
from report_support import (
    NAMES,
    drawn_by_graphviz,
    figures_of,
    needs_graphviz,
    read_page,
    rows_of,
    text_of,
)
from support import run_skerry

X = {"x": np.zeros((1, 8, 6, 6), np.float32)}


def chain(folder, names):
    """A layer of each name, none of which can be fused."""
    values = ["x", *(f"v{i}" for i in range(len(names)))]
    nodes = [
        helper.make_node("Softmax", [values[i]], [values[i + 1]], name=name)
        for i, name in enumerate(names)
    ]
    return save_model(folder, nodes, X)


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def branches(tmp_path):
    nodes = [
        helper.make_node("Softmax", ["x"], ["a"], name="top"),
        helper.make_node("Conv", ["a", "w1"], ["b"], name="small"),
        helper.make_node("Conv", ["a", "w3"], ["c"], name="large", pads=[1] * 4),
        helper.make_node("Pow", ["b", "c"], ["y"], name="end"),
    ]
    weights = {f"w{k}": np.ones((8, 8, k, k), np.float32) for k in (1, 3)}
    return save_model(tmp_path, nodes, X, weights)


@needs_graphviz
def test_bench_page_has_the_figures_of_the_json(branches, report):
    profile = json_of("bench", branches, "--runs", 3, "--report", report)["profile"]
    page = read_page(report)
    rows = rows_of(page, "Layer")
    boxes = {box.get("href"): box for box in page.iterfind(".//svg/a")}
    assert len(rows) == len(boxes) >= 4
    largest = max(layer["share_of_time"] for layer in profile["layers"])
    for layer, row in zip(profile["layers"], rows, strict=True):
        assert (row["Layer"], row["Kernel"]) == (layer["name"], layer["kernel"])
        assert row["Share"] == f"{layer['share_of_time']:.1%}"
        assert bool(row["Peak"]) == (layer["macs"] > 0)
        box = boxes["#" + row["id"]]
        assert f"Time: {row['Time']}\nShare: {row['Share']}" in box.findtext("title")
        shade = float(box.find("rect").get("fill-opacity"))
        assert shade == pytest.approx(layer["share_of_time"] / largest, abs=1e-3)
    sums = [(entry["op"], str(entry["count"])) for entry in profile["operators"]]
    total = ("Total", str(len(rows)))
    assert [(row["Operator"], row["Layers"]) for row in rows_of(page, "Operator")] == [*sums, total]
    assert sum(int(row["Layers"]) for row in rows_of(page, "Kernel")[:-1]) == len(rows)
    assert "Winograd" in text_of(page)
    assert sorted(os.listdir(report.parent)) == ["model.onnx", "report.html"]


@needs_graphviz
def test_a_long_graph_keeps_its_order_and_its_arrows(tmp_path, report):
    names = [f"n{i}" for i in range(30)]
    run_skerry("inspect", chain(tmp_path, names), "--report", report)
    page = read_page(report)
    assert [title.text.split("\n")[0] for title in page.iterfind(".//svg/a/title")] == names
    assert len({head.get("transform") for head in page.iter("polygon")}) == 29


def test_inspect_page(branches, report):
    printed = run_skerry("inspect", branches, "--report", report).stdout
    assert printed == run_skerry("inspect", branches).stdout
    page = read_page(report)
    assert figures_of(page)["Parameters"] == "640"
    shares = {row["Layer"]: row["Share"] for row in rows_of(page, "Layer") if row["Share"]}
    assert shares == {"small": "10.0%", "large": "90.0%"}


def test_inspect_page_of_a_model_that_cannot_run(tmp_path, report):
    node = helper.make_node("<b>Warp", ["x"], ["y"], domain="acme")
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [5])
    run_skerry("inspect", save_model(tmp_path, node, X, outputs=[y]), "--report", report)
    assert "does not support acme.<b>Warp" in text_of(read_page(report))


def test_run_page_ranks_classes_or_sums_up_outputs(tmp_path, report):
    x = save_array(tmp_path, np.array([[0.1, 0.7, 0.2], [np.nan] * 3], np.float32))
    run_skerry("run", echo_model(tmp_path, 3), x, "--top", 2, "--report", report)
    rows = rows_of(read_page(report), "Input")
    assert [(row["Class"], row["Score"], row["Then"]) for row in rows] == [
        ("class 1", "70.00%", "class 2 (20.00%)"),
        ("not ranked", "", ""),
    ]
    x = save_array(tmp_path, np.array([[-1, 5, 2]], np.float32))
    run_skerry("run", echo_model(tmp_path, 3), x, "--report", report)
    (row,) = rows_of(read_page(report), "Output")
    assert [row[title] for title in ("Output", "Min", "Max", "Mean")] == ["y", "-1", "5", "2"]


def test_eval_page_tells_the_classes_apart(tmp_path, report):
    scores = np.eye(3, dtype=np.float32)[[0, 0, 1, 2, 2, 0, 1]] * 5
    scores[-1] = np.nan
    truth = save_array(tmp_path, np.array([0, 0, 1, 1, 1, 1, 1]), "truth")
    labels = tmp_path / "labels.json"
    labels.write_text(json.dumps(["cat", "<dog>", "R&D"]))
    data = ["--data", save_array(tmp_path, scores), "--truth", truth, "--labels", labels]
    run_skerry("eval", echo_model(tmp_path, 3), *data, "--report", report)
    page = read_page(report)
    assert figures_of(page)["Top-1"] == "42.86%"
    titles = ["Class", "Samples", "Top-1", "Most often taken for", "Times"]
    assert [[row[title] for title in titles] for row in rows_of(page, "Class")] == [
        ["<dog>", "5", "20.0%", "R&D", "2"],
        ["cat", "2", "100.0%", "", ""],
    ]


LONG_NAMES = ["w" * 100_000 + "end", "\u0301" * 100_000 + "end"]


@pytest.fixture
def awkward(tmp_path):
    model = chain(tmp_path, [*NAMES, *LONG_NAMES])
    model.write_bytes(model.read_bytes().replace(b"stray@@", b"stray\xff\xc0"))
    return model.rename(tmp_path / "<i>'&\".onnx")


@needs_graphviz
@pytest.mark.parametrize("command", [["bench", "--runs", 1], ["inspect"]])
def test_names_stay_text_in_a_page(command, awkward, report):
    run_skerry(*command, awkward, "--report", report)
    page = read_page(report)
    assert page.findtext(".//h1") == awkward.name
    in_table = [row["Layer"] for row in rows_of(page, "Layer")]
    in_graph = [title.text.split("\n")[0] for title in page.iterfind(".//svg/a/title")]
    for shown in (in_table, in_graph):
        assert shown[:-2] == list(NAMES.values())
        assert all(name.endswith("end") and len(name) < 2000 for name in shown[-2:])


@needs_graphviz
def test_names_stay_text_in_a_dot_file(awkward, report):
    run_skerry("inspect", awkward, "--report", report, env={"PATH": str(report.parent)})
    boxes, arrows = drawn_by_graphviz(f"{report}.dot")
    assert [lines[0] for lines in boxes[:-2]] == list(NAMES.values())
    assert arrows == len(boxes) - 1 == len(NAMES) + 1


def check_fallback(model, report, reason, env=None):
    """Gives the graph's source."""
    warning = run_skerry("inspect", model, "--report", report, env=env).stderr
    page = read_page(report)
    for text in (warning, text_of(page)):
        assert reason in text
        assert "report.html.dot" in text
    assert page.find(".//svg") is None
    source = report.with_suffix(".html.dot").read_text()
    assert source.count("label=") == len(rows_of(page, "Layer"))
    return source


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "`dot` is not on the PATH"),
        ("echo 'no <plugin>' >&2; exit 1", "`dot` failed: no <plugin>"),
        ("echo 'graph 1 2 3'; echo 'node 99 1 1'; echo stop", "`dot` gave no layout"),
        pytest.param("exec /bin/sleep 9999", "did not finish", marks=pytest.mark.full),
    ],
)
def test_without_a_working_graphviz_the_graph_is_a_file(script, reason, tmp_path, report):
    if script:
        (tmp_path / "dot").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "dot").chmod(0o755)
    source = check_fallback(chain(tmp_path, "abc"), report, reason, {"PATH": str(tmp_path)})
    assert "0 -> 1;\n  1 -> 2;" in source


def test_a_graph_that_is_too_large_is_a_file(tmp_path, report):
    source = check_fallback(chain(tmp_path, [f"n{i}" for i in range(1201)]), report, "1,201 boxes")
    assert source.count("->") == 1200


def test_a_failure_leaves_an_earlier_report(branches, report):
    report.write_text("earlier")
    run_skerry("bench", branches, "--shape", "z=1", "--report", report, status=1)
    assert report.read_text() == "earlier"
    assert sorted(os.listdir(report.parent)) == ["model.onnx", "report.html"]


def test_a_report_replaces_no_model(branches, report):
    before = branches.read_bytes()
    assert ".html" in run_skerry("bench", branches, "--report", branches, status=2).stderr
    report.symlink_to(branches)
    assert "the model itself" in run_skerry("bench", branches, "--report", report, status=1).stderr
    assert branches.read_bytes() == before


def test_a_bad_path_is_refused_before_the_work(report):
    report.mkdir()
    assert "is a folder" in run_skerry("bench", "absent.onnx", "--report", report, status=1).stderr
