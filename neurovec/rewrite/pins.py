"""Find what a copy of a nest takes for granted, and state it as tests that the compiler folds.

A copy has the nest's macros expanded, its constants folded, and its types and offsets spelled out. If an
edit or another build changes any of those, a test turns false and the source's own nest runs.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from neurovec.analysis.region import exits, expressions
from neurovec.codegen.scalars import literal
from neurovec.codegen.stored import SPELLING_MACRO
from neurovec.edit.lines import before_statement
from neurovec.edit.replacement import splice
from neurovec.errors import SourceError
from neurovec.frontend import kinds, libclang
from neurovec.frontend.directives import Text, closing, is_name, read_text
from neurovec.frontend.libclang import VISIT_CHILDREN, Cursor, identity, kind, walk
from neurovec.frontend.search import LoopCursor, search_loops
from neurovec.frontend.tree import cast, const
from neurovec.frontend.tree_containers import is_container
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.types import (
    has_variable_length,
    is_arithmetic,
    is_bool,
    is_enum,
    is_iterator,
    without_reference,
)
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.project import Project
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.probe import compile_unit

Key = tuple[Path, int]
Pins = tuple[str, ...]

_TYPE_NAMES = (kinds.TYPEDEF, kinds.TYPE_ALIAS, *kinds.CLASSES)
_EXPANSION = re.compile(rb'^\s*neurovec_pin (\d+) (\d+)\s+(".*")\s*$', re.MULTILINE)
_SIZES = {"float": 4, "double": 8}


class _Found(NamedTuple):
    tests: list[str]
    uses: list[str]
    """Each name in the nest, with any arguments. Those that are macros are to be pinned."""
    names: set[str]
    """Those that the copy's call spells, which no macro may hide."""


def find_pins(project: Project, analysis: UnitAnalysis) -> dict[Key, Pins | Refusal]:
    """For each of the unit's nests that has an affine form."""
    assert analysis.target is not None
    instances = {x.site.key: x for x in analysis.instances if x.subject.region}
    unit, changed = analysis.unit, {x: project.texts[x] for x in project.changed & analysis.names.keys()}
    tree = libclang.parse(project.clang, unit, analysis.target, changed)
    found: dict[Key, _Found] = {}
    pins: dict[Key, Pins | Refusal] = dict.fromkeys(instances, Reason.DIFFERS())
    for loop in search_loops(tree, unit.directory, analysis.names, lambda _: False):
        if (key := (libclang.path_of(loop.cursor, unit.directory), loop.cursor.location.offset)) in instances:
            try:
                found[key] = _Reader(tree, loop, instances[key]).read()
            except RefusedError as error:
                pins[key] = error.refusal
    try:
        expansions = _expansions(project, analysis, found)
    except SourceError as error:
        return pins | dict.fromkeys(found, Reason.COPY_FAILS(cause=error.cause))
    for (key, own), expanded in zip(found.items(), expansions, strict=True):
        if hidden := own.names.intersection(expanded):
            pins[key] = Reason.HIDDEN_BY_MACRO(name=min(hidden))
        else:
            pins[key] = (*own.tests, *(f"NEUROVEC_SPELLS({text}, {use})" for use, text in expanded.items()))
    return pins


def _expansions(
    project: Project, analysis: UnitAnalysis, found: Mapping[Key, _Found]
) -> list[dict[str, str]]:
    """For each nest, what the preprocessor makes of its macros where it stands, as string literals."""
    probes: dict[Path, list[tuple[int, int, bytes]]] = {}
    for number, ((path, offset), own) in enumerate(found.items()):
        lines = [SPELLING_MACRO, "#define NEUROVEC_EXPANDED(...) NEUROVEC_TEXT(__VA_ARGS__)"]
        for position, use in enumerate(own.uses):
            probe = f"neurovec_pin {number} {position} NEUROVEC_EXPANDED({use})"
            lines += [f"#ifdef {use.partition('(')[0].strip()}", probe, "#endif"]
        added = before_statement(project.texts[path], offset, [x.encode("latin-1") for x in lines], b"")
        probes.setdefault(path, []).append(added)
    texts = remapped(project, analysis)
    texts |= {analysis.names[path]: splice(project.texts[path], added) for path, added in probes.items()}
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "expanded")
        compile_unit(
            project.clang, analysis.unit, texts, ["-w", "-E", "-P", "-o", str(output)], Path(scratch)
        )
        printed = _EXPANSION.findall(output.read_bytes())
    uses = [own.uses for own in found.values()]
    expanded: list[dict[str, str]] = [{} for _ in found]
    for number, position, text in printed:
        use = uses[int(number)][int(position)].encode("latin-1").decode(errors="replace")
        expanded[int(number)].setdefault(use, text.decode(errors="replace"))
    return expanded


class _Reader:
    def __init__(self, tree: Any, loop: LoopCursor, instance: NestInstance) -> None:
        self._tree, self._loop, self._instance = tree, loop, instance
        self._code = {identity(loop.cursor): loop.cursor}
        """The nest, and the functions that it inlines."""
        self._own: set[int] = set()
        self._used: dict[int, Cursor] = {}
        self._fields: dict[int, dict[int, Cursor]] = {}
        self._owners: dict[int, Cursor] = {}
        """The class of `this`, if the nest itself uses a member through it."""
        self._takes_sizes, self._is_in_callee = False, False
        self._relies_on_lengths = bool(instance.subject.region and exits(instance.subject.region.body))

    def read(self) -> _Found:
        walk(self._loop.cursor, self._visit)
        outside = [cursor for key, cursor in self._used.items() if key not in self._own]
        tests = [test for declaration in outside for test in self._of_declaration(declaration)]
        function = self._loop.function
        if kind(function) in (kinds.FUNCTION, kinds.METHOD) and function.spelling.isidentifier():
            # A function is often pasted under another name, to be changed.
            tests.insert(0, f'__builtin_strcmp(__func__, "{function.spelling}") == 0')
        for owner in self._owners.values():
            tests += self._of_object(
                "(*this)", owner.type, (), kind(function) == kinds.METHOD and function.is_const_method()
            )
        region = self._instance.subject.region
        assert region is not None
        types = {node.type for node in expressions(region.body)}
        tests += [f"((char)-1 < 0) == {int(x.signed)}" for x in types if x.name == "char"]
        tests += sorted(f"sizeof({x.name}) == {x.size}" for x in types if x.name in _SIZES)
        variables = [x for x in outside if kind(x) in (kinds.VARIABLE, kinds.PARAMETER)]
        self._check_assertions({variable.spelling for variable in variables})
        names = {*(x.spelling for x in variables), *(word for x in types for word in x.name.split())}
        uses = [name.encode().decode("latin-1") for name in sorted(names)]  # As `Text` spells them.
        uses += [use for cursor in self._code.values() for use in self._uses(cursor)]
        return _Found(list(dict.fromkeys(tests)), list(dict.fromkeys(uses)), names)

    def _visit(self, cursor: Cursor, _: Cursor) -> int:
        category = kind(cursor)
        if category == kinds.MEMBER and not self._is_in_callee and _is_on_this(cursor):
            self._owners[identity(cursor.referenced.semantic_parent)] = cursor.referenced.semantic_parent
        elif category == kinds.THIS and not self._is_in_callee:
            owner = cursor.type.get_pointee().get_declaration()
            self._owners[identity(owner)] = owner
        self._takes_sizes |= category == kinds.SIZEOF
        is_accessor = category == kinds.CALL and cursor.spelling in ("size", "ssize", "end", "cend")
        self._relies_on_lengths |= category == kinds.RANGE_FOR or is_accessor
        if category == kinds.NAME and cursor.spelling.startswith("__begin"):  # A range-for's own.
            return VISIT_CHILDREN
        if category < kinds.REFERENCES.start:
            self._own.add(identity(cursor))
        elif category in (kinds.NAME, kinds.MEMBER, kinds.TYPE_REFERENCE) and (used := cursor.referenced):
            if kind(used) == kinds.FIELD:
                self._fields.setdefault(identity(used.semantic_parent), {})[identity(used)] = used
            elif kind(used) not in kinds.FUNCTIONS:
                self._used[identity(used)] = used
            elif (body := used.get_definition()) and not libclang.in_system_header(body):
                self._visit_callee(body)
        return VISIT_CHILDREN

    def _visit_callee(self, function: Cursor) -> None:
        if identity(function) not in self._code:
            self._code[identity(function)] = function
            was_in_callee, self._is_in_callee = self._is_in_callee, True
            walk(function, self._visit)
            self._is_in_callee = was_in_callee

    def _of_declaration(self, declaration: Cursor) -> Iterator[str]:
        category = kind(declaration)
        if category in _TYPE_NAMES and not libclang.in_system_header(declaration):
            yield from self._of_object(f"(*({declaration.type.spelling} *)0)", declaration.type, ())
        elif category == kinds.ENUM_CONSTANT:
            yield f"(long){_qualified(declaration)} == {declaration.enum_value}"
        elif category in (kinds.VARIABLE, kinds.PARAMETER):
            name, type_ = _qualified(declaration), c_type(declaration.type)
            yield from self._of_object(name, declaration.type, ())
            if self._takes_sizes and category == kinds.VARIABLE and type_.kind in ("array", "record"):
                yield f"sizeof {name} == {type_.size}"
            is_constant = (
                type_.kind in ("int", "float") and declaration.type.get_canonical().is_const_qualified()
            )
            if is_constant and (number := libclang.constant(declaration)) is not None:
                value = const(number, type_) if type_.kind == "float" else cast(const(int(number)), type_)
                yield f"{name} == {literal(value)}"

    def _of_object(
        self, text: str, clang_type: Any, within: tuple[int, ...], is_const: bool = False
    ) -> Iterator[str]:
        """`within` are the records that lead here, since one may point to its own kind."""
        canonical = without_reference(clang_type)
        is_const |= canonical.is_const_qualified()  # A record's or an array's reaches its parts.
        try:
            type_ = c_type(canonical)
        except RefusedError:  # The nest can't have computed with it.
            return
        if self._relies_on_lengths and type_.kind == "array" and type_.size:
            yield f"sizeof {text} == {type_.size}"
        if is_iterator(canonical) or (type_.kind == "record" and is_container(canonical.get_declaration())):
            name = canonical.get_declaration().type.get_canonical().spelling
            yield f"NEUROVEC_IS((const __typeof__({text}) *)0, const {name} *)"
            yield f"sizeof {text} == {type_.size}"  # A debug mode has another layout.
            inner = canonical.get_template_argument_type(0).get_canonical()
            inner = inner.get_pointee() if is_iterator(canonical) else inner
            if (
                inner.get_size() > 0
                and not is_arithmetic(inner)
                and (own := identity(canonical.get_declaration())) not in within
            ):
                yield f"sizeof {text}[0] == {inner.get_size()}"
                yield from self._of_object(f"{text}[0]", inner, (*within, own), is_const)
        elif type_.kind == "record":
            record = identity(canonical.get_declaration())
            for field in self._fields.get(record, {}).values() if record not in within else ():
                offset = field.get_field_offsetof() // 8
                yield f"__builtin_offsetof(__typeof__({text}), {field.spelling}) == {offset}"
                yield from self._of_object(
                    f"{text}.{field.spelling}", field.type, (*within, record), is_const
                )
        elif type_.element is None:
            if is_bool(canonical) or is_enum(canonical):
                yield f"(long)(__typeof__({text}))-1 == {1 if is_bool(canonical) else _all_ones(canonical)}"
            elif type_.name:
                yield f"NEUROVEC_IS({text}, {type_.name})"
        elif _is_plain(element := _element(canonical)):
            spelled = re.sub(r"\b_*restrict\b", "__restrict", element.spelling)
            spelled = f"__typeof__({spelled})" if "[" in spelled else spelled
            qualifier = " const" * (is_const and type_.kind == "array")
            yield f"NEUROVEC_IS({text}, {spelled}{qualifier} *)".replace("* *", "**")
        elif type_.element.kind != "void":
            if has_variable_length(element) and type_.element.kind == "array":
                yield f"sizeof {text}[0] != sizeof(void *)"
            elif type_.element.size:
                yield f"sizeof {text}[0] == {type_.element.size}"
            yield from self._of_object(f"{text}[0]", element, within, is_const and type_.kind == "array")

    def _uses(self, cursor: Cursor) -> Iterator[str]:
        start, end = cursor.extent.start, cursor.extent.end
        content = libclang.file_contents(self._tree, start.file or cursor.location.file)
        text = read_text(content)
        undefined = {word for x in text.directives if x.name == "undef" for word in x.words}
        for index in text.span(start.offset, end.offset):
            if not is_name(word := text.words[index]) or word in ("for", "while", "if", "return", "defined"):
                continue
            if word in undefined and cursor is not self._loop.cursor:
                raise RefusedError(Reason.HIDDEN_BY_MACRO(name=word))
            is_call = text.words[index + 1 : index + 2] == ["("]
            last = closing(text.words, index + 1) if is_call else index
            written = content[text.offsets[index] : text.offsets[last] + len(text.words[last])]
            yield " ".join(
                re.sub(r"/\*.*?\*/|//[^\r\n]*|\\\s", " ", written.decode("latin-1"), flags=re.S).split()
            )

    def _check_assertions(self, variables: set[str]) -> None:
        """Under NDEBUG the reader sees no such use of what the nest leaves in a variable."""
        extent, site = self._loop.function.extent, self._instance.site
        content = libclang.file_contents(self._tree, self._loop.cursor.location.file)
        region, own = self._instance.subject.region, content[site.offset : site.end_offset].decode("latin-1")
        assert region is not None
        words = Text(
            content[extent.start.offset : site.offset] + content[site.end_offset : extent.end.offset]
        ).words
        asserted = {
            name
            for index, word in enumerate(words[:-1])
            if word == "assert"
            for name in words[index + 1 : closing(words, index + 1)]
        }
        values = [
            *region.symbols.values(),
            *region.inputs.values(),
            *(x.address for x in region.arrays.values()),
        ]
        passed = {getattr(node.value, "name", "") for value in values for node in value.walk()}
        outputs = {getattr(region.inputs[name].value, "name", "") for name in region.outputs}
        for name in sorted((asserted & variables) - outputs):
            change = rf"\b{name}\s*(?:[-+*/%&|^]|<<|>>)?=(?!=)|\b{name}\s*(?:\+\+|--)|(?:\+\+|--)\s*{name}\b"
            if name not in passed or re.search(change, own):
                raise RefusedError(Reason.ASSERTED_AFTER(name=name))


def _is_on_this(member: Cursor) -> bool:
    """libclang doesn't show a `this` that isn't written."""
    is_written = any(kind(part) in kinds.EXPRESSIONS for part in libclang.children(member))
    return not is_written and member.referenced is not None


def _qualified(declaration: Cursor) -> str:
    names, parent = [declaration.spelling], declaration.semantic_parent
    while parent is not None and kind(parent) not in kinds.FUNCTIONS:
        is_scope = kind(parent) == kinds.NAMESPACE or kind(parent) in kinds.CLASSES or parent.is_scoped_enum()
        names[:0] = [parent.displayname] * bool(is_scope and parent.displayname)
        parent = parent.semantic_parent
    return "::".join(names)


def _element(canonical: Any) -> Any:
    is_pointer = c_type(canonical).kind == "pointer"
    return (canonical.get_pointee() if is_pointer else canonical.get_array_element_type()).get_canonical()


def _is_plain(canonical: Any) -> bool:
    """Whether it can be spelled anywhere, in C and in C++."""
    type_ = c_type(canonical)
    if type_.element:
        return bool(type_.size) and _is_plain(_element(canonical))
    return bool(type_.name) and not is_bool(canonical) and not is_enum(canonical)


def _all_ones(canonical: Any) -> object:
    return cast(cast(const(-1), c_type(canonical)), const(0).type).value
