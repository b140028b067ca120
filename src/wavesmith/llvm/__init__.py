"""LLVM IR: its types, values, parser, printer, verifier and linker."""
