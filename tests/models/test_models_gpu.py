"""Whole models on the GPU, against the CPU, which the other files here hold to ONNX Runtime."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from agreement import MIN_DB
from bench import models
from gpu_support import GpuPair
from hub_models import (
    MINILM,
    check_whisper,
    exported,
    fetched,
    photo,
    sentence_batches,
    tokenizer,
)
from language_models import SMOLLM2, smollm2, tiny_llama
from real_models import QUANTIZED, check_quantized_layers, planes, spectrograms, vww_photos
from support import ROOT, shared_data, snr_db

full = pytest.mark.full
# The submissions of a run with new shapes, whose plan first uploads what follows from them.
NEW_SHAPES = 2


def digits():
    return [np.random.default_rng(0).random((1, 1, 28, 28), "f4") * 255]


def file_ends():
    file = (ROOT / "dev").read_bytes()
    return [np.array([list(file[:1024] + file[-1024:])], np.int32)]


def lines_of_text():
    for width in (192, 150):
        line = Image.new("RGB", (width, 48), "white")
        ImageDraw.Draw(line).text((4, 6), "Harbour light", "black", font_size=28)
        yield np.concatenate([planes(line), planes(line.rotate(180))]) / 127.5 - 1


def faces():
    return [photo("n10148035_groom", size)[:, ::-1] * 255 for size in [(256, 256), (96, 160)]]


def grey_photo():
    return [photo("n02123045_tabby", (224, 224)).mean(1, keepdims=True)]


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("models/mnist8_cntk.onnx", digits),
        ("models/magika_v3_3.onnx", file_ends),
        ("models/micro_kws_fp32.onnx", lambda: spectrograms(5)),
        pytest.param("mlperf-tiny/vww.onnx", lambda: vww_photos(5), marks=full),
        pytest.param("models/ppocr_cls_v2.onnx", lines_of_text, marks=full),
        pytest.param("models/super_resolution10.onnx", grey_photo, marks=full),
        pytest.param("models/yunet_n_dynamic.onnx", faces, marks=full),
    ],
)
def test_float_models(name, inputs):
    pair = GpuPair(shared_data(name))
    (declared,) = pair.session.get_inputs()
    for x in inputs():
        pair.run({declared.name: x})
    pair.check()


@full
def test_yolox_boxes_and_scores():
    pair = GpuPair(shared_data("models/yolox_nano.onnx"))
    sides = pair.run({"images": photo("n02123045_tabby", (416, 416)) * 255})
    # Apart, or the boxes would drown the much smaller scores.
    for part in (slice(0, 4), slice(4, 5), slice(5, None)):
        assert snr_db(*(side["output"][..., part] for side in sides)) >= MIN_DB
    pair.check()


QUANTIZED_MODELS = [
    pytest.param(name, marks=[full] * ("micro_kws" not in name)) for name in QUANTIZED
]


@pytest.mark.parametrize("name", QUANTIZED_MODELS)
def test_whole_quantized_models(name):
    pair = GpuPair(shared_data(name))
    (declared,) = pair.session.get_inputs()
    for x in QUANTIZED[name](20):
        pair.run({declared.name: x})
    pair.check()


@full
@pytest.mark.parametrize("name", QUANTIZED)
def test_each_quantized_layer_is_within_one_step(name):
    check_quantized_layers(name, backend="vulkan")


@pytest.mark.parametrize(
    ("name", "signal", "state", "fixed", "on_cpu"),
    [
        ("silero_vad", (1, 576), (2, 1, 128), [np.array(16000)], ["Equal"]),
        pytest.param("silero_vad", (3, 288), (2, 3, 128), [np.array(8000)], ["Equal"], marks=full),
        ("dtln_1", (1, 1, 257), (1, 2, 128, 2), [], []),
    ],
)
def test_speech_models_with_their_state_fed_back(name, signal, state, fixed, on_cpu):
    pair = GpuPair(shared_data(f"models/{name}.onnx"))
    names = [value.name for value in pair.session.get_inputs()]
    result, following = pair.outputs
    states, results = [np.zeros(state, np.float32)] * 2, []
    rng = np.random.default_rng(0)
    for step in range(30):
        x = (rng.random(signal) * np.cos(step / 7) ** 2).astype(np.float32)
        feeds = (dict(zip(names, [x, old, *fixed], strict=True)) for old in states)
        sides = pair.run(*feeds, unrated=[result])
        states = [side[following] for side in sides]
        results.append([side[result] for side in sides])
    # Over all steps: alone, the near-zero score of a silent one would show only its rounding.
    assert snr_db(*np.swapaxes(results, 0, 1)) >= MIN_DB
    # The host picks a branch, whose body is a submission between the upload and the download.
    pair.check(on_cpu=on_cpu, submissions=3 if on_cpu else 1)


def decode(pair, llama, prompt, count):
    """Greedy steps, in which each side keeps its own cache. Yields the tokens after each."""
    tokens, caches = list(prompt), [None, None]
    for _ in range(count):
        sides = pair.run(*(llama.feeds(tokens, cache) for cache in caches))
        (logits, *ours), (_, *theirs) = (side.values() for side in sides)
        caches = ours, theirs
        tokens.append(int(logits[0, -1].argmax()))
        yield tokens


@pytest.mark.parametrize("rotates_in_attention", [False, pytest.param(True, marks=full)])
def test_a_decode_loop_seldom_compiles(rotates_in_attention, tmp_path, monkeypatch):
    llama = tiny_llama()
    pair = GpuPair(llama.model(rotates_in_attention), "tiny_llama")
    monkeypatch.setenv("SKERRY_GPU_DUMP", str(tmp_path))
    kernels = [len(list(tmp_path.iterdir())) for _ in decode(pair, llama, range(20), 80)]
    # A few kernels are chosen anew each time that the cache doubles.
    assert kernels[0] > 0
    assert len(set(kernels)) <= 10
    assert set(pair.submissions) == {NEW_SHAPES}
    pair.check(submissions=NEW_SHAPES)


@full
def test_smollm2_in_4_bits():
    llama, text = smollm2(), tokenizer(SMOLLM2)
    pair = GpuPair(llama.model(), "SmolLM2-135M")
    *_, tokens = decode(pair, llama, text.encode("One, two, three, four,").ids, 4)
    assert "five" in text.decode(tokens)
    pair.check(submissions=NEW_SHAPES)


@full
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2"])
def test_classifiers(name):
    pair = GpuPair(models.model_path(name))
    pair.run({"input": (photo("n01806143_peacock", (224, 224)) - 0.45) / 0.226})
    pair.check()


@full
def test_minilm():
    pair = GpuPair(fetched(MINILM, "onnx/model.onnx"), "MiniLM")
    for feeds in sentence_batches():
        pair.run(feeds)
    pair.check()


@full
def test_vit():
    pair = GpuPair(exported("vit"))
    actual, _ = pair.run({"pixel_values": photo("n01806143_peacock", (224, 224)) * 2 - 1})
    assert actual["logits"].argmax() == 84
    pair.check()


@full
def test_whisper_writes_down_what_piper_says():
    check_whisper(GpuPair)
