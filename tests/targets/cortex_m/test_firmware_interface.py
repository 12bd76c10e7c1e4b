"""What inference.h offers a firmware besides tensors: a status, pixels and labels."""

import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

import skerry
from cli_support import json_of, save_array
from compile_models import model_of, noise
from compile_support import (
    assert_same_bits,
    assert_sizes_hold,
    emulate,
    needs_qemu,
    on_qemu,
    report_of,
)
from firmware_support import Firmware, call
from support import ROOT, run_skerry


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


def classifier(shape, body, /, **weights):
    """Of three classes. `body` computes `a`, which has 8 channels."""
    body += " b = GlobalAveragePool(a) c = Flatten(b) y = MatMul(c, head)"
    model = model_of(body, {"x": noise(*shape)}, head=noise(8, 3), **weights)
    return onnx.shape_inference.infer_shapes(model)


def save_pictures(folder, shape, count=4):
    pictures = np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    for i, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{i}.png")
    return pictures


def run_on_a_pc(folder, body, data=b""):
    """Gives what a C program with that `main` writes."""
    main = f'#include <stdio.h>\n#include "inference.h"\nint main(void) {{ {body} return 0; }}\n'
    (folder / "user.c").write_text(main)
    sources = ["user.c", "build/inference.cpp", "build/cortexm_runtime.cpp"]
    flags = "-std=c99 -Wall -Wextra -pedantic -Werror -fsanitize=address -Ibuild -x c"
    call(["gcc", *flags.split(), *sources], cwd=folder)
    return call([folder / "a.out"], input=data).stdout


def outputs_from_pixels(folder, pictures):
    body = """static uint8_t pixels[NET_INPUT_0_SIZE];
        static float y[NET_OUTPUT_0_SIZE];
        while (fread(pixels, sizeof(pixels), 1, stdin) == 1) {
          net_write_pixels_0(pixels);
          net_run();
          net_read_output_0(y);
          fwrite(y, sizeof(y), 1, stdout);
        }"""
    return np.frombuffer(run_on_a_pc(folder, body, pictures.tobytes()), np.float32)


def outputs_of_run(folder, pictures):
    (file,) = json_of("run", folder, pictures, "-o", folder.parent / "outputs")["files"]
    return np.load(file["path"]).ravel()


def labels_in(folder):
    body = r"""for (int i = 0; i < NET_LABEL_COUNT; ++i) printf("%s%c", net_labels[i], 0);"""
    return run_on_a_pc(folder, body).decode().split("\0")[:-1]


@needs_qemu
def test_the_firmware_of_a_trained_model_has_its_scaling_and_its_labels(tmp_path):
    names = ["boot", "coat", "shirt"]
    for name in names:
        pictures = save_pictures(tmp_path / "data" / name, (12, 12))
    model = classifier((1, 1, 12, 12), "a = Conv(x, w)", w=noise(8, 1, 5, 5))
    onnx.save(model, tmp_path / "m.onnx")
    flags = ["--data", tmp_path / "data", "--mean", 0.25, "--std", 0.375, "--epochs", 1]
    run_skerry("train", tmp_path / "m.onnx", *flags, "-o", tmp_path / "trained")
    folder = tmp_path / "out"
    flags = ["--samples", tmp_path / "data", "--target", "cortex-m4", "--name", "net"]
    run_skerry("compile", tmp_path / "trained/model.onnx", *flags, "-o", folder)

    firmware = Firmware(tmp_path / "firmware", "cortex-m4", flags="-Ofast")
    body = """static uint8_t pixels[NET_INPUT_0_HEIGHT * NET_INPUT_0_WIDTH * NET_INPUT_0_CHANNELS];
        static const float mean[] = NET_INPUT_0_PIXEL_MEAN, deviation[] = NET_INPUT_0_PIXEL_STD;
        float y[] = {NET_INPUT_0_PIXEL_SCALE, mean[0], deviation[0], 0, 0, 0};
        transfer(0, pixels, sizeof(pixels));
        net_write_pixels_0(pixels);
        net_run();
        net_read_output_0(y + 3);
        transfer(1, y, sizeof(y));
        transfer(1, net_labels[NET_LABEL_COUNT - 1], 6);"""
    firmware.build([folder], body)
    written = firmware.start(pictures[0].tobytes())
    x = (pictures[0] / np.float32(255) - np.float32(0.25)) / np.float32(0.375)
    (y,) = emulate(folder, {"x": x[None, None]})
    assert written == np.float32([1 / 255, 0.25, 0.375, *y[0]]).tobytes() + b"shirt\0"
    assert labels_in(folder) == names
    assert_sizes_hold(folder)


# The input's shape, the nodes before a convolution, and the shape of a picture.
LAYOUTS = {
    "channels first": ((1, 3, 6, 8), "t = Identity(x)", (6, 8, 3)),
    "channels last": ((1, 6, 8, 3), "t = Transpose<perm=[0, 3, 1, 2]>(x)", (6, 8, 3)),
    "turned": ((1, 3, 6, 8), "t = Transpose<perm=[0, 1, 3, 2]>(x)", (6, 8, 3)),
    "turned, channels last": ((1, 6, 8, 3), "t = Transpose<perm=[0, 3, 2, 1]>(x)", (6, 8, 3)),
    "left in planes": ((1, 3, 6, 8), "t = Reshape(x, shape)", (6, 8, 3)),
    "flat and gray": ((1, 36), "t = Reshape(x, shape)", (6, 6)),
    "two at once": ((2, 3, 6, 8), "t = Transpose<perm=[0, 1, 3, 2]>(x)", (6, 8, 3)),
}


@pytest.mark.parametrize("precision", [["--bits", 8], ["--bits", 16], ["--float"]], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pixels_give_what_run_gives_on_their_files(tmp_path, layout, precision):
    shape, body, picture = LAYOUTS[layout]
    pictures = save_pictures(tmp_path / "pictures", picture)
    weights = {"w": noise(8, 3, 2, 2), "shape": np.int64([1, 3, 4, -1])}
    onnx.save(classifier(shape, f"{body} a = Conv(t, w)", **weights), tmp_path / "net.onnx")
    flags = ["--scale", "1/128"]
    if len(picture) == 3 and precision != ["--bits", 16]:
        flags = ["--bgr", "--mean", "0.1,0.5,0.7", "--std", "0.2,0.3,0.5"]
    if precision != ["--float"]:
        flags += ["--samples", tmp_path / "pictures"]
    folder = tmp_path / "out"
    run_skerry("compile", tmp_path / "net.onnx", "--target", "c", *precision, *flags, "-o", folder)
    expected = outputs_of_run(folder, tmp_path / "pictures")
    assert len(set(expected)) > 6
    np.testing.assert_array_equal(outputs_from_pixels(folder, pictures), expected)


def test_only_the_image_takes_pixels(tmp_path):
    feeds = {"state": noise(1, 16), "x": noise(1, 1, 4, 4)}
    model = model_of("f = Flatten(x) y = Add(f, state)", feeds)
    skerry.compile(model, "c", tmp_path / "a", keep_float=True, scale=1)
    header = (tmp_path / "a/build/inference.h").read_text()
    assert ("write_pixels_0" in header, "write_pixels_1" in header) == (False, True)
    skerry.compile(model, "c", tmp_path / "b", keep_float=True)
    assert "pixel" not in (tmp_path / "b/build/inference.h").read_text()


@pytest.mark.parametrize("has_samples", [False, True])
def test_labels_stay_text(tmp_path, has_samples):
    names = ['a", "b */ \\\n#error ??/ %s {}', "é7 猫 \t1\\", "\x017"]
    (tmp_path / "labels.json").write_text(json.dumps(names))
    onnx.save(classifier((1, 8, 2, 2), "a = Relu(x)"), tmp_path / "net.onnx")
    flags = ["--samples", save_array(tmp_path, noise(4, 8, 2, 2))] if has_samples else ["--float"]
    command = ["compile", tmp_path / "net.onnx", "--target", "c", *flags]
    run_skerry(*command, "--labels", tmp_path / "labels.json", "-o", tmp_path / "named")
    assert labels_in(tmp_path / "named") == names
    run_skerry(*command, "-o", tmp_path / "bare")
    extra = report_of(tmp_path / "named")["flash_size"] - report_of(tmp_path / "bare")["flash_size"]
    assert extra > len("".join(names).encode())


def test_labels_for_another_number_of_scores_are_refused(tmp_path):
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    model = classifier((1, 8, 2, 2), "a = Relu(x)")
    with pytest.raises(skerry.Error, match=r"2 labels.* 3 "):
        skerry.compile(
            model, "c", tmp_path / "out", keep_float=True, labels=tmp_path / "labels.txt"
        )


def test_labels_still_name_the_class_folders_of_the_samples(tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps([[f"n0{i}", f"name {i}"] for i in range(3)]))
    for i in range(3):
        save_pictures(tmp_path / f"data/n0{i}", (4, 4))
    model = classifier((1, 1, 4, 4), "a = Conv(x, w)", w=noise(8, 1, 3, 3))
    options = {"labels": tmp_path / "labels.json", "scale": 1, "name": "net", "bits": 8}
    report = skerry.compile(model, "c", tmp_path / "out", tmp_path / "data", **options)
    # The three folders hold the same pictures.
    assert report["quantization"]["float_accuracy"] == pytest.approx(1 / 3)
    assert labels_in(tmp_path / "out") == ["name 0", "name 1", "name 2"]


@pytest.mark.parametrize("has_samples", [False, True])
def test_a_config_beside_the_model_gives_the_scaling(tmp_path, has_samples):
    config = {"image_processor_type": "ViTImageProcessor", "size": {"height": 4, "width": 4}}
    config |= {"image_mean": [0.25, 0.5, 0.75], "image_std": [0.5, 0.5, 0.5], "do_normalize": True}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    model = classifier((1, 3, 4, 4), "a = Conv(x, w)", w=noise(8, 3, 3, 3))
    onnx.save(model, tmp_path / "net.onnx")
    flags = ["--samples", save_array(tmp_path, noise(4, 3, 4, 4))] if has_samples else ["--float"]
    run_skerry("compile", tmp_path / "net.onnx", "--target", "c", *flags, "-o", tmp_path / "out")
    header = (tmp_path / "out/build/inference.h").read_text()
    assert "#define NET_INPUT_0_PIXEL_MEAN {0.25F, 0.5F, 0.75F}" in header
