"""What stands around a nest, where libclang's tree doesn't show it plainly."""

import pytest

from neurovec.frontend.tree import read, values_in
from tests.quick.support import read as read_source
from tests.quick.test_nest_reading import read_compiled, verdicts
from tests.support import write

NEST = "for (; j < n; j++) for (int k = 0; k < n; k++) y[j] += w[k];"
ARGUMENTS = "float *y, float *w, int n"

LATER_READS = [
    "int &r = (j = 0); @ *y = r;",
    "int *p = &(n++, j); @ *y = *p;",
    "const int &r = ++j; @ *y = r;",
    "int &r = n ? ++j : n; @ *y = r;",
    "int &&r = static_cast<int &&>(j += 2); @ *y = r;",
    "auto get = [&r = ++j] { return r; }; @ *y = get();",
    "@ [[assume(j == n)]];",
    "@ switch (int last = LAST; n) default: *y = last;",
    "@ for (*y = LAST; int x : pair) *w += x;",
    "for (; int left = j - 99; n++) { j = 0; @ }",
    "@\n#pragma omp parallel if (j > 9)\n;",
]
NO_LATER_READS = [
    "j = n = 0; n ? ++j : j--, (void)(j += 1); const int first = ++j; @",
    "@ switch (int last = n; n) { case 1: [[fallthrough]]; default: *y = last; }",
    "@\n#pragma omp parallel private(j) if (n > 9)\n;",
]


def is_dropped(nest):
    """Whether a rewrite would leave `j` as it was before the nest."""
    (j,) = (x for x in nest.tree.outside if x.name == "j")
    return read(j) in values_in(nest.tree.body) and j not in nest.tree.live_out


def test_a_counter_is_handed_back_however_it_is_read():
    bodies = [x.replace("@", NEST) for x in LATER_READS + NO_LATER_READS]
    functions = [f"void f{n}({ARGUMENTS}, int j) {{ {body} }}" for n, body in enumerate(bodies)]
    member = f"C({ARGUMENTS}, int j) : get([&] {{ return j; }}) {{ {NEST} *y = get(); }}"
    start = "#define LAST j\nint pair[2];\nstruct Getter { template <class F> Getter(F); int operator()(); };"
    source = "\n".join([start, *functions, f"struct C {{ Getter get; {member} }};"])
    nests = [x for x in read_compiled(source, "-std=c++23", "-fopenmp")[0] if x.tree]
    assert len(nests) == len(functions) + 1
    dropped = [x.site.function for x in nests if is_dropped(x)]
    assert dropped == [f"f{n}" for n in range(len(LATER_READS), len(bodies))]


@pytest.mark.parametrize(
    ("before", "flags", "reason"),
    [
        ("__attribute__((cold)) float gain(float);", [], "nothing"),
        ("[[gnu::weak]] float gain(float);", ["-std=c2x"], "CALL_UNSEEN"),
        ("float gain(float); float gain(float) WEAK;", ["-DWEAK=__attribute__((weak))"], "CALL_UNSEEN"),
        ('_Pragma("weak gain")', [], "CALL_UNSEEN"),
        ("", ["-fPIC", "-fsemantic-interposition"], "CALL_UNSEEN"),
        ("static float gain(float);", ["-fPIC", "-fsemantic-interposition"], "nothing"),
    ],
)
def test_a_function_that_another_may_replace_is_not_inlined(before, flags, reason):
    source = f"{before} float gain(float x) {{ return x + 1; }} void f({ARGUMENTS}, int j) {{ {NEST} }}"
    assert verdicts(source.replace("w[k]", "gain(w[k])"), *flags, name="a.c") == {1: reason}


@pytest.mark.parametrize(
    "nest",
    [f"[[omp::directive(for)]] {NEST}", NEST.replace("for (int", "SUM(y[j]) for (int"), f"TEAM {{ {NEST} }}"],
)
def test_openmp_in_an_attribute_or_in_a_librarys_macro(nest):
    macros = "#define OMP(x) _Pragma(#x)\n#define SUM(x) OMP(omp simd reduction(+ : x))\n"
    write("system/library.h", macros + "#define TEAM OMP(omp parallel)\n")
    source = f"#include <library.h>\nvoid f({ARGUMENTS}, int j) {{ {nest} }}"
    assert verdicts(source, "-isystem", "system", "-fopenmp")[2] in ("HAS_PRAGMA", "INNER_PRAGMA")
    assert verdicts(source, "-isystem", "system") == {2: "nothing"}


def test_no_call_is_made_up_for_a_hypot_of_three():
    source = f"#include <cmath>\nvoid f({ARGUMENTS}, int j) {{ {NEST} }}"
    assert verdicts(source.replace("w[k]", "std::hypot(w[k], w[j], *w)"), "-std=c++17")[2] != "nothing"


@pytest.mark.parametrize(
    ("declaration", "call", "reason"),
    [
        ("double pow(double, double);", "pow(w[k], 3)", "nothing"),
        ("long labs(long);", "labs(k)", "nothing"),
        ("float erff(float);", "erff(w[k])", "nothing"),
        ("double pow(double, int);", "pow(w[k], 3)", "CALL_UNSEEN"),
        ("float abs(float);", "abs(w[k])", "CALL_UNSEEN"),
        ("double hypot(double, double, double);", "hypot(w[k], 1, 2)", "CALL_UNSEEN"),
    ],
)
def test_a_function_with_other_types_is_not_the_librarys(declaration, call, reason):
    source = f"{declaration} void f({ARGUMENTS}, int j) {{ {NEST.replace('w[k]', call)} }}"
    assert verdicts(source, name="a.c") == {1: reason}


def test_what_the_front_end_computes_is_not_fused_in_a_copy():
    start = """consteval float now(float a) { return a * a - 1; }
    consteval float half(float a) { return a / 2; }
    constexpr bool is_on(int order) { return order > 2; } constexpr bool off = false;"""
    terms = {
        "w[k] / now(0.1f)": "FOLDED",
        "w[k] / half(0.1f)": "nothing",
        "is_on(3) ? w[k] * *w : 1": "FOLDED",
        "is_on(3) ? w[k] / *w : 1": "nothing",
        "is_on(n) ? w[k] * *w : 1": "nothing",
        "!off ? w[k] * *w : 1": "nothing",
        "is_on(3) * 0.1f": "FOLDED",
        "w[k] * (is_on(3) * 0.1f)": "nothing",
    }
    functions = (
        f"void f{n}({ARGUMENTS}, int j) {{ {NEST.replace('w[k]', x)} }}" for n, x in enumerate(terms)
    )
    found = verdicts("\n".join([start, *functions]), "-std=c++20")
    assert dict(zip(terms, found.values(), strict=True)) == terms


@pytest.mark.parametrize(("order", "reason"), [(1, "nothing"), (-1, "HIDDEN_NAME")])
def test_a_callees_variable_must_be_declared_before_the_nest_in_any_file(order, reason):
    write("gain.h", "float gain; static float scaled(float x) { return x / gain; }")
    write("nest.h", f"void f({ARGUMENTS}, int j) {{ {NEST.replace('w[k]', 'scaled(w[k])')} }}")
    includes = ['#include "gain.h"', '#include "nest.h"'][::order]
    assert verdicts("\n".join(["static float scaled(float);", *includes]), name="a.c") == {1: reason}


@pytest.mark.parametrize(
    ("header", "flags", "reason"),
    [
        ("#define _FENV_H", [], "nothing"),
        ("#pragma STDC FP_CONTRACT OFF", [], "FP_PRAGMA"),
        ("#pragma float_control(except, on)", [], "FP_PRAGMA"),
        ("EXACT", ['-DEXACT=_Pragma("STDC FP_CONTRACT OFF")'], "FP_PRAGMA"),
    ],
)
def test_a_librarys_pragma_reaches_the_nest_and_not_its_copy(header, flags, reason):
    write("system/library.h", header + "\n")
    source = f"#include <library.h>\nvoid f({ARGUMENTS}, int j) {{ {NEST} }}"
    assert verdicts(source, "-isystem", "system", *flags, name="a.c") == {2: reason}


@pytest.mark.parametrize(
    ("fields", "reason"), [("T *start; long count;", "nothing"), ("long count; T *start;", "NOT_CONTIGUOUS")]
)
def test_a_span_is_read_only_in_the_layout_that_is_known(fields, reason):
    accessor = "T &operator[](unsigned long at) const { return start[at]; }"
    write(
        "system/library.h", f"namespace std {{ template <class T> struct span {{ {fields} {accessor} }}; }}"
    )
    source = f"#include <library.h>\nvoid f(float *y, std::span<float> w, int n, int j) {{ {NEST} }}"
    assert verdicts(source, "-isystem", "system") == {2: reason}


def test_a_function_that_may_link_only_while_it_is_inlined_stays_small():
    starts = {
        "inline void @": "INLINE_DEFINITION",
        "extern inline __attribute__((gnu_inline)) void @": "INLINE_DEFINITION",
        "void @; extern inline __attribute__((gnu_inline)) void @": "INLINE_DEFINITION",
        "void @; inline void @": "nothing",
        "static inline void @": "nothing",
    }
    lines = (x.replace("@", f"f{n}({ARGUMENTS}, int j)") + f" {{ {NEST} }}" for n, x in enumerate(starts))
    source = "\n".join(lines)
    assert list(verdicts(source, name="a.c").values()) == list(starts.values())
    assert list(verdicts(source).values()) == ["nothing", *list(starts.values())[1:]]


@pytest.mark.parametrize("flag", ["-std=c99", "-std=gnu89", "-fgnu89-inline"])
def test_extern_has_an_inline_function_emitted_in_c99_alone(flag):
    nest = NEST.replace("int k", "k")
    forms = ["extern inline void @ {#}", "inline void @ {#} extern inline void @;"]
    lines = (x.replace("@", f"f{n}({ARGUMENTS}, int j, int k)") for n, x in enumerate(forms))
    found = verdicts("\n".join(lines).replace("#", nest), flag, name="a.c")
    assert list(found.values()) == ["nothing" if flag == "-std=c99" else "INLINE_DEFINITION"] * 2


def test_reals_are_left_alone_where_they_are_computed_in_a_wider_type():
    start = f"void f({ARGUMENTS}, int j) {{ {NEST} }}"
    source = start + "\n" + start.replace("float", "int")
    assert verdicts(source, "-ffp-eval-method=double") == {1: "FP_RELAXED", 2: "nothing"}


def test_a_target_of_its_own_counts_wherever_it_is_declared():
    own = f"({ARGUMENTS}, int j)"
    lines = [
        f"struct A {{ FMA void f{own}; }}; void A::f{own} {{ {NEST} }}",
        f"void b{own}; FMA void b{own}; void b{own} {{ {NEST} }}",
        f'void c{own}; [[gnu::target("fma")]] void c{own}; void c{own} {{ {NEST} }}',
        f"auto d = []{own} FMA {{ {NEST} }};",
        f"void e{own} {{ [&] {{ {NEST} }}(); }}",
        f"void g{own} {{ {NEST} }}",
        f"[[gnu::cold]] void h{own}; void h({ARGUMENTS}, int j) {{ {NEST} }}",
    ]
    lines[4] = f"#pragma clang attribute push(FMA, apply_to = function)\n{lines[4]} void g{own};"
    lines[4] += "\n#pragma clang attribute pop"
    source, flags = "\n".join(lines), ["-std=c++17", '-DFMA=__attribute__((target("fma")))']
    assert list(verdicts(source, *flags).values()) == ["OWN_TARGET"] * 6 + ["nothing"]
    hinted = read_source(source.replace("y[j] += w[k]", "y[k] = w[k]"), *flags)[0]
    assert [x.refusal and x.refusal.reason.name for x in hinted] == ["OWN_TARGET"] * 6 + [None]


def test_a_label_may_stand_in_code_that_looks_dead():
    bodies = {
        "if (w[j] > 1) goto hit; continue; hit: *y = j; break; } {": "UNKNOWN_STATEMENT",
        'if (w[j] > 1) goto hit; if (0) { hit: say("found"); break; } } {': "UNKNOWN_STATEMENT",
        "if (w[j] > 1) goto hit; } { hit: *y = 1;": "nothing",
        'switch (n) { case 0: if (0) { case 1: say("one"); } break; } y[j] = 1; } {': "SWITCH",
        "switch (n) { case 0: { continue; case 1: y[j] = 1; continue; } default: continue; } } {": "SWITCH",
        "switch (n) { case 0: switch (j) { case 1: y[j] = 1; } break; case 1: y[j] = 2; } } {": "nothing",
    }
    lines = (
        f"void f{n}({ARGUMENTS}) {{ for (int j = 0; j < n; j++) {{ {x} }} }}" for n, x in enumerate(bodies)
    )
    found = verdicts("\n".join(["void say(const char *);", *lines]), name="a.c", lone=True)
    assert dict(zip(bodies, found.values(), strict=True)) == bodies


def test_a_coroutines_promise_may_read_its_parameters():
    start = """namespace std {
      template <class R, class...> struct coroutine_traits { using promise_type = R; };
      template <class = void> struct coroutine_handle {
        static coroutine_handle from_address(void *) noexcept;
        template <class P> operator coroutine_handle<P>() noexcept;
      }; }
    struct Wait { bool await_ready() noexcept; void await_suspend(std::coroutine_handle<>) noexcept;
      void await_resume() noexcept; };
    struct Task { Task(float *&, float *&, int &, int &); Task get_return_object(); Wait initial_suspend();
      Wait final_suspend() noexcept; void return_void(); void unhandled_exception(); };"""
    body = NEST.replace("(; j", "(j = 0; j")
    (nest,), _ = read_compiled(f"{start} Task f({ARGUMENTS}, int j) {{ {body} co_return; }}", "-std=c++20")
    assert not is_dropped(nest)


def test_a_recursion_that_llvm_makes_a_loop_of_keeps_its_locals_in_registers():
    ends = {
        "return f(y, w, n - 1, j);": "TAIL_CALL",
        "return 1 + f(y, w, n - 1, j);": "TAIL_CALL",
        "f(y, w, n / 2, j); return j;": "nothing",
    }
    body = "struct { int n; } size = {n}; if (!n) return 0; " + NEST.replace("k < n", "k < size.n")
    lines = (
        f"int f({ARGUMENTS}, int j) {{ {body} {x} }}".replace("f(", f"f{n}(") for n, x in enumerate(ends)
    )
    assert list(verdicts("\n".join(lines), name="a.c").values()) == list(ends.values())


def test_openmp_may_call_a_variant_of_a_function():
    source = f"""static float fast(float x) {{ return x + 1; }}
    #pragma omp declare variant(fast) match(implementation = {{vendor(llvm)}})
    static float gain(float x) {{ return x + 2; }}
    void f({ARGUMENTS}, int j) {{ {NEST.replace("w[k]", "gain(w[k])")} }}"""
    assert verdicts(source, "-fopenmp-simd", name="a.c") == {4: "CALL_UNSEEN"}
    assert verdicts(source, name="a.c") == {4: "nothing"}
