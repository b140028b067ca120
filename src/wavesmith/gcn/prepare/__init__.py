"""What this back end does to LLVM IR before it is lowered."""
