"""Array files, and how they are divided among a model's inputs."""

import gzip
import io
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from data_support import Probe, assert_same, idx_bytes, numbers
from support import PROGRAM, make_model, run_skerry, shared_data


def saved(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)
    return path


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz_bytes(save, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


X = numbers(5, 3, 4)
FORMS = {
    "plain.npy": npy_bytes(X),
    "version 2.npy": npy_bytes(X, (2, 0)),
    "version 3.npy": npy_bytes(X, (3, 0)),
    "fortran.npy": npy_bytes(np.asfortranarray(X)),
    "big-endian.npy": npy_bytes(X.astype(">f4")),
    "both.npy": npy_bytes(np.asfortranarray(X.astype(">f8"))),
    "view.npy": npy_bytes(np.repeat(X, 2, axis=1)[:, ::2]),
    "half.npy": npy_bytes(X.astype(np.float16)),
    "Zoë's 数据 a=b.NPY": npy_bytes(X),
    "no extension": npy_bytes(X),
    "x.npy.gz": gzip.compress(npy_bytes(X)),
    "stored.npz": npz_bytes(np.savez, other=X[0], x=X),
    "compressed.npz": npz_bytes(np.savez_compressed, x=np.asfortranarray(X), other=X[0]),
    "any name.npz": npz_bytes(np.savez, images=X),
    "x.pb": numpy_helper.from_array(X).SerializeToString(),
    "x.bin": X.tobytes(),
    "x.RAW": X.tobytes(),
    "x.idx": idx_bytes(X),
    "x-idx3-short.gz": gzip.compress(idx_bytes(X.astype(np.int16))),
    "two members.gz": gzip.compress(idx_bytes(X)[:50]) + gzip.compress(idx_bytes(X)[50:]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_array(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    assert_same(Probe(tmp_path, [1, 3, 4])(tmp_path / name), X)


@pytest.mark.parametrize("name", [n for n in FORMS if n not in ("x.bin", "x.RAW")])
def test_a_cut_off_file_is_an_error(tmp_path, name):
    probe = Probe(tmp_path, [1, 3, 4])
    for size in (0, 7, len(FORMS[name]) // 2, len(FORMS[name]) - 5):
        (tmp_path / name).write_bytes(FORMS[name][:size])
        assert name in probe.error(tmp_path / name)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f8"])
def test_every_type_goes_in_and_out(tmp_path, dtype):
    x = (numbers(2, 3) // 100).astype(dtype)
    path = saved(tmp_path / "x.npy", x.astype(x.dtype.newbyteorder(">")))
    assert_same(Probe(tmp_path, [2, 3], dtype)(path), x)


@pytest.mark.parametrize("dtype", ["<U5", ">U9"])
def test_strings(tmp_path, dtype):
    x = np.array([["a", ""], ["héllo", "数😀"]])
    path = saved(tmp_path / "x.npy", np.asfortranarray(x.astype(dtype)))
    assert_same(Probe(tmp_path, [1, 2], object)(path), x)


def test_a_large_fortran_array(tmp_path):
    x = numbers(50, 7, 5, 1000)
    path = saved(tmp_path / "x.npy", np.asfortranarray(x))
    assert_same(Probe(tmp_path, [1, 7, 5, 1000])(path), x)


def test_a_pipe(tmp_path):
    read, write = os.pipe()
    os.write(write, npy_bytes(X))
    os.close(write)
    with open(read, "rb") as pipe:
        assert_same(Probe(tmp_path, [1, 3, 4])("/dev/stdin", stdin=pipe), X)


@pytest.mark.parametrize(
    ("declared", "stored", "fed"),
    [
        ([1, 3, 4], (3, 4), (1, 3, 4)),
        ([1, 3, 4], (5, 1, 3, 4), (5, 3, 4)),
        (["batch", 3, 4], (5, 3, 4), (5, 3, 4)),
        (["batch", 3, "width"], (3, 4), (1, 3, 4)),
        ([1, 1, 3, 4], (5, 3, 4), (5, 1, 3, 4)),
        ([1, 12], (5, 3, 4), (5, 12)),
        ([1, 1, 3, 4], (5, 12), (5, 1, 3, 4)),
        ([4, 3], (4, 3), (4, 3)),
        ([4, 3], (10, 3), (10, 3)),
        ([2, "n", 128], (2, 1, 128), (2, 1, 128)),
        (["n"], (7,), (7,)),
        (["n", 3], (0, 3), (0, 3)),
        ([], (), ()),
        ([1], (), (1,)),
    ],
)
def test_samples_with_and_without_their_batch_axis(tmp_path, declared, stored, fed):
    x = numbers(*stored)
    assert_same(Probe(tmp_path, declared)(saved(tmp_path / "x.npy", x)), x.reshape(fed))


def test_an_axis_that_may_be_time_is_not_cut_up(tmp_path):
    x = np.zeros((64, 3), np.float32)
    node = helper.make_node("Softmax", ["x"], ["y"], axis=0)
    model = make_model(node, {"x": x}, shapes={"x": ["steps", 3]})
    onnx.save(model, tmp_path / "sum.onnx")
    run_skerry("run", tmp_path / "sum.onnx", saved(tmp_path / "x.npy", x), "-o", tmp_path)
    assert_same(np.load(tmp_path / "y.npy"), x + np.float32(1 / 64))


def test_channels_in_another_order_are_not_guessed(tmp_path):
    error = Probe(tmp_path, [1, 3, 4, 5]).error(saved(tmp_path / "x.npy", numbers(1, 4, 5, 3)))
    assert "float32 [1, 4, 5, 3]" in error
    assert "float32 [1, 3, 4, 5]" in error


@pytest.mark.parametrize(
    ("values", "dtype"), [([0.1, np.nan], "f4"), ([-5, 2**31 - 1], "i4"), ([1, 2**24], "f4")]
)
def test_safe_conversions_are_noted(tmp_path, values, dtype):
    x = np.array([values])
    probe = Probe(tmp_path, [1, 2], dtype)
    assert_same(probe(saved(tmp_path / "x.npy", x)), x.astype(dtype))
    assert f"{x.dtype} to {np.dtype(dtype)}" in probe.notes


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1e300, "f4"), (2**31, "i4"), (0.5, "i4"), (2**24 + 1, "f4"), (-1, "u8"), ("1", "f4")],
)
def test_lossy_conversions_are_refused(tmp_path, value, dtype):
    error = Probe(tmp_path, [1, 1], dtype).error(saved(tmp_path / "x.npy", np.array([[value]])))
    assert np.dtype(dtype).name in error


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (npy_bytes(np.array([{}, []], object)), "pickled"),
        (npy_bytes(np.zeros(2, "f4,i4")), "named fields"),
        (npy_bytes(np.zeros(2, "c8")), "'c8' is not supported"),
        (npy_bytes(X) * 2, "several arrays"),
        (npy_bytes(X[:0]), "no samples"),
        (npz_bytes(np.savez, a=X, b=X), "a, b, but none named 'x'"),
        (npz_bytes(np.savez, x=X).replace(X.tobytes(), X[::-1].tobytes()), "checksum"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "HTML"),
        (b"1,2,3\n", "not a .npy"),
        (gzip.compress(b"\0\0\x08\x02" + struct.pack(">II", 2**31, 2**31)), "limit"),
        (gzip.compress(b"\0\0\x0e\x02" + struct.pack(">II", 2**17, 2**17)), "limit is 64 GiB"),
        (gzip.compress(idx_bytes(X) + bytes(10**6)), "unpacks to more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(tmp_path, contents, words):
    (tmp_path / "x.npy").write_bytes(contents)
    assert words in Probe(tmp_path, [1, 3, 4]).error(tmp_path / "x.npy")


def test_zip64_and_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    path = tmp_path / "x.npz"
    np.savez_compressed(path, other=X[0], x=X)
    probe = Probe(tmp_path, [1, 3, 4])
    assert_same(probe(path), X)
    size = struct.pack("<Q", len(npy_bytes(X)))
    path.write_bytes(path.read_bytes().replace(size, struct.pack("<Q", 1 << 40)))
    assert "limit is 64 GiB" in probe.error(path)


def test_raw_files_need_a_shape_and_a_whole_number_of_samples(tmp_path):
    path = tmp_path / "x.bin"
    path.write_bytes(X.tobytes())
    probe = Probe(tmp_path, ["n", 3, "width"])
    assert "--shape x=" in probe.error(path)
    assert_same(probe(path, "--shape", "x=1x3x4"), X)
    error = probe.error(path, "--shape", "1,3,7")
    assert "240 bytes" in error
    assert "84 bytes" in error
    assert "[n, 3, width]" in probe.error(path, "--shape", "x=1x4x3")
    assert "'y'" in probe.error(path, "--shape", "y=1x3x4")


def test_folders_are_read_in_natural_order_without_litter(tmp_path):
    folder = tmp_path / "data"
    for row, name in zip(X, ["1", "2", "10", "a/9", "a/010"], strict=True):
        saved(folder / f"{name}.npy", row)
    for name in ("._1.npy", ".DS_Store", "Thumbs.db", "desktop.ini", "notes.txt"):
        (folder / name).write_text("litter")
    saved(folder / "__MACOSX/1.npy", X)
    (folder / "a/up").symlink_to(folder)
    probe = Probe(tmp_path, [1, 3, 4])
    assert_same(probe(folder), X)
    assert "notes.txt" in probe.notes
    assert "Thumbs" not in probe.notes
    (tmp_path / "empty").mkdir()
    assert "holds no data" in probe.error(tmp_path / "empty")
    assert "does not exist" in probe.error(tmp_path / "absent")


FEEDS = {"audio": numbers(1, 6), "state": numbers(2, 1, 8), "rate": np.array(16000)}
STATEFUL = {"audio": ("f4", ["n", 6]), "state": ("f4", [2, 1, 8]), "rate": ("i8", [])}


@pytest.mark.parametrize("way", ["named", "order", "folder", "npz", "unnamed npz", "mixed", "pb"])
def test_several_inputs(tmp_path, way):
    (tmp_path / "folder").mkdir()
    (tmp_path / "set").mkdir()
    for i, (name, x) in enumerate(FEEDS.items()):
        x.tofile(tmp_path / f"{i}.raw")
        np.save(tmp_path / "folder" / name, x)
        onnx.save_tensor(numpy_helper.from_array(x), tmp_path / f"set/input_{i}.pb")
    np.savez(tmp_path / "all.npz", **FEEDS)
    np.savez(tmp_path / "unnamed.npz", *FEEDS.values())
    np.savez(tmp_path / "some.npz", state=FEEDS["state"])
    args = {
        "named": ["rate=2.raw", "audio=all.npz", "state=folder/state.npy"],
        "order": ["0.raw", "1.raw", "2.raw"],
        "folder": ["folder"],
        "npz": ["all.npz"],
        "unnamed npz": ["unnamed.npz"],
        "mixed": ["0.raw", "some.npz", "rate=2.raw"],
        "pb": ["set"],
    }[way]
    for name, fed in Probe(tmp_path, inputs=STATEFUL).all(*args, cwd=tmp_path).items():
        assert_same(fed, FEEDS[name])


def test_inputs_that_do_not_add_up(tmp_path):
    probe = Probe(tmp_path, inputs={"a": ("f4", [1, 3, 4]), "b": ("f4", [1, 3, 4])})
    five, two = saved(tmp_path / "5.npy", X), saved(tmp_path / "2.npy", X[:2])
    assert "NAME=PATH" in probe.error(five)
    assert "'b' (float32 [1, 3, 4])" in probe.error(f"a={five}")
    assert "no input 'c'" in probe.error(f"c={five}")
    assert "'a' has 5 samples, but 'b' has 2" in probe.error(five, two)
    assert_same(probe.all(five, saved(tmp_path / "1.npy", X[0]))["b"], X[[0] * 5])


def test_onnx_test_data_sets(tmp_path):
    folder = shared_data("models/mnist8_cntk_data")
    files = sorted(folder.glob("*/input_0.pb"))
    expected = np.concatenate([numpy_helper.to_array(onnx.load_tensor(f)) for f in files])
    assert_same(Probe(tmp_path, [1, 1, 28, 28])(folder), expected)


def peak_kilobytes(*args):
    # Linux counts the parent's memory at the fork, so the parent must be small.
    script = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    # ASan holds freed memory back, unless told not to.
    env = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
    return int(subprocess.check_output([sys.executable, "-Sc", script, PROGRAM, *args], env=env))


@pytest.mark.parametrize("name", ["x.npy", "fortran.npy", "stored.npz", "packed.npz", "idx.gz"])
def test_memory_does_not_grow_with_the_data(tmp_path, name):
    model = Probe(tmp_path, [1, 8192]).model
    peaks = []
    for count in (200, 2000):
        x = np.zeros((count, 8192), np.float32)
        (tmp_path / name).write_bytes(
            {
                "x.npy": npy_bytes,
                "fortran.npy": lambda x: npy_bytes(np.asfortranarray(x)),
                "stored.npz": lambda x: npz_bytes(np.savez, x=x),
                "packed.npz": lambda x: npz_bytes(np.savez_compressed, x=x),
                "idx.gz": lambda x: gzip.compress(idx_bytes(x), 1),
            }[name](x)
        )
        truth = saved(tmp_path / "truth.npy", np.zeros(count, np.int64))
        peaks.append(peak_kilobytes("eval", model, "--data", tmp_path / name, "--truth", truth))
    (tmp_path / name).unlink()
    # The data grew by 59 MB.
    assert peaks[1] - peaks[0] < 8000


def test_an_array_of_an_archive_is_chosen_after_a_colon(tmp_path):
    path = tmp_path / "a=b.NPZ"
    path.write_bytes(npz_bytes(np.savez, x=X[:1], x_train=X, **{"a:b": X[1:]}))
    probe = Probe(tmp_path, [1, 3, 4])
    assert_same(probe(f"{path}:x_train"), X)
    assert_same(probe(f"x={path}:a:b"), X[1:])
    assert "x, x_train, a:b, but none named 'x_test'" in probe.error(f"{path}:x_test")
    assert "absent.npz' does not exist" in probe.error(tmp_path / "absent.npz:x")

    two = Probe(tmp_path, inputs=dict.fromkeys(["x_train", "other"], (np.float32, ["n", 3, 4])))
    np.savez(tmp_path / "more.npz", other=-X, unused=X)
    assert_same(two.all(tmp_path / "more.npz:other", f"{path}:x_train")["other"], -X)

    assert "the place of 'x_train'" in two.error(saved(tmp_path / "other.npy", X), f"{path}:x")
    results = probe.json("run", f"{path}:x", f"{path}:a:b")["results"]
    assert [result["input"] for result in results] == [f"{path}:x", f"{path}:a:b"]
    assert f"{path}:' is no file" in probe.error(f"{path}:")

    (tmp_path / "one.npz").write_bytes(npz_bytes(np.savez, only=X))
    assert "none named 'x'" in probe.error(tmp_path / "one.npz:x")
    (tmp_path / "one.npz:x").write_bytes(npy_bytes(X[:2]))
    assert_same(probe(tmp_path / "one.npz:x"), X[:2])
    (tmp_path / "plain.npz").write_bytes(npy_bytes(X))
    assert "no .npz archive" in probe.error(tmp_path / "plain.npz:x")
