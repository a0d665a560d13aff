import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from neurovec.annotate.run import Options, plan_annotation
from neurovec.pipeline.policy import Policy, Proposal, Review
from neurovec.toolchain import remark_words
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Builds
from neurovec.toolchain.remarks import copies_by_place, read_remarks
from neurovec.transform.schedule import Schedule
from tests.support import CASES, CLANG, CLANGS, LOOP, SUM, annotate, neurovec, write, x86_only

pytestmark = x86_only


@pytest.fixture
def source():
    return shutil.copy(CASES / "unlocks.c", "<b>a.c")


def explained(*arguments):
    loops = json.loads(neurovec("explain", "--format", "json", *arguments).stdout)["loops"]
    return {loop["function"]: loop for loop in loops}


def test_each_suggestion_is_one_that_works(source, monkeypatch):
    monkeypatch.setenv("NEUROVEC_REWRITE", "0")
    loops = explained(source)
    changes = {name: [" ".join(x["changes"]) for x in loop["unlocks"]] for name, loop in loops.items()}
    assert changes == {
        "dot": ["--fp-reorder"],
        "roots": ["-fno-math-errno"],
        "bright": ["restrict"],
        "wide": ["-march=x86-64-v3 -ffp-contract=off"],
        "norm": ["-fno-math-errno --fp-reorder"],
        "rows": ["restrict"],
        "show": [],
        "prefix": [],
    }
    assert loops["bright"]["unlocks"][0]["pointers"] == ["out", "in"]
    assert "an earlier one stored" in loops["prefix"]["why_scalar"]
    assert next(iter(loops)) == "dot" and list(loops)[-2:] == ["show", "prefix"]
    assert explained(source, "--", "-O3", "-fno-math-errno")["roots"]["why_scalar"] is None
    assert Path(source).read_bytes() == (CASES / "unlocks.c").read_bytes()


def test_the_page_holds_source_as_text_with_hints_and_heat_maps(source):
    neurovec("explain", source, "--fp-reorder", "--html", "page.html")
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), text.append
    parser.feed(Path("page.html").read_text())
    assert {name for name, _ in tags}.isdisjoint({"script", "b", "link", "img"})
    assert "</pre><script>alert(1)</script>" in "".join(text) and "#pragma clang loop" in "".join(text)
    cells = [dict(attributes)["class"] for name, attributes in tags if name == "td"]
    assert len(cells) % 42 == 0 and any("chosen" in classes for classes in cells)


def test_the_terminal_view_names_the_cause_and_the_cure(source):
    assert (
        "may set errno" in (text := neurovec("explain", source).stdout) and "-fno-math-errno gives VF" in text
    )
    assert text.startswith("<b>a.c:5: in roots") and text.index("wrapper") < text.index("-fno-math-errno")
    assert "would be overwritten" in neurovec("explain", source, "--html", source, status=2).stderr


@pytest.mark.parametrize("clang", CLANGS)
def test_llvms_reasons_are_told_apart_by_their_tags(source, clang, monkeypatch):
    monkeypatch.setenv("NEUROVEC_REWRITE", "0")
    loops = explained(source, "--cc", clang)
    assert "may set errno" in loops["roots"]["why_scalar"]
    assert loops["show"]["why_scalar"] == "it calls a function that isn't inlined"
    assert loops["show"]["reason"] and not loops["show"]["unlocks"]


def test_a_nest_shows_its_schedules_and_code_or_why_it_is_refused():
    source = write(
        "a.c",
        """void layer(float *y, const float *w, const float *x, int n, int m) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += x[k] * w[k * m + j];
    y[j] = s;
  }
}
void note(float);
void noted(const float *w, int n) {
  for (int j = 0; j < n; j++)
    for (int k = 0; k < n; k++) note(w[k]);
}
""",
    )
    report = json.loads(neurovec("explain", "--format", "json", "--html", "page.html", source).stdout)
    layer, noted = report["nests"]
    assert layer["line"] == 2 and layer["speedups"][layer["schedule"]] > 1 and len(layer["speedups"]) > 1
    assert "static int rewritten(" in layer["code"] and layer["reason"] is None
    assert noted["schedule"] is None and "it calls 'note'" in noted["reason"]
    inner = next(loop for loop in report["loops"] if loop["function"] == "layer")
    assert inner["rewritten_nest"] == 2 and all("--fp-reorder" not in x["changes"] for x in inner["unlocks"])
    for text in (neurovec("explain", source).stdout, Path("page.html").read_text()):
        assert all(part in text for part in (*layer["speedups"], "int rewritten(", "the nest at line 2"))
        assert "no rewrite: it calls" in text


def ways(entry):
    return [remedy["way"] for remedy in entry["remedies"]]


def kinds(entry):
    return [cause["kind"] for cause in entry["causes"]]


@pytest.mark.parametrize("clang", CLANGS)
def test_the_cause_is_named_and_not_its_symptom(clang, monkeypatch):
    monkeypatch.setenv("NEUROVEC_REWRITE", "0")
    loops = explained(shutil.copy(CASES / "causes.c", "."), "--cc", clang, "--", "-O2")
    assert len(loops) == 12
    assert {name: kinds(loop) for name, loop in loops.items()} == {x: x.split("__")[1:] for x in loops}
    assert set(loops["tint__reload"]["causes"][0]["names"]) == {"s->count", "s->dots", "s->ink"}
    assert loops["ticks__call"]["causes"][0]["names"] == ["tick"]
    assert "-fno-math-errno" in loops["some_roots__errno"]["unlocks"][0]["changes"]
    assert not loops["waves__maths"]["remedies"] and not loops["smooth__recurrence"]["remedies"]


def test_cpp_members_templates_and_algorithms_get_advice_that_works():
    source = shutil.copy(CASES / "advice.cpp", ".")
    report = json.loads(neurovec("explain", source, "--format", "json", "--", "-O2", "-std=c++11").stdout)
    loops, calls = ({x["function"]: x for x in report[key]} for key in ("loops", "algorithms"))
    flip = loops["flip"]
    assert kinds(flip) == ["reload"] and {"bits.size()", "key"} <= set(flip["causes"][0]["names"])
    assert ways(flip) == ["wrapper", "rewrite", "by hand"] and flip["remedies"][0]["speedup"] > 2
    assert "into locals" in flip["remedies"][2]["text"] and loops["flip_with_locals"]["llvm"]["vf"] > 1
    nest = next(nest for nest in report["nests"] if nest["line"] == flip["rewritten_nest"] == flip["line"])
    assert [step["step"] for step in nest["steps"]] == nest["schedule"].split()
    assert "loads bounds, pointers and factors once" in nest["steps"][-1]["text"]
    assert "in 1 of its 2 instantiations" in loops["deepen"]["remedies"][0]["text"]
    assert kinds(loops["deepen"]) == ["reload"] and "rewrite" not in ways(loops["deepen"])

    assert {name: (call["algorithm"], *kinds(call), *ways(call)) for name, call in calls.items()} == {
        "total": ("accumulate", "order", "reorder"),
        "whole_total": ("accumulate",),
        "roots": ("transform", "errno", "by hand", "flag"),
        "has": ("find", "exit", "by hand"),
        "least": ("min_element", "extreme", "by hand"),
        "show_all": ("for_each", "call"),
    }
    lines = Path(source).read_text().splitlines()
    assert all(lines[x["line"] - 1][x["column"] - 1 :].startswith("std::") for x in calls.values())
    assert calls["whole_total"]["llvm"]["vf"] > 1 and calls["show_all"]["causes"][0]["names"] == ["show"]
    assert all(ways(loops[f"plain_{name}"])[0] == "wrapper" for name in ("roots", "has", "least"))


COLUMNS = """void columns(float *sums, const float *grid, int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) sums[j] += grid[i * m + j];
}
void layer(float *y, const float *w, int n, int m) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int i = 0; i < n; i++) s += w[i * m + j];
    y[j] = s;
  }
}
float all(const float *grid, int n, int m) {
  float s = 0;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) s += grid[i * m + j];
  return s;
}
float ring(float *slots, const float *x, int n, int m, int at) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int i = 0; i < n; i++) s += x[i + j];
    slots[(at + j) % m] += s;
  }
  return slots[0];
}
void running(float *slots, const float *x, int n, int m, int at) {
  float s = 0;
  for (int j = 0; j < m; j++) {
    for (int i = 0; i < n; i++) s += x[i + j];
    slots[(at + j) % m] += s;
  }
}
"""


def test_a_swap_is_advised_where_it_keeps_the_bits_and_reordering_comes_last_also_on_the_page():
    loops = explained(write("a.c", COLUMNS), write('"b>{.c', LOOP), "--html", "page.html", "--", "-O2")
    texts = {name: " | ".join(x["text"] for x in loop["remedies"]) for name, loop in loops.items()}
    assert "swap the loops at lines 2 and 3, estimated" in texts["columns"]
    assert "swap the loops at lines 6 and 8, with" in texts["layer"]
    for name in ("columns", "layer"):
        assert ways(loops[name])[0] == "wrapper" and "--fp-reorder" not in texts[name]
    assert "swap" not in texts["all"] and "wrapper" not in ways(loops["all"])
    assert ways(loops["ring"]) == ["by hand", "reorder"] and ways(loops["running"]) == ["reorder"]
    assert [remedy["keeps_bits"] for remedy in loops["ring"]["remedies"]] == [True, False]
    assert_has_an_index_filters_and_the_original_beside_the_rewrite(Path("page.html").read_text())


def remark(kind, name, line, message="a message of LLVM's"):
    place = f"{{ File: a.c, Line: {line}, Column: 3 }}"
    return f'--- !{kind}\nName: {name}\nDebugLoc: {place}\nFunction: f\nArgs:\n  - String: "{message}"\n...\n'


def test_no_remark_of_llvms_gets_through_and_none_strays_to_the_next_loop():
    record = [
        *(remark("Analysis", "SomeTagOfALaterClang", 1), remark("Missed", "MissedDetails", 1)),
        remark("Analysis", remark_words.FAULTING_LOAD, 2),
        remark("Analysis", "AllDisabled", 3),
        *(remark("AnalysisFPCommute", "CantReorderFPOps", 4), remark("Missed", "MissedDetails", 4)),
        *(remark("Analysis", tag, 5) for tag in ("NoCFGForSelect", "CantVectorizeLibcall")),
        remark("Missed", "MissedDetails", 5),
    ]
    copies = copies_by_place(read_remarks("".join(record).encode()))
    assert {line: (copy.refusal, copy.needs_fp_reorder) for (_, line, _), (copy,) in copies.items()} == {
        1: (remark_words.UNKNOWN, False),
        2: ("it can leave early", False),
        4: (None, True),
        5: ("it calls a function that isn't inlined", False),
    }


def assert_has_an_index_filters_and_the_original_beside_the_rewrite(page):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.append((name, dict(attributes)))
    parser.feed(page)
    cards = {x["id"]: x["class"].split() for name, x in tags if name == "section" and "id" in x}
    links = [x["href"].removeprefix("#") for name, x in tags if name == "a"]
    with_remedy = [anchor for anchor, classes in cards.items() if "no-remedy" not in classes]
    assert len(cards) == 6 and sorted(links[:6]) == sorted(cards) and links[6:] == with_remedy
    options = {x["value"] for name, x in tags if name == "option"} - {"any"}
    assert options == set(re.findall(r'\[value="([\w-]+)"\]:checked\) \.item:not\(\.\1\)', page))
    shown = {option: sum(option in classes for classes in cards.values()) for option in options}
    assert [shown[x] for x in ("file-0", "file-1", "wrapper", "vector")] == [1, 5, 2, 1]
    assert '"b>{' not in page and "b&gt;{.c" in page.partition("</style>")[2]
    first = page[page.index('id="loop-0"') : page.index('id="loop-1"')]
    assert re.search(r"Original.*for \(int j = 0; j &lt; m.*Rewrite.*int rewritten\(", first, re.DOTALL)


def test_a_diff_comes_with_its_reasons_on_request():
    source = write(
        "a.c", LOOP + SUM + "void p(int *a, int n) { for (int i = 1; i < n; i++) a[i] += a[i - 1]; }\n"
    )
    quiet, verbose = (
        neurovec("annotate", source, "--hint", "16,1", "--diff", *x, status=1) for x in ([], ["-v"])
    )
    assert quiet.stdout == verbose.stdout and "skipped" not in quiet.stderr
    assert "a.c:2: hint 16,1 for" in verbose.stderr and "a.c:7: skipped: it carries" in verbose.stderr
    assert re.search("a.c:10: skipped: LLVM can't vectorize it: (an iteration|it carries)", verbose.stderr)


def test_annotate_counts_the_lone_loops_that_the_wrapper_would_rewrite():
    roots = "#include <math.h>\nvoid f(float *y, int n) { for (int i = 0; i < n; i++) y[i] = sqrtf(y[i]); }\n"
    report = annotate(write("a.c", roots), write("b.c", LOOP), "--", "-O2", hint=None)
    assert report["wrapper_rewrites"] == 1


class Expecting(Policy):
    def __init__(self, speedup, is_named=False, is_measured=False):
        self._speedup, self.is_named, self._is_measured = speedup, is_named, is_measured

    def propose(self, candidates):
        return [Proposal([Schedule.parse("16,1")]) for _ in candidates]

    def review(self, trials):
        return [Review(self._speedup) for _ in trials]

    def has_measured(self, candidate):
        return self._is_measured


def test_a_file_gets_no_block_for_one_hint_that_gains_next_to_nothing():
    def planned(source, *expecting, **how):
        return plan_annotation(
            [source], Options(find_clang(CLANG), Builds(None, ["-O2"]), Expecting(*expecting, **how))
        )

    one, two = write("a.c", LOOP), write("b.c", LOOP + LOOP.replace("scale", "again"))
    report = planned(one, 1.06)
    assert not report.changes and "would gain only 6%" in str(report.loops[0].outcome.refusal)
    assert planned(two, 1.06).changes
    assert planned(one, 1.06, is_named=True).changes and planned(one, 1.06, is_measured=True).changes
    planned(one, 1.2).write()
    assert "#pragma clang loop" in one.read_text() and not planned(one, 1.06).changes
