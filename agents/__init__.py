"""Vectors and rewards to actions."""
