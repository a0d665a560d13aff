"""Generate kernels, and keep them in a folder."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from neurovec.loop_gen.families import FAMILIES
from neurovec.loop_gen.kernel import Kernel

MANIFEST = "kernels.jsonl"
_VERSION = 1


def generate(count: int, seed: int, families: Sequence[str] = ()) -> Iterator[Kernel]:
    """Take the families in turn. A kernel depends only on the seed, its family and its number."""
    if unknown := set(families) - FAMILIES.keys():
        raise ValueError(f"no family is named {min(unknown)!r}; there are: {', '.join(FAMILIES)}")
    names = list(families or sorted(FAMILIES))
    for position in range(count):
        number, family = position // len(names), names[position % len(names)]
        name = f"{family}_{seed}_{number}"
        yield FAMILIES[family](Random(name)).finish(name, family)


def save(kernels: Sequence[Kernel], folder: Path) -> int:
    """Add kernels to a folder, and give the number that it then holds."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = load(folder) if (folder / MANIFEST).exists() else []
    rows = []
    for kernel in {kernel.name: kernel for kernel in (*earlier, *kernels)}.values():
        fields = kernel.to_json()
        (folder / f"{kernel.name}.c").write_text(fields.pop("source"))
        rows.append(json.dumps({"version": _VERSION, **fields}) + "\n")
    scratch = folder / f".{MANIFEST}.{os.getpid()}"
    try:
        scratch.write_text("".join(rows))
        scratch.replace(folder / MANIFEST)
    finally:
        scratch.unlink(missing_ok=True)
    return len(rows)


def load(folder: Path) -> list[Kernel]:
    kernels = []
    for number, line in enumerate((folder / MANIFEST).read_text("utf-8-sig").splitlines(), start=1):
        try:
            fields = json.loads(line)
            if fields.pop("version") != _VERSION:
                raise ValueError("it was written by a newer neurovec")
            source = (folder / f"{fields['name']}.c").read_text()
            kernels.append(Kernel.from_json(fields | {"source": source}))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{folder / MANIFEST}:{number}: not a kernel: {error}") from None
    return kernels
