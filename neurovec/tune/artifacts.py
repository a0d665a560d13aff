"""Keep copies of a build's objects and programs, swap them for another build's, and force rebuilds.

Only compiled code is ever touched, and only what a build was seen to write is replaced.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from neurovec.atomic import Replacing
from neurovec.files import is_compiled

Snapshot = Mapping[Path, Path]
"""Maps the path of each artifact to its copy."""

_Signature = tuple[int, ...]
_LONG_AGO = 10**9  # One second into 1970, since Ninja takes a time of 0 for a missing file.


class Artifacts:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._store = root, scratch / "artifacts"
        self._store.mkdir()
        self._in_place: dict[Path, tuple[Path, _Signature]] = {}

    def signatures(self) -> dict[Path, _Signature]:
        """Identify the present state of each file under the root that could be an artifact."""
        found = {}
        for folder, folders, names in os.walk(self._root):
            is_environment = "pyvenv.cfg" in names
            folders[:] = [
                name for name in folders if not is_environment and (name[0] != "." or name == ".libs")
            ]
            for path in (Path(folder, name) for name in names):
                is_object = path.suffix in (".o", ".a", ".so") or ".so." in path.name
                if not path.is_symlink() and (is_object or os.access(path, os.X_OK)):
                    found[path] = _signature(path)
        return found

    def keep(self, paths: Iterable[Path]) -> Snapshot:
        snapshot = {}
        for path in filter(is_compiled, paths):
            with path.open("rb") as stream:
                copy = snapshot[path] = self._store / hashlib.file_digest(stream, "sha256").hexdigest()
            if not copy.exists():
                shutil.copy(path, copy)
            self._in_place[path] = copy, _signature(path)
        return snapshot

    def install(self, snapshot: Snapshot) -> None:
        for path, copy in snapshot.items():
            if self._in_place.get(path) != (copy, _signature(path)) and path.parent.is_dir():
                with Replacing(path) as scratch:
                    shutil.copy(copy, scratch)
                self._in_place[path] = copy, _signature(path)

    def forget_all_but(self, snapshot: Snapshot) -> None:
        for copy in set(self._store.iterdir()) - set(snapshot.values()):
            copy.unlink()


def backdate(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    """Make compiled files older than their sources, and return their earlier times."""
    earlier: dict[Path, os.stat_result] = {}
    for path in filter(is_compiled, paths):
        # libtool's rule makes a small text file that stands for the object.
        stand_ins = (folder / f"{path.stem}.lo" for folder in path.parents[:2] if path.suffix == ".o")
        for file in (path, *stand_ins):
            with contextlib.suppress(OSError):
                earlier.setdefault(file, file.stat())
                os.utime(file, ns=(_LONG_AGO, _LONG_AGO))
    return earlier


@contextlib.contextmanager
def backdated(paths: Iterable[Path]) -> Iterator[None]:
    """Backdate files for a while. Those that aren't made again get their times back."""
    earlier = backdate(paths)
    try:
        yield
    finally:
        for path, status in earlier.items():
            with contextlib.suppress(OSError):
                if path.stat().st_mtime_ns == _LONG_AGO:
                    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _signature(path: Path) -> _Signature:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
