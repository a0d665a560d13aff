"""Each rule, asked directly. The last test fails for a rule that has no case here."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from clang import cindex

from neurovec import limits
from neurovec.analysis.risks import Risks, assess
from neurovec.analysis.shape import shape_of
from neurovec.frontend import reader
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.factors import ALL_FACTORS, Factors
from neurovec.toolchain.remarks import Copy
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import legal_schedules
from neurovec.transform.subject import Storage, Subject
from tests.quick.support import read, wanted
from tests.quick.test_nest_reading import LONE_RULES, NEST_RULES, read_compiled
from tests.quick.test_transforms import REASONS
from tests.support import LOOP, ROOT, write, x86_only

RULES = Path(__file__).with_name("rules.cpp").read_text()
FLOATS = LOOP.replace("int *y", "float *y")
STRIDED = LOOP.replace("y[i] *= 3", "y[i + STEP] = y[i] * 3")


def reasons(nest, target):
    risks = assess(nest, target)
    refusals = (target.refusal or risks.obstacle, risks.rounding, risks.reordering, risks.overlap)
    # Wording a refusal fails if it lacks one of its facts.
    return [refusal.reason.name for refusal in refusals if refusal and str(refusal)]


@x86_only
def test_each_loop_gets_exactly_its_reasons():
    nests, target = read(RULES, "-std=c++20")
    assert {nest.site.line: " ".join(reasons(nest, target)) or "nothing" for nest in nests} == wanted(RULES)


UNITS = {
    "UNKNOWN_TARGET": (LOOP, "--target=riscv64-linux-gnu"),
    "NOT_VECTORIZING": (LOOP, "-O1"),
    "LTO_OVERLAP": (STRIDED.replace("STEP", "8"), "-flto"),
    "FP_RELAXED": (FLOATS, "-ffp-contract=fast"),
    "FP_PRAGMA": ("#pragma clang fp reassociate(on)\n" + FLOATS,),
    "FP_ENVIRONMENT": ("int fetestexcept(int);\nint raised() { return fetestexcept(1); }\n" + FLOATS,),
    "MODULE_UNIT": ("export module shapes;\n" + LOOP, "-std=c++20"),
    "LONG_LINE": (LOOP.replace("for", " " * limits.LINE_BYTES + "for"),),
    "TOO_LONG": (
        LOOP.replace("y[i] *= 3;", "{ int k = i;" + "k = k + n + n + n + n;" * 400 + "y[k] = 1; }"),
    ),
}


@pytest.mark.parametrize("reason", UNITS)
def test_a_rule_about_the_unit_or_its_flags(reason):
    (nest,), target = read(*UNITS[reason])
    assert reasons(nest, target) == [reason]


def test_a_loop_in_a_file_that_a_function_includes_is_refused():
    body = write("body.inc", "for (int i = 0; i < n; i++) y[i] *= 3;\n")
    (nest,), _ = read('void f(int *y, int n) {\n#include "body.inc"\n}\n', others=[body])
    assert nest.refusal.reason is Reason.INCLUDED_IN_FUNCTION


def test_a_path_that_remarks_cannot_name_is_refused():
    (nest,), _ = read(LOOP, name="caf\udce9.c")
    assert nest.refusal.reason is Reason.PATH_NOT_UTF8


def test_a_name_that_libclang_cannot_resolve_is_refused(monkeypatch):
    monkeypatch.setattr(cindex.Cursor, "referenced", None)
    (nest,), _ = read(LOOP)
    assert nest.refusal.reason is Reason.UNRESOLVED and "can't be resolved" in str(nest.refusal)


UNSTORABLE = {
    "OPEN_MACRO": "enum { NONE };\n#ifndef STEP\n#define STEP NONE\n#endif\n",
    "MACRO_CHANGES": "#ifndef WIDE\n#define STEP 0\n#endif\n#define WIDE\n",
    "UNTESTABLE_MACRO": "#if PICK(1)\n#define STEP 0\n#else\n#define STEP 8\n#endif\n",
}


@pytest.mark.parametrize("reason", UNSTORABLE)
def test_a_hint_is_not_stored_where_another_build_could_change_the_loop(reason):
    (nest,), target = read(UNSTORABLE[reason] + STRIDED, "-DPICK(x)=x")
    assert not reasons(nest, target)
    assert nest.unstorable.reason.name == reason and str(nest.unstorable)


OUTER_LOOPS = {
    "OUTER_NOT_PLAIN": "do { %s } while (--rows);",
    "OUTER_OBJECT": "for (int row = 0; row < rows; row++) { int table[4]; %s }",
    "OUTER_SKIPS": "for (int row = 0; row < rows; row++) { if (row & 1) continue; %s }",
    "UNDER_A_CONDITION": "for (int row = 0; row < rows; row++) if (row & 1) %s",
}


def test_an_outer_loop_that_cannot_be_followed_costs_only_the_outer_trace(monkeypatch):
    refused, trace_nest = [], reader.trace_nest

    def recording(*arguments):
        try:
            return trace_nest(*arguments)
        except RefusedError as error:
            refused.append(error.refusal.reason.name)
            raise

    monkeypatch.setattr(reader, "trace_nest", recording)
    shapes = ["for (int row = 0; row < rows; row++) %s", *OUTER_LOOPS.values()]
    body = "\n".join(shape % "for (int i = 0; i < n; i++) y[i] *= 3;" for shape in shapes)
    nests, _ = read(f"void f(int *y, int rows, int n) {{\n{body}\n}}\n", with_outer_traces=True)
    assert [(bool(nest.trace), len(nest.outer_traces)) for nest in nests] == [(True, 1), *[(True, 0)] * 4]
    assert refused == list(OUTER_LOOPS)


ROUNDS = Risks(uses_fp=True, rounding=Reason.MULTIPLY_ADD())
REORDERS = Risks(uses_fp=True, reordering=Reason.GUARDED_DIVISION())
OVERLAPS = Risks(overlap=Reason.MAY_OVERLAP())
SUMS = Copy("f", needs_fp_reorder=True)
HINTS = [
    ("8,2", {}, "legal"),
    ("8,1", {"risks": [Risks(), Risks(obstacle=Reason.MAY_WRAP())], "may_reorder": True}, "MAY_WRAP"),
    ("8,2", {"copies": []}, "NO_COPY"),
    ("8,2", {"copies": [Copy("f"), Copy("g", refusal="a call")]}, "LLVM_REFUSES"),
    ("4,2", {}, "SAME_AS_LLVM"),
    ("4,auto", {}, "SAME_AS_LLVM"),
    ("4,2", {"copies": [Copy("f", Factors(4, 2)), Copy("g")]}, "legal"),
    ("8,1 hint(4,1)", {}, "HAS_PRAGMA"),
    ("8,2", {"risks": [Risks(), OVERLAPS]}, "MAY_OVERLAP"),
    ("8,1", {"risks": [OVERLAPS]}, "legal"),
    ("8,auto", {"risks": [OVERLAPS]}, "legal"),
    ("1,2", {"risks": [ROUNDS]}, "NEEDS_FP_REORDER MULTIPLY_ADD"),
    ("1,2", {"risks": [ROUNDS], "may_reorder": True}, "legal, reordering"),
    ("1,2", {"risks": [REORDERS]}, "legal"),
    ("2,1", {"risks": [REORDERS]}, "NEEDS_FP_REORDER GUARDED_DIVISION"),
    ("8,1", {"copies": [SUMS]}, "NEEDS_FP_REORDER LLVM_REORDERS"),
    ("1,2", {"copies": [SUMS], "may_reorder": True}, "WOULD_BE_IGNORED"),
    ("8,2", {"storage": Storage(19)}, "STORED_COUNT"),
    ("8,1", {"storage": Storage(19)}, "legal"),
    ("8,2", {"storage": Storage(19, is_named=True)}, "legal"),
    ("8,2", {"storage": Storage(22)}, "legal, from clang 22"),
]


@pytest.fixture
def subject():
    (nest,), target = read(LOOP)
    return Subject.of(nest, target, [Copy("f", Factors(4, 2))])


def outcome(schedule, subject):
    checked = Schedule.parse(schedule).check(subject)
    if isinstance(checked, Refusal):
        assert str(checked)
        causes = [fact for _, fact in checked.facts if isinstance(fact, Refusal)]
        return " ".join(refusal.reason.name for refusal in (checked, *causes))
    legal = checked.legal
    return "legal" + ", reordering" * legal.reorders_fp + ", from clang 22" * (legal.oldest_clang == 22)


def test_the_hints_own_rules(subject):
    got = [(hint, changes, outcome(hint, replace(subject, **changes))) for hint, changes, _ in HINTS]
    assert got == HINTS


def test_a_hint_is_refused_for_a_whole_nest():
    (nest,), target = read_compiled(LOOP.replace("for", "for (int row = 0; row < n; row++) for"))
    assert outcome("8,1", Subject.of(nest, target)) == "NOT_INNERMOST"


def test_fast_math_allows_reordering_unless_the_source_takes_it_back(subject):
    fast = replace(subject, target=replace(subject.target, fast_math=True), risks=[ROUNDS])
    assert outcome("8,1", fast) == "legal, reordering"
    for changes in ({"risks": [replace(ROUNDS, has_own_fp_rules=True)]}, {"copies": [SUMS]}):
        assert outcome("8,1", replace(fast, **changes)) == "NEEDS_FP_REORDER MULTIPLY_ADD"


def test_the_legal_schedules_are_those_that_pass_their_checks(subject):
    legal = legal_schedules(replace(subject, risks=[OVERLAPS]))
    expected = {factors for factors in ALL_FACTORS if factors.interleave <= 1} - {Factors.parse("4,auto")}
    assert {schedule.factors for schedule in legal} == expected
    assert legal[Schedule.parse("8,1")].draft.clauses == ("vectorize_width(8)", "interleave_count(1)")
    assert not legal_schedules(replace(subject, copies=[]))


@pytest.mark.parametrize(("other", "reason"), [("n = m", Reason.STATIC_IN_A_COPY), ("*p = &n", None)])
def test_no_stored_copy_takes_the_address_of_a_static_that_had_none(other, reason):
    text = f"static int n;\nvoid set(int m, int **p) {{ {other}; }}\n"
    text += "void f(char *y) { for (int i = 0; i < n; i++) y[i] += 3; }\n"
    (_, whole), _ = read(text, with_trees=True)
    assert (whole.refusal and whole.refusal.reason) is reason


def test_a_nest_that_follows_pointers_twice_has_no_shape():
    (nest,), _ = read_compiled(
        "void f(int *y, int ***x) { for (int i = 0; i < 99; i++) y[i] = **x[i]; }", lone=True
    )
    with pytest.raises(RefusedError) as raised:
        shape_of(nest.tree)
    assert raised.value.refusal.reason is Reason.CHANGING_POINTERS


def test_every_rule_has_a_case():
    packages = (ROOT / "neurovec" / name for name in ("frontend", "analysis", "transform", "toolchain"))
    source = "".join(path.read_text() for package in packages for path in package.glob("*.py"))
    cases = [*wanted(RULES).values(), *UNITS, *UNSTORABLE, *OUTER_LOOPS, *(want for *_, want in HINTS)]
    cases += [
        *wanted(NEST_RULES).values(),
        *wanted(LONE_RULES).values(),
        *REASONS,
        "BEFORE_THE_SOURCE",
        "CHANGING_POINTERS",
        "HIDDEN_BY_MACRO",
        "HIDDEN_NAME",
        "INCLUDED_IN_CLASS",
        "INLINE_DEFINITION",
        "NOT_INNERMOST",
        "STATIC_IN_A_COPY",
        "TAIL_CALL",
        "UNSEEN_JUMP",
    ]
    tested = {*" ".join(cases).split(), "INCLUDED_IN_FUNCTION", "PATH_NOT_UTF8", "UNRESOLVED"}
    assert set(re.findall(r"\bReason\.([A-Z_0-9]+)", source)) - tested == set()
