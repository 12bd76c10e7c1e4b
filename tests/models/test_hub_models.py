"""Transformers and speech models from Hugging Face, against ONNX Runtime.

ONNX files are opened where the hub's client keeps them: behind symbolic links.
"""

import numpy as np
import pytest

from agreement import Pair, reference_session
from hub_models import (
    MINILM,
    PHONEMES,
    VOICE,
    check_whisper,
    exported,
    fetched,
    photo,
    sentence_batches,
    tokenizer,
    voice_feeds,
)
from support import snr_db

pytestmark = pytest.mark.full


def test_minilm():
    path = fetched(MINILM, "onnx/model.onnx")
    assert path.is_symlink()
    pair = Pair(path)
    for feeds in sentence_batches():
        pair.run(feeds)
    pair.check()


def test_quantized_minilm():
    """Each layer takes its scale from the data, so one rounding that differs moves all after it.

    The yardstick is the float model: we must be as close to it as ONNX Runtime is.
    """
    pair = Pair(fetched(MINILM, "onnx/model_quantized.onnx"))
    exact = reference_session(fetched(MINILM, "onnx/model.onnx"))
    for feeds in sentence_batches():
        (truth,) = exact.run(None, feeds)
        ours, theirs = (snr_db(side["last_hidden_state"], truth) for side in pair.run(feeds))
        print(f"\nAgainst the float model: {ours:.1f} dB, and ONNX Runtime {theirs:.1f} dB")
        assert ours >= theirs - 1
    pair.check(min_db=15)


def test_vit():
    pair = Pair(exported("vit"))
    actual, _ = pair.run({"pixel_values": photo("n01806143_peacock", (224, 224)) * 2 - 1})
    assert actual["logits"].argmax() == 84
    pair.check()


def test_detr_finds_a_cat_at_two_sizes():
    pair = Pair(exported("detr"))
    for size in [(320, 256), (275, 301)]:
        actual, _ = pair.run({"pixel_values": (photo("n02123045_tabby", size) - 0.45) / 0.226})
        assert 17 in actual["logits"][0].argmax(1)
    pair.check()


def test_distilgpt2_with_its_cache():
    pair, text = Pair(exported("distilgpt2")), tokenizer("distilbert/distilgpt2")
    tokens = text.encode("One, two, three, four,").ids
    caches = [{f"past.{i}": np.zeros((1, 12, 0, 64), "f4") for i in range(12)}] * 2
    seen = 0
    for _ in range(12):
        feeds = {
            "input_ids": np.array([tokens[seen:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(seen, len(tokens))[None],
        }
        sides = pair.run(*(feeds | cache for cache in caches))
        caches = [{f"past.{i}": side[f"present.{i}"] for i in range(12)} for side in sides]
        seen = len(tokens)
        tokens.append(int(sides[0]["logits"][0, -1].argmax()))
    assert text.decode(tokens).startswith("One, two, three, four, five, six,")
    pair.check()


def test_piper_voice():
    pair = Pair(fetched(*VOICE))
    for phonemes in (PHONEMES, PHONEMES[:14]):
        actual, _ = pair.run(voice_feeds(phonemes))
        assert np.abs(actual["output"]).max() > 0.05
    pair.check()


def test_whisper_writes_down_what_piper_says():
    check_whisper(Pair)
