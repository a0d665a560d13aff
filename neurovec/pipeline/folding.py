"""Refuse a change that could alter which of a unit's operations LLVM folds."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from neurovec.toolchain.folding import Foldable, Folding
from neurovec.toolchain.ir_module import GLOBAL, Frame, Function, Module, reached, successors

_LOCAL_OBJECT = re.compile(r" = alloca [%[]")
_RETRIALS = 2
"""Each optimizes the unit once more."""


class _Question(NamedTuple):
    unit: Unit
    is_linked_with_lto: bool
    texts: tuple[tuple[str, bytes], ...]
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
            questions.append(_Question(analysis.unit, analysis.target.lto, texts, own))
    answers = run(_answer, questions, "Checking what LLVM folds")
    return {key: refusal for answer in answers for key, refusal in answer.items() if refusal}


def _answer(project: Project, question: _Question) -> dict[tuple[Path, int], Refusal | None]:
    unseen = Reason.FOLDED_AT_LINK() if question.is_linked_with_lto else None
    unseen = Reason.FOLDED_BY_CALLER() if project.stored else unseen
    try:
        judge = _judge(project.clang, question.unit, question.texts)
        verdicts = {
            x: unseen if unseen and judge.has_inexact(x) else judge.of_change(x) for x in question.sites
        }
        verdicts |= judge.hiding([x for x, refusal in verdicts.items() if x.is_whole and not refusal])
        return {site.key: refusal for site, refusal in verdicts.items()}
    except SourceError as error:
        return {site.key: Reason.FOLDING_UNKNOWN(cause=error.cause) for site in question.sites}


@functools.lru_cache(maxsize=1)
def _judge(clang: Clang, unit: Unit, texts: tuple[tuple[str, bytes], ...]) -> "_Judge":
    return _Judge(Folding(clang, unit, dict(texts)), unit)


def _frames_by_line(module: Module, function: str) -> dict[int, list[Frame]]:
    found: dict[int, list[Frame]] = {}
    for frame in set(module.frames_in(module.functions[function].body)):
        found.setdefault(frame.line, []).append(frame)
    return found


class _Judge:
    def __init__(self, folding: Folding, unit: Unit) -> None:
        self._folding, self._source = folding, folding.source
        self._resolve = functools.cache(lambda name: (unit.directory / name).resolve())
        self._owners = functools.cache(self._find_owners)
        self._frames = functools.cache(_frames_by_line)

    def has_inexact(self, site: Site) -> bool:
        """Whether the nest's function, or one that could be inlined in it, has anything to fold."""
        names = reached(self._owners(site), self._mentions)
        return any(Folding.has_inexact(self._source.functions[name].body) for name in names)

    def of_change(self, site: Site) -> Refusal | None:
        if site.is_whole and self._may_change_target(site):
            return Reason.OWN_TARGET()
        if not (foldable := self._folding.foldable):
            return None
        if not self._owners(site):
            return Reason.NOT_IN_IR()
        if own := [operation for operation in foldable if self._is_in(site, operation.frames)]:
            return Reason.FUSED_SUM() if all(x.is_ordered_sum for x in own) else Reason.FOLDED()
        return self._around_rewrite(site) if site.is_whole else None

    def _may_change_target(self, site: Site) -> bool:
        """Inlined in a caller with FMA of its own, the nest would use it, and a rewrite would not."""
        if len(set(self._features.values())) <= 1:
            return False
        return len({self._features[name] for name in self._grown(site, self._may_inline)}) > 1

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
        refused = set[Site]()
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
        foldable = self._folding.foldable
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

    def _statics(self, site: Site) -> set[str]:
        """The file's own variables that the nest uses, itself or through its calls."""
        functions, variables = self._source.functions, self._source.variables
        lines = (line for x in self._owners(site) for line in functions[x].body.split("\n") if "@" in line)
        named = {
            x
            for line in lines
            if self._is_in(site, self._source.frames_in(line))
            for x in GLOBAL.findall(line)
        }
        called = reached(named & functions.keys(), self._mentions)
        named.update(*(GLOBAL.findall(functions[name].body) for name in called))
        return {name for name in named if variables.get(name, "").startswith("internal global ")}

    def _in_callees(self, site: Site) -> list[Foldable]:
        owners = self._owners(site)
        has_struct = any(_LOCAL_OBJECT.search(self._source.functions[name].body) for name in owners)
        called = reached(owners, self._mentions) - owners if has_struct else ()
        return [operation for operation in self._folding.foldable if operation.function in called]

    def _following(self, site: Site) -> list[Foldable]:
        grown = self._grown(site, self._may_inline)
        return [x for x in self._folding.foldable if x.function in grown and self._may_follow(site, x, grown)]

    def _around_rewrite(self, site: Site) -> Refusal | None:
        """A hint acts after inlining. A rewrite makes its function larger, and passes addresses on."""
        if self._passes_a_table(self._grown(site, self._may_inline)):
            return Reason.FOLDED_NEARBY()
        # What LLVM inlines nowhere isn't inlined once it is larger, but asking takes a compile.
        is_moved = all(self._moves(site, test) for test in (self._may_inline, self._is_inlined))
        return Reason.FOLDED_NEARBY() if is_moved else None

    def _grown(self, site: Site, is_inlined: Callable[[str], bool]) -> set[str]:
        inlinable = {name: callers for name, callers in self._callers.items() if is_inlined(name)}
        return reached(self._owners(site), inlinable)

    def _moves(self, site: Site, is_inlined: Callable[[str], bool]) -> bool:
        """Whether an operation that LLVM may fold could end up in another function than before."""
        names = (x for x in self._grown(site, is_inlined) if is_inlined(x) and self._hangs_on_size(x))
        moved = {self._source.source_function(self._source.functions[name]) for name in names}
        return any(frame.function in moved for x in self._folding.foldable for frame in x.frames)

    def _is_inlined(self, name: str) -> bool:
        """Remarks spell an unusual name otherwise than IR does, and a constructor may stand for its twin."""
        is_plain = re.fullmatch(r"@\w+", name, re.ASCII) and not re.search(r"[CD][12]E|[CD][12]I", name)
        return self._may_inline(name) and (not is_plain or name[1:] in self._folding.inlined)

    @functools.cached_property
    def _mentions(self) -> dict[str, list[str]]:
        """The functions that each one names, as often as it does."""
        functions, variables = self._source.functions, self._source.variables
        aliases = {
            x: GLOBAL.findall(text)[-1] for x, text in variables.items() if " alias " in f" {text[:80]}"
        }
        named = {
            name: [aliases.get(x, x) for x in GLOBAL.findall(functions[name].body)] for name in functions
        }
        return {name: [x for x in others if x in functions] for name, others in named.items()}

    @functools.cached_property
    def _callers(self) -> dict[str, list[str]]:
        callers: dict[str, list[str]] = {}
        for caller, callees in self._mentions.items():
            for callee in callees:
                callers.setdefault(callee, []).append(caller)
        return callers

    @functools.cached_property
    def _starts(self) -> dict[str, tuple[str, int] | None]:
        return {name: self._source.source_function(x) for name, x in self._source.functions.items()}

    def _find_owners(self, site: Site) -> set[str]:
        return {
            name
            for name, start in self._starts.items()
            if start
            and self._resolve(start[0]) == (site.function_path or site.path)
            and self._holds(self._frames(self._source, name), site)
        }

    def _holds(self, frames: Mapping[int, list[Frame]], site: Site) -> bool:
        return any(self._is_in(site, frames.get(line, ())) for line in range(site.line, site.end_line + 1))

    def _is_in(self, site: Site, frames: Iterable[Frame]) -> bool:
        first, last = (site.line, site.column), (site.end_line, site.end_column)
        return any(first <= frame[1:3] <= last and self._resolve(frame.file) == site.path for frame in frames)

    def _may_inline(self, name: str) -> bool:
        return "noinline" not in self._source.attributes(self._source.functions[name])

    def _hangs_on_size(self, name: str) -> bool:
        """Whether it is inlined or not by its size. A static function's only call always is."""
        attributes = self._source.attributes(self._source.functions[name])
        calls = len(self._callers.get(name, ()))
        is_certain = "alwaysinline" in attributes or ("internal" in attributes and calls == 1)
        return bool(calls) and not is_certain and self._may_inline(name)

    def _passes_a_table(self, names: Iterable[str]) -> bool:
        """LLVM makes a constant of a static array that nothing writes, unless its address is passed on."""
        before, after = self._source.variables, self._folding.optimized.variables
        used = {x for name in names for x in GLOBAL.findall(self._source.functions[name].body)}
        tables = (x for x in used if before.get(x, "").startswith("internal global ["))
        return any(" global " not in after.get(x, "") for x in tables)

    def _may_follow(self, site: Site, operation: Foldable, grown: set[str]) -> bool:
        blocks = self._folding.optimized.functions[operation.function].blocks()
        starts = list(self._blocks_of(site, self._folding.optimized.functions[operation.function], grown))
        edges = {label: successors(code) for label, code in blocks.items()}
        return not starts or operation.block in reached(starts, edges)

    def _blocks_of(self, site: Site, function: Function, grown: set[str]) -> Iterator[str]:
        for label, code in function.blocks().items():
            calls_it = not grown.isdisjoint(GLOBAL.findall(code))
            if calls_it or self._is_in(site, self._folding.optimized.frames_in(code)):
                yield label
