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


HEADERS = {"include/skerry/a.h": "", "src/base/b.h": "", "src/ops/families/c.h": "", "x/d.h": ""}


def test_a_layer_may_include_from_itself_and_from_earlier_ones(tmp_path):
    text = '#include <vector>\n#include "skerry/a.h"\n#include "base/b.h"\n#include "c.h"\n'
    write(tmp_path, HEADERS | {"src/ops/families/e.cpp": text})
    done = run_tool("layers", ".", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        (
            "src/base/e.cpp",
            '#include "ops/families/c.h"',
            ":2: src/base may not include from src/o",
        ),
        (
            "src/graph/e.h",
            "#  include <ops/families/c.h>",
            "src/graph may not include from src/ops",
        ),
        ("src/base/e.h", '#include "../ops/families/c.h"', "src/base may not include from src/ops"),
        ("src/base/e.h", '#include "../../x/d.h"', "src/base may not include from"),
        ("include/skerry/e.h", '#include "base/b.h"', "may not include from src/base"),
        ("src/misc/e.cpp", "", "is in no layer"),
    ],
)
def test_a_layer_may_include_from_nowhere_else(tmp_path, file, line, message):
    write(tmp_path, HEADERS | {file: f"\n{line}\n"})
    done = run_tool("layers", ".", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith(file)
    assert message in done.stdout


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
