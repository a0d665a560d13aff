"""The files that a build makes: have it make them again, keep copies, and swap one build for another.

Only compiled code is ever touched, and only what a build was seen to write is replaced.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from neurovec.files import is_compiled
from neurovec.wrapper.inputs import Signature, signature

Snapshot = Mapping[Path, Path]
"""Where each product belongs, and its copy."""

_LONG_AGO = 10**9  # One second into 1970, since Ninja takes a time of 0 for a missing file.


class Products:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._store = root, scratch / "products"
        self._store.mkdir()
        self._in_place: dict[Path, tuple[Path, Signature | None]] = {}

    def signatures(self) -> dict[Path, Signature | None]:
        """Of each file under the root that could be a product."""
        found = {}
        for folder, folders, names in os.walk(self._root):
            is_environment = "pyvenv.cfg" in names
            folders[:] = [x for x in folders if not is_environment and (x[0] != "." or x == ".libs")]
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink() and (
                    path.suffix in (".o", ".a", ".so") or ".so." in path.name or _runs(path)
                ):
                    found[path] = signature(str(path))
        return found

    def keep(self, paths: Iterable[Path]) -> Snapshot:
        snapshot = {}
        for path in filter(is_compiled, paths):
            with path.open("rb") as stream:
                copy = snapshot[path] = self._store / hashlib.file_digest(stream, "sha256").hexdigest()
            if not copy.exists():
                shutil.copy(path, copy)
            self._in_place[path] = copy, signature(str(path))
        return snapshot

    def install(self, snapshot: Snapshot) -> None:
        for path, copy in snapshot.items():
            if self._in_place.get(path) != (copy, signature(str(path))) and path.parent.is_dir():
                scratch = path.with_name(f".neurovec-{path.name[-100:]}")
                try:
                    shutil.copy(copy, scratch)
                    scratch.replace(path)
                finally:
                    scratch.unlink(missing_ok=True)
                self._in_place[path] = copy, signature(str(path))

    def forget_all_but(self, snapshot: Snapshot) -> None:
        for copy in set(self._store.iterdir()) - set(snapshot.values()):
            copy.unlink()


def age(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    """Make compiled files older than their sources. Gives their times as they were."""
    earlier: dict[Path, os.stat_result] = {}
    for path in filter(is_compiled, paths):
        # libtool's rule makes a small text file that stands for the object.
        for each in (
            path,
            *(folder / f"{path.stem}.lo" for folder in path.parents[:2] if path.suffix == ".o"),
        ):
            with contextlib.suppress(OSError):
                earlier.setdefault(each, each.stat())
                os.utime(each, ns=(_LONG_AGO, _LONG_AGO))
    return earlier


@contextlib.contextmanager
def aged(paths: Iterable[Path]) -> Iterator[None]:
    """Those that aren't made again get their times back."""
    earlier = age(paths)
    try:
        yield
    finally:
        for path, status in earlier.items():
            with contextlib.suppress(OSError):
                if path.stat().st_mtime_ns == _LONG_AGO:
                    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _runs(path: Path) -> bool:
    return os.access(path, os.X_OK)
