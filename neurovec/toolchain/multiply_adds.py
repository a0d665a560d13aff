"""Find the loops that hold a floating-point multiply-add, in the IR that clang hands to LLVM.

Clang forms one from the instructions that it has just emitted, so the source's shape doesn't settle it.
"""

import re
from collections.abc import Iterator, Mapping

from neurovec.toolchain.ir_module import GLOBAL, LOCAL, NAME, Function, Module, successors

UNOPTIMIZED_IR = (
    *("-w", "-Qunused-arguments", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"),
    *("-gline-tables-only", "-gcolumn-info", "-fno-discard-value-names"),
)

_LATCH = re.compile(r"!llvm\.loop (!\d+)")
_LOOP_START = re.compile(r"distinct !\{!\d+, (!\d+)")
_FUSED = re.compile(r"@llvm\.(?:experimental\.constrained\.)?fmuladd\.")
_ARITHMETIC = re.compile(
    rf"^ +(%{NAME}) = (?:.*@llvm\.experimental\.constrained\.)?(fmul|fneg|fadd|fsub)\b(.*)", re.MULTILINE
)
_INDIRECT_CALL = re.compile(rf"\b(?:call|invoke) [^@\n]*%{NAME}\(")


def loops_with_multiply_adds(text: str) -> dict[tuple[str, int, int], bool]:
    """Tell whether each loop has a multiply-add, by the file, line and column of its keyword.

    What it calls counts, and so does every instantiation. A loop that can't be placed is left out.
    """
    module, harmless = Module(text), set[str]()
    definitions = module.variables | {name: function.body for name, function in module.functions.items()}
    found: dict[tuple[str, int, int], bool] = {}
    for function in module.functions.values():
        for loop, code in _loops(function):
            if place := _place(loop, module):
                found[place] = found.get(place) or not code or _reaches_one(code, definitions, harmless)
    return found


def _reaches_one(code: str, definitions: Mapping[str, str], harmless: set[str]) -> bool:
    """Tell whether the code, or a function that it mentions, has a multiply-add.

    `harmless` gathers the names that lead to none.
    """
    pending, seen = [code], set[str]()
    while pending:
        text = pending.pop()
        if _FUSED.search(text) or _adds_to_a_product(text) or calls_a_pointer(text):
            return True
        named = {name for name in GLOBAL.findall(text) if name in definitions} - seen - harmless
        seen |= named
        pending += [definitions[name] for name in named]
    harmless |= seen
    return False


def calls_a_pointer(code: str) -> bool:
    return bool(_INDIRECT_CALL.search(code))


def _adds_to_a_product(code: str) -> bool:
    """Find a sum with a product, which another clang or another -ffp-contract may fuse."""
    products: set[str] = set()
    for result, operation, operands in _ARITHMETIC.findall(code):
        uses_product = not products.isdisjoint(LOCAL.findall(operands))
        if operation == "fmul" or (operation == "fneg" and uses_product):
            products.add(result)
        elif uses_product:
            return True
    return False


def _loops(function: Function) -> Iterator[tuple[str, str]]:
    """Give each loop's metadata node and the text of its blocks, which is empty if it is no natural loop."""
    blocks = function.blocks() if _LATCH.search(function.body) else {}
    position = {name: number for number, name in enumerate(blocks)}
    predecessors: dict[str, list[str]] = {}
    for name, text in blocks.items():
        for successor in successors(text):
            predecessors.setdefault(successor, []).append(name)
    for latch, text in blocks.items():
        if loop := _LATCH.search(text):
            members: set[str] = set()
            for header in successors(text):
                # Not every back edge is marked: one that leaves a scope with a cleanup may not be.
                for source in predecessors[header]:
                    members |= _natural_loop(header, source, predecessors, next(iter(blocks)))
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


def _place(loop: str, module: Module) -> tuple[str, int, int] | None:
    start = _LOOP_START.match(module.nodes[loop])
    frames = module.frames(start[1]) if start else ()
    return frames[0][:3] if frames and frames[0].file else None
