"""Models from Hugging Face, and real inputs for them. They need the full tests' packages."""

import importlib
import json
from pathlib import Path

import numpy as np
from PIL import Image

from agreement import reference_session
from support import shared_data

MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PHONEMES = "ɡˈʊd mˈɔːɹnɪŋ, hˈaʊ ɑːɹ juː tədˈeɪ?"  # noqa: RUF001
WORDS = "good morning, how are you today"


# These are imported late, because only the full tests have them.
def fetched(repository, name):
    return Path(importlib.import_module("huggingface_hub").hf_hub_download(repository, name))


def exported(name):
    return importlib.import_module("torch_transformers").exported(name)


def tokenizer(repository):
    tokenizers = importlib.import_module("tokenizers")
    return tokenizers.Tokenizer.from_file(str(fetched(repository, "tokenizer.json")))


def sentence_batches():
    encoder = tokenizer(MINILM)
    encoder.enable_padding()
    for texts in (
        ["A skerry is a small rocky island."],
        ["Hi", "The ferry leaves at noon, unless the wind turns.", "Tide tables for March"],
        ["The keeper climbed the stairs and lit the lamp. " * 9],
    ):
        batch = encoder.encode_batch(texts)
        yield {
            "input_ids": np.array([text.ids for text in batch]),
            "attention_mask": np.array([text.attention_mask for text in batch]),
            "token_type_ids": np.array([text.type_ids for text in batch]),
        }


def photo(name, size):
    image = Image.open(shared_data(f"imagenet/eval/{name}.JPEG")).convert("RGB").resize(size)
    return np.asarray(image, "f4").transpose(2, 0, 1)[None] / 255


def voice_feeds(phonemes):
    table = json.loads(fetched(VOICE[0], VOICE[1] + ".json").read_text())["phoneme_id_map"]
    ids = [i for symbol in "^" + "".join(f"_{p}" for p in phonemes) + "_$" for i in table[symbol]]
    # The scales are those of the sound's noise, the length, and the length's noise.
    scales = np.array([0, 1, 0], "f4")
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def check_whisper(open_pair):
    """Has it write down what Piper says. `open_pair` makes a `Pair` from a path."""
    (sound,) = reference_session(fetched(*VOICE)).run(None, voice_feeds(PHONEMES))
    times = np.arange(0, sound.size, 22050 / 16000)
    sound = np.interp(times, np.arange(sound.size), sound.ravel())
    extract = importlib.import_module("transformers").WhisperFeatureExtractor()
    features = extract(sound, sampling_rate=16000, return_tensors="np")["input_features"]

    encoder = open_pair(fetched("Xenova/whisper-tiny", "onnx/encoder_model.onnx"))
    heard = [side["last_hidden_state"] for side in encoder.run({"input_features": features})]
    encoder.check()

    # One If holds two decoders: for the first step, and for those that have a cache.
    decoder = open_pair(fetched("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"))
    text = tokenizer("openai/whisper-tiny")
    start = ("startoftranscript", "en", "transcribe", "notimestamps")
    tokens = [text.token_to_id(f"<|{name}|>") for name in start]
    past = [i.name for i in decoder.session.get_inputs() if i.name.startswith("past")]
    states = [
        {"encoder_hidden_states": hidden} | dict.fromkeys(past, np.zeros((1, 6, 0, 64), "f4"))
        for hidden in heard
    ]
    for step in range(8):
        feeds = {
            "input_ids": np.array([tokens[-1:] if step else tokens]),
            "use_cache_branch": np.array([step > 0]),
        }
        sides = decoder.run(*(feeds | state for state in states))
        for state, side in zip(states, sides, strict=True):
            for name in past:
                if step == 0 or ".decoder." in name:
                    state[name] = side[name.replace("past_key_values", "present")]
        tokens.append(int(sides[0]["logits"][0, -1].argmax()))
    assert WORDS in text.decode(tokens).lower()
    decoder.check()
