"""Seeded synthetic kernels to measure and train on: text and metadata, nothing compiled."""
