"""Find what keeps a loop scalar, from its optimized IR.

LLVM's reasons name symptoms: a pointer that is reloaded shows as a carried value, and a call under an `if` as
a branch. The IR shows the cause. Only advice rests on this.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from neurovec.explain.causes import Cause, Kind
from neurovec.toolchain import remark_words
from neurovec.toolchain.ir_module import GLOBAL, LOCAL, NAME, reached, successors
from neurovec.toolchain.remarks import Copy

_INSTRUCTION = re.compile(rf"^  (?:(%{NAME}) = )?(?:\w*tail )?(\w+)(.*(?:\n(?:   |  \]).*)*)", re.MULTILINE)
_ADDRESS = re.compile(rf"([%@]{NAME})[^%@]*, align")
_CALLEE = re.compile(rf"([%@]{NAME})\(")
_WITH_AN_INSTRUCTION = re.compile(r"sqrt[f]?|l?lrint[f]?")
_MATHS = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|exp(2|10|m1)?|log(2|10|1p|b)?|pow|cbrt|hypot|erfc?|[lt]gamma|fmod|remainder"
    r"|ldexp|l?lround)[fl]?"
)
_CASTS = {"sext", "zext", "trunc", "fpext", "fptrunc", "bitcast", "freeze"}
_STEPS = {"phi", "add", "sub", "getelementptr", "or", "and"} | _CASTS
_CHOICES = {"phi", "select"} | _CASTS
_EXTREMES = {"llvm.smax", "llvm.smin", "llvm.umax", "llvm.umin", "llvm.maxnum", "llvm.minnum"}
_SUMS = ({"add", "sub"}, {"mul"}, {"and"}, {"or"}, {"xor"})
_FP_SUMS = ({"fadd", "fsub", "llvm.fmuladd"}, {"fmul"})
_ROOTS = (Kind.CALL, Kind.VOLATILE, Kind.CHASE)
"""Whatever else is found follows from one of these."""
_UNORDERED = re.compile(r" (volatile|atomic) ")
_MOST_NAMES = 6


class _Instruction(NamedTuple):
    name: str
    opcode: str
    """An intrinsic has its name here."""
    operands: tuple[str, ...]
    """Those that the loop computes."""
    text: str
    address: str = ""
    is_exit: bool = False


def causes(copy: Copy, blocks: Mapping[str, str], spelling: Callable[[str], str]) -> list[Cause]:
    """Of a scalar copy with these blocks, if they are known. `spelling` gives an instruction's source."""
    if not copy.refusal:
        # clang 23 says of an exit that it can't vectorize only that there is no gain.
        if not copy.tags and any(kind is Kind.EXIT for kind, _ in _Loop(blocks).obstacles(())):
            return [Cause(Kind.EXIT)]
        is_checked = remark_words.MANY_CHECKS in copy.tags
        return [Cause(Kind.ORDER if copy.needs_fp_reorder else Kind.CHECKS if is_checked else Kind.NO_GAIN)]
    loop, found = _Loop(blocks), dict[Kind, dict[str, None]]()
    for kind, instruction in loop.obstacles(copy.tags):
        found.setdefault(kind, {})[_name(kind, instruction, spelling)] = None
    if Kind.SCATTER in found:
        found.pop(Kind.GATHER, None)
    elif not copy.tags.isdisjoint(remark_words.DEPENDENCE):
        found[Kind.DEPENDENCE] = {}
    if len(found) > 1:  # LLVM minds it only in a loop that has nothing else against it.
        found.pop(Kind.CONDITIONAL_LOAD, None)
    if root := next((kind for kind in _ROOTS if kind in found), None):
        found = {root: found[root]}
    own = [Cause(kind, tuple(filter(None, found[kind]))[:_MOST_NAMES]) for kind in Kind if kind in found]
    if not found.keys() - {Kind.ORDER}:  # A sum alone is no reason for LLVM to refuse.
        own.insert(0, Cause(Kind.OTHER, words=copy.refusal))
    return own


def _name(kind: Kind, instruction: _Instruction, spelling: Callable[[str], str]) -> str:
    if kind in (Kind.CALL, Kind.MATHS, Kind.ERRNO):
        callee = _callee(instruction.text)
        return (
            callee if callee.isidentifier() and callee[0] != "_" else spelling(instruction.text).rstrip("(")
        )
    name = spelling(instruction.text) if kind in (Kind.RELOAD, Kind.CONDITIONAL_LOAD) else ""
    return "" if name.endswith("(") else name  # A function that was inlined is no name for what it loads.


def _callee(text: str) -> str:
    """Nothing for a call through a pointer."""
    return match[1][1:] if (match := _CALLEE.search(text)) and GLOBAL.fullmatch(match[1]) else ""


def _may_reach(store: _Instruction, load: _Instruction) -> bool:
    """By their types, unless the build has no strict aliasing."""
    stored, loaded = (access.text.split()[0].removesuffix(",") for access in (store, load))
    is_typed = all("!tbaa" in access.text for access in (store, load))
    return not is_typed or stored == loaded or "i8" in (stored, loaded)


def _instructions(blocks: Mapping[str, str]) -> Iterator[_Instruction]:
    parsed = [parts for text in blocks.values() for parts in _INSTRUCTION.findall(text)]
    own = {name for name, _, _ in parsed}
    for number, (name, opcode, text) in enumerate(parsed):
        if opcode in ("call", "invoke"):
            callee = _callee(text)
            opcode = ".".join(callee.split(".")[:2]) if callee.startswith("llvm.") else "call"
            opcode = "call" if opcode.startswith("llvm.mem") else opcode
        address = _ADDRESS.search(text) if opcode in ("load", "store") else None
        yield _Instruction(
            name or str(number),
            opcode,
            tuple(operand for operand in LOCAL.findall(text) if operand in own),
            text,
            address[1] if address else "",
            opcode in ("br", "switch") and any(target not in blocks for target in successors(text)),
        )


class _Loop:
    def __init__(self, blocks: Mapping[str, str]) -> None:
        self._all = {instruction.name: instruction for instruction in _instructions(blocks)}
        self._stores = self._with("store")
        self._link()
        self._moving = self._varying()
        # What is loaded and stored at one fixed address is carried as a phi's value is.
        self._fixed_stores = [store for store in self._stores if store.address not in self._moving]
        for load in self._with("load"):
            if own := [store for store in self._fixed_stores if store.address == load.address]:
                stored = tuple(x for store in own for x in store.operands if x != store.address)
                self._all[load.name] = load._replace(opcode="phi", operands=stored)
        self._link()
        self._moving = self._varying()

    def obstacles(self, tags: Collection[str]) -> Iterator[tuple[Kind, _Instruction]]:
        for call in self._with("call"):
            callee = _callee(call.text)
            if _WITH_AN_INSTRUCTION.fullmatch(callee):
                yield Kind.ERRNO, call
            elif _MATHS.fullmatch(callee):  # Without errno, LLVM would move an invariant call out.
                yield Kind.ERRNO if self._moving.isdisjoint(call.operands) else Kind.MATHS, call
            else:
                yield Kind.CALL, call
        for access in self._all.values():
            if access.opcode in ("atomicrmw", "cmpxchg") or _UNORDERED.match(access.text):
                yield Kind.VOLATILE, access
        yield from self._carried(is_refused=any(tag in tags for tag in remark_words.CARRIED))
        loads = self._with("load")
        data = {load.name for load in loads if load.name in self._moving}
        exits = [instruction for instruction in self._all.values() if instruction.is_exit]
        yield from ((Kind.EXIT, x) for x in exits if not data.isdisjoint(self._sources([x.name])))
        yield from (
            (Kind.SCATTER, x) for x in self._stores if not data.isdisjoint(self._sources([x.address]))
        )
        # LLVM checks a reloaded factor against the stores by itself, but not a bound or a pointer.
        steering = self._sources([*(x.address for x in (*loads, *self._stores)), *(x.name for x in exits)])
        reloads = [load for load in loads if load.name not in data]
        needed = [load for load in reloads if load.name in steering]
        if any(_may_reach(store, load) for store in self._stores for load in needed):
            yield from ((Kind.RELOAD, load) for load in (*needed, *reloads))
        elif needed and not self._with("call"):  # A call that may set errno keeps loads in the loop too.
            yield from ((Kind.CONDITIONAL_LOAD, load) for load in needed)
        elif any(tag in tags for tag in remark_words.UNKNOWN_RANGE):
            yield from ((Kind.GATHER, x) for x in loads if not data.isdisjoint(self._sources([x.address])))
        yield from ((Kind.FIXED_STORE, x) for x in self._fixed_stores)

    def _carried(self, is_refused: bool) -> Iterator[tuple[Kind, _Instruction]]:
        """LLVM knows more kinds of counters and sums than this does, so it has a say."""
        found = [(kind, self._all[min(cycle)]) for cycle in self._cycles() if (kind := self._kind_of(cycle))]
        is_refused |= bool(self._fixed_stores)
        return (pair for pair in found if is_refused or pair[0] is Kind.ORDER)

    def _kind_of(self, cycle: frozenset[str]) -> Kind | None:
        members = [self._all[name] for name in cycle]
        opcodes = {member.opcode for member in members}
        others = {operand for member in members for operand in member.operands} - cycle
        if opcodes <= _STEPS and self._moving.isdisjoint(others) and not self._is_conditional(members):
            return None
        if opcodes <= _CHOICES:  # The position of an extreme, or the last value that met a condition.
            return None
        users = (self._all[user] for name in cycle for user in self._users[name] if user not in cycle)
        is_hidden = all(user.opcode in ("select", "br") or user in self._fixed_stores for user in users)
        comparing = {"icmp", "fcmp"} | _EXTREMES
        if opcodes & comparing and opcodes <= _CHOICES | comparing | {"load", "getelementptr"}:
            is_plain = opcodes <= _CHOICES | _EXTREMES and is_hidden
            return None if is_plain else Kind.EXTREME
        if "load" in opcodes:
            return Kind.CHASE
        if is_hidden and any(opcodes <= _CHOICES | own for own in _SUMS):
            return None
        if (
            is_hidden
            and any(opcodes <= _CHOICES | own for own in _FP_SUMS)
            and self._only_adds(members, cycle)
        ):
            is_relaxed = all(
                re.search(r" (fast|reassoc) ", x.text) for x in members if x.opcode not in _CHOICES
            )
            return None if is_relaxed else Kind.ORDER
        return Kind.RECURRENCE

    def _is_conditional(self, members: Iterable[_Instruction]) -> bool:
        """Whether a counter's step is under an `if`, which takes a second phi."""
        return any(member.opcode == "phi" and len(set(member.operands)) > 1 for member in members)

    def _only_adds(self, members: Iterable[_Instruction], cycle: Collection[str]) -> bool:
        """Whether the carried value is no factor of a multiply-add."""
        products = (x.text.partition("(")[2].split(",")[:2] for x in members if x.opcode == "llvm.fmuladd")
        return not any(name in cycle for factors in products for name in LOCAL.findall(" ".join(factors)))

    def _varying(self) -> set[str]:
        """What differs between iterations even if no store reaches a load."""
        working = [x for x in self._cycles() if any(self._all[name].opcode != "phi" for name in x)]
        choices = (phi.name for phi in self._with("phi") if not phi.operands)
        return reached([*(name for cycle in working for name in cycle), *choices], self._users)

    def _cycles(self) -> list[frozenset[str]]:
        found: list[frozenset[str]] = []
        for phi in self._with("phi"):
            if not any(phi.name in cycle for cycle in found) and phi.name in self._sources(phi.operands):
                found.append(frozenset(self._sources([phi.name]) & reached([phi.name], self._users)))
        return found

    def _link(self) -> None:
        self._operands = {name: instruction.operands for name, instruction in self._all.items()}
        self._users: dict[str, list[str]] = {name: [] for name in self._all}
        for name, operands in self._operands.items():
            for operand in operands:
                self._users[operand].append(name)

    def _sources(self, names: Iterable[str]) -> set[str]:
        return reached(names, self._operands)

    def _with(self, opcode: str) -> list[_Instruction]:
        return [instruction for instruction in self._all.values() if instruction.opcode == opcode]
