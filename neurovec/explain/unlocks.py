"""What would get a scalar loop vectorized. Each suggestion comes from a compile that shows it to work."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.frontend.syntax import parse
from neurovec.pipeline.survey import Survey, View
from neurovec.pipeline.trial import Project
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.probe import Place, probe
from neurovec.toolchain.remarks import Copy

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
    """Flags, or `restrict`. All are needed."""
    outcome: Factors
    """What the loop then gets."""
    pointers: tuple[str, ...] = ()
    """The parameters that need `restrict`."""
    speedup: float | None = None


def find_unlocks(project: Project, survey: Survey) -> list[tuple[Site, Unlock]]:
    scalar = [view for view in survey.views if view.copies and _width(view.copies) == 1]
    if not scalar or not survey.target or not survey.target.isa or survey.target.obstacle:
        return []
    marches = _WIDER.get(survey.target.isa.name, ())
    singles = [(RESTRICT,), (NO_ERRNO,), *((march,) for march in marches)]
    combined = [(RESTRICT, NO_ERRNO), *((x, march) for march in marches[:1] for x in (NO_ERRNO, RESTRICT))]
    combined += [(NO_ERRNO, FP_REORDER), (RESTRICT, FP_REORDER)]
    found: dict[Site, list[Unlock]] = {view.site: [] for view in scalar}
    for changes in (*singles, *combined):
        # A second -march, or a combination, is of use only where less wasn't enough.
        earlier = marches if changes[0] in marches else None
        open_views = [
            view
            for view in scalar
            if not any(changes[1:] or (earlier and each.changes[0] in earlier) for each in found[view.site])
        ]
        with contextlib.suppress(SourceError):
            for site, unlock in _try(project, survey, open_views, changes):
                found[site].append(unlock)
    return [(site, unlock) for site, unlocks in found.items() for unlock in unlocks]


def _try(
    project: Project, survey: Survey, views: Sequence[View], changes: tuple[str, ...]
) -> Iterator[tuple[Site, Unlock]]:
    texts, pointers = project.remapped(survey.names), dict[Site, dict[str, int]]()
    offsets: dict[Path, set[int]] = {}
    if RESTRICT in changes:
        pointers = _pointers(project.texts, [view.site for view in views], survey.unit.language)
        views = [view for view in views if pointers[view.site]]
        for site, own in pointers.items():
            offsets.setdefault(site.path, set()).update(own.values())
        texts |= {survey.names[path]: _restricted(project.texts[path], own) for path, own in offsets.items()}
    refusals = {view.site: " ".join(copy.refusal or "" for copy in view.copies) for view in views}
    if NO_ERRNO in changes:
        views = [view for view in views if "call" in refusals[view.site]]
    if FP_REORDER in changes:  # On its own, it is the model's to suggest.
        views = [x for x in views if refusals[x.site].strip() and x.risks.rounding and not x.risks.obstacle]
    if not views:
        return
    flags = " ".join(_AS_IF_HINTED if each == FP_REORDER else each for each in changes if each != RESTRICT)
    unit = survey.unit.with_flags([*survey.unit.flags, *flags.split()])
    copies = probe(project.clang, unit, texts).copies
    for site in (view.site for view in views):
        if _width(own_copies := copies.get(_moved(site, offsets), [])) > 1:
            yield site, Unlock(changes, min(x.outcome for x in own_copies), tuple(pointers.get(site, ())))


def _width(copies: Sequence[Copy]) -> int:
    return min((copy.outcome.width for copy in copies), default=1)


def _pointers(
    texts: Mapping[Path, bytes], sites: Sequence[Site], language: str
) -> dict[Site, dict[str, int]]:
    """The pointer parameters that lack `restrict`, with where it would go.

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
            x: at for x, at in (_parameters(declarator, language) if declarator else ()) if x in words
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


def _restricted(text: bytes, offsets: set[int]) -> bytes:
    cuts = [0, *sorted(offsets), len(text)]
    return _KEYWORD.join(text[start:end] for start, end in itertools.pairwise(cuts))


def _moved(site: Site, offsets: Mapping[Path, set[int]]) -> Place:
    on_its_line = sum(site.offset - site.column < at <= site.offset for at in offsets.get(site.path, ()))
    return site.path, site.line, site.column + len(_KEYWORD) * on_its_line
