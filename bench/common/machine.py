"""What a result says of the machine that it was measured on."""

import os
import platform
import re
from pathlib import Path
from typing import Any

# These hold an engine back if the user's environment has them, so they are reported.
CAPS = ("SKERRY_ISA", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    cpu = facts.get("model name", platform.machine())
    if "cpu family" in facts:  # Virtual machines often hide the generation from the name.
        cpu += f" (family {facts['cpu family']}, model {facts['model']})"
    return {
        "cpu": cpu,
        "logical_cpus": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "inherited_caps": {name: os.environ[name] for name in CAPS if os.environ.get(name)},
    }
