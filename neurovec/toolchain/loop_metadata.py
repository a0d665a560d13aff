"""Tell whether tracking source locations, as remarks do, could change a compile's code.

It gives every loop metadata, and LLVM long kept apart two branches that both have some. Most loops have it
anyway, since C11 and C++11 let them be assumed to end. An endless loop in C has none.
"""

import os
import re
from collections.abc import Iterable

_IGNORES_LOCATIONS = 22
"""From this clang on, metadata that hold nothing else don't count."""
_OLD_STANDARD = re.compile(r"-std=((c|gnu)(89|9.|\+\+(98|03))|iso9899:199.+)|-fno-finite-loops")
_GAP = rb"(?:\s|\\|/\*.*?\*/)*+"
_CONSTANT = rb"%s(?:true|\(|[^a-z;)/<=>])*+%s" % (_GAP, _GAP)
_ENDLESS = (
    rb"for%s\([^;{]*+;%s;" % (_GAP, _CONSTANT),
    rb"while%s\((?!%s(?:0\b|FALSE))%s\)" % (_GAP, _GAP, _CONSTANT),
)


def locations_change_nothing(frontend: list[str], texts: Iterable[bytes]) -> bool:
    """`frontend` is the -cc1 command, and `texts` are the files that it reads."""
    major = os.path.basename(frontend[frontend.index("-resource-dir") + 1]).partition(".")[0]  # noqa: PTH119
    if major.isdecimal() and int(major) >= _IGNORES_LOCATIONS:
        return True
    if any(word.startswith("-debug-info-kind=") for word in frontend):  # Plain clang tracks them too.
        return True
    if any(map(_OLD_STANDARD.fullmatch, frontend)):
        return False
    return frontend[-2] == "c++" or not any(re.search(x, text) for text in texts for x in _ENDLESS)
