"""Name this CPU, and the family of CPUs that behave like it."""

import platform
import re
from pathlib import Path

_X86 = re.compile(r"\(family (\d+), model (\d+)\)$")


def cpu_name() -> str:
    """Give the CPU's brand with its family and model, since a virtual machine may hide the rest."""
    try:
        lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    except OSError:
        lines = []
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    if "model name" in fields and "cpu family" in fields:
        return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
    return " ".join(filter(None, (platform.processor() or platform.machine(), fields.get("CPU part"))))


def target_flag(name: str) -> str:
    """Give the flag that selects a CPU.

    On Arm, -march=native is missing from clang 14 and leaves out the CPU's costs in later ones.
    """
    return "-mcpu=native" if name == "native" and platform.machine() != "x86_64" else f"-march={name}"


def cpu_family(name: str) -> str:
    """Name the CPU's design. AMD numbers its designs by family, and Intel by model."""
    found = _X86.search(name)
    if found and "AMD" in name:
        return f"AMD family {found[1]}"
    if found and "Intel" in name:
        return f"Intel family {found[1]} model {found[2]}"
    return name
