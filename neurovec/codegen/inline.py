"""The replacements that put a rewritten nest into one compile, with every line of the source in its place."""

import codecs
import itertools
import os
import re
import zlib
from collections.abc import Sequence

from neurovec.analysis.guard import Guard
from neurovec.analysis.region import Region
from neurovec.codegen.call import write_test
from neurovec.codegen.function import helper, helpers, write_function
from neurovec.edit.lines import unseen_before
from neurovec.edit.replacement import Replacement, insertion
from neurovec.frontend.nest import Site

FUNCTION_PREFIX = "neurovec_"
_PREFIX = "__neurovec_"
_OPERATORS = ("and", "and_eq", "bitand", "bitor", "compl", "not", "not_eq", "or", "or_eq", "xor", "xor_eq")
"""C++ allows no macro of these names, but an instantiation's name may hold one, in the path of a lambda."""


def function_name(site: Site, taken: set[str]) -> str:
    """A profiler shows it, so it names the user's function and line. No build folder goes into it.

    It is added to `taken`, since two headers of one name may have the same nest with other constants.
    """
    stem = re.sub(r"\W+", "_", site.function, flags=re.ASCII)
    place = os.fsencode(f"{site.path.name} {site.offset} {site.fingerprint} {site.instantiation}")
    names = (f"{FUNCTION_PREFIX}{stem}_{site.line}_{zlib.crc32(place, x):08x}" for x in itertools.count())
    taken.add(name := next(x for x in names if x not in taken))
    return name


def before_the_nest(
    name: str, region: Region, guard: Guard, text: bytes, offset: int, instantiations: Sequence[str] = ()
) -> Replacement:
    """The source's own nest becomes the `else` of a call. It may serve only some `instantiations`."""
    test = write_test(name, region, guard)
    if instantiations:  # The others needn't even compile it.
        is_one = " || ".join(f"!__builtin_strcmp(__PRETTY_FUNCTION__, {x})" for x in instantiations)
        choice = f"if constexpr ({is_one}) neurovec_ran = {test};"
        test = f"__extension__({{ bool neurovec_ran = false; {choice} neurovec_ran; }})"
    test = f"if ({test}) {{}} else"
    return unseen_before(
        text, offset, [line.encode() for line in _shielded(f"#line {region.root.line}", test)]
    )


def at_the_top(
    name: str, region: Region, guard: Guard, file_name: str, source_name: str, source: bytes
) -> list[Replacement]:
    """The function, at the start of the source, where no pragma of the user's reaches it."""
    texts = list(map(helper, helpers(region)))
    lines, current = [f"#line {region.root.line} {_quoted(file_name)}"], None
    for line in write_function(name, region, guard, _PREFIX):
        if line.text.startswith("#pragma"):
            lines.append(f'_Pragma("{line.text.removeprefix("#pragma ")}")')
        elif line.text.startswith("#"):
            lines.append(f"\n{line.text}\n")
            current = None
            continue
        else:
            lines.append(line.text)
        is_new = line.source_line != current and not lines[-2].startswith("\n#if")
        lines[-1] = (f"\n#line {line.source_line}\n" if is_new else " ") + lines[-1]
        current = line.source_line
    texts.append("".join(lines))
    start = len(codecs.BOM_UTF8) * source.startswith(codecs.BOM_UTF8)
    back = f"#line 1 {_quoted(source_name)}\n"

    def once(own_name: str, text: str) -> bytes:
        """A source may include itself, to repeat some text with other macros."""
        mark = f"__{own_name}_is_defined"
        return os.fsencode(
            "\n".join([f"#ifndef {mark}", *_shielded(f"#define {mark}", text), "#endif", back])
        )

    return [insertion(start, once(*x)) for x in zip([*helpers(region), name], texts, strict=True)]


def _shielded(*lines: str) -> list[str]:
    """No macro changes these lines, and they draw no warning. Any word can be a macro, even `double`."""
    code = re.sub(r"(?m)^#.*|/\*[\s\S]*?\*/", "", "\n".join(lines))
    words = sorted(
        set(re.findall(r"(?<![\w$.])(?!__neurovec_|__ATOMIC_|_Pragma|defined\b)(?:[^\W\d]|\$)[\w$]*", code))
    )
    words = [word for word in words if word not in _OPERATORS]
    return [
        "#pragma clang diagnostic push",
        '#pragma clang diagnostic ignored "-Weverything"',
        *(line for word in words for line in (f'#pragma push_macro("{word}")', f"#undef {word}")),
        *lines,
        *(f'#pragma pop_macro("{word}")' for word in words),
        "#pragma clang diagnostic pop",
    ]


def _quoted(name: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(name)) + '"'
