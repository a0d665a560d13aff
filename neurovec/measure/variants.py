"""Compile a kernel once for each hint."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.embeddings.description import MachineCode
from neurovec.errors import NeurovecError
from neurovec.hint import Hint
from neurovec.loop_gen.kernel import FUNCTION_MARK, Kernel
from neurovec.measure.limits import run_limited
from neurovec.source.find import Site
from neurovec.toolchain.assembly import ASSEMBLY_FLAGS, KEEP_FILE_NAMES, Assembly
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.remarks import Copy, copies_by_place, read_remarks, record_flags

SLOW_COMPILE_FACTOR = 10
_BASELINE_SECONDS = 30
_LOOP_LINE = 100_000  # Tells the loop's remarks from those of an outer loop.


class KernelError(NeurovecError):
    """This kernel can't be measured. Others may be."""


@dataclass(frozen=True)
class Variant:
    symbol: str
    assembly_file: Path
    code_hash: bytes
    code: MachineCode | None
    copies: list[Copy]


class Compiler:
    def __init__(self, clang: Clang, flags: Sequence[str], kernel: Kernel, site: Site, folder: Path) -> None:
        self._command = [clang.path, *flags, "-w", "-falign-functions=64", *ASSEMBLY_FLAGS, KEEP_FILE_NAMES]
        self._folder = folder
        self._prelude, _, function = kernel.source.partition(FUNCTION_MARK)
        split = site.offset - len(self._prelude + FUNCTION_MARK)
        self._span = (_LOOP_LINE, 0), (_LOOP_LINE + site.end_line - site.line, _LOOP_LINE)
        self._head, self._tail = function[:split], function[split:]
        self._compiles = 0
        # The first compile pays for cold caches, so the faster of the two is the baseline's time.
        (self.baseline, first), (self.control, second) = (
            self._plain(name) for name in ("baseline", "control")
        )
        self._baseline_seconds = min(first, second)

    def hinted(self, hints: Sequence[Hint]) -> dict[Hint, Variant | None]:
        """None for a hint that takes over ten times as long as the baseline to compile.

        Starting clang costs more than most variants do, so they share a unit while that stays under the
        limit. A hint at least as wide and as interleaved as a slow one is slow without being tried.
        """
        limit = SLOW_COMPILE_FACTOR * self._baseline_seconds
        pending = sorted(hints, key=_lanes)
        results: dict[Hint, Variant | None] = {}
        budget = 150.0  # In lanes.
        while pending:
            batch = pending[:1]
            while len(batch) < len(pending) and sum(map(_lanes, pending[: len(batch) + 1])) <= budget:
                batch = pending[: len(batch) + 1]
            lanes = sum(map(_lanes, batch))
            symbols = {f"hint_{hint.width}_{hint.interleave}": hint for hint in batch}
            variants, seconds = self._compile(symbols, limit)
            if variants:
                results |= dict(zip(batch, variants, strict=True))
                budget = min(4 * lanes, lanes * 0.6 * limit / seconds)
            elif len(batch) > 1:
                budget = lanes / 3
            else:
                slow = batch[0]
                wider = (
                    hint
                    for hint in pending
                    if hint.width >= slow.width and hint.interleave >= slow.interleave
                )
                results |= dict.fromkeys(wider)
            pending = [hint for hint in pending if hint not in results]
        return results

    def _plain(self, symbol: str) -> tuple[Variant, float]:
        variants, seconds = self._compile({symbol: None}, _BASELINE_SECONDS)
        if not variants:
            raise KernelError(f"it takes over {_BASELINE_SECONDS} s to compile")
        return variants[0], seconds

    def _compile(
        self, symbols: "dict[str, Hint] | dict[str, None]", limit: float
    ) -> tuple[list[Variant], float]:
        self._compiles += 1
        source = self._folder / f"variants{self._compiles}.c"
        output, record = source.with_suffix(".s"), source.with_suffix(".yaml")
        functions = (
            f"#undef kernel\n#define kernel {symbol}\n#line 1\n{self._head}\n"
            f"{hint.pragma if hint else ''}\n#line {_LOOP_LINE}\n{self._tail}"
            for symbol, hint in symbols.items()
        )
        source.write_text(self._prelude + "\n".join(functions))
        done = run_limited([*self._command, *record_flags(record), source, "-o", output], limit)
        if done.status is None or (done.status == 0 and done.cpu_seconds > limit):
            return [], done.cpu_seconds
        if done.status != 0:
            raise KernelError(f"clang failed: {done.output.strip()[:300]}")
        places = copies_by_place(read_remarks(record)).items()
        copies = [copy for (_, line, _), group in places if line == _LOOP_LINE for copy in group]
        assembly = Assembly(output.read_text(), self._folder)
        return [
            Variant(
                symbol,
                output,
                assembly.digest(symbol),
                assembly.machine_code(symbol, source.resolve(), *self._span),
                [copy for copy in copies if copy.function == symbol],
            )
            for symbol in symbols
        ], done.cpu_seconds


def _lanes(hint: Hint) -> int:
    """A rough cost of compiling. LLVM's own count is usually 2 or 4 at small widths and 1 at large ones."""
    return 8 + hint.width * (hint.interleave or 2)
