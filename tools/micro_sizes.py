"""Prints the code size of each Cortex-M kernel, as the rows of footprint.cpp's table."""

import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
KERNELS = "targets/cortex_m/kernels"
COMMON = f"-x c++ -O2 -mthumb -mfloat-abi=hard -fno-exceptions -include {KERNELS}/common/options.h"
M4 = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16"
M7 = "-mcpu=cortex-m7 -mfpu=fpv5-d16"
# For no extension, DSP and Helium: the builds of which the largest counts.
COLUMNS = [[M4], [f"{M4} -DSK_FOR_DSP", f"{M7} -DSK_FOR_DSP"], ["-mcpu=cortex-m55 -DSK_FOR_HELIUM"]]


def code_bytes(file: Path, flags: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "part.o")
        command = ["arm-none-eabi-gcc", *f"{COMMON} {flags}".split(), "-I", str(SOURCE)]
        subprocess.run([*command, "-c", file, "-o", output], check=True)
        table = subprocess.check_output(["arm-none-eabi-size", output], text=True)
    return int(table.splitlines()[1].split()[0])


def main() -> None:
    for file in sorted(SOURCE.glob(f"{KERNELS}/*/*.c"), key=lambda path: path.stem):
        sizes = [max(code_bytes(file, flags) for flags in column) for column in COLUMNS]
        # Alignment, and the other files of one unit, change a size by a few bytes.
        print(f'{{"{file.stem}", {{{", ".join(str((n + 23) // 8 * 8) for n in sizes)}}}}},')


if __name__ == "__main__":
    main()
