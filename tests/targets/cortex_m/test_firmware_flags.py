"""The generated code under the flags of real projects: the emulation's bits, from QEMU."""

import re
import subprocess

import numpy as np
import pytest

import int8_graphs
import skerry
from compile_models import FUNCTIONS, model_of
from compile_support import CORES, emulate, kernels_of, least_ram, needs_qemu, report_of
from firmware_support import Firmware, call, compiler_for, core_flags

pytestmark = needs_qemu

M4, M7, M55 = CORES
COMPILERS = ["gcc", "clang-19", "clang-14"]
WARNINGS = "-Wall -Wextra -Werror -pedantic -Wshadow -Wdouble-promotion -Wundef -Wcast-align"
WARNINGS += " -Wcast-qual -Wconversion -Wmissing-declarations -Wswitch-default -Wvla"


def compile_integers(folder, core):
    """Each int8 kernel, on channels that are a multiple of four and on others.

    The depths of the layers enter the unrolled loops at each of their four places.
    """
    rng = np.random.default_rng(0)
    body = """a = Conv<pads=[1, 1, 1, 1]>(x, u) b = Conv<group=7, pads=[1, 1, 1, 1]>(a, v)
        c = Add(a, b) d = MaxPool<kernel_shape=[2, 2]>(c) e = Conv(d, w) f = Tanh(e)
        g = Conv<group=16>(f, k) h = MaxPool<kernel_shape=[2, 2]>(g) j = Conv(h, m)
        y = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(j, n) z = Gather<axis=2>(d, rows)
        joined = Concat<axis=1>(a, c) r, s, t, o = Split<axis=1>(row, sizes)
        y0 = MatMul(r, w0) y1 = MatMul(s, w1) y2 = MatMul(t, w2) y3 = MatMul(o, w3)"""
    sizes = [65, 70, 75, 78]
    shapes = {"u": (7, 3, 3, 3), "v": (7, 1, 3, 3), "w": (16, 7, 1, 1), "k": (16, 1, 3, 3)}
    shapes |= {"m": (4, 16, 1, 1), "n": (5, 4, 3, 3)}
    shapes |= {f"w{i}": (size, 4 + i) for i, size in enumerate(sizes)}
    weights = {name: rng.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}
    samples = {"x": (8, 3, 10, 10), "row": (8, sum(sizes))}
    samples = {name: rng.standard_normal(shape, np.float32) for name, shape in samples.items()}
    feeds = {name: x[:1].copy() for name, x in samples.items()}
    outputs = ", ".join(f"float {y}" for y in ["y", "z", "joined", "y0", "y1", "y2", "y3"])
    weights |= {"rows": np.int64([5, 0, -1]), "sizes": np.int64(sizes)}
    model = model_of(body, feeds, outputs, **weights)
    skerry.compile(model, core, folder, samples, name="integers", bits=8, threads=1)
    kernels = {"combine", "conv", "copy", "dense", "depthwise", "max_pool", "table", "take"}
    assert set(kernels_of(folder)) == kernels
    # Halfway between two steps, where a product with the scale's inverse rounds the other way.
    halves = rng.integers(-60, 60, feeds["x"].shape) + 0.5
    feeds["x"] = np.float32(halves * report_of(folder)["inputs"][0]["scale"])
    return feeds


def compile_floats(folder, core):
    """Each float kernel and function, also on infinities, NaN and numbers near zero."""
    rng = np.random.default_rng(1)
    functions = [*FUNCTIONS.split(), 'Gelu<approximate="tanh">']
    functions = [op for op in functions if "Softmax" not in op]
    body = " ".join(f"f{i} = {op}(v)" for i, op in enumerate(functions))
    body += f""" y = Concat<axis=0>({", ".join(f"f{i}" for i in range(len(functions)))})
        a = Conv<pads=[1, 1, 1, 1]>(x, u, bias) b = AveragePool<kernel_shape=[3, 3]>(a)
        c = Resize<mode="cubic">(b, , scales) d = Reshape(c, shape) z = Softmax(d)
        e, h = LSTM<hidden_size=4>(d, w, w2)
        g, k = GRU<hidden_size=4, linear_before_reset=1>(d, r, r2)"""
    shapes = {"u": (5, 3, 3, 3), "bias": (5,), "w": (1, 16, 15), "w2": (1, 16, 4)}
    shapes |= {"r": (1, 12, 15), "r2": (1, 12, 4)}
    weights = {name: rng.standard_normal(shape, np.float32) / 3 for name, shape in shapes.items()}
    weights |= {"scales": np.float32([1, 1, 1.5, 1.5]), "shape": np.int64([12, 1, 15])}
    ordinary = rng.standard_normal((3, 40)) * [[0.02], [1], [10]]
    special = [0, np.inf, -np.inf, np.nan, 1e-40, -95]
    feeds = {"x": rng.standard_normal((1, 3, 6, 6), np.float32)}
    feeds["v"] = np.float32([[*ordinary.flat, *special]])
    model = model_of(body, feeds, "float y, float z, float e, float g", **weights)
    skerry.compile(model, core, folder, keep_float=True, name="floats")
    kernels = {"float_conv", "map", "pool", "recurrence", "resample", "softmax"}
    assert set(kernels_of(folder)) >= kernels
    return feeds


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """For a core and kinds of model, gives the feeds by the compiled folder."""
    root, made = tmp_path_factory.mktemp("models"), {}

    def models_for(core, kinds="integers floats"):
        folders = [root / core / kind for kind in kinds.split()]
        for folder in folders:
            if folder not in made:
                compile_to = compile_integers if folder.name == "integers" else compile_floats
                made[folder] = compile_to(folder, core)
        return {folder: made[folder] for folder in folders}

    return models_for


# The flags, and the state of the core.
BUILDS = {
    "debug": ("-O0 -g -fstack-protector-all -fno-omit-frame-pointer -x c -std=c99", ""),
    "protected": ("-O2 -fstack-protector-all", ""),
    "traced": ("-O1 -finstrument-functions", ""),
    "covered": ("-Og --coverage", ""),
    "profiled": ("-O2 -pg -fno-omit-frame-pointer -fsanitize-coverage=trace-pc", ""),
    "sanitized": ("-O1 -fsanitize=undefined -fsanitize-undefined-trap-on-error", ""),
    "small": (f"-Os -fshort-enums -funsigned-char -mpure-code -std=c++17 {WARNINGS}", ""),
    "whole": (
        "-O3 -flto -ffp-contract=fast -fdata-sections",
        "TRAPS_UNALIGNED",
    ),
    "relocatable": ("-O2 -fPIC -ffixed-r9 -mfloat-abi=softfp", "INTERRUPTS_READ_R9"),
    "soft": (f"-O2 -mfloat-abi=soft -ffreestanding -fsigned-char -x c -std=c11 {WARNINGS}", ""),
    "aligned": ("-O2 -mno-unaligned-access -fpack-struct", "TRAPS_UNALIGNED"),
    "trapping": ("-O2 -munaligned-access", "TRAPS_UNALIGNED"),
    "unprivileged": ("-O3 -munaligned-access -funroll-loops", "TRAPS_UNALIGNED UNPRIVILEGED"),
    "unsafe": ("-O2 -funsafe-math-optimizations -ffp-contract=fast", "FLUSHES_TO_ZERO"),
}
QUICK = {
    ("protected", "gcc", M4),
    ("protected", "gcc", M55),
    ("traced", "gcc", M55),
    ("covered", "gcc", M4),
    ("debug", "clang-19", M55),
    ("relocatable", "gcc", M4),
    ("trapping", "gcc", M4),
    ("unsafe", "clang-19", M7),
}
# The M7 runs the M4's code, but there Clang fuses products with sums.
MATRIX = [
    pytest.param(*case, marks=() if case in QUICK else pytest.mark.full)
    for build, (flags, _) in BUILDS.items()
    for compiler in COMPILERS
    for core in (CORES if "contract" in flags else [M4, M55])
    for case in [(build, compiler, core)]
]


@pytest.mark.parametrize(("build", "compiler", "core"), MATRIX)
def test_the_flags_change_no_result(tmp_path, models, build, compiler, core):
    Firmware(tmp_path, core, compiler, *BUILDS[build]).check(models(core))


@pytest.mark.parametrize(
    ("core", "flags"),
    [
        (M4, "-O2 -ffast-math"),
        pytest.param(M7, "-Ofast -flto -x c", marks=pytest.mark.full),
        pytest.param(M55, "-Ofast", marks=pytest.mark.full),
    ],
)
def test_fast_math_changes_no_result_with_gcc(tmp_path, models, core, flags):
    Firmware(tmp_path, core, "gcc", flags, "FLUSHES_TO_ZERO").check(models(core))


@pytest.mark.parametrize("compiler", COMPILERS[1:])
def test_fast_math_with_clang_stops_only_float_kernels(tmp_path, models, compiler):
    Firmware(tmp_path, M7, compiler, "-O2 -ffast-math").check(models(M7, "integers"))
    (folder,) = models(M7, "floats")
    for flag in "-ffast-math", "-ffinite-math-only":
        command = [*compiler_for(compiler), *core_flags(M7), "-fsyntax-only", flag]
        command.append(folder / "build/cortexm_runtime.cpp")
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode != 0
        assert "Add -fno-fast-math" in done.stderr
        call([*command, "-fno-fast-math"])


@pytest.mark.parametrize(
    "command", ["g++ -Ofast", "clang++-19 -O2 -funsafe-math-optimizations -ffp-contract=fast"]
)
def test_fast_math_changes_no_result_on_a_pc(tmp_path, models, command):
    ((folder, feeds),) = models("c", "floats").items()
    sources = sorted((folder / "build").glob("*.cpp"))
    call([*command.split(), "-march=native", *sources], cwd=tmp_path)
    printed = call([tmp_path / "a.out"], input=b"".join(x.tobytes() for x in feeds.values())).stdout
    for line, y in zip(printed.splitlines(), emulate(folder, feeds), strict=True):
        # The example's own printing is subject to the flags, which flush tiny numbers to zero.
        least = np.finfo(np.float32).smallest_normal
        np.testing.assert_allclose(np.array(line.split(), np.float32), y.ravel(), 0, least)


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", "-O2 -mno-unaligned-access"), ("clang-14", "-O2")]
)
def test_the_assembly_needs_no_unaligned_access(tmp_path, models, compiler, flags):
    """Most of this model's layers are unaligned, and so take the slower way."""
    integers = models(M4, "integers")
    (usual,) = Firmware(tmp_path / "usual", M4).check(integers)
    (aligned,) = Firmware(tmp_path / "aligned", M4, compiler, flags).check(integers)
    assert usual / 2 < aligned < 1.6 * usual


@pytest.mark.full
@pytest.mark.parametrize("core", [M4, M55])
@pytest.mark.parametrize("first", range(0, 30, 10))
def test_random_graphs_make_no_unaligned_access_if_that_traps(tmp_path, core, first):
    graphs = {}
    for seed in range(first, first + 10):
        g, names = int8_graphs.grow(seed)
        model, folder = g.model(names), tmp_path / str(seed)
        ram = least_ram(model, core, folder) if seed % 2 else None
        skerry.compile(model, core, folder, ram=ram, name=f"graph{seed}")
        graphs[folder] = g.feeds
    Firmware(tmp_path, core, state="TRAPS_UNALIGNED").check(graphs)


@pytest.mark.parametrize("compiler", COMPILERS[:2])
@pytest.mark.parametrize(
    ("core", "flags", "is_plain"),
    [
        (M55, "-mcpu=cortex-m55 -mfloat-abi=soft", True),
        (M55, "-mcpu=cortex-m55 -mfloat-abi=softfp", False),
        (M4, "-mcpu=cortex-m3", True),
        (M4, "-mcpu=cortex-m4 -mbig-endian", True),
        (M4, "-mcpu=cortex-m4 -mfloat-abi=soft", False),
    ],
)
def test_a_build_without_the_assembly_names_the_flags(models, compiler, core, flags, is_plain):
    (folder,) = models(core, "integers")
    command = [*compiler_for(compiler), "-mthumb", *flags.split(), "-Werror", "-fsyntax-only"]
    said = call([*command, folder / "build/cortexm_runtime.cpp"], text=True).stderr
    assert (f"flags such as -mcpu={core}" in said) == is_plain


def test_macros_place_the_arena_and_the_weights(tmp_path, models):
    flags = '-O2 -DSKERRY_ARENA_SECTION=".sdram" -DSKERRY_WEIGHTS_SECTION=".external_flash"'
    Firmware(tmp_path, M4, "gcc", flags, "TRAPS_UNALIGNED").check(models(M4))
    table = call(["arm-none-eabi-size", "-A", tmp_path / "firmware.elf"], text=True).stdout
    sizes = {name: int(size) for name, size in re.findall(r"^(\.\w+) +(\d+)", table, re.MULTILINE)}
    for section, key in (".sdram", "arena_bytes"), (".external_flash", "weight_bytes"):
        assert sizes[section] == pytest.approx(sum(report_of(f)[key] for f in models(M4)), abs=8)
