"""Transformers on low-level code."""
