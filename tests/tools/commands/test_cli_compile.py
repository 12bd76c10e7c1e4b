"""`skerry compile`, the folder that it writes, and the code in that."""

import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from cli_support import json_of, save_array
from compile_models import model_of, network, noise
from compile_support import TARGETS, emulate, needs_qemu, report_of
from support import run_skerry

FILES = "CMakeLists.txt cortexm_runtime.cpp cortexm_runtime.h inference.cpp inference.h main.cpp"
SOURCES = ["cortexm_runtime.cpp", "inference.cpp", "main.cpp"]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wdouble-promotion"]
ODD = 'a*/ "b" \\\n#error ??/ <b>é\\'


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A float model with odd names, and samples."""
    folder = tmp_path_factory.mktemp("inputs")
    model, samples = network()
    model.graph.node[0].name = ODD
    model.graph.node[-1].output[0] = model.graph.output[0].name = ODD
    onnx.save(model, folder / "2 Cats & dogs.v1.onnx")
    return folder / "2 Cats & dogs.v1.onnx", save_array(folder, samples)


def compile_to(folder, inputs, *flags, target="cortex-m4", **options):
    model, samples = inputs
    return run_skerry(
        "compile", model, "--samples", samples, "--target", target, "-o", folder, *flags, **options
    )


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_the_folder_is_the_same_each_time(tmp_path, inputs):
    done = compile_to(tmp_path / "a", inputs, "--threads", 1)
    assert "model_2_cats_dogs_input_0()" in done.stdout
    compile_to(tmp_path / "b", inputs, "--threads", 3, "--report", tmp_path / "page.html")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert sorted(file.name for file in (tmp_path / "a/build").iterdir()) == FILES.split()
    onnx.checker.check_model(tmp_path / "a/model.qdq.onnx")
    report = report_of(tmp_path / "a")
    assert (report["format_version"], report["target"]) == (1, "cortex-m4")
    (subgraph,) = report["subgraphs"]
    assert subgraph["device"] == "cortex-m4"
    assert {ODD, "second", "dense"} <= set(subgraph["nodes"])
    kernels = (tmp_path / "a/build/cortexm_runtime.cpp").read_text()
    assert "sk_conv" in kernels
    assert not any(word in kernels for word in ("sk_depthwise", "sk_softmax", "vldrb", "malloc"))
    page = (tmp_path / "page.html").read_text()
    assert "class='columns blocks'" in page
    assert "<b>é" not in page


@pytest.fixture(scope="module")
def every_kernel():
    feeds = {"x": noise(1, 4, 8, 8)}
    body = """a = Conv(x, u) b = Conv<group=4, pads=[1, 1, 1, 1]>(a, v) c = Add(a, b)
        d = MaxPool<kernel_shape=[2, 2]>(c) e = Tanh(d)
        f = Resize<mode="linear">(e, , k) g = Pad<mode="edge">(f, p)
        h = ReduceMean<keepdims=0>(g, axes) i = MatMul(h, w) j = Concat<axis=1>(h, i) l = Erf(j)
        [wide] m = MatMul(l, w2) n = Unsqueeze(m, zero) o, q = RNN<hidden_size=4>(n, r, r)
        s = Max(q, low) y = Softmax(s)"""
    weights = {"u": noise(4, 4, 1, 1), "v": noise(4, 1, 3, 3), "w": noise(4, 4), "w2": noise(8, 4)}
    weights |= {"k": np.float32([1, 1, 2, 2]), "p": np.int64([0, 0, 1, 1] * 2), "r": noise(1, 4, 4)}
    weights |= {"axes": np.int64([2, 3]), "zero": np.int64([0]), "low": np.float32([-np.inf] * 4)}
    return model_of(body, feeds, **weights), noise(4, 4, 8, 8)


@needs_qemu
@pytest.mark.parametrize("target", TARGETS)
def test_the_code_builds_without_warnings(tmp_path, every_kernel, target):
    onnx.save(every_kernel[0], tmp_path / "all.onnx")
    files = tmp_path / "all.onnx", save_array(tmp_path, every_kernel[1])
    compile_to(tmp_path / "out", files, "--deny-nodes", "wide", "--deny", "Max", target=target)
    assert len({layer["kernel"] for layer in report_of(tmp_path / "out")["layers"]}) == 14
    cpu = [f"-mcpu={'cortex-m0' if target == 'c' else target}", "-mthumb"]
    cpu += [] if target == "c" else ["-mfloat-abi=hard"]
    clang = ["clang-19", "--target=arm-none-eabi", "-isystem", "/usr/include/newlib", *cpu]
    c99, cpp = ["-x", "c", "-std=c99"], ["-x", "c++", "-std=c++11"]
    commands = [["arm-none-eabi-gcc", *cpu, "-O0", *c99], [*clang, "-O2", *cpp]]
    if target == "c":
        commands += [["gcc", "-O2", *cpp], ["clang-19", *c99]]
    for command in commands:
        subprocess.run([*command, *STRICT, "-c", *SOURCES], cwd=tmp_path / "out/build", check=True)


def test_the_example_program_gives_the_emulation_s_values(tmp_path, inputs):
    compile_to(tmp_path / "out", inputs, "--name", "pets", target="Cortex-M55")
    for command in (["-S", "out/build", "-B", "pc", "-G", "Ninja"], ["--build", "pc"]):
        subprocess.run(["cmake", *command], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    x = np.load(inputs[1])[:1]
    printed = subprocess.check_output(tmp_path / "pc/pets_example", input=x.tobytes())
    expected = emulate(tmp_path / "out", {"x": x})[0]
    np.testing.assert_array_equal(np.array(printed.split(), np.float32), expected[0])


def test_two_models_link_into_one_program(tmp_path, inputs):
    compile_to(tmp_path / "a", inputs, "--name", "a")
    compile_to(tmp_path / "b", inputs, "--name", "b", target="c")
    (tmp_path / "both.c").write_text("""
        #include "a/build/inference.h"
        #include "b/build/inference.h"
        int main(void) {
          for (int i = 0; i < A_INPUT_0_SIZE; ++i) a_input_0()[i] = b_input_0()[i] = i % 99;
          a_run();
          b_run();
          for (int i = 0; i < B_OUTPUT_0_SIZE; ++i)
            if (a_output_0()[i] != b_output_0()[i]) return 1;
          return a_output_0()[0] == a_output_0()[1];
        }""")
    files = [f"{name}/build/{file}" for name in "ab" for file in SOURCES[:2]]
    command = ["gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "both.c", *files]
    subprocess.run([*command, "-lstdc++"], cwd=tmp_path, check=True)
    subprocess.run(tmp_path / "a.out", check=True)


def test_budgets(tmp_path, inputs):
    done = compile_to(tmp_path / "out", inputs, "--ram", "1K", "--flash", 100, status=1)
    assert "1024 bytes of RAM are too few" in done.stderr
    assert "with the peak at '" in done.stderr
    assert "'dense' (Gemm) takes the most" in done.stderr
    assert not (tmp_path / "out").exists()
    compile_to(tmp_path / "out", inputs, "--ram", "0.5 MiB", "--flash", "1m")


def test_inspect_answers_without_samples(tmp_path, inputs):
    compile_to(tmp_path, inputs)
    answer = json_of("inspect", inputs[0], "--target", "cortex-m4")["target"]
    assert (answer["fits"], answer["estimated"]) == (True, True)
    assert all(answer[key] == report_of(tmp_path)[key] for key in ("sram_size", "flash_size"))
    flags = ["--target", "cortex-m4", "--ram", "1K", "--report", tmp_path / "fit.html"]
    assert "It does not fit" in run_skerry("inspect", inputs[0], *flags).stdout

    onnx.save(model_of("[wave] y = Sin(x)", {"x": noise(1, 4)}), tmp_path / "sin.onnx")
    answer = json_of("inspect", tmp_path / "sin.onnx", "--target", "c")["target"]
    assert (answer["runs"], [node["name"] for node in answer["unsupported"]]) == (False, ["wave"])


def test_targets_are_listed():
    assert [target["name"] for target in json_of("targets")["targets"]][:4] == TARGETS
    assert "CMSIS-NN-DEFAULT" in run_skerry("targets").stdout


def test_bench_on_the_host_says_whose_times_it_gives(tmp_path, inputs):
    compile_to(tmp_path, inputs)
    done = run_skerry("bench", tmp_path, "--runs", 2, "--json")
    assert json.loads(done.stdout)["isa"] == "emulating cortex-m4"
    assert "say nothing of the target's" in done.stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--target", "m4"], 2, "the targets are cortex-m4, "),
        (["--target", "c"], 1, "give --samples to quantize it, or --float"),
        (["--target", "c", "--ram", "lots"], 2, "--ram needs a size"),
        (["--target", "c", "--float", "--name", "a-b"], 1, "as in 'a_b'"),
        ([], 2, "--target is required"),
    ],
)
def test_mistakes_are_named(tmp_path, inputs, flags, status, message):
    assert message in run_skerry("compile", inputs[0], "-o", tmp_path, *flags, status=status).stderr


@pytest.mark.parametrize("name", ["report.json", "plan.json"])
def test_files_of_another_kind_are_not_replaced(tmp_path, inputs, name):
    (tmp_path / name).write_text("{}")
    assert "would be lost" in compile_to(tmp_path, inputs, status=1).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["{}"]


def test_the_example_is_replaced_unless_it_was_edited(tmp_path, inputs):
    example = tmp_path / "build/main.cpp"
    compile_to(tmp_path, inputs)
    compile_to(tmp_path, inputs, "--name", "other")
    assert "other_run" in example.read_text()
    example.write_text("mine")
    assert "was edited, and so stays" in compile_to(tmp_path, inputs).stderr
    assert example.read_text() == "mine"


def test_bits_for_a_model_that_stays_in_float_get_a_warning(tmp_path, inputs):
    assert "has no effect" in compile_to(tmp_path, inputs, "--float", "--bits", 16).stderr


@pytest.mark.parametrize("choice", [["--bits", 16], ["--deny-nodes", "second"]], ids=str)
def test_a_precision_that_a_quantized_model_cannot_get_is_refused(tmp_path, inputs, choice):
    compile_to(tmp_path / "first", inputs)
    quantized = tmp_path / "first/model.qdq.onnx", inputs[1]
    assert "is quantized already" in compile_to(tmp_path / "a", quantized, *choice, status=1).stderr
    compile_to(tmp_path / "a", quantized, "--bits", 8)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n", "\r\n", None),
        ('"offset":0', '"offset":99999999', "damaged or was edited"),
        ('"steps"', "", "damaged or was edited"),
        ('"format_version": 1', '"format_version": 2', "use a newer Skerry"),
    ],
)
def test_a_changed_plan(tmp_path, inputs, old, new, message):
    compile_to(tmp_path, inputs)
    plan = tmp_path / "plan.json"
    plan.write_bytes(plan.read_text().replace(old, new).encode())
    done = run_skerry("run", tmp_path, inputs[1], status=1 if message else 0)
    assert (message or "") in done.stderr


def test_qemu_says_what_it_lacks(tmp_path, inputs):
    def error_of(model, **env):
        return run_skerry("run", model, inputs[1], "--device", "qemu", status=1, env=env).stderr

    compile_to(tmp_path / "m4", inputs)
    compile_to(tmp_path / "c", inputs, target="c")
    assert "apt install gcc-arm-none-eabi" in error_of(tmp_path / "m4", PATH=str(tmp_path))
    assert "no board for the target 'c'" in error_of(tmp_path / "c")
    assert "skerry compile" in error_of(inputs[0])


@needs_qemu
def test_qemu_builds_the_folder_s_own_files_under_any_path(tmp_path, inputs):
    folder = tmp_path / "-a b,'$(c)"
    compile_to(folder, inputs)
    np.save(tmp_path / "one.npy", np.load(inputs[1])[:1])
    command = ["run", folder, tmp_path / "one.npy"]
    on_qemu = run_skerry(*command, "--device", "qemu", env={"TMPDIR": str(folder)})
    assert on_qemu.stdout == run_skerry(*command).stdout.replace("Skerry emulated", "QEMU emulated")
    shutil.copy(folder / "plan.json", folder / "build/inference.cpp")
    assert "cannot build" in run_skerry(*command, "--device", "qemu", status=1).stderr
