"""From LLVM IR to lowered IR that has only what the chip can do."""
