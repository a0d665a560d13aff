"""Compile a unit to IR, and see what became of each loop: the project's own, and the standard algorithms'."""

import functools
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import SourceError
from neurovec.explain import obstacles
from neurovec.explain.algorithms import algorithm_at, mentions_algorithm
from neurovec.explain.causes import Cause
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.project import Project
from neurovec.toolchain import probe_cache
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.ir_module import GLOBAL, Frame, Function, Module, loop_blocks, successors
from neurovec.toolchain.probe import Place, compile_unit
from neurovec.toolchain.remarks import Copy, copies_by_place, read_remarks, record_flags

_AS_TEXT = ("-w", "-Qunused-arguments", "-S", "-emit-llvm", "-gline-tables-only", "-gcolumn-info")
# This is the unrolling that follows the vectorizer. Without it, a scalar loop is still as that saw it.
_AS_IT_WAS = (
    "-fno-slp-vectorize",
    "-mllvm",
    "-unroll-runtime=false",
    "-mllvm",
    "-unroll-allow-partial=false",
)
_LATCH = re.compile(r"!llvm\.loop (!\d+)")
_DEBUG = re.compile(r"!dbg (!\d+)")
_NODES = re.compile(r"!\d+")
_OWNERS = re.compile(rb"(?:\w+(?:\[\w+\]|\(\))?(?:\.|->|::))*$")
_NAME = re.compile(rb"\*?[A-Za-z_]\w*(?:(?:\.|->|::)\w+)*(?:\(\)?|\[\d+\])?")
_MOST_CALLERS = 4
"""How far up from a library's function its user's call is looked for."""


class Verdict(NamedTuple):
    """What LLVM does with a loop."""

    factors: Factors
    causes: Sequence[Cause] = ()


class Call(NamedTuple):
    """Of a standard algorithm that has a loop."""

    algorithm: str
    function: str
    verdict: Verdict


@dataclass
class Observed:
    """Places are in the texts without hints. Of several copies, the narrowest stands for all."""

    loops: dict[Place, Verdict] = field(default_factory=dict)
    calls: dict[Place, Call] = field(default_factory=dict)


def observe(project: Project, analysis: UnitAnalysis, flags: Sequence[str] = ()) -> Observed:
    if not analysis.target or not analysis.target.vectorizes or not _has_questions(project, analysis):
        return Observed()
    try:
        remarks, text = _compile(project, analysis, flags)
    except SourceError:
        return Observed()
    return _Reader(project.texts, analysis.unit.directory, remarks, text).read()


def _has_questions(project: Project, analysis: UnitAnalysis) -> bool:
    widths = ([copy.outcome.width for copy in x.subject.copies] for x in analysis.instances)
    return any(min(own, default=1) == 1 for own in widths) or (
        analysis.unit.language == "c++" and any(mentions_algorithm(project.texts[x]) for x in analysis.names)
    )


def _compile(project: Project, analysis: UnitAnalysis, flags: Sequence[str]) -> tuple[bytes, str]:
    texts, mode = remapped(project, analysis), [*flags, *_AS_TEXT, *_AS_IT_WAS]
    key = functools.partial(probe_cache.key, project.clang, analysis.unit, texts, mode)
    if not (output := probe_cache.recall(name := key())):
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            record, code = Path(scratch, "remarks.yaml"), Path(scratch, "code.ll")
            arguments = [*mode, "-o", str(code), *record_flags(record)]
            compile_unit(project.clang, analysis.unit, texts, arguments, Path(scratch))
            remarks, module = (path.read_bytes() if path.exists() else b"" for path in (record, code))
        output = probe_cache.Output(remarks, module, "", 0)
        if name and name == key():
            probe_cache.remember(name, output)
    return output.remarks, output.assembly.decode("latin-1")


class _IrLoop(NamedTuple):
    function: str
    frames: tuple[Frame, ...]
    blocks: dict[str, str]
    is_transformed: bool
    """It is a vector loop, an interleaved one, or the remainder of either."""


class _Reader:
    def __init__(self, texts: Mapping[Path, bytes], directory: Path, remarks: bytes, text: str) -> None:
        self._texts, self._module = texts, Module(text)
        self._path = functools.cache(lambda name: (directory / name).resolve())
        self._lines = functools.cache(lambda path: texts[path].splitlines())
        self._copies: dict[Place, list[Copy]] = {}
        for (name, line, column), copies in copies_by_place(read_remarks(remarks)).items():
            self._copies.setdefault((self._path(name), line, column), []).extend(copies)

    def read(self) -> Observed:
        found, by_call = Observed(), dict[tuple[Place, str, str], list[_IrLoop]]()
        scalar: dict[tuple[Place, str], _IrLoop] = {}
        for name, function in self._module.functions.items():
            for loop in self._loops(name[1:].strip('"'), function):
                if self._path(loop.frames[0].file) in self._texts:
                    if not loop.is_transformed:
                        scalar.setdefault((self._place(loop.frames[0]), loop.function), loop)
                elif "/c++/" in loop.frames[0].file and self._copies_of(loop):
                    for call in self._calls(loop.function, loop.frames, _MOST_CALLERS):
                        by_call.setdefault(call, []).append(loop)
        for place, copies in self._copies.items():
            if place[0] in self._texts:
                copy = min(copies, key=lambda copy: (copy.outcome.width, not copy.refusal))
                found.loops[place] = self._verdict(copy, scalar.get((place, copy.function)))
        for (place, algorithm, caller), loops in by_call.items():
            found.calls[place] = Call(algorithm, caller, self._of_algorithm(loops))
        return found

    def _loops(self, name: str, function: Function) -> Iterator[_IrLoop]:
        blocks = function.blocks() if _LATCH.search(function.body) else {}
        before: dict[str, list[str]] = {}
        for label, text in blocks.items():
            for successor in successors(text):
                before.setdefault(successor, []).append(label)
        by_header: dict[str, tuple[list[str], set[str]]] = {}
        for latch, text in blocks.items():
            if node := _LATCH.search(text):
                # Its other successors lead out of the loop, and would take in more.
                ways = {target: loop_blocks(target, latch, before) for target in successors(text)}
                header = min(ways, key=lambda target: len(ways[target]))
                # From clang 22 on, only its branch has the place of a loop that was vectorized.
                parts = [*_NODES.findall(self._module.nodes[node[1]])[1:], *_DEBUG.findall(text)[-1:]]
                by_header.setdefault(header, (parts, set()))[1].update(ways[header])
        for parts, members in by_header.values():
            if frames := next(filter(None, map(self._module.frames, parts)), None):
                is_transformed = any("llvm.loop.isvectorized" in self._module.nodes[part] for part in parts)
                yield _IrLoop(name, frames, {x: blocks[x] for x in blocks if x in members}, is_transformed)

    def _verdict(self, copy: Copy, loop: _IrLoop | None) -> Verdict:
        if copy.outcome.width > 1:
            return Verdict(copy.outcome)
        spelling = functools.partial(self._spelling, depth=len(loop.frames) if loop else 0)
        return Verdict(copy.outcome, obstacles.causes(copy, loop.blocks if loop else {}, spelling))

    def _of_algorithm(self, loops: Sequence[_IrLoop]) -> Verdict:
        """Its longest scalar loop speaks for it. Remarks don't tell two calls in one function apart."""
        loop = max(loops, key=lambda loop: (not loop.is_transformed, sum(map(len, loop.blocks.values()))))
        code = "".join(text for other in loops for text in other.blocks.values())

        def likeness(copy: Copy) -> tuple[bool, bool, bool]:
            is_wide = loop.is_transformed and f"<{copy.outcome.width} x " in code
            is_sum = any(word in code for word in (" fadd ", " fsub ", " fmul ", "fmuladd"))
            return is_wide, (copy.outcome != (1, 1)) == loop.is_transformed, copy.needs_fp_reorder == is_sum

        copies = self._copies_of(loop)
        copy = max(copies, key=likeness)
        if refused := [x for x in copies if x.refusal and not loop.is_transformed]:
            tags = frozenset[str]().union(*(x.tags for x in refused))
            verdict = self._verdict(Copy(loop.function, refusal=refused[0].refusal, tags=tags), loop)
            if copy.refusal or not verdict.causes[0].words:
                return verdict
        return self._verdict(copy, loop)

    def _copies_of(self, loop: _IrLoop) -> list[Copy]:
        return [x for x in self._copies.get(self._place(loop.frames[0]), ()) if x.function == loop.function]

    def _calls(self, function: str, frames: Sequence[Frame], levels: int) -> set[tuple[Place, str, str]]:
        """The project's calls of algorithms that lead to this place, each with its name and its caller's."""
        for frame in frames:
            if (path := self._path(frame.file)) in self._texts:
                algorithm = algorithm_at(self._line(frame), frame.column)
                caller = self._function_names.get(frame.function, "(lambda)")
                return {((path, frame.line, frame.column), algorithm, caller)} if algorithm else set()
        callers = self._callers.get(function, ()) if levels else ()
        return {
            call for name, at in callers if name != function for call in self._calls(name, at, levels - 1)
        }

    @functools.cached_property
    def _callers(self) -> dict[str, set[tuple[str, tuple[Frame, ...]]]]:
        found: dict[str, set[tuple[str, tuple[Frame, ...]]]] = {}
        for name, function in self._module.functions.items():
            for text in re.findall(r" (?:call|invoke) [^@\n]*(@.*(?:\n   .*)?)", function.body):
                if (callee := GLOBAL.match(text)) and (node := _DEBUG.search(text)):
                    caller = name[1:].strip('"'), self._module.frames(node[1])
                    found.setdefault(callee[0][1:].strip('"'), set()).add(caller)
        return found

    @functools.cached_property
    def _function_names(self) -> dict[tuple[str, int], str]:
        """Without template arguments."""
        found: dict[tuple[str, int], str] = {}
        for node, text in self._module.nodes.items():
            if name := re.match(r'distinct !DISubprogram\(name: "([^"<]*)', text):
                place = self._module.source_function(Function(f"!dbg {node}", ""))
                if place and name[1] != "operator()":  # A lambda may start on its function's line.
                    found[place] = name[1]
        return found

    def _spelling(self, instruction: str, depth: int) -> str:
        """The name in the loop's own text that an instruction comes from, or in a lambda passed to it."""
        frames = self._module.frames(node[1]) if (node := _DEBUG.search(instruction)) else ()
        inside = reversed(frames[: len(frames) - depth + 1])
        frame = next((x for x in inside if self._path(x.file) in self._texts), None)
        line = self._line(frame) if frame and frame.column else b""
        if not frame or not (name := _NAME.match(line, frame.column - 1)) or name[0].isupper():
            return ""  # What a macro holds has the place of its name.
        owners = _OWNERS.search(line[max(0, name.start() - 60) : name.start()])
        return ((owners[0] if owners else b"") + name[0]).decode("latin-1")

    def _line(self, frame: Frame) -> bytes:
        lines = self._lines(self._path(frame.file))
        return lines[frame.line - 1] if 0 < frame.line <= len(lines) else b""

    def _place(self, frame: Frame) -> Place:
        return self._path(frame.file), frame.line, frame.column
