"""A plug-in that fails any test in which Skerry writes an ONNX file that others cannot open.

Each file must pass ONNX's full checker, and load in ONNX Runtime. With `--full`, the one for TI's
tools must also load in their version of it, and training artifacts in ONNX Runtime Training. A
fault is excused only if the model that the file was made from fails the same check.

Tests do nothing for this. Their temporary folders are searched when they end, and before anything
that could replace a file there: a new process, a call that writes a model, or their own writing.
"""

import contextlib
import json
import os
import sys
import threading
import types
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest

from other_runtimes import NEWEST, TIDL, TRAINING

# Those of `skerry._core` that take a source model first, and whether that is a path second.
WRITERS = ("run_command", "generate_artifacts", "save_portable")

# Only ONNX Runtime Training has their operators.
ARTIFACTS = ("training_model.onnx", "eval_model.onnx", "optimizer_model.onnx")

# A larger file is checked where it lies, if it is still there when its test ends.
MOST_COPIED_BYTES = 64 << 20


def is_skerry_s(path):
    """Skerry writes a graph's name before its nodes. Protobuf's own writers never do."""

    def number(file):
        value = shift = 0
        while (byte := file.read(1)[0]) >= 128:
            value, shift = value | (byte - 128) << shift, shift + 7
        return value | byte << shift

    with contextlib.suppress(IndexError, OSError, OverflowError, ValueError), open(path, "rb") as f:
        while (key := number(f)) >> 3 < 7 and key & 7 in (0, 2) and key > 7:
            size = number(f)
            f.seek(size if key & 7 == 2 else 0, os.SEEK_CUR)
        return key == (7 << 3 | 2) and number(f) > 0 and number(f) == (2 << 3 | 2)
    return False


def checker_fault(model):
    """Why the full checker refuses the model, which is a path or bytes. None if it does not."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:  # Its errors share no other base
        return str(error)
    return None


def is_for_tidl(path):
    """Whether the options in a compiled folder go with this one of its models."""
    build = path.parent if path.name == "model.float.onnx" else path.parent / "build"
    try:
        options = json.loads((build / "tidl_options.json").read_text())
        takes_qdq = options["advanced_options:prequantized_model"]
    except (OSError, KeyError, ValueError):
        return False
    return path.name == ("model.qdq.onnx" if takes_qdq else "model.float.onnx")


def snapshot(path):
    """The file's bytes, or its path if it is large or has its weights in another."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= MOST_COPIED_BYTES:
            data = Path(path).read_bytes()
            if b"\x0a\x08location" not in data:
                return data
    return os.path.abspath(path)


@dataclass
class Written:
    path: Path
    model: bytes | str
    sources: list  # Each is bytes or a path
    for_tidl: bool

    def faults(self, full):
        if isinstance(self.model, str) and not os.path.exists(self.model):
            return
        # Each has the check, and that which the source must fail for a fault to be excused.
        checks = {"ONNX's checker": (checker_fault, checker_fault)}
        if not self.path.name.endswith(ARTIFACTS):
            checks["ONNX Runtime"] = NEWEST.fault, NEWEST.fault
        elif full and TRAINING.exists():
            checks["ONNX Runtime Training"] = TRAINING.fault, NEWEST.fault
        if full and self.for_tidl and TIDL.exists():
            checks["ONNX Runtime 1.15"] = TIDL.fault, NEWEST.fault
        for name, (check, of_source) in checks.items():
            fault = check(self.model)
            if fault and not any(map(of_source, self.sources)):
                yield f"Skerry wrote {self.path}, which {name} refuses: {fault[:1000]}"


class Watch:
    """Gathers the files that appear in `folders`, each with the sources of the last command."""

    def __init__(self):
        self.folders = list
        self.written = []
        self._sources = []
        self._seen = {}
        self._edited = set()
        self._busy = threading.Lock()

    def search(self):
        if not self._busy.acquire(blocking=False):
            return
        try:
            for top in self.folders():
                for folder, _, names in os.walk(top):
                    for name in names:
                        if name.endswith(".onnx"):
                            self._consider(os.path.join(folder, name))
        finally:
            self._busy.release()

    def _consider(self, path):
        try:
            status = os.lstat(path)
        except OSError:
            return
        version = status.st_ino, status.st_mtime_ns, status.st_size
        if self._seen.get(path) == version:
            return
        self._seen[path] = version
        if path in self._edited:
            self._edited.remove(path)
        elif os.path.isfile(path) and is_skerry_s(path):
            file = Path(path)
            self.written.append(Written(file, snapshot(path), self._sources, is_for_tidl(file)))

    def before_command(self, sources):
        self.search()
        if sources:
            self._sources = sources

    def audit(self, event, arguments):
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            path = "" if isinstance(arguments[0], int) else os.fsdecode(arguments[0])
            if path.endswith(".onnx"):
                self.search()
                self._edited.add(os.path.abspath(path))
        elif event == "subprocess.Popen":
            words, folder = map(os.fsdecode, arguments[1]), os.fsdecode(arguments[2] or "")
            first = next((word for word in words if word.endswith(".onnx")), None)
            path = first and os.path.join(folder, first)
            self.before_command([snapshot(path)] if path and os.path.isfile(path) else [])
        elif event == "shutil.rmtree":
            self.search()

    def before_call(self, model, is_path):
        if not is_path:
            self.before_command([model])
        else:
            self.before_command([snapshot(os.fsdecode(model))] if os.path.isfile(model) else [])

    def watching(self, writer):
        def write(model, is_path, *arguments):
            self.before_call(model, is_path)
            return writer(model, is_path, *arguments)

        # A warning points at the first frame outside Skerry, which must still be the test's.
        return types.FunctionType(
            write.__code__, globals() | {"__name__": "skerry"}, closure=write.__closure__
        )

    def take(self):
        """What was written since the last call."""
        self.search()
        written, self.written, self._sources = self.written, [], []
        return written


WATCH = Watch()
_passed = set()
_retired = set()  # The names of the temporary folders that no later test uses


def pytest_collection_finish():
    sys.addaudithook(WATCH.audit)
    # Tests of the program alone need no module.
    with contextlib.suppress(ImportError):
        from skerry import _core

        for name in WRITERS:
            setattr(_core, name, WATCH.watching(getattr(_core, name)))


@pytest.fixture(scope="module", autouse=True)
def _watched_folders(tmp_path_factory):
    """Those of a module's own fixtures stay watched until it ends."""
    base = tmp_path_factory.getbasetemp()

    def names():
        # The others are links to the latest folder of each name.
        return {e.name for e in os.scandir(base) if e.name not in _retired and not e.is_symlink()}

    WATCH.folders = lambda: [base / name for name in names()]
    yield
    _retired.update(names())
    WATCH.folders = list


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        result = yield
    finally:
        written = WATCH.take()
        if folder := item.funcargs.get("tmp_path"):
            _retired.add(folder.name)
    faults = []
    for file in written:
        key = hash(file.model) if isinstance(file.model, bytes) else object(), file.for_tidl
        found = [] if key in _passed else list(file.faults(item.config.getoption("--full")))
        faults += found
        if not found:
            _passed.add(key)
    if faults:
        pytest.fail("\n".join(faults[:10]), pytrace=False)
    return result
