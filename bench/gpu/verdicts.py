"""Which results are faults. A missed target of speed is none."""

from collections.abc import Iterator, Sequence

from bench.agreement import MIN_AGREEMENT_DB
from bench.gpu.record import Rows

LEAST_MAC_SHARE = 0.99
# TF32 and half precision keep 10 of float32's 23 bits, which costs 78 dB. The networks agree to
# 100 dB or more in float32.
LEAST_REDUCED_DB = 20.0
MOST_LOSS_ERROR = 1e-3
MOST_REDUCED_LOSS_ERROR = 2e-2


def loss_error(losses: Sequence[float], expected: Sequence[float]) -> float:
    """The largest difference, which is relative where the expected loss is above 1."""
    return max(abs(a - b) / max(abs(b), 1) for a, b in zip(losses, expected, strict=False))


def faults_of(rows: Rows, key: str) -> Iterator[str]:
    row, path = rows[key], key.split("/")
    if "error" in row:
        yield row["error"]
    if row.get("failed"):
        yield f"these failed: {' '.join(row['failed'])}"
    if row.get("not_run"):
        yield f"{row['not_run']} tests were not run"
    if row.get("repeatable") is False:
        yield "two runs gave different weights"
    if row.get("gpu_mac_share", 1) < LEAST_MAC_SHARE:
        yield f"only {row['gpu_mac_share']:.1%} of the multiply-adds are on the GPU"

    is_fp32 = path[0] == "cpu" or "fp32" in path
    least_db = MIN_AGREEMENT_DB if is_fp32 else LEAST_REDUCED_DB
    for name, reference in ("cpu_db", "the CPU"), ("pytorch_db", "PyTorch"), ("db", "its CPU run"):
        if row.get(name, least_db) < least_db:
            yield f"agrees with {reference} to {row[name]:.0f} dB, where {least_db:.0f} are needed"
    losses = [row["first_loss"]] if "first_loss" in row else row.get("losses")
    if losses and (expected := rows.get(f"cpu/{path[1]}", {}).get("losses")):
        error = loss_error(losses, expected)
        if error > (MOST_LOSS_ERROR if is_fp32 else MOST_REDUCED_LOSS_ERROR):
            yield f"its losses are {error:.1e} from those of Skerry's CPU"


def faults(rows: Rows) -> dict[str, str]:
    found = {key: "; ".join(faults_of(rows, key)) for key in sorted(rows)}
    return {key: text for key, text in found.items() if text}
