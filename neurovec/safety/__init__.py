"""Which hints keep a loop's results."""
