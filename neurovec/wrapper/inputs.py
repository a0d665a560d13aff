"""The files that a decision rests on, and whether they still hold what they did."""

import os
import time

from neurovec.cache import digest

Signature = tuple[int, int, int, int]
Input = tuple[str, bytes, Signature | None]
"""A name, the digest of its contents, and a signature that stands for them."""

# A file's times are coarse, so one that has just been written could change again and keep them.
_SETTLED_NANOSECONDS = 2_000_000_000


def signature(name: str) -> Signature | None:
    try:
        status = os.stat(name)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def contents(name: str) -> bytes:
    with open(name, "rb") as stream:
        return stream.read()


def note(name: str, data: bytes, read_after: int) -> Input:
    """`data` is what the file held at some moment after `read_after`."""
    found = signature(name)
    is_settled = found is not None and found[3] < read_after - _SETTLED_NANOSECONDS
    return name, digest(data), found if is_settled else None


def confirmed(inputs: list[Input]) -> list[Input] | None:
    """The same inputs with today's signatures, or None if the contents of one have changed."""
    now, result = time.time_ns(), []
    for known in inputs:
        name, expected, seen = known
        if seen is None or signature(name) != seen:
            try:
                known = note(name, contents(name), now)
            except OSError:
                return None
        if known[1] != expected:
            return None
        result.append(known)
    return result
