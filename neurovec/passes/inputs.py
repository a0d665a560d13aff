"""Compile C, C++ or IR to the IR that a search starts with, and compile IR to an object."""

import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.errors import NeurovecError, shown
from neurovec.files import is_compiled
from neurovec.passes.llvm import OLDEST
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.clang import SUPPORTED, Clang, find_clang
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.probe import first_error

IR_SUFFIXES = (".ll", ".bc")
_IR = "ir"
_NO_PASSES = ("-Xclang", "-disable-llvm-passes")
# Each adds passes to clang's pipeline or outputs beside the object, or is lost on the way through IR.
_OBSTACLES = tuple(
    """-flto -fsanitize= -fsanitize-coverage -fprofile- -fcs-profile -fauto-profile -fmemory-profile
    --coverage -ftest-coverage -pg -finstrument-function -fxray-instrument -fpseudo-probe -fpass-plugin
    -fenable-matrix -ffat-lto-objects -fembed-bitcode -gsplit-dwarf -fstack-usage -fcallgraph-info
    -fobjc -mllvm -fropi -frwpi -fsjlj-exceptions -fseh-exceptions -fwasm-exceptions -fdwarf-exceptions
    -mthread-model""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Source:
    clang: Clang
    unit: Unit
    """Its flags name no input and no output."""

    @property
    def has_standard_libraries(self) -> bool:
        return not {"-nostdlib", "-nostdlib++", "-nodefaultlibs", "-nolibc"} & set(self.unit.flags)

    def first_ir(self) -> bytes:
        """Return the IR that clang hands to the passes of -Oz. Raises NeurovecError."""
        if self.unit.path.suffix == ".bc" and is_compiled(self.unit.path):
            return self.unit.path.read_bytes()
        return self._compile(self.unit, ["-w", *_NO_PASSES, "-emit-llvm"])

    @functools.cached_property
    def oz_ir(self) -> bytes:
        return self._compile(self.unit, ["-w", "-emit-llvm"])

    def plain_object(self) -> bytes:
        return self._compile(self.unit, ["-w"])

    def object_from(self, bitcode: bytes) -> bytes:
        """Compile bitcode. Under -Werror a warning from the back end fails, as it would in the build."""
        with tempfile.NamedTemporaryFile(prefix="neurovec-", suffix=".bc") as stream:
            stream.write(bitcode)
            stream.flush()
            return self._compile(replace(self.unit, language=_IR, spelling=stream.name), _NO_PASSES)

    def _compile(self, unit: Unit, mode: Sequence[str]) -> bytes:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            output = Path(scratch, "output")
            quiet = ["-Qunused-arguments", "-fno-crash-diagnostics", "-fno-color-diagnostics"]
            arguments = [*unit.flags, "-fno-lto", "-Oz", *quiet, *mode, "-c", "-o", str(output)]
            done = self.clang.run([*arguments, "-x", unit.language, unit.name], unit.directory)
            if done.returncode:
                raise first_error(unit, done.stderr)
            if not output.is_file():
                raise NeurovecError(f"with these flags, clang makes no object of {shown(self.unit.path)}")
            return output.read_bytes()


def obstacle(flags: Sequence[str]) -> str | None:
    """Return the first flag under which passes can't be reordered, if there is one."""
    names = [option[0] for option in options(list(flags))]
    if "-fno-lto" in names:
        names = [
            name
            for at, name in enumerate(names)
            if not (name.startswith("-flto") and "-fno-lto" in names[at:])
        ]
    return next((name for name in names if name.startswith(_OBSTACLES)), None)


def find_source(clang: Clang, path: Path, builds: Builds, given_flags: Sequence[str] = ()) -> Source:
    """Find a file's flags in the build. Only `given_flags` can ask for debug information."""
    if not path.is_file():
        raise NeurovecError(f"{path}: no such file")
    if flag := obstacle(given_flags):
        raise NeurovecError(f"passes can't be ordered under {flag}")
    if path.suffix in IR_SUFFIXES:
        unit = replace(Unit.from_arguments(path.absolute(), Path.cwd(), given_flags), language=_IR)
    elif path.suffix not in SOURCE_LANGUAGES:
        raise NeurovecError(f"{path} is not C, C++ or LLVM IR, going by its name")
    elif units := builds.of(path.absolute()).units(path.absolute()):
        # __FILE__ is as it was typed, unless a database says otherwise.
        unit = replace(units[0], spelling=str(path) * (units[0].directory == Path.cwd()))
    else:
        raise NeurovecError(f"{shown(path)} isn't in the compile database; give its flags after --")
    for_object = (
        option for option in options(list(given_flags)) if option[0].startswith(("-g", "-Wa,", "-Xassembler"))
    )
    return Source(clang, unit.with_flags([*unit.flags, *(word for option in for_object for word in option)]))


def clang_for_passes(name: str | None) -> Clang:
    """Find the named clang. With no name, look past a plain `clang` that is too old."""
    clang = find_clang(name)
    for major in range(OLDEST, SUPPORTED.stop) if name is None and clang.major < OLDEST else ():
        if (clang := find_clang(prefer=major)).major >= OLDEST:
            break
    return clang
