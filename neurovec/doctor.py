"""Check that this machine has what neurovec needs."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from neurovec.cpu import cpu_family, cpu_name, target_flag
from neurovec.errors import NeurovecError, shown
from neurovec.frontend.libclang import own_library
from neurovec.model_store import load_model
from neurovec.pipeline.policy import FixedSchedule
from neurovec.pipeline.project import Project
from neurovec.pipeline.run import optimize
from neurovec.settings import Settings
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.target import find_target
from neurovec.transform.schedule import Schedule
from neurovec.workers import untracked, workers

_HEADERS = {
    "a.c": "math.h stddef.h stdint.h stdio.h stdlib.h string.h",
    "a.cpp": "algorithm cmath cstdio memory string vector",
}
_LOOP = "void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }\n"


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def checks(settings: Settings) -> Iterator[Check]:
    """Make the checks one by one. Those that need clang are left out if there is none."""
    try:
        clang = find_clang(settings.cc)
    except NeurovecError as error:
        yield Check("clang", False, str(error))
        yield _check("model", lambda: _model(settings.model, None))
    else:
        yield Check("clang", True, f"{clang.path}, version {clang.version}")
        yield _check("libclang", lambda: str(own_library(clang) or "the bundled one"))
        yield _check("CPU", lambda: _cpu(clang))
        yield _check("C", lambda: _hint_sample(clang, "a.c"))
        yield _check("C++", lambda: _hint_sample(clang, "a.cpp"))
        yield _check("model", lambda: _model(settings.model, clang))
    yield _check("flags", lambda: _flags(settings.build_dir))


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except NeurovecError as error:
        return Check(name, False, str(error))


def _cpu(clang: Clang) -> str:
    flag = target_flag("native")
    isa = find_target(clang, "c", (flag,)).isa
    return f"{cpu_name()}; {flag} gives {isa.name if isa else 'no instruction set that neurovec knows'}"


def _hint_sample(clang: Clang, name: str) -> str:
    sample = "".join((*(f"#include <{header}>\n" for header in _HEADERS[name].split()), _LOOP)).encode()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name).resolve()).write_bytes(sample)
        project = Project(clang, stored=True, texts={path: sample})
        unit = Unit.from_arguments(path, path.parent, ["-O3"], False)
        with workers(project, 1, untracked) as run:
            results = optimize(project, [unit], FixedSchedule(Schedule.parse("2,1")), run)
    if error := results.units[0].error:
        raise NeurovecError(error.cause)
    if not results.outcomes[0].choices:
        raise NeurovecError(str(results.outcomes[0].refusal))
    return "the standard headers are read, and a test loop takes a hint"


def _model(folder: Path | None, clang: Clang | None) -> str:
    model = load_model(folder)
    machines = " and ".join(f"{cpu} ({', '.join(isas)})" for cpu, isas in model.coverage.items() if isas)
    is_known = model.own_name(cpu_family(cpu_name())) in model.coverage
    advice = "" if is_known else "; it is more cautious on this CPU"
    isa = find_target(clang, "c", ()).isa if clang else None
    if isa and isa.name not in model.vocabulary.isas:
        advice = f"; it gives no hints for {isa.name}, so use `annotate --measure`, `tune` or `train`"
    return f"from {model.about.get('loops')} loops, measured on {machines}{advice}"


def _flags(build_dir: Path | None) -> str:
    origin = Builds(build_dir, ()).of(Path.cwd() / "any.c").origin
    return shown(origin) if origin else "no compile database near here, so -O3 will be assumed"
