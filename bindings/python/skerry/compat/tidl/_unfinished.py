"""A marker file that stays in a folder until its calibration is done.

Without it, older artifacts in the folder could be taken for the result.
"""

import contextlib
import hashlib
import json
from pathlib import Path

from skerry._errors import Error, as_error

_FILE = "unfinished_calibration.json"


def shortfall(frames: int, promised: int) -> str:
    return (
        f"the compiling session was run with {frames} of the {promised} frames that "
        "calibration_frames promises; run it with all of them, or lower that option"
    )


def mark(folder: Path, frames: int, promised: int) -> None:
    with as_error("cannot write to artifacts_folder", advice="choose another"):
        folder.mkdir(parents=True, exist_ok=True)
        record = {"frames": frames, "promised": promised, "earlier_plan": _plan_digest(folder)}
        (folder / _FILE).write_text(json.dumps(record) + "\n")


def clear(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder / _FILE).unlink()


def require_finished(folder: Path) -> None:
    try:
        record = json.loads((folder / _FILE).read_bytes())
        why = shortfall(record["frames"], record["promised"])
        earlier = _plan_digest(folder)
        if record["earlier_plan"] != earlier:
            return  # Something else has compiled into the folder since
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Error(f"cannot read '{folder / _FILE}': {error}; compile again") from None
    if earlier is None:
        raise Error(f"'{folder}' holds no artifacts: {why}")
    raise Error(
        f"the artifacts in '{folder}' are from before the last calibration, which did not finish: "
        f"{why}. To use them as they are, delete {_FILE} there"
    )


def _plan_digest(folder: Path) -> str | None:
    plan = folder / "plan.json"
    return hashlib.sha256(plan.read_bytes()).hexdigest() if plan.is_file() else None
