"""Make each generated function tell the driver that it ran, since a search stores nothing to show it.

A function sets `path_mark` to -1 when it is entered, unless a fast path has run, and to its own number on its
fast path.
"""

import re

DEFINITION = 'int path_mark __attribute__((visibility("protected")));\n'
_DECLARATION = b'extern int path_mark __asm__("path_mark");'
_HEADER = re.compile(rb"static int neurovec_\w+_[0-9a-f]{8}(?:_block|_rest|_tiled)?\(.*?\) \{")
_LABEL = re.compile(r"\w*neurovec_\w+_(\d+)_[0-9a-f]{8}\w*:")
_ENTERED = ["\tcmpl\t$1, path_mark(%rip)", "\tsbbl\t$0, path_mark(%rip)"]
"""It takes one from zero, and nothing from any other mark."""


def in_source(text: bytes, number: int) -> bytes:
    """For a replacement that the rewriter makes. Any but a function's is left as it is."""
    if not _HEADER.search(text):
        return text
    # A search's first few iterations run inline, and without vectors, so they don't count.
    text, *head = text.partition(b"__attribute__((always_inline")
    text = _HEADER.sub(rb"\g<0> %s if (!path_mark) path_mark = -1;" % _DECLARATION, text)
    return re.sub(rb"\breturn ([1-9]\d*);", rb"return path_mark = %d, \1;" % number, text) + b"".join(head)


def in_assembly(text: str) -> str:
    """For the wrapper's output. The number is the nest's line, and is set at the barrier after the guard."""
    lines, number = [], None
    for line in text.splitlines():
        lines.append(line)
        if label := _LABEL.match(line):
            number = label[1]
            lines += _ENTERED
        elif line.startswith(".Lfunc_end"):
            number = None
        elif number and line.strip() == "#APP":
            lines.append(f"\tmovl\t${number}, path_mark(%rip)")
    return "\n".join([*lines, ""])
