"""What must hold for any source and any command line."""

import codecs
import itertools
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurovec import api
from neurovec.toolchain.arguments import TAKES_VALUE, options
from neurovec.wrapper import StepAside
from neurovec.wrapper.command import read_command
from tests.support import CLANG, CLANGS, PRAGMA, active_hints, run, write

GAPS = [
    "",
    " ",
    "\t",
    "\n",
    "\n\n  ",
    "\r\n",
    "\r",
    "\f",
    " \\\n",
    "/* for */",
    " // é\n",
    "/*\n*/ ",
    " \t\n\t",
]
GAPS += ["\n#if 1\n#endif\n", "/* neurovec */", "// \\\n and on\n"]
LOOPS = [
    "for (int i = 0; i < n; i++)~y[i] *= 3;",
    "for~(int i = 0; i < n; i++) {~y[i] ^= 5;~}",
    "while (n--)~*y++ *= 7;",
    "do~{ y[n] *= 9; }~while (--n);",
]
PLACES = ["@", "if (n > 9)~@", "if (!y) return;~else ~@", "switch (n) { default:~@~}", "{~@~}~y[0] = 0;"]
PLACES += ["for (int j = 0; j < n; j++, y += n)~@", 'y[0] = "// "[1];~@~y[1] = 0;']
FRAMES = [
    "@",
    "/* Licence. */\n\n@",
    "#ifndef A_H\n#define A_H\n@\n#endif",
    "// A note.\n@\n",
    "#if 1\n@\n#endif\n",
]


@st.composite
def sources(draw):
    bodies = draw(
        st.lists(st.tuples(st.sampled_from(PLACES), st.sampled_from(LOOPS)), min_size=2, max_size=6)
    )
    functions = (
        f"void f{at}(int *y, int n) {{~{x.replace('@', loop)}~}}~" for at, (x, loop) in enumerate(bodies)
    )
    text = draw(st.sampled_from(FRAMES)).replace("@", "".join(functions))
    text = re.sub("~", lambda _: draw(st.sampled_from(GAPS)), text)
    return draw(st.sampled_from([b"", codecs.BOM_UTF8])) + text.encode(
        draw(st.sampled_from(["utf-8", "latin-1"]))
    )


@settings(max_examples=settings().max_examples // 4)
@given(sources())
def test_annotate_is_idempotent_and_strip_undoes_it(text):
    source = write("a.c", text)
    first = api.annotate(source, hint="16,1", write=True)
    count = sum(bool(loop.hints) for loop in first.loops)
    assert not first.errors and source.read_bytes().count(PRAGMA) == count == active_hints(
        CLANG, source, "-O2"
    )
    second = api.annotate(source, hint="16,1")
    assert not second.changes and not second.errors
    assert not api.strip(source, write=True).errors and source.read_bytes() == text


VALUES = st.sampled_from(["x", "a.c", "-O3", "-c", "a b", "it's", 'q"\\'])
OPTIONS = st.one_of(
    st.sampled_from(
        """-O0 -O1 -O2 -O3 -Os -Oz -Ofast -O -O4 -Og --optimize=1 -ObjC -g -w -Wall -Wl,-O1 -fPIC -pthread -MD
        -lm -xc -xc++ -xnone -fno-vectorize -DA -Dx=a.c -Iinc -oout -E -S a.c b.cpp c.C d.o e.s""".split()  # noqa: SIM905
    ).map(lambda word: [word]),
    st.tuples(st.sampled_from(["-D", "-I", "-o", "-MF", "-MT", "-L", "-Xlinker", "-isystem", "-u"]), VALUES),
    st.tuples(st.just("-x"), st.sampled_from(["c", "c++", "none", "c-header", "assembler"])),
)


def frontends(arguments):
    done = run(CLANG, "-###", *arguments, status=None)
    lines = [shlex.split(line.replace("\\$", "$")) for line in done.stderr.splitlines() if '"-cc1"' in line]
    return None if "error:" in done.stderr else lines


def after(words, name):
    return [value for option, value in itertools.pairwise(words) if option == name]


@settings(max_examples=settings().max_examples * 4)
@given(st.lists(OPTIONS, max_size=7), st.booleans(), st.booleans())
def test_the_wrapper_reads_a_command_line_as_clang_does(options, compiles, in_a_file):
    for name in ("a.c", "b.cpp", "c.C", "d.o", "e.s"):
        write(name, "")
    arguments = ["-O2", *["-c"] * compiles, *(word for option in options for word in option), "a.c"]
    if in_a_file:
        arguments = [
            "@" + str(write("words", "\n".join(re.sub(r"([\\'\" ])", r"\\\1", x) for x in arguments)))
        ]
    try:
        command = read_command(arguments)
    except StepAside:
        return
    if (jobs := frontends(arguments)) is None:
        return
    assert [job[-1] for job in jobs] == [name for name, _ in command.sources]
    for job, (name, forced) in zip(jobs, command.sources, strict=True):
        assert job[-2] == (forced or ("c" if name == "a.c" else "c++"))
        assert "-vectorize-loops" in job and {"-emit-obj", "-S"} & set(job)
        # The flags that it keeps make the same compile.
        (again,) = frontends([*command.words, "-c", "-x", job[-2], name])
        assert [after(again, x) for x in ("-D", "-I", "-isystem")] == [
            after(job, x) for x in ("-D", "-I", "-isystem")
        ]
    if compiles and command.output:
        assert after(jobs[0], "-o")[-1] == command.output


@pytest.mark.parametrize("clang", CLANGS)
def test_no_value_of_an_option_is_taken_for_a_source(clang):
    """clang names each input that it can't find."""
    listing = run(clang, "--help-hidden").stdout + run(clang, "--autocomplete=-").stdout
    known = {
        *re.findall(r"^ *(-[\w+-]+)(?=\s)", listing, re.MULTILINE),
        *TAKES_VALUE,
        "-Xarch_arm64",
        "-sectalign",
    }
    # These would end the run, or make every later word an input or a value.
    ends = re.compile(r"-+([WR]|(ccc-)?print|help|version|dump[mv]|config|working-directory|language|x$|$)")
    words = [
        w
        for n, x in enumerate(sorted(known))
        if not ends.match(x)
        for w in (x, *(f"{n}{y}.c" for y in "abcd"))
    ]
    said = run(clang, "-###", f"@{write('words', ' '.join(words))}", status=None).stderr
    inputs = set(re.findall(r"no such file or directory: '(\w+\.c)'", said))
    pairs = itertools.pairwise(options(words))
    misread = {before[0] for before, (word, *_) in pairs if word.endswith(".c") and word not in inputs}
    assert len(inputs) > 4000 and misread <= {"-fxray-instruction-threshold"}  # Only clang 14's has a value.


def test_the_api_writes_only_when_asked_and_raises_on_a_bad_setting():
    source, broken = write("src/a.c"), write("src/b.c", "int x = ;")
    before, result = source.read_bytes(), api.annotate("src", hint="16,2", flags=["-O2"])
    assert source.read_bytes() == before and PRAGMA in result.changes[source.absolute()]
    ((loop,), (error,)) = result.loops, result.errors
    assert (loop.line, loop.function, loop.hints[0].width, loop.hints[0].interleave) == (2, "scale", 16, 2)
    assert error.path == broken.absolute()
    with pytest.raises(api.NeurovecError, match="bad hint"):
        api.annotate("src", hint="3")
