"""`skerry.Deployment`."""

import os
from pathlib import Path
from typing import Any

from skerry import _store
from skerry._checks import StrPath
from skerry._errors import Error, as_error
from skerry._folders import Folder, is_hidden

LOG = "log.txt"
SIZES = "{target}: {sram_size:,} bytes of RAM, {flash_size:,} of flash"


class Deployment:
    """A compiled folder, as `Project.save` gives it.

    It lies at `base_path`. `report` is its report.json as a dict, and `report_path` that file.
    """

    def __init__(self, path: StrPath) -> None:
        self.base_path = Path(path)
        self.report_path = self.base_path / "report.json"
        self.report = _store.read_json(self.report_path)
        self._excluded = {_store.RECORD}  # Files in the folder that `deploy` does not copy

    @property
    def reports(self) -> list[dict[str, Any]]:
        """A list of the one `report`."""
        return [self.report]

    @property
    def logs(self) -> list[str]:
        """The lines that tell which samples were taken, and what was done to the model."""
        log = self.base_path / LOG
        return log.read_text("utf-8").splitlines() if log.exists() else []

    compile_logs = logs

    @property
    def compiled_files(self) -> list[str]:
        """The paths of the files in build/, which go to the device."""
        return sorted(str(file) for file in self.base_path.glob("build/*") if file.is_file())

    def deploy(self, target: StrPath) -> "Deployment":
        """Copies the folder. It may replace an earlier compilation, but never a user's edits."""
        target = Path(target)
        with as_error(f"cannot copy '{self.base_path}'"):
            sources = [f for f in self.base_path.iterdir() if f.name not in self._excluded]
            files = {
                str(file.relative_to(self.base_path)): file
                for file in (*sources, *map(Path, self.compiled_files))
                if file.is_file() and not is_hidden(file.name)
            }
            if "plan.json" not in files:
                raise Error(f"'{self.base_path}' has lost its plan.json; compile again")
            # Skerry 0.1 kept no record of the log that it saved.
            log = [LOG] if LOG in files and (target / "plan.json").exists() else []
            Folder(target, "compile", unverified=log).write(files)
        copy = Deployment(target)
        copy._excluded = {*os.listdir(target)} - files.keys()
        return copy

    def __repr__(self) -> str:
        return f"<Deployment '{self.base_path}' for {SIZES.format_map(self.report)}>"
