"""Refuse a rewrite that would make a C program need -lm, where LLVM removes the source's maths calls."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec.analysis.region import Root, expressions
from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.frontend.tree import Expr
from neurovec.frontend.tree_types import MATHS
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.bare_copies import bare_unit
from neurovec.pipeline.outcome import Results
from neurovec.pipeline.project import Project, Run
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.database import Unit
from neurovec.toolchain.folding import folding_of
from neurovec.toolchain.probe import compile_unit
from neurovec.transform.schedule import Checked

_NEVER_CALLED = ("fabs", "copysign", "abs", "labs", "llabs")
_CALL = re.compile(r"^\s+(?:callq?|jmpq?|bl?)\s+\*?_?(\w+)", re.MULTILINE)


class _Question(NamedTuple):
    unit: Unit
    texts: tuple[tuple[str, bytes], ...]
    rewrites: dict[tuple[Path, int], Checked]


def libm_refusals(
    project: Project, results: Results, rewrites: Sequence[tuple[Site, Checked]], run: Run
) -> dict[tuple[Path, int], Refusal]:
    calling = {
        site.key: checked
        for site, checked in rewrites
        if checked.draft.region and any(map(_may_call, expressions(checked.draft.region.body)))
    }
    questions = [
        _Question(analysis.unit, tuple(remapped(project, analysis).items()), own)
        for analysis in results.units
        if analysis.unit.language == "c"
        if (own := {key: calling[key] for x in analysis.instances if (key := x.site.key) in calling})
    ]
    answers = run(_answer, questions, "Checking maths calls") if questions else []
    return {key: refusal for answer in answers for key, refusal in answer.items()}


def _may_call(value: Expr) -> bool:
    if isinstance(value.value, Root):
        return value.value.may_be_negative
    return value.op == "call" and str(value.value).removesuffix("f") not in _NEVER_CALLED


def _answer(project: Project, question: _Question) -> dict[tuple[Path, int], Refusal]:
    try:
        folding = folding_of(project.clang, question.unit, question.texts)
        return {
            key: Reason.ADDS_LIBM()
            for key, checked in question.rewrites.items()
            if not folding.keeps_libm
            and not all(map(folding.keeps_intrinsic, _called(project, question.unit, checked)))
        }
    except SourceError as error:
        return dict.fromkeys(question.rewrites, Reason.FOLDING_UNKNOWN(cause=error.cause))


def _called(project: Project, unit: Unit, checked: Checked) -> set[str]:
    """The maths functions in the copy's machine code, if it is given no constants."""
    with bare_unit(unit, [checked], ("-fmath-errno", "-ffp-")) as bare:
        code = bare.path.with_suffix(".s")
        compile_unit(project.clang, bare, {}, ["-w", "-S", "-o", str(code)], code.parent)
        called = set(_CALL.findall(code.read_text("latin-1")))
    return {name for name in called if name in MATHS or name.startswith(("sincos", "exp10", "ldexp"))}
