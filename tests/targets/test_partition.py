"""How a model is split between an accelerator and the CPU."""

import json
import random

import numpy as np
import onnx
import pytest
from onnx import helper

import skerry
from cli_support import json_of
from compile_support import emulate, report_of
from motifs import grow
from one_node import onnx_runtime
from random_graph import TOLERANCE, assert_close
from support import make_model, run_skerry, shared_data, snr_db

ACCELERATORS = ["tda4vm", "nvdla-small"]
IMAGE = (1, 8, 16, 16)


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def model_of(layers, shape=IMAGE, outputs=None, **constants):
    """Each layer is a name, an operator, inputs and perhaps attributes. A Conv gets weights."""
    nodes = []
    for seed, (name, op, inputs, *rest) in enumerate(layers):
        attributes, reads = dict(*rest), inputs.split()
        if op == "Conv" and len(reads) == 1:
            constants[f"{name}.w"] = noise((8, 8, 3, 3), seed) / 8
            attributes, reads = {"pads": [1] * 4}, [*reads, f"{name}.w"]
        results = attributes.pop("outputs", [name])
        nodes.append(helper.make_node(op, reads, results, name=name, **attributes))
    return make_model(nodes, {"x": noise(shape)}, constants, outputs=outputs)


def split(folder, model, *flags, target="tda4vm", feeds=None, status=0):
    """With `feeds` the model is quantized on them, and else stays in float."""
    onnx.save(model, folder / "model.onnx")
    if feeds:
        np.savez(folder / "samples.npz", **feeds)
    how = ["--samples", folder / "samples.npz"] if feeds else ["--float"]
    command = ["compile", folder / "model.onnx", "--target", target, "-o", folder / "out"]
    done = run_skerry(*command, *how, *flags, status=status)
    return report_of(folder / "out") if status == 0 else done.stderr


def offloaded(report):
    return [s["nodes"] for s in report["subgraphs"] if s["device"] != "cpu"]


def reasons(report):
    return {node["name"]: node["reason"] for node in report["fallbacks"]}


def assert_unchanged(folder, model, shape=IMAGE):
    feeds = {"x": noise(shape, 5)}
    for a, e in zip(emulate(folder / "out", feeds), onnx_runtime(model, feeds), strict=True):
        np.testing.assert_allclose(a, e, rtol=0, atol=TOLERANCE * np.abs(e).max())


@pytest.mark.parametrize("target", ACCELERATORS)
@pytest.mark.parametrize(
    "first", [pytest.param(n, marks=[pytest.mark.full] * (n >= 100)) for n in range(0, 1000, 50)]
)
def test_any_graph_split_by_any_deny_list_gives_the_same(tmp_path, first, target):
    mixed = 0
    for seed in range(first, first + 50):
        g, names = grow(seed)
        operators = sorted({node.op_type for node in g.nodes})
        denied = random.Random(seed).sample(operators, len(operators) // 4)
        np.savez(tmp_path / "feeds.npz", **g.feeds)
        flags = [f"--shape={n}={'x'.join(map(str, x.shape))}" for n, x in g.feeds.items() if x.ndim]
        flags += [f"--deny={op}" for op in denied]
        report = split(tmp_path, g.model(names), *flags, target=target)
        mixed += len({subgraph["device"] for subgraph in report["subgraphs"]}) > 1
        assert_close(g, names, emulate(tmp_path / "out", g.feeds), [g.values[n] for n in names])
    assert mixed > 0, "no graph was split"


@pytest.mark.parametrize("target", ACCELERATORS)
@pytest.mark.parametrize("seed", range(20))
def test_tangled_graphs_split_without_cycles(tmp_path, seed, target):
    rng = random.Random(seed)
    layers, names = [], ["x"]
    for i in range(24):
        op = rng.choice(["Conv", "Conv", "Add", "Add", "Relu", "Softsign"])
        reads = rng.choices(names[-5:], k=2 if op == "Add" else 1)
        layers.append((f"n{i}", op, " ".join(reads)))
        names.append(f"n{i}")
    read = {name for layer in layers for name in layer[2].split()}
    model = model_of(layers, outputs=[name for name in names if name not in read])
    denied, cap = rng.sample(names[1:], 3), rng.choice([1, 2, 16])
    flags = ["--deny-nodes", ",".join(denied), "--max-subgraphs", cap]
    report = split(tmp_path, model, *flags, target=target)

    place = {name: i for i, s in enumerate(report["subgraphs"]) for name in s["nodes"]}
    assert sorted(place) == sorted(names[1:])
    assert all(place.get(x, 0) <= place[name] for name, _, xs in layers for x in xs.split())
    assert 1 <= len(offloaded(report)) <= cap
    assert all(reasons(report)[name] == "it is denied by name" for name in denied)
    assert_unchanged(tmp_path, model)

    feeds = {"x": noise(IMAGE, 1)}
    report = split(tmp_path, model, *flags, target=target, feeds=feeds)
    assert 1 <= len(offloaded(report)) <= cap
    for a, e in zip(emulate(tmp_path / "out", feeds), onnx_runtime(model, feeds), strict=True):
        assert snr_db(a, e) > 20


def test_a_path_through_the_cpu_parts_what_would_be_one_subgraph(tmp_path):
    layers = [("a", "Conv", "x"), ("cpu", "Softsign", "a"), ("sum", "Add", "a cpu")]
    report = split(tmp_path, model_of([*layers, ("b", "Conv", "sum")]))
    assert [s["nodes"] for s in report["subgraphs"]] == [["a"], ["cpu"], ["sum", "b"]]
    assert reasons(report) == {"cpu": "the accelerator has no Softsign"}


def test_branches_share_a_subgraph_and_early_work_waits_for_its_reader(tmp_path):
    layers = [("early", "Relu", "x"), ("a", "Conv", "x"), ("b", "Conv", "x")]
    layers += [("cpu", "Softsign", "a"), ("c", "Conv", "cpu"), ("sum", "Add", "c early")]
    layers += [("other", "Softsign", "b")]
    report = split(tmp_path, model_of(layers, outputs=["sum", "other"]))
    assert offloaded(report) == [["a", "b"], ["early", "c", "sum"]]


def test_a_subgraph_that_is_not_worth_its_copies_falls_back(tmp_path):
    layers = [("a", "Conv", "x"), ("s", "Softsign", "a"), ("lone", "Relu", "s")]
    report = split(tmp_path, model_of([*layers, ("t", "Softsign", "lone")]))
    assert offloaded(report) == [["a"]]
    assert "not worth the copies" in reasons(report)["lone"]


def test_the_cap_keeps_the_subgraphs_with_the_most_work(tmp_path):
    layers = [("a", "Conv", "x"), ("s", "Softsign", "a"), ("b", "Conv", "s"), ("c", "Conv", "b")]
    report = split(tmp_path, model_of(layers), "--max-subgraphs", 1)
    assert offloaded(report) == [["b", "c"]]
    assert reasons(report)["a"] == "it would make more than 1 subgraph"
    assert "at most 16" in split(tmp_path, model_of(layers), "--max-subgraphs", 17, status=1)


def test_deny_lists(tmp_path):
    model = model_of([("a", "Conv", "x"), ("act", "Relu", "a"), ("b", "Conv", "act")])
    report = split(tmp_path, model, "--deny", "Relu, Transpose", feeds={"x": noise(IMAGE)})
    assert offloaded(report) == [["a"], ["b"]]
    assert reasons(report) == {"act": "its operator is denied"}
    assert "nearest is 'Relu'" in split(tmp_path, model, "--deny", "relu", status=1)
    assert "nearest is 'act'" in split(tmp_path, model, "--deny-nodes", "acts", status=1)

    model.graph.node[2].name = ""
    assert offloaded(split(tmp_path, model, "--deny-nodes", "b")) == [["a", "act"]]
    seen = json_of("inspect", tmp_path / "model.onnx", "--target", "tda4vm", "--deny", "Conv")
    assert reasons(seen["target"])["a"] == "its operator is denied"


def pool(size, stride=1, pads=(0, 0, 0, 0)):
    return {"kernel_shape": [size, size], "strides": [stride, stride], "pads": list(pads)}


@pytest.mark.parametrize(
    ("target", "layer"),
    [
        ("tda4vm", ("MaxPool", "a", pool(9, pads=[4] * 4))),
        ("tda4vm", ("MaxPool", "a", pool(6, 2, pads=[5, 0, 1, 3]))),
        ("tda4vm", ("MaxPool", "a", pool(4, 4))),
        ("tda4vm", ("AveragePool", "a", pool(8, 8))),
        ("tda4vm", ("ReduceMean", "a plane", {"keepdims": 0})),
        ("tda4vm", ("Mean", "a x a")),
        ("tda4vm", ("Resize", "a none twice")),
        ("tda4vm", ("Reshape", "a rows", {"allowzero": 1})),
        ("nvdla-small", ("MaxPool", "a", pool(13, pads=[6] * 4))),
        ("nvdla-small", ("ReduceMean", "a plane")),
        ("nvdla-small", ("Sum", "a x a")),
        ("nvdla-small", ("Neg", "a")),
    ],
)
def test_what_is_refused_is_rewritten(tmp_path, target, layer):
    constants = {"plane": np.array([-1, 2]), "twice": np.float32([1, 1, 2, 2])}
    model = model_of([("a", "Conv", "x"), ("y", *layer)], rows=np.array([8, -1]), **constants)
    model.graph.node[1].input[:] = [name.replace("none", "") for name in model.graph.node[1].input]
    report = split(tmp_path, model, target=target)
    assert [rewrite["name"] for rewrite in report["rewrites"]] == ["y"]
    assert report["fallbacks"] == []
    assert_unchanged(tmp_path, model)

    report = split(tmp_path, model, "--deny", layer[0], target=target)
    assert (report["rewrites"], list(reasons(report))) == ([], ["y"])


def test_operators_on_integers_are_offloaded_like_their_qdq_form(tmp_path):
    path = shared_data("models/micro_kws_qoperator.onnx")
    run_skerry("compile", path, "--target", "nvdla-small", "-o", tmp_path)
    assert report_of(tmp_path)["offloaded_mac_share"] > 0.9
    (given,) = skerry.InferenceSession(tmp_path).get_inputs()
    feeds = {given.name: noise(given.shape)}
    assert snr_db(emulate(tmp_path, feeds)[0], onnx_runtime(onnx.load(path), feeds)[0]) > 20


@pytest.mark.parametrize("target", ACCELERATORS)
def test_a_quantized_batch_norm_stays_one_layer(tmp_path, target):
    layers = [("q", "QuantizeLinear", "x step zero"), ("d", "DequantizeLinear", "q step zero")]
    layers += [("norm", "BatchNormalization", "d gain shift shift gain")]
    layers += [("r", "QuantizeLinear", "norm step zero"), ("y", "DequantizeLinear", "r step zero")]
    constants = {"gain": 1 + noise(8) ** 2, "shift": noise(8, 1), "zero": np.int8(0)}
    model, feeds = model_of(layers, step=np.float32(0.1), **constants), {"x": noise(IMAGE)}
    assert offloaded(split(tmp_path, model, target=target, feeds=feeds)) == [["norm"]]
    actual, expected = emulate(tmp_path / "out", feeds), onnx_runtime(model, feeds)
    np.testing.assert_allclose(actual[0], expected[0], rtol=0, atol=0.101)


MODELS = {
    "dtln_1": {},
    "magika_v3_3": {},
    "micro_kws_fp32": {},
    "micro_kws_qdq": {},
    "micro_kws_qoperator": {},
    "mnist8_cntk": {},
    "ppocr_cls_v2": {"x": (1, 3, 48, 192)},
    "silero_vad": {"input": (1, 576), "state": (2, 1, 128)},
    "super_resolution10": {},
    "yolox_nano": {},
    "yunet_n_dynamic": {"input": (1, 3, 96, 128)},
}


@pytest.mark.parametrize("target", ACCELERATORS)
@pytest.mark.parametrize("name", MODELS)
def test_every_model_compiles_and_runs(tmp_path, name, target):
    path = shared_data(f"models/{name}.onnx")
    whole, feeds = skerry.InferenceSession(path), {}
    for value in whole.get_inputs():
        shape = MODELS[name].get(value.name) or [
            n if isinstance(n, int) else 1 for n in value.shape
        ]
        dtype = np.dtype(value.type[7:-1].replace("float", "float32"))
        scale = 1 if dtype.kind == "f" else 255
        feeds[value.name] = (np.random.default_rng(0).random(shape) * scale).astype(dtype)
    feeds |= {"sr": np.array(16000)} if "sr" in feeds else {}
    np.savez(tmp_path / "samples.npz", **feeds)
    command = ["compile", path, "--target", target, "--samples", tmp_path / "samples.npz"]
    run_skerry(*command, "--accuracy-level", 0, "-o", tmp_path / "out")
    assert all(reasons(report_of(tmp_path / "out")).values())

    # Rounding that falls the other way spreads through a deep model, as its own noise does.
    actual, exact = emulate(tmp_path / "out", feeds), whole.run(None, feeds)
    rounded = skerry.InferenceSession(tmp_path / "out/model.qdq.onnx").run(None, feeds)
    for a, r, e in zip(actual, rounded, exact, strict=True):
        assert snr_db(a, e) > min(snr_db(r, e), 30) - 6


def test_a_folder_keeps_nothing_of_an_earlier_compilation(tmp_path):
    model = model_of([("a", "Conv", "x"), ("act", "Relu", "a"), ("b", "Conv", "act")])
    feeds, build = {"x": noise(IMAGE)}, tmp_path / "out/build"
    split(tmp_path, model, "--deny", "Relu", target="nvdla-small", feeds=feeds)
    assert sorted(file.name for file in build.iterdir()) == ["model_0.nvdla", "model_1.nvdla"]
    (build / "notes.txt").write_text("mine")
    split(tmp_path, model, target="NVDLA-NV-SMALL-DEFAULT", feeds=feeds)
    assert sorted(file.name for file in build.iterdir()) == ["model.nvdla", "notes.txt"]
    assert [file.name for file in build.parent.glob("subgraph_*")] == ["subgraph_0.svg"]
    split(tmp_path, model, target="c", feeds=feeds)
    assert not [*build.glob("*.nvdla"), *build.parent.glob("*.svg"), *build.parent.glob("*.html")]


@pytest.mark.parametrize("name", ["plan.json", "model.qdq.onnx", "build/model.nvdla"])
def test_a_damaged_folder_is_refused(tmp_path, name):
    split(tmp_path, model_of([("a", "Conv", "x")]), target="nvdla-small", feeds={"x": noise(IMAGE)})
    file = tmp_path / "out" / name
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    with pytest.raises(skerry.Error, match=f"{file.name}.*damaged.*compile the model again"):
        skerry.InferenceSession(tmp_path / "out")


def test_a_newer_folder_asks_for_a_newer_skerry(tmp_path):
    split(tmp_path, model_of([("a", "Conv", "x")]))
    plan = tmp_path / "out/plan.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"format_version": 2}))
    with pytest.raises(skerry.Error, match="use a newer Skerry"):
        skerry.InferenceSession(tmp_path / "out")


def test_options_that_a_target_lacks_are_refused(tmp_path):
    model, feeds = model_of([("a", "Conv", "x")]), {"x": noise(IMAGE)}
    nvdla = {"target": "nvdla-small", "feeds": feeds, "status": 1}
    assert "8 bits only" in split(tmp_path, model, "--bits", 16, **nvdla)
    assert "budget is 1.0 KiB" in split(tmp_path, model, "--ram", "1K", **nvdla)
    assert "no accelerator" in split(tmp_path, model, "--max-subgraphs", 1, target="c", status=1)
    assert not (tmp_path / "out").exists()
