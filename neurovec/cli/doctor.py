"""`neurovec doctor`"""

import platform
from pathlib import Path

import typer

from neurovec import __version__, settings
from neurovec.cli.common import ERROR, Compiler
from neurovec.cli.extras import INSTALL_TRAINING, missing_packages


def doctor(cc: Compiler = None) -> None:
    """Say what was found and what is missing."""
    from neurovec.doctor import checks

    chosen, status = settings.resolve(settings.Settings(cc=cc), Path.cwd()), 0
    _row("ok", "neurovec", f"{__version__} on Python {platform.python_version()}")
    for check in checks(chosen):
        _row("ok" if check.passed else "missing", check.name, check.detail)
        status = status if check.passed else ERROR
    if missing := missing_packages():
        _row("optional", "training", f"needs {', '.join(missing)}: {INSTALL_TRAINING}")
    else:
        _row("ok", "training", "torch, Ray and gensim are installed")
    raise typer.Exit(status)


def _row(state: str, name: str, detail: str) -> None:
    print(f"{state:9}{name:10}{detail}")
