import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.support import CASES, CLANGS, neurovec, write, x86_only

pytestmark = x86_only


@pytest.fixture
def source():
    return shutil.copy(CASES / "unlocks.c", "<b>a.c")


def explained(*arguments):
    loops = json.loads(neurovec("explain", "--format", "json", *arguments).stdout)["loops"]
    return {loop["function"]: loop for loop in loops}


def test_each_suggestion_is_one_that_works(source):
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
    assert "would be overwritten" in neurovec("explain", source, "--html", source, status=2).stderr


@pytest.mark.parametrize("clang", CLANGS)
def test_llvms_reasons_are_told_apart_by_their_tags(source, clang):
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
