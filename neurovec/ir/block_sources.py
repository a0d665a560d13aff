"""Where basic blocks come from: BHive's files, assembly, hex and compiled programs."""

import csv
import io
import math
import random
import re
import struct
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64

from neurovec.errors import NeurovecError, shown
from neurovec.ir import blocks
from neurovec.toolchain.clang import Clang

_BHIVE_ITERATIONS = 100
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_DUMPED = re.compile(r"^ *[0-9a-f]+:[ \t]((?:[0-9a-f]{2} )*[0-9a-f]{2})(?=\s|$)", re.MULTILINE)
"""An address and bytes, as objdump prints them."""
_NO_CODE = re.compile(
    r"#.*|^(?:.*:\s+file format .*|Disassembly of section.*|Dump of assembler.*|End of assembler.*)"
    r"|^[ =>]*(?:0x)?[0-9a-f]+(?: <.*>)?:(?=\s)"
    r"|(?:^|(?<=;))\s*\.(?:(?:p2|b)?align|text|section|cfi_\w+|loc|file|globl|type|size)\b[^;\n]*",
    re.MULTILINE,
)
"""Comments, a disassembler's headings and addresses, and directives that would pad the block or leave it."""
_TO_AN_ADDRESS = re.compile(r"\b(j[a-z]+|callq?)[ \t]+(?:0x)?[0-9a-f]+\b(?: <.*>)?")
_SYMBOL_SPACING = 1 << 20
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
    rows, skipped, reader = [], 0, csv.reader(io.StringIO(text, newline=None))
    try:
        table = [(reader.line_num, fields) for fields in reader if any(map(str.strip, fields))]
    except csv.Error as error:
        raise NeurovecError(f"{shown(path)}:{reader.line_num}: {error}") from None
    for line, fields in table[1:] if table and _is_header(table[0][1]) else table:
        try:
            digits, total, *rest = fields
            row = Timed(bytes.fromhex(digits), cpu, float(total) / _BHIVE_ITERATIONS)
            if any(map(str.strip, rest)) or not 0 < row.cycles < math.inf:
                raise ValueError
            blocks.decode(row.code)
            rows.append(row)
        except NeurovecError:
            skipped += 1
        except ValueError:
            raise NeurovecError(
                f"{shown(path)}:{line}: a row is hex, a comma and a positive number of cycles, not"
                f" {','.join(fields)[:60]!r}"
            ) from None
    if not rows:
        raise NeurovecError(f"{shown(path)} has no basic block")
    return rows, skipped


def _is_header(fields: Sequence[str]) -> bool:
    return not _HEX.fullmatch(fields[0].strip()) and not any(each.strip()[:1].isdigit() for each in fields)


def from_hex(text: str) -> bytes | None:
    """None if it is something else. Bytes may stand apart, and have 0x or \\x before them."""
    found = [_HEX.fullmatch(word) for word in text.replace("\\x", " ").replace(",", " ").split()]
    if not found or not all(found):
        return None
    if "," in text and any(len(each[1]) > 2 for each in found if each):
        raise NeurovecError("commas may only stand between single bytes; of a row of BHive's, give the hex")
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
            sections = {each.name: each for each in ELFFile(stream).iter_sections()}
            names = (f".block{number}" for number in range(len(listings)))
            return [_linked(sections[name].data(), sections.get(f".rela{name}")) for name in names]


def _linked(code: bytes, relocations: Any) -> bytes:
    """Each symbol gets an address of its own. With all at 0, a store to one would feed a load of another."""
    linked = bytearray(code)
    for each in relocations.iter_relocations() if relocations else ():
        if each["r_info_type"] == ENUM_RELOC_TYPE_x64["R_X86_64_32S"]:
            address = (each["r_info_sym"] * _SYMBOL_SPACING + each["r_addend"]) % (1 << 31)
            struct.pack_into("<I", linked, each["r_offset"], address)
    return bytes(linked)


def from_text(clang: Clang, text: str) -> bytes:
    """Assembly in AT&T's syntax or in Intel's, or a disassembler's listing."""
    if dumped := _DUMPED.findall(text):
        return bytes.fromhex("".join(dumped))
    text = _TO_AN_ADDRESS.sub(r"\1 target", _NO_CODE.sub("", text))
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
