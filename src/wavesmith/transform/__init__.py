"""Passes from IR to IR. Nothing here knows an opcode."""
