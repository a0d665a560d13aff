"""Order LLVM's passes for each module and each function, to get less code than -Oz does."""
