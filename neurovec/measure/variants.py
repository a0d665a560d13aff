"""Compile a kernel once for each schedule."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.edit.stored import pragma
from neurovec.embeddings.description import MachineCode
from neurovec.errors import NeurovecError
from neurovec.frontend.nest import Site
from neurovec.loop_gen.kernel import FUNCTION_MARK, Kernel
from neurovec.measure.limits import run_limited
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.assembly import ASSEMBLY_FLAGS, KEEP_FILE_NAMES, Assembly
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.polly import POLLY_FLAGS
from neurovec.toolchain.remarks import Copy, copies_by_place, read_remarks, record_flags
from neurovec.transform.base import Draft
from neurovec.transform.schedule import Schedule

SLOW_COMPILE_FACTOR = 10
_BASELINE_SECONDS = 30
_LOOP_LINE = 100_000  # Tells the loop's remarks from those of an outer loop.


class KernelError(RefusedError, NeurovecError):
    """This kernel can't be measured. Others may be."""


@dataclass(frozen=True)
class Variant:
    symbol: str
    assembly_file: Path
    neighbours: Collection[str]
    """The symbols of all the variants in that file."""
    code_hash: bytes
    code: MachineCode | None
    copies: list[Copy]
    compile_time: int | None = None
    """Its compile time in thousandths of the baseline's, if it was compiled alone."""


class Compiler:
    def __init__(self, clang: Clang, flags: Sequence[str], kernel: Kernel, site: Site, folder: Path) -> None:
        self._command = [clang.path, *flags, "-w", "-falign-functions=64", *ASSEMBLY_FLAGS, KEEP_FILE_NAMES]
        self._folder = folder
        self._prelude, _, function = kernel.source.partition(FUNCTION_MARK)
        split = site.offset - len(self._prelude + FUNCTION_MARK)
        self._span = (_LOOP_LINE, 0), (_LOOP_LINE + site.end_line - site.line, _LOOP_LINE)
        self._head, self._tail = function[:split], function[split:]
        self._compiles = 0
        self.baseline, self._baseline_seconds = self._plain("baseline")
        self._control: Variant | None = None

    def control(self) -> Variant:
        """A copy of the baseline. It is compiled along with other variants, if there are any."""
        if self._control is None:
            self._control, seconds = self._plain("control")
            self._baseline_seconds = min(self._baseline_seconds, seconds)  # The first may have been cold.
        return self._control

    def variants(self, drafts: Mapping[Schedule, Draft], alone: bool) -> dict[Schedule, Variant | None]:
        """Compile each schedule. One that takes over ten times as long as the baseline gets None.

        Starting clang costs more than most variants do, so they share a unit while that stays under the
        limit, unless each is to be compiled `alone` for its time.
        """
        if alone:
            self.control()
        limit = SLOW_COMPILE_FACTOR * self._baseline_seconds
        pending = sorted(drafts, key=_cost)
        results: dict[Schedule, Variant | None] = {}
        budget = 0.0 if alone else 260.0
        while pending:
            batch = pending[:1]
            while len(batch) < len(pending) and sum(map(_cost, pending[: len(batch) + 1])) <= budget:
                batch = pending[: len(batch) + 1]
            cost = sum(map(_cost, batch))
            symbols: dict[str, Draft | None] = {
                f"variant_{self._compiles}_{number}": drafts[schedule]
                for number, schedule in enumerate(batch)
            }
            if self._control is None and batch[1:]:
                symbols["control"] = None
            variants, seconds = self._compile(symbols, limit)
            if variants and "control" in symbols:
                self._control = variants.pop()
            if variants and alone:
                ratio = round(1000 * seconds / self._baseline_seconds)
                results[batch[0]] = replace(variants[0], compile_time=ratio)
            elif variants:
                results |= dict(zip(batch, variants, strict=True))
                budget = min(4 * cost, cost * 0.6 * limit / seconds)
            elif len(batch) > 1:
                budget = cost / 3
            else:
                results |= {schedule: None for schedule in pending if _is_as_slow(schedule, batch[0])}
            pending = [schedule for schedule in pending if schedule not in results]
        return results

    def with_polly(self) -> Variant:
        return self._plain("polly", POLLY_FLAGS)[0]

    def _plain(self, symbol: str, flags: Sequence[str] = ()) -> tuple[Variant, float]:
        variants, seconds = self._compile({symbol: None}, _BASELINE_SECONDS, flags)
        if not variants:
            raise KernelError(Reason.KERNEL_SLOW_TO_COMPILE(seconds=_BASELINE_SECONDS))
        return variants[0], seconds

    def _compile(
        self, symbols: dict[str, Draft | None], limit: float, flags: Sequence[str] = ()
    ) -> tuple[list[Variant], float]:
        self._compiles += 1
        source = self._folder / f"variants{self._compiles}.c"
        output, record = source.with_suffix(".s"), source.with_suffix(".yaml")
        functions = (
            f"#undef kernel\n#define kernel {symbol}\n#line 1\n{self._head}\n"
            f"{pragma(draft.clauses) if draft and draft.clauses else ''}\n#line {_LOOP_LINE}\n{self._tail}"
            for symbol, draft in symbols.items()
        )
        source.write_text(self._prelude + "\n".join(functions))
        done = run_limited([*self._command, *flags, *record_flags(record), source, "-o", output], limit)
        if done.timed_out or done.cpu_seconds > limit:
            return [], done.cpu_seconds
        if done.returncode:
            raise KernelError(Reason.KERNEL_COMPILE_FAILED(output=done.stderr.strip()[:300]))
        places = copies_by_place(read_remarks(record.read_bytes())).items()
        copies = [copy for (_, line, _), group in places if line == _LOOP_LINE for copy in group]
        assembly = Assembly(output.read_text(), self._folder)
        return [
            Variant(
                symbol,
                output,
                symbols.keys(),
                assembly.digest(symbol),
                assembly.machine_code(symbol, source.resolve(), *self._span),
                [copy for copy in copies if copy.function == symbol],
            )
            for symbol in symbols
        ], done.cpu_seconds


def _cost(schedule: Schedule) -> int:
    """A rough cost of compiling. LLVM's own count is usually 2 or 4 at small widths and 1 at large ones."""
    leaves_count_to_llvm = schedule.factors is not None and not schedule.factors.interleave
    return 8 + schedule.growth * (1 + leaves_count_to_llvm)


def _is_as_slow(schedule: Schedule, slow: Schedule) -> bool:
    """Whether it needn't be tried: a hint at least as wide and as interleaved as a slow one is slow too."""
    if schedule.factors and slow.factors:
        return all(own >= other for own, other in zip(schedule.factors, slow.factors, strict=True))
    return schedule == slow
