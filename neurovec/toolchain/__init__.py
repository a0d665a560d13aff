"""Finding clang, reading build flags, and asking LLVM what it does with a loop."""
