"""Name this CPU, and the family of CPUs that behave like it."""

import platform
import re
from pathlib import Path

_X86 = re.compile(r"\(family (\d+), model (\d+)\)$")
_LATER_DESIGNS = {
    (23, "Zen 2"): range(0x30, 0x100),
    (25, "Zen 4"): (*range(0x10, 0x20), *range(0x60, 0x80), *range(0xA0, 0xB0)),
    (26, "Zen 6"): (*range(0x50, 0x60), *range(0x80, 0xD0), *range(0xD8, 0xE8)),
}
"""The models of each AMD family that are not of its first design."""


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
    """Name the CPU's design. Intel numbers its designs by model, and AMD has up to two in a family."""
    found = _X86.search(name)
    if found and "AMD" in name:
        family, model = map(int, found.groups())
        later = (x for (own, x), models in _LATER_DESIGNS.items() if own == family and model in models)
        return " ".join((f"AMD family {family}", *later))
    if found and "Intel" in name:
        return f"Intel family {found[1]} model {found[2]}"
    return name


def whole_family(design: str) -> str:
    """Give the name under which a model of version 0.1.0 knows this design."""
    return design.partition(" Zen ")[0]
