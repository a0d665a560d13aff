"""Keep the finished stages of a training run, so that an interrupted one goes on where it was."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import safetensors
from safetensors import numpy as safetensors_numpy

from neurovec.agents.inference import Weights
from neurovec.files import write_together

_SUFFIX = ".neurovec-checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path | None = None
    """With none, nothing is kept."""
    run: str = ""
    """A digest of the data and the settings. Another run's stages are never used."""

    @property
    def has_begun(self) -> bool:
        return self.folder is not None and any(self.folder.glob(f"{self.run}-*{_SUFFIX}"))

    def stage(self, name: str, compute: Callable[[], Weights]) -> Weights:
        if (weights := self.load(name)) is None:
            self.save(name, weights := compute())
        return weights

    def load(self, name: str) -> Weights | None:
        if self.folder is None:
            return None
        try:
            return safetensors_numpy.load((self.folder / f"{self.run}-{name}{_SUFFIX}").read_bytes())
        except (FileNotFoundError, safetensors.SafetensorError):
            return None

    def save(self, name: str, weights: Weights) -> None:
        if self.folder is not None:
            write_together(
                self.folder, {f"{self.run}-{name}{_SUFFIX}": safetensors_numpy.save(dict(weights))}
            )

    def clear(self) -> None:
        for path in self.folder.glob(f"*{_SUFFIX}") if self.folder else ():
            path.unlink(missing_ok=True)
