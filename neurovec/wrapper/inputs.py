"""Record the files that a decision depends on, and check that they haven't changed."""

import os
import time

from neurovec.cache import digest
from neurovec.toolchain.driver import SETTLED_NANOSECONDS
from neurovec.toolchain.driver import Signature as Signature
from neurovec.toolchain.driver import signature as signature

Input = tuple[str, bytes, Signature | None]
"""A name, the digest of its contents, and a signature that stands for them."""


def contents(name: str) -> bytes:
    with open(name, "rb") as stream:
        return stream.read()


def listed(listing: bytes) -> list[str]:
    """The headers in the output of clang's -header-include-file."""
    names = (os.fsdecode(line).replace('\\"', '"').replace("\\\\", "\\") for line in listing.splitlines())
    return list(filter(os.path.isfile, dict.fromkeys(names)))


def is_older(name: str, moment: int) -> bool:
    """Whether a file was last changed before then. Some file systems keep only whole seconds."""
    changed = found[3] if (found := signature(name)) else moment
    return changed < moment - (0 if changed % 1_000_000_000 else SETTLED_NANOSECONDS)


def note(name: str, data: bytes, read_after: int) -> Input:
    """Record a file that held `data` at some moment after `read_after`."""
    found = signature(name)
    is_settled = found is not None and found[3] < read_after - SETTLED_NANOSECONDS
    return name, digest(data), found if is_settled else None


def confirmed(inputs: list[Input]) -> list[Input] | None:
    """Give the same inputs with today's signatures, or None if the contents of one have changed."""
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
