"""What would get a scalar loop vectorized. Each suggestion comes from a compile that shows it to work."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from neurovec.choose.survey import Survey, View
from neurovec.choose.trial import Project
from neurovec.errors import SourceError
from neurovec.hint import Hint
from neurovec.source.find import Site
from neurovec.source.syntax import parse
from neurovec.toolchain.probe import Place, probe
from neurovec.toolchain.remarks import Copy

RESTRICT, FP_REORDER, NO_ERRNO = "restrict", "--fp-reorder", "-fno-math-errno"
_WIDER = {
    **dict.fromkeys(("SSE2", "SSE4", "AVX"), ("-march=x86-64-v3", "-march=x86-64-v4")),
    "AVX2": ("-march=x86-64-v4",),
}
_KEYWORD = b" __restrict "


@dataclass(frozen=True)
class Unlock:
    changes: tuple[str, ...]
    """Flags, or `restrict`. All are needed."""
    outcome: Hint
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
    if NO_ERRNO in changes:
        views = [view for view in views if any("call" in (copy.refusal or "") for copy in view.copies)]
    if not views:
        return
    unit = survey.unit.with_flags([*survey.unit.flags, *(each for each in changes if each != RESTRICT)])
    copies = probe(project.clang, unit, texts).copies
    for site in (view.site for view in views):
        if _width(own_copies := copies.get(_moved(site, offsets), [])) > 1:
            yield site, Unlock(changes, min(x.outcome for x in own_copies), tuple(pointers.get(site, ())))


def _width(copies: Sequence[Copy]) -> int:
    return min((copy.outcome.width for copy in copies), default=1)


def _pointers(
    texts: Mapping[Path, bytes], sites: Sequence[Site], language: str
) -> dict[Site, dict[str, int]]:
    """The pointer parameters that each loop names and that lack `restrict`, with where it would go."""
    roots = {path: parse(texts[path], language) for path in {site.path for site in sites}}
    found = {}
    for site in sites:
        node = roots[site.path].descendant_for_byte_range(site.offset, site.offset + 1)
        while node and node.type != "function_definition":
            node = node.parent
        words = set(re.findall(r"\w+", texts[site.path][site.offset : site.end_offset].decode("latin-1")))
        declarator = node and node.child_by_field_name("declarator")
        found[site] = {
            name: at for name, at in (_parameters(declarator) if declarator else ()) if name in words
        }
    return found


def _parameters(node: Node) -> Iterator[tuple[str, int]]:
    inner = node.child_by_field_name("declarator")
    if node.type == "pointer_declarator" and inner and inner.type == "identifier":
        if b"restrict" not in (node.text or b""):
            yield (inner.text or b"").decode("latin-1"), inner.start_byte
    else:
        for child in node.named_children:
            yield from _parameters(child)


def _restricted(text: bytes, offsets: set[int]) -> bytes:
    cuts = [0, *sorted(offsets), len(text)]
    return _KEYWORD.join(text[start:end] for start, end in itertools.pairwise(cuts))


def _moved(site: Site, offsets: Mapping[Path, set[int]]) -> Place:
    on_its_line = sum(site.offset - site.column < at <= site.offset for at in offsets.get(site.path, ()))
    return site.path, site.line, site.column + len(_KEYWORD) * on_its_line
