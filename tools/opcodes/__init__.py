"""Generates the opcode tables by treating LLVM's assembler and disassembler as a black box. See docs/isa.md."""
