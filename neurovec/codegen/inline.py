"""The replacements that put a rewritten nest into one compile, with every line of the source in its place."""

import codecs
import os

from neurovec.analysis.guard import Guard
from neurovec.analysis.region import Region
from neurovec.codegen.call import write_test
from neurovec.codegen.function import rows_helper, write_function
from neurovec.edit.lines import unseen_before
from neurovec.edit.replacement import Replacement, insertion
from neurovec.frontend.tree import Variable

_PREFIX = "__neurovec_"


def before_the_nest(name: str, region: Region, guard: Guard, text: bytes, offset: int) -> Replacement:
    """The source's own nest becomes the `else` of a call."""
    values = [*region.entry_tests, *region.symbols.values(), *region.inputs.values()]
    values += [array.address for array in region.arrays.values()]
    variables = (node.value for value in values for node in value.walk() if isinstance(node.value, Variable))
    # A name may be a macro as well, which has been expanded once already.
    names = sorted({variable.name.rpartition(":")[2] for variable in variables} - {"this"})
    lines = [line for x in names for line in (f'#pragma push_macro("{x}")', f"#undef {x}")]
    lines += [f"#line {region.root.line}", f"if ({write_test(name, region, guard)}) {{}} else"]
    lines += [f'#pragma pop_macro("{name}")' for name in names]
    return unseen_before(text, offset, [line.encode() for line in lines])


def at_the_top(
    name: str, region: Region, guard: Guard, file_name: str, source_name: str, source: bytes
) -> list[Replacement]:
    """The function, at the start of the source, where no macro or pragma of the user's reaches it."""
    texts = [rows_helper()] * any(footprint.rows for footprint in guard.footprints.values())
    lines, current = [f"#line {region.root.line} {_quoted(file_name)}"], None
    for line in write_function(name, region, guard, _PREFIX):
        if line.text.startswith("#"):
            lines.append(f'_Pragma("{line.text.removeprefix("#pragma ")}")')
        else:
            lines.append(line.text)
        lines[-1] = (" " if line.source_line == current else f"\n#line {line.source_line}\n") + lines[-1]
        current = line.source_line
    texts.append("".join(lines))
    start = len(codecs.BOM_UTF8) * source.startswith(codecs.BOM_UTF8)
    return [insertion(start, os.fsencode(f"{text}\n#line 1 {_quoted(source_name)}\n")) for text in texts]


def _quoted(name: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(name)) + '"'
