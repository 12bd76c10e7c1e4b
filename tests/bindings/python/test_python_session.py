"""The session's interface, against onnxruntime's wherever they should agree."""

import ast
import os
import signal
import subprocess
import sys
import threading
import warnings
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import skerry
from skerry import _core
from support import ROOT, make_model

X = np.arange(-3, 3, dtype=np.float32).reshape(1, 2, 3)


@pytest.fixture(scope="module")
def model():
    nodes = [
        helper.make_node("Add", ["x", "w"], ["sum"]),
        helper.make_node("Relu", ["x"], ["größe"]),
    ]
    weights = {"w": np.float32([1, 2, 3])}
    shapes = {"x": ["batch", None, 3]}
    model = make_model(nodes, {"x": X}, weights, outputs=["sum", "größe"], shapes=shapes)
    model.producer_name, model.domain, model.model_version = "a test", "org.example", 7
    model.doc_string, model.graph.doc_string = "of the model", "of the graph"
    helper.set_model_props(model, {"labels": "a, b", "é": ""})
    return model.SerializeToString()


@pytest.fixture(scope="module")
def session(model):
    return skerry.InferenceSession(model)


def a_script_for_onnxruntime(ort, model):
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    cpu = "CPUExecutionProvider"
    session = ort.InferenceSession(
        model, sess_options=options, providers=[cpu], provider_options=[{}]
    )
    meta = session.get_modelmeta()
    feeds = {session.get_inputs()[0].name: X}
    results = [
        session.run(None, feeds),
        session.run([], feeds),
        session.run(["größe", "sum"], feeds, ort.RunOptions()),
        session.run(output_names=["größe"], input_feed={"x": X.tolist()}, run_options=None),
        ort.InferenceSession(model, None).run(None, feeds),
        ort.InferenceSession(model, providers=[(cpu, {})]).run(None, feeds),
    ]
    return [
        [[(y.dtype, y.tolist()) for y in outputs] for outputs in results],
        [(v.name, v.type, v.shape) for v in session.get_inputs() + session.get_outputs()],
        (meta.producer_name, meta.graph_name, meta.domain, meta.version),
        (meta.description, meta.graph_description, meta.custom_metadata_map),
        (session.get_providers(), session.get_provider_options()),
        (ort.get_device(), cpu in ort.get_available_providers()),
        options.get_session_config_entry("session.intra_op.allow_spinning"),
    ]


@pytest.mark.filterwarnings("error")
def test_a_script_for_onnxruntime_needs_only_a_new_import(model):
    assert a_script_for_onnxruntime(skerry, model) == a_script_for_onnxruntime(onnxruntime, model)


@pytest.mark.parametrize("name", ["it's a modèle.onnx", os.fsdecode(b"latin-\xe9.onnx")])
@pytest.mark.parametrize("kind", [str, Path])
def test_paths(model, tmp_path, name, kind):
    (tmp_path / name).write_bytes(model)
    session = skerry.InferenceSession(kind(tmp_path / name))
    (tmp_path / name).write_bytes(b"")
    assert session.run(["sum"], {"x": X})[0].tolist() == (X + np.array([1, 2, 3])).tolist()


@pytest.mark.parametrize("kind", [bytearray, memoryview])
def test_other_kinds_of_bytes_names_and_feeds(model, kind):
    (y,) = skerry.InferenceSession(kind(model)).run(("größe",), UserDict(x=X))
    assert y.tolist() == np.maximum(X, 0).tolist()


def test_other_providers_warn_and_fall_back(model):
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider; using CPU") as caught:
        session = skerry.InferenceSession(model, providers=providers)
    assert caught[0].filename == __file__
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize("option", [("enable_profiling", True), ("optimized_model_filepath", "a")])
def test_options_that_promise_a_file_warn(model, option):
    options = skerry.SessionOptions()
    setattr(options, *option)
    with pytest.warns(UserWarning, match="writes no file"):
        skerry.InferenceSession(model, options)


def test_a_misspelt_option_is_an_error():
    with pytest.raises(AttributeError, match="intra_op_num_thread"):
        skerry.SessionOptions().intra_op_num_thread = 1


def test_the_engine_gets_the_threads_and_the_instruction_set(model, isa):
    engine = skerry.InferenceSession(model, skerry.SessionOptions(intra_op_num_threads=3))._model
    assert (engine.threads(), engine.isa()) == (3, isa)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path_or_bytes": "absent.onnx"}, "absent.onnx"),
        ({"path_or_bytes": "a\0b"}, "holds a NUL"),
        ({"path_or_bytes": None}, "must be a path or bytes, but got NoneType"),
        ({"path_or_bytes": helper.make_model(helper.make_graph([], "", [], []))}, "SerializeTo"),
        ({"sess_options": onnxruntime.SessionOptions()}, "SessionOptions or None, but got onnxr"),
        ({"sess_options": skerry.SessionOptions(intra_op_num_threads="2")}, "must be an int"),
        ({"sess_options": skerry.SessionOptions(intra_op_num_threads=2**40)}, "threads"),
        ({"providers": [3]}, "must be a name or a"),
        ({"providers": ["a"], "provider_options": [{}, {}]}, "1 providers and 2 provider_options"),
    ],
)
def test_wrong_arguments_to_the_session(model, arguments, message):
    with pytest.raises(skerry.Error, match=message):
        skerry.InferenceSession(**{"path_or_bytes": model} | arguments)


@pytest.mark.parametrize(
    ("names", "feeds", "message"),
    [
        (None, {"input": X}, "'input'.*x"),
        (None, {}, "'x'"),
        (None, {"x": X[0]}, r"\[batch, .*\[2, 3\]"),
        (None, {0: X}, "input's name must be a str, but got int"),
        (None, X, "must be a dict"),
        (["total"], {"x": X}, "'total'.*sum"),
        ([0], {"x": X}, "output's name must be a str"),
        ("sum", {"x": X}, "must be a list or None"),
    ],
)
def test_wrong_arguments_to_run(session, names, feeds, message):
    with pytest.raises(skerry.Error, match=message):
        session.run(names, feeds)


def test_threads_share_a_session(session):
    inputs = [np.full((1 + i % 5, 2, 3), i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda x: session.run(["sum"], {"x": x})[0], inputs))
    for x, y in zip(inputs, outputs, strict=True):
        assert y.tolist() == (x + np.array([1, 2, 3])).tolist()


def test_a_forked_child_can_run(session):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            signal.alarm(60)
            os._exit(int(session.run(["sum"], {"x": np.ones((999, 99, 3), "f4")})[0].max()))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 4


def test_ctrl_c_stops_a_long_run_while_other_threads_go_on():
    # Half a trillion multiply-adds, in many short kernels: seconds of work on any one core.
    count = 2000
    nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(count)]
    w = np.eye(256, dtype=np.float32)
    model = make_model(nodes, {"x0": w}, {"w": w}, shapes={"x0": ["n", 256]})
    options = skerry.SessionOptions(intra_op_num_threads=1)
    session = skerry.InferenceSession(model.SerializeToString(), options)
    feeds = {"x0": np.ones((4096, 256), np.float32)}

    # The timer's thread needs the GIL to send the signal. Were the signal handled only once the
    # engine had finished, `extend` would have stored the result by then.
    results = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        results.extend(map(session._model.run, [[]], [feeds]))
    timer.join()
    signal.signal(signal.SIGINT, previous)
    assert results == []
    assert session.run(None, {"x0": w[:1]})[0].tolist() == w[:1].tolist()


def test_python_exits_cleanly_while_a_daemon_thread_runs(model, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model)
    script = """
import threading, numpy, skerry
session, started = skerry.InferenceSession("model.onnx"), threading.Event()
feeds = {"x": numpy.ones((1000, 10, 3), "f4")}
def serve():
    while session.run(None, feeds):
        started.set()
threading.Thread(target=serve, daemon=True).start()
started.wait()
"""
    env = {**os.environ, "PYTHONPATH": str(Path(skerry.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_private_views_of_the_engine(model):
    engine = skerry.InferenceSession(model)._model
    assert "Add" in engine.graph()
    assert [step["output_shape"] for step in engine.profile({"x": X})["steps"]] == [X.shape] * 2
    engine.run([], {"x": X})
    assert engine.planning()["plans"] == 1


def test_the_stub_lists_what_the_module_has():
    def declared(body):
        return {n.name: n for n in body if getattr(n, "decorator_list", None) == []}

    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    stub = declared(ast.parse((ROOT / "bindings/python/skerry/_core.pyi").read_text()).body)
    assert set(stub) == public(_core)
    assert set(declared(stub["Model"].body)) == public(_core.Model)


def test_the_version_is_the_project_s():
    assert f"project(skerry VERSION {skerry.__version__} " in (ROOT / "CMakeLists.txt").read_text()
