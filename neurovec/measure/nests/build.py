"""Compile the closures of a nest as its unit is compiled, and link them with the harness."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurovec import cache
from neurovec.embeddings.description import MachineCode
from neurovec.errors import NeurovecError, SourceError
from neurovec.measure.limits import run_limited
from neurovec.measure.nests.closures import MARK, SETUP, Closures, symbol_of
from neurovec.measure.nests.job import Enclosure, Original
from neurovec.measure.placement import placed_names, with_placements
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.assembly import ASSEMBLY_FLAGS, Assembly
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.ir_module import GLOBAL
from neurovec.toolchain.probe import CutOffError, Place, compile_unit
from neurovec.toolchain.remarks import Copy, copies_by_place, read_remarks, record_flags
from neurovec.transform.schedule import Checked

_HARNESS = Path(__file__).with_name("harness.c")
_SECONDS = 60
_LENGTH_TOLERANCE = 1.25
_UNDEFINED_BYTES = 1 << 26
"""The room for a variable that another file defines, unless the nest knows a larger one."""
_DEFINITION = re.compile(
    rf"^define ([^@\n]*)({GLOBAL.pattern})([^\n]*\n)(.*?^}}\n)", re.MULTILINE | re.DOTALL
)
_LINKAGE = (
    r"\b(?:private|internal|available_externally|(?:linkonce|weak)(?:_odr)?|common"
    r"|dso_local|hidden|protected) "
)
_VARIABLE = re.compile(rf"^({GLOBAL.pattern} = )(?!extern)(?:{_LINKAGE})*", re.MULTILINE)
_UNDEFINED = re.compile(r"^@([\w.]+) = extern", re.MULTILINE)
_ROOTS = re.compile(r"^(?:@llvm\.|module asm ).*\n", re.MULTILINE)
_COMDAT = re.compile(r",? comdat(?:\([^)\n]*\))?(?! any)")
_MARK = re.compile(rf'^.*"{MARK}(\w+)".*\n', re.MULTILINE)


class Build:
    """The first variant and the last are what the others are compared with. Raises RefusedError."""

    def __init__(
        self,
        clang: Clang,
        original: Original,
        enclosure: Enclosure,
        closures: Closures,
        variants: Sequence[Checked | None],
        folder: Path,
    ) -> None:
        self._clang, self._original, self._folder, unit = clang, original, folder, original.unit
        first, module, code, record = (folder / x for x in ("first.h", "nest.ll", "nest.s", "remarks.yaml"))
        header, text = closures.texts(variants)
        first.write_bytes(header)
        common = ["-w", "-Qunused-arguments", *ASSEMBLY_FLAGS, "-falign-functions=64"]
        front = ["-emit-llvm", "-Xclang", "-disable-llvm-passes", "-include", str(first), "-o", str(module)]
        front += ["-fblocks"] * (unit.language == "c")
        try:
            compile_unit(
                clang, unit, {**original.texts, original.file: text}, common + front, folder, _SECONDS
            )
            pruned, self._undefined = _closures_alone(module.read_text("latin-1"), enclosure.symbol)
            module.write_text(pruned, "latin-1")
            alone = replace(unit, path=module, language="ir", spelling="")
            compile_unit(
                clang, alone, {}, [*common, *record_flags(record), "-o", str(code)], folder, _SECONDS
            )
        except SourceError as error:
            raise RefusedError(Reason.NOT_MOVABLE(cause=error.cause)) from None
        except CutOffError:
            raise RefusedError(Reason.KERNEL_SLOW_TO_COMPILE(seconds=_SECONDS)) from None
        self._text = code.read_text("latin-1")
        self._assembly = Assembly(self._text, unit.directory)
        self._largest = max((x.type.size for x in enclosure.tree.outside), default=0)
        self._copies: dict[tuple[str, Place], list[Copy]] = {}
        for (name, line, column), own in copies_by_place(read_remarks(record.read_bytes())).items():
            place = (unit.directory / name).resolve(), line, column
            for copy in own:
                self._copies.setdefault((copy.function, place), []).append(copy)

    def copies(self, number: int, place: Place) -> list[Copy]:
        return self._copies.get((symbol_of(number), place), [])

    def digest(self, number: int) -> bytes:
        return self._assembly.digest(symbol_of(number))

    def machine_code(self, number: int) -> MachineCode | None:
        site = self._original.site
        span = (site.line, site.column), (site.end_line, site.end_column - 1)
        return self._assembly.machine_code(symbol_of(number), site.path, *span)

    def check_likeness(self) -> None:
        """Refuse unless LLVM makes of the plain closure what it makes of the nest in its own function."""
        original = self._original
        for place, real in original.factors.items():
            own = {copy.outcome for copy in self.copies(0, place)}
            if max(own, default=None) not in (real or {None}):
                raise RefusedError(Reason.KERNEL_CHOICE_DIFFERS())
        here, there = (
            code and sum(code.instructions.values()) / code.lanes
            for code in (self.machine_code(0), original.code)
        )
        if there and (not here or max(here / there, there / here) > _LENGTH_TOLERANCE):
            raise RefusedError(Reason.KERNEL_CODE_DIFFERS())

    def link(self, numbers: Sequence[int]) -> Path:
        """A program that times these variants."""
        placed, harness, program = (self._folder / name for name in ("placed.s", "harness.o", "program"))
        functions = set(re.findall(r"-- Begin function (\S+)", self._text))
        idle = {x for x in functions if x.startswith(symbol_of(0)[:-1])} - set(map(symbol_of, numbers))
        table = [name for number in numbers for name in placed_names(symbol_of(number))]
        lines = [with_placements([self._text], functions - idle, idle), "\t.data", "\t.p2align 3"]
        lines += ["\t.globl nv_variants, nv_variant_count", f"nv_variants: .quad {', '.join(table)}"]
        lines += [f"nv_variant_count: .long {len(numbers)}"]
        lines += [f"\t.comm {name}, {max(_UNDEFINED_BYTES, self._largest)}, 64" for name in self._undefined]
        placed.write_text("\n".join([*lines, ""]), "latin-1")
        harness.write_bytes(_harness(self._clang, harness))
        # What is left undefined reports errors, and isn't reached.
        flags = ["-no-pie", "-Wl,--unresolved-symbols=ignore-all", "-lm"]
        done = run_limited([self._clang.path, harness, placed, *flags, "-o", program], _SECONDS)
        if done.returncode:
            raise RefusedError(Reason.KERNEL_LINK_FAILED(output=done.stderr.strip()[:300]))
        return program


def _closures_alone(module: str, symbol: str) -> tuple[str, list[str]]:
    """The IR with all else made internal, so that LLVM drops it, and the variables that the nest lacks."""
    closures: dict[str, list[re.Match[str]]] = {}
    for function in _DEFINITION.finditer(module):
        if mark := _MARK.search(function[4]):
            closures.setdefault(mark[1], []).append(function)
    names, named = {}, ""
    for name, own in closures.items():
        # A lambda's name holds that of its template's instantiation.
        if len(own := [x for x in own if not own[1:] or f"_ZZ{symbol[2:]}E" in x[2]]) != 1:
            raise RefusedError(Reason.NO_COPY())
        names[own[0][2]] = f"@{name}"
        named = own[0][4] if name == SETUP else named
    if not names:
        raise RefusedError(Reason.NO_COPY())

    def relinked(function: re.Match[str]) -> str:
        linkage = "dso_local" if function[2] in names else "internal"
        return f"define {linkage} {re.sub(_LINKAGE, '', function[1])}{''.join(function.group(2, 3, 4))}"

    undefined = [name for name in _UNDEFINED.findall(module) if re.search(rf"@{re.escape(name)}\b", named)]
    module = _DEFINITION.sub(relinked, _MARK.sub("", _COMDAT.sub("", _ROOTS.sub("", module))))
    module = _VARIABLE.sub(r"\1internal ", module)
    return GLOBAL.sub(lambda name: names.get(name[0], name[0]), module), undefined


def _harness(clang: Clang, scratch: Path) -> bytes:
    if (code := cache.load(key := cache.key("harness", clang.version, _HARNESS.read_text()))) is None:
        done = clang.run(["-O2", "-c", str(_HARNESS), "-o", str(scratch)])
        if done.returncode:
            raise NeurovecError(f"can't compile the timing harness: {done.stderr.strip()[:300]}")
        cache.save(key, code := scratch.read_bytes())
    return bytes(code)
