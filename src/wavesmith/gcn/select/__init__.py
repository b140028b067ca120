"""Instruction selection: from lowered IR with banks to machine IR."""
