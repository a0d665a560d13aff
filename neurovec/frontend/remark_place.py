"""Where LLVM's remarks say that a loop is."""

import os
from pathlib import Path
from typing import Any

from neurovec.frontend.libclang import file_name, presumed_line
from neurovec.refusal import Reason, RefusedError


def remark_place(location: Any) -> tuple[str, int, int]:
    """Refuses a loop that they put elsewhere, as in a callee after `#line`. It would pass for scalar."""
    name, (presumed, line) = file_name(location.file), presumed_line(location)
    if (Path(presumed).name, line) != (Path(name).name, location.line):
        raise RefusedError(Reason.AFTER_LINE_DIRECTIVE())
    if "\ufffd" in os.fsencode(name).decode(errors="replace"):
        raise RefusedError(Reason.PATH_NOT_UTF8())
    return name, line, location.column
