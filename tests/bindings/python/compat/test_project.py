"""`skerry.Project`, as scripts for onnc.bench use it."""

import copy
import gzip
import itertools
import json
import os
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import skerry
from analyzer_support import frames, split_model
from cli_support import json_of
from compile_models import model_of, network, noise
from compile_support import needs_qemu
from fashion_support import IMAGES, TRUTH
from support import shared_data, snr_db

MODEL, X = network()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def deployed(samples, model=MODEL, preprocess=None, **options):
    pixels = {"preprocess": preprocess} if preprocess else {}
    project = skerry.Project("pets")
    project.add_model(model, samples, **options)
    project.compile(target="CMSIS-NN-DEFAULT", converter_params={"accuracy_level": 0} | pixels)
    return project.save("out")


def test_a_script_for_onnc_bench(tmp_path):
    skerry.login("key", "password")
    onnx.save(MODEL, "model.onnx")
    formats = skerry.ModelFormat.ONNX, skerry.DatasetFormat.NDARRAY
    project = skerry.Project("../Pets & co")
    inputs = [skerry.Tensor("x", (1, 3, 12, 12), skerry.ModelDataType.FP32)]
    project.add_model("model.onnx", X, *formats, model_inputs=inputs, model_outputs=[["y"]])
    assert project.compile(target="cortex-m4")["id"] == 1
    deployment = project.save("out")
    assert 0 < deployment.report["sram_size"] < deployment.report["flash_size"]
    assert "Using 16 samples" in deployment.logs
    assert "out/build/inference.h" in deployment.compiled_files
    assert "pets_co_run" in (tmp_path / "out/build/inference.h").read_text()
    assert Path(project.experiments()[0]["path"]).is_relative_to(tmp_path / "home/projects")

    again = skerry.Project("../Pets & co")
    with pytest.raises(skerry.Error, match="too few"):
        again.compile("cortex-m55", ram="1K")
    again.compile("cortex-m55", bits=16)
    first, second = again.experiments()
    assert second["snr_db"] > first["snr_db"] + 30
    assert re.search(r"2 +model.onnx +cortex-m55 .* dB +bits=16", again.compare())
    assert again.save("first", experiment=1).report == deployment.report
    assert skerry.Project("../Pets & CO").experiments() == []


def saved(name, save, *args, **options):
    save(name, *args, **options)
    return name


def save_pb(name, array):
    onnx.save_tensor(onnx.numpy_helper.from_array(array), name)


def folder_of_files():
    Path("rows").mkdir()
    for number, row in enumerate(X):
        np.save(f"rows/{number:02}.npy", row)
    return "rows"


FORMS = {
    "npy": lambda: saved("x.npy", np.save, X),
    "memmap": lambda: np.load(saved("x.npy", np.save, X), mmap_mode="r"),
    "npz": lambda: saved("x.npz", np.savez, x=X, y=np.arange(16)),
    "folder": folder_of_files,
    "pb": lambda: saved("x.pb", save_pb, X),
    "float64, channels last": lambda: X.transpose(0, 2, 3, 1).astype(float),
    "list": lambda: list(X),
    "pairs": lambda: [(x, 3) for x in X],
    "batches": lambda: ((x, np.zeros(len(x))) for x in np.array_split(X, 3)),
    "dicts": lambda: [{"image": x, "label": 1} for x in X],
    "with targets": lambda: (X, 9 * X),
    "Keras's splits": lambda: ((X, np.arange(16)), (9 * X[:4], np.arange(4))),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_samples_gives_the_same_code(form):
    expected = deployed(X).report
    assert deployed(FORMS[form]()).report == expected


class Photos:
    """A million, of mixed sizes and modes."""

    def __init__(self):
        self.read = []

    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        self.read.append(index)
        pixels = np.random.default_rng(index).integers(0, 256, (20 + index % 7, 30, 3), np.uint8)
        return Image.fromarray(pixels).convert(["RGB", "L", "P", "CMYK"][len(self.read) % 4]), 0


def test_a_huge_data_set_of_images():
    photos = Photos()
    logs = "\n".join(deployed(photos, preprocess="unit", max_samples=10).logs)
    assert [index // 100_000 for index in photos.read] == list(range(10))
    assert "Taking 10 of the data set's 1,000,000 items" in logs
    assert re.search("resize.*12x12", logs, re.IGNORECASE)


def test_an_endless_stream():
    assert "first 20,000 items" in deployed(itertools.cycle(X), max_samples=8).logs[0]


@pytest.mark.parametrize("form", [np.array, iter, lambda x: Path(saved("x.pb", save_pb, x))])
def test_classes_that_take_turns_are_all_seen(form):
    x = np.tile(np.float32([[1], [1], [1], [100]]), (64, 4))
    report = deployed(form(x), model_of("y = Add(x, x)", {"x": x[:1]}), max_samples=16).report
    assert report["inputs"][0]["scale"] > 99 / 255


def test_several_inputs():
    model = model_of("y = Add(a, b)", {"a": noise(1, 4), "b": noise(1, 4)})
    a, b = noise(9, 4), noise(9, 4)
    by_name = deployed({"b": b, "a": a}, model).report
    assert deployed([(x, y, 0) for x, y in zip(a, b, strict=True)], model).report == by_name
    assert deployed((a, b), model).report == by_name
    with pytest.raises(skerry.Error, match="the model's inputs are"):
        deployed({"B": b, "A": a}, model)


def test_signals_are_transposed_as_images_are():
    x = noise(9, 3, 10)
    model = model_of("y = Conv(x, w)", {"x": x[:1]}, w=noise(4, 3, 3))
    assert deployed(x.transpose(0, 2, 1), model).report == deployed(x, model).report


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("kind", [skerry.ModelFormat.NON_SPECIFIED, skerry.ModelFormat.PTH])
def test_nothing_is_unpickled(tmp_path, kind):
    (tmp_path / "model.pth").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(skerry.Error, match="allow_pickle=True"):
        skerry.Project("p").add_model("model.pth", X, kind)
    np.save("x.npy", np.array([Trap()]), allow_pickle=True)
    with pytest.raises(skerry.Error, match="as arrays of numbers"):
        skerry.Project("p").add_model(MODEL, "x.npy")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.compile("cortex-m4"), "call add_model"),
        (lambda p: p.save("out"), "call compile"),
        (lambda p: p.add_model("none.onnx"), "does not exist"),
        (lambda p: p.add_model(3), "is no model"),
        (lambda p: p.add_model(MODEL, []), "there are no samples"),
        (lambda p: p.add_model(MODEL, X[..., :5]), r"the samples have \[16, 3, 12, 5\]"),
        (lambda p: p.add_model(MODEL, [X[0], X[1] * np.nan]), "sample 1 of 'x' holds NaN"),
        (lambda p: p.add_model(MODEL, X, model_inputs=[3]), "must be a Tensor"),
        (lambda p: p.add_model(MODEL, X, model_outputs=["z"]), "its outputs are 'y'"),
        (lambda p: (p.add_model(MODEL, X), p.compile("c", {"bit": 8})), "no option 'bit'"),
        (lambda p: (p.add_model(MODEL, X), p.compile("m3")), "the targets are"),
    ],
)
def test_mistakes_are_named(call, message):
    project = skerry.Project("p")
    with pytest.raises(skerry.Error, match=message):
        call(project)
    assert project.experiments() == []


def test_an_input_of_open_rank_takes_the_shape_of_its_samples():
    model = copy.deepcopy(MODEL)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    report = deployed(X, model).report
    assert report["inputs"][0]["shape"] == [1, 12, 12, 3]  # The compiled code has channels last
    assert report["quantization"]["samples"] == len(X)


def test_warnings_point_at_the_script_and_names_stay_text():
    onnx.save(MODEL, "a\n\x1b[2J.onnx")
    project = skerry.Project("p")
    project.add_model("a\n\x1b[2J.onnx", X * 0)
    with pytest.warns(UserWarning, match="zero") as caught:
        project.compile("c")
    assert {warning.filename for warning in caught} == {__file__}
    _, row = project.compare().splitlines()
    assert r"a\n\x1b[2J.onnx" in row


def test_saving_keeps_other_files(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    deployed(X).deploy("copy")
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    assert not (tmp_path / "copy/notes.txt").exists()
    (tmp_path / "out/build/main.cpp").write_text("mine")
    deployed(X)
    assert (tmp_path / "out/build/main.cpp").read_text() == "mine"
    (tmp_path / "out/plan.json").write_text("{}")
    with pytest.raises(skerry.Error, match="would be lost"):
        deployed(X)


@pytest.mark.filterwarnings("error")
def test_a_deployment_for_an_accelerator_holds_the_whole_folder():
    model, x = split_model(), frames(4)[:, 0]
    project = skerry.Project("camera")
    project.add_model(model, x)
    experiment = project.compile("NVDLA-NV-SMALL-DEFAULT")
    deployment = project.save("out")
    assert deployment.compiled_files == ["out/build/model_0.nvdla", "out/build/model_1.nvdla"]
    assert {*os.listdir("out")} == {*os.listdir(experiment["path"])} - {"record.json"}
    (actual,), (expected,) = (
        skerry.InferenceSession(source).run(None, {"x": x[:1]})
        for source in (deployment.deploy("copy").base_path, model.SerializeToString())
    )
    assert snr_db(actual, expected) == pytest.approx(experiment["snr_db"], abs=2)

    # Nothing is left of the compilation that a folder held before.
    project.compile("nvdla-small", max_subgraphs=1)
    assert project.save("out").compiled_files == ["out/build/model.nvdla"]
    assert not list(Path("out").glob("subgraph_2.*"))
    project.compile("tda4vm", widen_weights="third")
    assert project.save("out").compiled_files == [
        "out/build/README.txt",
        "out/build/model.float.onnx",
        "out/build/tidl_options.json",
    ]
    options = json.loads(Path("out/build/tidl_options.json").read_text())
    assert options["advanced_options:params_16bit_names_list"] == "y"


class Classified:
    """A data set of ImageNet's photos, each with its class."""

    def __init__(self, files, classes=None):
        self.files, self.classes = files, classes or [0] * len(files)

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        from torchvision.models import ResNet18_Weights

        photo = Image.open(self.files[index]).convert("RGB")
        return ResNet18_Weights.DEFAULT.transforms()(photo), self.classes[index]


@pytest.mark.full
def test_a_pretrained_resnet_18_keeps_its_accuracy_on_the_accelerators(torch):
    import timm

    data = shared_data("imagenet")
    module = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    project = skerry.Project("resnet")
    project.add_model(module, Classified(sorted((data / "calibration").iterdir())))
    sessions = {"float": skerry.InferenceSession(project._path / "models/1/model.onnx")}
    for target, file in ("nvdla-small", "model.nvdla"), ("tda4vm", "tidl_options.json"):
        project.compile(target)
        deployment = project.save(target)
        assert deployment.compiled_files[-1] == f"{target}/build/{file}"
        report = deployment.report
        convolutions = [layer for layer in report["layers"] if layer["op"].startswith("Conv")]
        assert len(convolutions) == 20
        assert sum(part["device"] != "cpu" for part in report["subgraphs"]) == 1
        assert "cpu" not in {report["subgraphs"][c["subgraph"]]["device"] for c in convolutions}
        sessions[target] = skerry.InferenceSession(target)

    rows = [line.split("\t") for line in (data / "eval.tsv").read_text().splitlines()]
    photos = Classified([data / "eval" / name for name, _ in rows], [int(c) for _, c in rows])
    right = dict.fromkeys(sessions, 0)
    for index in range(len(photos)):
        photo, truth = photos[index]
        for name, session in sessions.items():
            (scores,) = session.run(None, {session.get_inputs()[0].name: photo[None].numpy()})
            right[name] += int(scores.argmax() == truth)
    top1 = {name: 100 * count / len(photos) for name, count in right.items()}
    print(f"\nTop-1 on {len(photos)} photos, emulated: {top1}")
    assert top1["float"] > 70
    assert min(top1.values()) >= top1["float"] - 1.5


@pytest.mark.full
@needs_qemu
def test_a_pytorch_module_with_a_loader_classifies_under_qemu(torch):
    pixels = np.frombuffer(gzip.decompress(IMAGES.read_bytes()), np.uint8, offset=16)
    x = torch.tensor(pixels.reshape(-1, 1, 28, 28) / np.float32(255))
    y = torch.tensor(np.frombuffer(gzip.decompress(TRUTH.read_bytes()), np.uint8, offset=8)).long()
    torch.manual_seed(0)
    nn = torch.nn
    layers = [nn.Conv2d(1, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 16, 3), nn.ReLU()]
    module = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(400, 10))
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x[40:], y[40:]), 32, True)
    optimizer = torch.optim.Adam(module.parameters(), 3e-3)
    for images, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(images), labels).backward()
        optimizer.step()

    report = deployed(loader, module).report
    assert module.training
    assert [layer["kernel"] for layer in report["layers"]] == ["conv", "conv", "max_pool", "dense"]
    np.save("x.npy", x[:40].numpy())
    np.save("y.npy", y[:40].numpy())
    top1 = json_of("eval", "out", "--data", "x.npy", "--truth", "y.npy", "--device", "qemu")["top1"]
    in_float = (module.eval()(x[:40]).argmax(1) == y[:40]).float().mean().item()
    print(f"\n{top1:.1%} under QEMU, {in_float:.1%} in PyTorch")
    assert top1 >= max(0.7, in_float - 0.03)

    chosen = torch.utils.data.DataLoader(
        loader.dataset, batch_sampler=[[1, 2], [5]], collate_fn=lambda items: items[0][0][None]
    )
    assert "Using 3 samples" in deployed(chosen, module).logs

    torch.save(module, "whole.pt")
    files = ["whole.pt"]
    if hasattr(torch.jit, "trace"):
        torch.jit.trace(module, x[:1]).save("traced.pt")
        files.append("traced.pt")
    else:
        with zipfile.ZipFile("traced.pt", "w") as archive:
            archive.writestr("traced/constants.pkl", "")
        with pytest.raises(skerry.Error, match="no longer reads"):
            deployed(loader, "traced.pt", allow_pickle=True)
    shape = ["input", (1, 1, 28, 28), float]
    for file in files:
        again = deployed(loader.dataset, file, model_inputs=shape, allow_pickle=True).report
        assert again["flash_size"] == report["flash_size"]
    torch.save(module.state_dict(), "weights.pt")
    with pytest.raises(skerry.Error, match="load_state_dict"):
        deployed(loader, "weights.pt", allow_pickle=True)
