"""Stops the program at a chosen step of changing a folder, so that no test needs luck."""

import itertools
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import PROGRAM

SHIM = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int rename(const char* from, const char* to) {
  static int count;
  if (getenv("AT_RENAME") && ++count == atoi(getenv("AT_RENAME"))) raise(atoi(getenv("SIGNAL")));
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int flock(int file, int how) {
  const int status = syscall(SYS_flock, file, how);
  if (status != 0 && getenv("WAITING")) close(creat(getenv("WAITING"), 0666));
  return status;
}
"""


class Interrupter:
    def __init__(self, folder):
        self._library = folder / "shim.so"
        command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", self._library]
        subprocess.run(command, input=SHIM, text=True, check=True)

    def start(self, args, *, at=0, number=signal.SIGKILL, waiting=os.devnull):
        """It gets the signal before its `at`th rename, and makes `waiting` if it meets a lock."""
        settings = {"AT_RENAME": at, "SIGNAL": int(number), "WAITING": waiting}
        settings |= {"LD_PRELOAD": self._library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        env = os.environ | {name: str(value) for name, value in settings.items()}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([PROGRAM, *map(str, args)], env=env, **quiet)

    def kills(self, args, prepare):
        """Calls `prepare`, and kills the command at its first rename; then at its second, and so
        on until it finishes. Yields after each kill."""
        for at in itertools.count(1):
            prepare()
            if (status := self.start(args, at=at).wait()) != -signal.SIGKILL:
                assert status == 0 and at > 1
                return
            yield


@pytest.fixture(name="interrupter", scope="module")
def interrupter_fixture(tmp_path_factory):
    return Interrupter(tmp_path_factory.mktemp("shim"))


def visible(folder):
    """The contents of the files that are not hidden, by their paths within the folder."""
    names = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    shown = (name for name in names if not any(part.startswith(".") for part in name.parts))
    return {str(name): Path(folder, name).read_bytes() for name in shown}
