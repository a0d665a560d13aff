"""Read the functions, blocks and debug locations of a module from LLVM's text."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

NAME = r'(?:"[^"]*"|[-\w.$]+)'
GLOBAL = re.compile(f"@{NAME}")
LOCAL = re.compile(f"%{NAME}")

_FUNCTION = re.compile(rf"\n(define [^@\n]*(@{NAME}).*)\{{\n((?:[^}}\n].*\n|\n)*+)\}}$", re.MULTILINE)
_VARIABLE_OR_ALIAS = re.compile(rf"\n(@{NAME}) = (.*)")
_ATTRIBUTES = re.compile(r"\nattributes (#\d+) = \{(.*)")
_LABEL = re.compile(f"^({NAME}):", re.MULTILINE)
_SUCCESSOR = re.compile(f"label %({NAME})")
_NODE = re.compile(r"\n(!\d+) = (.*)")
_FIELD = re.compile(r"\b(line|column|scope|file|inlinedAt): (!?\d+)")
_DEBUG = re.compile(r"!dbg (!\d+)")
_FILE_NAME = re.compile(r'!DIFile\(filename: "([^"]*)"')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")

SourceFunction = tuple[str, int]
"""A function's file and first line, which all its copies and instantiations share."""


class Frame(NamedTuple):
    """A place in the source. An inlined instruction has one for each call that led to it."""

    file: str
    line: int
    column: int
    function: SourceFunction


class Function(NamedTuple):
    header: str
    body: str

    def blocks(self) -> dict[str, str]:
        """By label, the entry first. It may have none."""
        entry, *parts = _LABEL.split(self.body)
        return ({"": entry} if entry else {}) | dict(zip(parts[::2], parts[1::2], strict=True))


def successors(block: str) -> list[str]:
    return _SUCCESSOR.findall(block)


def reached(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    """The starts, and all that the edges lead to from them."""
    found, pending = set[str](), list(starts)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found


def loop_blocks(header: str, latch: str, predecessors: Mapping[str, Iterable[str]]) -> set[str]:
    return reached([latch], {**predecessors, header: ()}) | {header}


class Module:
    def __init__(self, text: str) -> None:
        text = f"\n{text}"  # A pattern that starts with a literal is found several times as fast.
        self.functions = {name: Function(header, body) for header, name, body in _FUNCTION.findall(text)}
        self.variables: dict[str, str] = dict(_VARIABLE_OR_ALIAS.findall(text))
        self.nodes: dict[str, str] = dict(_NODE.findall(text))
        self._attributes: dict[str, str] = dict(_ATTRIBUTES.findall(text))
        self.frames = functools.cache(self._frames)
        self._place = functools.cache(lambda scope: (self._file(scope), self._subprogram(scope)))
        self._name = functools.cache(self._read_name)

    def attributes(self, function: Function) -> list[str]:
        """Its linkage is among them."""
        groups = (self._attributes[group] for group in re.findall(r" (#\d+)", function.header))
        return " ".join([function.header.partition("@")[0], *groups]).split()

    def source_function(self, function: Function) -> SourceFunction | None:
        return self._subprogram(node[1]) if (node := _DEBUG.search(function.header)) else None

    def frames_in(self, code: str) -> Iterator[Frame]:
        """Those of every instruction in the text."""
        for node in dict.fromkeys(_DEBUG.findall(code)):
            yield from self.frames(node)

    def _frames(self, node: str) -> tuple[Frame, ...]:
        if "!DILocation(" not in self.nodes[node]:
            return ()
        fields = self._fields(node)
        place = int(fields.get("line", 0)), int(fields.get("column", 0))
        file, function = self._place(fields["scope"])
        frame = Frame(file, *place, function)
        return frame, *(self.frames(fields["inlinedAt"]) if "inlinedAt" in fields else ())

    def _subprogram(self, scope: str) -> SourceFunction:
        while "!DISubprogram(" not in self.nodes[scope]:
            scope = self._fields(scope)["scope"]
        return self._file(scope), int(self._fields(scope).get("line", 0))

    def _file(self, scope: str) -> str:
        return self._name(self._fields(scope).get("file", ""))

    def _read_name(self, file: str) -> str:
        name = _FILE_NAME.search(self.nodes.get(file, ""))
        spelling = name[1].encode("latin-1") if name else b""
        return os.fsdecode(_ESCAPE.sub(lambda x: x[1] if x[1] == b"\\" else bytes([int(x[1], 16)]), spelling))

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self.nodes[node]))
