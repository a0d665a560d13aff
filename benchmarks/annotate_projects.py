"""Annotate real projects, then build them, compare their warnings, run their tests, and strip them.

Usage: annotate_projects [PACKAGE...]
It needs bear, cmake, dpkg-dev, libgtest-dev, libogg-dev and ninja-build.
"""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks import debian
from benchmarks.annotate_cost import annotate
from benchmarks.projects import PROJECTS, Project, shell

# The second run hints every loop that can take it, which tests the legality checks harder than the model.
_POLICIES: dict[str, list[str]] = {"model": [], "`--hint 16,1`": ["--hint", "16,1"]}


def check(project: Project, folder: Path) -> None:
    name = debian.unpack(project.package, folder)
    shell(project.configure, folder)
    has_database = (folder / "build" / "compile_commands.json").exists()
    plain = shell(project.build if has_database else f"bear -- {project.build}", folder)
    originals = {
        path: path.read_bytes() for part in project.sources for path in (folder / part).rglob("*.[ch]*")
    }
    (folder / "plain.sh").write_text(_plain_compile(folder, project))
    for label, policy in _POLICIES.items():
        run = annotate(folder, [*project.sources, *policy], "sh -e plain.sh")
        new_warnings = shell(project.build, folder).warnings - plain.warnings
        shell(project.test, folder)
        print(
            f"| {name} ({project.kind}) | {label} | {run.hinted} of {run.loops} | {new_warnings.total()} "
            f"| pass | {run.ratio:.1f}x | {run.megabytes} MB |",
            flush=True,
        )
    shell(shlex.join([sys.executable, "-m", "neurovec", "strip", *project.sources]), folder)
    if changed := [path for path, text in originals.items() if path.read_bytes() != text]:
        raise SystemExit(f"strip didn't restore {changed[0]}")


def _plain_compile(folder: Path, project: Project) -> str:
    """Make a script that runs the compiler alone, once on each of the files that are annotated."""
    commands = {
        path: (entry.get("command") or shlex.join(entry["arguments"]), Path(entry["directory"]))
        for entry in json.loads(next(folder.glob("**/compile_commands.json")).read_text())
        if (path := Path(entry["directory"], entry["file"])).relative_to(folder).parts[0] in project.sources
    }
    return "".join(
        f"cd {shlex.quote(str(directory))}; {command} -DNEUROVEC_OFF -o /dev/null -MF /dev/null -MD\n"
        for command, directory in commands.values()
    )


def main(packages: list[str]) -> None:
    print("| Project | Policy | Loops hinted | New warnings | Its tests | Time against a compile | Memory |")
    print("|---" * 7 + "|")
    for package in packages or [name for name, project in PROJECTS.items() if project.sources]:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
            check(PROJECTS[package], Path(folder, package))


if __name__ == "__main__":
    main(sys.argv[1:])
