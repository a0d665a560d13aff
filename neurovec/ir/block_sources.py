"""Where basic blocks come from: BHive's files, assembly, hex and compiled programs."""

import csv
import io
import math
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from neurovec.errors import NeurovecError, shown
from neurovec.ir import blocks
from neurovec.toolchain.clang import Clang

_BHIVE_ITERATIONS = 100
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_STRETCH = 1 << 14
_SETTLING = 2
"""A stretch may start inside an instruction, and decoding finds its feet within so many blocks."""


class Timed(NamedTuple):
    code: bytes
    cpu: str
    cycles: float
    """For one iteration."""


def read_bhive(path: Path, cpu: str) -> tuple[list[Timed], int]:
    """Also how many rows hold no basic block. A row is machine code in hex, and cycles for 100 iterations."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise NeurovecError(f"can't read {shown(path)} as UTF-8 text: {error}") from None
    rows, skipped = [], 0
    for line, fields in enumerate(csv.reader(io.StringIO(text, newline=None)), start=1):
        try:
            if any(map(str.strip, fields)):
                digits, total = fields
                rows.append(Timed(bytes.fromhex(digits), cpu, float(total) / _BHIVE_ITERATIONS))
                if not 0 < rows[-1].cycles < math.inf:
                    raise ValueError
                blocks.decode(rows[-1].code)
        except NeurovecError:
            rows, skipped = rows[:-1], skipped + 1
        except ValueError:
            if line > 1 or any(each.isdigit() for each in fields[-1][:1]):  # Otherwise it is a header.
                raise NeurovecError(
                    f"{shown(path)}:{line}: a row is hex, a comma and a positive number of cycles, not"
                    f" {','.join(fields)[:60]!r}"
                ) from None
    if not rows:
        raise NeurovecError(f"{shown(path)} has no basic block")
    return rows, skipped


def from_hex(text: str) -> bytes | None:
    """None if it is something else. Bytes may stand apart, and have 0x or \\x before them."""
    found = [_HEX.fullmatch(word) for word in text.replace("\\x", " ").replace(",", " ").split()]
    if not found or not all(found):
        return None
    if any(len(each[1]) % 2 for each in found if each):
        raise NeurovecError("the hex has an odd number of digits")
    return bytes.fromhex("".join(each[1] for each in found if each))


def assemble(clang: Clang, listings: Sequence[str], is_intel: bool = False) -> list[bytes]:
    """Labels that a listing names need not exist."""
    parts = (f'.section .block{number},"ax"\n{x.replace(".L", "_L")}\n' for number, x in enumerate(listings))
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        Path(scratch, "block.s").write_text(".intel_syntax noprefix\n" * is_intel + "".join(parts))
        done = clang.run(["--target=x86_64-linux-gnu", "-c", "block.s", "-o", "block.o"], Path(scratch))
        if done.returncode:
            cause, _, rest = done.stderr.partition("error: ")[2].partition("\n")
            raise NeurovecError(f"can't assemble `{' '.join(rest.partition(chr(10))[0].split())}`: {cause}")
        with Path(scratch, "block.o").open("rb") as stream:
            sections = {each.name: each.data() for each in ELFFile(stream).iter_sections("SHT_PROGBITS")}
    return [sections[f".block{number}"] for number in range(len(listings))]


def from_text(clang: Clang, text: str) -> bytes:
    """Assembly in AT&T's syntax or in Intel's."""
    return assemble(clang, [text], is_intel="%" not in text and "$" not in text)[0]


def in_program(path: Path, chance: random.Random) -> Iterator[bytes]:
    """The blocks of an object, a library or a program, from stretches in random order."""
    try:
        with path.open("rb") as stream:
            file = ELFFile(stream)
            if file["e_machine"] != "EM_X86_64":
                raise NeurovecError(f"{shown(path)} is not for x86-64")
            code = b"".join(each.data() for each in file.iter_sections() if each.name.startswith(".text"))
    except (OSError, ELFError) as error:
        raise NeurovecError(f"can't read {shown(path)} as an ELF file: {error}") from None
    starts = range(0, len(code), _STRETCH)
    for start in chance.sample(starts, len(starts)):
        yield from list(blocks.split(code[start : start + _STRETCH]))[_SETTLING * bool(start) :]
