"""A transformer that translates a C function to LLVM IR."""
