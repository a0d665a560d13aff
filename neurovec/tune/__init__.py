"""Tune a whole program on its own workload: hints for each hot loop, and Polly for each hot function."""
