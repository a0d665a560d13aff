"""Check that a libclang of another version has read the code that the user's clang compiles."""

import re
import tempfile
from pathlib import Path
from typing import Any

from neurovec.errors import UnreadableError
from neurovec.frontend import kinds, libclang
from neurovec.frontend.directives import ALTERNATIVES, OPENING, read_text
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import compile_unit
from neurovec.toolchain.target import Target

_ASKS_THE_COMPILER = re.compile(rb"__has_(?!include)|__is_identifier|__cpp_|__FLT16|__BITINT|202[1-3]\d\d")
"""libclang is told the version's own number, but not its features or its date for a draft standard."""
_MARK = re.compile(r"neurovec_(\d+)_(\d+)_is_taken")
_IDLE = ("pragma", "error", "warning", "endif", *OPENING, *ALTERNATIVES)


def check_same_branches(clang: Clang, unit: Unit, target: Target, tree: Any) -> None:
    """Raises UnreadableError if the two differ on an `#if` in the project's files. It takes a parse."""
    own = (x for x in libclang.included_files(tree) if not libclang.is_system_file(tree, x))
    texts = {libclang.file_name(x): libclang.file_contents(tree, x) for x in own}
    if not any(map(_ASKS_THE_COMPILER.search, texts.values())):
        return
    marked = {name: _marked(text, number) for number, (name, text) in enumerate(texts.items())}
    marked = {name: text for name, text in marked.items() if text != texts[name]}
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        macros = Path(scratch, "macros")
        compile_unit(clang, unit, marked, ["-E", "-dM", "-w", "-o", str(macros)], Path(scratch))
        compiled = _MARK.findall(macros.read_text("latin-1"))
    by_path = {libclang.resolve(unit.directory, name): text for name, text in marked.items()}
    parsed = libclang.parse(clang, unit, target, by_path, records_macros=True)
    defined = (x for x in libclang.children(parsed.cursor) if libclang.kind(x) == kinds.MACRO_DEFINITION)
    read = _MARK.findall(" ".join(x.spelling for x in defined))
    if differing := sorted(set(compiled) ^ set(read)):
        name, offset = [*texts][int(differing[0][0])], int(differing[0][1])
        cause = (
            f"clang {clang.major} and the libclang that stands in for its own differ on an #if that ends here"
        )
        raise UnreadableError(unit.directory / name, texts[name].count(b"\n", 0, offset) + 1, cause)


def _marked(content: bytes, number: int) -> bytes:
    """With a `#define` at the end of each branch that has code, or changes a macro.

    A pragma of the project's could silence a `#warning`.
    """
    directives, ends, parts, start = read_text(content).directives, [], [], 0
    for first, opening in enumerate(directives):
        if opening.name in OPENING + ALTERNATIVES and (end := opening.following):
            inside = directives[first + 1 : directives.index(end, first)]
            is_idle = all(x.name in _IDLE for x in inside)
            ends += [end.offset] * (end.position > opening.position or not is_idle)
    for offset in sorted(ends):
        parts += [content[start:offset], b"#define neurovec_%d_%d_is_taken\n" % (number, offset)]
        start = offset
    return b"".join([*parts, content[start:]])
