"""Retrace the preprocessor through the project's files, and through the branches that it dropped."""

import bisect
import functools
import itertools
import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from neurovec import limits
from neurovec.frontend import libclang
from neurovec.frontend.conditions import Evaluation, Test, evaluate, together
from neurovec.frontend.directives import (
    ALTERNATIVES,
    ANY_NAME,
    INCLUDES,
    OPENING,
    Directive,
    Text,
    is_name,
    read_text,
)
from neurovec.toolchain.database import Unit

_SEARCH_FLAGS = ("-I", "-iquote")


@dataclass(eq=False)
class Branch:
    """A branch of a conditional, or one reading of a file."""

    parent: "Branch | None" = None
    is_taken: bool = True
    holds: Evaluation = field(default_factory=Evaluation)
    """What keeps it taken, as long as its parent is; or what keeps it dropped."""
    conditional: object = None
    """The same for the branches of one conditional."""
    is_optional: bool = False
    """Whether it or one around it depends on the configuration."""

    def outwards(self) -> Iterator["Branch"]:
        """The branches that decide whether this one is read."""
        branch: Branch | None = self
        while branch is not None:
            yield branch
            branch = branch.parent if branch.is_taken else None


class Place(NamedTuple):
    branch: Branch
    time: int


class Change(NamedTuple):
    """A `#define` or `#undef`."""

    directive: Directive
    branch: Branch
    time: int


@dataclass
class _Conditional:
    outer: Branch
    evaluations: list[Evaluation] = field(default_factory=list)
    taken: Evaluation | None = None


class Branches:
    """The conditionals, macros and declarations of a unit.

    Dropped code belongs to the outermost dropped branch around it, since that alone keeps it out.
    """

    def __init__(self, tree: Any, unit: Unit) -> None:
        self.time = 0
        self.changes: dict[str, list[Change]] = defaultdict(list)
        self.declarations: dict[str, list[Place]] = defaultdict(list)
        """Only those that depend on the configuration."""
        self.readings: dict[Path, list[list[Place]]] = defaultdict(list)
        """For each time that a file is read, the place of each of its sections."""
        self.texts: dict[Path, Text] = {}
        self.path = functools.partial(libclang.resolve, unit.directory)
        self._tree, self._unit = tree, unit
        self._current: dict[str, Change] = {}
        self._given: dict[str, Directive | None] = {}
        self._expanding: set[str] = set()
        self._seen_dropped: set[tuple[Path, Branch]] = set()
        self._included: dict[tuple[Path, int], deque[Path]] = defaultdict(deque)
        self._counts: Counter[Path] = Counter()
        self._skipped: dict[Path, tuple[list[int], list[int]]] = {}
        for path in self._find_files():
            self._read(path, Branch())

    @functools.cached_property
    def brought_in(self) -> set[str]:
        return set[str]().union(*(text.brought_in for text in self.texts.values()))

    def last_change(self, name: str) -> int:
        return self.changes[name][-1].time if name in self.changes else 0

    def is_defined(self, name: str) -> bool:
        if name in self._current:
            return self._current[name].directive.name == "define"
        return name in self._outside

    def is_from_system(self, name: str) -> bool:
        return name in self._outside and name not in self._current and self.given(name) is None

    def is_from_system_header(self, name: str) -> bool:
        return self.is_from_system(name) and self._outside[name].location.file is not None

    def given(self, name: str) -> Directive | None:
        """A macro's definition on the command line."""
        if name not in self._given:
            # The compiler's own version comes by way of the command line too.
            macro = None if name.startswith("__clang_") else self._outside.get(name)
            is_given = macro is not None and libclang.presumed_line(macro.location)[0] == "<command line>"
            self._given[name] = _definition(macro) if is_given else None
        return self._given[name]

    def value_of(self, name: str) -> Evaluation:
        """Follow a macro's value to the conditions that chose it, unless a build may set it."""
        change = self._current.get(name)
        if name in self._expanding or (change is None and name not in ("__STDC_VERSION__", "__cplusplus")):
            return Evaluation(untestable=name)
        self._expanding.add(name)
        directive = change.directive if change else _definition(self._outside[name])
        body = ["0" if word in (directive.parameters or ()) else word for word in directive.body]
        inner = evaluate(body, self)
        self._expanding.remove(name)
        is_whole = len(body) == 1 or (body[:1] == ["("] and directive.parameters is None)
        value = inner.value if is_whole else None
        choice = together(
            branch.holds for other in self.changes.get(name, ()) for branch in other.branch.outwards()
        )
        own = {test for test in choice.tests if test.macro == name}
        is_chosen = change and (change.branch.is_optional or change.directive in self._own_directives)
        if not directive.names and (own or not is_chosen):  # A default, or a line of a generated header.
            return Evaluation(value, untestable=name)
        return together((inner, replace(choice, tests=choice.tests - own)), value)

    def still_holds(self, test: Test, time: int) -> bool:
        """Whether making the test at this other time is as good, in every configuration."""
        first, last = sorted((test.time, time))
        # A macro that is undefined now was so earlier, unless an #undef lies between; and so on.
        hiding = "define" if test.is_defined == (test.time <= time) else "undef"
        return self._repeated(test) is not None or not any(
            first < change.time <= last and (change.branch.is_taken or change.directive.name == hiding)
            for change in self.changes.get(test.macro, ())
        )

    def completed(self, evaluation: Evaluation) -> Evaluation:
        """Add the tests that keep the first reading of an unguarded header, which defines a macro again."""
        firsts = filter(None, map(self._repeated, evaluation.tests))
        whole = together(
            [evaluation, *(branch.holds for first in firsts for branch in first.branch.outwards())]
        )
        return whole if whole.tests == evaluation.tests else self.completed(whole)

    def _repeated(self, test: Test) -> Change | None:
        changes = self.changes.get(test.macro, [])
        if len(changes) < 2 or any(change.directive is not changes[0].directive for change in changes):
            return None
        return next(
            (change for change in changes if change.branch.is_taken and change.time <= test.time), None
        )

    @functools.cached_property
    def _own_directives(self) -> set[Directive]:
        return set(self.texts[self._unit.path.resolve()].directives)

    @functools.cached_property
    def _outside(self) -> dict[str, Any]:
        """The macros of the compiler, the command line and system headers."""
        flags = self._unit.flags
        joined = (
            flag + after if flag in ("-D", "-U") else flag for flag, after in itertools.pairwise([*flags, ""])
        )
        last = {flag[2:].partition("=")[0]: flag[1] for flag in joined if flag.startswith(("-D", "-U"))}
        return {name: macro for name, macro in libclang.outside_macros(self._tree) if last.get(name) != "U"}

    def _find_files(self) -> list[Path]:
        """Load the project's files, and give those that no other includes, with the source last."""
        roots = []
        for file, includer, offset in libclang.inclusions(self._tree):
            path = self.path(libclang.file_name(file))
            if not libclang.is_system_file(self._tree, file):
                self._counts[path] += 1
                if path not in self.texts:
                    self.texts[path] = read_text(libclang.file_contents(self._tree, file))
                    ranges = sorted(libclang.skipped_ranges(self._tree, file))
                    ends = itertools.accumulate((end for _, end in ranges), max)
                    self._skipped[path] = [start for start, _ in ranges], [0, *ends]
            parent = self.path(libclang.file_name(includer)) if includer else None
            if parent in self.texts:
                directives = self.texts[parent].directives
                number = bisect.bisect_right(directives, offset, key=lambda directive: directive.offset) - 1
                self._included[parent, directives[number].offset].append(path)
            elif path in self.texts:
                roots.append(path)
        return sorted(roots, key=self._unit.path.resolve().__eq__)

    def _read(self, path: Path, branch: Branch) -> None:
        text = self.texts[path]
        places: list[Place] = []
        if branch.is_taken:
            self.readings[path].append(places)
        open_: list[_Conditional] = []
        for section, directive in enumerate([*text.directives, None]):
            places.append(Place(branch, self.time))
            if branch.is_optional and text.section(section):
                for name in text.declared[section]:
                    self.declarations[name].append(places[-1])
            if directive is None:
                break
            self.time += 1
            if directive.name in OPENING:
                open_.append(_Conditional(branch))
            if directive.name in OPENING + ALTERNATIVES and open_:
                branch = self._enter(path, directive, open_[-1])
            elif directive.name == "endif" and open_:
                branch = open_.pop().outer
            elif not branch.is_taken and not branch.is_optional:
                continue
            elif directive.name in ("define", "undef") and directive.words:
                self.changes[directive.words[0]].append(change := Change(directive, branch, self.time))
                if branch.is_taken:
                    self._current[directive.words[0]] = change
            elif directive.words[:2] == ["pop_macro", "("] and directive.words[2:] and branch.is_optional:
                self.changes[directive.words[2].strip('"')].append(Change(directive, branch, self.time))
            elif directive.name in INCLUDES and directive.words:
                self._include(path, directive, branch)

    def _enter(self, path: Path, directive: Directive, conditional: _Conditional) -> Branch:
        outer = conditional.outer
        if not outer.is_taken and not outer.is_optional:
            return outer
        evaluation = conditional.taken or evaluate(directive.condition, self)
        if not outer.is_taken:
            is_ruled_out = conditional.taken or (evaluation.is_fixed and evaluation.value == 0)
            conditional.taken = evaluation if evaluation.is_fixed and evaluation.value else conditional.taken
            return Branch(is_taken=False) if is_ruled_out else outer
        if conditional.taken:
            return Branch(outer, False, evaluation, conditional, not evaluation.is_fixed)
        starts, ends = self._skipped[path]
        end = directive.following.offset if directive.following else directive.offset
        is_taken = ends[bisect.bisect_right(starts, directive.offset)] <= end
        if (
            evaluation.value is not None and self._counts[path] > 1
        ):  # libclang's ranges are for the first reading.
            is_taken = bool(evaluation.value)
        elif evaluation.value is not None and bool(evaluation.value) != is_taken:
            evaluation = Evaluation(untestable=next(filter(is_name, reversed(directive.words)), "#if"))
        evaluation = Evaluation() if directive.is_guard else evaluation
        conditional.evaluations.append(evaluation)
        if not is_taken:
            return Branch(outer, False, evaluation, conditional, not evaluation.is_fixed)
        conditional.taken, holds = evaluation, together(conditional.evaluations)
        return Branch(outer, True, holds, conditional, outer.is_optional or not holds.is_fixed)

    def _include(self, path: Path, directive: Directive, branch: Branch) -> None:
        if branch.is_taken:
            waiting = self._included[path, directive.offset]
            if waiting and (header := waiting.popleft()) in self.texts:
                holds = (
                    self._choice_of_header(directive.words[0])
                    if is_name(directive.words[0])
                    else Evaluation()
                )
                self._read(
                    header, Branch(branch, True, holds, None, branch.is_optional or not holds.is_fixed)
                )
        elif found := self._look_up(path, directive.words):
            if found not in self.texts:
                self.texts[found] = read_text(found.read_bytes())
            is_done = self.texts[found].is_read_once and found in self.readings
            if not is_done and (found, branch) not in self._seen_dropped:
                self._seen_dropped.add((found, branch))
                self._read(found, branch)
        elif directive.words[0] != "<":
            self.declarations[ANY_NAME].append(Place(branch, self.time))

    def _choice_of_header(self, macro: str) -> Evaluation:
        changes = self.changes.get(macro, [])
        if macro not in self._current or any(change.directive.names for change in changes):
            return Evaluation(untestable=macro)
        return together(branch.holds for change in changes for branch in change.branch.outwards())

    def _look_up(self, includer: Path, words: list[str]) -> Path | None:
        """The project's header that a dropped `#include` names."""
        if is_name(words[0]):
            return None
        name = os.fsdecode("".join(words).encode("latin-1")[1:-1])
        for folder in [*([] if words[0] == "<" else [includer.parent]), *self._folders]:
            header = folder / name
            if os.access(header, os.R_OK) and header.is_file() and header.stat().st_size <= limits.FILE_BYTES:
                return header.resolve()
        return None

    @functools.cached_property
    def _folders(self) -> list[Path]:
        return [
            self._unit.directory / (flag.removeprefix(option) or after)
            for flag, after in itertools.pairwise([*self._unit.flags, ""])
            for option in _SEARCH_FLAGS
            if flag.startswith(option)
        ]


def _definition(macro: Any) -> Directive:
    return Text(b"#define " + libclang.macro_text(macro)).directives[0]
