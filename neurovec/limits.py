"""Limits on a source, far above what real code has. They keep time and memory in line with its size."""

FILE_BYTES = 64 << 20
TOO_LARGE = f"it is over the limit of {FILE_BYTES >> 20} MB for a source"
LOOP_DEPTH = 64
LINE_BYTES = 4096
"""Before a loop on its line."""
