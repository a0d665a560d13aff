"""Find loops, work out what they do, and insert and strip hints."""
