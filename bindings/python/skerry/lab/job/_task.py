"""What a job is to do, checked as far as can be without running it."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from skerry._errors import UsageError
from skerry.lab.base._files import nearest_existing
from skerry.lab.base._secrets import is_url, refuse_credentials
from skerry.lab.buckets import _buckets
from skerry.lab.job import _devices, _inputs, _outputs
from skerry.lab.job._command import ON_ANY_DEVICE, Command

_WRITES_A_FOLDER = ("run", "train", "compile")


@dataclasses.dataclass(frozen=True)
class Task:
    """It goes to and from JSON as it is."""

    command: list[str]  # Without --device and --json. Its -o, if any, is no URL
    folder: str  # The working folder, from which its paths start
    device: str = "local"  # An address, and not a saved name
    output: str | None = None  # An absolute folder or a URL, for a copy of the job's files
    inputs: dict[str, str] = dataclasses.field(default_factory=dict)  # As `_inputs.hashes` gives
    model_name: str = "model.onnx"  # Of what `quantize` writes if it has no -o
    device_name: str | None = None  # The saved name that was given, for the board's report
    names_model: bool = False  # `model_name` is the user's choice, from a URL given to -o

    @functools.cached_property
    def parsed(self) -> Command:
        return Command.parse(self.command)

    @property
    def cwd(self) -> Path:
        return Path(self.folder)

    def local_inputs(self) -> list[str]:
        return [str(self.cwd / place) for place in self.inputs if not is_url(place)]


def make_task(
    words: Sequence[str], device: str | None, output: str | None, home: Path | None
) -> Task:
    command, folder = Command.parse(words), Path.cwd()
    address, name = _address(command, device, home)
    command = command.without("--device", "--json")
    check(command, address)

    model_name, names_model = Task.model_name, False
    if is_url(command.value("--report") or ""):
        raise UsageError("--report takes a file here; a job's --output URL gets a copy of it")
    if is_url(own := command.value("--output") or ""):
        if output is not None:
            raise UsageError("give a URL to the job's --output or to the command's -o, not both")
        command, output = command.without("--output"), own
        if command.name == "quantize":
            output, model_name = _split_file_url(own)
            names_model = True
    if output is not None:
        output = _checked_output(output)
        # The program then guards what the folder holds, and checkpoints appear in it at once.
        if not is_url(output) and not command.has("--output") and command.name in _WRITES_A_FOLDER:
            command = command.set("--output", output)
    hashes = _inputs.hashes(command, folder)
    _outputs.InputGuard(command, folder, hashes).check_job(output, model_name)
    return Task(
        command.words(), str(folder), address, output, hashes, model_name, name, names_model
    )


def check(command: Command, address: str) -> None:
    """Raises if the program would refuse the command, as a job on that device gives it."""
    command = with_output(command, Path("files"), Task.model_name)
    (command if address == "local" else command.set("--device", address)).check()


def with_output(command: Command, files: Path, model_name: str) -> Command:
    """Sends the results to `files`, unless the command says where they go."""
    if command.has("--output") or command.name not in (*_WRITES_A_FOLDER, "quantize"):
        return command
    return command.set("--output", str(files / model_name if command.name == "quantize" else files))


def _address(command: Command, device: str | None, home: Path | None) -> tuple[str, str | None]:
    """With its saved name, if that was given."""
    given = [name for name in (device, command.value("--device")) if name is not None]
    if command.has("--device") and not command.value("--device"):
        raise UsageError("--device needs a name, such as local or ssh:pi@rpi5.local")
    address, *others = {_devices.resolve(home, name) for name in given} or {"local"}
    if others:
        raise UsageError(f"the job is for '{given[0]}', its command for '{given[1]}'; give one")
    if address != "local" and command.name not in ON_ANY_DEVICE:
        raise UsageError(f"`{command.name}` runs only on the device local; leave out --device")
    return address, next((name for name in given if name != address), None)


def _split_file_url(url: str) -> tuple[str, str]:
    parent, _, name = url.rpartition("/")
    if name in ("", ".", "..") or not is_url(parent):
        raise UsageError(f"the -o of `quantize` needs a file's name at its end, but got '{url}'")
    return parent, name


def _checked_output(output: str) -> str:
    if not output or "\0" in output:
        raise UsageError("--output needs a folder or a URL")
    refuse_credentials(output)
    if is_url(output):
        _buckets.require_writable(output)
        return output
    path = Path(output).absolute()
    nearest = nearest_existing(path)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"--output needs a folder that can be written, but '{nearest}' is none")
    return str(path)
