"""Differential testing: programs aimed at the safety gate, built with forced hints and without."""
