"""The reader of LLVM IR text, as LLVM 15 to 24 write it."""

from wavesmith.llvm.parser.toplevel import parse

__all__ = ["parse"]
