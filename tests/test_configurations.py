"""A stored hint must be off wherever another configuration gives its loop other definitions."""

import platform
import shutil
from pathlib import Path

import pytest

from neurovec.frontend.find import find_nests
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import find_target
from tests.support import CLANG, CLANGS, active_hints, annotate, behaviour, run, write

SUM = """word sum(const word *x, int n) {
  word s = 0;
  for (int i = 0; i < n; i++) s += x[i];
  return s;
}
"""
INT = "typedef int word;\n"
EITHER = "#ifdef A\ntypedef float word;\n#else\ntypedef int word;\n#endif\n"
NOT_A = "!defined(A)"
SAME_CHAR = f"{'!' * (platform.machine() == 'x86_64')}defined(__CHAR_UNSIGNED__)"
NAMESPACES = "namespace a { typedef int word; } namespace b { typedef float word; }"


def loop_of(text, *flags, name="a.c", compiler=CLANG):
    clang, path = find_clang(compiler), write(name, text).resolve()
    unit = Unit(path, Path.cwd(), "c" if name.endswith(".c") else "c++", ("-O2", *flags))
    target = find_target(clang, unit.language, unit.flags)
    (loop,) = find_nests(clang, unit, target, {path: path.read_bytes()}).nests
    return loop


def function(body="y[i] += x[i];", before="", parameters="int *y, const int *x"):
    return f"void f({parameters}, int n) {{\n{before}\n  for (int i = 0; i < n; i++) {body}\n}}\n"


def either(dropped, taken="", test="ifdef A"):
    return f"\n#{test}\n{dropped}\n#else\n{taken}\n#endif\n"


CONDITIONS = {
    "a typedef": (EITHER + SUM, NOT_A),
    "a typedef of a typedef": (EITHER.replace("word", "base") + "typedef base word;\n" + SUM, NOT_A),
    "a type from a macro": (either("#define word float", "#define word int") + SUM, NOT_A),
    "a macro that hides a typedef": (INT + either("#define word float") + SUM, NOT_A),
    "a macro that is defined again": (
        "#define word int" + either("#undef word\n#define word float") + SUM,
        NOT_A,
    ),
    "a macro that is restored": (
        '#define word float\n#pragma push_macro("word")\n#undef word\n#define word int'
        + either('#pragma pop_macro("word")')
        + SUM,
        NOT_A,
    ),
    "a test of char's range": (
        "#include <limits.h>" + either("#define word float", "#define word int", "if CHAR_MAX > 127") + SUM,
        SAME_CHAR,
    ),
    "a real that becomes a char": (
        function("if (x[i] > -99 && x[i] < 99) y[i] = x[i];", parameters="char *y, const float *x"),
        SAME_CHAR,
    ),
    "a real beside char's range": (
        "#include <limits.h>\n#define TOP CHAR_MAX\n" + function("y[i] /= TOP;", parameters="float *y"),
        SAME_CHAR,
    ),
    "chars and integers": (function(parameters="char *y, const int *x"), ""),
    "a part of a typedef": ("typedef" + either("float", "int") + "word;\n" + SUM, NOT_A),
    "a constant": (either("enum { K = 0 };", "enum { K = 1 };") + function("y[i * K] += x[i];"), NOT_A),
    "an earlier enumerator": ("enum { I," + either("J,") + "K };\n" + function("y[i] += K;"), NOT_A),
    "a qualifier": (either("volatile") + "int g[99];\n" + function("y[i] += g[i];"), NOT_A),
    "an empty macro before a declaration": (
        either("#define V volatile", "#define V") + "V int g[99];\n" + function("y[i] += g[i];"),
        NOT_A,
    ),
    "a member": (
        "struct s {"
        + either("float v;", "int v;")
        + "};\n"
        + function("y[i].v += 1;", parameters="struct s *y"),
        NOT_A,
    ),
    "a union or a struct": (
        "typedef"
        + either("union", "struct")
        + "{ int u, v; } s;\n"
        + function("y[i].v += 1;", parameters="s *y"),
        NOT_A,
    ),
    "a called function": (
        "static int g(int v) {"
        + either("static float s; s += v;")
        + "return v; }\n"
        + function("y[i] = g(x[i]);"),
        NOT_A,
    ),
    "a library function": (
        "int abs(int);" + either("int abs(int v) { return v; }") + function("y[i] = abs(x[i]);"),
        NOT_A,
    ),
    "restrict": (either("#define R", "#define R restrict") + function(parameters="int *R y, int *x"), NOT_A),
    "restrict defined away": (
        either("#define restrict") + function(parameters="int *restrict y, int *x"),
        NOT_A,
    ),
    "a signature": (function(parameters="int *" + either("", "restrict") + "y, int *x"), NOT_A),
    "an attribute": (either('__attribute__((target("fma")))') + function(), NOT_A),
    "a pointer that is set otherwise": (function(before=either("x = y + 1;")), NOT_A),
    "a pointer that a macro sets": (either("#define S x = y", "#define S") + function(before="S;"), NOT_A),
    "a macro's argument": (either("#define S(p) p = 0", "#define S(p)") + function(before="S(x);"), NOT_A),
    "a nearer declaration": ("int g;\n" + function("y[i] += g;", either("float g = 2;")), NOT_A),
    "a pasted name": (
        either("#define T_1 float", "#define T_1 int") + "#define T(n) T_##n\ntypedef T(1) word;\n" + SUM,
        NOT_A,
    ),
    "nested conditions": (
        either("typedef long word;", EITHER, "ifdef B") + SUM,
        "!defined(A) && !defined(B)",
    ),
    "a chain": (
        "#if defined A || B\n#define word float\n#elif !defined(C)\n#define word int\n#endif\n" + SUM,
        "!defined(A) && !defined(B) && !defined(C)",
    ),
    "a value that a condition chose": (
        either("#define V 1", "#define V 0") + EITHER.replace("ifdef A", "if V") + SUM,
        NOT_A,
    ),
    "the standard": (
        either("#define word float", "#define word int", "if __STDC_VERSION__ < 199901L") + SUM,
        "defined(__STDC_VERSION__) && __STDC_VERSION__ >= 199901",
    ),
    "one test around the loop and beside it": (
        "void f(int *y, int *x, int n) {" + either("x = y;") + either("", "while (n--) y[n] += x[n];") + "}",
        NOT_A,
    ),
    "no conditional": (INT + SUM, ""),
    "another type": (EITHER + function(), ""),
    "another member": (
        "struct s { int v;"
        + either("float w;")
        + "};\n"
        + function("y[i].v += 1;", parameters="struct s *y"),
        "",
    ),
    "another function": (INT + either("word g(word x) { word s = x; return s; }") + SUM, ""),
    "another variable": (function(before=either("int other = 0;")), ""),
    "a conditional around the loop": (either(EITHER, INT + SUM, "if B > 2"), ""),
    "another compiler": (EITHER.replace("ifdef A", "if defined(_MSC_VER) && _MSC_VER < A") + SUM, ""),
    "an old gcc": (EITHER.replace("ifdef A", "if !defined(__GNUC__) || __GNUC__ < 3") + SUM, ""),
    "dead code": (INT + either("#define word float", test="if 0") + SUM, ""),
    "a comment": (INT + "/*" + either("#define word float") + "*/\n" + SUM, ""),
    "an export macro": (
        either("#define API __declspec(dllexport)", '#define API __attribute__((visibility("default")))')
        + "API "
        + function(),
        "",
    ),
    "a default for a bound": (
        "#ifndef N\n#define N 99\n#endif\nfloat y[N];\n"
        "void f(void) { for (int i = 0; i < N; i++) y[i] *= 3; }",
        "",
    ),
}


@pytest.mark.parametrize("case", CONDITIONS)
def test_a_loop_gets_the_condition_that_keeps_its_definitions(case):
    text, condition = CONDITIONS[case]
    loop = loop_of(text)
    assert (loop.refusal, loop.unstorable, loop.configuration) == (None, None, condition)


@pytest.mark.parametrize(
    "text",
    [
        NAMESPACES + either("using namespace b;", "using namespace a;") + SUM,
        INT + "namespace a {" + either("typedef float word;") + SUM + "}",
        "inline int g(long v) { return v; }" + either("int g(int);") + function("y[i] = g(x[i]);"),
        "namespace a {"
        + either("typedef float B;", "typedef int B;")
        + "typedef B word; } using a::word;"
        + SUM,
        NAMESPACES + either("using b::word;", "using a::word;") + SUM,
        NAMESPACES + either("#define OWN b", "#define OWN a") + "using namespace OWN;" + SUM,
        INT + "namespace a {" + either("inline") + "namespace b { typedef float word; }" + SUM + "}",
        "auto zero() {" + either("return 0.f;", "return 0;") + "} using word = decltype(zero());" + SUM,
        "template <bool> struct Pick { typedef int type; };"
        + "template <> struct Pick<true> { typedef float type; }; constexpr bool is_real() {"
        + either("return true;", "return false;")
        + "} typedef Pick<is_real()>::type word;"
        + SUM,
    ],
    ids=[
        "a namespace",
        "a nearer typedef",
        "an overload",
        "a typedef behind a using",
        "another using",
        "a namespace from a macro",
        "an inline namespace",
        "a deduced type",
        "a constexpr choice",
    ],
)
def test_a_name_that_cxx_would_look_up_otherwise(text):
    assert loop_of(text, name="a.cpp").configuration == NOT_A


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ('#include "either.h"\n#include "either.h"\n', NOT_A),
        ('#include "again.h"\n' + EITHER + '#include "again.h"\n', NOT_A),
        (
            '#include "again.h"\n' + EITHER.replace("ifdef A", "ifndef B") + '#include "again.h"\n',
            "defined(B)",
        ),
        (either('#include "real.h"', '#include "int.h"'), NOT_A),
        (INT + either("#include <outer.h>"), NOT_A),
        (INT + either('#include "generated.h"'), NOT_A),
        (either('#define H "real.h"', '#define H "int.h"') + "#include H\n", NOT_A),
        ('#include "int.h"' + either('#include "int.h"\n#include <windows.h>\n#include "other.h"'), ""),
    ],
)
def test_headers_count_whether_or_not_they_are_read(text, condition):
    write("either.h", f"#ifndef EITHER_H\n#define EITHER_H\n{EITHER}#endif\n")
    write("again.h", "#define B 1\n")
    write("int.h", "#pragma once\n" + INT), write("other.h", "word other(word s);\n")
    write("real.h", "#define word float\n"), write("include/outer.h", '#include "../real.h"\n')
    loop = loop_of(text + SUM, "-Iinclude")
    assert (loop.unstorable, loop.configuration) == (None, condition)


@pytest.mark.parametrize(
    ("text", "flags", "macro"),
    [
        (EITHER.replace("ifdef A", "if LEVEL > 1") + SUM, "-DLEVEL=1", "LEVEL"),
        ('#include "config.h"\n' + EITHER.replace("ifdef A", "if LEVEL") + SUM, "", "LEVEL"),
        (
            "#ifndef LEVEL\n#define LEVEL 0\n#endif\n" + EITHER.replace("ifdef A", "if LEVEL") + SUM,
            "",
            "LEVEL",
        ),
        (EITHER + "#undef A\n" + SUM, "", "A"),
        (EITHER + "#define A\n" + SUM, "", "A"),
        (EITHER + either("#undef A", test="ifdef B") + SUM, "", "A"),
        ("#ifndef word\n#define word int\n#endif\n" + SUM, "", "word"),
        (SUM, "-Dword=int", "word"),
        (function("y[i * STEP] += x[i];", parameters="float *y, float *x"), "-DSTEP=1", "STEP"),
    ],
)
def test_no_hint_is_stored_where_no_condition_would_do(text, flags, macro):
    write("config.h", "#define LEVEL 0\n")
    loop = loop_of(text, *flags.split())
    assert f" {macro}, " in str(loop.unstorable) and loop.configuration == ""


@pytest.mark.parametrize("compiler", [*CLANGS, *filter(shutil.which, ["gcc"])])
def test_a_condition_is_silent_and_true_only_where_the_types_are_the_same(compiler):
    choice = "#if A > 1 || defined(B) && !defined(C) || __STDC_VERSION__ < 199901L"
    condition = loop_of(EITHER.replace("#ifdef A", choice) + SUM, "-DB", "-DC").configuration
    write("test.c", f"#if {condition}\nactive\n#endif\nint i;\n")
    for flags in ("-DB -DC", "-DB", "-DB -DC -DA=2", "-DB -DC -DA=", "-DB -DC -std=c89"):
        done = run(compiler, "-E", "-Wundef", "-Wall", "-Wextra", "-pedantic", *flags.split(), "test.c")
        assert ("active" in done.stdout, done.stderr) == (flags == "-DB -DC", "")


WHOLE = """#include <assert.h>
#include <stdint.h>
#define GAIN (3 + BIAS)
enum { BIAS = 1 };
typedef int32_t word;
struct pair { word left, right; char tag; };
static word twice(word v) { return v * 2; }
int unrelated = 1;
void f(struct pair *restrict y, const word *x, int n) {
  assert(n > 0);
  for (int i = 0; i < n; i++) y[i].left = twice(x[i]) * GAIN;
}
"""


@pytest.mark.parametrize(
    ("old", "new", "halves"),
    [
        ("x[i]", "x[i + 1]", [0]),
        ("restrict", "", [1]),
        ("int32_t word", "float word", [1]),
        ("word left", "short left", [1]),
        ("struct pair", "union pair", [1]),
        ("3 +", "4 +", [1]),
        ("BIAS = 1", "BIAS = 2", [1]),
        ("v * 2", "v * 3", [1]),
        ("int n", "long n", [1]),
        ("\n", "\r\n", []),
        (" = ", " /* is */\t=\\\n  ", []),
        ("unrelated = 1;", "unrelated = 2;\n\nfloat more;", []),
        ("char tag", "long tag", []),
        ("assert(n > 0);", "", []),
    ],
)
def test_the_checksum_follows_the_loop_and_what_it_uses(old, new, halves):
    before, after = (loop_of(text).checksum.split("-") for text in (WHOLE, WHOLE.replace(old, new)))
    assert [half for half in (0, 1) if before[half] != after[half]] == halves


def test_the_checksum_is_the_same_under_any_clang_and_flags():
    found = {loop_of(WHOLE, flag).checksum for flag in ("-O0", "-Os", "-g", "-DNDEBUG")}
    assert len(found | {loop_of(WHOLE, compiler=compiler).checksum for compiler in CLANGS}) == 1


def test_a_header_has_the_type_of_its_includer_in_its_checksum():
    clang, header, found = find_clang(CLANG), write("sum.h", SUM).resolve(), set()
    for type_ in ("int", "unsigned"):
        path = write("a.c", either("", f'#define word {type_}\n#include "sum.h"')).resolve()
        unit, target = Unit(path, Path.cwd(), "c", ("-O2",)), find_target(clang, "c", ("-O2",))
        (loop,) = find_nests(clang, unit, target, {header: SUM.encode()}).nests
        assert (loop.unstorable, loop.configuration) == (None, NOT_A)
        found.add(loop.checksum)
    assert len(found) == 2


@pytest.mark.parametrize(
    ("text", "is_used"),
    [
        ("#include <fenv.h>\nint g(void) { return fetestexcept(FE_INVALID); }\n", True),
        (either("#define FLUSH() _mm_setcsr(0x9fc0)"), True),
        ('#include "rounding.h"\n', True),
        ("#include <fenv.h>\n/* No fesetround here. */\n", False),
    ],
)
def test_a_use_of_the_floating_point_environment_is_noticed(text, is_used):
    write("rounding.h", "#include <fenv.h>\nstatic void up(void) { fesetround(FE_UPWARD); }\n")
    assert loop_of(text + function()).uses_fp_environment == is_used


ENERGY = f"""#include <stdio.h>
#include "word.h"
__attribute__((noinline)) {SUM}// neurovec: off
int main(void) {{
  static word x[1024];
  volatile int n = 1024;
  for (int i = 0; i < 1024; i++) x[i] = i ? 1 : 16777216;
  printf("%.0f\\n", (double)sum(x, n));
}}
"""


@pytest.mark.parametrize(
    ("header", "flag", "hints"),
    [
        (EITHER, "-DA", 1),
        (INT + either('#include "real.h"'), "-DA", 1),
        (either("#define word float", "#define word int", "if __STDC_VERSION__ < 201112L"), "-std=c99", 1),
        ("#ifndef word\n#define word int\n#endif\n", "-Dword=float", 0),
    ],
    ids=["a typedef", "a dropped header", "the standard", "a default"],
)
def test_an_integer_sum_keeps_its_value_when_another_build_makes_it_a_float(header, flag, hints):
    source = write("a.c", ENERGY)
    write("word.h", header), write("real.h", "#define word float\n")
    annotate(source)
    assert active_hints(CLANG, source, "-O2") == hints
    assert behaviour(CLANG, source, "-O2", "-Wall", "-Wundef", "-Werror", flag) == (0, "16777216\n")
    assert annotate(source, "--check")["changed"] == []
