"""What holds for every command: usage, exit statuses, terminals and standard output."""

import os
import pty
import re
import resource
import select
import shlex
import subprocess
import unicodedata

import numpy as np
import pytest
from onnx import helper

from cli_support import echo_model, json_of, on_terminal, save_array, save_model
from support import PROGRAM, ROOT, run_skerry

COMMANDS = ["run", "eval", "inspect", "bench", "quantize", "train", "compile"]


def test_version_is_the_projects():
    version = re.search(r"skerry VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert run_skerry("--version").stdout == f"skerry {version}\n"


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_has_examples_that_parse(command, tmp_path):
    text = run_skerry(*command, "--help").stdout
    examples = re.findall(r"^  skerry (.*)", text, re.MULTILINE)
    assert len(examples) >= 2
    for example in examples:
        # Not wrong usage: only their files are missing.
        run_skerry(*shlex.split(example), status=1, cwd=tmp_path)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "the commands are run, eval, inspect, bench"),
        ("classify m.onnx", "'classify' is not a command"),
        ("quantise m.onnx", "did you mean `skerry quantize`?"),
        ("rnu m.onnx", "did you mean `skerry run`?"),
        ("benchmark m.onnx", "did you mean `skerry bench`?"),
        ("sweep s.toml", "did you mean `skerry lab sweep`?"),
        ("m.onnx", "did you mean `skerry inspect m.onnx`?"),
        ("paint m.onnx", "'paint' is not a command; the commands are run,"),
        ("quantize m.onnx --sampels x.npy -o q.onnx", "did you mean --samples?"),
        ("quantize m.onnx --data x.npy -o q.onnx", "did you mean --samples?"),
        ("train m.onnx --dat x.npy -o out", "did you mean --data?"),
        ("train m.onnx --data x.npy -o out --batch_size=4", "did you mean --batch-size?"),
        ("train m.onnx --data x.npy -o out --learning-rate 1", "did you mean --lr?"),
        ("bench m.onnx -threads 1", "did you mean --threads?"),
        ("inspect m.onnx --device qemu", "--device is only for run, eval, bench, train"),
        ("compile m.onnx --target c -o out --operators Conv", "--operators is only for quantize"),
        ("inspect --model m.onnx", "the model comes first, without a flag"),
        ("bench m.onnx --threads", "--threads needs a value, as in --threads N"),
        ("eval m.onnx x.npy", "--data is required\nFor example: skerry eval "),
        ("--json inspect m.onnx", "a command must come first"),
        ("inspect", "MODEL is required"),
        ("inspect m.onnx --fast 2", "did not expect '--fast 2'\n"),
        ("inspect m.onnx --shape x=big", "big"),
        ("run m.onnx", "INPUT is required"),
        ("run m.onnx x.npy --top 0", "--top needs a whole number of at least 1, but got '0'"),
        ("run m.onnx x.npy --top 2.5", "'2.5'"),
        ("run m.onnx x.npy -o ''", "--output needs a path"),
        ("run m.onnx x.npy --preprocess coco", "imagenet"),
        ("eval m.onnx", "--data is required"),
        ("bench m.onnx --threads -1", "--threads needs a whole number from 0"),
        ("bench m.onnx --threads 99999999999", "--threads needs a whole number from 0"),
        ("bench m.onnx --seconds nan", "--seconds needs a number above 0"),
        ("bench m.onnx --seconds 1 --runs 1", "excludes"),
    ],
)
def test_wrong_usage(line, words):
    done = run_skerry(*shlex.split(line), status=2)
    assert words in done.stderr
    assert "--help" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("line", ["run {} x.npy", "eval {} --data x.npy", "inspect {}", "bench {}"])
def test_a_failure_is_one_message(line, tmp_path):
    done = run_skerry(*line.format("absent.onnx").split(), "--json", status=1, cwd=tmp_path)
    assert re.fullmatch(r"error: .*absent\.onnx.*\n", done.stderr)
    assert done.stdout == ""


def test_a_closed_pipe_is_quiet_and_loses_no_file(tmp_path):
    x = np.arange(3000, dtype=np.float32).reshape(1000, 3)
    args = ["run", echo_model(tmp_path, 3), save_array(tmp_path, x), "--top", 3, "-o", tmp_path]
    reader, writer = os.pipe()
    os.close(reader)
    assert run_skerry(*args, stdout=writer).stderr == ""
    os.close(writer)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x)


def test_a_full_disk_on_standard_output_fails(tmp_path):
    with open("/dev/full", "w") as full:
        done = run_skerry("inspect", echo_model(tmp_path, 3), stdout=full, status=1)
    assert done.stderr == "error: cannot write to standard output: No space left on device\n"


@pytest.mark.skipif("SKERRY_PROGRAM" in os.environ, reason="sanitizers need all address space")
def test_running_out_of_memory_is_one_message(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))

    args = ["bench", echo_model(tmp_path, 1000), "--shape", "200000x1000", "--threads", 1]
    done = run_skerry(*args, preexec_fn=limit, status=1)
    assert re.fullmatch(r"error: .*memory.*\n", done.stderr)


@pytest.mark.parametrize("line", ["run {} {}", "inspect {}", "bench {} --runs 1 --profile"])
def test_names_stay_text(line, tmp_path):
    name = '\x1b[2J"\\\n\x9b@@'
    node = helper.make_node("Relu", ["x" + name], ["y" + name], name=name)
    x = np.zeros((1, 2, 3), np.float32)
    model = save_model(tmp_path, node, {"x" + name: x})
    model.write_bytes(model.read_bytes().replace(b"@@", b"\xff\xfe"))
    args = line.format(model, save_array(tmp_path, x)).split()

    text = on_terminal(*args, columns=300, env={"NO_COLOR": "1"})
    assert r'\x1b[2J"\\x0a\xc2\x9b\xff\xfe' in text
    assert "\x1b[2J" not in text
    assert repr(name.replace("@", "\ufffd"))[1:-1] in repr(json_of(*args))


def test_colour_and_bars_only_on_a_terminal(tmp_path):
    args = ["bench", echo_model(tmp_path, 3), "--seconds", 0.5]
    assert "\x1b[1mLatency" in on_terminal(*args)
    assert not re.search(r"\x1b\[[0-9;]*m", on_terminal(*args, env={"NO_COLOR": "1"}))
    assert "\x1b" not in on_terminal(*args, env={"TERM": "dumb"})
    piped = run_skerry(*args)
    assert piped.stderr == ""
    assert "\x1b" not in piped.stdout


@pytest.mark.parametrize("on_a_terminal", [True, False])
def test_long_work_is_not_silent(tmp_path, on_a_terminal):
    """The model comes through a pipe, and only once the program has given a sign of life."""
    ours, theirs = pty.openpty() if on_a_terminal else os.pipe()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([PROGRAM, "inspect", "/dev/stdin"], env=env, **pipes) as process:
        os.close(theirs)
        said = os.read(ours, 4096).decode() if select.select([ours], [], [], 120)[0] else ""
        assert b"Parameters" in process.communicate(echo_model(tmp_path, 3).read_bytes())[0]
    os.close(ours)
    sign = r"Inspecting: \d+:\d\d so far"
    assert re.match(rf"\r{sign}\x1b\[K" if on_a_terminal else rf"progress: {sign}\n", said)


def test_a_table_fits_the_terminal_and_is_whole_in_a_pipe(tmp_path):
    names = ["long/" * 30 + "end", "输出" * 30, "short"]
    nodes = [helper.make_node("Relu", ["x"], [name]) for name in names]
    model = save_model(tmp_path, nodes, {"x": np.zeros(3, np.float32)}, outputs=names)

    text = on_terminal("inspect", model, columns=60, env={"NO_COLOR": "1"})
    rows = text.split("\nOutput")[1].splitlines()[1:4]
    widths = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in row) for row in rows]
    assert widths == [60, 60, 60]
    assert re.match(r"\.\.\..*/long/end  float32", rows[0])
    assert names[0] in run_skerry("inspect", model).stdout
