"""The text, JSON, pictures and page of a model that is split for an accelerator."""

import json
import re
from xml.etree import ElementTree

import onnx
import pytest

from analyzer_support import CONV_MACS, TARGETS, frames, split_model
from cli_support import json_of, save_array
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


def compiled(folder, *flags, model=None, target="tda4vm", env=None):
    """Compiles into `folder`/out, and gives the finished process and the report."""
    (folder / "model.onnx").write_bytes(model or split_model().SerializeToString())
    samples = [] if "--float" in flags else ["--samples", save_array(folder, frames(4)[:, 0])]
    arguments = [folder / "model.onnx", "--target", target, "-o", folder / "out", *samples]
    done = run_skerry("compile", *arguments, *flags, env=env)
    return done, json.loads((folder / "out/report.json").read_text())


def boxes_of(picture):
    """Each box of an SVG file, by the first line of its tooltip."""
    root = ElementTree.parse(picture).getroot()
    tags = {element.tag.removeprefix("{http://www.w3.org/2000/svg}") for element in root.iter()}
    assert tags <= {"svg", "style", "g", "title", "rect", "circle", "text", "path", "polygon"}
    boxes = root.iterfind(".//{*}g[{*}title]")
    return {box.findtext("{*}title").split("\n")[0]: box for box in boxes}


@pytest.mark.parametrize("target", TARGETS)
def test_the_figures_add_up(tmp_path, target):
    done, report = compiled(tmp_path, target=target)
    subgraphs, total = report["subgraphs"], report["estimate"]
    assert [part["nodes"] for part in subgraphs] == [
        ["first", "relu"],
        ["odd"],
        ["second", "third"],
    ]
    assert [part["device"] == "cpu" for part in subgraphs] == [False, True, False]
    assert [part["macs"] for part in subgraphs] == [CONV_MACS, 0, 2 * CONV_MACS]
    assert (report["macs"], report["offloaded_mac_share"]) == (3 * CONV_MACS, 1)

    costs = [part["estimate"] for part in subgraphs]
    for number, cost in enumerate(costs):
        layers = [layer["estimate"] for layer in report["layers"] if layer["subgraph"] == number]
        assert cost["ms"] == pytest.approx(sum(layer["ms"] for layer in layers))
        assert cost["ms"] > 0
    assert total["accelerator_ms"] == pytest.approx(costs[0]["ms"] + costs[2]["ms"])
    assert total["cpu_ms"] == pytest.approx(costs[1]["ms"])
    assert total["copy_ms"] == pytest.approx(sum(c["copy_in_ms"] + c["copy_out_ms"] for c in costs))
    assert total["ms"] == pytest.approx(
        total["accelerator_ms"] + total["cpu_ms"] + total["copy_ms"]
    )
    assert total["frames_per_second"] == pytest.approx(1000 / total["ms"])
    for key in ("ddr_read_bytes", "ddr_written_bytes"):
        assert total[key] == sum(cost[key] for cost in costs) > 0

    assert f"{total['frames_per_second']:.1f} frames a second" in done.stdout
    assert all(note in done.stdout for note in report["notes"])
    assert "estimates" in report["notes"][0]
    (fallback,) = report["fallbacks"]
    assert (fallback["name"], fallback["op"]) == ("odd", "CumSum")
    assert re.search(f"odd +CumSum +{re.escape(fallback['reason'])}", done.stdout)


def test_ports_say_how_to_feed_a_loadable(tmp_path):
    _, report = compiled(tmp_path, target="nvdla-small")
    first = report["subgraphs"][0]
    assert (tmp_path / "out/build" / first["file"]).stat().st_size > 32 * 32 * 9
    (port,) = first["inputs"]
    assert (port["name"], port["dtype"], port["shape"]) == ("x", "int8", [1, 32, 24, 24])
    span = [(n - port["zero"]) * port["scale"] for n in (-128, 127)]
    assert span == pytest.approx([frames(4).min(), frames(4).max()], rel=0.2)


@needs_graphviz
def test_pictures_tell_devices_and_subgraphs_apart(tmp_path):
    _, report = compiled(tmp_path)
    boxes = boxes_of(tmp_path / "out/graph.svg")
    assert list(boxes) == ["x", "first", "odd", "second", "third", "y"]
    fills = {name: box.find("{*}rect").get("style") for name, box in boxes.items()}
    assert fills["first"] == fills["second"] == fills["third"] != fills["odd"]
    picture = ElementTree.parse(tmp_path / "out/graph.svg")
    legend = [key.get("style") for key in picture.iterfind("{*}rect[@style]")]
    assert legend == [fills["first"], fills["odd"]]
    assert len(picture.findall(".//{*}polygon")) == 5
    badges = [boxes[name].findall("{*}text")[-1].text for name in ("first", "odd", "third")]
    assert badges == ["0", "1", "2"]
    assert report["fallbacks"][0]["reason"] in boxes["odd"].findtext("{*}title")
    parts = [list(boxes_of(tmp_path / f"out/subgraph_{n}.svg")) for n in range(3)]
    b, c = (part["outputs"][0]["name"] for part in report["subgraphs"][:2])
    assert parts == [["x", "first", b], [b, "odd", c], [c, "second", "third", "y"]]


@needs_graphviz
def test_the_page_has_the_figures_of_the_json(tmp_path):
    _, report = compiled(tmp_path)
    page = read_page(tmp_path / "out/report.html")
    figures = figures_of(page)
    assert float(figures["Frames a second"]) == pytest.approx(1000 / report["estimate"]["ms"], 0.01)
    assert figures["Signal to noise"] == f"{report['emulated_outputs'][0]['snr_db']:.1f} dB"
    assert [row["Why"] for row in rows_of(page, "On the CPU")] == [report["fallbacks"][0]["reason"]]
    assert [row["Layer"] for row in rows_of(page, "Layer", "Runs on")] == [
        layer["name"] for layer in report["layers"]
    ]
    errors = {row["Layer"]: row["SNR"] for row in rows_of(page, "Layer", "SNR")}
    layers = report["quantization"]["layers"]
    assert errors == {layer["name"]: f"{layer['snr_db']:.1f} dB" for layer in layers}
    assert {"first", "second", "third"} <= errors.keys()
    assert len(page.findall(".//details//svg")) == 3


@pytest.mark.parametrize("flags", [["--float"], ["--deny", "Conv,Relu"]])
def test_no_figure_is_absurd_without_an_accelerator_at_work(tmp_path, flags):
    done, report = compiled(tmp_path, *flags)
    assert (report["estimate"] is None) == (flags == ["--float"])
    bench = run_skerry("bench", tmp_path / "out", "--runs", 1, "--report", tmp_path / "bench.html")
    pages = [read_page(tmp_path / name).find("body") for name in ("out/report.html", "bench.html")]
    summaries = [out.stdout.replace(str(tmp_path), "") for out in (done, bench)]
    for text in (*summaries, *(" ".join(page.itertext()) for page in pages)):
        assert not re.search(r"\b(nan|inf)\b|(?<!\w)-[\d.]+ (us|ms|s|MB)\b", text)


def test_bench_keeps_the_host_s_times_apart(tmp_path):
    _, report = compiled(tmp_path)
    bench = json_of("bench", tmp_path / "out", "--runs", 3)
    assert bench["estimate"] == report["estimate"]
    assert bench["latency_ms"]["median"] > 0
    assert all(part["host_ms"] > 0 for part in bench["subgraphs"])
    text = run_skerry("bench", tmp_path / "out", "--runs", 1).stdout
    times = [line for line in text.splitlines() if re.match(r"[A-Z].* \d[\d.]* (us|ms|s)\b", line)]
    assert {line.split()[0] for line in times} == {"Estimated", "Of", "Host"}


def test_many_fallbacks_are_grouped_by_compile_and_listed_by_inspect(tmp_path):
    model = split_model()
    nodes = list(model.graph.node)
    nodes[-1].output[0] = "t0"
    for i in range(20):
        output = "y" if i == 19 else f"t{i + 1}"
        nodes.append(onnx.helper.make_node("Softplus", [f"t{i}"], [output], f"tail{i}"))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    done, report = compiled(tmp_path, model=model.SerializeToString())
    assert re.search(r"20 +Softplus +tail0 ", done.stdout)
    assert "tail7" not in done.stdout
    arguments = ["inspect", tmp_path / "model.onnx", "--target", "tda4vm"]
    listed = run_skerry(*arguments, "--report", tmp_path / "inspect.html").stdout
    assert len(re.findall(r"tail\d+ +Softplus +\w", listed)) == 20
    assert len(rows_of(read_page(tmp_path / "inspect.html"), "On the CPU")) == 21
    assert json_of(*arguments)["target"]["fallbacks"] == report["fallbacks"]


AWKWARD = NAMES | {"no\uffffXML": "no\ufffdXML"}


def awkward_model(name):
    """The name is that of a layer on each device, and of a tensor between them."""
    names = [name + "1", "relu", name + "2", "second", "third"]
    model = split_model(names, values=["a", name + "3", "c", "d"])
    return model.SerializeToString().replace(b"stray@@", b"stray\xff\xc0")


@needs_graphviz
@pytest.mark.parametrize(("name", "shown"), AWKWARD.items(), ids=range(len(AWKWARD)))
def test_names_stay_text(tmp_path, name, shown):
    done, report = compiled(tmp_path, model=awkward_model(name))
    assert "\x1b" not in done.stdout
    assert report["fallbacks"][0]["name"] == name.replace("@@", "\ufffd" * 2) + "2"
    assert {shown + "1", shown + "2"} < boxes_of(tmp_path / "out/graph.svg").keys()
    assert list(boxes_of(tmp_path / "out/subgraph_0.svg"))[-1].startswith(shown + "3")
    page = read_page(tmp_path / "out/report.html")
    assert rows_of(page, "On the CPU")[0]["On the CPU"] == shown + "2"
    assert rows_of(page, "Tensor")[1]["Tensor"].startswith(shown + "3")


@needs_graphviz
@pytest.mark.parametrize(("name", "shown"), NAMES.items(), ids=range(len(NAMES)))
def test_without_graphviz_the_pictures_are_dot_files(tmp_path, name, shown):
    done, _ = compiled(tmp_path, model=awkward_model(name), env={"PATH": str(tmp_path)})
    assert "'graph.dot' and 3 more could not be drawn" in done.stderr
    assert "graph.dot" in text_of(read_page(tmp_path / "out/report.html"))
    assert not list(tmp_path.glob("out/*.svg"))
    boxes, arrows = drawn_by_graphviz(tmp_path / "out/graph.dot")
    assert [lines[0] for lines in boxes] == ["x", shown + "1", shown + "2", "second", "third", "y"]
    assert arrows == 5
