"""`neurovec ir translate`: its corpus, its notation, its check of behaviour, and its model."""

import contextlib
import random
import shutil
from pathlib import Path

import pytest
import torch

from neurovec.embeddings.transformer import Shape, Transformer
from neurovec.ir.choices import Level
from neurovec.ir.muon import Muon
from neurovec.ir.translation import behaviour, compiler, generated, restore, sources
from neurovec.ir.translation.behaviour import Outcome
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.model import Translator
from neurovec.ir.translation.pairs import Notation, pairs_of
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from tests.support import CASES, CLANG, IS_X86, neurovec, run, write

pytestmark = pytest.mark.skipif(not IS_X86, reason="the model writes IR for x86-64")
ADD = "typedef long Size;\nSize grown(Size size, int by) { return size + by * 1000; }\n"


@pytest.fixture(scope="module")
def clang():
    return find_clang(CLANG)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with two functions, and the model that learnt them."""
    folder = tmp_path_factory.mktemp("translator")
    write(folder / "learn/a.c", ADD + "#include <absent.h>\nint half(int x) { return x / 2; }")
    settings = {"NEUROVEC_CC": CLANG, "XDG_CACHE_HOME": str(folder / "cache")}
    options = ["--epochs", 60, "--invented", 50, "--variations", 1, "-j1", "-o", "model"]
    with contextlib.chdir(folder):
        neurovec("ir", "train", "translate", "learn", *options, env=settings)
    return folder


def isolated(clang, path, limit=200):
    return sources.in_file(clang, Unit(path.absolute(), Path.cwd(), "c", ()), limit, None)


@pytest.mark.parametrize("is_preprocessed", [True, False])
@pytest.mark.parametrize("level", Level)
def test_isolated_functions_come_back_from_their_words_and_do_what_they_did(clang, level, is_preprocessed):
    source, notation, modules = CASES / "to_translate.c", Notation(is_preprocessed), []
    for name, function in isolated(clang, source).items():
        (pair,) = (pair for pair in pairs_of(clang, notation, [function.text]) if pair.level == level)
        module = restore.with_real_names(notation.module(function, level, pair.target), function.names)
        modules.append(write(f"{name}.ll", module))
    assert len(modules) == 8
    run(CLANG, "-w", "-DONLY_MAIN", "-c", source, "-o", "main.o")
    run(CLANG, "-w", "main.o", source, "-o", "expected")
    run(CLANG, "-w", "main.o", *modules, "-o", "restored")
    assert run("./restored").stdout == run("./expected").stdout


def test_types_are_in_prefix_notation_and_attributes_are_gone(clang):
    text = "struct S { char skipped[100]; int wanted; };\nint get(struct S *s) { return s->wanted; }"
    plain, optimized = pairs_of(clang, Notation(), [isolated(clang, write("a.c", text))["get"].text])
    assert "R0 STRUCT 2 ARRAY N0 i8 i32 , ptr ^1 , i32 0 , i32 1" in plain.target
    assert optimized.target == (
        "define i32 f0 ( ptr % v0 ) ; = getelementptr inbounds i8 , ptr % v0 , i64 N0 ;"
        " = load i32 , ptr ^1 ; ret i32 ^1"
    )


def test_generated_functions_round_trip_and_shuffled_words_raise_nothing(clang):
    chance, notation = random.Random(0), Notation()
    real = list(isolated(clang, CASES / "to_translate.c").values())
    made = [
        *(generated.invented(chance) for _ in range(12)),
        *(generated.varied(function, chance) for function in real),
    ]
    pairs = pairs_of(clang, notation, [function.text for function in made])
    assert len(pairs) > 26
    for pair in pairs:
        function, words = Function(pair.text), pair.target.split()
        assert compiler.accepts(clang, notation.module(function, pair.level, pair.target)), pair
        for _ in range(20):
            notation.module(function, pair.level, " ".join(chance.choices(words, k=chance.randrange(60))))


def test_a_renamed_function_is_a_duplicate(clang):
    other = ADD.replace("grown", "more").replace("by", "n").replace("Size", "T").replace("1000", "77")
    both = isolated(clang, write("a.c", ADD + other + other.replace("more", "less").replace("+", "-")))
    assert both["grown"].fingerprint == both["more"].fingerprint != both["less"].fingerprint


def test_the_check_of_behaviour_tells_wrong_from_right(clang):
    text = (
        "int f1(int, float);\nint f0(int * v0, int v1) { if (v1 == 700) v0[3] = 1; return f1(v1, 2.0f) + 1; }"
    )
    others = [text.replace("+ 1", "- - 1"), text.replace("[3]", "[2]"), text.replace("700", "701")]
    others += [text.replace("2.0f", "3.0f"), text.replace("+ 1", "+ 2"), text.replace("f1", "getpid")]
    with behaviour.checker(clang) as checker:
        outcomes = [
            checker.check(Function(text), module) for module in compiler.modules(clang, others, Level.O1)
        ]
        assert outcomes == [Outcome.SAME, *[Outcome.DIFFERENT] * 5]
        assert (
            checker.check(Function("int f0(void) { return * (volatile int *)0; }"), None) is Outcome.UNTESTED
        )


def test_decoding_a_token_at_a_time_matches_torchs_decoder():
    model, sources = Transformer(30, Shape(reach=2), translates=True).eval(), torch.randint(4, 30, (1, 9))
    states, prefixes, seen = model.encode(sources), torch.randint(4, 30, (3, 6)), []
    whole = model.decode(prefixes, states.expand(3, -1, -1), sources.expand(3, -1))
    for length in range(1, 7):
        last, seen = model.decode_last(prefixes[:, :length], states, seen)
        torch.testing.assert_close(last, whole[:, length - 1], atol=1e-4, rtol=1e-4)


def test_muon_takes_the_steps_that_torchs_own_does():
    torch.manual_seed(0)
    ours, theirs = ([torch.zeros(shape) for shape in ((8, 24), (24, 8), (8, 24))] for _ in range(2))
    same = {"lr": 1, "weight_decay": 0.1, "momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
    optimizers = Muon(ours, 0.1), torch.optim.Muon(theirs, **same)
    optimizers[0].param_groups[0]["lr"] = 1
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.05, rtol=0)


def test_the_search_goes_past_a_module_that_is_refused(clang, trained):
    model, function = Translator.load(trained / "model"), isolated(clang, write("a.c", ADD))["grown"]
    first = model.translate(function, Level.O0, 4, lambda _: True)
    second = model.translate(function, Level.O0, 4, lambda module: module != first.module)
    assert second.is_valid and second.module != first.module
    assert model.translate(function, Level.O0, 4, lambda _: False) == first._replace(is_valid=False)


def test_a_prediction_is_labelled_and_runs_and_the_rest_are_refused_by_name(trained):
    long = f"int long_one(int x) {{ {'x = x * x + 1;' * 20} return x; }}\n"
    write("a.c", ADD + long + "int many(int n, ...) { return n; }\n")
    command = ["ir", "translate", "a.c", "--model", trained / "model"]
    done = neurovec(*command, "-O1", status=2)
    assert done.stdout.startswith("; A model's prediction of grown at -O1")
    assert "long_one isn't translated: it has 171 tokens" in done.stderr and "the limit is 120" in done.stderr
    assert "many isn't translated: it takes variable arguments" in done.stderr
    main = write("main.c", "long grown(long, int); int main(void) { return grown(-1990, 2); }")
    run(CLANG, main, write("a.ll", done.stdout), "-o", "program")
    run("./program", status=10)
    assert "no function named absent" in neurovec(*command, "-f", "absent", status=2).stderr


@pytest.mark.parametrize("level", Level)
def test_the_shipped_model_translates_what_then_runs(level):
    text = "struct Box { long unused[9]; int width, height; };\n"
    write("a.c", text + "int area(const struct Box *box) { return box ? box->width * box->height : -1; }")
    module = write("a.ll", neurovec("ir", "translate", "a.c", f"-O{level}").stdout)
    main = "int area(struct Box *); int main(void) { return area(&(struct Box){{0}, 6, 7}) + area(0); }"
    run(CLANG, write("main.c", text + main), module, "-o", "program")
    run("./program", status=41)


def test_a_model_is_trained_and_scored_only_on_what_it_never_saw(trained):
    shutil.copytree(trained / "learn", "test")
    write("test/b.c", "int next(int x) { return x + 1; }")
    done = neurovec("ir", "evaluate", "translate", "test", "--model", trained / "model", "--beam", 1, "-j1")
    assert "Of 3 distinct functions, 2 are like ones in training" in done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines()[2:]]
    assert [row[2:5] for row in rows] == [["-O0", "120 tokens", "1"], ["-O1", "120 tokens", "1"]]
    assert all(float(row[5].rstrip("%")) > 20 for row in rows)
