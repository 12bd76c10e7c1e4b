"""Image decoding and preprocessing, against Pillow and torchvision."""

import gzip
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from data_support import Probe, assert_same, idx_bytes, numbers
from support import shared_data

MEAN = np.float32([0.485, 0.456, 0.406])
UNIT = ("--preprocess", "unit")
STD = np.float32([0.229, 0.224, 0.225])


def picture(height=37, width=53, mode="RGB"):
    channels = len(mode)
    return Image.frombytes(mode, (width, height), numbers(height, width, channels, dtype="u1"))


def saved(path, image, **options):
    image.save(path, **options)
    return path


def upright(path):
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def decoded(tmp_path, path):
    return Probe(tmp_path, [1, "height", "width", 3], np.uint8)(path)[0]


def planes(image):
    return np.asarray(image, np.float32).transpose(2, 0, 1)[None]


def imagenet_tensor(image, side=256, crop=224):
    width, height = (side * size // min(image.size) for size in image.size)
    left, top = round((width - crop) / 2), round((height - crop) / 2)
    image = image.resize((width, height), Image.BILINEAR).crop((left, top, left + crop, top + crop))
    return (planes(image) / np.float32(255) - MEAN[:, None, None]) / STD[:, None, None]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("Zoë's photo 猫.JPEG", "RGB", {}),
        ("full.jpg", "RGB", {"subsampling": 0, "quality": 100}),
        ("progressive.jpg", "RGB", {"progressive": True}),
        ("gray.jpg", "L", {}),
        ("cmyk.jpg", "CMYK", {}),
        ("really a png.jpg", "RGB", {"format": "PNG"}),
        ("alpha.png", "RGBA", {}),
        ("gray alpha.png", "LA", {}),
        ("palette.png", "P", {"transparency": 3}),
        ("small palette.png", "P", {"bits": 4}),
        ("bits.png", "1", {}),
        *[(f"{mode}.bmp", mode, {}) for mode in ("RGB", "RGBA", "P", "L", "1")],
    ],
)
def test_decoding_agrees_with_pillow(tmp_path, name, mode, options):
    image = picture(mode=mode) if mode in ("RGBA", "CMYK", "LA") else picture().convert(mode)
    path = saved(tmp_path / name, image, **options)
    assert_same(decoded(tmp_path, path), np.asarray(upright(path)))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x112] = orientation
    path = saved(tmp_path / f"photo.{suffix}", picture(), exif=exif)
    assert_same(decoded(tmp_path, path), np.asarray(upright(path)))


def png_bytes(width, height, bits, color_type, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


@pytest.mark.parametrize(("channels", "color_type"), [(1, 0), (3, 2)])
def test_a_png_of_16_bits_keeps_its_high_bytes(tmp_path, channels, color_type):
    samples = numbers(5, 7, channels, 2, dtype="u1")
    (tmp_path / "x.png").write_bytes(png_bytes(7, 5, 16, color_type, map(bytes, samples)))
    assert_same(decoded(tmp_path, tmp_path / "x.png"), np.broadcast_to(samples[..., 0], (5, 7, 3)))


def test_a_png_that_uses_few_of_its_16_bits_is_refused(tmp_path):
    path = saved(tmp_path / "x.png", Image.fromarray(numbers(5, 7, dtype="u2") * 16))
    assert "its range is not known" in Probe(tmp_path, [1, 1, 5, 7]).error(path, *UNIT)


def bmp_bytes(height, bits, compression, table, data, header_size=40, colors=0):
    header = struct.pack("<IiiHHI12xI4x", header_size, 6, height, 1, bits, compression, colors)
    header += table
    return (
        b"BM" + struct.pack("<I4xI", 14 + len(header) + len(data), 14 + len(header)) + header + data
    )


NOISE = bytes(numbers(1024, dtype="u1"))
MASKS = struct.pack("<IIII", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)


@pytest.mark.parametrize(
    ("contents", "tolerance"),
    [
        (bmp_bytes(-2, 24, 0, b"", NOISE[:40]), 0),
        (bmp_bytes(2, 16, 0, b"", NOISE[:24]), 1),
        (bmp_bytes(2, 16, 3, struct.pack("<III", 0xF800, 0x7E0, 0x1F), NOISE[:24]), 1),
        (bmp_bytes(2, 4, 0, NOISE[:64], NOISE[:8]), 0),
        (bmp_bytes(2, 24, 0, bytes(84), NOISE[:40], header_size=124), 0),
        (bmp_bytes(2, 32, 3, MASKS + bytes(68), NOISE[:48], header_size=124), 0),
        (bmp_bytes(2, 24, 0, b"", NOISE[:38]), 0),
        (bmp_bytes(2, 8, 0, NOISE[:8], NOISE[:16], colors=2), 0),
    ],
    ids=["top down", "555", "565", "4 bits", "V5", "V5 alpha", "no last padding", "few colours"],
)
def test_bmp_kinds_that_pillow_only_reads(tmp_path, contents, tolerance):
    (tmp_path / "x.bmp").write_bytes(contents)
    expected = np.asarray(upright(tmp_path / "x.bmp"), int)
    np.testing.assert_allclose(decoded(tmp_path, tmp_path / "x.bmp"), expected, atol=tolerance)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (bmp_bytes(2, 8, 1, NOISE, bytes([6, 9, 0, 0, 6, 7, 0, 1])), "save it as PNG"),
        (b"BM" + struct.pack("<I4xIIHHHH", 36, 32, 12, 6, 1, 1, 1) + NOISE[:10], "save it as PNG"),
        (bmp_bytes(2, 24, 0, b"", NOISE[:37]), "cut off"),
        (bmp_bytes(10**7, 24, 0, b"", NOISE), "cut off"),
        (bmp_bytes(-(2**31), 24, 0, b"", NOISE), "cut off"),
    ],
    ids=["runs", "OS/2", "one byte short", "huge", "least height"],
)
def test_a_bmp_that_cannot_be_read_is_an_error(tmp_path, contents, words):
    (tmp_path / "x.bmp").write_bytes(contents)
    assert words in Probe(tmp_path, [1, 8, 8, 3], np.uint8).error(tmp_path / "x.bmp")


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("b.jpg", {"progressive": True}), ("c.png", {}), ("d.bmp", {})],
)
def test_a_cut_off_image_is_an_error(tmp_path, name, options):
    path = saved(tmp_path / name, picture(), **options)
    whole = path.read_bytes()
    probe = Probe(tmp_path, [1, 3, 8, 8])
    for size in (30, len(whole) // 2, len(whole) - 20):
        path.write_bytes(whole[:size])
        error = probe.error(path, *UNIT)
        assert name in error
        assert "cut off" in error


@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
def test_an_image_with_a_hole_is_an_error(tmp_path, name):
    path = saved(tmp_path / name, picture(100, 100))
    whole = path.read_bytes()
    path.write_bytes(
        whole[:2000] + whole[4000:] if name == "x.jpg" else whole[:900] + b"!" + whole[901:]
    )
    assert "damaged" in Probe(tmp_path, [1, 3, 8, 8]).error(path, *UNIT)


def test_padding_in_and_after_a_jpeg_is_no_damage(tmp_path):
    path = saved(tmp_path / "x.jpg", picture())
    expected = np.asarray(upright(path))
    path.write_bytes(path.read_bytes()[:-2] + bytes(500) + b"\xff\xd9 a trailer")
    assert_same(decoded(tmp_path, path), expected)


def test_an_image_past_the_limit(tmp_path):
    (tmp_path / "x.png").write_bytes(png_bytes(100_000, 100_000, 8, 2, [b""]))
    assert "limit is 268 megapixels" in Probe(tmp_path, [1, 3, 8, 8]).error(
        tmp_path / "x.png", *UNIT
    )


@pytest.mark.parametrize("size", [(224, 224), (7, 300), (64, 1), (37, 20)])
def test_resizing_agrees_with_pillow_to_the_bit(tmp_path, size):
    sources = [(1, 1), (37, 53), (224, 224), (500, 375), (333, 1001), (3, 900), (900, 3), (900, 20)]
    images = [picture(*source) for source in sources]
    paths = [saved(tmp_path / f"{i}.bmp", image) for i, image in enumerate(images)]
    fed = Probe(tmp_path, [1, *size, 3], np.uint8)(*paths)
    for source, actual, image in zip(sources, fed, images, strict=True):
        assert np.array_equal(actual, image.resize(size[::-1], Image.BILINEAR)), source


def photos():
    return [
        *sorted(shared_data("imagenet/odd").iterdir()),
        *sorted(shared_data("imagenet/calibration").iterdir())[:20],
    ]


def test_real_photos_with_the_imagenet_preset(tmp_path):
    probe = Probe(tmp_path, ["batch", 3, "height", "width"])
    expected = np.concatenate([imagenet_tensor(upright(path)) for path in photos()])
    assert_same(probe(*photos(), "--preprocess", "imagenet"), expected)
    assert "shorter side to 256, crop 224x224, scale 1/255, mean 0.485,0.456,0.406" in probe.notes


@pytest.mark.full
@pytest.mark.parametrize(("side", "crop"), [(256, 224), (232, 224), (235, 224), (None, 301)])
def test_real_photos_against_torchvision(tmp_path, side, crop):
    from torchvision import transforms

    steps = [transforms.CenterCrop(crop), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    transform = transforms.Compose([transforms.Resize(side), *steps] if side else steps)
    flags = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225", "--crop", crop]
    fed = Probe(tmp_path, [1, 3, crop, crop])(
        *photos(), *flags, *(["--resize", side] if side else [])
    )
    assert_same(fed, np.stack([transform(upright(path)).numpy() for path in photos()]))


def test_the_preset_follows_the_size_of_the_model(tmp_path):
    path = saved(tmp_path / "x.png", picture())
    fed = Probe(tmp_path, [1, 3, 28, 28])(path, "--preprocess", "imagenet")
    assert_same(fed, imagenet_tensor(picture(), 32, 28))


@pytest.mark.parametrize("shape", [[1, 1, 6, 6], [1, 6, 6, 1], [1, 6, 6], [1, 36], [6, 6, 1]])
def test_gray_inputs(tmp_path, shape):
    gray = np.asarray(picture().convert("L").resize((6, 6), Image.BILINEAR), np.float32)
    fed = Probe(tmp_path, shape)(saved(tmp_path / "x.png", picture()), *UNIT)
    assert_same(fed, (gray / np.float32(255)).reshape(shape))


def test_flags_and_metadata(tmp_path):
    path = saved(tmp_path / "x.png", picture(4, 6))
    pixels = planes(picture(4, 6))
    expected = (pixels[:, ::-1] - np.float32([1, 2, 3])[:, None, None]) / 2
    flags = ["--bgr", "--scale", "1", "--mean", "1,2,3", "--std", "2"]
    assert_same(Probe(tmp_path, [1, 3, 4, 6])(path, *flags), expected)

    entries = {"bgr": "true", "scale": "1", "mean": "1,2,3", "std": "2"}
    metadata = {f"skerry.image.{name}": value for name, value in entries.items()}
    probe = Probe(tmp_path, [1, 3, 4, 6], metadata=metadata)
    assert_same(probe(path), expected)
    assert_same(probe(path, "--std", "4"), expected / 2)
    assert_same(probe(path, *UNIT), pixels / np.float32(255))
    assert "--preprocess raw" in probe.error(path, "--preprocess", "none")


def test_other_input_types_and_batches(tmp_path):
    path = saved(tmp_path / "x.png", picture(4, 6))
    pixels = planes(picture(4, 6))
    assert_same(Probe(tmp_path, [1, 3, 4, 6], "f2")(path, *UNIT), (pixels / 255).astype("f2"))
    assert_same(Probe(tmp_path, [3, 4, 6], "u1")(path), pixels[0].astype("u1"))
    assert_same(Probe(tmp_path, [4, 3, 4, 6], "i4")(*[path] * 5), pixels[[0] * 5].astype("i4"))
    signed = Probe(tmp_path, [1, 3, 4, 6], "i1")
    assert "--mean 128" in signed.error(path)
    assert_same(signed(path, "--mean", "128"), (pixels - 128).astype("i1"))


@pytest.mark.parametrize("size", [(37, 53), (90, 20), (5, 5)])
@pytest.mark.parametrize(("shape", "flags"), [((32, 32), []), (("h", "w"), ["--resize", 32])])
def test_a_letterbox_against_pillow(tmp_path, size, shape, flags):
    path = saved(tmp_path / "x.png", picture(*size))
    inner = ImageOps.contain(picture(*size), (32, 32), Image.BILINEAR)
    expected = Image.new("RGB", (32, 32), (114, 114, 114))
    expected.paste(inner, ((32 - inner.width) // 2, (32 - inner.height) // 2))
    fed = Probe(tmp_path, [1, *shape, 3], np.uint8)(path, "--letterbox", *flags)
    assert_same(fed[0], np.asarray(expected))


def test_an_open_side_follows_a_fixed_one(tmp_path):
    fed = Probe(tmp_path, [1, 3, 10, "width"])(
        saved(tmp_path / "x.png", picture(20, 50)), "--scale", 1
    )
    assert_same(fed, planes(picture(20, 50).resize((25, 10), Image.BILINEAR)))


@pytest.mark.parametrize(
    ("shape", "flags", "words"),
    [
        ([1, 490], [], "not an image"),
        ([1, 3, 8, 8], ["--crop", "6"], "--crop gives images of 6x6"),
        ([1, 3, 8, 8], ["--resize", "6"], "give a larger size"),
        ([1, 1, 8, 8], ["--preprocess", "imagenet"], "is gray"),
        ([1, 3, 8, 8], ["--letterbox", "--crop", "8"], "cannot go with --crop"),
        ([1, 3, "h", "w"], ["--letterbox"], "needs a size"),
        ([1, 3, 8, 8], ["--std", "0"], "cannot be 0"),
        ([1, 3, 8, 8], ["--mean", "1,2"], "one number or three"),
        ([1, 3, 8, 8], ["--resize", "big"], "HEIGHTxWIDTH"),
    ],
)
def test_contradictions_are_errors(tmp_path, shape, flags, words):
    path = saved(tmp_path / "x.png", picture())
    assert words in Probe(tmp_path, shape).error(path, *flags, status=None)


@pytest.mark.parametrize("shape", [[1, 1, 4, 6], [1, 24], ["n", 4, 6]])
def test_idx_bytes_are_pixels(tmp_path, shape):
    x = numbers(5, 4, 6, dtype="u1")
    (tmp_path / "images.gz").write_bytes(gzip.compress(idx_bytes(x)))
    fed = Probe(tmp_path, shape)(tmp_path / "images.gz")
    assert_same(fed, (x / np.float32(255)).reshape(5, *shape[1:]))


def test_npy_bytes_are_pixels(tmp_path):
    x = numbers(5, 3, 4, 6, dtype="u1")
    np.save(tmp_path / "planes.npy", x)
    np.save(tmp_path / "rows.npy", x.transpose(0, 2, 3, 1))
    probe = Probe(tmp_path, [1, 3, 4, 6])
    for name in ("planes.npy", "rows.npy"):
        assert_same(probe(tmp_path / name, "--preprocess", "raw"), x.astype("f4"))
        assert_same(probe(tmp_path / name, "--scale", "1/255"), x / np.float32(255))
