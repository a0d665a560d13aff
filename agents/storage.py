"""Write a model or a checkpoint, so that neither a full disk nor a second run can damage the old one."""

import fcntl
import os
from collections.abc import Mapping
from pathlib import Path


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """None replaces its forerunner until all are on the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    # Under the lock one name serves every run, so what a kill leaves is taken up by the next.
    scratch = [folder / f".neurovec-{number}.new" for number in range(len(files))]
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            for path, data in zip(scratch, files.values(), strict=True):
                path.write_bytes(data)
            for path, name in zip(scratch, files, strict=True):
                path.replace(folder / name)
        finally:
            for path in scratch:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None
    finally:
        os.close(lock)
