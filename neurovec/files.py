"""Read and replace the user's files without ever losing them."""

import contextlib
import fcntl
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from neurovec import limits
from neurovec.atomic import Replacing
from neurovec.errors import NeurovecError, SourceError, shown

_COMPILED = (b"\x7fELF", b"BC\xc0\xde", b"!<ar")


def read_source(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise SourceError(path, 1, "it is not a regular file")
        if status.st_size > limits.FILE_BYTES:
            raise SourceError(path, 1, f"{limits.TOO_LARGE}; leave it out with --exclude")
        data = path.read_bytes()
    except OSError as error:
        raise SourceError(path, 1, f"can't read it: {error.strerror}") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise SourceError(path, 1, "it is UTF-16, which clang can't compile; save it as UTF-8")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise SourceError(path, line, "it holds a NUL byte, so it is binary or UTF-16, not source text")
    return data


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte order mark. Raises OSError, or ValueError for another encoding."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise ValueError("it isn't UTF-8; save it as UTF-8") from None


def replace_source(path: Path, old: bytes, new: bytes) -> None:
    """Swap `old` for `new` in one step. Mode, owner and any symlink to the file are kept."""
    target = path.resolve()
    try:
        status = target.stat()
        if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
            raise SourceError(path, 1, "can't write it: the file is read-only")
        with Replacing(target) as scratch:
            with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
                stream.write(new)
                stream.flush()
                os.fsync(stream.fileno())
            with contextlib.suppress(PermissionError):
                os.chown(scratch, status.st_uid, status.st_gid)
            shutil.copystat(target, scratch)
            os.utime(scratch)  # Build systems must see the change.
            if target.read_bytes() not in (old, new):  # Another run may have got here first.
                raise SourceError(path, 1, "it was edited during the run, so it is left alone; run again")
    except OSError as error:
        raise SourceError(path, 1, f"can't write it: {error.strerror}") from None


def is_compiled(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        return stream.read(4) in _COMPILED


def require_writable_folder(path: Path) -> None:
    """Fail now, and not after long work, if its result can't go to `path`."""
    if not os.access(path.absolute().parent, os.W_OK):
        raise NeurovecError(f"can't write {path}: its folder is missing or read-only")


def write_whole(path: Path, data: bytes) -> None:
    """Write a file of ours so that it is never seen half-written. A link to it stays a link."""
    target = path.resolve()
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # A device or a pipe must not be replaced.
            return
        with Replacing(target) as scratch:
            Path(scratch).write_bytes(data)
    except OSError as error:
        raise NeurovecError(f"can't write {shown(path)}: {error.strerror}") from None


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files that belong together. None replaces an old one until all are on the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with locked(folder), contextlib.ExitStack() as stack:
            for name, data in reversed(list(files.items())):  # The stack replaces them in the given order.
                Path(stack.enter_context(Replacing(folder / name))).write_bytes(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs of neurovec from writing in the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
