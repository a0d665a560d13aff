"""List the folders where a project's builds may have left a compile database."""

import glob
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from neurovec.errors import MALFORMED

_PRESETS = ("CMakeUserPresets.json", "CMakePresets.json")
_MARKS_OF_A_PROJECT = (".git", "CMakeLists.txt", "meson.build", "Makefile", "configure")
_NESTING = ("*[Bb]uild*", "out", "_out")
_MACRO = re.compile(r"(\$\w*\{[^}]*\})")


def usual_folders(folder: Path) -> list[Path]:
    return [folder, folder / "build", *sorted(folder.glob("*build*/"))]


def further_folders(folder: Path) -> list[Path]:
    """These may as well belong to another project, so a folder that holds no project has none."""
    if folder != Path.cwd() and not any((folder / name).exists() for name in _MARKS_OF_A_PROJECT):
        return []
    presets = {path for name in _PRESETS for path in _of_presets(folder / name, folder, set())}
    nested = (path for name in _NESTING for top in sorted(folder.glob(f"{name}/")) for path in below(top))
    return [*sorted(presets), *sorted(folder.glob("*/")), *nested]


def below(folder: Path) -> list[Path]:
    """Such as `Release`, and `gcc/Release`. What lies in `_deps` or `subprojects` is another project's."""
    found = (path for pattern in ("*/", "*/*/") for path in sorted(folder.glob(pattern)))
    return [path for path in found if {"_deps", "subprojects"}.isdisjoint(path.relative_to(folder).parts)]


def _of_presets(path: Path, source: Path, seen: set[str]) -> list[Path]:
    """A file that CMake would refuse has led to no build."""
    if (real := os.path.realpath(path)) in seen:
        return []
    seen.add(real)
    try:
        presets = json.loads(path.read_bytes())
        named = (preset.get("binaryDir") for preset in presets.get("configurePresets", ()))
        found = [x for name in filter(None, named) for x in _matching(name, source, path, source)]
        files = [x for name in presets.get("include", ()) for x in _matching(name, path.parent, path, source)]
    except (OSError, *MALFORMED):
        return []
    return found + [folder for file in files for folder in _of_presets(file, source, seen)]


def _matching(name: str, base: Path, file: Path, source: Path) -> Iterator[Path]:
    """A macro that differs from one preset to the next matches anything, so inheritance needn't be read."""
    values = {f"${kind}{{{key}}}": value for key, value in os.environ.items() for kind in ("env", "penv")}
    values |= {"${sourceDir}": str(source), "${sourceParentDir}": str(source.parent)}
    values |= {"${sourceDirName}": source.name, "${fileDir}": str(file.parent)}
    parts = (values.get(part, part) for part in _MACRO.split(name))
    pattern = "".join("*" if _MACRO.fullmatch(part) else glob.escape(part) for part in parts)
    return (Path(os.path.normpath(base / x)) for x in glob.glob(pattern, root_dir=base))  # noqa: PTH207
