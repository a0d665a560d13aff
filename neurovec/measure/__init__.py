"""Time every allowed hint of a kernel against LLVM's own choice."""
