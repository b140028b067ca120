"""Whole files of assembly in LLVM's syntax. The syntax of one instruction is in `isa`."""
