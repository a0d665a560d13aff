"""Faster C and C++ under clang, with learned loop hints that keep results."""

import sys

__version__ = "0.1.0"

if sys.platform == "win32":  # Every entry point passes here before it imports what Windows lacks.
    _NEEDS_WSL = "on Windows, neurovec needs WSL: run `wsl --install`, and install neurovec and clang there"
    if sys.argv[0] == "-m" or sys.argv[0].rpartition("\\")[2].startswith("neurovec"):
        print(_NEEDS_WSL, file=sys.stderr)
        sys.exit(2)
    raise ImportError(_NEEDS_WSL)
