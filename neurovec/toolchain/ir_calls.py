"""Which functions of an unoptimized module may call which, and which may be inlined."""

import functools
import re
from collections.abc import Callable, Iterable

from neurovec.toolchain.ir_module import GLOBAL, NAME, Module, reached
from neurovec.toolchain.multiply_adds import calls_a_pointer

_ADDRESS = re.compile(rf"(?>@{NAME})(?!\()")


class CallGraph:
    def __init__(self, module: Module) -> None:
        self._module, functions = module, module.functions
        self.globals_of = functools.cache(lambda name: GLOBAL.findall(functions[name].body))
        self._attributes = functools.cache(lambda name: module.attributes(functions[name]))
        self._is_indirect = functools.cache(lambda name: calls_a_pointer(functions[name].body))

    def called_by(self, names: Iterable[str]) -> set[str]:
        """The functions among these globals, and all that they lead to by name."""
        return reached(self._functions_in(names), self._mentions)

    def run_by(self, functions: Iterable[str], code: str = "") -> set[str]:
        """All that these functions and this code may run, through pointers too."""
        found = self.called_by([*functions, *GLOBAL.findall(code)])
        return (
            found | self._addressed if calls_a_pointer(code) or any(map(self._is_indirect, found)) else found
        )

    def grown(self, functions: Iterable[str], is_inlined: Callable[[str], bool] | None = None) -> set[str]:
        """These, and all that they are inlined into."""
        found, pending = set[str](), list(functions)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self._callers.get(name, ()) if (is_inlined or self.may_inline)(name) else ()
        return found

    def may_inline(self, name: str) -> bool:
        return "noinline" not in self._attributes(name)

    def hangs_on_size(self, name: str) -> bool:
        """Whether it is inlined or not by its size. A static function's only call always is."""
        attributes, calls = self._attributes(name), len(self._callers.get(name, ()))
        is_certain = "alwaysinline" in attributes or ("internal" in attributes and calls == 1)
        return bool(calls) and not is_certain and self.may_inline(name)

    def _functions_in(self, names: Iterable[str]) -> list[str]:
        return [x for name in names if (x := self._aliases.get(name, name)) in self._module.functions]

    @functools.cached_property
    def _aliases(self) -> dict[str, str]:
        variables = self._module.variables.items()
        return {x: GLOBAL.findall(text)[-1] for x, text in variables if " alias " in f" {text[:80]}"}

    @functools.cached_property
    def _mentions(self) -> dict[str, list[str]]:
        """The functions that each one names, as often as it does."""
        return {name: self._functions_in(self.globals_of(name)) for name in self._module.functions}

    @functools.cached_property
    def _callers(self) -> dict[str, list[str]]:
        callers: dict[str, list[str]] = {}
        for caller, callees in self._mentions.items():
            for callee in callees:
                callers.setdefault(callee, []).append(caller)
        return callers

    @functools.cached_property
    def _addressed(self) -> set[str]:
        """The functions that a pointer may lead to."""
        texts = (*self._module.variables.values(), *(x.body for x in self._module.functions.values()))
        return self.called_by(name for text in texts for name in _ADDRESS.findall(text))
