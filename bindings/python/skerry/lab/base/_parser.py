"""The argument parser of `skerry lab` and its subcommands."""

import argparse
from typing import Any, NoReturn

from skerry.lab.base._errors import UsageError


class Parser(argparse.ArgumentParser):
    """Words its errors as the program does."""

    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**options, allow_abbrev=False, formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")
