"""Analyses of LLVM IR, which change nothing."""
