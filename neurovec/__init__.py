"""Faster C and C++ under clang, with learned loop hints that keep results."""

__version__ = "0.1.0"
