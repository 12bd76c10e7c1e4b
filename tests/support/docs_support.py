"""Reads the blocks of code in the manual, and runs them as a reader would."""

import re
import subprocess
from dataclasses import dataclass

from support import ROOT

EXAMPLE_PAGES = sorted(ROOT.glob("examples/*/README.md"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "examples/README.md"]
PAGES += EXAMPLE_PAGES

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.S | re.M)

# What is not run, and why. One such command rules out its block, since the others depend on it.
SKIPPED_BLOCKS = {
    r"\b(s3|gs|ray|https?)://": "needs a cloud; test_buckets_s3.py and test_ray.py bring their own",
    r"^docker ": "needs Docker; test_container.py follows the Dockerfile without it",
    r"^cmake (--preset|-B build/install)": "builds Skerry, as `./dev test` has done",
    r"^cmake -B build ": "needs the installed library; test_examples.py runs it with one",
    r"^python adapt.py (?!.*--model)": "downloads a model; test_training_examples.py runs it",
}
# These are left out alone, and the rest of their block runs.
SKIPPED_COMMANDS = {
    r"^(sudo (apt|dpkg)|pip install) ": "installs packages",
    r"^\./dev ": "builds Skerry, and runs its tests or benchmarks",
    r"\bpython3? -m tools\.": "makes a table of the manual, from the checkout's builds",
    r"^skerry demo\b": "takes a minute; test_demo.py runs it",
    r"^tally ": "needs a linter that the tests do not install",
}
# Any other command must start like this, so that no page makes a test do what nobody expected.
RUNNABLE = r"(\w+=\S* )*(skerry|python) |\w+=(\$\(skerry .*\)|\S+)$|for \w+ in |done$"

# What a reader has and a test lacks, and what would only take long.
REPLACED = {
    r"ssh:pi@\w+\.local": "ssh:board",
    r"ssh:\w+@jetson\.local --backend gpu": "ssh:board --backend auto",
    r"--backend gpu": "--backend vulkan",
    r'backend="gpu"': 'backend="vulkan"',
    r"/usr/share/datasets/fashion-mnist": "fashion-mnist",
    r"skerry bench (?!.*--(runs|seconds|device qemu))": "skerry bench --runs 2 ",
    r'\["bench", ': '["bench", "--runs=2", ',
}


def name_of(page):
    return str(page.relative_to(ROOT))


def first_match(rules, text):
    return next((reason for pattern, reason in rules.items() if re.search(pattern, text)), None)


@dataclass
class Block:
    place: str
    language: str
    text: str

    def commands(self):
        """Of a shell block, one a line and without comments. A Python block is one command."""
        if self.language == "python":
            return [self.text]
        lines = re.sub(r"\\\n\s*", "", self.text).splitlines()
        return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]

    def why_skipped(self, command):
        reasons = [first_match(SKIPPED_BLOCKS, other) for other in self.commands()]
        alone = self.language == "sh" and first_match(SKIPPED_COMMANDS, command)
        return alone or next(filter(None, reasons), None)

    def to_run(self):
        return [command for command in self.commands() if not self.why_skipped(command)]


def blocks(page, *languages):
    text = page.read_text()
    return [
        Block(f"{name_of(page)}:{len(text[: found.start()].splitlines()) + 1}", *found.group(2, 3))
        for found in FENCE.finditer(text)
        if found[2] in languages
    ]


def first_block(page, language):
    return blocks(ROOT / page, language)[0].text


def replaced(command):
    for pattern, stand_in in REPLACED.items():
        command = re.sub(pattern, stand_in, command)
    return command


def run_shell(commands, folder, env):
    """Gives what they print. Each must succeed, which `set -e` does not ask of `a && b`."""
    script = "\n".join(f"{line} || exit" if "&&" in line else line for line in commands)
    shell = ["bash", "-euxo", "pipefail", "-c", script]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 600}
    done = subprocess.run(shell, cwd=folder, env=env, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_block(block, folder, env):
    """Runs those commands of a shell block that no rule skips."""
    for command in block.to_run():
        assert re.match(RUNNABLE, command), f"{block.place}: docs_support has no rule for {command}"
    return run_shell(map(replaced, block.to_run()), folder, env)
