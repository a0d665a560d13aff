"""`neurovec doctor`"""

import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import typer

from neurovec import __version__, settings
from neurovec.cli.common import ERROR, Compiler
from neurovec.cli.extras import INSTALL_TRAINING, missing_packages
from neurovec.errors import NeurovecError, shown

_SAMPLE = "#include <stdlib.h>\nvoid f(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }\n"


def doctor(cc: Compiler = None) -> None:
    """Say what was found and what is missing."""
    from neurovec.annotate.run import Options, plan_annotation
    from neurovec.cpu import cpu_family, cpu_name, target_flag
    from neurovec.frontend.libclang import own_library
    from neurovec.pipeline.choosers import FixedHint, load_model
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.database import Builds
    from neurovec.toolchain.factors import Factors
    from neurovec.toolchain.target import find_target

    chosen = settings.resolve(settings.Settings(cc=cc), Path.cwd())

    def compiler() -> str:
        clang = find_clang(chosen.cc)
        return f"{clang.path}, version {clang.version}"

    def cpu() -> str:
        flag = target_flag("native")
        isa = find_target(find_clang(chosen.cc), "c", (flag,)).isa
        return f"{cpu_name()}; {flag} gives {isa.name if isa else 'no instruction set that neurovec knows'}"

    def model() -> str:
        loaded = load_model(chosen.model)
        machines = " and ".join(f"{cpu} ({', '.join(isas)})" for cpu, isas in loaded.coverage.items() if isas)
        advice = "" if cpu_family(cpu_name()) in loaded.coverage else "; it is more cautious on this CPU"
        isa = find_target(find_clang(chosen.cc), "c", ()).isa if healthy[0] else None
        if isa and isa.name not in loaded.vocabulary.isas:
            advice = f"; it gives no hints for {isa.name}, so use `annotate --measure`, `tune` or `train`"
        return f"from {loaded.about.get('loops')} loops, measured on {machines}{advice}"

    def flags() -> str:
        origin = Builds(chosen.build_dir, ()).of(Path.cwd() / "any.c").origin
        return shown(origin) if origin else "no compile database near here, so -O3 will be assumed"

    def hints(name: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(_SAMPLE)
            options = Options(find_clang(chosen.cc), Builds(None, ["-O3"]), FixedHint(Factors(2, 1)))
            report = plan_annotation([Path(folder)], options)
        if not report.changes:
            raise NeurovecError(
                report.errors[0].cause if report.errors else str(report.loops[0].verdict.reason)
            )
        return "a test loop takes a hint"

    _row("ok", "neurovec", f"{__version__} on Python {platform.python_version()}")
    healthy = [_check("clang", compiler)]
    if healthy[0]:
        _check("libclang", lambda: str(own_library(find_clang(chosen.cc)) or "the bundled one"))
        healthy += [
            _check("CPU", cpu),
            _check("C", lambda: hints("a.c")),
            _check("C++", lambda: hints("a.cpp")),
        ]
    healthy += [_check("model", model), _check("flags", flags)]
    if missing := missing_packages():
        _row("optional", "training", f"needs {', '.join(missing)}: {INSTALL_TRAINING}")
    else:
        _row("ok", "training", "torch, Ray and gensim are installed")
    raise typer.Exit(0 if all(healthy) else ERROR)


def _check(name: str, look: Callable[[], str]) -> bool:
    try:
        _row("ok", name, look())
    except NeurovecError as error:
        _row("missing", name, str(error))
        return False
    return True


def _row(state: str, name: str, detail: str) -> None:
    print(f"{state:9}{name:10}{detail}")
