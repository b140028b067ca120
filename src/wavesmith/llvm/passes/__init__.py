"""The passes on LLVM IR, one to a file."""
