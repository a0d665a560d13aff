"""Test whether predicted IR behaves like its C, on random arguments, memory and callees."""

import contextlib
import enum
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec import processes
from neurovec.embeddings.ir_words import Call, words_of
from neurovec.errors import NeurovecError
from neurovec.ir.choices import Level
from neurovec.ir.translation import compiler
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.pairs import Notation
from neurovec.toolchain.clang import Clang

_POINTER, _INTEGER, _BOOLEAN, _FLOATS, _DOUBLE = range(5)
_KINDS = {"ptr": _POINTER, "i1": _BOOLEAN, "float": _FLOATS, "double": _DOUBLE}
_ATTRIBUTE = re.compile(r"\b(?:signext|zeroext)\b|\b(?:byval|sret)\(.*\)")
_DECLARED = re.compile(r"^declare [^@]*@(?!f\d+\b|llvm\.)([\w.]+)", re.MULTILINE)
_LEAST_TRIALS, _SECONDS = 10, 30
_GLOBAL_BYTES, _MEMORY_BYTES = 16384, 4 << 30


class Outcome(enum.Enum):
    SAME = enum.auto()
    DIFFERENT = enum.auto()
    UNTESTED = enum.auto()
    """The C itself crashed, hung or was undefined on nearly all inputs."""


@dataclass(frozen=True)
class Checker:
    clang: Clang
    runtime: Path

    def check(self, function: Function, prediction: str | None) -> Outcome:
        """Run the prediction against the C. Pass None for a prediction that clang refuses."""
        truths = [compiler.modules(self.clang, [function.text], level)[0] or "" for level in Level]
        notation = Notation()
        tidy = notation.module(function, Level.O0, notation.pair(function, Level.O0, truths[0]).target)
        harness = _harness(
            tidy, [int(number) for number in function.read(Level.O0)[1].numbers if abs(number) < 1 << 63]
        )
        # A prediction is run, so it may call nothing outside that the C doesn't.
        allowed = {name for truth in truths for name in _DECLARED.findall(truth)}
        is_safe = set(_DECLARED.findall(prediction or "")) <= allowed and " asm " not in (prediction or "")
        if prediction and is_safe and self._agree(harness, [*truths, prediction]):
            return Outcome.SAME
        return Outcome.DIFFERENT if self._agree(harness, [*truths, truths[0]]) else Outcome.UNTESTED

    def _agree(self, harness: str, versions: Sequence[str]) -> bool:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            texts = [harness, *(re.sub(r"@f0\b", f"@version{at}", text) for at, text in enumerate(versions))]
            names = [f"{at}.ll" for at in range(len(texts))]
            for name, text in zip(names, texts, strict=True):
                Path(scratch, name).write_text(text)
            link = [str(self.runtime), *(f"{at}.o" for at in range(len(texts))), "-lm", "-o", "check"]
            for arguments in ([*compiler.FRONT_END, "-emit-obj", *names], link):
                if self.clang.run(arguments, Path(scratch)).returncode:
                    return False
            done = processes.run(
                [Path(scratch, "check")], cpu_limit=_SECONDS, timeout=3 * _SECONDS, memory_limit=_MEMORY_BYTES
            )
        compared, differing = map(int, done.stdout.split()) if done.returncode == 0 else (0, 0)
        return compared >= _LEAST_TRIALS and not differing


@contextlib.contextmanager
def checker(clang: Clang) -> Iterator[Checker]:
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        runtime, source = Path(scratch, "runtime.o"), Path(__file__).with_suffix(".c")
        done = clang.run([f"--target={compiler.TRIPLE}", "-O2", "-c", str(source), "-o", str(runtime)])
        made = Checker(clang, runtime)
        plain = Function("int f0(int v0) { return v0; }")
        if done.returncode or made.check(plain, None) is not Outcome.DIFFERENT:
            raise NeurovecError(f"comparing behaviour needs x86-64 Linux and a linker {done.stderr}".strip())
        yield made


def _harness(module: str, constants: Sequence[int]) -> str:
    """Write IR that defines what the module uses, and that calls each version of the function."""
    lines = module.splitlines()
    calls = [call for line in lines if not line.startswith("declare") and (call := Call.on(words_of(line)))]
    subject, by_name = calls[0], dict[str, Call]()
    for call in sorted(calls, key=lambda call: len(call.arguments)):
        by_name.setdefault(call.callee, call)
    callees = [name for name in dict.fromkeys(re.findall(r"@f\d+", module)) if name != subject.callee]
    variables = list(dict.fromkeys(re.findall(r"@g\d+", module)))
    addresses = [f"ptr {name}" for name in (*variables, "null")]
    numbers = [f"i64 {number}" for number in (*constants, 16, 32, 64, 128, 256)]
    return "\n".join(
        [
            *(line for line in lines if line.startswith("%")),
            "declare void @draw(ptr, i32)\ndeclare void @note(ptr)\ndeclare void @note_pointer(ptr)",
            *(f"{name} = global [{_GLOBAL_BYTES} x i8] zeroinitializer, align 64" for name in variables),
            f"@globals = constant [{len(addresses)} x ptr] [{', '.join(addresses)}]",
            f"@constants = constant [{len(numbers)} x i64] [{', '.join(numbers)}]",
            f"@constant_count = constant i64 {len(numbers)}",
            "@versions = constant [3 x ptr] [ptr @call0, ptr @call1, ptr @call2]",
            *(_stub(by_name.get(name, Call(name, "void", [], None))) for name in callees),
            *(_caller(subject, number) for number in range(3)),
        ]
    )


def _stub(call: Call) -> str:
    """Define a callee that records its call and arguments, and returns a random result."""
    parameters = ", ".join(f"{typed} %a{at}" for at, typed in enumerate(call.arguments))
    body = _noted("i64", call.callee[2:], "name")
    body += [line for at, typed in enumerate(call.arguments) for line in _noted(typed, f"%a{at}", f"a{at}")]
    body += (
        ["ret void"]
        if call.result == "void"
        else [*_drawn(call.result, "r"), f"ret {_plain(call.result)} %r"]
    )
    return "\n  ".join([f"define {call.result} {call.callee}({parameters}) {{", *body]) + "\n}"


def _caller(subject: Call, number: int) -> str:
    body = [line for at, typed in enumerate(subject.arguments) for line in _drawn(typed, f"a{at}")]
    arguments = ", ".join(f"{typed} %a{at}" for at, typed in enumerate(subject.arguments))
    call = f"call {subject.result} @version{number}({arguments})"
    body += [call] if subject.result == "void" else [f"%r = {call}", *_noted(subject.result, "%r", "r")]
    declaration = f"declare {subject.result} @version{number}({', '.join(subject.arguments)})"
    return "\n  ".join([f"{declaration}\ndefine void @call{number}() {{", *body, "ret void"]) + "\n}"


def _plain(typed: str) -> str:
    return _ATTRIBUTE.sub("", typed).strip()


def _drawn(typed: str, name: str) -> list[str]:
    words = words_of(_plain(typed))
    kind = next((_KINDS[word] for word in words if word in _KINDS), _INTEGER)
    slot = f"%{name}.from"
    return [
        f"{slot} = alloca i128",
        f"call void @draw(ptr {slot}, i32 {kind})",
        f"%{name} = load {_plain(typed)}, ptr {slot}",
    ]


def _noted(typed: str, value: str, name: str) -> list[str]:
    slot, noter = f"%{name}.to", "note_pointer" if _plain(typed) == "ptr" else "note"
    stores = [f"store i128 0, ptr {slot}", f"store {_plain(typed)} {value}, ptr {slot}"]
    return [f"{slot} = alloca i128", *stores, f"call void @{noter}(ptr {slot})"]
