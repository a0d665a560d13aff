"""Load libclang and parse a unit. Also the few calls that its Python bindings lack."""

import contextlib
import ctypes
import functools
import itertools
import os
import sys
import threading
from array import array
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from clang import cindex

from neurovec.errors import UnreadableError
from neurovec.frontend import kinds
from neurovec.frontend.memo import remembered
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.frontend import reading_flags
from neurovec.toolchain.target import Target

Cursor = Any

# Older libraries can't name an operator that comes from a macro, so the bundled one stands in for them.
_OLDEST_USABLE = 17
_BINARY = ". .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,"
_UNARY = ". x++ x-- ++ -- & * + - ~ ! __real __imag __extension__ co_await"
_BINARY_OPERATORS, _UNARY_OPERATORS = _BINARY.split(), _UNARY.split()
_EVALUATES_TO_INT, _EVALUATES_TO_FLOAT = 1, 2
_TERSE_OUTPUT = 17
_INTERNAL_LINKAGE, _PUBLIC = 2, 1
_EXTERN, _STATIC, _REGISTER = 2, 3, 7
_RECORD_MACROS, _KEEP_GOING = 0x1, 0x200

_STOP, SKIP_CHILDREN, VISIT_CHILDREN = 0, 1, 2


def own_library(clang: Clang) -> Path | None:
    """The libclang that was built with this clang."""
    folder = clang.resource_dir.parent.parent
    names = (f"libclang-{clang.major}.so*", "libclang.so*", "libclang.dylib")
    found = (path for name in names for path in sorted(folder.glob(name)) if path.exists())
    return next(found, None) if clang.major >= _OLDEST_USABLE else None


def parse(
    clang: Clang,
    unit: Unit,
    target: Target,
    texts: Mapping[Path, bytes],
    instantiations: bool = False,
    despite_errors: bool = False,
    records_macros: bool = False,
) -> Any:
    """The unit's syntax tree, reading `texts` in place of those files.

    With `instantiations`, its top level is what code generation is given: it has every function that was made
    from a template, and nothing from a precompiled header.
    """
    if not cindex.Config.loaded:
        cindex.Config.set_compatibility_check(False)
        if library := own_library(clang):
            cindex.Config.set_library_file(str(library))
    if (flags := reading_flags(clang, unit)) is None:
        raise _failure(clang, unit, 1, "can't be given its flags, since `clang -###` doesn't show them")
    arguments = [f"-std={target.standard}"] if unit.language == "c++" else []
    arguments += target.implied_flags
    # A newer library would lay out some classes otherwise.
    arguments += [f"-fclang-abi-compat={clang.major}"] * (clang.major < _OLDEST_USABLE)
    # libclang hides what is inside an OpenMP region, so it sees the macro but not the directives.
    arguments += [flag for flag in flags if flag.partition("=")[0] != "-fopenmp"]
    arguments += ["-resource-dir", str(clang.resource_dir), "-x", unit.language]
    arguments += ["-Wno-everything", "-ferror-limit=0", "-fno-spell-checking"]
    # clang looks for includes beside the name that it was given, which matters when that is a link.
    own = unit.path.resolve()
    unsaved = [(os.fsencode(unit.path if path == own else path), text) for path, text in texts.items()]
    try:
        with contextlib.chdir(unit.directory):
            tree = _index(instantiations).parse(
                os.fsencode(unit.name),
                list(map(os.fsencode, arguments)),
                unsaved,
                _KEEP_GOING * despite_errors | _RECORD_MACROS * records_macros,
            )
    except cindex.TranslationUnitLoadError:
        raise _failure(clang, unit, 1, "refuses its flags") from None
    for diagnostic in () if despite_errors else tree.diagnostics:
        where = diagnostic.location
        # One version's intrinsics headers name builtins that another lacks. No loop depends on those.
        in_builtin_header = where.file and Path(file_name(where.file)).is_relative_to(clang.resource_dir)
        if diagnostic.severity >= cindex.Diagnostic.Error and not in_builtin_header:
            raise _failure(clang, unit, where.line, f"does not: {diagnostic.spelling}")
    return tree


def _failure(clang: Clang, unit: Unit, line: int, what: str) -> UnreadableError:
    from neurovec.toolchain.probe import check_syntax  # Most of the wrapper's compiles need no probe.

    check_syntax(clang, unit)
    return UnreadableError(unit.path, line, f"clang compiles it, but libclang {what}")


def file_name(file: Any) -> str:
    """A file's name as clang spells it. The bindings would insist on UTF-8."""
    return os.fsdecode(_text(_function("clang_getFileName", _String, cindex.File)(file)))


@functools.lru_cache(maxsize=8192)
def resolve(directory: Path, name: str) -> Path:
    return (directory / name).resolve()


def path_of(cursor: Cursor, directory: Path) -> Path:
    return resolve(directory, file_of(cursor))


@remembered
def file_of(cursor: Cursor) -> str:
    return file_name(cursor.location.file)


def included_files(tree: Any) -> list[Any]:
    """Every file that was read, the source first."""
    files: list[Any] = []
    visit = cindex.callbacks["translation_unit_includes"](lambda file, *_: files.append(cindex.File(file)))
    _call_back([], cindex.conf.lib.clang_getInclusions, tree, visit)
    return files


def inclusions(tree: Any) -> list[tuple[Any, Any, int]]:
    """Each reading of a file, in order, with the file that includes it and the offset there."""
    found: list[tuple[Any, Any, int]] = []

    def note(file: Any, stack: Any, depth: int, _: object) -> None:
        found.append((cindex.File(file), *((stack[0].file, stack[0].offset) if depth else (None, 0))))

    visit = cindex.callbacks["translation_unit_includes"](note)
    _call_back([], cindex.conf.lib.clang_getInclusions, tree, visit)
    return found


def skipped_ranges(tree: Any, file: Any) -> list[tuple[int, int]]:
    """The offsets of what the preprocessor dropped. Like `outside_macros`, it needs `records_macros`."""
    pointer = ctypes.POINTER(_Ranges)
    found = _function("clang_getSkippedRanges", pointer, cindex.TranslationUnit, cindex.File)(tree, file)
    ranges = [(span.start.offset, span.end.offset) for span in found[0].ranges[: found[0].count]]
    _function("clang_disposeSourceRangeList", None, pointer)(found)
    return ranges


def outside_macros(tree: Any) -> list[tuple[str, Cursor]]:
    """The macros that the compiler, the command line and system headers define."""
    found = []
    spelling = _on_cursor("clang_getCursorSpelling", _String)

    def note(cursor: Cursor, _: Cursor) -> int:
        is_macro = cursor._kind_id == kinds.MACRO_DEFINITION
        if is_macro and (in_system_header(cursor) or cursor.location.file is None):
            found.append((_text(spelling(cursor)).decode("latin-1"), cursor))
        return SKIP_CHILDREN if cursor._kind_id in kinds.PREPROCESSING else _STOP

    walk(tree.cursor, note)
    return found


def macro_text(macro: Cursor) -> bytes:
    """What follows `#define`."""
    name, *rest = (os.fsencode(token.spelling) for token in macro.get_tokens())
    has_parameters = _on_cursor("clang_Cursor_isMacroFunctionLike", ctypes.c_uint)(macro)
    return name + (b"" if has_parameters else b" ") + b" ".join(rest)


def file_contents(tree: Any, file: Any) -> bytes:
    """The bytes that were parsed, whatever is on disk by now."""
    size, pointer = ctypes.c_size_t(), ctypes.c_void_p
    read = _function("clang_getFileContents", pointer, cindex.TranslationUnit, cindex.File, pointer)
    return ctypes.string_at(read(tree, file, ctypes.byref(size)), size.value)


def is_system_file(tree: Any, file: Any) -> bool:
    return _is_system(cindex.SourceLocation.from_offset(tree, file, 0))


def kind(cursor: Cursor) -> int:
    """The kind as a number: the bindings raise on kinds that are newer than they are."""
    return cursor._kind_id  # type: ignore[no-any-return]


def identity(cursor: Cursor) -> int:
    """The address of a declaration's or a statement's node."""
    return int(cursor.data[100 <= cursor._kind_id < 400])


def walk(root: Cursor, visit: Callable[[Cursor, Cursor], int]) -> None:
    """Call `visit(cursor, parent)` in source order. Several times faster than `get_children`."""
    failures: list[BaseException] = []

    def call(cursor: Cursor, parent: Cursor, _: object) -> int:
        cursor._tu = parent._tu = root._tu
        try:
            return 0 if failures else visit(cursor, parent)
        except BaseException as error:  # ctypes would print it and carry on.
            failures.append(error)
            return 0

    _call_back(failures, cindex.conf.lib.clang_visitChildren, root, cindex.callbacks["cursor_visit"](call))


def _call_back(failures: list[BaseException], function: Any, subject: Any, callback: Any) -> None:
    """Call libclang, and raise what its callback did.

    A signal can raise as a callback is entered, where no `try` sees it, and ctypes would drop that.
    """
    usual = sys.unraisablehook

    def keep(dropped: Any) -> None:
        if "ctypes callback" in (dropped.err_msg or ""):
            failures.append(dropped.exc_value)
        else:
            usual(dropped)

    if threading.current_thread() is not threading.main_thread():  # Signals are handled there alone.
        function(subject, callback, None)
    else:
        try:
            sys.unraisablehook = keep
            function(subject, callback, None)
        finally:
            sys.unraisablehook = usual
    if failures:
        raise failures[0]


def children(cursor: Cursor) -> list[Cursor]:
    return list(_children(cursor))


@remembered
def _children(cursor: Cursor) -> list[Cursor]:
    found: list[Cursor] = []

    def collect(child: Cursor, _: Cursor) -> int:
        found.append(child)
        return SKIP_CHILDREN

    walk(cursor, collect)
    return found


def stripped(cursor: Cursor) -> Cursor:
    """Without parentheses and implicit casts."""
    while kind(cursor) in (kinds.IMPLICIT, kinds.PARENTHESES) and len(inner := children(cursor)) == 1:
        cursor = inner[0]
    return cursor


def binary_operator(cursor: Cursor) -> str:
    return _BINARY_OPERATORS[int(_on_cursor("clang_getCursorBinaryOperatorKind", ctypes.c_int)(cursor))]


def unary_operator(cursor: Cursor) -> str:
    return _UNARY_OPERATORS[int(_on_cursor("clang_getCursorUnaryOperatorKind", ctypes.c_int)(cursor))]


def has_global_storage(variable: Cursor) -> bool:
    return bool(_on_cursor("clang_Cursor_hasVarDeclGlobalStorage", ctypes.c_int)(variable) == 1)


def has_attributes(declaration: Cursor) -> bool:
    """Whether it has any, including those from a pragma, which don't show as children."""
    return bool(_on_cursor("clang_Cursor_hasAttrs", ctypes.c_uint)(declaration))


def is_thread_local(variable: Cursor) -> bool:
    return bool(_on_cursor("clang_getCursorTLSKind", ctypes.c_int)(variable))


def is_internal(declaration: Cursor) -> bool:
    return bool(_on_cursor("clang_getCursorLinkage", ctypes.c_int)(declaration) == _INTERNAL_LINKAGE)


def is_public(declaration: Cursor) -> bool:
    """What is no member of a class is."""
    return bool(_on_cursor("clang_getCXXAccessSpecifier", ctypes.c_int)(declaration) <= _PUBLIC)


def is_anonymous(record: Cursor) -> bool:
    """Whether the fields of this struct or union are named as those of the one around it."""
    return bool(_on_cursor("clang_Cursor_isAnonymousRecordDecl", ctypes.c_uint)(record))


def is_virtual_base(base: Cursor) -> bool:
    return bool(_on_cursor("clang_isVirtualBase", ctypes.c_uint)(base))


def is_static(variable: Cursor) -> bool:
    return bool(_on_cursor("clang_Cursor_getStorageClass", ctypes.c_int)(variable) == _STATIC)


def is_extern(variable: Cursor) -> bool:
    return bool(_on_cursor("clang_Cursor_getStorageClass", ctypes.c_int)(variable) == _EXTERN)


def is_register(variable: Cursor) -> bool:
    return bool(_on_cursor("clang_Cursor_getStorageClass", ctypes.c_int)(variable) == _REGISTER)


def is_inline(function: Cursor) -> bool:
    return bool(_on_cursor("clang_Cursor_isFunctionInlined", ctypes.c_uint)(function))


def pattern(instantiation: Cursor) -> Cursor | None:
    """The template that it was made from."""
    found = _on_cursor("clang_getSpecializedCursorTemplate", cindex.Cursor)(instantiation)
    found._tu = instantiation._tu
    return None if kind(found) in kinds.INVALID else found


def initializer(variable: Cursor) -> Cursor | None:
    found = _on_cursor("clang_Cursor_getVarDeclInitializer", cindex.Cursor)(variable)
    found._tu = variable._tu
    return found if kind(found) >= 100 else None


@remembered
def constant(cursor: Cursor) -> int | float | None:
    result = _on_cursor("clang_Cursor_Evaluate", ctypes.c_void_p)(cursor)
    if not result:
        return None
    value: int | float | None = None
    category = _function("clang_EvalResult_getKind", ctypes.c_int, ctypes.c_void_p)(result)
    if category == _EVALUATES_TO_INT:
        value = _function("clang_EvalResult_getAsLongLong", ctypes.c_longlong, ctypes.c_void_p)(result)
    elif category == _EVALUATES_TO_FLOAT:
        value = _function("clang_EvalResult_getAsDouble", ctypes.c_double, ctypes.c_void_p)(result)
    _function("clang_EvalResult_dispose", None, ctypes.c_void_p)(result)
    return value


@remembered
def signature(function: Cursor) -> bytes:
    """A function's declaration with macros expanded, attributes included."""
    return printed(function, has_body=False)


def with_inherited_attributes(function: Cursor) -> bytes:
    """A signature lacks those of earlier declarations, so the first one's is added, and each one's `name(`.

    A lambda's are on its call operator.
    """
    if kind(function) == kinds.LAMBDA:
        members = children(function.type.get_declaration())
        return b" ".join(signature(x) for x in members if x.spelling == "operator()")
    names = []
    for attribute in (part for part in children(function) if kind(part) in kinds.ATTRIBUTES):
        start = cindex.SourceRange.from_locations(attribute.location, attribute.location)
        # The first word may be the `gnu` of `gnu::target`.
        tokens = (*function._tu.get_tokens(extent=start), *itertools.islice(attribute.get_tokens(), 2, 3))
        names += [os.fsencode(x.spelling).strip(b"_") + b"(" for x in tokens]
    return b" ".join([signature(function), signature(function.canonical), *names])


def printed(function: Cursor, has_body: bool = True) -> bytes:
    pointer = ctypes.c_void_p
    policy = _on_cursor("clang_getCursorPrintingPolicy", pointer)(function)
    set_property = _function("clang_PrintingPolicy_setProperty", None, pointer, ctypes.c_int, ctypes.c_uint)
    set_property(policy, _TERSE_OUTPUT, not has_body)
    text = _text(_function("clang_getCursorPrettyPrinted", _String, cindex.Cursor, pointer)(function, policy))
    _function("clang_PrintingPolicy_dispose", None, pointer)(policy)
    return text


def presumed_line(location: Any) -> tuple[str, int]:
    """The file name and line after `#line` directives, which is what remarks carry."""
    name, line, pointer = _String(), ctypes.c_uint(), ctypes.c_void_p
    ask = _function("clang_getPresumedLocation", None, cindex.SourceLocation, pointer, pointer, pointer)
    ask(location, ctypes.byref(name), ctypes.byref(line), None)
    return os.fsdecode(_text(name)), line.value


def in_system_header(cursor: Cursor) -> bool:
    return _is_system(_on_cursor("clang_getCursorLocation", cindex.SourceLocation)(cursor))


def _is_system(location: Any) -> bool:
    return bool(_function("clang_Location_isInSystemHeader", ctypes.c_int, cindex.SourceLocation)(location))


def token_spans(tree: Any, file: Any, size: int) -> tuple[Sequence[int], Sequence[int]]:
    """The offset and length of every token in a file, comments and inactive code included."""
    start, end = (cindex.SourceLocation.from_offset(tree, file, offset) for offset in (0, size))
    tokens, count = ctypes.POINTER(cindex.Token)(), ctypes.c_uint()
    extent = cindex.SourceRange.from_locations(start, end)
    cindex.conf.lib.clang_tokenize(tree, extent, ctypes.byref(tokens), ctypes.byref(count))
    # Asking for each token's extent would cost more than the parse.
    words = memoryview(ctypes.string_at(tokens, count.value * ctypes.sizeof(cindex.Token))).cast("I")
    cindex.conf.lib.clang_disposeTokens(tree, tokens, count)
    step, base = ctypes.sizeof(cindex.Token) // words.itemsize, start.int_data
    return array("I", (location - base for location in words[1::step])), array("I", words[2::step])


class _Ranges(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("ranges", ctypes.POINTER(cindex.SourceRange)))


class _String(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("flags", ctypes.c_uint))


def _text(string: _String) -> bytes:
    text = _function("clang_getCString", ctypes.c_char_p, _String)(string)
    _function("clang_disposeString", None, _String)(string)
    return bytes(text or b"")


def _on_cursor(name: str, result: Any) -> Any:
    return _function(name, result, cindex.Cursor)


@functools.cache
def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = cindex.conf.lib[name]
    function.restype, function.argtypes = result, parameters
    return function


@functools.cache
def _index(local_declarations: bool) -> Any:
    return cindex.Index.create(local_declarations)
