"""The manual: its commands run, its flags exist, and its links lead somewhere.

docs_support.py has the rules for what is skipped or replaced, and stand_ins.py the files.
"""

import functools
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import skerry
import stand_ins
from docs_support import EXAMPLE_PAGES, FENCE, PAGES, Block, blocks, name_of, replaced, run_block
from skerry.lab import Lab
from support import PROGRAM, ROOT, run_skerry

FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")


def code_of(page):
    return blocks(page, "sh", "python")


WITH_CODE = [page for page in PAGES if any(block.to_run() for block in code_of(page))]
SKIPPED = [
    pytest.param(command, reason, id=block.place)
    for page in PAGES
    for block in code_of(page)
    for command in block.commands()
    if (reason := block.why_skipped(command))
]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts `skerry` and `python` on the PATH, as installing the package does."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, program in {"skerry": PROGRAM, "python": sys.executable}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(Path(skerry.__file__).parents[1]))
    monkeypatch.setenv("SKERRY_PYTHON", sys.executable)
    return folder


@pytest.mark.parametrize("page", WITH_CODE, ids=name_of)
def test_the_blocks_of_a_page_run_in_order(page, installed, tmp_path, monkeypatch, request):
    if any(re.search("ssh:|rpi5", block.text) for block in code_of(page)):
        request.getfixturevalue("board")  # Its `ssh` takes every host for that board
    folder, variables = stand_ins.lay_out(page, tmp_path)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(installed), prepend=":")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    names = stand_ins.python_names()
    for block in code_of(page):
        if block.language == "sh":
            run_block(block, folder, os.environ)
        elif block.to_run():
            exec(compile(replaced(block.text), block.place, "exec"), names)
    if (tmp_path / "home/lab").exists():  # A failed job is no exception
        assert [job.error for job in Lab().list() if job.state != "done"] == []


@functools.cache
def flags_of(*command):
    done = run_skerry(*command, "--help", env={"SKERRY_PYTHON": sys.executable})
    return set(FLAG.findall(done.stdout))


def unknown_flags(line):
    """Those in a line's `skerry` commands that their help does not list."""
    line = re.sub(r"^docker run .* skerry ", "skerry lab run ", line)  # The image's entry point
    unknown = []
    for words in re.findall(r"(?:\bskerry| --) +([a-z]+ (?:(?!&&| -- |\| ).)*)", line + " "):
        command = words.split()[: 2 if re.match("lab [a-z]", words) else 1]
        unknown += [flag for flag in FLAG.findall(words) if flag not in flags_of(*command)]
    return unknown


@pytest.mark.parametrize(("command", "reason"), SKIPPED)
def test_a_skipped_command_names_only_what_exists(command, reason):
    assert unknown_flags(command) == []
    for name in re.findall(r"\./dev (\w+)", command):
        assert f"\n  {name} " in subprocess.check_output([ROOT / "dev", "help"], text=True)
    for name in re.findall(r"-m tools\.(\w+)", command):
        assert (ROOT / f"tools/{name}.py").exists()
    for name in re.findall(r"tests/[\w/]+\.py", command):
        assert (ROOT / name).exists()
    pytest.skip(f"a command of the manual was checked but not run: it {reason}")


def prose(page):
    return FENCE.sub("", page.read_text())


def test_commands_in_sentences_have_known_flags():
    spans = [(page, s) for page in PAGES for s in re.findall("`(skerry [^`]*)`", prose(page))]
    assert spans
    assert [(name_of(page), span) for page, span in spans if unknown_flags(span)] == []


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for heading in re.findall("^#+ (.*)", prose(page), re.M):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def links(page):
    """The file and the anchor of each that stays in the checkout."""
    for target in re.findall(r"\]\((?!https?:)([^)]*)\)", re.sub("`[^`]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        file = (page.parent / path).resolve() if path else page
        yield file / "README.md" if file.is_dir() else file, anchor


def test_every_link_resolves():
    broken = [
        f"{name_of(page)}: {os.path.relpath(file, page.parent)}#{anchor}"
        for page in [*PAGES, ROOT / "CONTRIBUTING.md"]
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@pytest.mark.parametrize(
    ("index", "pages"),
    [("README.md", sorted(ROOT.glob("docs/**/*.md"))), ("examples/README.md", EXAMPLE_PAGES)],
)
def test_every_page_is_in_its_index(index, pages):
    assert set(pages) - {file for file, _ in links(ROOT / index)} == set()


def test_these_checks_see_a_wrong_page(installed, tmp_path):
    assert unknown_flags("id=$(skerry lab submit --rays x -- train m --epoch 1 -o d)") == [
        "--rays",
        "--epoch",
    ]
    assert unknown_flags("docker run --rm skerry --out d -- bench m --runs 1") == ["--out"]
    env = os.environ | {"PATH": f"{installed}:{os.environ['PATH']}"}
    for text, words in [
        ("skerry inspect absent.onnx && skerry targets\nskerry targets", "absent.onnx"),
        ("true", "has no rule for true"),
    ]:
        with pytest.raises(AssertionError, match=words):
            run_block(Block("page", "sh", text), tmp_path, env)
