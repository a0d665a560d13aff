"""Make the arrays and structs that a kernel is called with."""

import ctypes
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Inputs:
    """Each method gives an address. The memory lives as long as this object."""

    def __init__(self, driver: ctypes.CDLL) -> None:
        self._driver, self._random = driver, np.random.default_rng(0)
        self._kept: list[NDArray[Any]] = []
        self._written: list[tuple[NDArray[Any], NDArray[Any]]] = []

    def floats(self, count: int, scale: float = 1, written: bool = False) -> int:
        return self._keep((self._random.random(count, np.float32) + 0.01) * scale, written)

    def doubles(self, count: int, scale: float = 1, written: bool = False) -> int:
        return self._keep((self._random.random(count) + 0.01) * scale, written)

    def integers(self, count: int, type_: Any, below: int = 100) -> int:
        return self._keep(self._random.integers(0, below, count, type_), False)

    def out(self, count: int, type_: DTypeLike) -> int:
        return self._keep(np.zeros(count, type_), True)

    def rows(self, address: int, count: int, row_bytes: int) -> int:
        return self._keep(address + row_bytes * np.arange(count), False)

    def record(self, height: int, width: int, address: int) -> int:
        """A struct of two ints and a pointer."""
        return self._keep(np.frombuffer(struct.pack("iiP", height, width, address), np.int64), False)

    def fill_global(self, name: str, type_: Any, side: int, used: int, written: bool = False) -> None:
        cells = np.ctypeslib.as_array((type_ * side * side).in_dll(self._driver, name))[:used]
        cells[:] = self._random.integers(1, 1000, cells.shape, np.int16)
        self._keep(cells, written)

    def reset(self) -> None:
        for array, first in self._written:
            array[:] = first

    def checksum(self) -> list[int]:
        return [zlib.crc32(array.data) for array, _ in self._written]

    def _keep(self, array: NDArray[Any], is_written: bool) -> int:
        self._kept.append(array)
        if is_written:
            self._written.append((array, array.copy()))
        return array.ctypes.data
