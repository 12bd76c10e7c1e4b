"""Builds compiled folders into a firmware as a user's project would, and runs that under QEMU."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from compile_support import emulate, report_of
from support import ROOT

BOARD = ROOT / "tests/targets/cortex_m/firmware"
GCC = "arm-none-eabi-gcc"
CORES = {
    "cortex-m4": ("mps2-an386", "-mfpu=fpv4-sp-d16"),
    "cortex-m7": ("mps2-an500", "-mfpu=fpv5-d16"),
    "cortex-m55": ("mps3-an547", ""),
}

APPLICATION = """
{includes}
#ifdef __cplusplus
extern "C" {{
#endif
void transfer(int writes, const void* data, uint32_t bytes);
uint32_t ticks(void);
void application(void);
#ifdef __cplusplus
}}
#endif

__attribute__((used)) void application(void) {{
{body}
}}
"""


def call(command, **options):
    done = subprocess.run(command, capture_output=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done


def compiler_for(name):
    if not shutil.which(GCC if name == "gcc" else name):
        pytest.skip(f"needs {name}")
    if name == "gcc":
        return [GCC]
    # The size of an enum is that of GCC, which builds the start-up and the libraries.
    return [name, "--target=arm-none-eabi", "-isystem", "/usr/include/newlib", "-fshort-enums"]


def core_flags(core, flags=""):
    """For the hard float ABI, unless `flags` has another."""
    abi = [flag for flag in flags.split() if flag.startswith("-mfloat-abi")] or ["-mfloat-abi=hard"]
    fpu = [] if abi == ["-mfloat-abi=soft"] else CORES[core][1].split()
    return [f"-mcpu={core}", "-mthumb", *abi, *fpu]


@dataclass
class Firmware:
    """`state` names macros of board.c."""

    work: Path
    core: str
    compiler: str = "gcc"
    flags: str = "-O2"
    state: str = ""
    messages: str = ""

    def build(self, folders, body):
        """`body` is that of the function that the start-up calls."""
        self.work.mkdir(exist_ok=True)
        includes = "\n".join(f'#include "{folder}/build/inference.h"' for folder in folders)
        sources = [self.work / "application.cpp"]
        sources[0].write_text(APPLICATION.format(includes=includes, body=body))
        for folder in folders:
            sources += [folder / "build/inference.cpp", folder / "build/cortexm_runtime.cpp"]
        core = core_flags(self.core, self.flags)
        compiler = [*compiler_for(self.compiler), *core, "-fno-exceptions", *self.flags.split()]
        objects = [f"{i}.o" for i in range(len(sources))]
        for source, output in zip(sources, objects, strict=True):
            done = call([*compiler, "-c", source, "-o", output], cwd=self.work)
            self.messages += done.stderr.decode()
        macros = [f"-D{name}" for name in self.state.split()]
        start_up = [GCC, *core, "-O1", "-ffixed-r9", *macros, "-c", BOARD / "board.c"]
        call(start_up, cwd=self.work)
        link = ["-T", BOARD / "board.ld", "-o", "firmware.elf", "board.o", *objects]
        call([*self._linker(core), *link, *self._libraries(core)], cwd=self.work)

    def _linker(self, core):
        if "-flto" in self.flags and self.compiler != "gcc":
            plugin = Path(shutil.which(self.compiler)).resolve().parents[1] / "lib/LLVMgold.so"
            return ["arm-none-eabi-ld", "-plugin", plugin]
        kept = [flag for flag in self.flags.split() if flag.startswith(("-flto", "-O"))]
        return [GCC, *core, "-nostdlib", *(kept if self.compiler == "gcc" else [])]

    def _libraries(self, core):
        names = ["libc.a", "libgcc.a"]
        return [
            call([GCC, *core, f"-print-file-name={n}"], text=True).stdout.strip() for n in names
        ]

    def start(self, data=b""):
        """Gives what the firmware writes."""
        command = f"""qemu-system-arm -M {CORES[self.core][0]} -display none -monitor none
            -serial none -nic none -semihosting-config enable=on,target=native,userspace=on
            -icount shift=0,sleep=off -kernel firmware.elf"""
        # From a pipe, a read could come back short.
        (self.work / "input").write_bytes(data)
        with (self.work / "input").open("rb") as file:
            return call(command.split(), cwd=self.work, stdin=file).stdout

    def check(self, models):
        """Runs each folder on its feeds through `write` and `read`, against the emulation.

        Gives the ticks of each run, which are in proportion to its instructions.
        """
        expected = [emulate(folder, feeds) for folder, feeds in models.items()]
        parts = [
            run_text(report_of(folder)["name"], feeds.values(), outputs)
            for (folder, feeds), outputs in zip(models.items(), expected, strict=True)
        ]
        self.build(models, "\n".join(parts))
        data = self.start(
            b"".join(x.tobytes() for feeds in models.values() for x in feeds.values())
        )
        ticks = []
        for outputs in expected:
            for i, y in enumerate(outputs):
                actual = np.frombuffer(data[: y.nbytes], y.dtype).reshape(y.shape)
                np.testing.assert_array_equal(actual, y, f"output {i} of model {len(ticks)}")
                data = data[y.nbytes :]
            ticks.append(int.from_bytes(data[:4], "little"))
            data = data[4:]
        return ticks


def run_text(name, inputs, outputs):
    def declared(x):
        return f"static {'float' if x.dtype == np.float32 else f'{x.dtype}_t'} x[{x.size}];"

    writes = [
        f"{{ {declared(x)} transfer(0, x, sizeof(x)); {name}_write_input_{i}(x); }}"
        for i, x in enumerate(inputs)
    ]
    reads = [
        f"{{ {declared(y)} {name}_read_output_{i}(x); transfer(1, x, sizeof(x)); }}"
        for i, y in enumerate(outputs)
    ]
    run = f"uint32_t spent = ticks(); {name}_run(); spent = ticks() - spent;"
    return "\n".join(["{", *writes, run, *reads, "transfer(1, &spent, 4);", "}"])
