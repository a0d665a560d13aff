"""The `neurovec` command. Commands import their workflows when they run, to keep start-up quick."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from neurovec import __version__
from neurovec.cli import (
    annotate,
    doctor,
    evaluate,
    explain,
    generate,
    ir_throughput,
    ir_training,
    ir_translate,
    measure,
    passes,
    passes_corpus,
    rewrite,
    stats,
    strip,
    train,
    tune,
)
from neurovec.cli.common import ERROR, FlagsCommand, say
from neurovec.errors import NeurovecError, described

app = typer.Typer(
    help="Make C and C++ faster under clang, with loop hints and rewrites that keep results.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=FlagsCommand)(annotate.annotate)
app.command()(strip.strip)
app.command(cls=FlagsCommand)(rewrite.rewrite)
app.command(cls=FlagsCommand)(explain.explain)
app.command()(tune.tune)
app.command()(generate.generate)
app.command(cls=FlagsCommand)(measure.measure)
app.command(cls=FlagsCommand)(train.train)
app.command()(evaluate.evaluate)
app.command()(stats.stats)
app.command()(doctor.doctor)

_passes = typer.Typer(help="Order LLVM's passes, for less code than -Oz gives.", no_args_is_help=True)
for _command in (
    passes.tune,
    passes.exhaustive,
    passes_corpus.learn,
    passes_corpus.train,
    passes_corpus.evaluate,
):
    _passes.command(cls=FlagsCommand)(_command)
app.add_typer(_passes, name="passes")

_ir = typer.Typer(help="Transformers on machine code and IR.", no_args_is_help=True)
_ir.command(cls=FlagsCommand)(ir_throughput.throughput)
_ir.command(cls=FlagsCommand)(ir_translate.translate)
for _name, _help, _on_blocks, _on_functions in (
    ("train", "Train a model.", ir_training.train, ir_translate.train),
    ("evaluate", "Score a model.", ir_training.evaluate, ir_translate.evaluate),
):
    _ir.add_typer(_group := typer.Typer(help=_help, no_args_is_help=True), name=_name)
    _group.command("throughput")(_on_blocks)
    _group.command("translate", cls=FlagsCommand)(_on_functions)
app.add_typer(_ir, name="ir")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"neurovec {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are small, and a pool of BLAS threads would only slow start-up and forks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # Reading loops makes many small objects and few cycles.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))  # So that clean-up runs.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="surrogateescape" if stream.encoding == "utf-8" else "backslashreplace")
    try:
        app(prog_name="neurovec")
    except NeurovecError as error:
        say(f"neurovec: {error}")
    except OSError as error:
        say(f"neurovec: {described(error)}")
    except Exception:  # Python's own status of 1 would mean "would change".
        import traceback

        say(f"{traceback.format_exc()}neurovec: this is a fault in neurovec; please report it")
    sys.exit(ERROR)
