"""Read the `parallel for` of a loop whose iterations may run on any thread, with nothing to tell which."""

import re
from dataclasses import replace
from typing import NamedTuple

from neurovec.frontend.tree import Field, Tree, Variable, assigned, values_in
from neurovec.frontend.tree_types import MATHS
from neurovec.refusal import Reason, RefusedError

_PRAGMA = re.compile(
    rb"""^(?P<if>[ \t]*\#[ \t]*if(?:def[ \t]+_OPENMP|[ \t]+defined[ \t(]+_OPENMP[ \t)]*)[ \t]*\r?\n)?
    [ \t]*\#[ \t]*pragma[ \t]+omp[ \t]+parallel[ \t]+for\b(?P<clauses>(?:[\w \t(),]|\\\r?\n)*)
    (?://[^\\\r\n]*|/\*[^*\r\n]*\*/[ \t]*)?\r?\n
    (?(if)[ \t]*\#[ \t]*endif[ \t]*\r?\n)\s*\Z""",
    re.VERBOSE | re.MULTILINE,
)
_CLAUSE = re.compile(r"(\w+)\s*\(([^()]*)\)")
_ANY_PRAGMA = re.compile(rb"pragma[\s\\]+omp\b(?:[^\\\r\n]|\\\r?\n)*")
_PRIVATE = re.compile(rb"(?:private|reduction|linear)\s*\(([^)]*)")
_LOOK_BACK = 1000


class ParallelFor(NamedTuple):
    offset: int
    """Where its lines start."""
    clauses: list[tuple[str, list[str]]]

    def arguments(self, clause: str) -> list[str]:
        return [word for name, words in self.clauses if name == clause for word in words]


def check_private_copies(tree: Tree, function_text: bytes) -> None:
    """A clause gives a thread its own copy of a member or a global, which only that name, there, reaches."""
    words = b" ".join(_PRIVATE.findall(b" ".join(_ANY_PRAGMA.findall(function_text))))
    private = set(re.findall(r"\w+", words.decode(errors="replace")))
    for value in values_in(tree.body):
        is_global = tree.inlined and value.op == "address"
        name = value.value.name.rpartition(":")[2] if isinstance(value.value, Field | Variable) else ""
        if name in private and (is_global or value.op == "member"):
            raise RefusedError(Reason.PER_THREAD(name=name))


def parallel_for(text: bytes, loop_offset: int) -> ParallelFor | None:
    """None unless it stands right before the loop, and has only clauses that say how to share out work."""
    if not (found := _PRAGMA.search(text, max(0, loop_offset - _LOOK_BACK), loop_offset)):
        return None
    words = found["clauses"].decode().replace("\\", " ")
    clauses = [(name, re.findall(r"\w+", inside)) for name, inside in _CLAUSE.findall(words)]
    known = {"private", "firstprivate", "shared", "default", "schedule", "collapse"}
    if _CLAUSE.sub("", words).replace(",", "").strip() or not known.issuperset(name for name, _ in clauses):
        return None
    pragma = ParallelFor(found.start(), clauses)
    return pragma if set(pragma.arguments("default")) <= {"shared", "none"} else None


def shared_out(tree: Tree, pragma: ParallelFor, is_cxx: bool) -> Tree:
    """Raises RefusedError. Each thread has its own copy of what the loop assigns, so none is read later."""
    *first, _ = tree.body
    private = {*pragma.arguments("private"), *(variable.name for variable in assigned(first))}
    values = list(values_in(tree.body))
    names = {
        op: {x.value.name for x in values if x.op == op and isinstance(x.value, Variable)}
        for op in ("variable", "address")
    }
    copied = private | set(pragma.arguments("firstprivate"))
    # A copy of an object that the nest doesn't use may have a constructor.
    odd = [*sorted(copied & names["address"]), *sorted(copied - names["variable"] if is_cxx else ())]
    odd += [x.name for x in assigned(tree.body) if x in tree.outside and x.name not in private]
    odd += ["errno"] * any(x.op == "call" and MATHS[str(x.value)] for x in values)
    if odd:
        raise RefusedError(Reason.PER_THREAD(name=odd[0]))
    is_static = pragma.arguments("schedule") in ([], ["static"])
    setting = tree.setting._replace(threads="static" if is_static else "dynamic")
    return replace(tree, live_out=frozenset(), setting=setting)
