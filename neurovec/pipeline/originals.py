"""Give each instance what it takes to time its own text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from neurovec.frontend.nest import Nest, Site
from neurovec.frontend.tree import While, statements
from neurovec.measure.nests.job import Enclosure, Original
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.lifted import TARGET_FLAGS
from neurovec.refusal import Reason
from neurovec.toolchain.probe import Place, Probe


def with_original(
    instance: NestInstance,
    wholes: Sequence[Nest],
    found: UnitAnalysis,
    texts: Mapping[str, bytes],
    probed: Probe,
) -> NestInstance:
    """`wholes` are the unit's nests, read with their trees. `texts` has at least the instance's file."""
    site, unit = instance.site, found.unit
    if instance.subject.refusal:
        return instance
    if any(flag.startswith(TARGET_FLAGS) for flag in unit.flags):
        return replace(instance, not_lifted=Reason.FOREIGN_TARGET())
    own = [x for x in wholes if x.site == site] or _around(site, wholes, instance.function)
    if not (enclosures := [Enclosure(x.site, x.tree, x.symbol) for x in own if x.tree]):
        return replace(instance, not_lifted=own[-1].refusal if own else Reason.NO_COPY())
    places: list[Place] = [site.place]
    if site.is_whole:
        whiles = (x.place for x in statements(enclosures[0].tree.body) if isinstance(x, While))
        places = [((unit.directory / name).resolve(), line, column) for name, line, column in whiles]
    copies = {place: probed.copies.get(place, []) for place in places}
    functions = [copy.function for own in copies.values() for copy in own]
    function = instance.function or next((x for x in functions if x == enclosures[0].symbol), functions[0])
    span = (site.line, site.column), (site.end_line, site.end_column - 1)
    original = Original(
        unit,
        found.names[site.path],
        texts,
        site,
        tuple(dict.fromkeys([*enclosures[:2], enclosures[-1]])),
        {place: frozenset(copy.outcome for copy in own) for place, own in copies.items()},
        probed.assembly.machine_code(function, site.path, *span),
        max(1, round(instance.heat.trips))
        if site.is_innermost and instance.heat and instance.heat.trips
        else None,
    )
    return replace(instance, original=original)


def _around(site: Site, wholes: Sequence[Nest], function: str) -> list[Nest]:
    """The nests in which a loop is the only innermost one, outermost first. The last is the loop itself."""

    def holds(outer: Site, inner: Site) -> bool:
        return outer.path == inner.path and outer.offset <= inner.offset < outer.end_offset

    others = [x.site for x in wholes if x.site.is_innermost and x.site.key != site.key]
    own = [x for x in wholes if holds(x.site, site) and not any(holds(x.site, other) for other in others)]
    instantiation = next((x.site.instantiation for x in own if x.symbol == function), 0)
    own = [x for x in own if x.site.instantiation == instantiation and x.site.function == site.function]
    return sorted(own, key=lambda x: x.site.offset)
