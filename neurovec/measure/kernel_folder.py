"""Kernels on disk: a C file for each, and a manifest that says how to call them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from neurovec import records
from neurovec.files import read_text, write_whole
from neurovec.loop_gen.kernel import Kernel

MANIFEST = "kernels.jsonl"


def save(kernels: Sequence[Kernel], folder: Path) -> int:
    """Add kernels to a folder, and give the number that it then holds."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = load(folder) if (folder / MANIFEST).exists() else []
    lines = []
    for kernel in {kernel.name: kernel for kernel in (*earlier, *kernels)}.values():
        fields = msgspec.to_builtins(kernel)
        (folder / f"{kernel.name}.c").write_text(fields.pop("source"))
        lines.append(records.encode(fields))
    write_whole(folder / MANIFEST, b"".join(lines))
    return len(lines)


def load(folder: Path) -> list[Kernel]:
    with records.reading(folder / MANIFEST, "list of kernels"):
        lines = read_text(folder / MANIFEST).splitlines()
    kernels = []
    for number, line in enumerate(lines, start=1):
        with records.reading(folder / MANIFEST, "kernel", number):
            kernel = msgspec.convert(records.decode(line, dict[str, Any]) | {"source": ""}, Kernel)
        with records.reading(source := folder / f"{kernel.name}.c", "kernel"):
            kernels.append(replace(kernel, source=read_text(source)))
    return kernels
