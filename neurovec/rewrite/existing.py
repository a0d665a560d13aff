"""Tell which of the copies in some files are still true to their nests."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec.annotate.sources import Sources
from neurovec.edit.copies import StoredCopy, nest_after
from neurovec.frontend.dependencies import checksum_of_text
from neurovec.frontend.nest import Site
from neurovec.frontend.syntax import loop_text
from neurovec.pipeline.instance import NestInstance
from neurovec.refusal import Refusal
from neurovec.rewrite.pins import Key, Pins
from neurovec.rewrite.writing import checksum


class Fresh(NamedTuple):
    copy: StoredCopy
    site: Site | None
    """None if these flags leave its nest out."""


def fresh_copies(
    sources: Sources, path: Path, instances: Sequence[NestInstance], pins: Mapping[Key, Pins | Refusal]
) -> Iterator[Fresh]:
    text = sources.texts[path]
    for copy in sources.copies[path]:
        if (offset := nest_after(text, copy)) is None or not copy.checksum:
            continue
        own = [x for x in instances if (x.site.path, x.site.hint_offset) == (path, offset)]
        if not own and copy.checksum.startswith(checksum_of_text(loop_text(text, offset))):
            yield Fresh(copy, None)
        for instance in own:
            tests = pins.get(instance.site.key)
            if (
                isinstance(tests, tuple)
                and instance.subject.region
                and checksum(instance, tests) == copy.checksum
            ):
                yield Fresh(copy, instance.site)
                break
