"""Fourier transforms against NumPy's, and the weights that go with them."""

import numpy as np
import pytest

from one_node import OneNode, floats, onnx_runtime, sample


def parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("n", [1, 2, 17, 30, 400, 512, 1001, 1009])
def test_dft(n):
    x = sample(2, 20, 3, 2, dtype=np.float64)
    z = x[..., 0] + 1j * x[..., 1]

    def check(signal, expected, **attributes):
        OneNode("DFT", signal, n, -3, **attributes).gives(expected, tolerance=1e-11)

    check(x, parts(np.fft.fft(z, n, 1)))
    check(x, parts(np.fft.ifft(z, n, 1)), inverse=1)
    check(x[..., :1], parts(np.fft.rfft(z.real, n, 1)), onesided=1)
    check(x, np.fft.irfft(z, n, 1)[..., None], inverse=1, onesided=1)


@pytest.mark.parametrize(("opset", "axis"), [(17, 1), (20, 2)])
def test_the_default_axis_depends_on_the_opset(opset, axis):
    x = sample(2, 3, 4, 1)
    OneNode("DFT", x, opset=opset).gives(parts(np.fft.fft(x[..., 0], axis=axis)), tolerance=1e-5)


def test_stft():
    x, window = sample(2, 4000), np.hanning(400).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x, 400, 1)[:, ::160]
    expected = parts(np.fft.rfft(frames * window))
    OneNode("STFT", x, 160, window, 400).gives(expected, tolerance=1e-4)
    OneNode("STFT", x[..., None], 160, window).ignores_threads()
    z = sample(1, 9, 2)
    OneNode("STFT", z, 1, onesided=0).gives(
        parts(np.fft.fft(z[..., 0] + 1j * z[..., 1]))[:, None], tolerance=1e-5
    )


def test_bad_transforms_are_errors():
    x = sample(1, 8, 1)
    OneNode("DFT", x, 0).fails("length should be")
    OneNode("DFT", x, 2**35).fails("length should be")
    OneNode("DFT", x, None, -1).fails("last axis")
    OneNode("DFT", sample(1, 8, 3)).fails("1 or 2")
    OneNode("STFT", x, 0, None, 4).fails("should be positive")
    OneNode("STFT", x, 1, None, 9).fails("signal only 8")
    OneNode("STFT", x, 1, floats(1, 1), 4).fails("should have the shape")


@pytest.mark.parametrize("size", [0, 1, 9])
def test_symmetric_windows(size):
    for op, window in (("Hann", np.hanning), ("Hamming", np.hamming), ("Blackman", np.blackman)):
        node = OneNode(f"{op}Window", np.int32(size), periodic=0, output_datatype=11, opset=29)
        node.gives(window(size), tolerance=1e-7)


def test_mel_weights():
    def mel(low, high):
        return OneNode("MelWeightMatrix", 80, 400, 16000, np.float32(low), np.float32(high))

    mel(20, 8000).agrees(onnx_runtime, 1e-6)
    for low, high in ((0, 1e9), (np.nan, 100), (900, 100), (-50, 100)):
        mel(low, high).fails("should rise")
