"""Compiles the MLPerf Tiny models, and measures them under QEMU against published figures."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import skerry
from bench import BenchError, shared, suite

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build/release/bin/skerry"
PAGE = ROOT / "docs/targets/cortex-m.md"


@dataclass(frozen=True)
class Peers:
    """The page says where each comes from."""

    m4_instructions: int
    m55_instructions: int
    weight_bytes: int
    code_bytes: int
    ram_bytes: int


PEERS = {
    "kws": Peers(7_419_254, 1_785_082, 24_368, 22_280, 18_806),
    "vww": Peers(23_420_441, 6_423_377, 219_064, 22_280, 59_150),
    "resnet8": Peers(28_614_627, 4_808_082, 78_744, 17_248, 54_538),
    "autoencoder": Peers(570_209, 146_880, 270_880, 3_724, 2_816),
}


def measure(name: str, target: str, ram: int | None = None) -> dict[str, Any]:
    """The report of the compilation, with the instructions."""
    model = shared.data_folder() / f"mlperf-tiny/{name}.qdq.onnx"
    if not model.exists():
        raise BenchError(f"{model} is missing; set SKERRY_TEST_DATA to the folder of the test data")
    with tempfile.TemporaryDirectory() as folder:
        report = skerry.compile(model, target, folder, ram=ram)
        output = subprocess.check_output([PROGRAM, "bench", folder, "--device", "qemu", "--json"])
    return report | {"instructions": json.loads(output)["instructions"]}


def least_ram(name: str) -> int:
    """As the error for an impossible budget gives it."""
    try:
        return int(measure(name, "cortex-m4", ram=1)["sram_size"])
    except skerry.Error as error:
        return int(re.findall(r"will do is (\d+)", str(error))[0])


def table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [titles, ["---", *["---:"] * (len(titles) - 1)]]
    lines += [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables() -> str:
    speed: list[list[object]] = []
    memory: list[list[object]] = []
    ratios = []
    for name, peers in PEERS.items():
        m4, m55 = measure(name, "cortex-m4"), measure(name, "cortex-m55")
        least = measure(name, "cortex-m4", least_ram(name))
        ours = m4["instructions"], m55["instructions"]
        ratios.append((peers.m4_instructions / ours[0], peers.m55_instructions / ours[1]))
        on_m4 = [ours[0], peers.m4_instructions, f"{ratios[-1][0]:.2f}x"]
        speed.append([name, *on_m4, ours[1], peers.m55_instructions, f"{ratios[-1][1]:.2f}x"])
        ram = [max(m4["sram_size"], m55["sram_size"]), peers.ram_bytes]
        flash = [max(m4["flash_size"], m55["flash_size"]), peers.weight_bytes + peers.code_bytes]
        cost = f"{least['instructions'] / ours[0] - 1:+.1%}"
        memory.append([name, *ram, *flash, least["sram_size"], cost])
    means = [
        f"**{statistics.geometric_mean(column):.2f}x**" for column in zip(*ratios, strict=True)
    ]
    speed.append(["Geometric mean", "", "", means[0], "", "", means[1]])
    speeds = ["Instructions", "M4", "CMSIS-NN", "Ratio", "M55", "CMSIS-NN", "Ratio"]
    sizes = ["Bytes", "RAM", "TinyONNC", "Flash", "CMSIS-NN", "Least RAM", "Its instructions"]
    return f"{table(speeds, speed)}\n\n{table(sizes, memory)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench cortex-m", description=__doc__)
    parser.add_argument(
        "--write", action="store_true", help="rewrite docs/targets/cortex-m.md's tables"
    )
    options = parser.parse_args()
    print(text := tables())
    if options.write:
        suite.write_text(PAGE, "figures", text)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
