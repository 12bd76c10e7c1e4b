"""Language models in 4 bits, built from the operators that ONNX Runtime's model builder uses."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401 (gives NumPy the bfloat16 of the published weights)
import numpy as np

from camera_models import Net
from support import make_model

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK = 32


def four_bits(matrix):
    """The packed codes and the scales of a matrix's rows, rounded to the nearest."""
    blocks = matrix.astype(np.float32).reshape(len(matrix), -1, BLOCK)
    extremes = np.take_along_axis(blocks, np.abs(blocks).argmax(2)[..., None], 2)
    scales = np.where(extremes == 0, 1, extremes / -8)
    codes = np.clip(np.rint(blocks / scales) + 8, 0, 15).astype(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, scales[..., 0]


@dataclass
class Llama:
    """A decoder with a cache. `weights` have the names that Hugging Face gives them."""

    weights: dict
    layers: int
    heads: int
    cache_heads: int
    head_size: int
    theta: float = 1e4
    epsilon: float = 1e-5

    @property
    def cache(self):
        return [f"{kind}{layer}" for layer in range(self.layers) for kind in ("keys", "values")]

    def model(self, rotates_in_attention=False):
        """It gives the logits and then the cache, in the order of `cache`."""
        net = Net()

        def microsoft(op, *inputs, **attributes):
            return net(op, *inputs, domain="com.microsoft", **attributes)

        def weight(name):
            return self.weights[f"model.{name}.weight"].astype(np.float32)

        def linear(x, name):
            filters, depth = (matrix := weight(name)).shape
            sizes = {"K": depth, "N": filters, "block_size": BLOCK}
            return microsoft("MatMulNBits", x, *four_bits(matrix), bits=4, **sizes)

        def add_and_normalize(x, change, name):
            settings = {"outputs": 4, "epsilon": self.epsilon}
            y = microsoft("SkipSimplifiedLayerNormalization", x, change, weight(name), **settings)
            net.nodes[-1].output[1:3] = "", ""
            return y[3], y[0]

        angles = np.outer(
            np.arange(2048), self.theta ** -(np.arange(0, self.head_size, 2) / self.head_size)
        )
        tables = [net.constant(np.cos(angles)), net.constant(np.sin(angles))]
        counts = net("ReduceSum", "attention_mask", [1], keepdims=0)
        last = net("Cast", net("Sub", counts, 1), to=6)
        total = net("Cast", net("Gather", net("Shape", "attention_mask"), 1), to=6)
        codes, scales = four_bits(weight("embed_tokens"))
        table = codes.reshape(len(codes), -1)
        x = microsoft("GatherBlockQuantized", table, "input_ids", scales, block_size=BLOCK)
        first = weight("layers.0.input_layernorm")
        normal = net("SimplifiedLayerNormalization", x, first, epsilon=self.epsilon)
        presents = []
        for i in range(self.layers):
            layer = f"layers.{i}"
            q, k, v = (linear(normal, f"{layer}.self_attn.{name}_proj") for name in "qkv")
            if not rotates_in_attention:
                q, k = (microsoft("RotaryEmbedding", y, "position_ids", *tables) for y in (q, k))
            mixed, *present = microsoft(
                "GroupQueryAttention",
                *(q, k, v, f"keys{i}", f"values{i}", last, total),
                *(tables if rotates_in_attention else []),
                outputs=3,
                num_heads=self.heads,
                kv_num_heads=self.cache_heads,
                do_rotary=int(rotates_in_attention),
            )
            presents += present
            change = linear(mixed, f"{layer}.self_attn.o_proj")
            x, normal = add_and_normalize(x, change, f"{layer}.post_attention_layernorm")
            gate, up = (linear(normal, f"{layer}.mlp.{name}_proj") for name in ("gate", "up"))
            inner = net("Mul", net("Mul", gate, net("Sigmoid", gate)), up)
            following = f"layers.{i + 1}.input_layernorm" if i + 1 < self.layers else "norm"
            x, normal = add_and_normalize(x, linear(inner, f"{layer}.mlp.down_proj"), following)

        feeds = self.feeds([0])
        shapes = dict.fromkeys(self.cache, ("batch", self.cache_heads, "past", self.head_size))
        shapes |= dict.fromkeys(["input_ids", "position_ids"], ("batch", "new"))
        shapes["attention_mask"] = ("batch", "total")
        outputs = [linear(normal, "embed_tokens"), *presents]
        return make_model(net.nodes, feeds, net.constants, outputs=outputs, shapes=shapes)

    def feeds(self, tokens, cache=None):
        """For those of `tokens` that `cache`, the later outputs of the last step, lacks."""
        empty = np.zeros((1, self.cache_heads, 0, self.head_size), np.float32)
        cache = cache or [empty] * len(self.cache)
        seen = cache[0].shape[2]
        return {
            "input_ids": np.array([tokens[seen:]]),
            "position_ids": np.arange(seen, len(tokens))[None],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            **dict(zip(self.cache, cache, strict=True)),
        }

    def generate(self, session, prompt, count):
        """Yields the feeds and the outputs of `count` greedy steps, the prompt's first."""
        tokens, cache = list(prompt), None
        for _ in range(count):
            feeds = self.feeds(tokens, cache)
            logits, *cache = outputs = session.run(None, feeds)
            tokens.append(int(logits[0, -1].argmax()))
            yield feeds, outputs


def tiny_llama():
    """Two layers of seeded weights, and 200 tokens."""
    net, width, inner = Net(), 64, 96
    weights = {"embed_tokens": net.normal(200, width), "norm": np.ones(width)}
    matrices = {"self_attn.q": (width, width), "self_attn.o": (width, width)}
    matrices |= {"self_attn.k": (32, width), "self_attn.v": (32, width)}
    matrices |= {"mlp.gate": (inner, width), "mlp.up": (inner, width), "mlp.down": (width, inner)}
    for layer in ("layers.0", "layers.1"):
        for name, shape in matrices.items():
            weights[f"{layer}.{name}_proj"] = net.normal(*shape, deviation=shape[1] ** -0.5)
        for name in ("input", "post_attention"):
            weights[f"{layer}.{name}_layernorm"] = 1 + net.normal(width, deviation=0.1)
    named = {f"model.{name}.weight": value for name, value in weights.items()}
    return Llama(named, layers=2, heads=4, cache_heads=2, head_size=16)


def smollm2():
    """The published weights, which it downloads. It needs the full tests' packages."""
    fetch = importlib.import_module("huggingface_hub").hf_hub_download
    load = importlib.import_module("safetensors.numpy").load_file
    config = json.loads(Path(fetch(SMOLLM2, "config.json")).read_text())
    return Llama(
        load(fetch(SMOLLM2, "model.safetensors")),
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        cache_heads=config["num_key_value_heads"],
        head_size=config["hidden_size"] // config["num_attention_heads"],
        theta=config["rope_theta"],
        epsilon=config["rms_norm_eps"],
    )
