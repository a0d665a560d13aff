"""Tell the user what was assumed or left out of the build's flags."""

from collections.abc import Iterator, Sequence

from neurovec.errors import MissingHeaderError, SourceError
from neurovec.toolchain.target import Target


def build_notes(
    targets: Sequence[Target], errors: Sequence[SourceError], assumed_o3: bool, unlisted: int
) -> Iterator[str]:
    if assumed_o3:
        yield "no optimization level was given, so -O3 is assumed; pass flags with -p or after --"
    if any(isinstance(error, MissingHeaderError) for error in errors):
        yield (
            "some headers weren't found; name their folders as in `-- -Iinclude`, or give a compile database"
            " with -p, from `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`, Meson or `bear -- make`"
        )
    if unlisted:
        yield f"the compile database doesn't list {unlisted} of the sources, so they are skipped"
    if unknown := sorted({flag for target in targets for flag in target.unknown_flags}):
        yield f"clang doesn't know these flags, so they are left out: {' '.join(unknown)}"
