"""Unpack and configure the packages that real loops were measured from, for `--projects`.

Usage: loop_sources FOLDER FILE.packages...
It needs what real_loops does. Run it again to resume.
"""

import sys
from pathlib import Path

from benchmarks import debian
from benchmarks.real_loops import configure

_FINISHED = ".configured"


def main(root: Path, lists: list[Path]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for measured in sorted({line for path in lists for line in path.read_text().splitlines()}):
        package = measured.split()[0]
        if ((folder := (root / package).absolute()) / _FINISHED).exists():
            continue
        name = debian.unpack(package, folder)
        print(name if name == measured else f"{name} isn't {measured}, so loops may have moved", flush=True)
        configure(folder)
        (folder / _FINISHED).touch()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
