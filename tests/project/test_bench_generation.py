"""The decoding loops of `./dev bench generation`, on a model of one attention layer."""

import numpy as np
import onnx
import pytest
from onnx import helper

from bench import BenchError
from bench.generation.__main__ import rows
from bench.generation.loops import LanguageModel, OnnxRuntime, Skerry, generate
from support import make_model

WORDS, WIDTH, PROMPT = 50, 16, 6
TEXT = np.random.default_rng(0).integers(0, WORDS, 30).tolist()
TABLE, HEAD = np.random.default_rng(1).standard_normal((2, WORDS, WIDTH), np.float32) / 2


class Forgetful(Skerry):
    def feed(self, tokens, position):
        return super().feed(tokens, 0)


def next_tokens():
    """After the prompt and after each step, by plain attention over the whole text."""
    x = TABLE[TEXT]
    weights = np.tril(np.exp(x @ x.T / np.sqrt(WIDTH)))
    return (weights @ x @ HEAD.T).argmax(-1)[PROMPT - 1 :].tolist()


@pytest.fixture
def path(tmp_path):
    node = helper.make_node
    nodes = [
        node("Gather", ["table", "input_ids"], ["x"]),
        node("Cast", ["attention_mask"], ["mask"], to=onnx.TensorProto.INT32),
        node("ReduceSum", ["mask", "one"], ["lengths"], keepdims=0),
        node("ReduceSum", ["mask"], ["total"], keepdims=0),
        node("Sub", ["lengths", "unit"], ["ends"]),
        node(
            "GroupQueryAttention",
            ["x", "x", "x", "past.k", "past.v", "ends", "total"],
            ["y", "k", "v"],
            domain="com.microsoft",
            num_heads=1,
            kv_num_heads=1,
        ),
        node("Gather", ["y", "last"], ["hidden"], axis=1),
        node("MatMul", ["hidden", "head"], ["logits"]),
    ]
    ids, past = np.ones((1, 1), np.int64), np.ones((1, 1, 1, WIDTH), np.float32)
    feeds = {"input_ids": ids, "attention_mask": ids, "past.k": past, "past.v": past}
    shapes = {"input_ids": [1, "new"], "attention_mask": [1, "total"]}
    shapes |= dict.fromkeys(["past.k", "past.v"], (1, 1, "past", WIDTH))
    weights = {"table": TABLE, "head": HEAD.T, "one": [1], "unit": np.int32(1), "last": [-1]}
    outputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in {"logits": [1, 1, WORDS], "k": None, "v": None}.items()
    ]
    model = make_model(nodes, feeds, weights, outputs=outputs, shapes=shapes)
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def generated(engine, path, shares_cache=False):
    return generate(engine, LanguageModel("tiny", path, 1, WIDTH, shares_cache), 1, TEXT, PROMPT)


@pytest.mark.parametrize(
    ("engine", "shares_cache"), [(Skerry, False), (OnnxRuntime, False), (OnnxRuntime, True)]
)
def test_each_loop_keeps_its_cache(engine, shares_cache, path):
    assert generated(engine, path, shares_cache).next_tokens == next_tokens()


def test_a_loop_that_loses_its_cache_is_caught(path):
    right, wrong = [generated(Skerry, path)], [generated(Forgetful, path)]
    *_, (_, ours, theirs) = rows([right, wrong], next_tokens())
    assert ours == "100%"
    assert theirs.endswith("disagrees")
    with pytest.raises(BenchError, match="of Skerry's next tokens"):
        list(rows([wrong, right], next_tokens()))
