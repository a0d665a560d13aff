"""Turn a chosen schedule into the text of a stored copy, and try that text in a compile."""

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec.codegen.stored import function_name, write_copy
from neurovec.edit import copies
from neurovec.edit.lines import line_start
from neurovec.edit.replacement import Replacement, splice
from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.outcome import Choice
from neurovec.pipeline.project import Project
from neurovec.refusal import Reason, Refusal
from neurovec.rewrite.pins import Pins
from neurovec.toolchain.probe import compile_unit
from neurovec.toolchain.target import INSTRUCTION_SETS


class NewCopy(NamedTuple):
    site: Site
    isa: str
    macro: str
    configuration: str
    block: Replacement


def checksum(instance: NestInstance, pins: Pins) -> str:
    """Beside the nest and what it uses, it covers which variables the rest of its function can see."""
    region = instance.subject.region
    assert region is not None
    around = sorted(region.outputs), len(region.hoisted), ["".join(pin.split()) for pin in pins]
    return f"{instance.checksum}-{_digest(around)[:4]}"


def new_copy(text: bytes, instance: NestInstance, choice: Choice, pins: Pins, taken: set[str]) -> NewCopy:
    """Its macro is added to `taken`."""
    assert choice.checked and choice.checked.draft.region and choice.checked.guard
    site, own = instance.site, checksum(instance, pins)
    stem = re.sub(r"[\W_]+", "_", site.function, flags=re.ASCII).strip("_").upper() or "NEST"
    suffixes = (
        _digest([site.path.name, own, choice.isa, number])[:6].upper() for number in range(len(taken) + 1)
    )
    macro = next(
        name for suffix in suffixes if (name := f"{copies.MACRO_PREFIX}{stem}_{suffix}") not in taken
    )
    taken.add(macro)
    region, isa = choice.checked.draft.region, INSTRUCTION_SETS[choice.isa]
    lines = write_copy(macro, region, choice.checked.guard, isa, pins, _indent(text, site))
    block = copies.block(text, macro, choice.isa, own, str(choice.schedule), lines)
    return NewCopy(site, choice.isa, macro, choice.pragma.configuration, block)


def try_copies(project: Project, job: tuple[UnitAnalysis, Sequence[NewCopy]]) -> dict[str, Refusal | bool]:
    """By macro, why a copy doesn't compile in this unit, or else whether the unit can reach it."""
    analysis, new = job
    try:
        code = _compiled(project, analysis, new)
    except SourceError as error:
        if not new[1:]:
            return {new[0].macro: Reason.COPY_FAILS(cause=error.cause)}
        halves = new[: len(new) // 2], new[len(new) // 2 :]
        return try_copies(project, (analysis, halves[0])) | try_copies(project, (analysis, halves[1]))
    return {copy.macro: function_name(copy.macro).encode() in code for copy in new}


def _compiled(project: Project, analysis: UnitAnalysis, new: Sequence[NewCopy]) -> bytes:
    edits: Mapping[Path, list[Replacement]] = {copy.site.path: [] for copy in new}
    for site, _, macro, configuration, block in new:
        edits[site.path].extend(
            [block, copies.use(project.texts[site.path], site.hint_offset, macro, configuration)]
        )
    texts = remapped(project, analysis)
    texts |= {analysis.names[path]: splice(project.texts[path], own) for path, own in edits.items()}
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "code.ll")
        mode = ["-w", "-g0", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", str(output)]
        compile_unit(project.clang, analysis.unit, texts, mode, Path(scratch))
        return output.read_bytes()


def _indent(text: bytes, site: Site) -> str:
    """One level of indentation, as the nest has it, or else as its first line does."""
    lines = text[line_start(text, site.offset) : site.end_offset].splitlines()
    first, *others = (line[: len(line) - len(line.lstrip(b" \t"))].decode() for line in lines if line.strip())
    steps = (margin.removeprefix(first) for margin in others if margin.startswith(first) and margin != first)
    return next(steps, first[:1] if "\t" in first else first or "    ")


def _digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
