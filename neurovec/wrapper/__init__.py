"""`neurovec-cc`: a compiler in place of clang.

A cache hit and stepping aside are on the clock of every build. The modules on those paths import only what
Python has loaded by the time that it starts: no pathlib, typing, dataclasses, json or subprocess.
"""

ANNOTATED = b"/* neurovec "
"""What marks a file that `annotate` or `rewrite` has written to."""


class StepAside(Exception):
    """Plain clang does this compile. The message is one of `reasons`, which `neurovec stats` counts."""

    is_annotated = False
    """Whether the compile is known to read stored hints or copies, which must then be switched off."""
