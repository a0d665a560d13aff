"""`neurovec ir throughput`, its tokens, and training it."""

import contextlib
import itertools
import json
import random
import re
import shutil
from pathlib import Path

import pytest

from neurovec.errors import NeurovecError
from neurovec.ir import blocks, mca
from neurovec.ir.block_sources import assemble, from_hex, from_text, read_bhive
from neurovec.ir.invented_blocks import invented
from neurovec.toolchain.clang import find_clang
from tests.support import CASES, CLANG, LOOP, neurovec, run, write, x86_only


def tokens(text):
    return blocks.tokens(from_text(find_clang(CLANG), text))


def test_tokens_show_implicit_operands_and_hide_the_choice_of_registers():
    (multiply,) = tokens("mul ecx")
    assert multiply[:2] == ("mul", "(r32)") and {"<r0", "<r2", ">r1", ">r2", ">flags"} == set(multiply[2:])
    assert tokens("addq 8(%rdi), %rax") == tokens("add rbx, [rsi + 64]") != tokens("add rbx, [rbx + 64]")
    assert "<r0" not in tokens("xor eax, eax")[0]
    store, load, other = tokens("mov [rdi], eax; mov eax, [rdi]; mov eax, [rdi + 4]")
    assert ">m0" in store and "<m0" in load and "<m" in other


def test_hex_is_read_in_its_usual_spellings():
    assert {from_hex(text) for text in ("4889c3", "48 89 C3\n", "0x48, 0x89, 0xc3", r"\x48\x89\xc3")} == {
        b"\x48\x89\xc3"
    }
    assert from_hex("add eax, ebx") is None
    with pytest.raises(NeurovecError, match="single bytes"):
        from_hex("4889c3,50")


@pytest.mark.parametrize(
    "text",
    [
        "a.o:     file format elf64-x86-64\n\n0000000000000000 <f>:\n   0:\t48 01 d8   \tadd    %rbx,%rax\n"
        "   3:\t48 b9 01 00 00 00 01 \tmovabs $0x100000001,%rcx\n   a:\t00 00 00 \n   d:\t75 f1\tjne 0 <f>\n",
        "Disassembly of section .text:\n\n0000000000401000 <f>:\n  401000:\tadd    rax,rbx\n"
        "  401003:\tmovabs rcx,0x100000001\n  40100d:\tjne    401000 <f>\n",
        "=> 0x1000 <f+0>:\tadd %rbx,%rax\n   0x1003 <+3>:\tmovabs $0x100000001,%rcx\n   0x100d:\tjne 0x0 <f>",
        "\t.text\n\t.loc 1 2 3\n1: add rax, rbx # 50% of it\n\t.p2align 6\nmov rcx, 0x100000001\njne 1b",
    ],
)
def test_assembly_may_be_pasted_from_a_disassembler_or_a_compiler(text):
    assert tokens(text) == tokens("add rax, rbx; mov rcx, 0x100000001")


def test_a_store_feeds_only_a_load_of_the_same_symbol():
    assert ">m0" in tokens("movl a(,%rax,4), %ecx; movl %ecx, a(,%rax,4)")[1]
    assert ">m" in tokens("movl a(,%rax,4), %ecx; movl %ecx, b(,%rax,4)")[1]


@pytest.mark.parametrize(
    ("code", "message"),
    [("", "empty"), ("4889", "offset 0"), ("c390", "more than one"), ("c3", "but a branch")],
)
def test_what_is_not_one_block_is_refused(code, message):
    with pytest.raises(NeurovecError, match=message):
        blocks.tokens(bytes.fromhex(code))


def test_code_is_split_at_branches_and_their_targets():
    whole, *parts = assemble(
        find_clang(CLANG),
        ["incl %eax; 1: decl %ecx; jne 1b; notl %edx; ret", "incl %eax", "decl %ecx", "notl %edx"],
    )
    assert list(blocks.split(whole)) == parts


def test_invented_blocks_hold_chains_and_independent_work():
    clang = find_clang(CLANG)
    real = from_text(clang, "vaddps ymm0, ymm1, [rax + 4*rbx]; shl eax, cl; push rbp")
    made = set(map(blocks.tokens, itertools.islice(invented([real], random.Random(0)), 2000)))
    assert tokens("vaddps ymm0, ymm0, [rdi]; vaddps ymm0, ymm0, [rdi + 32]") in made
    assert tokens("vaddps ymm0, ymm0, [rdi]; vaddps ymm1, ymm1, [rdi + 32]") in made
    assert not list(invented([from_text(clang, "push rbp")], random.Random(0)))
    needs_distinct_registers = from_text(
        clang, "vfmaddcph xmm0, xmm1, xmm2; vpgatherdd ymm0, [rax + 4*ymm1], ymm2"
    )
    assert all(
        map(blocks.tokens, itertools.islice(invented([needs_distinct_registers], random.Random(0)), 50))
    )


def test_nothing_that_a_model_takes_for_a_held_out_block_is_learnt():
    from neurovec.ir.throughput_data import Example, unmeasured

    pairs = [
        [f"mov rdx, [rsi]; {'nop; ' * n} cmp {operands}" for operands in ("rdx, rbp", "rbp, rdx")]
        for n in range(20)
    ]
    sides = [{Example(b"", tokens(text), "", 0).is_held_out for text in pair} for pair in pairs]
    assert {frozenset(side) for side in sides} == {frozenset([True]), frozenset([False])}
    unrolled = write("a.s", "".join(f"{'addl %eax, %ecx; ' * length} ret\n" for length in range(1, 200)))
    run(CLANG, "--target=x86_64-linux-gnu", "-c", unrolled)
    found = unmeasured([Path("a.o")], 999, 0)
    assert 40 < len(found) < 64 and not any(
        example.is_held_out or len(example.block) > 64 for example in found
    )


def test_bhive_files_may_come_from_a_spreadsheet():
    path = write("a.csv", '\ufeffhex,cycles\r\n"4889c3",50\r\n\r\n,100\r\n90,25.0,\r\n')
    rows, skipped = read_bhive(path)
    assert [(row.code.hex(), row.cycles) for row in rows] == [("4889c3", 0.5), ("90", 0.25)] and skipped == 1
    for row in ("90;25", "90,25,5", "90,nan", "9,25"):
        with pytest.raises(NeurovecError, match=r"a\.csv:2: a row is hex"):
            read_bhive(write("a.csv", f"90,25\n{row}\n"))
    for row in ("90,nan", "90,inf", "90,-5", "90,", "90,n/a", "9" * 200_000):  # None is a header.
        with pytest.raises(NeurovecError, match=r"a\.csv:1: "):
            read_bhive(write("a.csv", f"{row}\n90,25\n"))


def test_the_shipped_model_knows_a_chain_from_independent_work_and_takes_long_blocks():
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel

    chain, apart = (
        "imul rax, rax; imul rax, rax; imul rax, rax",
        "mov eax, [rdi]; mov ebx, [rsi]; mov ecx, [rdx]",
    )
    model = ThroughputModel.load(DEFAULT_MODEL)
    slow, quick, long = model.estimate([tokens(chain), tokens(apart), tokens(apart) * 100], "skylake")
    assert 6 < slow < 12 and 1.1 < quick < 2 and 100 < long < 200
    assert 2 * model.estimate([tokens("imul rax, rax; imul rbx, rbx; imul rcx, rcx")], "skylake")[0] < slow
    assert 70 < model.estimate([tokens("imul rax, rax;" * 32)], "skylake")[0] < 125


@x86_only
def test_a_model_that_reads_blocks_another_way_is_refused():
    from neurovec.ir.throughput import DEFAULT_MODEL

    card = Path(shutil.copytree(DEFAULT_MODEL, "model"), "card.json")
    card.write_text(card.read_text().replace(' "position": "instruction",\n', ""))
    assert "train it again" in neurovec("ir", "throughput", "90", "--model", "model", status=2).stderr


@x86_only
def test_a_file_gets_an_estimate_for_each_hint_and_a_block_one_that_names_its_cpu():
    report = json.loads(neurovec("ir", "throughput", write("a.c", LOOP), "--format", "json").stdout)
    by_hint = {row["hint"]: row for row in report["loops"][0]["blocks"]}
    assert by_hint["8,2"]["iterations"] % 16 == 0 and Path("a.c").read_text() == LOOP
    assert by_hint["1,1"]["cycles_per_iteration"] > by_hint[None]["cycles_per_iteration"]
    done = neurovec("ir", "throughput", "-", "--cpu", "Haswell", input="add rax, rbx\njne .LBB0_1\n")
    assert re.fullmatch(r"\d\.\d\d cycles an iteration, estimated for haswell\n", done.stdout)
    assert not done.stderr and "no AVX-512" in neurovec("ir", "throughput", "vaddps zmm0, zmm0, zmm1").stderr


@x86_only
def test_an_estimate_follows_march_and_says_what_it_leaves_out():
    bodies = "y[i] = g(i);", '__asm__ volatile("syscall; nop");', "y[i] = 0;"
    loops = (
        f"void f{at}(int *y) {{ for (int i = 0; i < 999; i++) {body} }}\n" for at, body in enumerate(bodies)
    )
    source = write("a.c", "int g(int);\n" + "".join(loops))
    done = neurovec("ir", "throughput", source, "--", "-O2", "-march=haswell")
    assert done.stdout.startswith("a.c:2: in f0, estimated for haswell")
    for note in ("2 takes no hint", "2 makes calls", "3 has no estimate", "4 has no estimate"):
        assert f"a.c:{note}" in done.stderr
    assert "left out" in neurovec("ir", "throughput", "mov edi, 1; call g").stderr


@x86_only
def test_a_model_is_trained_from_a_csv_and_scored_beside_the_baselines():
    clang, chance = find_clang(CLANG), random.Random(0)
    lines = ["addq %rax, %rbx", "imulq %rcx, %rcx", "movl (%rdi), %edx", "xorl %esi, %esi", "pushq %rbp"]
    codes = assemble(clang, ["\n".join(chance.choices(lines, k=chance.randint(1, 6))) for _ in range(150)])
    rows = zip(codes, mca.estimate(clang, "skylake", codes), strict=True)
    write("times.csv", "".join(f"{code.hex()},{100 * cycles}\n" for code, cycles in rows))
    run(CLANG, "-O2", "-c", CASES / "sizes.c")
    options = ("--code", "sizes.o", "--variants", "--epochs", 6)
    trained = neurovec("ir", "train", "throughput", "skylake=times.csv", *options)
    assert "--scope embeddings --target classes" in trained.stdout
    assert sorted(file.name for file in Path("throughput-model").iterdir()) == [
        "card.json",
        "weights.safetensors",
    ]
    table = neurovec(
        "ir", "evaluate", "throughput", "skylake=times.csv", "--model", "throughput-model"
    ).stdout
    spearman = {row.split(" | ")[0][2:]: float(row.split(" | ")[2]) for row in table.splitlines()[2:]}
    assert spearman["llvm-mca"] > 0.99 and spearman["Transformer"] > spearman["Instruction count"]
    assert "Hierarchical LSTM" in spearman


@pytest.mark.parametrize("uses_muon", [False, True])
def test_an_interrupted_training_ends_where_a_whole_one_does(monkeypatch, uses_muon):
    import torch

    from neurovec.checkpoint import Checkpoint
    from neurovec.embeddings.transformer import Shape, Transformer, padded
    from neurovec.ir import trainer

    monkeypatch.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
    rows, calls = [[4 + at % 5] * (1 + at % 7) for at in range(40)], []

    def train(folder, stop_at=None):
        torch.manual_seed(0)
        model = Transformer(10, Shape(1, 2, 16))

        def loss(batch):
            calls.append(folder)
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            return model.masked_loss(padded([rows[at] for at in batch]))

        own = trainer.Trainer(
            Checkpoint(folder, "run"), lambda *_: contextlib.nullcontext(int), 0, torch.device("cpu")
        )
        own.fit("stage", model, list(map(len, rows)), loss, trainer.Schedule(2, 0.01, 40, uses_muon))
        return model.tokens.weight

    with pytest.raises(KeyboardInterrupt):
        train(Path(), stop_at=4)
    assert torch.allclose(train(Path()), train(None), atol=1e-5)
    assert calls.count(Path()) == calls.count(None) + 1
