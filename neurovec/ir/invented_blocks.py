"""Blocks of real instructions with other registers, for llvm-mca to label.

Compilers avoid chains of dependent instructions, so compiled code hardly shows what one costs. That cost is
what interleaving saves.
"""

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


def invented(real: Iterable[bytes], chance: random.Random) -> Iterator[bytes]:
    """Without end, if any instruction will do. Rare forms get more than their share."""
    forms: dict[tuple[int, bool], list[x86.Instruction]] = {}
    for each in (x for code in real for x in blocks.decode(code)):
        examples = forms.setdefault((each.code, each.memory_base != x86.Register.NONE), [])
        if len(examples) < _EXAMPLES_OF_A_FORM and each.op_count > 1 and _first_of_class(each, 0):
            examples += [each] * bool(_encoded(_renamed(each, 0, 1, chance)))
    groups = [each for each in forms.values() if each]
    weights = list(map(len, groups))
    while groups:
        kinds = [
            chance.choice(each) for each in chance.choices(groups, weights, k=chance.choice([1, 1, 2, 3]))
        ]
        pool, places = chance.choice([1, 2, 4, _POOL]), range(chance.randint(1, chance.choice(_LONGEST)))
        if code := b"".join(_encoded(_renamed(chance.choice(kinds), at, pool, chance)) for at in places):
            yield code


def _renamed(real: x86.Instruction, place: int, pool: int, chance: random.Random) -> x86.Instruction:
    """It writes one of `pool` registers. Mostly it reads that too, as an accumulator does."""
    each, written = real.copy(), place % pool
    for operand in range(each.op_count):
        if first := _first_of_class(each, operand):
            is_tied = operand == 0 or (operand == 1 and each.op_count > 2 and chance.random() < 0.7)
            each.set_op_register(operand, first + (written if is_tied else chance.randrange(_POOL)))
        elif each.op_kind(operand) == x86.OpKind.MEMORY:
            each.memory_base, each.memory_index = x86.Register.RDI, x86.Register.NONE
            each.memory_index_scale = 1
            each.memory_displacement, each.memory_displ_size = _STRIDE * place, 1
    return each


def _first_of_class(each: x86.Instruction, operand: int) -> Any:
    register = each.op_register(operand) if each.op_kind(operand) == x86.OpKind.REGISTER else 0
    return next((first for first in _FIRST_REGISTERS if first - _POOL <= register < first + _POOL), None)


def _encoded(each: x86.Instruction) -> bytes:
    """Empty if it can't take those operands."""
    encoder = x86.Encoder(64)
    try:
        encoder.encode(each, 0)
    except ValueError:
        return b""
    code = encoder.take_buffer()
    return b"" if x86.Decoder(64, code).decode().is_invalid else code
