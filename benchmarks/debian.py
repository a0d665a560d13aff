"""Fetch Debian's source packages into the cache, from the mirror that this machine already uses."""

import os
import shutil
import subprocess
from pathlib import Path

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "neurovec-benchmarks"


def unpack(package: str, destination: Path) -> str:
    """Put a fresh copy of the package at `destination`, and give its name with its version."""
    folder = _CACHE / package
    if not any(folder.glob("*.dsc")):
        shutil.rmtree(partial := folder.with_name(f"{package}.partial"), ignore_errors=True)
        partial.mkdir(parents=True)  # A failed download leaves its description, which would pass for it.
        _output("apt-get", *_private_apt(), "source", "--download-only", package, cwd=partial)
        partial.rename(folder)
    description = max(folder.glob("*.dsc"))
    shutil.rmtree(destination, ignore_errors=True)
    _output("dpkg-source", "--no-copy", "-x", str(description), str(destination))
    return description.stem.replace("_", " ")


def _private_apt() -> list[str]:
    """Return options for an apt with source lists of its own, which needs no root and changes no setting."""
    sources, lists = _CACHE / "sources.list", _CACHE / "lists"
    settings = {"Etc::SourceList": sources, "Etc::SourceParts": "-", "State::Lists": lists, "Cache": _CACHE}
    options = [f"-oDir::{name}={value}" for name, value in settings.items()]
    if not any(lists.glob("*Sources*")):
        query = ["--format", "$(REPO_URI) $(CODENAME)", "Label: Debian", "Component: main"]
        mirrors = _output("apt-get", "indextargets", *query).splitlines()
        if not mirrors:
            raise SystemExit("apt knows no Debian mirror; run `apt-get update`")
        (lists / "partial").mkdir(parents=True, exist_ok=True)
        sources.write_text(f"deb-src {min(mirrors, key=len)} main\n")
        _output("apt-get", *options, "update")
    return options


def _output(*command: str, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout
