"""What inference.h offers a firmware besides tensors: a status, pixels and labels."""

import shutil

import numpy as np
import pytest

import skerry
from compile_support import assert_same_bits, emulate, needs_qemu, on_qemu
from firmware_support import Firmware, call
from support import ROOT, run_skerry
from test_compile_ops import model_of, noise


@pytest.fixture(scope="module")
def embedding(tmp_path_factory):
    """A compiled folder whose second step picks from nine rows."""
    folder = tmp_path_factory.mktemp("embedding")
    feeds = {"x": noise(9, 3), "i": np.int64([[0, 0]])}
    model = model_of("w = Exp(x) [lookup] y = Gather(w, i)", feeds)
    skerry.compile(model, "cortex-m4", folder, keep_float=True, name="words")
    return folder


@pytest.mark.parametrize("device", ["local", pytest.param("qemu", marks=needs_qemu)])
@pytest.mark.parametrize("index", [9, -10, 2**31 - 1])
def test_run_refuses_an_index_out_of_range(tmp_path, embedding, device, index):
    np.savez(tmp_path / "feeds.npz", x=noise(9, 3), i=np.int64([[0, index]]))
    done = run_skerry("run", embedding, tmp_path / "feeds.npz", "--device", device, status=1)
    assert "'lookup' (Gather) got an index that is out of range for 9 elements" in done.stderr


@needs_qemu
def test_the_firmware_learns_which_step_failed_and_can_run_again(tmp_path, embedding):
    firmware = Firmware(tmp_path, "cortex-m4")
    body = """static const int32_t indices[][2] = {{8, -9}, {0, 9}, {-10, 0}, {0, 0}};
        for (int i = 0; i < 4; ++i) {
          words_write_input_1(indices[i]);
          const int status = words_run();
          transfer(1, &status, 4);
        }"""
    firmware.build([embedding], body)
    assert np.frombuffer(firmware.start(), np.int32).tolist() == [0, 2, 2, 0]


def test_the_example_program_reports_an_index_out_of_range(tmp_path, embedding):
    call(["g++", *(embedding / "build").glob("*.cpp")], cwd=tmp_path)
    x = noise(9, 3).tobytes()
    call([tmp_path / "a.out"], input=x + np.int32([0, 8]).tobytes())
    with pytest.raises(AssertionError, match="an index is out of range"):
        call([tmp_path / "a.out"], input=x + np.int32([0, 9]).tobytes())


@needs_qemu
def test_a_folder_whose_run_gives_no_status_still_runs_under_qemu(tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/0.1.zip", tmp_path)
    folder, feeds = tmp_path / "cortex-m4", {"x": np.load(tmp_path / "x.npy")[:1]}
    assert "void model_run(void);" in (folder / "build/inference.h").read_text()
    assert_same_bits(on_qemu(folder, feeds), emulate(folder, feeds))
