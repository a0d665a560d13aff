"""Compile a unit to see what LLVM does with its loops, without touching any file of the user's."""

import functools
import os
import re
import signal
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec import cache
from neurovec.errors import MachineError, MissingHeaderError, SourceError
from neurovec.toolchain import probe_cache
from neurovec.toolchain.assembly import ASSEMBLY_FLAGS, KEEP_FILE_NAMES, Assembly
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.record import INLINER, inlined, read_calls
from neurovec.toolchain.remarks import Copy, copies_by_place, read_remarks, record_flags

Place = tuple[Path, int, int]

# With these, a hint that needs floating-point reordering fails where it would otherwise take effect.
_FORBID_REORDERING = ("-mllvm", "-hints-allow-reordering=false", "-mllvm", "-force-ordered-reductions=false")
_TIMEOUT_SECONDS = 900
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_NO_ROOM = re.compile("No space left on device|Disk quota exceeded")
_INLINING = re.compile(rb"^--- !\w+\nPass: +\S*inline.*\n(?:(?!\.\.\.\n).*\n)*+\.\.\.\n", re.MULTILINE)
_SPECIALIZED = re.compile(rb"(?:\ndefine [^@\n]*@|-- Begin function )([\w$]+)\.(?:specialized\.)?\d+[(\n]")


class CutOffError(Exception):
    """A compile reached its limit of CPU time."""


@dataclass(frozen=True)
class Probe:
    copies: dict[Place, list[Copy]] = field(default_factory=dict)
    assembly: Assembly = field(default_factory=lambda: Assembly("", Path()))
    diagnostics: str = ""
    cpu_seconds: float = 0
    multiply_adds: Callable[[], Mapping[Place, bool]] = dict
    """Whether each loop has one in clang's IR. The first call costs a run of the front end."""
    inlined: frozenset[str] | None = None
    """The functions that are inlined anywhere, or specialized, if that was asked for."""

    @property
    def functions(self) -> frozenset[str]:
        """The functions that have a loop after inlining."""
        return frozenset(copy.function for copies in self.copies.values() for copy in copies)


def probe(
    clang: Clang,
    unit: Unit,
    texts: Mapping[str, bytes],
    *,
    reads_code: bool = False,
    reads_inlining: bool = False,
    forbid_reordering: bool = False,
    warnings: Sequence[str] = ("-w",),
    idle: Collection[str] = (),
    cpu_limit: int | None = None,
) -> Probe:
    """Compile with `texts` in place of the files that they name. It stops at IR unless it `reads_code`.

    The functions in `idle` aren't optimized, which saves nine tenths of their time.
    Raises CutOffError once it has taken `cpu_limit` seconds.
    """
    arguments = [*warnings, "-Qunused-arguments"]
    user_set = {flag.partition("=")[0] for flag in unit.flags}
    if forbid_reordering and user_set.isdisjoint(flag.partition("=")[0] for flag in _FORBID_REORDERING[1::2]):
        arguments += _FORBID_REORDERING
    arguments += ASSEMBLY_FLAGS if reads_code else ("-S" if reads_inlining else "-c", "-emit-llvm")
    skipped = sorted(name for name in idle if name.isascii() and name.isidentifier())
    key = functools.partial(
        probe_cache.key, clang, unit, texts, [*arguments, *skipped, *["inlining"] * reads_inlining]
    )
    output = probe_cache.recall(name := key())
    if not output or (output.was_cut_off and (cpu_limit is None or cpu_limit > output.cpu_seconds)):
        output = _compile(clang, unit, texts, arguments, skipped, reads_code, reads_inlining, cpu_limit)
        if name and name == key():  # Or a file was saved in mid-compile.
            probe_cache.remember(name, output)
    if output.was_cut_off or (cpu_limit and output.cpu_seconds > cpu_limit):
        raise CutOffError
    copies = copies_by_place(read_remarks(output.remarks))
    resolved = {name: (unit.directory / name).resolve() for name in {name for name, _, _ in copies}}
    found: dict[Place, list[Copy]] = {}
    for (name, line, column), of_loop in copies.items():
        found.setdefault((resolved[name], line, column), []).extend(of_loop)
    return Probe(
        found,
        Assembly(output.assembly.decode("latin-1"), unit.directory),
        output.diagnostics,
        output.cpu_seconds,
        functools.cache(lambda: _multiply_adds(clang, unit, texts)),
        output.inlined,
    )


def _multiply_adds(clang: Clang, unit: Unit, texts: Mapping[str, bytes]) -> dict[Place, bool]:
    import tempfile

    from neurovec.toolchain.multiply_adds import UNOPTIMIZED_IR, loops_with_multiply_adds

    key = functools.partial(probe_cache.key, clang, unit, texts, UNOPTIMIZED_IR)
    if (loops := cache.load(name) if (name := key()) else None) is None:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            module = Path(scratch, "code.ll")
            compile_unit(clang, unit, texts, [*UNOPTIMIZED_IR, "-o", str(module)], Path(scratch))
            loops = loops_with_multiply_adds(module.read_text("latin-1"))
        if name and name == key():
            cache.save(name, loops)
    resolved = {file: (unit.directory / file).resolve() for file in {file for file, _, _ in loops}}
    found: dict[Place, bool] = {}
    for (file, line, column), has_one in loops.items():
        place = resolved[file], line, column
        found[place] = found.get(place) or has_one
    return found


def _compile(
    clang: Clang,
    unit: Unit,
    texts: Mapping[str, bytes],
    mode: list[str],
    idle: list[str],
    reads_code: bool,
    reads_inlining: bool,
    cpu_limit: int | None,
) -> probe_cache.Output:
    import tempfile  # Most of the wrapper's analyses compile nothing.

    from neurovec.processes import children_seconds

    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        record, code = Path(scratch, "remarks.yaml"), Path(scratch, "code.s")
        arguments = [*mode, "-o", str(code) if reads_code or reads_inlining else os.devnull]
        arguments += record_flags(record, *[INLINER] * reads_inlining)
        if idle:
            options = (f"-mllvm -force-attribute={n}:{a}\n" for n in idle for a in ("noinline", "optnone"))
            Path(scratch, "idle").write_text("".join(options))
            arguments.append(f"@{scratch}/idle")
        before = children_seconds()
        try:
            diagnostics = compile_unit(clang, unit, texts, arguments, Path(scratch), cpu_limit)
        except CutOffError:
            return probe_cache.Output(b"", b"", "", cpu_limit or 0, was_cut_off=True)
        remarks, assembly = (path.read_bytes() if path.exists() else b"" for path in (record, code))
    copied = None
    if reads_inlining:
        specialized = (name.decode("latin-1") for name in _SPECIALIZED.findall(assembly))
        copied = frozenset([*inlined(read_calls(remarks)), *specialized])
        remarks = _INLINING.sub(b"", remarks)
    seconds = children_seconds() - before
    return probe_cache.Output(remarks, assembly if reads_code else b"", diagnostics, seconds, inlined=copied)


def check_syntax(clang: Clang, unit: Unit) -> None:
    """Raise clang's own first error, if it has one."""
    compile_unit(clang, unit, {}, ["-w", "-fsyntax-only"], Path())


def compile_unit(
    clang: Clang,
    unit: Unit,
    texts: Mapping[str, bytes],
    mode: list[str],
    scratch: Path,
    cpu_limit: int | None = None,
) -> str:
    """Compile with `texts` in place of the files that they name, and give the diagnostics."""
    # Prefix maps would rename the files in remarks.
    arguments = [flag for flag in unit.flags if "-prefix-map=" not in flag] + [KEEP_FILE_NAMES]
    arguments += ["-fno-caret-diagnostics", "-fno-crash-diagnostics", "-fno-lto", *mode]
    for number, (name, text) in enumerate(texts.items()):
        if ";" in name:
            raise SourceError(Path(name), 1, "clang can't probe a file with ';' in its path")
        copy = scratch / str(number)
        copy.write_bytes(text)
        arguments += ["-Xclang", "-remap-file", "-Xclang", f"{name};{copy}"]
    done = clang.run(
        [*arguments, "-x", unit.language, unit.name], unit.directory, _TIMEOUT_SECONDS, cpu_limit
    )
    if done.seconds >= _TIMEOUT_SECONDS:
        raise SourceError(unit.path, 1, f"clang took over {_TIMEOUT_SECONDS} s")
    if done.timed_out:
        raise CutOffError
    if -done.returncode in _FROM_OUTSIDE:
        raise MachineError(f"clang was ended by {signal.Signals(-done.returncode).name}; memory may be short")
    if done.returncode != 0 and (cause := _NO_ROOM.search(done.stderr)):
        import tempfile

        raise MachineError(f"clang can't write to {tempfile.gettempdir()}: {cause[0]}; TMPDIR names another")
    if done.returncode != 0:
        raise first_error(unit, done.stderr)
    return done.stderr


def first_error(unit: Unit, diagnostics: str) -> SourceError:
    for text in diagnostics.splitlines():
        where, found, cause = text.replace(" fatal error: ", " error: ").partition(": error: ")
        if not found:
            continue
        error = MissingHeaderError if cause.endswith("' file not found") else SourceError
        name, *numbers = where.rsplit(":", 2)
        if not numbers or not numbers[0].isdigit():
            return error(unit.path, 1, cause)
        if (unit.directory / name).resolve() == unit.path.resolve():
            return error(unit.path, int(numbers[0]), cause)
        return error(unit.path, _including_line(unit, diagnostics), f"in {name}:{numbers[0]}: {cause}")
    return SourceError(unit.path, 1, f"clang failed: {diagnostics.strip()[:300]}")


def _including_line(unit: Unit, diagnostics: str) -> int:
    number = diagnostics.partition(f"In file included from {unit.name}:")[2].partition(":")[0]
    return int(number) if number.isdigit() else 1
