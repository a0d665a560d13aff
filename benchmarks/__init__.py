"""The commands behind docs/results.md. Run each from the checkout, as `python -m benchmarks.NAME`."""
