"""The project's own checks must be able to fail."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def run_tool(name, *args, cwd):
    return subprocess.run(
        [sys.executable, "-m", f"tools.{name}", *args],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )


HEADERS = {
    "include/skerry/a.h": "",
    "src/core/base/b.h": "",
    "src/core/ops/math/c.h": "",
    "src/core/ops/nn/d.h": '#include "core/ops/math/c.h"\n',
    "x/e.h": "",
    "bindings/python/skerry/__init__.py": "from .lab import run\n",
    "bindings/python/skerry/lab/__init__.py": "from ._job import run\n",
    "bindings/python/skerry/lab/_job.py": "from skerry import _core\n",
    "bindings/python/skerry/_core.pyi": "",
}


def check_layout(root, files):
    write(root, HEADERS | files)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return run_tool("layers", ".", cwd=root)


def test_a_layer_may_include_from_itself_and_from_earlier_ones(tmp_path):
    text = '#include <vector>\n#include "skerry/a.h"\n#include "core/base/b.h"\n#include "c.h"\n'
    files = {"src/core/ops/math/f.cpp": text, "src/core/platform/g.cpp": "#include <unistd.h>\n"}
    done = check_layout(tmp_path, files | {f"docs/{i}.md": "" for i in range(25)})
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        ("src/core/base/f.cpp", '#include "core/ops/math/c.h"', ":2: src/core/base may not"),
        ("src/core/graph/f.h", "#  include <core/ops/math/c.h>", "include from src/core/ops"),
        ("src/core/base/f.h", '#include "../ops/math/c.h"', "include from src/core/ops"),
        ("src/core/base/f.h", '#include "../../../x/e.h"', "src/core/base may not include from x"),
        ("include/skerry/f.h", '#include "core/base/b.h"', "include from src/core/base"),
        ("src/misc/f.cpp", "", "is in no layer"),
        ("src/core/ops/math/f.cpp", '#include "core/ops/nn/d.h"', "a circle: src/core/ops/"),
        ("src/tools/f.cpp", "#include <sys/stat.h>", "call the system from src/core/platform"),
        ("bindings/python/skerry/lab/_job.py", "def run():\n    import skerry.lab", "a circle"),
        ("bindings/python/skerry/lab/_job.py", "from .. import run", "a circle"),
    ],
)
def test_what_breaks_the_layout_is_found(tmp_path, file, line, message):
    done = check_layout(tmp_path, {file: f"\n{line}\n"})
    assert done.returncode == 1
    assert file in done.stdout
    assert message in done.stdout


def test_a_full_folder_is_found(tmp_path):
    done = check_layout(tmp_path, {f"docs/{i}.md": "" for i in range(26)})
    assert done.returncode == 1
    assert done.stdout.startswith("docs: holds 26 files")


@pytest.mark.skipif(not shutil.which("clang-tidy-19"), reason="`./dev lint` installs clang-tidy")
def test_tidy_checks_only_what_has_not_passed(tmp_path):
    settings = "Checks: modernize-use-nullptr\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"
    sources = ["src/a.cpp", "src/b.cpp"]

    def tidy(clone, changes=None, flag="-DA"):
        """The status, and the number of files checked, in a new clone with `changes`."""
        root = tmp_path / clone
        commands = [
            {"directory": str(root), "file": str(root / name), "command": f"c++ {flag} -c {name}"}
            for name in sources
        ]
        files = {
            ".clang-tidy": settings,
            "build/compile_commands.json": json.dumps(commands),
            "src/a.cpp": '#include "near.h"\n',
            "src/near.h": '#include "far.h"\n',
            "src/far.h": "",
            "src/b.cpp": "",
        }
        write(root, files | (changes or {}))
        done = run_tool("tidy", "build", tmp_path / "stamps", *sources, cwd=root)
        assert ("use nullptr" in done.stdout) == (done.returncode != 0), done.stderr
        return done.returncode, int(done.stdout.split()[1])

    assert tidy("first") == (0, 2)
    assert tidy("same") == (0, 0)
    assert tidy("source", {"src/b.cpp": "int b;\n"}) == (0, 1)
    assert tidy("fault", {"src/far.h": "int* p = 0;\n"}) == (1, 1)
    assert tidy("fault again", {"src/far.h": "int* p = 0;\n"}) == (1, 1)
    assert tidy("settings", {".clang-tidy": settings + "UseColor: false\n"}) == (0, 2)
    assert tidy("flags", flag="-DB") == (0, 2)
    unit = {"src/a.cpp": '#include "b.cpp"\n'}
    assert tidy("unit", unit) == (0, 1)
    assert tidy("fault in a unit", unit | {"src/b.cpp": "int* p = 0;\n"}) == (1, 1)
