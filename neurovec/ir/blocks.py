"""Decode basic blocks of x86-64 machine code, and turn them into tokens."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import iced_x86 as x86

from neurovec.errors import NeurovecError

Instruction = tuple[str, ...]
"""An instruction is represented by its tokens."""
Item = TypeVar("Item")
MOST_INSTRUCTIONS = 64
"""A model reads at most this many instructions at once. Few measured blocks are longer."""

_PREFIXES = {x86.OpAccess.WRITE: ">", x86.OpAccess.READ_WRITE: "=", x86.OpAccess.READ_COND_WRITE: "="}
_PREFIXES |= {x86.OpAccess.COND_WRITE: "=", x86.OpAccess.READ: "<", x86.OpAccess.COND_READ: "<"}
_MEMORY_NAMES = 6
_INFO = x86.InstructionInfoFactory()


def decode(code: bytes) -> list[x86.Instruction]:
    """Decode a block, dropping a final branch. Raises NeurovecError unless it is one basic block."""
    instructions = list(x86.Decoder(64, code))
    if bad := [instruction.ip for instruction in instructions if instruction.is_invalid]:
        raise NeurovecError(f"the bytes at offset {bad[0]} are no x86-64 instruction")
    if instructions and instructions[-1].flow_control != x86.FlowControl.NEXT:
        instructions.pop()
    if branch := next(
        (instruction for instruction in instructions if instruction.flow_control != x86.FlowControl.NEXT),
        None,
    ):
        raise NeurovecError(f"it is more than one basic block: `{branch}` stands at offset {branch.ip}")
    if not instructions:
        raise NeurovecError("the block has no instruction but a branch" if code else "the block is empty")
    return instructions


def calls(code: bytes) -> bool:
    """Tell whether the code calls a function or the kernel, whose time no estimate includes."""
    kinds = x86.FlowControl.CALL, x86.FlowControl.INDIRECT_CALL, x86.FlowControl.INTERRUPT
    return any(instruction.flow_control in kinds for instruction in x86.Decoder(64, code))


def uses_avx512(code: bytes) -> bool:
    return any(instruction.encoding == x86.EncodingKind.EVEX for instruction in x86.Decoder(64, code))


def split(code: bytes) -> Iterator[bytes]:
    """Cut a stretch of code at each branch and each target of one, and leave out the branches and padding."""
    instructions = list(x86.Decoder(64, code))
    targets, start = {instruction.near_branch_target for instruction in instructions}, 0
    for instruction in instructions:
        is_padding = instruction.mnemonic == x86.Mnemonic.NOP and instruction.ip == start
        is_end = instruction.is_invalid or is_padding or instruction.flow_control != x86.FlowControl.NEXT
        if is_end or instruction.ip in targets:
            if instruction.ip > start:
                yield code[start : instruction.ip]
            start = instruction.next_ip if is_end else instruction.ip


def equal_parts(items: Sequence[Item], most: int) -> Iterator[Sequence[Item]]:
    count = math.ceil(len(items) / most)
    for start, end in itertools.pairwise(len(items) * part // count for part in range(count + 1)):
        yield items[start:end]


def in_parts(code: bytes) -> list[bytes]:
    """Cut a long block into the parts that a model reads."""
    return [code[part[0].ip : part[-1].next_ip] for part in equal_parts(decode(code), MOST_INSTRUCTIONS)]


def tokens(code: bytes) -> tuple[Instruction, ...]:
    """Tokenize each instruction: mnemonic, operand kinds, and what it reads (<), writes (>) or both (=).

    Implicit operands are there too. Registers and addresses are numbered as they first appear, since only
    which are the same matters. A register in an address has @.
    """
    instructions, names = decode(code), dict[object, str]()
    infos = list(map(_INFO.info, instructions))
    cells = Counter(_cell(access) for info in infos for access in info.used_memory())

    def named(kind: str, key: object) -> str:
        return names.setdefault(key, f"{kind}{sum(name[0] == kind for name in names.values())}")

    def register(number: Any) -> str:
        full = x86.RegisterExt.full_register(number)
        kind = (
            "r" if x86.RegisterExt.is_gpr(full) else "v" if x86.RegisterExt.is_vector_register(full) else "k"
        )
        return "sp" if full == x86.Register.RSP else named(kind, full)

    result = []
    for instruction, info in zip(instructions, infos, strict=True):
        parts = [
            number
            for number in (instruction.memory_base, instruction.memory_index)
            if number not in (0, x86.Register.RIP)
        ]
        words = [f"@{register(number)}" for number in parts]
        uses = [(_PREFIXES.get(use.access), use.register) for use in info.used_registers()]
        for number in parts:
            if ("<", number) in uses:
                uses.remove(("<", number))
        words += [prefix + register(number) for prefix, number in uses if prefix]
        for access in info.used_memory():
            # Only an address that comes twice can carry a value from a store to a load. Pushes only look so.
            name = (
                named("m", _cell(access))
                if cells[_cell(access)] > 1 and not instruction.is_stack_instruction
                else "m"
            )
            words.append(
                _PREFIXES.get(access.access, "<") + (name if int(name[1:] or 0) < _MEMORY_NAMES else "m")
            )
        words += ["<flags"] * bool(instruction.rflags_read) + [">flags"] * bool(instruction.rflags_modified)
        prefix = "lock " * instruction.has_lock_prefix + "rep " * (
            instruction.has_rep_prefix or instruction.has_repne_prefix
        )
        form = ",".join(_operand(instruction, number) for number in range(instruction.op_count))
        result.append((prefix + _mnemonics()[instruction.mnemonic], f"({form})", *dict.fromkeys(words)))
    return tuple(result)


def as_assembly(code: bytes) -> str:
    formatter = x86.Formatter(x86.FormatterSyntax.GAS)
    formatter.rip_relative_addresses = formatter.gas_show_mnemonic_size_suffix = True
    return "\n".join(map(formatter.format, decode(code)))


def _cell(access: x86.UsedMemory) -> tuple[int, ...]:
    return access.base, access.index, access.displacement


def _operand(instruction: x86.Instruction, number: int) -> str:
    kind = instruction.op_kind(number)
    if kind == x86.OpKind.REGISTER:
        return f"r{8 * x86.RegisterExt.size(instruction.op_register(number))}"
    if kind == x86.OpKind.MEMORY:
        bits = 8 * x86.MemorySizeExt.size(instruction.memory_size)
        # An address of three parts makes `lea` slow.
        return f"m{bits}" if bits else f"address{'+d' * bool(instruction.memory_displ_size)}"
    return "i" if x86.OpKind.IMMEDIATE8 <= kind <= x86.OpKind.IMMEDIATE32TO64 else "m"


@functools.cache
def _mnemonics() -> dict[int, str]:
    return {number: name.lower() for name, number in vars(x86.Mnemonic).items() if name.isupper()}
