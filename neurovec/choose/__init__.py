"""Describe a loop to a model, and choose its hint. Shared by every workflow, training included."""
