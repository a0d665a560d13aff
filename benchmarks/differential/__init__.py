"""Differential testing: build programs that stress the legality checks, with forced hints and without."""
