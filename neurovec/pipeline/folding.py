"""Refuse a change that could alter which of a unit's operations LLVM folds."""

import functools
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.outcome import Results
from neurovec.pipeline.project import Project, Run
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.folding import Foldable, Folding, folding_of
from neurovec.toolchain.ir_calls import CallGraph
from neurovec.toolchain.ir_module import GLOBAL, Frame, Module, reached, successors
from neurovec.toolchain.multiply_adds import calls_a_pointer

_LOCAL_OBJECT = re.compile(r" = alloca [%[]")
_RETRIALS = 2
"""Each optimizes the unit once more."""


class _Question(NamedTuple):
    unit: Unit
    is_linked_with_lto: bool
    texts: tuple[tuple[str, bytes], ...]
    inlined: frozenset[str] | None
    sites: Sequence[Site]


def folding_refusals(
    project: Project, results: Results, sites: Sequence[Site], run: Run
) -> dict[tuple[Path, int], Refusal]:
    """By the key of each loop that must not be hinted, and each nest that must not be rewritten.

    `sites` has the heaviest first.
    """
    by_key, questions = {site.key: site for site in sites}, []
    for analysis in results.units:
        keys = {x.site.key for x in analysis.instances}
        if (own := [site for key, site in by_key.items() if key in keys]) and analysis.target:
            texts = tuple(remapped(project, analysis).items())
            questions.append(_Question(analysis.unit, analysis.target.lto, texts, analysis.inlined, own))
    answers = run(_answer, questions, "Checking what LLVM folds")
    return {key: refusal for answer in answers for key, refusal in answer.items() if refusal}


def _answer(project: Project, question: _Question) -> dict[tuple[Path, int], Refusal | None]:
    unseen = Reason.FOLDED_AT_LINK() if question.is_linked_with_lto else None
    unseen = Reason.FOLDED_BY_CALLER() if project.stored else unseen
    try:
        judge = _judge(project.clang, question.unit, question.texts, question.inlined)
        verdicts = {
            x: unseen if unseen and judge.has_inexact(x) else judge.of_change(x) for x in question.sites
        }
        verdicts |= judge.hiding([x for x, refusal in verdicts.items() if x.is_whole and not refusal])
        return {site.key: refusal for site, refusal in verdicts.items()}
    except SourceError as error:
        return {site.key: Reason.FOLDING_UNKNOWN(cause=error.cause) for site in question.sites}


@functools.lru_cache(maxsize=1)
def _judge(
    clang: Clang, unit: Unit, texts: tuple[tuple[str, bytes], ...], inlined: frozenset[str] | None
) -> "_Judge":
    return _Judge(folding_of(clang, unit, texts), unit, inlined)


def _frames_by_line(module: Module, function: str) -> dict[int, list[Frame]]:
    found: dict[int, list[Frame]] = {}
    for frame in set(module.frames_in(module.functions[function].body)):
        found.setdefault(frame.line, []).append(frame)
    return found


def _naming_lines(module: Module, function: str) -> dict[int, list[tuple[Frame, str]]]:
    """The calls, and the other instructions that name a global, by the source's line."""
    found: dict[int, list[tuple[Frame, str]]] = {}
    for text in module.functions[function].body.split("\n"):
        for frame in module.frames_in(text) if "@" in text or calls_a_pointer(text) else ():
            found.setdefault(frame.line, []).append((frame, text))
    return found


class _Blocks(NamedTuple):
    """The labels in an optimized function."""

    successors: dict[str, list[str]]
    by_global: dict[str, set[str]]
    by_line: dict[int, set[tuple[Frame, str]]]


def _blocks(folding: Folding, function: str) -> _Blocks:
    found = _Blocks({}, {}, {})
    for label, code in folding.optimized.functions[function].blocks().items():
        found.successors[label] = successors(code)
        for name in GLOBAL.findall(code):
            found.by_global.setdefault(name, set()).add(label)
        for frame in folding.optimized.frames_in(code):
            found.by_line.setdefault(frame.line, set()).add((frame, label))
    return found


class _Judge:
    def __init__(self, folding: Folding, unit: Unit, inlined: frozenset[str] | None) -> None:
        """If it isn't known what is `inlined`, anything may be."""
        self._folding, self._source, self._inlined = folding, folding.source, inlined
        self._calls = CallGraph(self._source)
        self._resolve = functools.cache(lambda name: (unit.directory / name).resolve())
        self._owners = functools.cache(self._find_owners)
        self._functions_by_line = functools.cache(self._index_functions)
        self._frames = functools.cache(_frames_by_line)
        self._lines = functools.cache(functools.partial(_naming_lines, self._source))
        self._blocks = functools.cache(functools.partial(_blocks, folding))
        self._is_inexact = functools.cache(
            lambda name: Folding.has_inexact(self._source.functions[name].body)
        )
        self._statics = functools.cache(self._find_statics)
        self._following = functools.cache(self._find_following)
        self._is_concerned = functools.cache(self._find_concern)

    def has_inexact(self, site: Site) -> bool:
        """Whether the nest's function, or one that could be inlined in it, has anything to fold."""
        return any(map(self._is_inexact, self._calls.called_by(self._owners(site))))

    def of_change(self, site: Site) -> Refusal | None:
        if site.is_whole and self._may_change_target(site):
            return Reason.OWN_TARGET()
        if site.is_whole and self._keeps_a_call(site):
            return Reason.FOLDED()
        if not self._is_concerned(site) or not (foldable := self._folding.foldable):
            return None
        if not self._owners(site):
            return Reason.NOT_IN_IR()
        if own := [operation for operation in foldable if self._is_in(site, operation.frames)]:
            return Reason.FUSED_SUM() if all(x.is_ordered_sum for x in own) else Reason.FOLDED()
        return self._around_rewrite(site) if site.is_whole else None

    def _find_concern(self, site: Site) -> bool:
        """Whether a rule could refuse it. The source's IR tells, and the optimization takes a compile.

        A hint is judged by the operations in its loop. A rewrite is judged by those that can be inlined
        into a function that it grows, and by all others only if it may hide a static variable.
        """
        if not (owners := self._owners(site)):
            return True
        grown, code = (self._calls.grown(owners), "") if site.is_whole else ((), self._code(site))
        if site.is_whole and (self._statics(site) or self._tables(grown)):
            return True
        return Folding.has_inexact(code) or any(map(self._is_inexact, self._calls.run_by(grown, code)))

    def _code(self, site: Site) -> str:
        """The nest's calls, and its other instructions that name a global."""
        lines = (
            text
            for name in self._owners(site)
            for line in range(site.line, site.end_line + 1)
            for frame, text in self._lines(name).get(line, ())
            if self._is_in(site, [frame])
        )
        return "\n".join(lines)

    def _keeps_a_call(self, site: Site) -> bool:
        """The copy inlines every callee, and so may give constants to one that LLVM would only call."""
        called = self._calls.called_by(GLOBAL.findall(self._code(site)))
        inexact = {x for x in called if any(map(self._is_inexact, self._calls.called_by([x])))}
        return bool(inexact) and any(
            self._is_in(site, frames) for name, frames in self._kept_calls if name in inexact
        )

    @functools.cached_property
    def _kept_calls(self) -> list[tuple[str, list[Frame]]]:
        """A specialized function has a suffix."""
        module = self._folding.optimized
        lines = (text for x in module.functions.values() for text in x.body.split("\n"))
        named = ((x.partition(".")[0], text) for text in lines for x in GLOBAL.findall(text))
        return [(x, list(module.frames_in(text))) for x, text in named if x in self._source.functions]

    def _may_change_target(self, site: Site) -> bool:
        """Inlined in a caller with FMA of its own, the nest would use it, and a rewrite would not."""
        if len(set(self._features.values())) <= 1:
            return False
        return len({self._features[name] for name in self._calls.grown(self._owners(site))}) > 1

    @functools.cached_property
    def _features(self) -> dict[str, str]:
        return {
            name: "".join(x for x in self._source.attributes(function) if "target-features" in x)
            for name, function in self._source.functions.items()
        }

    def hiding(self, sites: Sequence[Site]) -> dict[Site, Refusal]:
        """The nests whose call would hide a constant from an operation, since it is given addresses.

        A trial can't tell which of the nests before an operation hid its constant. So the likeliest are
        refused, and the others are tried again.
        """
        refused, sites = set[Site](), list(filter(self._is_concerned, sites))
        for retrials in range(_RETRIALS, -1, -1):
            blamed = self._hidden_by([site for site in sites if site not in refused])
            suspects = set[Site]().union(*blamed.values())
            likeliest = (
                {x for item in blamed.items() for x in self._likeliest(*item)} if retrials else suspects
            )
            refused |= likeliest
            if likeliest == suspects:
                break
        return dict.fromkeys(refused, Reason.FOLDED_NEARBY())

    def _hidden_by(self, sites: Sequence[Site]) -> dict[Foldable, list[Site]]:
        """The operations that lose a constant once all these are calls, and the nests that may be why."""
        foldable = self._folding.foldable if sites else []
        statics = {site: self._statics(site) for site in sites if foldable}
        following = {site: self._following(site) for site in statics}
        # Any function may use a static variable, and a callee may be given a member of a local struct.
        elsewhere = {site: foldable if statics[site] else self._in_callees(site) for site in statics}
        if not (suspects := [site for site in statics if following[site] or elsewhere[site]]):
            return {}
        by_line: dict[int, list[Site]] = {}
        for site in suspects:
            for line in range(site.line, site.end_line + 1):
                by_line.setdefault(line, []).append(site)
        left = self._folding.foldable_behind_calls(
            lambda frames: any(self._is_in(x, frames) for at in frames for x in by_line.get(at.line, ())),
            set[str]().union(*statics.values()),
        )
        kept = {(x.frames[:depth], x.origins) for x in left for depth in (1, None)}
        blamed: dict[Foldable, list[Site]] = {}
        for site in suspects:
            for operations, depth in ((following[site], None), (elsewhere[site], 1)):
                for operation in (x for x in operations if (x.frames[:depth], x.origins) not in kept):
                    blamed.setdefault(operation, []).append(site)
        return blamed

    def _likeliest(self, operation: Foldable, suspects: Sequence[Site]) -> Sequence[Site]:
        """Those of its own function in the source, or else after inlining, or else all but the heaviest."""
        functions = {frame.function for frame in operation.frames}
        inlined = self._frames(self._folding.optimized, operation.function)
        return (
            [x for x in suspects if any(self._starts[name] in functions for name in self._owners(x))]
            or [x for x in suspects if self._holds(inlined, x)]
            or suspects[len(suspects) // 4 :]
        )

    def _find_statics(self, site: Site) -> set[str]:
        """The file's own variables that the nest uses, itself or through its calls."""
        named, variables = set(GLOBAL.findall(self._code(site))), self._source.variables
        named.update(*map(self._calls.globals_of, self._calls.called_by(named)))
        return {name for name in named if variables.get(name, "").startswith("internal global ")}

    def _in_callees(self, site: Site) -> list[Foldable]:
        owners = self._owners(site)
        has_struct = any(_LOCAL_OBJECT.search(self._source.functions[name].body) for name in owners)
        called = self._calls.called_by(owners) - owners if has_struct else ()
        return [operation for operation in self._folding.foldable if operation.function in called]

    def _find_following(self, site: Site) -> list[Foldable]:
        grown = self._calls.grown(self._owners(site))
        after = functools.cache(lambda function: self._blocks_after(site, function, grown))
        return [x for x in self._folding.foldable if x.function in grown and x.block in after(x.function)]

    def _around_rewrite(self, site: Site) -> Refusal | None:
        """A hint acts after inlining. A rewrite makes its function larger, and passes addresses on."""
        if self._passes_a_table(self._calls.grown(self._owners(site))):
            return Reason.FOLDED_NEARBY()
        # What LLVM inlines nowhere isn't inlined once it is larger.
        return Reason.FOLDED_NEARBY() if self._moves(site) else None

    def _moves(self, site: Site) -> bool:
        """Whether an operation that LLVM may fold could end up in another function than before."""
        grown = self._calls.grown(self._owners(site), self._is_inlined)
        moved = {self._starts[x] for x in grown if self._is_inlined(x) and self._calls.hangs_on_size(x)}
        return not moved.isdisjoint(self._foldable_functions)

    @functools.cached_property
    def _foldable_functions(self) -> set[tuple[str, int]]:
        return {frame.function for operation in self._folding.foldable for frame in operation.frames}

    def _is_inlined(self, name: str) -> bool:
        """Remarks spell an unusual name otherwise than IR does, and a constructor may stand for its twin."""
        is_plain = re.fullmatch(r"@\w+", name, re.ASCII) and not re.search(r"[CD][12]E|[CD][12]I", name)
        is_seen = self._inlined is None or name[1:] in self._inlined
        return self._calls.may_inline(name) and (is_seen or not is_plain)

    @functools.cached_property
    def _starts(self) -> dict[str, tuple[str, int] | None]:
        return {name: self._source.source_function(x) for name, x in self._source.functions.items()}

    def _find_owners(self, site: Site) -> set[str]:
        by_line = self._functions_by_line(site.function_path or site.path)
        names = {name for line in range(site.line, site.end_line + 1) for name in by_line.get(line, ())}
        return {name for name in names if self._holds(self._frames(self._source, name), site)}

    def _index_functions(self, path: Path) -> dict[int, list[str]]:
        """Those that start in this file, by each line that they have code from."""
        found: dict[int, list[str]] = {}
        for name, start in self._starts.items():
            for line in self._frames(self._source, name) if start and self._resolve(start[0]) == path else ():
                found.setdefault(line, []).append(name)
        return found

    def _holds(self, frames: Mapping[int, list[Frame]], site: Site) -> bool:
        return any(self._is_in(site, frames.get(line, ())) for line in range(site.line, site.end_line + 1))

    def _is_in(self, site: Site, frames: Iterable[Frame]) -> bool:
        first, last = (site.line, site.column), (site.end_line, site.end_column)
        return any(first <= frame[1:3] <= last and self._resolve(frame.file) == site.path for frame in frames)

    def _passes_a_table(self, names: Iterable[str]) -> bool:
        """LLVM makes a constant of a static array that nothing writes, unless its address is passed on."""
        return any(
            " global " not in self._folding.optimized.variables.get(x, "") for x in self._tables(names)
        )

    def _tables(self, functions: Iterable[str]) -> set[str]:
        used = {x for name in functions for x in self._calls.globals_of(name)}
        return {x for x in used if self._source.variables.get(x, "").startswith("internal global [")}

    def _blocks_after(self, site: Site, function: str, grown: set[str]) -> Container[str]:
        """Those of an optimized function that may run after the nest. All may, if it left no trace there."""
        blocks = self._blocks(function)
        placed = (x for line in range(site.line, site.end_line + 1) for x in blocks.by_line.get(line, ()))
        starts = [label for frame, label in placed if self._is_in(site, [frame])]
        starts += [label for name in grown for label in blocks.by_global.get(name, ())]
        return reached(starts, blocks.successors) if starts else blocks.successors
