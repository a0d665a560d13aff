"""Find clang, read build flags, and ask LLVM what it does with a loop."""
