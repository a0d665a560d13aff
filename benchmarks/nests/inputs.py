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
        self._driver, self.random = driver, np.random.default_rng(0)
        self._kept: dict[int, NDArray[Any]] = {}
        self._written: list[tuple[NDArray[Any], NDArray[Any]]] = []

    def floats(self, count: int, scale: float = 1, written: bool = False) -> int:
        return self.array((self.random.random(count, np.float32) + 0.01) * scale, written)

    def doubles(self, count: int, scale: float = 1, written: bool = False) -> int:
        return self.array((self.random.random(count) + 0.01) * scale, written)

    def integers(self, count: int, type_: Any, below: int = 100) -> int:
        return self.array(self.random.integers(0, below, count, type_))

    def out(self, count: int, type_: DTypeLike) -> int:
        return self.array(np.zeros(count, type_), True)

    def rows(self, address: int, count: int, row_bytes: int) -> int:
        return self.array(address + row_bytes * np.arange(count))

    def record(self, height: int, width: int, address: int) -> int:
        """A struct of two ints and a pointer."""
        return self.struct("iiP", height, width, address)

    def struct(self, layout: str, *members: float) -> int:
        """The layout is in the letters of Python's `struct`."""
        return self.array(np.frombuffer(struct.pack(f"{layout}0P", *members), np.int64).copy())

    def bounds(self, address: int) -> tuple[int, int, int]:
        """The members of a `std::vector` that holds the array at this address, as libstdc++ lays them out."""
        end = address + self._kept[address].nbytes
        return address, end, end

    def vector(self, address: int) -> int:
        return self.struct("PPP", *self.bounds(address))

    def global_array(self, name: str, type_: Any, used: int) -> NDArray[Any]:
        return np.ctypeslib.as_array((type_ * used).in_dll(self._driver, name))

    def fill_global(self, name: str, type_: Any, side: int, used: int, written: bool = False) -> None:
        cells = self.global_array(name, type_ * side, used)
        cells[:] = self.random.integers(1, 1000, cells.shape, np.int16)
        self.array(cells, written)

    def reset(self) -> None:
        for array, first in self._written:
            array[:] = first

    def checksum(self) -> list[int]:
        return [zlib.crc32(array.data) for array, _ in self._written]

    def array(self, values: NDArray[Any], written: bool = False) -> int:
        self._kept[values.ctypes.data] = values
        if written:
            self._written.append((values, values.copy()))
        return values.ctypes.data
