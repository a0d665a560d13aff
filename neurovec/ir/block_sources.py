"""Read basic blocks from BHive's files, assembly, hex and compiled programs."""

import csv
import io
import math
import random
import re
import struct
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64

from neurovec.errors import NeurovecError, shown
from neurovec.files import read_text
from neurovec.ir import blocks
from neurovec.toolchain.clang import Clang

_BHIVE_ITERATIONS = 100
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_DUMPED = re.compile(r"^ *[0-9a-f]+:[ \t]((?:[0-9a-f]{2} )*[0-9a-f]{2})(?=\s|$)", re.MULTILINE)
"""Matches an address and bytes, as objdump prints them."""
_NO_CODE = re.compile(
    r"#.*|^(?:.*:\s+file format .*|Disassembly of section.*|Dump of assembler.*|End of assembler.*)"
    r"|^[ =>]*(?:0x)?[0-9a-f]+(?: <.*>)?:(?=\s)"
    r"|(?:^|(?<=;))\s*\.(?:(?:p2|b)?align|text|section|cfi_\w+|loc|file|globl|type|size)\b[^;\n]*",
    re.MULTILINE,
)
"""Matches comments, a disassembler's headings and addresses, and directives that pad or leave a block."""
_TO_AN_ADDRESS = re.compile(r"\b(j[a-z]+|callq?)[ \t]+(?:0x)?[0-9a-f]+\b(?: <.*>)?")
_SYMBOL_SPACING = 1 << 20
_MOST_BYTES = 1 << 20
_STRETCH = 1 << 14
_SETTLING = 2
"""A stretch may start inside an instruction, and the decoder resynchronizes within this many blocks."""


class Timed(NamedTuple):
    code: bytes
    cycles: float
    """This is the time of one iteration."""


def read_bhive(path: Path) -> tuple[list[Timed], int]:
    """Return the blocks, and how many rows hold none. A row has hex code and cycles for 100 iterations."""
    try:
        text = read_text(path)
    except (OSError, ValueError) as error:
        raise NeurovecError(f"can't read {shown(path)} as text: {error}") from None
    rows, skipped, reader = [], 0, csv.reader(io.StringIO(text, newline=None))
    try:
        table = [(reader.line_num, fields) for fields in reader if any(map(str.strip, fields))]
    except csv.Error as error:
        raise NeurovecError(f"{shown(path)}:{reader.line_num}: {error}") from None
    for line, fields in table[1:] if table and _is_header(table[0][1]) else table:
        try:
            digits, total, *rest = fields
            row = Timed(bytes.fromhex(digits), float(total) / _BHIVE_ITERATIONS)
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
    return not _HEX.fullmatch(fields[0].strip()) and not any(field.strip()[:1].isdigit() for field in fields)


def block_text(argument: str) -> str:
    """Return the block that an argument gives: inline, in a file, or as `-` for standard input."""
    is_file = len(argument) < 250 and Path(argument).is_file()
    if argument == "-" or is_file:
        with Path(argument).open("rb") if is_file else sys.stdin.buffer as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES or b"\0" in data:
            raise NeurovecError(f"{argument} is not one basic block as assembly or hex, in UTF-8")
        return data.decode("utf-8-sig", "replace")
    if Path(argument).suffix and " " not in argument:
        raise NeurovecError(f"{argument}: no such file")
    return argument


def from_hex(text: str) -> bytes | None:
    """Parse hex, or return None for other text. Bytes may stand apart, and follow 0x or \\x."""
    found = [_HEX.fullmatch(word) for word in text.replace("\\x", " ").replace(",", " ").split()]
    if not found or not all(found):
        return None
    if "," in text and any(len(match[1]) > 2 for match in found if match):
        raise NeurovecError("commas may only stand between single bytes; of a row of BHive's, give the hex")
    if any(len(match[1]) % 2 for match in found if match):
        raise NeurovecError("the hex has an odd number of digits")
    return bytes.fromhex("".join(match[1] for match in found if match))


def assemble(clang: Clang, listings: Sequence[str], is_intel: bool = False) -> list[bytes]:
    """Assemble each listing to machine code. The labels that it names need not exist."""
    parts = (
        f'.section .block{number},"ax"\n{listing.replace(".L", "_L")}\n'
        for number, listing in enumerate(listings)
    )
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        Path(scratch, "block.s").write_text(".intel_syntax noprefix\n" * is_intel + "".join(parts))
        done = clang.run(["--target=x86_64-linux-gnu", "-c", "block.s", "-o", "block.o"], Path(scratch))
        if done.returncode:
            cause, _, rest = done.stderr.partition("error: ")[2].partition("\n")
            raise NeurovecError(f"can't assemble `{' '.join(rest.partition(chr(10))[0].split())}`: {cause}")
        with Path(scratch, "block.o").open("rb") as stream:
            sections = {section.name: section for section in ELFFile(stream).iter_sections()}
            names = (f".block{number}" for number in range(len(listings)))
            return [_linked(sections[name].data(), sections.get(f".rela{name}")) for name in names]


def _linked(code: bytes, relocations: Any) -> bytes:
    """Give each symbol its own address. With all at 0, a store to one would feed a load of another."""
    linked = bytearray(code)
    for relocation in relocations.iter_relocations() if relocations else ():
        if relocation["r_info_type"] == ENUM_RELOC_TYPE_x64["R_X86_64_32S"]:
            address = (relocation["r_info_sym"] * _SYMBOL_SPACING + relocation["r_addend"]) % (1 << 31)
            struct.pack_into("<I", linked, relocation["r_offset"], address)
    return bytes(linked)


def from_text(clang: Clang, text: str) -> bytes:
    """Convert AT&T or Intel assembly, or a disassembler's listing, to machine code."""
    if dumped := _DUMPED.findall(text):
        return bytes.fromhex("".join(dumped))
    text = _TO_AN_ADDRESS.sub(r"\1 target", _NO_CODE.sub("", text))
    return assemble(clang, [text], is_intel="%" not in text and "$" not in text)[0]


def in_program(path: Path, rng: random.Random) -> Iterator[bytes]:
    """Yield the blocks of an object, a library or a program, from stretches in random order."""
    try:
        with path.open("rb") as stream:
            file = ELFFile(stream)
            if file["e_machine"] != "EM_X86_64":
                raise NeurovecError(f"{shown(path)} is not for x86-64")
            code = b"".join(
                section.data() for section in file.iter_sections() if section.name.startswith(".text")
            )
    except (OSError, ELFError) as error:
        raise NeurovecError(f"can't read {shown(path)} as an ELF file: {error}") from None
    starts = range(0, len(code), _STRETCH)
    for start in rng.sample(starts, len(starts)):
        yield from list(blocks.split(code[start : start + _STRETCH]))[_SETTLING * bool(start) :]
