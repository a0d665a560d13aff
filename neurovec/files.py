"""Reading and replacing the user's files without ever losing them."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from neurovec import limits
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


def replace_source(path: Path, old: bytes, new: bytes) -> None:
    """Swap `old` for `new` in one step. Mode, owner and any symlink to the file are kept."""
    target = path.resolve()
    try:
        status = target.stat()
        if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
            raise SourceError(path, 1, "can't write it: the file is read-only")
        descriptor, name = tempfile.mkstemp(prefix=".neurovec-", dir=target.parent)
        scratch = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(new)
                stream.flush()
                os.fsync(stream.fileno())
            with contextlib.suppress(PermissionError):
                os.chown(scratch, status.st_uid, status.st_gid)
            shutil.copystat(target, scratch)
            os.utime(scratch)  # Build systems must see the change.
            if target.read_bytes() not in (old, new):  # Another run may have got here first.
                raise SourceError(path, 1, "it was edited during the run, so it is left alone; run again")
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise SourceError(path, 1, f"can't write it: {error.strerror}") from None


def is_compiled(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        return stream.read(4) in _COMPILED


def require_writable_folder(path: Path) -> None:
    """Before long work, whose result is to go to `path`."""
    if not os.access(path.absolute().parent, os.W_OK):
        raise NeurovecError(f"can't write {path}: its folder is missing or read-only")


def write_whole(path: Path, data: bytes) -> None:
    """A file of ours, which is never seen half-written. A link to it stays a link."""
    target = path.resolve()
    scratch = target.with_name(f".neurovec-{os.getpid()}-{target.name[-100:]}")
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # A device or a pipe must not be replaced.
            return
        try:
            scratch.write_bytes(data)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise NeurovecError(f"can't write {shown(path)}: {error.strerror}") from None
