"""Generate blocks of real instructions with other registers, for llvm-mca to label.

Compilers avoid chains of dependent instructions, so compiled code hardly shows what one costs. That cost is
what interleaving saves.
"""

import itertools
import random
from collections.abc import Iterable, Iterator
from typing import Any

import iced_x86 as x86

from neurovec.ir import blocks

_FIRST_REGISTERS = (x86.Register.R8D, x86.Register.R8, x86.Register.XMM8, x86.Register.YMM8)
_POOL = 8
"""Each class has so many registers below its first one here, and so many from it on."""
_EXAMPLES_OF_A_FORM = 200
_STRIDE = 32
_LONGEST = (8,) * 9 + (48,)


def invented(real: Iterable[bytes], rng: random.Random) -> Iterator[bytes]:
    """Yield blocks without end, unless no instruction suits. Rare forms get more than their share."""
    forms: dict[tuple[int, bool], list[x86.Instruction]] = {}
    for instruction in itertools.chain.from_iterable(map(blocks.decode, real)):
        examples = forms.setdefault((instruction.code, instruction.memory_base != x86.Register.NONE), [])
        if (
            len(examples) < _EXAMPLES_OF_A_FORM
            and instruction.op_count > 1
            and _first_of_class(instruction, 0)
        ):
            examples += [instruction] * bool(_encoded(_renamed(instruction, 0, 1, rng)))
    groups = [group for group in forms.values() if group]
    weights = list(map(len, groups))
    while groups:
        kinds = [rng.choice(group) for group in rng.choices(groups, weights, k=rng.choice([1, 1, 2, 3]))]
        pool, places = rng.choice([1, 2, 4, _POOL]), range(rng.randint(1, rng.choice(_LONGEST)))
        if code := b"".join(_encoded(_renamed(rng.choice(kinds), at, pool, rng)) for at in places):
            yield code


def _renamed(real: x86.Instruction, place: int, pool: int, rng: random.Random) -> x86.Instruction:
    """Copy an instruction to write one of `pool` registers, and mostly to read it too, as a sum does."""
    instruction, written = real.copy(), place % pool
    for operand in range(instruction.op_count):
        if first := _first_of_class(instruction, operand):
            is_tied = operand == 0 or (operand == 1 and instruction.op_count > 2 and rng.random() < 0.7)
            instruction.set_op_register(operand, first + (written if is_tied else rng.randrange(_POOL)))
        elif instruction.op_kind(operand) == x86.OpKind.MEMORY:
            instruction.memory_base, instruction.memory_index = x86.Register.RDI, x86.Register.NONE
            instruction.memory_index_scale = 1
            instruction.memory_displacement, instruction.memory_displ_size = _STRIDE * place, 1
    return instruction


def _first_of_class(instruction: x86.Instruction, operand: int) -> Any:
    register = instruction.op_register(operand) if instruction.op_kind(operand) == x86.OpKind.REGISTER else 0
    return next((first for first in _FIRST_REGISTERS if first - _POOL <= register < first + _POOL), None)


def _encoded(instruction: x86.Instruction) -> bytes:
    """Encode an instruction, or return no bytes if it can't take those operands."""
    encoder = x86.Encoder(64)
    try:
        encoder.encode(instruction, 0)
    except ValueError:
        return b""
    code = encoder.take_buffer()
    return b"" if x86.Decoder(64, code).decode().is_invalid else code
