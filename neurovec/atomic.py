"""Replace a file in one step, so that nobody sees it half-written.

The wrapper imports this on a cache hit, so it uses only `os`.
"""

# ruff: noqa: PTH105, PTH108, PTH110, PTH118, PTH120
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike


class Replacing:
    """Gives a scratch path beside `target`, which takes its place if the block ends without an error."""

    def __init__(self, target: "str | PathLike[str]") -> None:
        self._target = target
        self._scratch = os.path.join(os.path.dirname(target), f".neurovec-{os.urandom(6).hex()}")

    def __enter__(self) -> str:
        return self._scratch

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                os.replace(self._scratch, self._target)
        finally:
            if os.path.exists(self._scratch):
                os.unlink(self._scratch)
