"""Keep line numbers where a file is read again, and the preprocessor then skips the lines that were added."""

import bisect
import re

from neurovec.edit.lines import unseen_before
from neurovec.edit.replacement import Replacement
from neurovec.frontend.directives import read_text

_BRANCH_END = re.compile(rb"#\s*e(?:l|ndif)")


def after_branches(text: bytes, offset: int) -> list[Replacement]:
    """A `#line` wherever reading may resume after the branches that hold this offset."""
    if not _BRANCH_END.search(text, offset) or (file := read_text(text)).is_read_once:
        return []
    tokens = sorted([*file.offsets, *(directive.offset for directive in file.directives)])
    # The file's own `#line` sets other numbers.
    limit = next((x.offset for x in file.directives if x.name == "line" or x.name.isdigit()), len(text))
    ends = []
    for directive in file.directives:
        end = directive.following
        while end and directive.offset < offset < end.offset:
            ends.append(end.offset)
            end = end.following
    following = (tokens[at] for end in ends if (at := bisect.bisect_right(tokens, end)) < len(tokens))
    return [unseen_before(text, start, []) for start in sorted(set(following)) if start < limit]
