"""Seeded random graphs give the results of ONNX's reference evaluator, however they are run."""

import numpy as np
import onnx
import pytest

import skerry
from motifs import grow
from random_graph import assert_close
from skerry import _core

SEEDS_A_TEST = 50
SEEDS_A_GPU_TEST = 10  # Each graph has kernels to compile


def on_each_isa(model, monkeypatch):
    for isa in _core.supported_isas():
        monkeypatch.setenv("SKERRY_ISA", isa)
        yield [_core.open_bytes(model, threads=n, optimize=True) for n in (1, 3)]


def on_the_gpu(model):
    yield [_core.open_bytes(model, 1, True, _core.Backend("vulkan", "fp32"))]


def check(g, names, model, groups):
    """The sessions of each group must give the same bits."""
    expected = [g.values[name] for name in names]
    originals = {name: array.copy() for name, array in g.feeds.items()}
    plain = _core.open_bytes(model, threads=1, optimize=False)
    assert_close(g, names, plain.run([], g.feeds), expected)

    resized = g.resized_feeds()
    try:
        expected_resized = resized and plain.run([], resized)
    except skerry.Error:
        resized = None

    for sessions in groups:
        results = sessions[0].run([], g.feeds)
        assert_close(g, names, results, expected)
        if resized:
            assert_close(g, names, sessions[0].run([], resized), expected_resized)
        for session in sessions:
            assert [a.tobytes() for a in session.run([], g.feeds)] == [r.tobytes() for r in results]
    assert all(np.array_equal(g.feeds[name], array) for name, array in originals.items())


def check_seeds(seeds, open_sessions):
    for seed in seeds:
        g, names = grow(seed)
        model = g.model(names)
        source = model.SerializeToString()
        try:
            check(g, names, source, open_sessions(source))
        except (AssertionError, skerry.Error) as error:
            error.add_note(f"Seed {seed}:\n{onnx.printer.to_text(model.graph)[-4000:]}")
            raise


def first_seeds(quick, total, step):
    marks = {False: [], True: [pytest.mark.full]}
    firsts = [pytest.param(first, marks=marks[first >= quick]) for first in range(0, total, step)]
    return pytest.mark.parametrize("first", firsts)


@first_seeds(quick=400, total=6000, step=SEEDS_A_TEST)
def test_random_graphs(first, monkeypatch):
    check_seeds(range(first, first + SEEDS_A_TEST), lambda model: on_each_isa(model, monkeypatch))


@first_seeds(quick=20, total=400, step=SEEDS_A_GPU_TEST)
def test_random_graphs_on_the_gpu(first):
    check_seeds(range(first, first + SEEDS_A_GPU_TEST), on_the_gpu)
