"""Count what became of each compile, and log it if asked. Each record is one append, so no lock is needed."""

import os

from neurovec import cache

HINTED, HINTS, HITS, MISSES = "+hinted", "+hints", "+cache hits", "+cache misses"
REORDERED, REWRITES = "+reordered", "+rewrites"
"""Any other counter is a reason for a plain compile."""

_FILE = "counts-1"
_FOLD_BYTES = 1 << 20
_MAX_REASONS = 200
_pending: dict[str, int] = {}
_dropped: list[str] = []


def note_cache(is_hit: bool) -> None:
    _pending.clear()
    _pending[HITS if is_hit else MISSES] = 1


def note_dropped(stored_hints: list[str]) -> None:
    _dropped[:] = stored_hints


def record(reason: str, command: list[str]) -> None:
    _count({" ".join(reason.split())[:200]: 1})
    _log("\n  ".join([f"plain ({reason}): {' '.join(command)}", *_dropped]))


def record_changes(changes: list[str], rewrites: int, command: list[str]) -> None:
    _count({HINTED: 1, HINTS: len(changes) - rewrites, REWRITES: rewrites})
    _log("\n  ".join([f"hinted: {' '.join(command)}", *changes, *_dropped]))


def record_reordered(command: list[str]) -> None:
    _count({REORDERED: 1})
    _log(f"the plan's passes: {' '.join(command)}")


def describe_error(error: Exception) -> str:
    """Log the error's traceback, and give the reason to count."""
    if os.environ.get("NEUROVEC_LOG"):
        import traceback

        _log("".join(traceback.format_exception(error)).rstrip())
    return f"error: {type(error).__name__}: {error}"


def totals() -> dict[str, int]:
    return _read(os.path.join(cache.folder(), _FILE))


def zero() -> None:
    try:
        os.unlink(os.path.join(cache.folder(), _FILE))
    except FileNotFoundError:
        pass


def _count(counts: dict[str, int]) -> None:
    path = os.path.join(cache.folder(), _FILE)
    try:
        os.makedirs(cache.folder(), exist_ok=True)
        if append(path, _lines(counts | _pending)) > _FOLD_BYTES:
            # Only one process can win the rename, and it puts the sums back.
            os.rename(path, taken := f"{path}.{os.getpid()}")
            largest = sorted(_read(taken).items(), key=lambda item: -item[1])[:_MAX_REASONS]
            append(path, _lines(dict(largest)))
            os.unlink(taken)
    except OSError:
        pass


def _log(text: str) -> None:
    try:
        if path := os.environ.get("NEUROVEC_LOG"):
            append(path, text + "\n")
    except OSError:
        pass


def _lines(counts: dict[str, int]) -> str:
    return "".join(f"{count}\t{name}\n" for name, count in counts.items())


def append(path: str, text: str) -> int:
    """Append in one write, and give the file's new size."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o666)
    try:
        os.write(descriptor, os.fsencode(text))
        return os.fstat(descriptor).st_size
    finally:
        os.close(descriptor)


def _read(path: str) -> dict[str, int]:
    sums: dict[str, int] = {}
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            for line in stream:
                count, _, name = line.rstrip("\n").partition("\t")
                if count.isdecimal() and name:
                    sums[name] = sums.get(name, 0) + int(count)
    except FileNotFoundError:
        pass
    return sums
