"""Check for the packages that a command needs beyond the base install, and say how to get them."""

import importlib.util
import os
import tempfile

from neurovec.errors import NeurovecError

TRAINING_PACKAGES = ("torch", "ray", "gensim")
THROUGHPUT_PACKAGES = ("torch", "iced_x86", "elftools", "scipy")
TRANSLATION_PACKAGES = ("torch", "sentencepiece", "sacrebleu")
INSTALL_TRAINING = "run `pip install '.[train]'` in neurovec's checkout"


def missing_packages(names: tuple[str, ...] = TRAINING_PACKAGES) -> list[str]:
    return [name for name in names if importlib.util.find_spec(name) is None]


def require(purpose: str, names: tuple[str, ...]) -> None:
    if missing := missing_packages(names):
        raise NeurovecError(f"{purpose} needs {', '.join(missing)}: {INSTALL_TRAINING}")
    if "torch" in names:
        # Any optimizer makes this folder, and leaves it. Nothing is compiled, so one that exists will do.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", tempfile.gettempdir())
