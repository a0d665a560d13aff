"""Find the loops that hold a floating-point multiply-add, in the IR that clang hands to LLVM.

Clang forms one from the instructions that it has just emitted, so the source's shape doesn't settle it.
"""

import os
import re
from collections.abc import Iterator, Mapping

UNOPTIMIZED_IR = (
    *("-w", "-Qunused-arguments", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"),
    *("-gline-tables-only", "-gcolumn-info", "-fno-discard-value-names"),
)

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_FUNCTION = re.compile(rf"^define [^@\n]*(@{_NAME}).*\{{\n((?:.*\n)*?)\}}$", re.MULTILINE)
_VARIABLE_OR_ALIAS = re.compile(rf"^(@{_NAME}) = (.*)", re.MULTILINE)
_GLOBAL = re.compile(f"@{_NAME}")
_LOCAL = re.compile(f"%{_NAME}")
_LABEL = re.compile(f"^({_NAME}):", re.MULTILINE)
_SUCCESSOR = re.compile(f"label %({_NAME})")
_LATCH = re.compile(r"!llvm\.loop (!\d+)")
_NODE = re.compile(r"^(!\d+) = (.*)", re.MULTILINE)
_LOOP_START = re.compile(r"distinct !\{!\d+, (!\d+)")
_LOCATION = re.compile(r"!DILocation\(line: (\d+), column: (\d+), scope: (!\d+)")
_SCOPE_FILE = re.compile(r"\bfile: (!\d+)")
_FILE_NAME = re.compile(r'!DIFile\(filename: "([^"]*)"')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")
_FUSED = re.compile(r"@llvm\.(?:experimental\.constrained\.)?fmuladd\.")
_ARITHMETIC = re.compile(
    rf"^ +(%{_NAME}) = (?:.*@llvm\.experimental\.constrained\.)?(fmul|fneg|fadd|fsub)\b(.*)", re.MULTILINE
)
_INDIRECT_CALL = re.compile(rf"\b(?:call|invoke) [^@\n]*%{_NAME}\(")


def loops_with_multiply_adds(module: str) -> dict[tuple[str, int, int], bool]:
    """Tell whether each loop has a multiply-add, by the file, line and column of its keyword.

    What it calls counts, and so does every instantiation. A loop that can't be placed is left out.
    """
    functions: dict[str, str] = dict(_FUNCTION.findall(module))
    definitions = dict(_VARIABLE_OR_ALIAS.findall(module)) | functions
    nodes, harmless = dict(_NODE.findall(module)), set[str]()
    found: dict[tuple[str, int, int], bool] = {}
    for body in functions.values():
        for loop, code in _loops(body):
            if place := _place(loop, nodes):
                found[place] = found.get(place) or not code or _reaches_one(code, definitions, harmless)
    return found


def _reaches_one(code: str, definitions: Mapping[str, str], harmless: set[str]) -> bool:
    """Tell whether the code, or a function that it mentions, has a multiply-add.

    `harmless` gathers the names that lead to none.
    """
    pending, seen = [code], set[str]()
    while pending:
        text = pending.pop()
        if _FUSED.search(text) or _adds_to_a_product(text) or _INDIRECT_CALL.search(text):
            return True
        named = {name for name in _GLOBAL.findall(text) if name in definitions} - seen - harmless
        seen |= named
        pending += [definitions[name] for name in named]
    harmless |= seen
    return False


def _adds_to_a_product(code: str) -> bool:
    """Find a sum with a product, which another clang or another -ffp-contract may fuse."""
    products: set[str] = set()
    for result, operation, operands in _ARITHMETIC.findall(code):
        uses_product = not products.isdisjoint(_LOCAL.findall(operands))
        if operation == "fmul" or (operation == "fneg" and uses_product):
            products.add(result)
        elif uses_product:
            return True
    return False


def _loops(body: str) -> Iterator[tuple[str, str]]:
    """Give each loop's metadata node and the text of its blocks, which is empty if it is no natural loop."""
    if not _LATCH.search(body):
        return
    _, *parts = _LABEL.split(body)
    blocks = dict(zip(parts[::2], parts[1::2], strict=True))
    position = {name: number for number, name in enumerate(blocks)}
    predecessors: dict[str, list[str]] = {}
    for name, text in blocks.items():
        for successor in _SUCCESSOR.findall(text):
            predecessors.setdefault(successor, []).append(name)
    for latch, text in blocks.items():
        if loop := _LATCH.search(text):
            members: set[str] = set()
            for header in _SUCCESSOR.findall(text):
                # Not every back edge is marked: one that leaves a scope with a cleanup may not be.
                for source in predecessors[header]:
                    members |= _natural_loop(header, source, predecessors, parts[0])
            in_order = sorted(members, key=position.__getitem__) if latch in members else []
            yield loop[1], "".join(blocks[name] for name in in_order)


def _natural_loop(header: str, source: str, predecessors: Mapping[str, list[str]], entry: str) -> set[str]:
    """Give the blocks of the loop whose back edge runs from `source` to `header`, or none."""
    members, pending = {header}, [source]
    while pending:
        if (block := pending.pop()) == entry:
            return set()
        if block not in members:
            members.add(block)
            pending += predecessors.get(block, ())
    return members


def _place(loop: str, nodes: Mapping[str, str]) -> tuple[str, int, int] | None:
    start = _LOOP_START.match(nodes[loop])
    location = start and _LOCATION.search(nodes[start[1]])
    file = location and _SCOPE_FILE.search(nodes[location[3]])
    name = file and _FILE_NAME.search(nodes[file[1]])
    if not (location and name):
        return None
    spelling = _ESCAPE.sub(lambda x: x[1] if x[1] == b"\\" else bytes([int(x[1], 16)]), name[1].encode())
    return os.fsdecode(spelling), int(location[1]), int(location[2])
