"""Apply recipes to one module and measure the results, inside a worker process."""

import contextlib
import ctypes
import hashlib
import re
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator

from neurovec.passes.features import features
from neurovec.passes.llvm import Library
from neurovec.passes.measured import TABLE_PREFIX, Measured, Objective, Reference, Request
from neurovec.recipe import Recipe, Step, pipeline

_NAME_ALL = "name-anon-globals"
# A program may rest on these, whatever the recipe does: deep recursion, for one, on tail calls.
_FIRST = f"{_NAME_ALL},always-inline"
_TAIL_CALLS = "function(tailcallelim)"
_DROP_UNUSED = "elim-avail-extern,globaldce"
_LAST = f"{_TAIL_CALLS},{_DROP_UNUSED},constmerge"
_KEPT_MODULES = 8
_FUNCTION = -1
_EXTERNAL, _AVAILABLE_EXTERNALLY = 0, 1
_KEPT_LINKAGES = {2: 5, 3: 6}
"""Maps linkonce and linkonce_odr to weak and weak_odr."""
_NUMBERING = re.compile(rb"[!#]\d+")
_REAL = re.compile(rb" [-+f]?(\d\.\d+e[-+]\d+|0x[0-9A-R]+|(?<=[-+])(?:inf|[qs]?nan)\b(?:\(\w+\))?)")
"""LLVM 23 writes `f0x` before the bits, and names infinities and NaNs."""
_IN_A_REAL = (b"e+", b"e-", b"0x", b"inf", b"nan")
_EXACT_REALS = {b"0.000000e+00", b"1.000000e+00"}
_UNSIGNED = dict(zip(b"89ABCDEF", b"01234567", strict=True))
_LOOSE_ROUNDING = re.compile(rb"^  .* (?:reassoc|arcp|contract|afn) ", re.MULTILINE)


class Optimizer:
    def __init__(
        self, llvm: Library, ir: bytes, at_oz: bytes | None, objective: Objective, keeps_debug_info: bool
    ) -> None:
        self._llvm, self._objective, self._context = llvm, objective, llvm.ContextCreate()
        self._given = llvm.parse(ir, self._context)
        llvm.ContextSetDiscardValueNames(self._context, 1)
        if not keeps_debug_info:
            llvm.StripModuleDebugInfo(self._given)
        self._machine = llvm.machine_for(self._given)
        if at_oz is not None:
            llvm.StripModuleDebugInfo(module := llvm.parse(at_oz, self._context))
            self._at_oz = module
            self._keep_definitions_of(module)
        self._first = self._copy_after(self._given, _FIRST)
        self._modules = OrderedDict[object, int]()
        self._bytes: dict[bytes, int] = {}
        """Caches the size of each function by a hash of its IR."""
        self._working: tuple[Request, int] | None = None
        self._features: tuple[bytes, tuple[int, ...]] = b"", ()

    def close(self) -> None:
        self._llvm.DisposeTargetMachine(self._machine)
        self._llvm.ContextDispose(self._context)

    def reference(self) -> Reference:
        text, triple = self._llvm.text(self._given), ctypes.string_at(self._llvm.GetTarget(self._given))
        return Reference(
            self._consume(self._copy_after(self._at_oz, _NAME_ALL)),
            triple.endswith(b"linux-gnu") and b'"no-builtins"' not in text,
            bool(_LOOSE_ROUNDING.search(text)),
        )

    def features(self) -> tuple[int, ...]:
        return features(self._llvm, self._defined(self._first).values())

    def size_alone_at_oz(self, function: str) -> int:
        """Return the function's size after -Oz's function passes, without inlining."""
        passes = "function(function-simplification<Oz>,simplifycfg)"
        return self._consume(self._copy_after(self._start(Request((), function)), passes)).size

    def measure(self, request: Request) -> Measured:
        if request.focus is not None:
            return self._measured(self._walked(request), request.wants_features)
        module = self._llvm.CloneModule(self._walked(request)) if request.tail else self._made(request.recipe)
        self._run(module, _LAST)
        return self._consume(module, request.wants_features)

    def bitcode(self, recipe: Recipe) -> tuple[bytes, Measured]:
        module = self._made(recipe)
        # Offsets of 32 bits in a table need the usual code model.
        is_small = not self._llvm.GetModuleFlag(module, b"Code Model", len("Code Model"))
        self._run(module, f"{_LAST}{',rel-lookup-table-converter' * is_small},verify")
        made = self._llvm.bitcode(module)
        self._llvm.StripModuleDebugInfo(module)
        return made, self._consume(module)

    def _keep_definitions_of(self, other: int) -> None:
        """Keep the inline functions and template instances that -Oz emits, as other files may use them."""
        llvm = self._llvm
        names = {*self._defined(other), *map(llvm.name, self._variables(other))}
        for value in (*self._defined(self._given).values(), *self._variables(self._given)):
            if llvm.name(value) in names and (linkage := _KEPT_LINKAGES.get(llvm.GetLinkage(value))):
                llvm.SetLinkage(value, linkage)

    def _made(self, recipe: Recipe) -> int:
        """Return a new module with the recipe applied. Recipes often share a first step, which is cached."""
        start, rest = self._first, recipe
        if len(recipe) > 1:
            start = self._kept(recipe[0], lambda: self._made(recipe[:1]))
            rest = recipe[1:]
        module: int = self._llvm.CloneModule(start)
        for step in rest:
            self._apply(module, step)
        return module

    def _walked(self, request: Request) -> int:
        if self._working is not None:
            earlier, module = self._working
            if earlier[:2] != request[:2] or request.tail[: len(earlier.tail)] != earlier.tail:
                self._llvm.DisposeModule(module)
                self._working = None
        if self._working is None:
            earlier, module = request._replace(tail=()), self._llvm.CloneModule(self._start(request))
        self._apply(module, Step(request.tail[len(earlier.tail) :]))
        self._working = request, module
        return module

    def _start(self, request: Request) -> int:
        def make() -> int:
            module = self._made((*request.recipe, Step(())))
            if request.focus is not None:
                self._drop_bodies(module, [request.focus], keeps_data=True)
            return module

        return self._kept(request[:2], make)

    def _kept(self, key: object, make: Callable[[], int]) -> int:
        if key not in self._modules:
            self._modules[key] = make()
        self._modules.move_to_end(key)
        if len(self._modules) > _KEPT_MODULES:
            self._llvm.DisposeModule(self._modules.popitem(last=False)[1])
        return self._modules[key]

    def _copy_after(self, module: int, passes: str) -> int:
        copy: int = self._llvm.CloneModule(module)
        self._run(copy, passes)
        return copy

    def _run(self, module: int, text: str) -> None:
        self._llvm.run(module, text, self._machine)

    def _apply(self, module: int, step: Step) -> None:
        """Run one step. Functions outside it are marked optnone, so that function passes skip them."""
        if step.passes:
            others = () if step.functions is None else self._defined(module).keys() - set(step.functions)
            with (
                self._marked(module, others, "optnone"),
                self._marked(module, step.never_inline, "noinline", "alwaysinline"),
            ):
                self._run(module, pipeline(step.passes))

    @contextlib.contextmanager
    def _marked(self, module: int, names: Collection[str], *attributes: str) -> Iterator[None]:
        """Give the first attribute, inside the block, to the named functions that have none of them."""
        llvm, defined = self._llvm, self._defined(module) if names else {}
        kinds = [llvm.GetEnumAttributeKindForName(name.encode(), len(name)) for name in attributes]
        marked = {
            name
            for name in defined.keys() & names
            if not any(llvm.GetEnumAttributeAtIndex(defined[name], _FUNCTION, kind) for kind in kinds)
        }
        for name in marked:
            llvm.AddAttributeAtIndex(
                defined[name], _FUNCTION, llvm.CreateEnumAttribute(self._context, kinds[0], 0)
            )
        yield
        for name, function in self._defined(module).items() if marked else ():
            if name in marked:
                llvm.RemoveEnumAttributeAtIndex(function, _FUNCTION, kinds[0])

    def _drop_bodies(self, module: int, kept: Collection[str], keeps_data: bool) -> None:
        llvm = self._llvm
        aliased = {llvm.AliasGetAliasee(alias) for alias in llvm.children("GlobalAlias", module)}
        for value in (*self._defined(module).values(), *(() if keeps_data else self._variables(module))):
            if (name := llvm.name(value)) in kept:
                llvm.SetLinkage(value, _EXTERNAL)  # So that it stays, and has a symbol.
            elif value not in aliased and not name.startswith("llvm."):
                llvm.SetComdat(value, None)
                llvm.SetLinkage(value, _AVAILABLE_EXTERNALLY)
        self._run(module, _DROP_UNUSED)

    def _consume(self, module: int, wants_features: bool = False) -> Measured:
        try:
            return self._measured(module, wants_features)
        finally:
            self._llvm.DisposeModule(module)

    def _measured(self, module: int, wants_features: bool) -> Measured:
        llvm, defined = self._llvm, self._defined(module)
        pieces = llvm.text(module).split(b"\ndefine ")[1:]
        bodies = {name: piece.partition(b"\n}\n")[0] for name, piece in zip(defined, pieces, strict=True)}
        digest, data = _hash(b"".join(bodies.values())), {}
        if self._objective == Objective.BYTES:
            hashes = {name: _hash(_NUMBERING.sub(b"", body)) for name, body in bodies.items()}
            self._compile(module, {name: key for name, key in hashes.items() if key not in self._bytes})
            sizes = {name: self._bytes[key] for name, key in hashes.items()}
            layout = llvm.GetModuleDataLayout(module)
            for variable in self._variables(module):
                data[llvm.name(variable)] = llvm.ABISizeOfType(layout, llvm.GlobalGetValueType(variable))
        else:
            sizes = {name: _instructions(body) for name, body in bodies.items()}
        if wants_features and self._features[0] != digest:
            self._features = digest, features(llvm, defined.values())
        values = (value for kind in ("Function", "Global") for value in llvm.children(kind, module))
        return Measured(
            sizes,
            digest,
            {name: _reals(body) for name, body in bodies.items() if any(mark in body for mark in _IN_A_REAL)},
            frozenset(
                llvm.name(value) for value in values if llvm.IsDeclaration(value) and llvm.GetFirstUse(value)
            ),
            sum(data.values()),
            {name: size for name, size in data.items() if name.startswith(TABLE_PREFIX)},
            self._features[1] if wants_features else (),
        )

    def _compile(self, module: int, hashes: dict[str, bytes]) -> None:
        if hashes:
            copy = self._llvm.CloneModule(module)
            self._drop_bodies(copy, hashes, keeps_data=False)
            self._run(copy, _TAIL_CALLS)
            self._llvm.SetModuleInlineAsm2(copy, b"", 0)  # It may need the command line's options.
            sizes = self._llvm.symbol_sizes(copy, self._machine)
            self._bytes |= {key: sizes[name.removeprefix("\1")] for name, key in hashes.items()}
            self._llvm.DisposeModule(copy)

    def _defined(self, module: int) -> dict[str, int]:
        llvm = self._llvm
        return {
            llvm.name(function): function
            for function in llvm.children("Function", module)
            if not llvm.IsDeclaration(function)
        }

    def _variables(self, module: int) -> list[int]:
        llvm = self._llvm
        return [variable for variable in llvm.children("Global", module) if not llvm.IsDeclaration(variable)]


def _instructions(body: bytes) -> int:
    """Count instructions: each starts with an indent of two, and its further lines have more."""
    return body.count(b"\n  ") - body.count(b"\n   ") - body.count(b"\n  ]")


def _reals(body: bytes) -> frozenset[bytes]:
    """Return the floating-point constants without their signs, which passes move about."""
    found = set(_REAL.findall(body)) - _EXACT_REALS
    return frozenset(
        b"0x%c%b" % (_UNSIGNED.get(real[2], real[2]), real[3:]) if real.startswith(b"0x") else real
        for real in found
    )


def _hash(text: bytes) -> bytes:
    return hashlib.sha1(text, usedforsecurity=False).digest()
