"""What the examples that train achieve. test_docs.py runs the commands of their pages."""

import json
import math

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import stand_ins
from example_support import read_idx, run_example
from fashion_support import read_test_set
from support import shared_data


def last_epoch(folder):
    return json.loads((folder / "report.json").read_text())["epochs"][-1]


@pytest.mark.parametrize(
    ("epochs", "least"), [(1, 0.95), pytest.param(10, 0.988, marks=pytest.mark.full)]
)
def test_train_and_export(tmp_path, epochs, least):
    mnist = shared_data("mnist")
    run_example("train_and_export/train.py", mnist, tmp_path, "--epochs", epochs)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    pixels, truth = read_idx(
        *(mnist / f"t10k-{n}-ubyte.gz" for n in ("images-idx3", "labels-idx1"))
    )
    batches = (pixels.reshape(-1, 100, 1, 28, 28) / np.float32(255) - 0.1307) / 0.3081
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    scores = np.concatenate([session.run(None, {"image": batch})[0] for batch in batches])
    accuracy = np.mean(scores.argmax(1) == truth)
    print(f"\n{accuracy:.2%} in ONNX Runtime; the last epoch: {last_epoch(tmp_path)}")
    assert accuracy >= least
    assert last_epoch(tmp_path)["test_accuracy"] == pytest.approx(accuracy, abs=2e-4)


def test_train_from_artifacts_on_a_board(board, tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    pixels, classes = (array[:800] for array in read_test_set())
    for name, part in {"train": slice(0, 600), "t10k": slice(600, 800)}.items():
        stand_ins.save_idx(tmp_path / f"{name}-images-idx3-ubyte.gz", pixels[part])
        stand_ins.save_idx(tmp_path / f"{name}-labels-idx1-ubyte.gz", classes[part])
    job, output = tmp_path / "job", tmp_path / "trained"
    run_example("train_from_artifacts/prepare.py", tmp_path, job)
    said = run_example("train_from_artifacts/train.py", job, output, "--device", board.device)
    session = onnxruntime.InferenceSession(output / "model.onnx")
    (chances,) = session.run(["output"], {"input": pixels[600:, None] / np.float32(255)})
    accuracy = np.mean(chances.argmax(1) == classes[600:])
    assert accuracy > 0.4
    assert f"{accuracy:.2%} on the test set\n{board.device} (" in said


def test_adapt_pretrained_changes_only_the_last_block_and_the_head(tmp_path):
    given = stand_ins.classifier(["batch", 3, 32, 32])
    onnx.save(given, tmp_path / "given.onnx")
    stand_ins.save_class_folders(pets := tmp_path / "pets", ["hen", "pig"])
    output = tmp_path / "run"
    run_example("adapt_pretrained/adapt.py", pets, pets, output, "--model", tmp_path / "given.onnx")
    adapted = onnx.load(output / "model.onnx")
    before, after = (
        {weight.name: onnx.numpy_helper.to_array(weight) for weight in model.graph.initializer}
        for model in (given, adapted)
    )
    kept = {name for name, values in before.items() if np.array_equal(values, after.get(name))}
    assert kept == {"conv1.weight", "conv1.bias"}
    metadata = {entry.key: entry.value for entry in adapted.metadata_props}
    assert json.loads(metadata["skerry.labels"]) == ["hen", "pig"]


def adapted_by_pytorch(train, test, side, epochs, seed):
    """The accuracy of the example's recipe."""
    import timm
    import torch

    def tensors(pixels, classes):
        resized = [
            Image.fromarray(x).resize((side, side), Image.Resampling.BILINEAR) for x in pixels
        ]
        images = torch.tensor(np.stack(resized)[:, None] / 255, dtype=torch.float32)
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return (images - mean) / std, torch.tensor(classes).long()

    torch.manual_seed(seed)
    network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=10)
    network.eval().requires_grad_(False)
    trained = torch.nn.ModuleList([network.layer4[1], network.fc]).train().requires_grad_()
    images, classes = tensors(*train)
    optimizer = torch.optim.AdamW(trained.parameters(), 2e-3, weight_decay=0.01)
    steps = epochs * math.ceil(len(images) / 32)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(32):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(images[batch]), classes[batch]).backward()
            optimizer.step()
            schedule.step()
    images, classes = tensors(*test)
    with torch.no_grad():
        predictions = torch.cat([network.eval()(batch).argmax(1) for batch in images.split(100)])
    return (predictions == classes).float().mean().item()


@pytest.mark.full
def test_adapt_pretrained_reaches_pytorch_s_accuracy(tmp_path):
    pixels, classes = read_test_set()
    parts = {"train": slice(0, 800), "test": slice(800, 1800)}
    for name, part in parts.items():
        for index, (image, label) in enumerate(zip(pixels[part], classes[part], strict=True)):
            (tmp_path / name / f"class{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / name / f"class{label}/{index}.png")
    arrays = [(pixels[part], classes[part]) for part in parts.values()]
    ours, theirs = [], []
    # They differ in their first weights and their order of samples, so one seed says little.
    for seed in range(5):
        folders = [tmp_path / name for name in ("train", "test", f"run{seed}")]
        flags = ["--side", 64, "--epochs", 2, "--seed", seed]
        run_example("adapt_pretrained/adapt.py", *folders, *flags)
        ours.append(last_epoch(folders[2])["test_accuracy"])
        theirs.append(adapted_by_pytorch(*arrays, 64, 2, seed))
    print(f"\nSkerry {np.round(ours, 3)}, PyTorch {np.round(theirs, 3)}")
    assert np.mean(ours) > np.mean(theirs) - 0.015
