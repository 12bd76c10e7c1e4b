"""Named devices, in the file that the program's `--device` reads too."""

import json
import re
from pathlib import Path

from skerry._errors import Error, UsageError
from skerry._store import FORMAT_VERSION
from skerry.lab.base._files import locked, replacing
from skerry.lab.base._secrets import refuse_credentials
from skerry.lab.job._command import Command

BUILT_IN = ("local", "qemu")
_FILE = "devices.json"


def saved(home: Path) -> dict[str, str]:
    file = home / _FILE
    try:
        record = json.loads(file.read_text("utf-8-sig"))
        if record["format_version"] > FORMAT_VERSION:
            raise Error(f"'{file}' is from a newer Skerry; use that")
        if all(isinstance(address, str) for address in record["devices"].values()):
            return dict(record["devices"])
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise Error(f"'{file}' is damaged; mend it, or delete it and add the devices again")


def resolve(home: Path | None, device: str) -> str:
    """The address that `device` stands for. Without a home, no name is known."""
    refuse_credentials(device)
    if _is_address(device):
        return device
    names = saved(home) if home else {}
    if device not in names:
        raise UsageError(
            f"there is no device '{device}'; give {', '.join([*BUILT_IN, *names])}, or "
            "ssh:[USER@]HOST[:PORT]. `skerry lab devices add NAME ssh:...` names a board"
        )
    return names[device]


def machine(address: str) -> str:
    """The machine behind an address. Jobs on one machine run one at a time."""
    return "local" if address in BUILT_IN else address.replace("//", "", 1).partition("/")[0]


def add(home: Path, name: str, address: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name in BUILT_IN:
        raise UsageError(
            f"'{name}' cannot name a device; use up to 64 letters, digits, '.', '-' and '_', "
            "and neither local nor qemu"
        )
    refuse_credentials(address)
    if not _is_address(address):
        raise UsageError(f"a device is local, qemu or ssh:[USER@]HOST[:PORT], but got '{address}'")
    Command.parse(["bench", "MODEL", "--device", address]).check()
    store(home, name, address)


def remove(home: Path, name: str) -> None:
    if name not in saved(home):
        raise Error(f"no device is saved as '{name}'; `skerry lab devices` lists them")
    store(home, name, None)


def _is_address(device: str) -> bool:
    return device in BUILT_IN or device.startswith("ssh:")


def store(home: Path, name: str, address: str | None) -> None:
    """Sets the name's address, or removes the name. It checks neither."""
    home.mkdir(parents=True, exist_ok=True)
    with locked(home / "devices.lock", wait=True), replacing(home / _FILE) as draft:
        devices = {key: to for key, to in (saved(home) | {name: address}).items() if to}
        record = {"format_version": FORMAT_VERSION, "devices": devices}
        draft.write_text(json.dumps(record, indent=2) + "\n")
