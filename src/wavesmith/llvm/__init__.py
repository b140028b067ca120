"""LLVM IR: types, values, parser, printer and verifier."""
