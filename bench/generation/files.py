"""Makes SmolLM2's file for each engine on first use, and keeps them in the user's cache folder."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import BenchError, models
from bench.generation.loops import LanguageModel
from bench.wide import SMOLLM2
from bench.wide.files import model_and_feeds

HEADS, HEAD_SIZE = 3, 64


def _cached(name: str, make: Callable[..., None], *arguments: object) -> Path:
    path = models.cache_folder() / "generation" / name
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        with models.written_whole(path) as scratch:
            models.in_own_process(make, scratch, *arguments)
    return path


def onnx_model(name: str) -> LanguageModel:
    source, _ = model_and_feeds(f"{name}@prompt")
    path = _cached(f"{name}.onnx", _keep_last_logits, source)
    return LanguageModel(name, path, HEADS, HEAD_SIZE, shares_cache=name.endswith("_genai"))


def gguf_model() -> LanguageModel:
    return LanguageModel("Q4_0", _cached("smollm2.q4_0.gguf", _write_gguf), HEADS, HEAD_SIZE)


def text_and_next_tokens(length: int) -> tuple[list[int], list[int]]:
    """The tokens of a text, and after each the one that the float model finds likeliest."""
    text, following = np.load(_cached(f"text.{length}.npy", _predict, length)).tolist()
    return text, following


def _keep_last_logits(path: Path, source: Path) -> None:
    """llama.cpp computes only the last token's logits, and so does GenAI's `prune_lm_head`."""
    model = onnx.load(source)
    graph = model.graph
    ((place, head),) = ((i, n) for i, n in enumerate(graph.node) if "logits" in n.output)
    graph.initializer.append(numpy_helper.from_array(np.array([-1]), "last"))
    last = helper.make_node("Gather", [head.input[0], "last"], ["last_hidden"], axis=1)
    head.input[0] = "last_hidden"
    graph.node.insert(place, last)
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
    onnx.save(model, path)


def _predict(path: Path, length: int) -> None:
    import torch
    import transformers

    from bench.wide import language

    text = language.tokens(SMOLLM2)[:length]
    network = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    with torch.no_grad():
        np.save(path, [text, network(torch.tensor([text])).logits[0].argmax(-1).tolist()])


def _write_gguf(path: Path) -> None:
    """Every matrix is Q4_0, by llama.cpp's own quantizer. There is no tokenizer in the file."""
    import gguf
    import llama_cpp
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    config = network.config
    floats = path.with_name("float.gguf")
    writer = gguf.GGUFWriter(floats, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in network.named_parameters():
        weights = parameter.detach().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring pairs, and Transformers the two halves of a head.
            halves = weights.reshape(-1, 2, HEAD_SIZE // 2, config.hidden_size)
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
    if llama_cpp.llama_model_quantize(bytes(floats), bytes(path), ctypes.byref(settings)):
        raise BenchError("llama.cpp could not quantize the model; see its message above")
    floats.unlink()
