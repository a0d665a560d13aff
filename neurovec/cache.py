"""A bounded store of plain values. It needs no lock, and a damaged entry is a miss."""

import marshal
import os
import sys

from neurovec import __version__
from neurovec.atomic import Replacing

TYPE_CHECKING = False
if TYPE_CHECKING or sys.implementation.name != "cpython":
    from hashlib import blake2b
    from typing import Any
else:  # hashlib would load OpenSSL.
    from _blake2 import blake2b

_VERSION = 3
_DIGEST_BYTES = 16
_SHARDS = 256
_DEFAULT_MEGABYTES = 256
_BLOCK_BYTES = 4096


def folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "neurovec")


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_DIGEST_BYTES).digest()


def key(*parts: object) -> str:
    return digest(ascii((_VERSION, __version__, marshal.version, *parts)).encode()).hex()


def path(name: str) -> str:
    return os.path.join(folder(), "entries", name[:2], name[2:])


def load(name: str) -> "Any":
    """Give the stored value, or None."""
    try:
        with open(path(name), "rb") as stream:
            checksum, data = stream.read(_DIGEST_BYTES), stream.read()
        if digest(name.encode() + data) != checksum:
            return None
        if os.access(path(name), os.W_OK):
            os.utime(path(name))  # The least recently used go first.
    except OSError:
        return None
    return marshal.loads(data)


def save(name: str, value: "Any") -> None:
    """Store the value if that is possible. A cache that can't be written only costs time."""
    data = marshal.dumps(value)
    try:
        write(name, digest(name.encode() + data) + data)
    except OSError:
        pass


def write(name: str, data: bytes) -> None:
    target = path(name)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    _make_room(os.path.dirname(target), len(data))
    with Replacing(target) as scratch, open(scratch, "wb") as stream:
        stream.write(data)


def limit() -> int:
    """Give the size that the cache keeps to, in bytes."""
    setting = os.environ.get("NEUROVEC_CACHE_MB", "")
    return (int(setting) if setting.isdecimal() else _DEFAULT_MEGABYTES) << 20


def _make_room(shard: str, needed: int) -> None:
    """Evict the oldest files of one shard. Each keeps to its share, so no write looks at the whole cache."""
    files = []
    for entry in os.scandir(shard):
        try:
            files.append((entry.stat().st_mtime_ns, max(entry.stat().st_size, _BLOCK_BYTES), entry.path))
        except FileNotFoundError:
            continue
    room = limit() // _SHARDS - needed
    for _, size, name in sorted(files, reverse=True):
        room -= size
        if room < 0:
            try:
                os.unlink(name)
            except FileNotFoundError:
                continue
