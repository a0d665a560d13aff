"""Write a rewritten region as a C function, and the call that stands before the source's own nest."""
