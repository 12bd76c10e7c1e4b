"""Compiled random graphs: against ONNX's reference, in bands, and under QEMU."""

import numpy as np
import pytest

import int8_graphs
import motifs
import skerry
from compile_support import (
    CORES,
    TARGETS,
    assert_same_bits,
    assert_sizes_hold,
    emulate,
    least_ram,
    needs_qemu,
    on_qemu,
    seeds,
)
from random_graph import assert_close
from support import snr_db


def float_graph(seed):
    """None if sizes are among its inputs, which compiled code cannot have."""
    g, names = motifs.grow(seed)
    if any(x.dtype != np.float32 or x.size == 0 for x in g.feeds.values()):
        return None
    if any(x.size == 0 for x in g.values.values() if x.dtype == np.float32):
        return None
    g.declared = {name: x.shape for name, x in g.feeds.items()}
    return g, list(dict.fromkeys(names))


@pytest.mark.parametrize("chosen", seeds(300, 3000, 100))
def test_float_graphs_give_the_reference_s_values(tmp_path, chosen):
    for seed, (g, names) in ((s, graph) for s in chosen if (graph := float_graph(s))):
        print("seed", seed)
        skerry.compile(g.model(names), TARGETS[seed % 4], tmp_path, keep_float=True)
        assert_close(g, names, emulate(tmp_path, g.feeds), [g.values[name] for name in names])


@pytest.mark.parametrize("chosen", seeds(150, 1500, 50))
def test_int8_graphs_give_the_reference_s_values_on_every_target_and_in_bands(tmp_path, chosen):
    near, banded = 0, 0
    for seed in chosen:
        print("seed", seed)
        g, names = int8_graphs.grow(seed)
        model, target = g.model(names), TARGETS[seed % 4]
        usual = skerry.compile(model, "c", tmp_path)
        results = emulate(tmp_path, g.feeds)
        # A value that rounds the other way makes more do so in later layers.
        steps = [
            np.abs(y - g.values[n]).max() / g.peak[n] for n, y in zip(names, results, strict=True)
        ]
        assert max(steps) < 8
        near += max(steps) < 1.01

        least = least_ram(model, target, tmp_path)
        report = skerry.compile(model, target, tmp_path, ram=least)
        assert report["sram_size"] <= least
        assert_same_bits(emulate(tmp_path, g.feeds), results)
        banded += len(report["layers"]) > len(usual["layers"])
    assert near >= 0.8 * len(chosen)
    assert banded >= 5


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("chosen", seeds(50, 500, 50))
def test_graphs_that_skerry_quantizes(tmp_path, chosen, bits):
    ratios = []
    for seed, (g, names) in ((s, graph) for s in chosen if (graph := float_graph(s))):
        print("seed", seed)
        options = {"bits": bits, "accuracy_level": 0, "threads": 1}
        skerry.compile(g.model(names), TARGETS[seed % 4], tmp_path, [g.feeds], **options)
        expected = skerry.InferenceSession(tmp_path / "model.qdq.onnx").run(None, g.feeds)
        ratios += map(snr_db, emulate(tmp_path, g.feeds), expected)
        assert min(ratios) > (20 if bits == 8 else 50)
    assert np.median(ratios) > 80


@needs_qemu
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("chosen", seeds(8, 48, 8))
def test_qemu_gives_the_emulation_s_bits(tmp_path, core, chosen):
    for seed in (100 * CORES.index(core) + number for number in chosen):
        print("seed", seed)
        graph = float_graph(seed) if seed % 4 == 3 else None
        g, names = graph or int8_graphs.grow(seed)
        model, options = g.model(names), {"keep_float": bool(graph)}
        ram = least_ram(model, core, tmp_path, **options) if seed % 2 else None
        skerry.compile(model, core, tmp_path, ram=ram, **options)
        assert_same_bits(on_qemu(tmp_path, g.feeds), emulate(tmp_path, g.feeds))
        if seed % 4 == 3:
            assert_sizes_hold(tmp_path)
