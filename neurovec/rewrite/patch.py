"""A change that adds or removes copies of nests, shown as a patch."""

import difflib
import io
import os
from dataclasses import dataclass

from neurovec.annotate.report import Change
from neurovec.errors import shown


@dataclass(frozen=True)
class Patch(Change):
    """A change to more than a file's hints."""

    def diff(self) -> bytes:
        name = os.fsencode(shown(self.path)) + b"\t"
        old, new = (io.BytesIO(text).readlines() for text in (self.old, self.new))
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, name, name)
        return b"".join(x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)
