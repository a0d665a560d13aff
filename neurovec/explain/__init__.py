"""Explain what becomes of each loop, and what would unlock it."""
