"""Stands in for a Docker engine: runs the Dockerfile's steps, then its entry point, in a chroot.

It knows the instructions that the Dockerfile uses, and fails on any other.
"""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
from pathlib import Path

from support import ROOT

BASE = "debian:12-slim"
CACHE = "--mount=type=cache,target=/root/.cache/ccache "

# Binds each pair of arguments up to "--", then runs the rest.
MOUNT = 'while [ "$1" != -- ]; do mount --rbind "$1" "$2" || exit; shift 2; done; shift; exec "$@"'


def instructions():
    text = re.sub(r"(?m)^\s*#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    return [line.split(None, 1) for line in text.splitlines() if line]


def copy_context(folder):
    """Copies what .dockerignore lets through."""
    rules = re.findall(r"(?m)^[^#\n].*", (ROOT / ".dockerignore").read_text())
    assert rules[0] == "*" and all(rule.startswith(("!", "**/")) for rule in rules[1:])
    ignore = shutil.ignore_patterns(*(rule[3:] for rule in rules if rule.startswith("**/")))
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, folder)


class Image:
    def __init__(self, root):
        self.root = root
        self.env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        self.settings = {"USER": "0:0", "WORKDIR": "/"}

    def path(self, name):
        return self.root / os.path.join(self.settings["WORKDIR"], name).lstrip("/")

    def enter(self, command, env, mounts, user=None):
        """The command line that runs `command` inside. `mounts` maps inner paths to outer ones."""
        pairs = []
        for inner, outer in ({"/dev": "/dev", "/proc": "/proc", "/sys": "/sys"} | mounts).items():
            target = self.path(inner)
            if Path(outer).is_dir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                target.touch()
            pairs += [outer, target]
        return [
            *("unshare", "--mount", "sh", "-c", MOUNT, "sh", *pairs, "--"),
            *("chroot", f"--userspec={user or self.settings['USER']}", self.root),
            *("/usr/bin/env", "-i", "-C", self.settings["WORKDIR"]),
            *(f"{name}={value}" for name, value in (self.env | env).items()),
            *command,
        ]

    def docker_run(self, *arguments, env, mounts, user=None):
        """The command line for `docker run --user USER -e ... -v ... IMAGE ARGUMENTS`."""
        arguments = list(map(str, arguments)) or json.loads(self.settings["CMD"])
        return self.enter(json.loads(self.settings["ENTRYPOINT"]) + arguments, env, mounts, user)

    def run_step(self, line, variables):
        # pip trusts what this machine trusts, as it must behind a company's proxy.
        mounts = {"/run/authorities.pem": ssl.get_default_verify_paths().cafile}
        env = {"HOME": "/root", "PIP_CERT": "/run/authorities.pem"}
        env["CMAKE_BUILD_PARALLEL_LEVEL"] = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2")
        if line.startswith(CACHE):
            line = line.removeprefix(CACHE)
            ccache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True)
            mounts["/root/.cache/ccache"] = ccache.strip()
            # ccache hashes the locale.
            env |= {k: v for k, v in os.environ.items() if k.startswith(("LANG", "LC_"))}
        subprocess.run(self.enter(["/bin/sh", "-c", line], env | variables, mounts), check=True)


def build(folder):
    """Gives the last stage. Each starts from a copy of a fresh debootstrap root of Debian 12."""
    base, stages = folder / "base", {}
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", base], check=True)
    # Debian's image has these sources too. With them its headers are ours, and so ccache hits.
    mirror = (base / "etc/apt/sources.list").read_text().split()[1]
    (base / "etc/apt/sources.list.d/updates.list").write_text(
        f"deb {mirror} bookworm-updates main\ndeb {mirror}-security bookworm-security main\n"
    )
    for word, rest in instructions():
        if word == "FROM":
            source, _, name = rest.partition(" AS ")
            assert source == BASE
            image = stages[name] = Image(folder / (name or "image"))
            variables = {}
            subprocess.run(["cp", "-a", base, image.root], check=True)
        elif word == "RUN":
            image.run_step(rest, variables)
        elif (word, rest) == ("COPY", ". ."):
            copy_context(image.path("."))
        elif word == "COPY":
            name, source, target = re.fullmatch(r"--from=(\w+) (\S+) (\S+)", rest).groups()
            subprocess.run(["cp", "-aT", stages[name].path(source), image.path(target)], check=True)
        elif word in ("ARG", "ENV"):
            pairs = (pair.split("=", 1) for pair in shlex.split(rest))
            (variables if word == "ARG" else image.env).update(pairs)
        else:
            assert word in ("CMD", "ENTRYPOINT", "USER", "WORKDIR"), f"{word} is not imitated"
            image.settings[word] = rest
            image.path(".").mkdir(parents=True, exist_ok=True)
    return image
