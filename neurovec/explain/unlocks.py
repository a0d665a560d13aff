"""Find what would get a scalar loop vectorized. A compile shows each suggestion to work."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from neurovec.edit.replacement import insertion, splice
from neurovec.errors import SourceError
from neurovec.explain.causes import LASTING, Kind
from neurovec.explain.observed import Observed, Verdict, observe
from neurovec.frontend.nest import Site
from neurovec.frontend.syntax import parse
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.project import Project
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.probe import Place, probe
from neurovec.toolchain.remark_words import MATHS_CALL
from neurovec.toolchain.remarks import Copy
from neurovec.transform.schedule import Schedule
from neurovec.transform.subject import Subject

RESTRICT, FP_REORDER, NO_ERRNO = "restrict", "--fp-reorder", "-fno-math-errno"
_V3, _V4 = "-march=x86-64-v3", "-march=x86-64-v4"
# These bring FMA, with which clang would round a*b+c in another way.
_WIDER: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("SSE2", "SSE4", "AVX"), (f"{_V3} -ffp-contract=off", f"{_V4} -ffp-contract=off")
)
_WIDER["AVX2"] = (_V4,)
_AS_IF_HINTED = "-mllvm -force-vector-width=4"
_KEYWORD = b" __restrict "


@dataclass(frozen=True)
class Unlock:
    changes: tuple[str, ...]
    """Each is a flag, or `restrict`. All are needed."""
    result: Factors | Schedule
    """LLVM then picks these factors, or neurovec may apply this schedule."""
    pointers: tuple[str, ...] = ()
    """The parameters that need `restrict`."""
    speedup: float | None = None


def find_unlocks(project: Project, analysis: UnitAnalysis, observed: Observed) -> dict[Place, list[Unlock]]:
    """By the place of the loop, or of the call of a standard algorithm."""
    if not (target := analysis.target) or target.refusal or not target.isa:
        return {}
    marches = _WIDER.get(target.isa.name, ())
    of_calls = _for_algorithms(project, analysis, observed, marches[:1])
    return _for_loops(project, analysis, observed, marches) | of_calls


def _for_algorithms(
    project: Project, analysis: UnitAnalysis, observed: Observed, marches: Sequence[str]
) -> dict[Place, list[Unlock]]:
    found: dict[Place, list[Unlock]] = {}
    for flag, kind in ((NO_ERRNO, Kind.ERRNO), *((march, Kind.NO_GAIN) for march in marches)):
        places = [place for place, call in observed.calls.items() if _kinds(call.verdict) == {kind}]
        calls = observe(project, analysis, flag.split()).calls if places else {}
        for place in calls.keys() & places:
            factors = calls[place].verdict.factors
            found[place] = [Unlock((flag,), factors)] * (factors.width > 1)
    return found


def _for_loops(
    project: Project, analysis: UnitAnalysis, observed: Observed, marches: Sequence[str]
) -> dict[Place, list[Unlock]]:
    subjects = [instance.subject for instance in analysis.instances]
    kinds = {loop.site: _kinds(observed.loops.get(loop.site.place)) for loop in subjects}
    scalar = [x for x in subjects if x.copies and _width(x.copies) == 1 and not kinds[x.site] & LASTING]
    singles = [(RESTRICT,), (NO_ERRNO,), *((march,) for march in marches)]
    combined = [(RESTRICT, NO_ERRNO), *itertools.product((NO_ERRNO, RESTRICT), marches[:1])]
    combined += [(NO_ERRNO, FP_REORDER), (RESTRICT, FP_REORDER)]
    found: dict[Site, list[Unlock]] = {loop.site: [] for loop in scalar}

    def is_needless(changes: tuple[str, ...], earlier: Unlock) -> bool:
        """A second -march, or a combination, is of use only where less wasn't enough."""
        return len(changes) > 1 or (changes[0] in marches and earlier.changes[0] in marches)

    for changes in (*singles, *combined):
        locked = [
            loop for loop in scalar if not any(is_needless(changes, known) for known in found[loop.site])
        ]
        if NO_ERRNO in changes:
            locked = [
                loop
                for loop in locked
                if Kind.ERRNO in kinds[loop.site] or any(MATHS_CALL in copy.tags for copy in loop.copies)
            ]
        with contextlib.suppress(SourceError):
            for site, unlock in _try(project, analysis, locked, changes):
                found[site].append(unlock)
    return {site.place: unlocks for site, unlocks in found.items()}


def _kinds(verdict: Verdict | None) -> set[Kind]:
    return {cause.kind for cause in verdict.causes} if verdict else set()


def _try(
    project: Project, analysis: UnitAnalysis, loops: Sequence[Subject], changes: tuple[str, ...]
) -> Iterator[tuple[Site, Unlock]]:
    texts, pointers = remapped(project, analysis), dict[Site, dict[str, int]]()
    offsets: dict[Path, set[int]] = {}
    if RESTRICT in changes:
        pointers = _pointers(project.texts, [loop.site for loop in loops], analysis.unit.language)
        loops = [loop for loop in loops if pointers[loop.site]]
        for site, own in pointers.items():
            offsets.setdefault(site.path, set()).update(own.values())
        for path, places in offsets.items():
            texts[analysis.names[path]] = splice(
                project.texts[path], (insertion(at, _KEYWORD) for at in places)
            )
    if FP_REORDER in changes:  # On its own, it is the model's to suggest.
        loops = [loop for loop in loops if any(copy.refusal for copy in loop.copies)]
        loops = [loop for loop in loops if all(risks.rounding and not risks.obstacle for risks in loop.risks)]
    if not loops:
        return
    flags = " ".join(
        _AS_IF_HINTED if change == FP_REORDER else change for change in changes if change != RESTRICT
    )
    copies = probe(
        project.clang, analysis.unit.with_flags([*analysis.unit.flags, *flags.split()]), texts
    ).copies
    for site in (loop.site for loop in loops):
        if _width(own_copies := copies.get(_moved(site, offsets), [])) > 1:
            factors = min(copy.outcome for copy in own_copies)
            result = Schedule.of_factors(factors) if FP_REORDER in changes else factors
            yield site, Unlock(changes, result, tuple(pointers.get(site, ())))


def _width(copies: Sequence[Copy]) -> int:
    return min((copy.outcome.width for copy in copies), default=1)


def _pointers(
    texts: Mapping[Path, bytes], sites: Sequence[Site], language: str
) -> dict[Site, dict[str, int]]:
    """Find the pointer parameters that lack `restrict`, with where it would go.

    The loops of a function share a compile, so each is given all those that any of them names.
    """
    roots = {path: parse(texts[path], language) for path in {site.path for site in sites}}
    found, by_function = {}, dict[object, dict[str, int]]()
    for site in sites:
        node = roots[site.path].descendant_for_byte_range(site.offset, site.offset + 1)
        while node and node.type != "function_definition":
            node = node.parent
        words = set(re.findall(r"\w+", texts[site.path][site.offset : site.end_offset].decode("latin-1")))
        declarator = node and node.child_by_field_name("declarator")
        found[site] = by_function.setdefault((site.path, node and node.start_byte), {})
        found[site] |= {
            name: at
            for name, at in (_parameters(declarator, language) if declarator else ())
            if name in words
        }
    return found


def _parameters(node: Node, language: str) -> Iterator[tuple[str, int]]:
    inner, is_array = (
        node.child_by_field_name("declarator"),
        node.type == "array_declarator" and language == "c",
    )
    if (is_array or node.type == "pointer_declarator") and inner and inner.type == "identifier":
        if b"restrict" not in (node.text or b""):
            yield (
                (inner.text or b"").decode("latin-1"),
                node.children[1].end_byte if is_array else inner.start_byte,
            )
    else:
        for child in node.named_children:
            yield from _parameters(child, language)


def _moved(site: Site, offsets: Mapping[Path, set[int]]) -> Place:
    on_its_line = sum(site.offset - site.column < at <= site.offset for at in offsets.get(site.path, ()))
    return site.path, site.line, site.column + len(_KEYWORD) * on_its_line
