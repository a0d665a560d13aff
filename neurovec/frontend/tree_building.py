"""Build the tree of a nest, with what the rest of its function may see of its variables."""

from collections.abc import Callable
from dataclasses import replace

from neurovec.frontend import kinds
from neurovec.frontend.clauses import ForClauses
from neurovec.frontend.libclang import (
    VISIT_CHILDREN,
    Cursor,
    constant,
    has_global_storage,
    identity,
    initializer,
    is_extern,
    kind,
    walk,
)
from neurovec.frontend.liveness import Liveness
from neurovec.frontend.reading_order import ReadingOrder
from neurovec.frontend.scope import Scope
from neurovec.frontend.tree import (
    STABLE,
    THIS,
    Declaration,
    Tree,
    While,
    always_assigned,
    assigned,
    read,
    statements,
    unconditional,
    values_in,
)
from neurovec.frontend.tree_loops import (
    with_best_value,
)
from neurovec.frontend.tree_names import Names
from neurovec.frontend.tree_objects import constant_address
from neurovec.frontend.tree_statements import Jump, TreeStatements
from neurovec.frontend.types import class_around, is_reference
from neurovec.refusal import Reason, RefusedError


def build_tree(
    loop: Cursor,
    function: Cursor,
    scope: Scope,
    liveness: Callable[[], Liveness],
    is_cxx: bool,
    clauses: Callable[[Cursor], ForClauses],
    check: Callable[[Cursor], None],
    is_private: Callable[[Cursor], bool],
    order: ReadingOrder,
    has_threads: bool,
    is_stored: bool,
    is_lone: bool,
) -> Tree:
    """`clauses` gives the parts of a `for` header. `check` may refuse a function that is to be inlined.

    With `has_threads`, the function's variables may be shared by several. Only a lone loop may leave early.
    """
    names = Names(loop, function, scope, is_cxx, is_private, order)
    builder = TreeStatements(names, is_stored, clauses, check)
    builder.lone_loop = loop if is_lone else None
    builder.returns_values = kind(function) != kinds.LAMBDA and not is_reference(function.result_type)
    builder.expressions.this_class = class_around(function)
    builder.run([loop])
    body, outside = tuple(builder.expressions.output), names.outside
    if any(isinstance(statement, Jump) for statement in statements(body)):
        raise RefusedError(Reason.LEAVES_EARLY())
    if is_lone and body and isinstance(body[-1], While):
        body = (*body[:-1], *with_best_value(body[-1], builder.expressions.new_variable))
    if local := builder.object_in(body):
        raise RefusedError(Reason.LOCAL_OBJECT(name=local.name))
    written = [variable for variable in assigned(body) if variable in outside]
    watched = scope.observed.intersection(identity(outside[x]) for x in written)
    statics = [
        x for x, at in outside.items() if identity(at) not in scope.declared and has_global_storage(at)
    ]
    watched |= {identity(outside[x]) for x in statics if x in written}
    if is_stored and (static := next((x for x in statics if read(x) in values_in(body)), None)):
        raise RefusedError(Reason.STATIC_IN_A_COPY(name=static.name.rpartition(":")[2]))
    if builder.calls_a_lambda:
        changed = (scope.assigned | scope.stepped).intersection(map(identity, outside.values()))
        watched |= (scope.captured & changed) - scope.escaped
    if (
        watched
    ):  # A reference may lead to them, so they are read again as memory, which the guard looks after.
        scope = replace(scope, escaped=scope.escaped | watched)
        return build_tree(
            loop,
            function,
            scope,
            liveness,
            is_cxx,
            clauses,
            check,
            is_private,
            order,
            has_threads,
            is_stored,
            is_lone,
        )

    def is_live(declaration: Cursor) -> bool:
        return liveness().is_live_after(
            identity(declaration), identity(loop), has_global_storage(declaration)
        )

    def may_be_unset(declaration: Cursor) -> bool:
        is_automatic = kind(declaration) == kinds.VARIABLE and not has_global_storage(declaration)
        is_bare = is_automatic and initializer(declaration) is None
        return is_bare and not liveness().is_set_before(identity(declaration), identity(loop))

    # The call names every variable, so one that only dead code uses would no longer link.
    only_conditional = {x.value for x in values_in(body)} - {x.value for x in unconditional(body)}
    for variable, declaration in outside.items():
        if variable in only_conditional and _may_be_undefined(declaration):
            raise RefusedError(Reason.MAY_BE_UNDEFINED(name=variable.name))
    # It also writes back each that is live, which could undo another thread's `failed = 1`.
    live, always = [x for x in written if is_live(outside[x])], set(always_assigned(body))
    for variable in live:
        if variable not in always and (has_threads or has_global_storage(outside[variable])):
            raise RefusedError(Reason.SHARED_BY_THREADS(name=variable.name))

    # LLVM could keep such an object in registers, and the recursion is a loop only while it does.
    fixed = (constant_address(x.args[0]) for x in values_in(body) if x.op == "load" and x.value != STABLE)
    local = next((x for x, _ in filter(None, fixed) if _is_automatic(outside[x])), None)
    if local and _returns_its_own_call(function):
        raise RefusedError(Reason.TAIL_CALL(name=local.name))

    return Tree(
        body,
        frozenset([*outside, THIS]),
        frozenset([*live, *builder.results]),
        frozenset(x for x, at in outside.items() if may_be_unset(at)),
        tuple(dict.fromkeys(builder.inlined)),
        declarations={variable: _declaration(at, scope) for variable, at in outside.items()},
    )


def _declaration(variable: Cursor, scope: Scope) -> Declaration:
    is_parameter, escapes = kind(variable) == kinds.PARAMETER, identity(variable) in scope.escaped
    may_change = escapes or identity(variable) in scope.assigned or identity(variable) in scope.stepped
    initial = None if is_parameter or may_change else initializer(variable)
    is_constant = initial is not None and constant(initial) is not None
    return Declaration(
        has_global_storage(variable), is_parameter, is_reference(variable.type), escapes, is_constant
    )


def _is_automatic(variable: Cursor) -> bool:
    return not has_global_storage(variable) and not is_reference(variable.type)


def _returns_its_own_call(function: Cursor) -> bool:
    found = False

    def in_result(cursor: Cursor, _: Cursor) -> int:
        nonlocal found
        callee = cursor.referenced if kind(cursor) == kinds.CALL else None
        found |= callee is not None and callee.canonical == function.canonical
        return VISIT_CHILDREN

    def visit(cursor: Cursor, _: Cursor) -> int:
        if kind(cursor) == kinds.RETURN:
            walk(cursor, in_result)
        return VISIT_CHILDREN

    walk(function, visit)
    return found


def _may_be_undefined(variable: Cursor) -> bool:
    is_promise = is_extern(variable) or kind(variable.semantic_parent) in kinds.CLASSES
    return is_promise and variable.get_definition() is None
