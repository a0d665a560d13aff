"""Time loop nests under the wrapper and under other ways to build them."""
