"""`skerry.vlab`, used as a script for VLab's client would."""

import json
import queue
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import skerry
from lab_support import lab_fixture  # noqa: F401
from skerry.training import artifacts
from skerry.vlab import OnDeviceTrainingConfig, dAIEdgeVLabAPI
from support import run_skerry

PASSWORD = "hunter2-hunter2"
SETUP = f"""api:
    url: "vlab.invalid"
    port: "443"
user :
    email: "someone@example.org"
    password: "{PASSWORD}"
"""


def side(name, shape, dtype):
    files = {"train_file": f"{name}_train.bin", "test_file": f"{name}_test.bin"}
    return {"name": name, "shape": shape, "dtype": dtype, **files}


CONFIG = {
    "learning_parameters": {"batch_size": 20, "epochs": 3, "lr": 0.05},
    "input": side("x", [64], "float32"),
    "output": side("y", [1], "int64"),
}


@pytest.fixture
def api(lab):
    """In a working folder with the files of a training job, and a model that is one file."""
    onnx.save(onnx.load("m.onnx"), "model.onnx")
    loss, optimizer = artifacts.LossType.CrossEntropyLoss, artifacts.OptimType.AdamW
    Path("temp").mkdir()
    artifacts.generate_artifacts("model.onnx", ["w"], [], loss, optimizer, "temp")
    shutil.make_archive("artifacts", "zip", ".", "temp")
    for name in "xy":
        np.load(f"{name}.npy")[:500].tofile(f"{name}_train.bin")
        np.load(f"{name}.npy")[500:].tofile(f"{name}_test.bin")
    Path("config.json").write_text(json.dumps(CONFIG))
    Path("setup.yaml").write_text(SETUP)
    return dAIEdgeVLabAPI("setup.yaml")


def test_a_training_script_on_a_board(board, lab, api, capsys):
    lab.add_device("rpi5", board.device)
    id = api.startOdtBenchmark(
        "rpi5", "ort", "artifacts.zip", OnDeviceTrainingConfig("config.json")
    )
    result = api.waitBenchmarkResult(id, save_path="results", verbose=True)
    assert "Epoch 3 of 3" in capsys.readouterr().err and "Epoch 3 of 3" in result["user_log"]
    assert api.getBenchmarkStatus(id)["status"] == "success"
    assert (result["error_log"], result["raw_output"]) == (None, None)

    run_skerry("train", "artifacts.zip", "--config", "config.json", "-o", "here")
    trained = Path("here/model.onnx").read_bytes()
    assert Path("results", result["model_output"]).read_bytes() == trained
    assert dAIEdgeVLabAPI().getModelOutput(id, name_only=False) == trained
    report = json.loads(Path(f"results/{id}_benchmark_report.json").read_text())
    assert report == result["report"]
    losses = [e["train_loss"] for e in json.loads(Path("here/report.json").read_text())["epochs"]]
    assert (report["loss_train"]["max"], report["loss_train"]["min"]) == (losses[0], losses[-1])
    assert (report["target"], report["target_id"]) == ("rpi5", board.device)
    assert (report["benchmark_type"], report["model_file_name"]) == ("TYPE3", "artifacts.zip")
    assert (report["nb_parameters_model"], report["model_size"]) == (64 * 8, len(trained))
    facts = report["skerry"]["board"]
    assert report["ram_peak_usage"] == 100 * facts["peak_memory_bytes"] / report["ram_size"]
    assert report["temperature"] == facts["temperature_celsius"]
    assert (report["power_consumption"] is None) == (facts["energy_joules"] is None)
    assert report["ambiant_temperature"] is None and report["enery_efficiency"] is None
    stored = (file.read_bytes() for file in lab.home.rglob("*") if file.is_file())
    assert not any(PASSWORD.encode() in data for data in stored)


def test_inference_on_a_board_that_the_setup_names(board, api):
    Path("setup.yaml").write_text(f"{SETUP}devices:\n  jetson: {board.device}\n")
    api = dAIEdgeVLabAPI("setup.yaml")
    assert api.getAvailableConfigurations()["targets"]["jetson"] == board.device
    id = api.startBenchmark("jetson", "ort", "model.onnx", 7, dataset="x_test.bin")
    result = api.waitBenchmarkResult(id, "results")
    weights = onnx.numpy_helper.to_array(onnx.load("model.onnx").graph.initializer[0])
    scores = np.frombuffer(result["raw_output"], np.float32).reshape(100, 8)
    np.testing.assert_allclose(scores, np.load("x.npy")[500:] @ weights, atol=1e-5)
    assert Path(f"results/{id}_output.bin").read_bytes() == result["raw_output"]
    report = result["report"]
    assert (report["benchmark_type"], report["nb_infernece"]) == ("TYPE2", 7)
    assert report["target_id"] == board.device
    assert report["skerry"]["inputs"][0]["shape"] == [1, 64]


def test_inference_on_random_data_with_a_callback(api):
    results = queue.Queue()
    options = {"callback": results.put, "parameters": {"threads": 1}}
    api.startBenchmark("local", "ort", api.uploadModel("model.onnx"), **options)
    Path("model.onnx").unlink()
    result = results.get(timeout=600)
    report = result["report"]
    assert (report["benchmark_type"], report["nb_infernece"]) == ("TYPE1", 20)
    assert 0 < report["inference_latency"]["min"] == report["skerry"]["latency_ms"]["min"] / 1000
    assert report["skerry"]["threads"] == 1 and 0 < report["ram_peak"] < 100
    assert (result["raw_output"], result["model_output"]) == (None, None)


def test_uploads_outlast_their_files_and_follow_their_changes(api):
    config = OnDeviceTrainingConfig()
    config.set_learning_parameters(batch_size=np.int64(50), epochs=1)
    first = api.uploadDataset("x_train.bin")
    assert api.uploadDataset(Path("x_train.bin")) == first and api.getDatasets() == [first]
    config.set_input_config("x", (64,), np.float32, first, Path("x_test.bin"))
    config.set_output_config("y", [1], "int64", "y_train.bin", "y_test.bin")
    api.uploadDataset("y_train.bin")
    Path("y_train.bin").unlink()
    np.zeros(64, np.float32).tofile("x_train.bin")
    assert api.uploadDataset("x_train.bin") != first
    id = api.startOdtBenchmark("local", "ort", "artifacts.zip", config)
    Path("artifacts.zip").unlink()
    assert api.waitBenchmarkResult(id)["report"]["skerry"]["samples"] == 500
    assert api.deleteDataset(first) and not api.deleteDataset(first)
    assert first not in api.getDatasets() and not api.deleteDataset("../../devices.json")


def test_one_save_path_serves_many_benchmarks(api):
    ids = [api.startBenchmark("local", "ort", "model.onnx", runs) for runs in (1, 2)]
    reports = {id: api.waitBenchmarkResult(id, save_path="results")["report"] for id in ids * 2}
    assert [report["nb_infernece"] for report in reports.values()] == [1, 2]
    for id, report in reports.items():
        assert json.loads(Path(f"results/{id}_benchmark_report.json").read_text()) == report


def test_failed_and_deleted_benchmarks(lab, api, capsys):
    failed = api.startBenchmark("local", "ort", "x.npy")
    result = api.waitBenchmarkResult(failed, save_path="results")
    assert result["report"] is None and "x.npy" in result["error_log"]
    assert result["error_log"] in capsys.readouterr().err
    assert result["error_log"] in Path(f"results/{failed}_error_log.txt").read_text()

    endless = api.startBenchmark("local", "ort", "model.onnx", 10**9, parameters={"threads": 1})
    assert api.getBenchmarkStatus(endless)["status"] in ("queued", "running")
    assert api.getBenchmarkReport(endless) is None
    assert [info["id"] for info in api.getBenchmarks()["benchmarks"]] == [endless, failed]
    assert [info["model"] for info in api.getBenchmarks(status="failed")["benchmarks"]] == ["x.npy"]
    assert api.deleteBenchmark(endless) and lab.status(int(endless)).state == "cancelled"
    api.startBenchmark("local", "ort", "model.onnx")
    for id in (endless, "abc"):
        with pytest.raises(skerry.Error, match="there is no benchmark"):
            api.getBenchmarkStatus(id)


def test_what_cannot_work_says_why_and_starts_nothing(lab, api):
    def start(target="local", runtime="ort", model="model.onnx", **options):
        return lambda: api.startBenchmark(target, runtime, model, **options)

    Path("bad.yaml").write_text(SETUP.replace(f'{PASSWORD}"', PASSWORD))
    Path("listed.yaml").write_text("devices: [rpi5]")
    for call, message in [
        (start("rpi5"), "`skerry lab devices add rpi5 ssh:USER@HOST`"),
        (start(runtime="tflite"), "Convert the model to ONNX"),
        (start(model="absent.onnx"), "'absent.onnx' is no file"),
        (start(dataset="absent.bin"), "'absent.bin' is no file"),
        (start(inference_number=0), "inference_number"),
        (start(parameters={"delegate": "gpu"}), "no parameter 'delegate'"),
        (start(parameters={"threads": "many"}), "needs a whole number"),
        (start(target_uids=["a"]), "target_uids"),
        (lambda: api.startFLExperiment(None), "no federated learning"),
        (lambda: dAIEdgeVLabAPI("absent.yaml"), "cannot read 'absent.yaml'"),
        (lambda: dAIEdgeVLabAPI("bad.yaml"), "not valid YAML.*line"),
        (lambda: dAIEdgeVLabAPI("listed.yaml"), "rpi5: ssh:"),
        (lambda: OnDeviceTrainingConfig("absent.json"), "cannot read 'absent.json'"),
        (lambda: OnDeviceTrainingConfig("{"), "not valid JSON"),
        (lambda: OnDeviceTrainingConfig(CONFIG | {"output": {}}), "lacks output.shape"),
    ]:
        with pytest.raises(skerry.Error, match=message) as error:
            call()
        assert PASSWORD not in str(error.value)
    assert not lab.list() and not api.getBenchmarks()["benchmarks"]


def test_the_forms_of_a_config(api):
    for form in ("config.json", Path("config.json"), json.dumps(CONFIG), CONFIG):
        config = OnDeviceTrainingConfig(form)
        assert json.loads(config.get_config_str()) == CONFIG
    assert config.get_input_data_files() == [
        f"{n}_{p}.bin" for n in "xy" for p in ("train", "test")
    ]
    assert config.validate_config(config.config) and config.input_spec["shape"] == [64]
    with pytest.warns(UserWarning, match="learning_parameters.epochs"):
        assert not config.validate_config(CONFIG | {"learning_parameters": {"batch_size": 1}})
