"""The `skerry` command of the wheel. It stands outside the package so that it imports no NumPy."""

import os
import signal
import sys


def main() -> None:
    """Replaces this process with the program, which lies beside the library that it needs."""
    # Python ignores these signals, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if sys.argv[1:2] == ["lab"]:
        os.execv(sys.executable, [sys.executable, "-P", "-m", "skerry.lab", *sys.argv[2:]])
    program = os.path.join(os.path.dirname(__file__), "skerry", "bin", "skerry")
    os.execv(program, [program, *sys.argv[1:]])
