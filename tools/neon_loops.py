"""Models the NEON kernels' inner loops with llvm-mca, and fails if one spills or falls short.

The figures come from a model of the core in which every load hits L1. They are not timings.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# LLVM's cortex-a76 describes an older core. The N1 is the A76's twin.
MCA = ["llvm-mca-19", "-mtriple=aarch64"]
A76 = "neoverse-n1"
I8MM = "neoverse-n2"  # The twin of the Cortex-A710. Like the A76 it has two vector units
# The core decodes four instructions a cycle. This limits micro-operations, which is stricter.
NARROW = "-dispatch=4"
ITERATIONS = 200


@dataclass(frozen=True)
class Kernel:
    title: str
    symbol: str  # Matches the function's demangled name
    fmas: int  # In one pass of the inner loop
    bar: float = 0  # The least share of the peak
    instruction: str = "fmla"  # Matches what does the multiply-adds
    pipes: int = 2  # How many of those the core starts in a cycle
    core: str = A76


# Rows and columns are split evenly, so large products run on the two tallest of the widest tiles.
KERNELS = [
    *(
        Kernel(
            f"{kind}, {r} rows x {v} vectors",
            rf"neon::multiply_tiles<&[\w:]*::{dot}\b.*, {r}, {v}, float>\(",
            r * v * count,
            bar,
            instruction,
            pipes,
            core,
        )
        for kind, dot, instruction, count, pipes, core, bar in [
            ("product", "fma", "fmla", 1, 2, A76, 0.85),
            ("int8 dot", "extension_dot", "sdot", 1, 2, A76, 0.85),
            ("int8, no dot", "quad_dot", "smull|smlal", 2, 1, A76, 0.85),
            ("int16", "pair_dot", "smull", 2, 1, A76, 0.75),
            ("product", "fma", "fmla", 1, 2, I8MM, 0.85),
            ("int8 dot", "extension_dot", "sdot", 1, 2, I8MM, 0.85),
            ("int8 i8mm", "matrix_dot", "usmmla", 1, 2, I8MM, 0.8),
        ]
        for r, v in [(6, 4), (5, 4), (8, 3)]
        if r % 2 == 0 or dot != "matrix_dot"  # That one takes rows in twos
    ),
    *(
        Kernel(
            f"int4 dot, {r} rows x {v} vectors",
            rf"neon::multiply_block_tile<&[\w:]*::code_dot\b.*, {r}, {v}>\(",
            2 * r * v,
            instruction="sdot",
            core=core,
        )
        for core in (A76, I8MM)
        for r, v in [(1, 4), (6, 2)]
    ),
    *(
        Kernel(f"depthwise 3x3, stride {s}", rf"neon::depthwise_line<3, {s}, false>", 24)
        for s in (1, 2)
    ),
]


Code = list[tuple[int, str]]  # Addresses and instructions

BRANCH = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*?\b([0-9a-f]+) <.*")


def functions_of(file: Path) -> dict[str, Code]:
    command = ["aarch64-linux-gnu-objdump", "-d", "-C", "--no-show-raw-insn", str(file)]
    functions: dict[str, Code] = {}
    code: Code = []
    for line in subprocess.check_output(command, text=True).splitlines():
        if head := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            code = functions[head[1]] = []
        elif instruction := re.match(r" *([0-9a-f]+):\t(.*)", line):
            code.append((int(instruction[1], 16), instruction[2]))
    return functions


def inner_loop(code: Code, kernel: Kernel) -> list[str]:
    """The shortest loop with that many multiply-adds, or nothing. Longer ones serve tails."""
    loops = []
    for end, instruction in code:
        if branch := BRANCH.fullmatch(instruction):
            loop = [text for address, text in code if int(branch[1], 16) <= address <= end]
            if sum(bool(re.match(kernel.instruction, text)) for text in loop) == kernel.fmas:
                loops.append(loop)
    return min(loops, key=len, default=[])


def spills(loop: list[str]) -> int:
    return sum(bool(re.search(r"\b(sp|x29)\b", text.partition("<")[0])) for text in loop)


def cycles(loop: list[str], core: str, *options: str) -> float:
    """For one pass, in which no branch leaves the loop or skips a part of it."""
    source = "\n".join(re.sub(r"\b[0-9a-f]+ <.*", "top", text) for text in loop)
    command = [*MCA, f"-mcpu={core}", *options, f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input=f"top:\n{source}\n", text=True)
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / ITERATIONS


def check(kernel: Kernel, functions: dict[str, Code]) -> bool:
    """Prints the kernel's figures, and says whether they pass."""
    named = (code for name, code in functions.items() if re.search(kernel.symbol, name))
    loop = inner_loop(max(named, key=len, default=[]), kernel)
    if not loop:
        print(f"{kernel.title:34}FAILED: found no loop of {kernel.fmas} multiply-adds")
        return False
    ideal, taken = kernel.fmas / kernel.pipes, cycles(loop, kernel.core)
    share = ideal / taken
    faults = ["spills"] if spills(loop) else []
    faults += [f"under {kernel.bar:.0%}"] if share < kernel.bar else []
    figures = f"{kernel.fmas:5}{len(loop):14}{spills(loop):8}{taken:8.1f}{share:9.0%}"
    figures += f"{ideal / cycles(loop, kernel.core, NARROW):18.0%}"
    print(
        f"{kernel.title:34}{kernel.core:12}{figures}"
        + "".join(f"  FAILED: {fault}" for fault in faults)
    )
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the Arm program, or the object file of neon.cpp")
    functions = functions_of(parser.parse_args().file)
    print(f"Modelled, not timed: {' '.join(MCA)}")
    print(f"{'loop':34}{'core':12} FMAs  instructions  spills  cycles  of peak  with {NARROW}")
    return 0 if all([check(kernel, functions) for kernel in KERNELS]) else 1


if __name__ == "__main__":
    sys.exit(main())
