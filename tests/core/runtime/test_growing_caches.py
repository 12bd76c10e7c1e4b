"""A cache that is fed back grows in place, and no array that the caller holds ever changes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx.helper import make_graph, make_node

import skerry
from gpu_support import gpu_session
from one_node import assert_same, onnx_runtime
from support import make_model, snr_db

BATCH, HEADS, SIZE = 2, 2, 16
WIDTH = HEADS * SIZE
PASTS = ("past_k", "past_v")
OUTPUTS = ["y", "k", "v"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def spelled_out():
    nodes = []
    for name in "qkv":
        nodes += [
            make_node("Reshape", [f"{name}0", "by_head"], [f"{name}1"]),
            make_node("Transpose", [f"{name}1"], [f"{name}2"], perm=[0, 2, 1, 3]),
        ]
    return [
        *nodes,
        *(make_node("Concat", [f"past_{n}", f"{n}2"], [n], axis=-2) for n in "kv"),
        make_node("Transpose", ["k"], ["keys"], perm=[0, 1, 3, 2]),
        make_node("MatMul", ["q2", "keys"], ["scores"]),
        make_node("Cast", ["mask"], ["ones"], to=onnx.TensorProto.FLOAT),
        make_node("Log", ["ones"], ["bias"]),
        make_node("Unsqueeze", ["bias", "middle"], ["biases"]),
        make_node("Add", ["scores", "biases"], ["masked"]),
        make_node("Softmax", ["masked"], ["shares"]),
        make_node("MatMul", ["shares", "v"], ["heads"]),
        make_node("Transpose", ["heads"], ["merged"], perm=[0, 2, 1, 3]),
        make_node("Reshape", ["merged", "flat"], ["attended"]),
    ]


def standard():
    inputs = ["q0", "k0", "v0", "", *PASTS]
    heads = {"q_num_heads": HEADS, "kv_num_heads": HEADS}
    return [make_node("Attention", inputs, ["attended", "k", "v"], **heads)]


def with_open_heads():
    """The queries' heads follow from a size of -1, as PyTorch's exporter has it."""
    return [
        make_node("Shape", ["q0"], ["tokens"], start=1, end=2),
        make_node("Abs", ["tokens"], ["unknown"]),
        make_node("Concat", ["batch", "unknown", "any_heads"], ["target"], axis=0),
        make_node("Reshape", ["q0", "target"], ["q1"]),
        *(make_node("Reshape", [f"{n}0", "by_head"], [f"{n}1"]) for n in "kv"),
        *(make_node("Transpose", [f"{n}1"], [f"{n}2"], perm=[0, 2, 1, 3]) for n in "qkv"),
        *(make_node("Concat", [f"past_{n}", f"{n}2"], [n], axis=2) for n in "kv"),
        make_node("Attention", ["q2", "k", "v"], ["heads"]),
        *spelled_out()[-2:],
    ]


def grouped():
    return [
        make_node("ReduceSum", ["mask", "one"], ["lengths"], keepdims=0),
        make_node("Sub", ["lengths", "one"], ["last64"]),
        make_node("Shape", ["mask"], ["total64"], start=1),
        *(make_node("Cast", [f"{n}64"], [n], to=onnx.TensorProto.INT32) for n in ("last", "total")),
        make_node(
            "GroupQueryAttention",
            ["q0", "k0", "v0", *PASTS, "last", "total"],
            ["attended", "k", "v"],
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=HEADS,
        ),
    ]


def in_a_branch():
    """As in a merged decoder, whose other branch is for the prompt."""
    names = ["attended", "k", "v"]

    def branch(prefix):
        nodes = spelled_out()
        inner = {name: prefix + name for node in nodes for name in node.output}
        for node in nodes:
            for values in (node.input, node.output):
                values[:] = [inner.get(value, value) for value in values]
        return make_graph(nodes, prefix, [], [onnx.ValueInfoProto(name=inner[n]) for n in names])

    return [
        make_node("ReduceMin", ["mask"], ["least"], keepdims=0),
        make_node("Cast", ["least"], ["full"], to=onnx.TensorProto.BOOL),
        make_node("If", ["full"], names, then_branch=branch("a"), else_branch=branch("b")),
    ]


def feeds_for(cache, seed, tokens=1):
    mask = np.ones((BATCH, cache[0].shape[2] + tokens), np.int64)
    x = noise(BATCH, tokens, WIDTH, seed=seed)
    return {"x": x, "mask": mask, **dict(zip(PASTS, cache, strict=True))}


def first_cache(rows=3):
    return [noise(BATCH, HEADS, rows, SIZE, seed=i) for i in range(2)]


def decoder(attention):
    constants = {f"w{n}": noise(WIDTH, WIDTH, seed=ord(n)) / 8 for n in "qkvo"}
    constants |= {"by_head": [0, 0, HEADS, SIZE], "flat": [0, 0, WIDTH]}
    constants |= {"middle": [1, 2], "one": [1], "batch": [BATCH], "any_heads": [-1, SIZE]}
    nodes = [
        *(make_node("MatMul", ["x", f"w{n}"], [f"{n}0"]) for n in "qkv"),
        *attention(),
        make_node("MatMul", ["attended", "wo"], ["y"]),
    ]
    shapes = {"x": [BATCH, "new", WIDTH], "mask": [BATCH, "total"]}
    shapes |= {name: [BATCH, HEADS, "past", SIZE] for name in PASTS}
    feeds = feeds_for(first_cache(), 0)
    return make_model(nodes, feeds, constants, outputs=OUTPUTS, shapes=shapes, opset=23)


@pytest.fixture(params=[spelled_out, standard, with_open_heads, grouped, in_a_branch])
def model(request):
    return decoder(request.param)


@pytest.fixture
def session(model):
    return skerry.InferenceSession(model.SerializeToString())


def decode(session, steps, cache=None):
    cache = cache or first_cache()
    for seed in range(steps):
        _, *cache = session.run(None, feeds_for(cache, seed))
    return cache


def assert_as_if_copied(session, feeds, outputs):
    expected = session.run(None, {name: np.array(x) for name, x in feeds.items()})
    for actual, wanted in zip(outputs, expected, strict=True):
        assert_same(actual, wanted)


def test_each_step_agrees_and_changes_no_earlier_array(model, session):
    cache, held, moves = first_cache(), [], 0
    for seed in range(150):
        feeds = feeds_for(cache, seed)
        outputs = session.run(None, feeds)
        assert_as_if_copied(session, feeds, outputs)
        moves += not np.shares_memory(outputs[1], cache[0])
        cache = outputs[1:]
        held += [(x, x.copy()) for x in cache]
    assert moves <= 4
    assert all(np.array_equal(x, copy) for x, copy in held)
    for actual, expected in zip(outputs, onnx_runtime(model, feeds), strict=True):
        assert snr_db(actual, expected) > 110


def test_a_gpu_goes_on_from_a_cache_that_the_cpu_has_grown(model, session):
    on_gpu, cache = gpu_session(model.SerializeToString()), decode(session, 3)
    for actual, expected in zip(decode(on_gpu, 3, cache), decode(session, 3, cache), strict=True):
        assert snr_db(actual, expected) > 110
    feeds = feeds_for(cache, 9)
    assert snr_db(on_gpu.run(None, feeds)[0], session.run(None, feeds)[0]) > 100


def test_later_tokens_need_no_plan(session):
    cache = decode(session, 2)
    plans = session._model.planning()["plans"]
    decode(session, 20, cache)
    assert session._model.planning()["plans"] == plans


def test_a_past_that_is_fed_many_times_gives_branches_of_their_own(session):
    cache = decode(session, 5)
    feeds = [feeds_for(cache, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        branches = list(pool.map(lambda f: session.run(None, f), feeds))
    assert sum(np.shares_memory(outputs[1], cache[0]) for outputs in branches) == 1
    for given, outputs in zip(feeds, branches, strict=True):
        assert_as_if_copied(session, given, outputs)


def test_only_a_cache_that_was_fed_back_is_shared_and_so_read_only(session):
    first = decode(session, 1)
    assert first[0].flags.c_contiguous
    first[0][:] = 7
    later = decode(session, 2, first)
    assert (later[0][:, :, :4] == 7).all()
    with pytest.raises(ValueError, match="read-only"):
        later[0][0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        later[0].flags.writeable = True


@pytest.mark.parametrize(
    "change",
    [
        lambda k, v: (k[:, :, :-2], v[:, :, :-2]),
        lambda k, v: (k[::-1], v[[1, 0]]),
        lambda k, v: (v, k),
        lambda k, v: (k, k),
        lambda k, v: (k, v.copy()),
    ],
)
def test_a_cache_may_be_cropped_or_reordered(session, change):
    cache = decode(session, 5)
    copies = [x.copy() for x in cache]
    feeds = feeds_for(change(*cache), 9)
    assert_as_if_copied(session, feeds, session.run(None, feeds))
    assert all(map(np.array_equal, cache, copies))


def test_a_padded_sample_does_not_write_over_its_past(session):
    cache = decode(session, 5)
    copies = [x.copy() for x in cache]
    feeds = feeds_for(cache, 9)
    feeds["mask"][1, :3] = 0
    assert_as_if_copied(session, feeds, session.run(None, feeds))
    assert all(map(np.array_equal, cache, copies))


def test_a_failed_step_can_be_made_again(session):
    feeds = feeds_for(decode(session, 5), 9)
    with pytest.raises(skerry.Error):
        session.run(None, feeds | {"past_v": feeds["past_v"][:, :, :2]})
    assert_as_if_copied(session, feeds, session.run(None, feeds))


def test_other_readers_of_a_cache_get_its_elements():
    nodes = [
        make_node("Concat", ["past", "x"], ["present"], axis=1),
        make_node("Flatten", ["present"], ["flat"]),
        make_node("Transpose", ["past"], ["turned"]),
        make_node("NonZero", ["present"], ["places"]),
        make_node("Gather", ["present", "one"], ["second"]),
        make_node("Neg", ["other"], ["negated"]),
    ]
    feeds = {"past": noise(2, 0, 5), "x": noise(2, 3, 5).clip(0), "other": noise(2, 1, 5)}
    shapes = {name: [2, name, 5] for name in feeds}
    outputs = [node.output[0] for node in nodes]
    model = make_model(nodes, feeds, {"one": 1}, outputs=outputs, shapes=shapes)
    session = skerry.InferenceSession(model.SerializeToString())
    for _ in range(4):
        results = session.run(None, feeds)
        for actual, expected in zip(results, onnx_runtime(model, feeds), strict=True):
            assert_same(actual, expected)
        feeds["past"] = feeds["other"] = results[0]
    assert not results[0].flags.c_contiguous
    assert all(x.flags.writeable for x in results[1:])
