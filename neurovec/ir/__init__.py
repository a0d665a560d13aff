"""Transformer models estimate the throughput of machine code and translate C to LLVM IR."""
