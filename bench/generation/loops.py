"""Each engine's way to keep a cache from token to token, and the loop that is timed."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bench.engine import Tensors
from bench.engines import onnx_runtime_options
from bench.worker import peak_megabytes

WARM_UP_TOKENS = 8


@dataclass(frozen=True)
class LanguageModel:
    name: str
    path: Path
    # The shape of each layer's keys, and of its values, is [1, heads, tokens, head_size].
    heads: int
    head_size: int
    # Whether ONNX Runtime can write the cache in place, as it can with GroupQueryAttention.
    shares_cache: bool = False


class Decoder(ABC):
    name: ClassVar[str]
    version: str

    @abstractmethod
    def __init__(self, model: LanguageModel, threads: int, capacity: int) -> None:
        """No text will have more than `capacity` tokens."""

    @abstractmethod
    def feed(self, tokens: Sequence[int], position: int) -> NDArray[Any]:
        """Gives the last token's logits. The cache holds `position` tokens, and 0 starts anew."""


class FedBack(Decoder):
    """Each run's cache outputs are the next run's inputs."""

    def _start(self, session: Any, model: LanguageModel) -> None:
        self._session = session
        self._inputs = [value.name for value in session.get_inputs()]
        self._pasts = [name for name in self._inputs if name.startswith("past")]
        self._empty = np.zeros((1, model.heads, 0, model.head_size), np.float32)
        self._cache: list[Any] = []

    def _text_feeds(self, tokens: Sequence[int], position: int) -> Tensors:
        end = position + len(tokens)
        feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, end), np.int64)}
        if "position_ids" in self._inputs:
            feeds["position_ids"] = np.arange(position, end)[None]
        return feeds

    def feed(self, tokens: Sequence[int], position: int) -> NDArray[Any]:
        if position == 0:
            self._cache = [self._empty] * len(self._pasts)
        feeds = self._text_feeds(tokens, position)
        feeds.update(zip(self._pasts, self._cache, strict=True))
        logits, *self._cache = self._session.run(None, feeds)
        return np.asarray(logits[0, -1])


class Skerry(FedBack):
    name = "Skerry"

    def __init__(self, model: LanguageModel, threads: int, capacity: int) -> None:
        import skerry

        self.version = skerry.__version__
        options = skerry.SessionOptions()
        options.intra_op_num_threads = threads
        self._start(skerry.InferenceSession(model.path, options), model)


class OnnxRuntime(FedBack):
    """Where it can, it binds one buffer to both past and present, as ONNX Runtime GenAI does."""

    name = "ONNX Runtime"

    def __init__(self, model: LanguageModel, threads: int, capacity: int) -> None:
        import onnxruntime

        self.version = onnxruntime.__version__
        options = onnx_runtime_options(threads)
        self._start(onnxruntime.InferenceSession(model.path, options), model)
        self._binding = self._session.io_binding() if model.shares_cache else None
        if self._binding is None:
            return
        logits, *presents = self._session.get_outputs()
        self._logits = np.zeros((1, 1, logits.shape[-1]), np.float32)
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        self._binding.bind_ortvalue_output(logits.name, wrap(self._logits))
        for past, present in zip(self._pasts, presents, strict=True):
            buffer = wrap(np.zeros((1, model.heads, capacity, model.head_size), np.float32))
            self._cache.append(buffer)
            self._binding.bind_ortvalue_input(past, buffer)
            self._binding.bind_ortvalue_output(present.name, buffer)

    def feed(self, tokens: Sequence[int], position: int) -> NDArray[Any]:
        if self._binding is None:
            return super().feed(tokens, position)
        feeds = self._text_feeds(tokens, position)
        for name, feed in feeds.items():
            self._binding.bind_cpu_input(name, feed)
        self._session.run_with_iobinding(self._binding)
        return np.asarray(self._logits[0, -1])


class LlamaCpp(Decoder):
    name = "llama.cpp"
    flash_attention = True

    def __init__(self, model: LanguageModel, threads: int, capacity: int) -> None:
        import llama_cpp

        self.version = f"of llama-cpp-python {llama_cpp.__version__}"
        self._get_logits = llama_cpp.llama_get_logits_ith
        self._llama = llama_cpp.Llama(
            str(model.path),
            n_ctx=capacity,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=self.flash_attention,
            use_mmap=False,  # A mapped file would stay resident beside the repacked weights.
            verbose=False,
        )

    def feed(self, tokens: Sequence[int], position: int) -> NDArray[Any]:
        if position == 0:
            self._llama.reset()
        self._llama.eval(tokens)
        logits = self._get_logits(self._llama.ctx, -1)
        return np.ctypeslib.as_array(logits, (self._llama.n_vocab(),))


class LlamaCppNoFlash(LlamaCpp):
    """Slower on a prompt, but it can be faster on a step."""

    name = "llama.cpp, no flash"
    flash_attention = False


@dataclass(frozen=True)
class Generated:
    version: str
    prompt_seconds: float
    steps_seconds: float
    peak_megabytes: float
    # The likeliest token after the prompt, and after each step.
    next_tokens: list[int]


def generate(
    engine: type[Decoder], model: LanguageModel, threads: int, text: Sequence[int], prompt: int
) -> Generated:
    """Feeds the first `prompt` tokens of the text at once, and then the others one by one.

    A step is fed the text's token and not the engine's own choice, so that one choice cannot lead
    two engines apart for good. No length has been seen before it is timed.
    """
    decoder = engine(model, threads, len(text))
    warm_up = min(WARM_UP_TOKENS, prompt - 2)
    decoder.feed(text[:warm_up], 0)
    decoder.feed(text[warm_up : warm_up + 1], warm_up)

    start = time.perf_counter()
    chosen = [int(decoder.feed(text[:prompt], 0).argmax())]
    middle = time.perf_counter()
    for position in range(prompt, len(text)):
        chosen.append(int(decoder.feed(text[position : position + 1], position).argmax()))
    end = time.perf_counter()
    return Generated(decoder.version, middle - start, end - middle, peak_megabytes(), chosen)
