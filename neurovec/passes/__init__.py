"""Smaller code than -Oz, by ordering LLVM's passes for each module and each function."""
