"""Real tasks for the quantizer: a model, its samples, and the figure that its users go by.

Every figure is measured on data that the quantizer has not seen.
"""

import functools
import json
import math
import pydoc_data.topics
import re
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import models
from bench.engine import Tensors
from bench.quantization import session
from bench.quantization_cases import CASES, DATA

# Gives a model's first output.
Run = Callable[[Tensors], NDArray[Any]]

VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
WHISPER = "Xenova/whisper-tiny"
GPT2 = "distilbert/distilgpt2"


@dataclass(frozen=True)
class Task:
    model: Callable[[], Path]
    feeds: Callable[[], list[Tensors]]
    samples: int  # The first so many feeds are for the quantizer, and the others for the figure
    figure: str
    # The figure, from the float model, the quantized one and the feeds.
    score: Callable[[Run, Run, list[Tensors]], float]


def fetched(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def tokenizer(repository: str) -> Any:
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_file(str(fetched(repository, "tokenizer.json")))
    loaded.no_padding()
    return loaded


def sentences(count: int) -> list[str]:
    """Plain sentences of Python's language reference, which comes with Python."""
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
    found = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{40,160}\.", text)))
    return [found[i] for i in np.random.default_rng(0).permutation(len(found))[:count]]


def photos(name: str, held_out: int) -> list[Tensors]:
    case = CASES[name]
    calibration, others = case.photos()
    (first, *_) = session(case.locate(name)).get_inputs()
    return [{first.name: case.batch(photo)} for photo in calibration + others[:held_out]]


def accuracy(truth: Callable[[], Iterable[int]]) -> Callable[[Run, Run, list[Tensors]], float]:
    def score(_: Run, run: Run, feeds: list[Tensors]) -> float:
        return float(np.mean([run(x).argmax() == y for x, y in zip(feeds, truth(), strict=True)]))

    return score


def classes_in(table: str) -> list[int]:
    rows = sorted(line.split("\t")[:2] for line in (DATA / table).read_text().splitlines())
    return [int(label) for _, label in rows if label.isdigit()]


def boxes(output: NDArray[Any], side: int = 416) -> list[tuple[int, NDArray[Any]]]:
    """YOLOX's detections of score 0.4 or more, after suppression: a class and corners each."""
    cells = np.array(
        [(x, y, s) for s in (8, 16, 32) for y in range(side // s) for x in range(side // s)]
    )
    rows = output[0]
    scores = rows[:, 4] * rows[:, 5:].max(1)
    kept: list[tuple[int, NDArray[Any]]] = []
    for i in sorted(np.flatnonzero(scores >= 0.4), key=lambda i: -scores[i]):
        centre = (rows[i, :2] + cells[i, :2]) * cells[i, 2]
        half = np.exp(rows[i, 2:4]) * cells[i, 2] / 2
        box = (int(rows[i, 5:].argmax()), np.concatenate([centre - half, centre + half]))
        if not has_match(box, kept, 0.45):
            kept.append(box)
    return kept


def has_match(
    box: tuple[int, NDArray[Any]], others: list[tuple[int, NDArray[Any]]], least: float
) -> bool:
    """Whether one of the others has its class, and that much intersection over union."""
    label, a = box
    for b in (corners for other, corners in others if other == label):
        shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
        if shared >= least * ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared):
            return True
    return False


def boxes_kept(exact: Run, run: Run, feeds: list[Tensors]) -> float:
    kept = []
    for feed in feeds:
        if wanted := boxes(exact(feed)):
            found = boxes(run(feed))
            kept += [has_match(box, found, 0.5) for box in wanted]
    return float(np.mean(kept))


def minilm_feeds() -> list[Tensors]:
    texts = tokenizer(models.MINILM_REPOSITORY).encode_batch(sentences(300))
    return [
        {
            "input_ids": np.array([text.ids]),
            "attention_mask": np.array([text.attention_mask]),
            "token_type_ids": np.array([text.type_ids]),
        }
        for text in texts
    ]


def mean_cosine(exact: Run, run: Run, feeds: list[Tensors]) -> float:
    pairs = [(exact(feed)[0].mean(0), run(feed)[0].mean(0)) for feed in feeds]
    return float(np.mean([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs]))


def spoken(texts: list[str]) -> Iterable[NDArray[Any]]:
    """Each text in Piper's voice, at 16 kHz."""
    voice = session(fetched(*VOICE))
    table = json.loads(fetched(VOICE[0], VOICE[1] + ".json").read_text())["phoneme_id_map"]
    for text in texts:
        command = ["espeak-ng", "-q", "--ipa", "-v", "en-us", text]
        phonemes = " ".join(subprocess.check_output(command, encoding="utf-8").split()) + "."
        symbols = "^" + "".join(f"_{p}" for p in phonemes if p in table) + "_$"
        ids = [i for symbol in symbols for i in table[symbol]]
        feed = {"input": [ids], "input_lengths": [len(ids)], "scales": np.array([0, 1, 0], "f4")}
        sound = voice.run(None, feed)[0].ravel()
        yield np.interp(np.arange(0, sound.size, 22050 / 16000), np.arange(sound.size), sound)


def whisper_feeds() -> list[Tensors]:
    path = models.cache_folder() / "quantization/speech.npy"
    if not path.exists():
        from transformers import WhisperFeatureExtractor

        features = WhisperFeatureExtractor()(list(spoken(sentences(36))), sampling_rate=16000)
        with models.written_whole(path) as scratch:
            np.save(scratch, features["input_features"])
    return [{"input_features": clip[None]} for clip in np.load(path)]


def same_transcripts(exact: Run, run: Run, feeds: list[Tensors]) -> float:
    """Both encoders feed the float decoder, which takes the likeliest token each time."""
    decoder = session(fetched(WHISPER, "onnx/decoder_model_merged.onnx"))
    past = [value.name for value in decoder.get_inputs() if value.name.startswith("past")]
    wanted = ["logits", *(name.replace("past_key_values", "present") for name in past)]
    code = tokenizer("openai/whisper-tiny").token_to_id
    start = [code(f"<|{x}|>") for x in ("startoftranscript", "en", "transcribe", "notimestamps")]

    def transcript(hidden: NDArray[Any]) -> list[int]:
        tokens = list(start)
        state = dict.fromkeys(past, np.zeros((1, 6, 0, 64), "f4"))
        while tokens[-1] != code("<|endoftext|>") and len(tokens) < 64:
            cached = tokens != start
            feed = {"input_ids": [tokens[-1:] if cached else tokens], "use_cache_branch": [cached]}
            logits, *cache = decoder.run(wanted, feed | state | {"encoder_hidden_states": hidden})
            for name, part in zip(past, cache, strict=True):
                if not cached or ".decoder." in name:
                    state[name] = part
            tokens.append(int(logits[0, -1].argmax()))
        return tokens

    return float(np.mean([transcript(exact(feed)) == transcript(run(feed)) for feed in feeds]))


def distilgpt2() -> Path:
    path = models.cache_folder() / "models/distilgpt2.onnx"
    if not path.exists():
        import torch
        import transformers

        network = transformers.GPT2LMHeadModel.from_pretrained(GPT2, use_cache=False).eval()
        with models.written_whole(path) as scratch:
            torch.onnx.export(
                network,
                (torch.ones(1, 8, dtype=torch.int64),),
                scratch,
                dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
                external_data=False,
                verbose=False,
            )
    return path


def distilgpt2_feeds() -> list[Tensors]:
    ids = tokenizer(GPT2).encode(" ".join(sentences(300))).ids
    return [{"input_ids": row[None]} for row in np.reshape(ids[: 72 * 64], (72, 64))]


def perplexity_ratio(exact: Run, run: Run, feeds: list[Tensors]) -> float:
    def surprise(model: Run, feed: Tensors) -> float:
        logits = model(feed)[0, :-1]
        logits = logits - logits.max(1, keepdims=True)
        chosen = np.take_along_axis(logits, feed["input_ids"][0, 1:, None], 1)[:, 0]
        return float(np.mean(np.log(np.exp(logits).sum(1)) - chosen))

    return math.exp(np.mean([surprise(run, feed) - surprise(exact, feed) for feed in feeds]))


def of_photos(
    name: str, held_out: int, figure: str, score: Callable[[Run, Run, list[Tensors]], float]
) -> Task:
    case = CASES[name]
    locate, feeds = functools.partial(case.locate, name), functools.partial(photos, name, held_out)
    return Task(locate, feeds, case.samples, figure, score)


IMAGENET = accuracy(lambda: classes_in("imagenet/eval.tsv"))
TASKS = {
    "yolox_nano": of_photos("yolox_nano", 600, "Boxes kept", boxes_kept),
    "minilm": Task(
        lambda: fetched(models.MINILM_REPOSITORY, "onnx/model.onnx"),
        minilm_feeds,
        100,
        "Mean cosine",
        mean_cosine,
    ),
    "whisper": Task(
        lambda: fetched(WHISPER, "onnx/encoder_model.onnx"),
        whisper_feeds,
        16,
        "Same transcript",
        same_transcripts,
    ),
    "distilgpt2": Task(distilgpt2, distilgpt2_feeds, 32, "Perplexity to float's", perplexity_ratio),
    "resnet18": of_photos("resnet18", 600, "Accuracy", IMAGENET),
    "resnet50": of_photos("resnet50", 600, "Accuracy", IMAGENET),
    "vww": of_photos(
        "vww", 150, "Accuracy", accuracy(lambda: classes_in("mlperf-tiny/vww_truth.tsv")[100:])
    ),
}
