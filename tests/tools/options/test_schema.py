"""Every option of the schemas reaches each interface, and is checked there under its own name."""

import inspect
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

import skerry
from skerry import _schema
from skerry.lab import Lab
from skerry.lab.job import _inputs
from skerry.lab.job._command import COMMANDS, Command
from skerry.lab.sweep._file import SECTIONS, read_sweep
from support import ROOT, run_skerry
from tools import option_tables

MODEL = ROOT / "tests/data/fashion.onnx"
FUNCTIONS = {
    "quantize": {"samples": "x.npy", "output": "out"},
    "compile": {"target": "c", "output": "out"},
    "train": {"data": "x.npy", "output": "out"},
}
# No option of these kinds takes the text "nan".
CHECKED = ("integer", "number", "bytes", "choice", "sizes", "numbers", "mapping")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))


def flags_of(command):
    return {flag: o for flag, o in _schema.flags(command).items() if flag.startswith("--")}


def shortest_line(command):
    words = [command]
    for flag, option in _schema.flags(command).items():
        if option["is_required"] or (command, flag) == ("train", "--data"):
            value = "c" if flag == "--target" else "x"
            words += [f"{flag}={value}" if flag.startswith("-") else value]
    return words


@pytest.mark.parametrize("command", [*COMMANDS, "demo"])
def test_the_program_shows_and_checks_each_flag(command):
    text = " ".join(run_skerry(command, "--help").stdout.split())
    for flag, option in flags_of(command).items():
        assert " ".join(filter(None, (flag, option["placeholder"], option["help"]))) in text
        assert option["is_negated"] or option["value"] != "true"  # Or the switch would do nothing
        if option["kind"] in CHECKED:
            done = run_skerry(*shortest_line(command), flag, "nan", status=2)
            assert re.match(f"error: {flag} needs .*, but got 'nan'", done.stderr)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_lab_parses_and_checks_each_flag_without_the_program(command, monkeypatch):
    monkeypatch.delattr("subprocess.Popen")
    for flag, option in flags_of(command).items():
        value = None if option["kind"] == "boolean" else "nan"
        parsed = Command.parse([*shortest_line(command), *filter(None, (flag, value))])
        assert (flag, value) in parsed.flags
        assert Command.parse(parsed.words()) == parsed
        assert ("nan" in _inputs.inputs_of(parsed, Path())) == (option["kind"] in _schema.READ)
        assert ("nan" in parsed.outputs()) == (option["kind"] in _schema.WRITTEN)
        if option["kind"] in CHECKED:
            with pytest.raises(skerry.Error, match=f"^{flag} needs .*, but got 'nan'"):
                Lab().submit(parsed.words())


@pytest.mark.parametrize("command", FUNCTIONS)
def test_python_shows_and_checks_each_keyword(command):
    function, options = getattr(skerry, command), _schema.keywords(command)
    assert inspect.signature(function).parameters.keys() == {*options, "progress"}
    without_keyword = {flag for flag, o in flags_of(command).items() if not o["has_keyword"]}
    assert without_keyword <= {"--json", "--device", "--keep-data"}
    for keyword, option in options.items():
        if keyword == "model":
            continue
        assert option["help"] in " ".join(function.__doc__.split())
        bad = "maybe" if option["kind"] == "boolean" else math.nan
        if option["kind"] != "truth" and option["kind"] != "samples":
            with pytest.raises(skerry.Error, match=f"^{keyword} must be .*, but got"):
                function(MODEL, **FUNCTIONS[command] | {keyword: bad})


def test_the_defaults_that_a_signature_shows_are_those_that_apply():
    x = np.random.default_rng(0).random((4, 1, 28, 28), "f4")
    call = inspect.signature(skerry.quantize).bind(MODEL, x, "all.onnx")
    call.apply_defaults()
    assert (call.kwargs["per_channel"], call.kwargs["weight_bits"]) == (True, 8)
    skerry.quantize(*call.args, **call.kwargs)
    skerry.quantize(MODEL, x, "none.onnx")
    assert Path("all.onnx").read_bytes() == Path("none.onnx").read_bytes()
    with pytest.raises(TypeError, match="no option 'find_shares'"):
        skerry.quantize(MODEL, x, "internal.onnx", find_shares=False)


@pytest.mark.parametrize("section", SECTIONS)
def test_a_sweep_takes_and_checks_each_key(section):
    np.save("x.npy", np.zeros(1))
    files = {"data": "x.npy", "truth": "x.npy"}
    base = {"models": str(MODEL), "precisions": "mixed", **files}
    base |= {"train": files | {"optimizer": "sgd"}, "targets": ["none", "tda4vm"]}
    for key, option in _schema.sweep_keys(section).items():
        value = True if option["kind"] == "boolean" else "nan"
        home = next((name for name in (section, "quantize") if key in SECTIONS[name]), None)
        change = {home: base.get(home, {}) | {key: value}} if home else {key: value}
        Path("sweep.json").write_text(json.dumps(base | change))
        sweep = read_sweep(Path("sweep.json"), {"tda4vm": "tda4vm"})
        assert sweep.settings[home][key] == [value] if home else key in repr(sweep.models)
        if option["kind"] in CHECKED:
            with pytest.raises(skerry.Error, match=f": {key} needs .*, but got 'nan'"):
                Lab().sweep("sweep.json")


@pytest.mark.parametrize("page", option_tables.PAGES, ids=lambda page: page.name)
def test_the_manuals_tables_are_current(page):
    assert page.read_text() == option_tables.updated(page), "run python -m tools.option_tables"


def test_the_manual_has_every_flag():
    rows = "".join(re.findall(r"^\| `-.*", option_tables.PAGES[0].read_text(), re.MULTILINE))
    for command in _schema.OPTIONS:
        assert set(flags_of(command)) <= set(re.findall(r"`(--[a-z-]+)", rows))
