"""Each rewrite's legality, asked directly."""

from dataclasses import replace

import pytest

from neurovec.analysis.lanes import Variation
from neurovec.analysis.region import nodes
from neurovec.analysis.region_risks import width_refusal
from neurovec.analysis.scalars import owners
from neurovec.frontend.tree import Setting
from neurovec.refusal import Refusal
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.remarks import Copy
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import promising_rewrites, why_none
from neurovec.transform.subject import Subject
from tests.quick.support import read
from tests.support import x86_only

PARAMETERS = "int n, int m, int on, float *y, float *z, const float *x, float **r, int *c, unsigned char *u"
PRELUDE = """extern "C" { float sqrtf(float), expf(float), fminf(float, float); }
namespace my { double round(double); }
double floor(int);
extern "C" float cosf(float) __asm__("other");
extern int missing __attribute__((weak));
extern thread_local int lazy;
int table[99];
struct Packet { int head[40], data[1]; } *packet;
#define A(i, j) y[(i) * 100 + (j)]
"""
IJ = "for (int i = 1; i < n; i++) for (int j = 1; j < 90; j++) "
IJK = IJ + "for (int k = 1; k < 9; k++) "
ROWS = "for (int i = 0; i < n; i++) "
COLUMNS = "for (int j = 0; j < m; j++) "
SIDE_BY_SIDE = ("lanes(i,4,2)", "rows(i,4,1)", "jam(i,2)")
REORDERINGS = (*SIDE_BY_SIDE, "interchange(i)", "tile(j,4)")
SUM = ROWS + "{ float s = 0; " + COLUMNS + "s += x[j]; %s }"
TILES = ("tile(j,4)", "lanes(i,4,1) tile(j,4)", "jam(i,2) tile(j,4)")

CASES = [
    # Dependences of each direction
    (IJ + "A(i, j) = A(i, j - 1) + 1;", REORDERINGS, "legal"),
    (IJ + "A(i, j) = A(i - 1, j) + 1;", REORDERINGS, "legal"),
    (IJ + "A(i, j) = A(i - 1, j - 1) + 1;", REORDERINGS, "legal"),
    (IJ + "A(i, j) = A(i - 1, j + 1) + 1;", REORDERINGS, "CARRIED_DEPENDENCE"),
    (IJ + "A(i, j) = A(i + 1, j - 1) + 1;", REORDERINGS, "CARRIED_DEPENDENCE"),
    (IJ + "y[i + j] = x[j];", REORDERINGS, "CARRIED_DEPENDENCE"),
    (IJ + "y[0] += x[j];", REORDERINGS, "CARRIED_DEPENDENCE"),
    (IJ + "{ z[i * m + j] = A(i - 1, j); A(i, j) = x[j]; }", SIDE_BY_SIDE, "CARRIED_DEPENDENCE"),
    (IJ + "{ z[i * m + j] = A(i - 1, j); A(i, j) = x[j]; }", ["interchange(i)"], "legal"),
    (IJ + "r[i][j] = r[i - 1][j + 1];", REORDERINGS, "CARRIED_DEPENDENCE"),
    (IJ + "A(i, j) = sqrtf(x[j]);", REORDERINGS, "legal"),
    (IJ + "A(i, j) = sqrtf(x[j]) + expf(x[i]);", REORDERINGS, "CARRIED_DEPENDENCE"),  # In errno.
    # Each is legal alone, but lanes run the iterations over j side by side.
    (IJK + "A(i * 100 + j, k) = A((i - 1) * 100 + j - 1, k + 1);", ["jam(i,2)"], "legal"),
    (IJK + "A(i * 100 + j, k) = A((i - 1) * 100 + j - 1, k + 1);", ["lanes(j,4,1)"], "legal"),
    (
        IJK + "A(i * 100 + j, k) = A((i - 1) * 100 + j - 1, k + 1);",
        ["lanes(j,4,1) jam(i,2)"],
        "CARRIED_DEPENDENCE",
    ),
    # Scalars
    (ROWS + "{ float s = 0; " + COLUMNS + "s += x[j]; y[i] = s; }", SIDE_BY_SIDE, "legal"),
    (ROWS + "{ float s = 0; " + COLUMNS + "s += x[j]; y[i] = s; }", ["interchange(i)"], "IMPERFECT"),
    (ROWS + "{ float s = 0; " + COLUMNS + "s += x[j]; y[i] = s; }", ["distribute(i)"], "INDIVISIBLE"),
    ("float s = 0; " + ROWS + "{ " + COLUMNS + "s += x[j]; y[i] = s; }", SIDE_BY_SIDE, "CARRIED_DEPENDENCE"),
    (ROWS + "{ float s = x[i]; " + COLUMNS + "y[j] += s; }", ["interchange(i)"], "legal"),
    (ROWS + "{ float s = y[i]; " + COLUMNS + "y[j] += s; }", ["interchange(i)"], "IMPERFECT"),
    # Distribution
    (ROWS + "{ y[i] = 0; " + COLUMNS + "y[i] += x[j]; }", ["distribute(i)"], "legal"),
    (ROWS + "{ y[i + 1] = y[i]; " + COLUMNS + "y[i + 1] += x[j]; }", ["distribute(i)"], "INDIVISIBLE"),
    (
        ROWS + "{ float s = sqrtf(x[i]); for (int j = 0; j < i; j++) y[j] += s; }",
        ["sqrt() interchange(i)"],
        "IMPERFECT",
    ),
    # A tail that lanes run in turn
    (
        ROWS + "{ float s = 0; " + COLUMNS + "s += x[j]; y[i] = s - *z; *z = y[i]; }",
        SIDE_BY_SIDE[:2],
        "legal",
    ),
    (
        ROWS + "{ float s = *z; " + COLUMNS + "s += x[j]; y[i] = s; *z = y[i]; }",
        SIDE_BY_SIDE,
        "CARRIED_DEPENDENCE",
    ),
    # Triangles
    (ROWS + "for (int j = 0; j < i; j++) y[i] += x[j];", ["lanes(i,4,1)", "interchange(i)"], "legal"),
    (ROWS + "for (int j = 0; j < i; j++) y[i] += x[j];", ["jam(i,2)"], "MOVING_BOUNDS"),
    (ROWS + "for (int j = 0; j < i; j++) y[i] -= y[j];", ["lanes(i,4,1)"], "legal"),
    (ROWS + "for (int j = i; j < n; j++) y[j] += y[i];", ["lanes(i,4,1)"], "CARRIED_DEPENDENCE"),
    (ROWS + "for (int j = i; j < m; j++) y[i] += x[j];", ["interchange(i)"], "MOVING_BOUNDS"),
    (ROWS + "for (int k = 0; k < i; k++) " + COLUMNS + "y[i] += x[j];", ["lanes(i,4,1)"], "MOVING_BOUNDS"),
    # Conditions around an inner loop
    (ROWS + "if (on) " + COLUMNS + "y[i] += x[j];", SIDE_BY_SIDE, "legal"),
    (ROWS + "if (c[i]) " + COLUMNS + "y[i] += x[j];", SIDE_BY_SIDE[:2], "CONDITIONAL_LOOP"),
    (
        ROWS + "{ int t = 0; if (on) { t = *c; *c = !t; } if (t) " + COLUMNS + "y[i] += x[j]; }",
        SIDE_BY_SIDE[:2],
        "CONDITIONAL_LOOP",
    ),
    (ROWS + "if (c[i]) " + COLUMNS + "y[i] += x[j];", ["jam(i,2)"], "legal"),
    (ROWS + "if (y[i]) " + COLUMNS + "y[j] += x[j];", ["jam(i,2)"], "CARRIED_DEPENDENCE"),
    # Tiles: a sum waits in an element that is sure to be stored, and that nothing looks at until then.
    (SUM % "y[i] = s / m;", TILES, "legal"),
    (SUM % "y[i] = s; y[i] *= y[i];", TILES, "legal"),
    (SUM % "y[i] += s;", TILES, "LOST_BETWEEN_TILES"),
    (SUM % "c[i] = s;", TILES, "LOST_BETWEEN_TILES"),
    (SUM % "if (on) y[i] = s;", TILES, "LOST_BETWEEN_TILES"),
    (SUM % "y[0] = s;", TILES[:1], "LOST_BETWEEN_TILES"),
    (SUM % "z[i] += y[i + 1]; y[i] = s;", TILES[:1], "LOST_BETWEEN_TILES"),
    (ROWS + "{ float s = 0; " + COLUMNS + "s += y[i]; y[i] = s; }", TILES, "LOST_BETWEEN_TILES"),
    (ROWS + COLUMNS + "y[i] += x[j];", TILES, "legal"),
    (ROWS + "{ float s = x[i]; " + COLUMNS + "A(j, i) = s; }", TILES, "legal"),
    (ROWS + "{ float s = A(0, i); " + COLUMNS + "A(j, i) += s; }", TILES, "LOST_BETWEEN_TILES"),
    (ROWS + "{ float s = expf(x[i]); " + COLUMNS + "A(j, i) = s; }", TILES[:1], "LOST_BETWEEN_TILES"),
    # What stands before a tiled loop runs in the first tile, and what follows it in the last.
    (ROWS + "{ y[i + 1] = y[i]; " + COLUMNS + "y[i + 1] += x[j]; }", TILES[:1], "CARRIED_DEPENDENCE"),
    (ROWS + "{ " + COLUMNS + "y[i] += z[i]; z[i + 1] = x[i]; }", TILES[:1], "CARRIED_DEPENDENCE"),
    (ROWS + "{ " + COLUMNS + "y[i] += z[i + 1]; z[i] = x[i]; }", TILES[:1], "legal"),
    (ROWS + "for (int j = 0; j < i; j++) y[i] += x[j];", TILES[:1], "legal"),
    (ROWS + "for (int j = 0; j < i; j++) y[i] += x[j];", TILES[1:2], "MOVING_BOUNDS"),
    (ROWS + "if (on) " + COLUMNS + "y[i] += x[j];", TILES, "IMPERFECT"),
    (IJ + "y[i] += x[j];", ["tile(i,4)", "tile(j,0)", "tile(j,4) tile(j,2)"], "BAD_PARAMETERS"),
    (IJ + "y[i] += x[j];", ["tile(j,4) jam(i,2)", "tile(j,4) interchange(i)"], "AFTER_TILES"),
    (IJK + "A(i, j) += x[k];", ["tile(j,4) tile(k,4)", "lanes(j,4,1) tile(k,4) tile(j,8)"], "legal"),
    # What no guard can check
    (IJ + "if (x[i] > 0) r[i][j] = 1;", REORDERINGS, "CONDITIONAL_ROWS"),
    (
        "for (int i = 0; i < n; i++) for (int j = 0; j < 4; j++) if (c[i]) r[i][j] = 1;",
        ["interchange(i)"],
        "CONDITIONAL_ROWS",
    ),
    (IJ + "A(i, j) = ((int *)y)[j];", ["jam(i,2)"], "MIXED_TYPES"),
    (IJ + "y[i] += x[(unsigned char)(j + 230)];", ["jam(i,2)"], "NEVER_HOLDS"),
    (IJ + "y[i * m + j] = y[i * j];", ["jam(i,2)"], "NOT_AFFINE"),
    (
        IJ + "{" + "".join(f"y[j] += y[j + {at}];" for at in range(1, 110)) + "}",
        ["jam(i,2)"],
        "MANY_ACCESSES",
    ),
    (IJ + "{" + "".join(f"y[j + {at}] += x[i];" for at in range(42)) + "}", ["jam(i,2)"], "MANY_PAIRS"),
    (ROWS + "{ *c = i; " + COLUMNS + "y[i] += x[j + *c]; }", ["distribute(i)", "jam(i,2)"], "NEVER_HOLDS"),
    (ROWS + "{ u[i] = 1; " + COLUMNS + "y[i] += x[j + n / *c]; }", ["jam(i,2)"], "CHANGING_INVARIANT"),
    (ROWS + "{ u[i] = 1; " + COLUMNS + "y[i] += r[*c][j]; }", ["jam(i,2)"], "CHANGING_INVARIANT"),
    (ROWS + "{ z[i] = 1; " + COLUMNS + "y[i] += r[*c][j]; }", ["jam(i,2)"], "legal"),
    (
        ROWS + "{ u[i] = 0; for (int j = 0; j < *c; j++) y[i] += r[0][j]; }",
        ["jam(i,2)"],
        "CHANGING_INVARIANT",
    ),
    (ROWS + "{ u[i] = 0; for (int j = 0; j < *c; j++) y[i] += x[j]; }", ["jam(i,2)"], "legal"),
    (ROWS + "{ int t = *c; ++*c; " + COLUMNS + "y[i] += x[j + *c - t]; }", ["distribute(i)"], "NEVER_HOLDS"),
    (ROWS + "for (int j = *c; j < m; j++) y[j] += j;", ["interchange(i)"], "legal"),
    # Constants that LLVM could fold only in the rewrite
    (IJ + "{ float t = 1.1f; z[j] = t; y[j] = x[j]; y[j] = z[j] * 0.3f + x[i]; }", ["jam(i,2)"], "FOLDED"),
    (IJ + "{ z[j] = on; y[j] = x[j]; y[j] = expf(z[j]); }", ["jam(i,2)"], "FOLDED"),
    (IJ + "{ z[i * m + j] = 0; A(i, j) = z[i * m + j] * 0.3f + x[i]; }", ["jam(i,2)"], "legal"),
    (IJ + "{ z[i * m + j] = 1.1f; A(i, j) = z[i * m + j] * x[j] + x[i]; }", ["jam(i,2)"], "legal"),
    # Choices in which LLVM loses the sign of a zero
    (IJ + "A(i, j) = x[j] < 0.0 ? 0.0 : x[j];", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "{ double t = x[j]; if (t < 0) t = 0; A(i, j) = t; }", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "{ double t = x[j], v = x[i]; A(i, j) = t < v ? v : t; }", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "A(i, j) = x[j] < 0 ? -0.f : x[j];", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "{ double d = x[j] * 0.1; A(i, j) = d < 0 ? 0.f : (float)d; }", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "{ double d = x[j] * 0.1; if (d < 0) d = 0; A(i, j) = d; }", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "{ double d = x[j] * 0.1; A(i, j) = d > 0 ? d : 0; }", ["jam(i,2)"], "legal"),
    (IJ + "if (x[j] >= 0) y[i] += x[j];", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "y[i] = x[j] < 0 ? y[i] : y[i] + (double)x[j];", ["jam(i,2)"], "SIGNED_ZERO"),
    (IJ + "if (x[j] > 0) y[i] += x[j];", ["jam(i,2)"], "legal"),
    (ROWS + "{ float s = 0; " + COLUMNS + "if (x[j] >= 0) s += x[j]; y[i] = s; }", ["jam(i,2)"], "legal"),
    (IJ + "A(i, j) = x[j] > 0.0 ? x[j] : 0.0;", ["jam(i,2)"], "legal"),
    (IJ + "A(i, j) = x[j] < 0 ? 0 : x[j];", ["jam(i,2)"], "legal"),
    (IJ + "A(i, j) = x[j] < 0.5 ? 0.5 : x[j];", ["jam(i,2)"], "legal"),
    # Names that aren't what they seem
    (IJ + "y[i] += my::round(x[j]);", ["jam(i,2)"], "CALL_UNSEEN"),
    (IJ + "y[i] += floor(j);", ["jam(i,2)"], "CALL_UNSEEN"),
    (IJ + "y[i] += cosf(x[j]);", ["jam(i,2)"], "CALL_UNSEEN"),
    (IJ + "if (on) y[i] += x[j + missing];", ["jam(i,2)"], "NOT_A_VARIABLE"),
    (IJ + "if (on) y[i] += x[j + lazy];", ["jam(i,2)"], "NOT_A_VARIABLE"),
    # Lone loops
    (ROWS + "u[i] += *c;", ["hoist()", "avx2() hoist()", "lanes(i,16,1)"], "legal"),
    (ROWS + "y[i] = x[i] ? 1 / x[i] : 0;", ["hoist()"], "GUARDED_DIVISION"),
    (ROWS + "y[i] = sqrtf(x[i]);", ["hoist()"], "MATHS_CALL"),
    (ROWS + "y[i] = sqrtf(x[i]);", ["sqrt() hoist()"], "legal"),
    (ROWS + "y[i] = sqrtf(x[i]) + expf(z[i]);", ["sqrt()"], "ERRNO_ORDER"),
    (ROWS + "y[i] = sqrtf(x[i]) + expf(*z);", ["calls(i) sqrt() hoist()"], "legal"),
    (IJ + "y[j] = sqrtf(x[j]) + expf(*z);", ["calls(j)"], "ERRNO_ORDER"),
    (ROWS + "y[i] = x[i] * expf(*z) * sqrtf(z[1]);", ["calls(i) hoist()"], "legal"),
    (ROWS + "y[i] = expf(*y);", ["calls(i)"], "BAD_PARAMETERS"),
    (ROWS + "if (x[i]) y[i] = expf(*z);", ["calls(i)"], "BAD_PARAMETERS"),
    (ROWS + "if (*c) y[i] = 1; else z[i] = 2;", ["unswitch(i) hoist()"], "legal"),
    (ROWS + "if (*c) c[i] = 0; else z[i] = 2;", ["unswitch(i)"], "BAD_PARAMETERS"),
    (ROWS + "if (x[i]) y[i] = *c ? 1 : 2;", ["unswitch(i)"], "BAD_PARAMETERS"),  # `c` may be null.
    (ROWS + "u[i] = 1;", ["avx2() avx2()"], "NO_WIDER_VERSION"),
    # Minima and maxima
    (ROWS + "if (x[i] < *y) *y = x[i], *c = i;", ["extremes(i,4,2)"], "legal"),
    (ROWS + "if (x[i] < x[on]) on = i; *c = on;", ["extremes(i,4,2)"], "legal"),
    (ROWS + "*y = *y > x[i] ? *y : x[i];", ["extremes(i,4,2)"], "legal"),
    (ROWS + "*y = *y > x[i] ? *y : x[i], z[i] = 0;", ["extremes(i,4,2)"], "EXTREME_AND_STORES"),
    (ROWS + "{ if (x[i] < *y) *y = x[i], *c = z[i]; z[i] = 0; }", ["extremes(i,4,2)"], "EXTREME_AND_STORES"),
    (ROWS + "if (x[i] < *y) *y = x[i], ++*c;", ["extremes(i,4,2)"], "BAD_PARAMETERS"),
    (ROWS + "if (x[i] * 2 < *y) { float t = x[i] * 2; *y = t; }", ["extremes(i,4,2)"], "legal"),
    (
        ROWS + "{ float t = x[i] * z[i]; if (t + 1 < *y) *y = x[i] * z[i] + 1; }",
        ["extremes(i,4,2)"],
        "BAD_PARAMETERS",
    ),
    (
        ROWS + "if (x[i] < x[on]) on = i + 1; *c = on;",
        ["lanes(i,4,2)"],
        "NOT_AFFINE",
    ),
    (ROWS + "if (x[i] < *y) *y = z[i];", ["extremes(i,4,2)"], "BAD_PARAMETERS"),
    (ROWS + "if (c[i] > *u) *u = c[i];", ["extremes(i,4,2)"], "BAD_PARAMETERS"),  # It doesn't fit.
    (ROWS + "{ if (x[i] < *y) *y = x[i]; z[i] = *y; }", ["extremes(i,4,2)"], "BAD_PARAMETERS"),
    (ROWS + "{ if (y[i] < y[7]) y[7] = y[i]; }", ["extremes(i,4,2)"], "CARRIED_DEPENDENCE"),
    # Early exits
    (ROWS + "if (table[i] == *c) { *y = i; break; }", ["search(i,4,2)"], "legal"),
    (ROWS + "if (table[i] == *c) { *y = i; break; }", ["lanes(i,4,2)"], "LEAVES_EARLY"),
    ("int *p = c; while (p < table + n && *p) p++; *c = p - table;", ["search(p,4,1)"], "legal"),
    (ROWS + "if (c[i] == on) return;", ["search(i,4,2)"], "NOT_KNOWN_READABLE"),
    (ROWS + "if (packet->data[i] == on) return;", ["search(i,4,2)"], "NOT_KNOWN_READABLE"),
    (ROWS + "if (packet->head[i] == on) return;", ["search(i,4,2)"], "legal"),
    (ROWS + "if (table[i] && *c) return;", ["search(i,4,2)"], "NOT_KNOWN_READABLE"),
    (ROWS + "{ if (table[i]) return; y[i] = 0; }", ["search(i,4,2)"], "NOT_A_SEARCH"),
    (ROWS + "if (on / table[i]) return;", ["search(i,4,2)"], "NOT_A_SEARCH"),
    # Short rows
    (ROWS + COLUMNS + "y[i * m + j] += x[j];", ["short(j)"], "legal"),
    (ROWS + COLUMNS + "y[i * on + j + 1] += y[i * on + j];", ["short(j)"], "CARRIED_DEPENDENCE"),
    (ROWS + COLUMNS + "y[j] += x[i * m + j];", ["short(j)"], "CARRIED_DEPENDENCE"),
    # Steps that don't fit
    (IJ + "y[i] += x[j];", ["jam(q,2)"], "NO_SUCH_LOOP"),
    (
        IJ + "y[i] += x[j];",
        ["lanes(j,4,1)", "lanes(i,3,1)", "jam(i,1)", "jam(i,2) lanes(i,4,1)"],
        "BAD_PARAMETERS",
    ),
]
FLAGS = {
    "FP_RELAXED": ["-ffp-contract=fast", "-ffast-math"],
    "UNKNOWN_TARGET": ["--target=x86_64-w64-mingw32"],  # A long holds no address there.
    "OBSERVED_ARITHMETIC": [
        "-ftrapv",
        "-frounding-math",
        "-ffp-exception-behavior=strict",
        "-fno-strict-float-cast-overflow",
    ],
}
REASONS = {
    *(want for *_, want in CASES),
    *FLAGS,
    "WIDTH_DEPENDENT",
    "NO_REWRITE_GAIN",
    "VECTORIZED_ALREADY",
    "PARALLEL_LOOP",
}
"""For the test that every reason has a case."""


def subjects(bodies, *flags):
    """The outermost nest of each body."""
    functions = "".join(f"void f{at}({PARAMETERS}) {{ {body} }}\n" for at, body in enumerate(bodies))
    nests, target = read(PRELUDE + functions, *flags, with_trees=True)
    first = {x.site.line: x for x in sorted(nests, key=lambda nest: -nest.site.offset) if x.site.is_whole}
    return [Subject.of(nest, target) for _, nest in sorted(first.items())]


def verdict(subject, schedule):
    checked = subject.source_refusal or Schedule.parse(schedule).check(subject)
    # Wording a refusal fails if it lacks one of its facts.
    return checked.reason.name if isinstance(checked, Refusal) and str(checked) else "legal"


def test_each_schedule_gets_its_verdict():
    cases = zip(CASES, subjects([body for body, *_ in CASES]), strict=True)
    verdicts = [(body, x, verdict(subject, x), want) for (body, own, want), subject in cases for x in own]
    assert [case for case in verdicts if case[2] != case[3]] == []


@pytest.mark.parametrize(("reason", "flag"), [(reason, x) for reason in FLAGS for x in FLAGS[reason]])
def test_flags_under_which_a_rewrite_would_show(reason, flag):
    (subject,) = subjects([IJ + "y[i] += x[j];"], flag)
    assert verdict(subject, "jam(i,2)") == reason


def test_a_conversion_that_may_not_fit_needs_a_scalar_loop_and_a_store():
    stored, used = (x.region for x in subjects([IJ + "u[j] = x[j];", IJ + "c[j] = (unsigned char)x[j] + 1;"]))

    def places(region):
        return {loop.place for _, around in nodes(region.body) for loop in around}

    assert width_refusal(stored, places(stored)) is None
    assert {width_refusal(*x).reason.name for x in [(stored, ()), (used, places(used))]} == {
        "WIDTH_DEPENDENT"
    }


def test_a_nest_with_nothing_against_it_is_left_for_lack_of_gain():
    (subject,) = subjects([IJ + "A(i, j) = x[j];"])
    assert why_none(subject).reason.name == "NO_REWRITE_GAIN"


def test_a_lone_loop_that_llvm_vectorizes_is_left_to_it():
    (subject,) = subjects([ROWS + "u[i] += *c;"])
    assert str(promising_rewrites(subject)[0]).endswith("hoist()")
    vectorized = replace(subject, loop_copies={subject.region.root.place: [Copy("f", Factors(16, 2))]})
    assert not promising_rewrites(vectorized) and why_none(vectorized).reason.name == "VECTORIZED_ALREADY"


def test_only_independent_iterations_of_a_parallel_loop_get_lanes():
    def in_parallel(statement, schedule):
        (subject,) = subjects([IJ + statement])
        region = replace(subject.region, setting=Setting(threads="static"))
        return verdict(replace(subject, region=region), schedule)

    assert in_parallel("y[i] += x[j];", "lanes(i,4,1)") == "legal"
    assert in_parallel("y[i] += x[j];", "interchange(i)") == "PARALLEL_LOOP"
    assert in_parallel("y[i] += x[j];", "lanes(i,4,1) tile(j,4)") == "PARALLEL_LOOP"
    assert in_parallel("A(i, j) = A(i - 1, j);", "lanes(i,4,1)") == "PARALLEL_LOOP"


@x86_only
@pytest.mark.parametrize(
    ("flag", "want"),
    [
        *((x, "legal") for x in ("-march=x86-64", "-march=x86-64-v2", "-mavx")),
        *((x, "NO_WIDER_VERSION") for x in ("-mno-avx2", "-mno-avx", "-ffreestanding", "-mavx2")),
    ],
)
def test_a_wider_version_is_for_builds_that_leave_avx2_open(flag, want):
    (subject,) = subjects([IJ + "y[i] += x[j];"], flag)
    assert verdict(subject, "avx2() jam(i,2)") == want


def test_the_guard_assumes_that_rows_do_not_run_into_each_other():
    (subject,) = subjects([ROWS + "for (int j = 0; j < on; j++) y[i * m + j] += x[j];"])
    assert "m - on" in map(str, Schedule.parse("jam(i,2)").check(subject).guard.assumptions)


IN_ALL_LANES = {
    "y[i] += x[i] > 0 ? x[i] : z[j] * 0;": False,  # No lane may need z.
    "y[i] += x[i] > z[j] ? x[i] : z[j];": True,
    "if (x[i] > 0) y[i] = 1;": False,  # Another thread may own the other elements.
    "c[i] += u[i] ? 7 / on : 0;": False,
    "c[i] += x[i] > 0 ? (int)z[0] : z[0] > 1;": False,  # It may not fit where no lane needs it.
    "c[i] += u[i] ? u[i] << 40 : 0;": False,
    "c[i] += u[i] ? u[i] << 4 : 0;": True,
    "y[i] += on ? z[i] : 0;": True,
    "y[i] += on ? (z[i] > 0 ? 1 : 2) : 0;": False,  # The mask would be loaded even without `on`.
    "y[i] += z[i] + (on ? (z[i] > 0 ? 1 : 2) : 0);": True,
}


def test_vectors_make_no_load_store_or_division_that_a_lane_would_not():
    def is_vector(region):
        (inner,) = region.root.body
        variation = Variation(region.root, owners(region.body, region.outputs))
        return all(variation.is_vector(node, inner.body) for node in inner.body)

    found = subjects([IJ + statement for statement in IN_ALL_LANES])
    assert dict(zip(IN_ALL_LANES, (is_vector(x.region) for x in found), strict=True)) == IN_ALL_LANES
